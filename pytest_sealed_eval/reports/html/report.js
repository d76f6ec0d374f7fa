"use strict";
// The list of cases. Every value goes into the page as a text node, never as markup.

const FIRST_PAGE = 20;
const PAGE = 100;
const FILTERS = ["blamed", "lost", "failed", "flaky", "untried", "won", "passed", "waived"];

function element(name, properties, ...children) {
  const node = Object.assign(document.createElement(name), properties);
  node.append(...children.filter((child) => child));
  return node;
}

const number = (value) => value.toLocaleString("en");
const is = (row, filter) => !filter || row.status === filter || row[filter] === true;
const inSlice = (row, slice) => !slice || slice === `risk:${row.risk}` || row.tags?.some((tag) => slice === `tag:${tag}`);
const shellWord = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

function tally(arm, marks) {
  if (!marks) return null;
  const passed = marks.replaceAll("0", "").length;
  const tone = passed === marks.length ? "all" : passed ? "some" : "none";
  return element("span", { className: `tally ${tone}` }, element("small", {}, `${arm} `), `${passed}/${marks.length}`);
}

function fields(rows, marked = []) {
  const row = ([label, value], position) =>
    element("div", { className: marked.includes(position) ? "marked" : "" }, element("dt", {}, label), element("dd", {}, value));
  return element("dl", {}, ...rows.map(row));
}

function trial([arm, outcome, [first, ...alike], aside, rows, marked]) {
  const same = alike.length ? `the same in ${alike.length} more` : "";
  const title = element("b", {}, `${arm}, trial ${first}: ${outcome}`);
  const remarks = element("span", {}, [aside, same].filter((part) => part).join(" · "));
  return element("div", { className: "panel" }, element("p", {}, title, " ", remarks), fields(rows, marked));
}

function opened(row, run) {
  const trials = row.trials ?? [];
  const about = [["input", row.input], ["tags", row.tags?.join(", ")]].filter(([, value]) => value);
  const arms = ["candidate", "baseline"].map((arm) => trials.filter((each) => each[0] === arm));
  const columns = arms.filter((kept) => kept.length).map((kept) => element("div", {}, ...kept.map(trial)));
  const missing = (row.candidate ?? "").length + (row.baseline ?? "").length - trials.reduce((sum, each) => sum + each[2].length, 0);
  const lead = missing > 0 ? `This file leaves out ${number(missing)} of the trials. All are in: ` : "In a terminal: ";
  const command = `sealed show --run=${run} ${row.id.startsWith("-") ? "-- " : ""}${shellWord(row.id)}`;
  const hint = run && row.candidate && element("p", { className: "quiet" }, lead, element("code", {}, command));
  return element("div", { className: "opened" }, fields(about), element("div", { className: "arms" }, ...columns), hint);
}

function item(row, run) {
  const remarks = [row.blamed && "blamed", row.waived && "waived", row.risk !== "medium" && `${row.risk} risk`];
  const summary = element(
    "summary",
    {},
    element("span", { className: `status ${row.status}` }, row.status),
    element(
      "span",
      { className: "what" },
      element("b", {}, row.id),
      element("small", {}, remarks.filter((remark) => remark).join(" · ")),
      row.reason && element("span", {}, row.reason),
    ),
    element("span", { className: "tallies" }, tally("baseline", row.baseline), tally("candidate", row.candidate)),
  );
  const details = element("details", { className: "case" }, summary);
  details.addEventListener("toggle", () => details.append(opened(row, run)), { once: true });
  return details;
}

function browse(root) {
  const { run, cases } = JSON.parse(root.querySelector("script").textContent);
  const slices = new Set(cases.flatMap((row) => [`risk:${row.risk}`, ...(row.tags ?? []).map((tag) => `tag:${tag}`)]));
  const search = element("input", { type: "search", placeholder: "Search ids, inputs and reasons", ariaLabel: "Search cases" });
  const slice = element("select", { ariaLabel: "Slice" }, new Option("Every slice", ""));
  for (const name of [...slices].sort()) slice.append(new Option(name, name));
  const chips = element("div", { className: "chips", role: "group", ariaLabel: "Outcome" });
  const list = element("div", { className: "list" });
  const shown = element("span", { role: "status" });
  const more = element("button", { type: "button" }, "Show more");
  let filter = "";
  let matching = [];

  function extend(count) {
    const from = list.childElementCount;
    list.append(...matching.slice(from, from + count).map((row) => item(row, run)));
    shown.textContent = matching.length ? `${number(list.childElementCount)} of ${number(matching.length)} shown` : "No case matches.";
    more.hidden = list.childElementCount === matching.length;
    return list.children[from];
  }

  function refresh() {
    const words = search.value.trim().toLowerCase();
    const text = (row) => (row.text ??= [row.id, row.input, row.reason, row.tags].join("\n").toLowerCase());
    const found = cases.filter((row) => inSlice(row, slice.value) && (!words || text(row).includes(words)));
    for (const chip of chips.children) {
      chip.ariaPressed = String(chip.value === filter);
      chip.lastChild.textContent = number(found.filter((row) => is(row, chip.value)).length);
    }
    matching = found.filter((row) => is(row, filter));
    list.replaceChildren();
    extend(FIRST_PAGE);
  }

  for (const value of ["", ...FILTERS].filter((value) => cases.some((row) => is(row, value)))) {
    const choose = () => {
      filter = value;
      refresh();
    };
    chips.append(element("button", { type: "button", value, onclick: choose }, `${value || "all"} `, element("small", {})));
  }
  search.addEventListener("input", refresh);
  slice.addEventListener("change", refresh);
  more.addEventListener("click", () => extend(PAGE).firstChild.focus());
  root.append(element("div", { className: "controls" }, search, slice), chips, list, element("p", { className: "paging" }, shown, more));
  refresh();
}

document.querySelectorAll(".browser").forEach(browse);
