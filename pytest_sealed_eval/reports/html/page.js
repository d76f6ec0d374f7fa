// The address says what the page shows: #suite=NAME, then any of section, search, slice, outcome and case.

const suites = [...document.querySelectorAll("article")];
const switches = [...document.querySelectorAll(".suites a")];
const lists = new Map();
let view = {};

const fromAddress = (hash) => Object.fromEntries(new URLSearchParams(hash.slice(1)));
const toAddress = (parts) => `#${new URLSearchParams(Object.entries(parts).filter(([, value]) => value))}`;

// Returns the element that the view is about.
function draw() {
  const suite = suites.find((each) => each.dataset.suite === view.suite) ?? suites[0];
  view.suite = suite.dataset.suite;
  suites.forEach((each) => (each.hidden = each !== suite));
  switches.forEach((each, position) => (each.ariaCurrent = String(suites[position] === suite)));
  const current = switches[suites.indexOf(suite)];
  if (current) current.parentElement.scrollLeft = current.offsetLeft - (innerWidth - current.offsetWidth) / 2;
  const root = suite.querySelector(".browser");
  if (root && !lists.has(suite)) lists.set(suite, new CaseList(root, change));
  const opened = lists.get(suite)?.draw(view);
  const section = [...suite.querySelectorAll("section")].find((each) => each.dataset.section === view.section);
  const isFiltered = view.search || view.slice || view.outcome || view.case;
  return section ?? opened ?? (isFiltered ? root?.parentElement : null);
}

// Filters replace the address, so that Back does not go through each letter of a search.
function change(parts) {
  view = { ...view, section: "", ...parts };
  draw();
  history.replaceState(null, "", toAddress(view));
}

function follow(scrolls) {
  view = fromAddress(location.hash);
  const target = draw();
  if (scrolls) (target ?? document.body).scrollIntoView();
}

// A link to a section keeps the filters.
function navigate(event) {
  const link = event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const parts = fromAddress(link.hash);
  const address = toAddress(parts.section && parts.suite === view.suite ? { ...view, ...parts } : parts);
  if (address !== location.hash) history.pushState(null, "", address);
  follow(true);
}

if (suites.length) {
  addEventListener("click", navigate);
  addEventListener("popstate", () => follow(true));
  // After Back or a reload, the browser restores the place on the page itself.
  follow(location.hash && performance.getEntriesByType("navigation")[0]?.type === "navigate");
}
