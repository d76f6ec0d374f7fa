// The list of a suite's cases. It draws a view ({search, slice, outcome, case}), and asks for another by `change`.

const FIRST_PAGE = 20;
const PAGE = 100;
const PREVIEW = 200;
const PREVIEW_LEAD = 30;
const OUTCOMES = {
  blamed: "caused the refusal",
  lost: "the baseline passed every trial, and the candidate none",
  failed: "the candidate passed no trial",
  flaky: "the candidate both passed and failed",
  fell: "a score is below the baseline's",
  untried: "the candidate has no trial",
  won: "the candidate passed every trial, and the baseline none",
  rose: "a score is above the baseline's",
  passed: "the candidate passed every trial",
  waived: "left out of the gate",
};
const REMARKS = { fell: "a score fell", rose: "a score rose" };

const hasOutcome = (row, outcome) => !outcome || row.outcomes.includes(outcome);
const slicesOf = (row) => [`risk:${row.risk}`, ...(row.tags ?? []).map((tag) => `tag:${tag}`)];
const textsOf = (row) => [row.reason, row.input, ...(row.trials ?? []).flatMap(([, , , , rows]) => rows.map(([, , text]) => text))];

// The cases that hold every word: the exact id, then ids that hold the phrase, then other text that does, then the rest.
function search(cases, phrase) {
  if (!phrase) return cases;
  const words = phrase.split(/\s+/);
  const ranks = [[], [], [], []];
  for (const row of cases) {
    row.searched ??= [row.id, row.tags, ...textsOf(row)].join("\n").toLowerCase();
    if (!words.every((word) => row.searched.includes(word))) continue;
    const id = row.id.toLowerCase();
    ranks[[id === phrase, id.includes(phrase), row.searched.includes(phrase), true].indexOf(true)].push(row);
  }
  ranks[1].sort((one, other) => one.id.length - other.id.length);
  return ranks.flat();
}

// Where the search matched, or else why the case failed, or else its input.
function preview(row, phrase) {
  const isSought = phrase && !row.id.toLowerCase().includes(phrase);
  for (const sought of isSought ? [phrase, ...phrase.split(/\s+/)] : []) {
    for (const text of textsOf(row)) {
      const start = text?.toLowerCase().indexOf(sought) ?? -1;
      if (start < 0) continue;
      const end = start + sought.length;
      const lead = start > PREVIEW_LEAD ? `…${text.slice(start - PREVIEW_LEAD, start)}` : text.slice(0, start);
      return [lead, element("mark", {}, text.slice(start, end)), text.slice(end, end + PREVIEW)];
    }
  }
  return [(row.reason ?? row.input)?.slice(0, PREVIEW)];
}

function tally(label, figure, tone) {
  return element("span", { className: `tally ${tone}` }, element("small", {}, `${label} `), figure);
}

function passes(agent, marks) {
  if (!marks) return null;
  const passed = marks.replaceAll("0", "").length;
  return tally(agent, `${passed}/${marks.length}`, passed === marks.length ? "all" : passed ? "some" : "none");
}

function caseSummary(row, phrase, onlyScores) {
  const [outcome, ...others] = row.outcomes;
  const remarks = others.filter((other) => other !== "passed" && other !== "failed").map((other) => REMARKS[other] ?? other);
  if (row.risk !== "medium") remarks.push(`${row.risk} risk`);
  const tallies = onlyScores ? [] : [passes("baseline", row.baseline), passes("candidate", row.candidate)];
  return element(
    "summary",
    {},
    element("span", { className: `status ${outcome}` }, outcome),
    element(
      "span",
      { className: "what" },
      element("b", {}, row.id),
      element("small", {}, remarks.join(" · ")),
      element("span", {}, ...preview(row, phrase)),
    ),
    element("span", { className: "tallies" }, ...tallies, ...(row.scores ?? []).map((score) => tally(...score, "score"))),
  );
}

