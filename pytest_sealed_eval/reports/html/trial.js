// An opened case, with its trials. Every value goes into the page as a text node, never as markup.

function element(name, properties, ...children) {
  const node = Object.assign(document.createElement(name), properties);
  node.append(...children.filter((child) => child));
  return node;
}

const number = (value) => value.toLocaleString("en");
const counted = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
const shellWord = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

const DIFF_SIGNS = { "+": "added", "-": "removed", "@": "quiet" };
const STEP_SIGNS = { "+ ": "added", "- ": "removed", "~ ": "replaced" };

function lines(text, classOf) {
  return text.split("\n").map((line, position) => element("span", { className: `line ${classOf(line, position) ?? ""}` }, line));
}

function content(kind, text) {
  if (kind === "diff") return lines(text, (line, position) => (position ? DIFF_SIGNS[line[0]] : "path"));
  if (kind === "step") return lines(text, (line, position) => STEP_SIGNS[line.slice(0, 2)] ?? (position ? "quiet" : ""));
  if (kind === "call") return lines(text, (_, position) => (position ? "" : "quiet"));
  return [text];
}

function fields(rows) {
  const field = ([kind, label, text]) =>
    element("div", { className: kind }, element("dt", {}, label), element("dd", {}, ...content(kind, text)));
  return rows.length ? element("dl", {}, ...rows.map(field)) : null;
}

// What went wrong and what was edited come first, and the model calls, which repeat much of the rest, are folded.
function trial([arm, outcome, [first, ...alike], measures, rows]) {
  const placed = ["fault", "diff", "call"];
  const [faults, diffs, calls] = placed.map((wanted) => rows.filter(([kind]) => kind === wanted));
  const others = rows.filter(([kind]) => !placed.includes(kind));
  const remarks = [measures, alike.length && `the same in ${alike.length} more`].filter((part) => part);
  const title = element("b", {}, `${arm}, trial ${first}: `, element("span", { className: "outcome" }, outcome));
  return element(
    "div",
    { className: `panel trial ${["passed", "finished"].includes(outcome) ? "passed" : "failed"}` },
    element("p", {}, title, " ", element("small", {}, remarks.join(" · "))),
    fields([...faults, ...diffs, ...others]),
    calls.length && element("details", {}, element("summary", {}, counted(calls.length, "model call")), fields(calls)),
  );
}

function openedCase(row, run) {
  const trials = row.trials ?? [];
  const isConversation = trials.some(([, , , , rows]) => rows.some(([kind]) => kind === "user"));
  const about = [["text", "input", !isConversation && row.input], ["text", "tags", row.tags?.join(", ")]];
  const byAgent = ["candidate", "baseline"].map((agent) => trials.filter(([arm]) => arm === agent));
  const columns = byAgent.filter((kept) => kept.length).map((kept) => element("div", {}, ...kept.map(trial)));
  const graded = (row.candidate ?? "").length + (row.baseline ?? "").length;
  const missing = graded - trials.reduce((sum, [, , numbers]) => sum + numbers.length, 0);
  const lead = missing > 0 ? `This file leaves out ${number(missing)} of the trials. All are in: ` : "In a terminal: ";
  const command = `sealed show --run=${run} ${row.id.startsWith("-") ? "-- " : ""}${shellWord(row.id)}`;
  return element(
    "div",
    { className: "opened" },
    fields(about.filter(([, , text]) => text)),
    element("div", { className: "columns" }, ...columns),
    element("p", { className: "quiet" }, ...(run && graded ? [lead, element("code", {}, command)] : ["No trial is stored."])),
  );
}
