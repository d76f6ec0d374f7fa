"""The verdict, its cause, and the failed trials behind a refusal."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from msgspec.structs import replace

from ...core.errors import Problem
from ...core.record import Failure
from ...core.text import one_line, some
from ...gate.decision import EXIT_CODES
from ...runs.report import CaseResult, FailedTrial, Report, Summary
from ..blocks import Block, Note, Panel, more, positions
from . import notes, scores, slices

_MOST_REASONS = 6


def word(report: Report) -> str:
    """The verdict. A suite that was audited without an agent, and has no problem, is sound."""
    return report.verdict or "sound"


def worst_first(reports: Sequence[Report]) -> list[Report]:
    """The reports by verdict, from invalid to released, and within one those with something grave first."""
    order = list(EXIT_CODES)
    return sorted(reports, key=lambda report: (order.index(report.verdict or "released"), not notes.grave(report)))


def identity(report: Report) -> str:
    """The suite's name, and its version and short digest if it has them."""
    digest = report.digest and f"({report.digest[:8]})"
    return " ".join(filter(None, (one_line(report.name, 60), report.version, digest)))


def named_paths(report: Report) -> Iterator[str]:
    """The paths and agent specs that the report's sentences may hold without quotes."""
    yield report.path
    yield from (problem.file for problem in report.problems)
    yield from (totals.spec for totals in report.arms.values())
    for trial in report.summary.failed_trials if report.summary else ():
        yield from trial.changed or ()
        yield from (failure.where for failure in trial.failures)


def cause(report: Report, most: int) -> Iterator[Block]:
    """The reasons, all that is grave, and the first `most` problems. In a release, what is grave comes first."""
    grave = notes.grave(report)
    if report.verdict == "released":
        yield from grave
        yield from _reasons(notes.plain_reasons(report))
        return
    reasons = list(report.reasons)
    if report.problems:
        first = _without_advice(report.problems[0])
        reasons = [reason for reason in reasons if not reason.startswith(first)]
        if not reasons and len(report.problems) == 1:
            yield Note(first, "strong", report.problems[0].advice)
            yield from grave
            return
        reasons = reasons or ["The suite can decide nothing until these problems are repaired."]
    yield from _reasons(reasons)
    yield from slices.weighted_rates(report)
    yield from grave
    yield from problems(report.problems, most)


def _reasons(reasons: Sequence[str]) -> Iterator[Note]:
    for position, reason in enumerate(reasons[:_MOST_REASONS]):
        yield Note(reason, "strong" if position == 0 else "plain")
    yield from more(reasons, _MOST_REASONS, "reason")


def problems(found: Sequence[Problem], most: int) -> Iterator[Block]:
    """The first `most` problems. Neighbours that share their advice have it once, after the last of them."""
    shown = found[:most]
    for problem, following in zip_longest(shown, shown[1:]):
        repeated = following is not None and following.advice == problem.advice
        yield Note(_without_advice(problem), "bad", "" if repeated else problem.advice)
    yield from more(found, most, "problem")


def _without_advice(problem: Problem) -> str:
    return str(replace(problem, advice=""))


def failed_trials(report: Report, most: int) -> Iterator[Block]:
    """The cases that caused a refusal: the first `most` in full, and the others by name."""
    if not (report.summary and report.decision):
        return
    shown = report.summary.failed_trials[:most]
    for trial in shown:
        result = report.summary.cases[trial.case]
        title = f"{one_line(trial.case, 60)} ({result.risk} risk)"
        rows = tuple(_trial_rows(trial, report.summary))
        faults = {"error", *(failure.check for failure in trial.failures)}
        yield Panel(title, tally(result, report.summary), rows, positions(label in faults for label, _ in rows))
    named = {trial.case for trial in shown}
    if others := [case for case in report.decision.blamed if case not in named]:
        yield Note(f"{'Also fell short' if shown else 'Fell short'}: {some(others)}.")


def tally(result: CaseResult, summary: Summary) -> str:
    """How many trials of a case each arm passed, and its mean scores, for the arms that tried it."""
    arms = {"baseline": result.baseline, "candidate": result.candidate}
    passes = ", ".join(f"{arm} {sum(trials)}/{len(trials)}" for arm, trials in arms.items() if trials)
    return "; ".join(filter(None, ("" if summary.passes_are_trivial else passes, scores.of_case(result))))


def failure_row(failure: Failure) -> tuple[str, str]:
    """A failed check as a panel's row: its name, then its message and place."""
    return failure.check, f"{failure.message or 'failed'}   {failure.where}".rstrip()


def _trial_rows(trial: FailedTrial, summary: Summary) -> Iterator[tuple[str, str]]:
    has_world, in_workspace = trial.calls is not None, trial.changed is not None
    if not has_world and not trial.transcript:
        yield "input", trial.input
    if trial.error:
        yield "error", trial.error
    yield from map(failure_row, trial.failures)
    if in_workspace:
        yield "changed", some(trial.changed or ()) or "no file"
    if trial.transcript:
        yield from trial.transcript
        if trial.divergence:
            yield "steps", trial.divergence
        return
    # In a workspace an agent needs no tool to do its work.
    if trial.calls or (has_world and not in_workspace):
        calls = some(trial.calls or (), 4) or "none"
        yield "steps", f"{calls}; {trial.divergence}" if trial.divergence else calls
    said_something = trial.answer not in ("null", '""')
    if not trial.error and (summary.answer_graded or said_something):
        yield "agent said", trial.answer + ("" if summary.answer_graded else " (not graded)")
    if summary.answer_graded and trial.baseline_answer is not None:
        yield "baseline said", trial.baseline_answer
