"""Limits on what trials consume: cost, seconds, tokens and steps.

Like any criterion, a limit has a drop for each trial, which here is how far the trial goes over. The same bettors
weigh the evidence, and with fixed trials the same exact comparison decides.
"""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import accumulate
from math import fsum, lcm

from msgspec.structs import asdict

from ..core.record import Arm, Exact, MeasuredValues
from ..core.scores import figures
from ..core.text import some
from ..core.usage import UNITS, Consumed, Quantity, in_units, with_unit
from ..core.values import Frozen
from .betting import Drop, Tally, beyond_noise, tallied, worse
from .criteria import exact, mean_rate
from .decision import CriterionResult, Statistic, Status
from .fixed import status
from .policy import Policy

_TAIL = Fraction(1, 20)
_SHORTEST_COMPARED = in_units(0.01)
"""For a ratio of seconds, the baseline's trials count as at least this long. Below it, time is the machine's noise."""
_ROUNDS_FOR_NOISE = 10
"""After so many rounds over a limit, what varies within each case is known well enough to be evidence too."""
_ROUNDS_FOR_LUCK = 3
"""A few dear trials can sway a mean. So for this many rounds, a ratio that the typical case exceeds gets more."""
MOST_ROUNDS = 30

_HOW_TO_MEASURE = {
    "cost": "Have the agent report it with `trial.usage(cost=...)`, or use a model whose price is known.",
    "tokens": "Have the agent report them with `trial.usage(input_tokens=..., output_tokens=...)`.",
    "seconds": "A replay has no times. Run the agent itself.",
    "steps": "Steps are known in a suite with a world, or from the agent's model calls.",
}


class LimitCriterion(Frozen):
    """One condition of a release: a statistic of a quantity, over the cases of `ids`, is at most `most`."""

    quantity: Quantity
    statistic: Statistic
    most: float
    ids: Sequence[str]

    @property
    def arms(self) -> tuple[Arm, ...]:
        """The arms that it reads."""
        return ("candidate", "baseline") if self.statistic == "ratio" else ("candidate",)


def stated_limits(policy: Policy) -> dict[tuple[Quantity, Statistic], float]:
    """Each number under `gate.limits`."""
    return {
        (quantity, statistic): most  # type: ignore[misc]
        for quantity, limit in asdict(policy.limits).items()
        for statistic, most in asdict(limit).items()
        if most is not None
    }