class CaseList {
  constructor(root, change) {
    Object.assign(this, JSON.parse(root.querySelector("script").textContent), { change, items: new Map() });
    // The address holds the filters, so the browser must not put its own memory of them in the controls.
    this.search = element("input", { type: "search", autocomplete: "off", ariaLabel: "Search cases" });
    this.search.placeholder = "Search ids, inputs and answers";
    this.search.oninput = () => change({ search: this.search.value, case: "" });
    this.slice = element("select", { autocomplete: "off", ariaLabel: "Slice" }, new Option("Every slice", ""));
    for (const name of [...new Set(this.cases.flatMap(slicesOf))].sort()) this.slice.append(new Option(name, name));
    this.slice.onchange = () => change({ slice: this.slice.value, case: "" });
    this.chips = element("div", { className: "chips", role: "group", ariaLabel: "Outcome" });
    for (const [value, title] of [["", "every case"], ...Object.entries(OUTCOMES)]) {
      if (!this.cases.some((row) => hasOutcome(row, value))) continue;
      const onclick = () => change({ outcome: value, case: "" });
      this.chips.append(element("button", { type: "button", value, title, onclick }, `${value || "all"} `, element("small", {})));
    }
    this.list = element("div", { className: "list" });
    this.status = element("span", { role: "status" });
    this.more = element("button", { type: "button", onclick: () => this.extend(PAGE).firstChild.focus() }, "Show more");
    const controls = element("div", { className: "controls" }, this.search, this.slice);
    root.append(controls, this.chips, this.list, element("p", { className: "paging" }, this.status, this.more));
  }

  // Make the controls and the list agree with a view. Returns the element of its case, if it names one.
  draw(view) {
    const filters = JSON.stringify([view.search, view.slice, view.outcome]);
    const wanted = this.cases.find((row) => row.id === view.case);
    if (filters !== this.filters || (wanted && !this.items.has(wanted))) {
      this.filters = filters;
      this.filter(view);
      const position = this.matching.indexOf(wanted);
      // A case that is far down goes to the top, since drawing all those before it would be slow.
      const isFar = wanted && (position < 0 || position >= PAGE);
      if (isFar) this.matching = [wanted, ...this.matching.filter((row) => row !== wanted)];
      this.items.clear();
      this.list.replaceChildren();
      this.extend(isFar ? FIRST_PAGE : Math.max(FIRST_PAGE, position + 1));
    }
    const item = this.items.get(wanted);
    if (item) this.open(item, wanted, true);
    return item;
  }

  // A slice or an outcome that this suite lacks counts as none.
  filter(view) {
    if (this.search.value !== (view.search ?? "")) this.search.value = view.search ?? "";
    this.slice.value = view.slice ?? "";
    if (this.slice.selectedIndex < 0) this.slice.value = "";
    const chips = [...this.chips.children];
    const chosen = chips.find((chip) => chip.value === view.outcome) ?? chips[0];
    const slice = this.slice.value;
    this.phrase = this.search.value.trim().toLowerCase();
    const found = search(slice ? this.cases.filter((row) => slicesOf(row).includes(slice)) : this.cases, this.phrase);
    for (const chip of chips) {
      chip.ariaPressed = String(chip === chosen);
      chip.lastChild.textContent = number(found.filter((row) => hasOutcome(row, chip.value)).length);
    }
    this.matching = found.filter((row) => hasOutcome(row, chosen.value));
  }

  // Draw more of the matching cases. Returns the first of them.
  extend(count) {
    const from = this.items.size;
    this.list.append(...this.matching.slice(from, from + count).map((row) => this.item(row)));
    const total = this.matching.length;
    const unsearched = this.phrase && this.cases.filter((row) => row.candidate && !row.trials).length;
    this.status.textContent = total ? `${number(this.items.size)} of ${number(total)} shown` : "No case matches.";
    if (unsearched) this.status.append(` (This file lacks the inputs and answers of ${counted(unsearched, "case")}.)`);
    this.more.hidden = this.items.size === total;
    return this.list.children[from];
  }

  item(row) {
    const item = element("details", { className: "case" }, caseSummary(row, this.phrase, this.onlyScores));
    item.firstChild.onclick = (event) => {
      event.preventDefault();
      this.open(item, row, !item.open);
      this.change({ case: item.open ? row.id : "" });
    };
    this.items.set(row, item);
    return item;
  }

  open(item, row, isOpen) {
    if (item.childElementCount === 1) item.append(openedCase(row, this.run));
    item.open = isOpen;
  }
}
