"""The fixed rule: observed rates, compared exactly."""

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction

from . import betting
from .criteria import Criterion, mean_rate
from .decision import Decision, Status
from .reasons import CountedTrials, CriterionStatus, decide

NOISE = (
    "If the agent is random, noise alone could cause a gap this small; "
    "`trials: auto` under `gate:` tells the two apart."
)


def status(rate: Fraction | None, target: Fraction | None) -> Status:
    """The whole rule. A tie clears, and a rate that is unknown for lack of trials keeps the check open."""
    if rate is None or target is None:
        return "open"
    return "failed" if rate < target else "cleared"


def compare(standing: CountedTrials, checks: Sequence[Criterion], gaps: Sequence[str]) -> Decision:
    """The decision on `checks`. Any of `gaps`, sentences about missing trials, rules out a release."""
    rulings = []
    for check in checks:
        rate, target = mean_rate(check.groups, standing.candidate), check.target(standing.baseline)
        state = status(rate, target)
        rounds = 0 if state == "open" else len(standing.candidate[check.ids[0]])
        rulings.append(CriterionStatus(check, state, rounds, rate, target))
    noisy = all(_within_noise(each.criterion, standing) for each in rulings if each.status == "failed")
    improved = any(_improved(each.criterion, standing) for each in rulings if _rose(each))
    return decide(standing, rulings, adaptive=False, improved=improved, gaps=gaps, caveat=NOISE if noisy else "")


def _rose(ruling: CriterionStatus) -> bool:
    return ruling.criterion.kind == "suite" and ruling.status == "cleared" and ruling.candidate != ruling.target


def _tallies(check: Criterion, standing: CountedTrials) -> list[tuple[int, int, int, int]]:
    """For each weight: it, and how many trials were lost, tied and won. Against a floor, every failure is lost."""
    tallies = []
    for weight, ids in check.groups:
        if check.floor is None and standing.baseline is not None:
            pairs = (pair for id in ids for pair in zip(standing.baseline[id], standing.candidate[id], strict=False))
        else:
            pairs = ((True, passed) for id in ids for passed in standing.candidate[id])
        seen = Counter(pairs)
        tallies.append((weight, seen[True, False], seen[True, True] + seen[False, False], seen[False, True]))
    return tallies


def _within_noise(check: Criterion, standing: CountedTrials) -> bool:
    """Whether the shortfall is at most two standard errors, for an agent that is just good enough."""
    tallies = _tallies(check, standing)
    if (floor := check.floor) is None:
        gap = sum(weight * (lost - won) for weight, lost, _, won in tallies)
        return gap * gap <= 4 * sum(weight**2 * (lost + won) for weight, lost, _, won in tallies)
    short = sum(weight * (floor * (lost + tied) - tied) for weight, lost, tied, _ in tallies)
    variance = floor * (1 - floor) * sum(weight**2 * (lost + tied) for weight, lost, tied, _ in tallies)
    return short * short <= 4 * variance


def _improved(check: Criterion, standing: CountedTrials) -> bool:
    tallies = _tallies(check, standing)
    better = betting.better([weight for weight, *_ in tallies])
    return better.reached([n for _, *counts in tallies for n in (*counts, 0)])
