"""What `sealed add` learns from: a file of human corrections, or a stored trial."""

from pathlib import Path

from ...core.case import RISKS, Attempt, Call, Case
from ...core.errors import Problem, UsageError, did_you_mean
from ...core.record import Record
from ...core.text import one_line, some
from ...core.values import Frozen, Json, as_text, is_blank
from ...grading.assertions.verifier import assertion_checks
from ...runs.store import Run, Store
from ...suite.formats.limits import capped
from ...suite.formats.rows import read_file, read_rows
from ...suite.load import load_suite
from ...suite.rows.attempts import parse_attempt, written_attempt
from ...suite.snapshot import take
from ...suite.types import Suite
from .columns import USUAL_NAMES, column_for, columns_of

_COLUMNS = {
    "input": USUAL_NAMES["input"],
    "draft": ("draft",),
    "sent": ("sent", "what was sent", "correction", "corrected", "final"),
    "reason": ("reason", "why"),
    "id": ("id",),
    "risk": ("risk",),
    "fixture": ("fixture",),
    "expected": ("expected",),
}


class Correction(Frozen):
    """An attempt at `case`, and the attempt that a person put in its place. The case's id is "" if none was given."""

    case: Case
    draft: Attempt | None
    sent: Attempt | None
    reason: str = ""


def read_corrections(file: Path, suite: Suite) -> list[Correction]:
    """A correction for each row of `file`. Raises `UsageError` for a missing column, and `Invalid` for bad rows."""
    headers = [name for names in _COLUMNS.values() for name in names]
    rows = read_rows(str(file), read_file(file), columns=headers)
    present = columns_of([row for _, row in rows])
    columns = {key: column for key, names in _COLUMNS.items() if (column := column_for(names, present))}
    if missing := [key for key in ("input", "draft", "sent") if key not in columns]:
        advice = (
            f"It needs rows with input, draft, sent and, if you like, reason. It has: {some(present, 12) or 'none'}."
        )
        raise UsageError(Problem(f"found no column for {' or '.join(missing)}", str(file), advice=advice))
    corrections, problems = [], []
    for line, row in rows:
        cells = {key: row[name] for key, name in columns.items() if not is_blank(row.get(name))}
        try:
            corrections.append(_correction(cells, suite))
        except ValueError as error:
            problems.append(Problem(str(error), str(file), line, "Correct the row or remove it. Nothing was added."))
    if problems:
        raise capped(problems)
    return corrections


def _correction(cells: dict[str, Json], suite: Suite) -> Correction:
    for key in ("input", "sent"):
        if key not in cells:
            raise ValueError(f"`{key}` is empty")
    risk = as_text(cells.get("risk", "medium")).strip().lower()
    if risk not in RISKS:
        raise ValueError(f"`risk` must be low, medium or high, not {one_line(risk)!r}")
    name = as_text(cells.get("id", "")).strip()
    case = Case(name, cells["input"], cells.get("fixture"), cells.get("expected"), risk=risk)
    draft = attempt_of(cells["draft"], suite) if "draft" in cells else None
    return Correction(case, draft, attempt_of(cells["sent"], suite), as_text(cells.get("reason", "")))


def attempt_of(value: Json, suite: Suite) -> Attempt:
    """An answer or, in a suite with a world, a whole attempt. Raises `ValueError`."""
    if suite.config.world and (row := written_attempt(value)):
        return parse_attempt(row)
    if not suite.config.grades_answer:
        raise ValueError('this suite grades its world and no answer, so give an attempt: {"steps": [...]}')
    return Attempt(value)


def stored_trial(suite: Suite, case: str, name: str | None, number: int | None) -> tuple[Case, Attempt, bool | None]:
    """A stored trial's case, the trial as an attempt, and whether it passed. Raises `UsageError`.

    `name` is the run's, by default this suite's last. `number` counts from 1, and by default is the first that failed.
    """
    store = Store.nearest(Path.cwd())
    # A run that the user names may be of another suite.
    of_suite = None if name else suite.config.name
    run = store.find(name or "last", of_suite, with_trials=True)
    grades = run.grades().get("candidate", {}).get(case, ())
    passed = [grade.passed for grade in grades]
    first_failure = passed.index(False) if False in passed else 0
    wanted = number - 1 if number else first_failure
    record = next((each for each in run.records("candidate") if (each.case, each.trial) == (case, wanted)), None)
    if record is None:
        advice = "" if case in suite.faced else did_you_mean(case, suite.faced)
        message = f"run {run.header.id} has no trial {wanted + 1} of the case {one_line(case)!r}"
        raise UsageError(Problem(message, advice=advice or "List the runs with `sealed log`, and name one with --run."))
    if record.error or record.fault:
        message = f"that trial did not finish, so it cannot be replayed: {one_line(record.error or record.fault or '')}"
        raise UsageError(Problem(message, advice="Choose another with --trial=N."))
    if record.hidden:
        message = "that trial held a secret, which was not stored, so it cannot be added as it happened"
        raise UsageError(Problem(message, advice="Write it by hand with a made-up key, or choose another: --trial=N."))
    has_passed = passed[wanted] if wanted < len(passed) else None
    return _case_of(record, suite, run, store), _as_attempt(record, suite), has_passed


def _case_of(record: Record, suite: Suite, run: Run, store: Store) -> Case:
    """The case that a trial faced: in this suite, in the suite that ran it, or else as far as the record tells."""
    origin, folder = suite, store.root / run.header.path
    ran_in_another_suite = folder.is_dir() and not folder.samefile(suite.folder)
    if ran_in_another_suite and suite.faced.get(record.case) != record.faced:
        origin = load_suite(take(folder), sealed=False)
    if origin.faced.get(record.case) == record.faced:
        return next(case for case in origin.cases if case.id == record.case)
    if suite.config.world or record.transcript:
        message = f"the case {one_line(record.case)!r} or its world has changed since that trial"
        raise UsageError(Problem(message, advice="Run it again with pytest --sealed, then add the new trial."))
    return Case("" if record.case in suite.faced else record.case, record.input)


def _as_answer(record: Record, suite: Suite) -> Json:
    """The last reply or, if the suite's code may read the transcript, all of them."""
    replies = [message.content for message in record.transcript if message.role == "assistant"]
    if len(replies) > 1 and (
        _asserts(suite, "transcript") or any(b"transcript" in each for each in suite.code.values())
    ):
        return "\n\n".join(map(as_text, replies))
    return record.answer


def _asserts(suite: Suite, argument: str) -> bool:
    return any(argument in check.arguments for check in assertion_checks(suite.cases))


def _as_attempt(record: Record, suite: Suite) -> Attempt:
    answer = _as_answer(record, suite)
    if not suite.config.world:
        calls = tuple(Call(step.tool, step.args, step.result, step.error) for step in record.steps)
        return Attempt(answer, calls if _asserts(suite, "steps") or suite.config.verifier.endswith(".py") else ())
    if not suite.world.state.holds_files:
        return Attempt(answer, tuple(Call(step.tool, step.args) for step in record.steps))
    if others := [path for path, content in record.after.items() if isinstance(content, dict) and "omitted" in content]:
        message = f"that trial left files that were not recorded: {some(others)}"
        raise UsageError(Problem(message, advice="Choose another trial with --trial=N."))
    return Attempt(answer, files=record.after)
