"""The verdict and its cause, in the words that every format uses."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from ..core.errors import Problem
from ..core.text import count, one_line, some
from ..gate.decision import EXIT_CODES
from ..runs.report import CaseResult, FailedTrial, Report, Summary
from .blocks import Block, Note, Panel

_MOST_REASONS = 6


def word(report: Report) -> str:
    """The verdict. A suite that was audited without an agent, and has no problem, is sound."""
    return report.verdict or "sound"


def worst_first(reports: Sequence[Report]) -> list[Report]:
    return sorted(reports, key=lambda report: list(EXIT_CODES).index(report.verdict or "released"))


def identity(report: Report) -> str:
    digest = report.digest and f"({report.digest[:8]})"
    return " ".join(filter(None, (one_line(report.name, 60), report.version, digest)))


def cause(report: Report, most: int) -> Iterator[Block]:
    """The reasons, without one that only repeats the first problem, and then the first `most` problems."""
    first = _placed(report.problems[0]) if report.problems else None
    reasons = [reason for reason in report.reasons if not (first and reason.startswith(first))]
    if not reasons and len(report.problems) == 1:
        yield Note(_placed(report.problems[0]), "strong", report.problems[0].advice)
        return
    if not reasons and report.problems:
        reasons = ["The suite cannot be trusted as it is."]
    yield from (Note(reason, "plain" if n else "strong") for n, reason in enumerate(reasons[:_MOST_REASONS]))
    yield from more(reasons, _MOST_REASONS, "reason")
    yield from problems(report.problems, most)


def problems(found: Sequence[Problem], most: int) -> Iterator[Block]:
    shown = found[:most]
    for problem, following in zip_longest(shown, shown[1:]):
        # Problems of one kind share their advice, which is given once, after the last of them.
        repeated = following is not None and following.advice == problem.advice
        yield Note(_placed(problem), "bad", "" if repeated else problem.advice)
    yield from more(found, most, "problem")


def _placed(problem: Problem) -> str:
    return str(Problem(problem.message, problem.file, problem.line))


def more(everything: Sequence[object], shown: int, noun: str) -> Iterator[Note]:
    if len(everything) > shown:
        yield Note(f"... and {count(len(everything) - shown, f'more {noun}')}.", "quiet")


def exhibits(report: Report, most: int) -> Iterator[Block]:
    """The cases that caused a refusal: the first few in full, and the others by name."""
    if not (report.summary and report.decision):
        return
    shown = report.summary.failed_trials[:most]
    for exhibit in shown:
        result = report.summary.cases[exhibit.case]
        title = f"{one_line(exhibit.case, 60)} ({result.risk} risk)"
        rows = tuple(_evidence(exhibit, report.summary))
        faults = {"error", *(failure.check for failure in exhibit.failures)}
        yield Panel(title, tally(result), rows, tuple(n for n, (label, _) in enumerate(rows) if label in faults))
    named = {exhibit.case for exhibit in shown}
    if others := [case for case in report.decision.blamed if case not in named]:
        yield Note(f"{'Also fell short' if shown else 'Fell short'}: {some(others)}.")


def tally(result: CaseResult) -> str:
    arms = {"baseline": result.baseline, "candidate": result.candidate}
    return ", ".join(f"{arm} {sum(trials)}/{len(trials)}" for arm, trials in arms.items() if trials)


def _evidence(exhibit: FailedTrial, readings: Summary) -> Iterator[tuple[str, str]]:
    if exhibit.calls is None:
        yield "input", exhibit.input
    if exhibit.error:
        yield "error", exhibit.error
    for failure in exhibit.failures:
        yield failure.check, f"{failure.message or 'failed'}   {failure.where}".rstrip()
    if exhibit.changed is not None:
        yield "changed", some(exhibit.changed) or "no file"
    # In a workspace an agent needs no tool to do its work.
    if exhibit.calls or (exhibit.calls is not None and exhibit.changed is None):
        yield "steps", "; ".join(filter(None, (some(exhibit.calls, 4) or "none", exhibit.divergence)))
    if not exhibit.error and (readings.answer_graded or exhibit.answer not in ("null", '""')):
        yield "agent said", exhibit.answer + ("" if readings.answer_graded else " (not graded)")
    if readings.answer_graded and exhibit.baseline_answer is not None:
        yield "baseline said", exhibit.baseline_answer
