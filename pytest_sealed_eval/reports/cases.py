"""One case of a stored run: the candidate's trial beside the baseline's."""

from collections.abc import Iterator
from shlex import quote

from ..core.errors import Problem, UsageError
from ..core.record import ARMS, Arm, Grade, Record
from ..core.text import some
from ..core.values import as_text
from ..runs.report import CaseResult, Summary
from ..runs.store import Run
from . import trials, verdict
from .blocks import Block, Panel, clip


def case_panels(run: Run, case: str, number: int | None, most: int) -> Iterator[Block]:
    """Trial `number`, from 1, with values cut to `most` characters. Raises `UsageError` if neither arm has it."""
    report, grades = run.report(), run.grades()
    readings = report.summary if report and report.summary else Summary({})
    result = readings.cases.get(case, CaseResult())
    chosen: dict[Arm, tuple[Record, Grade | None]] = {}
    for arm, outcomes in zip(ARMS, (result.candidate, result.baseline), strict=True):
        # What the reader is after is a failure of the candidate, beside the baseline doing it right.
        telling = arm == "baseline"
        wanted = number - 1 if number is not None else outcomes.index(telling) if telling in outcomes else 0
        if record := next((each for each in run.records(arm) if each.case == case and each.trial == wanted), None):
            chosen[arm] = record, trials.grade_of(record, grades.get(arm, {}).get(case, ()))
    if not chosen:
        advice = f"See its trials with: sealed show {quote(case)}"
        raise UsageError(Problem(f"run {run.header.id} has no trial {number or 1} of the case {case!r}", advice=advice))
    header, word = run.header, verdict.word(report) if report else "unfinished"
    rows = [
        ("run", f"{header.id}, {header.suite} {header.version or 'draft'}, {word}"),
        ("input", clip(as_text(next(iter(chosen.values()))[0].input), most)),
    ]
    rows += [("tags", ", ".join(result.tags))] if result.tags else []
    for arm, outcomes in zip(ARMS, (result.candidate, result.baseline), strict=True):
        if source := header.agents.get(arm):
            failed = [str(n) for n, passed in enumerate(outcomes, 1) if not passed]
            mixed = f"; failed trials: {some(failed, 20)}" if failed and any(outcomes) else ""
            rows.append((arm, source.spec + mixed))
    yield Panel(f"{case} ({result.risk} risk)" if report else case, verdict.tally(result), tuple(rows))
    for arm, (record, grade) in chosen.items():
        yield trials.panel(arm, record, grade, readings=readings, most=most)
