"""Which stored run `run:last` takes as a baseline."""

from contextlib import suppress

from ..core.errors import Invalid
from ..gate.gate import recording_depth
from ..suite.types import Suite
from .history import figures_of
from .store import Run, readable_runs_in

_MOST_COMPARED = 30


def can_be_baseline(run: Run, suite: Suite) -> bool:
    """Whether a run was released, or is a recording of one agent alone that was not refused. It must be complete."""
    report = run.report()
    if report is None or report.summary is None or report.verdict not in ("released", "undecided"):
        return False
    agent = run.header.agents["candidate"]
    if agent.is_unsound or (agent.needs_baseline and report.verdict != "released"):
        return False
    if not run.header.recorded:
        return report.verdict == "released"
    if report.verdict == "undecided" and "baseline" in run.header.agents:
        return False
    outcomes = {case: result.candidate for case, result in report.summary.cases.items()}
    cases = [case for case in suite.cases if case.id in outcomes]
    depths = recording_depth(cases, suite.config.gate, outcomes) if cases else {}
    return all(len(outcomes[case]) >= depth for case, depth in depths.items())


def best_since_compared(newest: Run, suite: Suite) -> Run:
    """`newest`, unless it was released on floors alone and did worse than a run before it.

    Trying a change without a baseline must not make it the baseline. The search ends at a recording or a run that
    had a baseline, and passes over other versions of the suite.
    """
    runs = [newest]
    for run in readable_runs_in(newest.folder.parent):
        last, header = runs[-1].header, run.header
        if last.recorded or "baseline" in last.agents or len(runs) == _MOST_COMPARED:
            break
        if header.id < newest.header.id and (header.path, header.digest) == (last.path, last.digest):
            with suppress(Invalid):
                runs += [run] if can_be_baseline(run, suite) else []
    return max(runs, key=_result) if len(runs) > 1 else newest


def _result(run: Run) -> tuple[float, float]:
    figures = figures_of(run)
    return figures.pass_rate() or 0, sum(means.get("candidate", 0) for means in figures.scores.values())
