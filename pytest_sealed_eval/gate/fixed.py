"""The fixed rule: observed means, compared exactly."""

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from operator import sub

from .betting import Drop, Tally, better, net_drop, tallied
from .criteria import Criterion, mean_rate
from .decision import Decision, Status
from .reasons import CountedTrials, CriterionStatus, LimitStatus, decide

NOISE = (
    "If the agent is random, noise alone could cause a gap this small; "
    "`trials: auto` under `gate:` tells the two apart."
)


def status(rate: Fraction | None, target: Fraction | None, slack: Fraction | int = 0) -> Status:
    """The whole rule. A tie clears, and a rate that is unknown for lack of trials keeps the criterion open."""
    if rate is None or target is None:
        return "open"
    return "failed" if rate < target and target - rate > slack else "cleared"


def compare(
    counted: CountedTrials, criteria: Sequence[Criterion], limits: Sequence[LimitStatus], gaps: Sequence[str]
) -> Decision:
    """The decision on `criteria` and `limits`. Any of `gaps`, sentences about missing trials, rules out a release."""
    statuses = []
    for criterion in criteria:
        candidate, baseline = counted.of(criterion.measurement)
        rate, target = mean_rate(criterion.groups, candidate), criterion.target(baseline)
        state = status(rate, target, criterion.slack)
        rounds = 0 if state == "open" else len(candidate[criterion.ids[0]])
        statuses.append(CriterionStatus(criterion, state, rounds, rate, target))
    failed = [each.criterion for each in statuses if each.status == "failed"]
    over_a_limit = any(each.result.status == "failed" for each in limits)
    noisy = not over_a_limit and all(_within_noise(each, counted) for each in failed)
    improved = any(_improved(each, counted) for each in statuses if each.criterion.is_overall)
    return decide(
        counted, statuses, limits, adaptive=False, improved=improved, gaps=gaps, caveat=NOISE if noisy else ""
    )


def _tally(criterion: Criterion, counted: CountedTrials) -> Tally:
    candidate, baseline = counted.of(criterion.measurement)
    drops: list[tuple[Drop, int]] = []
    for weight, ids in criterion.groups:
        values = [value for id in ids for value in candidate[id]]
        if criterion.floor is None:
            baseline_values = [value for id in ids for value in baseline[id]]
            sizes = Counter(map(sub, baseline_values, values))
            drops += [(Drop(weight, size), times) for size, times in sizes.items()]
        else:
            drops += [(Drop(weight, criterion.floor - value), times) for value, times in Counter(values).items()]
    return tallied(drops)


def _within_noise(criterion: Criterion, counted: CountedTrials) -> bool:
    """Whether the shortfall is at most two standard errors, for an agent that is just good enough."""
    tally, floor = _tally(criterion, counted), criterion.floor
    if floor is None:
        variance = sum((drop.weight * drop.size) ** 2 * times for drop, times in tally)
    else:
        # Exact for passes, and the most that any value from 0 to 1 with this mean can vary.
        variance = floor * (1 - floor) * sum(drop.weight**2 * times for drop, times in tally)
    return net_drop(tally) ** 2 <= 4 * variance


def _improved(overall: CriterionStatus, counted: CountedTrials) -> bool:
    rose = overall.status == "cleared" and overall.candidate != overall.target
    return rose and better(overall.criterion.heaviest).reached(_tally(overall.criterion, counted))
