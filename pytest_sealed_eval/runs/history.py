"""The main figures of past runs, for `sealed log` and for plots."""

from collections.abc import Iterator
from itertools import islice
from typing import Literal

from msgspec import field

from ..core.errors import Invalid
from ..core.record import Arm
from ..core.spend import Spend
from ..core.values import Frozen
from ..gate.decision import Verdict
from .header import Header
from .report import ArmTotals, ScoreSummary, Slice, UsageTotals
from .store import Run, readable_runs_in


class RunFigures(Frozen):
    """One run. A figure that is not known is None or absent, and never 0.

    `passed` sums the pass rates of the suite's `cases`, and `scores` has each score's means. A run that left cases
    out has neither, since it cannot be compared with the others. `cost` is what the whole run paid, in dollars.
    `trial_cost` (a mean) and `trial_seconds` (a median) are those of one trial of the candidate.
    """

    header: Header
    verdict: Verdict | Literal["unfinished", "damaged"]
    cases: int = 0
    passed: dict[Arm, float] = {}
    scores: dict[str, dict[Arm, float]] = {}
    cost: float | None = None
    trial_cost: float | None = None
    trial_seconds: float | None = None

    def pass_rate(self, arm: Arm = "candidate") -> float | None:
        """The share of the cases that passed, each counted once."""
        return self.passed[arm] / self.cases if arm in self.passed else None


class _SummaryFigures(Frozen):
    slices: dict[str, Slice] = {}
    scores: dict[str, ScoreSummary] = {}
    usage: dict[Arm, UsageTotals] = field(default_factory=dict, name="effort")
    passes_are_trivial: bool = False


class _ReportFigures(Frozen):
    """The few fields of a `Report` that are needed. Its cases, which make it large, are passed over."""

    verdict: Verdict
    arms: dict[Arm, ArmTotals] = {}
    summary: _SummaryFigures = field(default_factory=_SummaryFigures, name="readings")
    model_calls: Spend = Spend()


def history_of(run: Run, most: int = 30) -> list[RunFigures]:
    """The last `most` runs of the same suite that are stored with `run`, oldest first and ending with it."""
    earlier = (each for each in _runs_beside(run) if each.header.id < run.header.id)
    return [figures_of(each) for each in reversed([run, *islice(earlier, most - 1)])]


def _runs_beside(run: Run) -> Iterator[Run]:
    suite = run.header.suite, run.header.path
    runs = readable_runs_in(run.folder.parent)
    return (each for each in runs if (each.header.suite, each.header.path) == suite)


def figures_of(run: Run) -> RunFigures:
    """The figures in a run's stored report. No trial is read."""
    try:
        report = run.report_as(_ReportFigures)
    except Invalid:
        return RunFigures(run.header, "damaged")
    if report is None:
        return RunFigures(run.header, "unfinished")
    summary = report.summary
    everything = summary.slices.get("all", Slice(0))
    is_decided = report.verdict in ("released", "refused")
    whole = {arm: rate.passed for arm, rate in everything.scores.items() if is_decided or not rate.untried}
    scores = {name: each.slices.get("all", {}) for name, each in summary.scores.items()}
    usage = summary.usage.get("candidate")
    return RunFigures(
        run.header,
        report.verdict,
        everything.cases,
        passed={} if summary.passes_are_trivial else whole,
        scores=scores if "candidate" in whole else {},
        cost=_cost(report),
        trial_cost=usage.cost / usage.priced if usage and usage.cost is not None else None,
        # Replayed trials took no time that we know of.
        trial_seconds=usage.median_seconds or None if usage else None,
    )


def _cost(report: _ReportFigures) -> float | None:
    """What was metered or, in a run with no meter, what the agents said of trials that all ran in it."""
    if report.model_calls.paid or report.model_calls.shared:
        return report.model_calls.known_cost
    usage = report.summary.usage
    costs = [usage[arm].cost for arm, totals in report.arms.items() if arm in usage and not totals.reused]
    known = [cost for cost in costs if cost is not None]
    return sum(known) if known else None
