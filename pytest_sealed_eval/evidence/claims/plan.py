"""The cheapest run that could close the open premises."""

from collections.abc import Collection, Iterable, Sequence
from itertools import islice, product
from statistics import fmean

from ...core.values import Frozen
from ...runs.store import AgentIdentity
from ...suite.types import AGENT, Suite
from .history import StoredTrial, SupportingRun
from .status import ClaimReview, depth

_MOST_COMBINATIONS = 1000


class Plan(Frozen):
    """Try `cases`, keeping what applies of the run `resume`. Cost and seconds are None if no trial recorded any."""

    cases: tuple[str, ...]
    calls: int
    cost: float | None
    seconds: float | None
    resume: str | None = None


def cheapest(
    claims: Iterable[ClaimReview],
    suite: Suite,
    agent: AgentIdentity,
    history: Sequence[SupportingRun],
    supposed: Collection[str],
) -> Plan | None:
    """The plan with the least recorded cost, then the fewest calls. None if no run could support another claim."""
    choices = [sorted(each.ways, key=len) for each in claims if each.ways]
    if not choices:
        return None
    wanted = frozenset().union(*(way for ways in choices for way in ways))
    recorded = {case: next((w.trials[case] for w in history if case in w.trials), []) for case in wanted}
    everything = next((list(each.trials.values()) for each in history if each.trials), [])
    costs, seconds = (_means(recorded, everything, field) for field in ("cost", "seconds"))
    # Trials outlive a change to the grading, and no other.
    only_grading = all(suite.roles.get(path) == "grading" for path in supposed)
    resumable = (each for each in history if only_grading and _can_resume(each, agent))
    donor = max(resumable, key=lambda each: sum(_kept(each, case, suite) for case in wanted), default=None)
    kept = {case: _kept(donor, case, suite) if donor else 0 for case in wanted}

    def plan(cases: frozenset[str]) -> Plan:
        calls = {case: depth(suite) - kept[case] for case in cases}
        cost, time = (
            sum(n * means[case] for case, n in calls.items()) if means else None for means in (costs, seconds)
        )
        resume = donor.run.header.id if donor and any(kept[case] for case in cases) else None
        return Plan(tuple(sorted(cases)), sum(calls.values()), cost, time, resume)

    plans = (plan(frozenset().union(*ways)) for ways in islice(product(*choices), _MOST_COMBINATIONS))
    return min(plans, key=lambda each: (each.cost or 0, each.calls, each.seconds or 0))


def _can_resume(witness: SupportingRun, agent: AgentIdentity) -> bool:
    """A resumed run brings its baseline along, which would have to run as well."""
    same = (witness.source.spec, witness.source.default) == (agent.spec, agent.default)
    return same and AGENT not in witness.changed and "baseline" not in witness.run.header.agents


def _kept(witness: SupportingRun, case: str, suite: Suite) -> int:
    return min(depth(suite), sum(trial.faced == suite.faced[case] for trial in witness.trials.get(case, ())))


def _means(recorded: dict[str, list[StoredTrial]], everything: list[list[StoredTrial]], field: str) -> dict[str, float]:
    """What one trial of each case takes. A case with no figure of its own gets the mean of the others."""

    def figures(trials: list[StoredTrial]) -> list[float]:
        return [figure for trial in trials if (figure := getattr(trial, field)) is not None]

    known = [figure for trials in (*everything, *recorded.values()) for figure in figures(trials)]
    usual = [fmean(known)] if known else []
    return {case: fmean(figures(trials) or usual) for case, trials in recorded.items() if usual}