class TrackedLimit:
    """A limit, and the trials that it has seen. It is open while it is exceeded, so it may open again after clearing.

    It has one of `shares` equal parts of the allowed wrong refusals.
    """

    def __init__(self, criterion: LimitCriterion, shares: int = 1) -> None:
        self.criterion = criterion
        self.status: Status = "open"
        self.rounds = 0
        self._worse = worse(1, shares)
        self._tally: Tally = frozenset()
        self._seen: dict[Arm, dict[str, list[int]]] = {arm: {id: [] for id in criterion.ids} for arm in criterion.arms}
        self._drops: dict[str, list[Exact]] = {id: [] for id in criterion.ids}
        self._relative_excess = 0.0
        self._unmeasured: dict[Arm, dict[str, None]] = {}

    @property
    def wants_trials(self) -> bool:
        """Whether another round could settle it."""
        if self.status == "cleared":
            return self._relative_excess > 0 and self.rounds < _ROUNDS_FOR_LUCK
        return self.status == "open" and not self._unmeasured and self.rounds < MOST_ROUNDS

    def take(self, consumed: Mapping[Arm, Consumed], totals: Mapping[Arm, Mapping[str, Sequence[object]]]) -> None:
        """Read on, until each case has as many trials as in `totals`, and compare what is observed with the limit."""
        for arm, seen in self._seen.items():
            amounts = consumed.get(arm, {}).get(self.criterion.quantity, {})
            for id, values in seen.items():
                total = len(totals[arm].get(id, ()))
                new = amounts.get(id, ())[len(values) : total]
                if None in new or len(values) + len(new) < total:
                    self._unmeasured.setdefault(arm, {})[id] = None
                values += [amount or 0 for amount in new]
        self.status = "open" if self._unmeasured else status(self._headroom(), Fraction(0))

    def count(
        self,
        consumed: Mapping[Arm, Consumed],
        totals: Mapping[Arm, Mapping[str, Sequence[object]]],
        round: Mapping[Arm, Mapping[str, object]],
    ) -> None:
        """As `take`, after one more adaptive `round`, which has the cases that ran. Failing now takes evidence."""
        self.take(consumed, totals)
        if self._unmeasured:
            return
        if all(round[arm].keys() >= seen.keys() for arm, seen in self._seen.items()):
            self._bet()
        if self.status == "failed" and not self._has_evidence():
            self.status = "open"

    def _terms(self) -> tuple[MeasuredValues, MeasuredValues | Fraction]:
        """For each trial what counts against the limit, and what it is allowed: a number, or one for each trial."""
        criterion, candidate = self.criterion, self._seen["candidate"]
        if criterion.statistic == "ratio":
            least = _SHORTEST_COMPARED if criterion.quantity == "seconds" else 0
            times, over = exact(criterion.most).as_integer_ratio()
            allowed = {id: [times * max(each, least) for each in own] for id, own in self._seen["baseline"].items()}
            return {id: [over * each for each in own] for id, own in candidate.items()}, allowed
        most = in_units(criterion.most)
        if criterion.statistic == "mean":
            return candidate, Fraction(most)
        # The 95th percentile is over the limit exactly if more than one trial in twenty is.
        return {id: [int(each > most) for each in own] for id, own in candidate.items()}, _TAIL

    def _headroom(self) -> Fraction | None:
        used, allowed = self._terms()
        mean, most = self._mean(used), allowed if isinstance(allowed, Fraction) else self._mean(allowed)
        return None if mean is None or most is None else most - mean

    def _bet(self) -> None:
        """Scale the last round's drops so that none is under -1, as the bettors need."""
        used, allowed = self._terms()
        drops: dict[str, Exact]
        if isinstance(allowed, Fraction):
            drops = {id: own[-1] - allowed for id, own in used.items()}
            scale: Exact = allowed
        else:
            drops = {id: own[-1] - allowed[id][-1] for id, own in used.items()}
            self._relative_excess += fsum(drop / (used[id][-1] + allowed[id][-1]) for id, drop in drops.items() if drop)
            # Where a drop is as likely as its opposite, knowing the largest of their sizes tells nothing of the signs.
            scale = max(max(drop, -drop) for drop in drops.values())
        for id, drop in drops.items():
            self._drops[id].append(drop)
        self._tally = tallied([*self._tally, *((Drop(1, Fraction(drop, scale or 1)), 1) for drop in drops.values())])
        self.rounds += 1

    def _has_evidence(self) -> bool:
        if self._worse.reached(self._tally):
            return True
        excess = sum(map(sum, self._drops.values()))
        groups = ((1, self.criterion.ids),)
        return self.rounds >= _ROUNDS_FOR_NOISE and beyond_noise(excess, groups, self._drops, self.rounds)

    def _mean(self, values: MeasuredValues) -> Fraction | None:
        return mean_rate(((1, self.criterion.ids),), values)

    def _observed(self, arm: Arm) -> float | None:
        if arm not in self._seen or arm in self._unmeasured or (mean := self._mean(self._seen[arm])) is None:
            return None
        return float((_p95(self._seen[arm]) if self.criterion.statistic == "p95" else mean) / UNITS)

    def result(self) -> CriterionResult:
        """The limit as reports show it."""
        criterion = self.criterion
        return CriterionResult(
            "limit",
            "all",
            self.status,
            cases=len(criterion.ids),
            candidate=self._observed("candidate"),
            baseline=self._observed("baseline"),
            rounds=min(map(len, self._seen["candidate"].values())),
            measurement=criterion.quantity,
            statistic=criterion.statistic,
            limit=criterion.most,
        )

    def reasons(self) -> Iterator[str]:
        """Why it has not cleared, if it has not."""
        quantity = self.criterion.quantity
        for arm, ids in self._unmeasured.items():
            yield (
                f"`gate.limits` has a limit on {quantity}, which was not measured in the {arm}'s trials of "
                f"{some(list(ids))}. {_HOW_TO_MEASURE[quantity]}"
            )
        if self.status == "cleared" or self._unmeasured or (now := self._observed("candidate")) is None:
            return
        if self.criterion.statistic == "ratio" and self._observed("baseline") is None:
            return  # The baseline lacks cases, which is said elsewhere.
        doubt = ", but that may be chance" if self.status == "open" else ""
        yield f"{self._excess(now)}{doubt}."

    def _excess(self, now: float) -> str:
        quantity, most = self.criterion.quantity, self.criterion.most
        if (before := self._observed("baseline")) is None:
            shown, limit = (with_unit(quantity, each) for each in figures(now, most))
            statistic = "On average a trial took" if self.criterion.statistic == "mean" else "The 95th percentile is"
            return f"{statistic} {shown}, over the limit on {quantity} of {limit}"
        shown, was = (with_unit(quantity, each) for each in figures(now, before))
        times = f"{figures(now / before, most)[0]} times" if before else "against"
        return (
            f"On average a trial took {shown}, {times} the baseline's {was}; the limit on {quantity} is {most:g} times"
        )


def _p95(amounts: Mapping[str, Sequence[int]]) -> int:
    """Each case has one vote, however many trials it had."""
    vote = lcm(*{len(own) for own in amounts.values()})
    ranked = sorted((each, vote // len(own)) for own in amounts.values() for each in own)
    needed = (1 - _TAIL) * vote * len(amounts)
    votes = accumulate(weight for _, weight in ranked)
    return next(each for (each, _), so_far in zip(ranked, votes, strict=True) if so_far >= needed)
