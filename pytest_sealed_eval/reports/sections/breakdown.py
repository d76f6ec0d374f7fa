"""Where the candidate's trials go wrong, check by check."""

from collections.abc import Iterator

from ...core.text import one_line, percent
from ...runs.report import Breakdown, Report
from ..blocks import Block, Note, Table, more, table_of

_NOTABLE_GAP = 0.05


def breakdown(report: Report, most: int) -> Iterator[Block]:
    """The pass rates of `most` checks, and what kind the candidate's failures are. Nothing if it has none."""
    by_arm = report.summary.breakdown if report.summary else {}
    candidate = by_arm.get("candidate")
    if candidate is None:
        return
    failing = [check for check in candidate.checks if check.rate < 1]
    if not failing and not candidate.unfinished:
        return
    if len(candidate.checks) > 1:
        yield _checks_table(candidate, by_arm.get("baseline"), most)
        yield from more(candidate.checks, most, "check")
    if sum(not check.advisory for check in failing) > 1:
        yield _independence(candidate)
    if candidate.split:
        yield Note(f"The checks on what the agent decided passed {candidate.split}.")
    if candidate.evidence or (candidate.unfinished and candidate.judgment):
        yield _kinds_of_failure(candidate)


def _checks_table(candidate: Breakdown, baseline: Breakdown | None, most: int) -> Table:
    baseline_rates = {check.name: check.rate for check in baseline.checks} if baseline else {}
    worst_first = sorted(candidate.checks, key=lambda check: (-check.first, check.rate))
    rows = [
        {
            "check": one_line(check.name, 40),
            "kind": "advisory" if check.advisory else check.axis,
            # An assertion has no rate if the baseline finished none of the cases that have it.
            "baseline": percent(baseline_rates[check.name]) if check.name in baseline_rates else "",
            "candidate": percent(check.rate),
            "first to fail": "" if check.advisory else f"{check.first:,}",
        }
        for check in worst_first[:most]
    ]
    return table_of(rows, ("check", "kind"), marked=())


def _independence(candidate: Breakdown) -> Note:
    text = f"If checks failed independently, {percent(candidate.product)} would pass; {percent(candidate.observed)} did"
    gap = candidate.observed - candidate.product
    if gap > _NOTABLE_GAP:
        return Note(f"{text}: failures come together.")
    if gap < -_NOTABLE_GAP:
        return Note(f"{text}: checks fail in different trials.")
    return Note(f"{text}.")


def _kinds_of_failure(candidate: Breakdown) -> Note:
    kinds = {
        "lacked evidence": candidate.evidence,
        "decided wrongly": candidate.judgment,
        "did not finish": candidate.unfinished,
    }
    listed = ", ".join(f"{trials:,} {kind}" for kind, trials in kinds.items() if trials)
    return Note(f"Failed trials: {listed}.")
