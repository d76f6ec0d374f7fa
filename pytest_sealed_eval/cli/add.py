"""`sealed add`."""

import argparse
from pathlib import Path
from shlex import quote

from msgspec.structs import replace

from ..model.case import Attempt, Case
from ..model.errors import Problem, SealedError, UsageError
from ..model.files import write_atomically
from ..model.suite import Suite
from ..model.text import count, printable, some
from ..model.values import Json, fingerprint
from ..seal.snapshot import take
from ..suite.cases import default_id
from ..suite.entries import ADDED
from ..suite.load import load_suite
from ..suite.writing import attempt_row, to_yaml
from .console import positive, suites_in
from .corrections import Correction, attempt_of, read_corrections, stored_trial

_HEADING = b"# `sealed add` appends to this file, and the suite always reads it. Edit it as you like.\n"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("suite", type=Path, help="the suite to add to")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--from", dest="file", type=Path, metavar="FILE", help="rows of input, draft, sent and reason")
    source.add_argument("--case", metavar="ID", help="the case of a stored trial")
    trial = parser.add_argument_group("with --case")
    trial.add_argument("--run", help="a run's id or folder, also of another suite (default: this suite's last)")
    trial.add_argument("--trial", type=positive, metavar="N", help="its number, from 1 (default: the first to fail)")
    trial.add_argument("--verdict", choices=("fail", "pass"), help="what the trial deserves (default: fail)")
    trial.add_argument("--correction", metavar="TEXT", help="the right answer, or an attempt as JSON")
    trial.add_argument("--reason", metavar="TEXT", help="what was wrong with it")


def run(arguments: argparse.Namespace) -> int:
    folder, *others = suites_in(arguments.suite)
    if others:
        raise UsageError(Problem(f"{arguments.suite} holds several suites", advice=f"Name one, such as {folder}."))
    suite = load_suite(take(folder), sealed=False)
    lines: list[str] = []
    if arguments.case is not None:
        corrections = [_from_trial(arguments, suite, lines)]
    elif given := [name for name in ("run", "trial", "verdict", "correction", "reason") if vars(arguments)[name]]:
        raise UsageError(Problem(f"--{given[0]} is for a stored trial", advice="Leave it out, or use --case=ID."))
    else:
        corrections = read_corrections(arguments.file, suite)
    additions = _Additions(suite)
    for correction in corrections:
        additions.learn(correction)
    rows = {key: each for key, each in additions.rows.items() if each}
    if not rows:
        print("Nothing was added: the suite has all of this already.")
        return 0
    _append(folder, rows)
    for key, each in rows.items():
        noun, ids = "case" if key == "cases" else "near miss", [row.get("id") or row["case"] for row in each]
        lines.append(f"Added {count(len(each), noun)} to {folder / ADDED[key]}: {some(list(dict.fromkeys(ids)))}")
    print(printable("\n".join([*lines, f'next: sealed seal {quote(str(folder))} -m "why"'])))
    return 0


def _from_trial(arguments: argparse.Namespace, suite: Suite, notes: list[str]) -> Correction:
    case, attempt, passed = stored_trial(suite, arguments.case, arguments.run, arguments.trial)
    is_right = arguments.verdict == "pass"
    if is_right and arguments.correction is not None:
        raise UsageError(Problem("a trial that deserves to pass needs no correction", advice="Give only one of them."))
    if passed is not None and passed != is_right:
        did = "passed" if passed else "failed"
        notes.append(f"The verifier {did} this trial. The suite will not seal until the verifier agrees with you.")
    try:
        sent = None if arguments.correction is None else attempt_of(arguments.correction, suite)
    except ValueError as error:
        raise UsageError(Problem(f"--correction: {error}", advice="Nothing was added.")) from None
    if sent and not suite.config.world:
        case = replace(case, expected=None)
    return Correction(case, None if is_right else attempt, attempt if is_right else sent, arguments.reason or "")


class _Additions:
    """The rows that corrections come to, less those that the suite already has."""

    def __init__(self, suite: Suite) -> None:
        self._config = suite.config
        self._by_task = {fingerprint((case.input, case.fixture)): case.id for case in reversed(suite.cases)}
        self._tasks = {case.id: fingerprint((case.input, case.fixture)) for case in suite.cases}
        self._known = {fingerprint((each.case, each.attempt, each.verdict)) for each in suite.near_misses}
        self._known |= {fingerprint((case.id, case.reference, "pass")) for case in suite.cases}
        self.rows: dict[str, list[dict[str, Json]]] = {"cases": [], "near_misses": []}

    def learn(self, correction: Correction) -> None:
        case, reason = correction.case, " ".join(correction.reason.split())
        task = fingerprint((case.input, case.fixture))
        name = case.id if self._tasks.get(case.id) == task else self._by_task.get(task)
        if name is None:
            name = case.id if case.id and case.id not in self._tasks else default_id(case.input, case.fixture)
            self._tasks[name], self._by_task[task] = task, name
            self._add_case(name, case, correction.sent, reason)
        elif correction.sent:
            self._add_near_miss(name, correction.sent, "pass", reason)
        if correction.draft and correction.draft != correction.sent:
            self._add_near_miss(name, correction.draft, "fail", reason)

    def _add_case(self, name: str, case: Case, sent: Attempt | None, reason: str) -> None:
        reference = sent or case.reference
        if reference is None:
            message = "the suite does not have this case, and nothing says what is right for it"
            raise UsageError(
                Problem(message, advice="Add --correction=TEXT, or --verdict=pass if the trial was right.")
            )
        expected = case.expected
        if self._config.grades_answer and expected is None and reference.answer != "":
            listed = self._config.verifier == "preregistered"
            expected = {"accept": [reference.answer]} if listed else reference.answer
        row = {"id": name, "input": case.input, "fixture": case.fixture, "expected": expected}
        if self._config.world or reference != Attempt(expected):
            row["reference"] = attempt_row(reference)
        row["risk"] = None if case.risk == "medium" else case.risk
        row["tags"] = list(dict.fromkeys(filter(None, [*case.tags, reason]))) or None
        self.rows["cases"].append({key: value for key, value in row.items() if value is not None})
        self._known.add(fingerprint((name, reference, "pass")))

    def _add_near_miss(self, case: str, attempt: Attempt, verdict: str, reason: str) -> None:
        if (key := fingerprint((case, attempt, verdict))) not in self._known:
            self._known.add(key)
            named = {"name": reason} if reason else {}
            self.rows["near_misses"].append({"case": case, **named, **attempt_row(attempt), "verdict": verdict})


def _append(folder: Path, rows: dict[str, list[dict[str, Json]]]) -> None:
    """Write after what the files hold, and undo that unless the suite can still be read."""
    paths = {key: folder / ADDED[key] for key in rows}
    before = {path: path.read_bytes() if path.exists() else None for path in paths.values()}
    try:
        for key, path in paths.items():
            old = before[path] or _HEADING
            new = "".join(to_yaml([row]) for row in rows[key]).encode()
            write_atomically(path, old + b"\n" * (not old.endswith(b"\n")) + new)
        load_suite(take(folder), sealed=False)
    except BaseException as error:
        for path, data in before.items():
            if data is None:
                path.unlink(missing_ok=True)
            else:
                write_atomically(path, data)
        if isinstance(error, SealedError):
            raise type(error)(
                "nothing was added, because the suite would have these problems:", *error.problems
            ) from None
        raise
