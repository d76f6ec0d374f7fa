"""Corrections, appended to a suite as cases and near misses."""

from collections.abc import Iterable
from pathlib import Path

import msgspec

from ...core.case import Assertion, Attempt, Case
from ...core.errors import Problem, SealedError, UsageError
from ...core.files import write_atomically
from ...core.values import Json, encode, fingerprint
from ...grading.builtins import verifier_traits
from ...suite.formats.writing import to_yaml
from ...suite.load import load_suite
from ...suite.rows.assertions import as_written, read_assertions
from ...suite.rows.attempts import written_step
from ...suite.rows.cases import default_id
from ...suite.rows.inputs import comparable
from ...suite.rows.row_files import ADDED, Row
from ...suite.snapshot import take
from ...suite.types import Suite
from .corrections import Correction

_HEADING = b"# `sealed add` appends to this file, and the suite always reads it. Edit it as you like.\n"


def add(suite: Suite, corrections: Iterable[Correction]) -> dict[str, list[Row]]:
    """Append what the suite lacks, all of it or nothing. Returns the new rows of `cases` and of `near_misses`."""
    additions = _Additions(suite)
    for correction in corrections:
        additions.add(correction)
    if rows := {key: each for key, each in additions.rows.items() if each}:
        _append(suite.folder, rows)
    return rows


class _Additions:
    """The rows that corrections come to, less those that the suite already has."""

    def __init__(self, suite: Suite) -> None:
        self._config = suite.config
        self._id_by_task = {_task(case): case.id for case in reversed(suite.cases)}
        self._task_by_id = {case.id: _task(case) for case in suite.cases}
        self._known_attempts = {fingerprint((each.case, each.attempt, each.verdict)) for each in suite.near_misses}
        self._known_attempts |= {fingerprint((case.id, case.reference, "pass")) for case in suite.cases}
        self.rows: dict[str, list[Row]] = {"cases": [], "near_misses": []}

    def add(self, correction: Correction) -> None:
        """Add the correction's case if it is new, and the attempts at it as near misses."""
        case, reason = correction.case, " ".join(correction.reason.split())
        task = _task(case)
        id_names_this_task = self._task_by_id.get(case.id) == task
        name = case.id if id_names_this_task else self._id_by_task.get(task)
        if name is None:
            id_is_free = case.id and case.id not in self._task_by_id
            name = case.id if id_is_free else default_id(case)
            self._task_by_id[name] = task
            self._id_by_task[task] = name
            self._add_case(name, case, correction.sent, reason)
        elif correction.sent:
            self._add_near_miss(name, correction.sent, "pass", reason)
        if correction.draft and correction.draft != correction.sent:
            self._add_near_miss(name, correction.draft, "fail", reason)

    def _add_case(self, name: str, case: Case, sent: Attempt | None, reason: str) -> None:
        reference = sent or case.reference
        if reference is None:
            message = "the suite does not have this case, and nothing says what is right for it"
            advice = "Add --correction=TEXT, or --verdict=pass if the trial was right."
            raise UsageError(Problem(message, advice=advice))
        expected = case.expected
        if self._config.grades_answer and expected is None and reference.answer != "":
            expected = verifier_traits(self._config.verifier).expected_for(reference.answer)
        row = {"id": name, "input": case.input, "turns": list(case.turns) or None, "persona": case.persona}
        row |= {"fixture": case.fixture, "expected": expected}
        if self._config.world or reference != Attempt(expected):
            row["reference"] = _attempt_row(reference)
        own = self._own_assertions(case, expected)
        row["assert"] = list(map(as_written, own)) or None
        row["risk"] = None if case.risk == "medium" else case.risk
        row["lineage"] = case.lineage
        tags = [tag for tag in (*case.tags, reason) if tag]
        row["tags"] = list(dict.fromkeys(tags)) or None
        self.rows["cases"].append({key: value for key, value in row.items() if value is not None})
        self._known_attempts.add(fingerprint((name, reference, "pass")))

    def _own_assertions(self, case: Case, expected: Json) -> list[Assertion]:
        """Those that `sealed.yaml` does not give it. A case that nothing else would check must get the right answer."""
        shared = read_assertions(self._config.assertions, self._config, case)
        own = [each for each in case.assertions if each not in shared]
        is_checked = own or shared or self._config.verifier
        return own if is_checked or expected is None else [Assertion("exact", "exact", expected)]

    def _add_near_miss(self, case: str, attempt: Attempt, verdict: str, reason: str) -> None:
        if (key := fingerprint((case, attempt, verdict))) not in self._known_attempts:
            self._known_attempts.add(key)
            named = {"name": reason} if reason else {}
            self.rows["near_misses"].append({"case": case, **named, **_attempt_row(attempt), "verdict": verdict})


def _task(case: Case) -> str:
    """A fingerprint of what a case asks, by which the same case is recognised under another id."""
    asked = comparable(case.input) if isinstance(case.input, str) else case.input
    return fingerprint((asked, case.fixture, case.turns, case.persona))


def _attempt_row(attempt: Attempt) -> Row:
    """An attempt with the keys that `parse_attempt` reads."""
    row: Row = msgspec.json.decode(encode(attempt))
    if attempt.steps:
        row["steps"] = list(map(written_step, attempt.steps))
    return {key: value for key, value in row.items() if value or key == "answer"}


def _append(folder: Path, rows: dict[str, list[Row]]) -> None:
    """Write after what the files hold, and undo that unless the suite can still be read."""
    paths = {key: folder / ADDED[key] for key in rows}
    before = {path: path.read_bytes() if path.exists() else None for path in paths.values()}
    try:
        for key, path in paths.items():
            old = before[path] or _HEADING
            new = "".join(to_yaml([row]) for row in rows[key]).encode()
            write_atomically(path, old.removesuffix(b"\n") + b"\n" + new)
        load_suite(take(folder), sealed=False)
    except BaseException as error:
        for path, data in before.items():
            if data is None:
                path.unlink(missing_ok=True)
            else:
                write_atomically(path, data)
        if isinstance(error, SealedError):
            heading = "nothing was added, because the suite would have these problems:"
            raise type(error)(heading, *error.problems) from None
        raise
