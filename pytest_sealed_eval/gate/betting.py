"""The betting rule, which settles a criterion from drops between -1 and 1. docs/reference/gate.md has the formulas."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from functools import cache
from math import exp, inf, log, prod
from operator import add
from typing import NamedTuple

from ..core.record import Exact, MeasuredValues
from .decision import Status

STAKES = (Fraction(1, 10), Fraction(1, 3), Fraction(2, 3), Fraction(1))
_STAKE_RATIOS = tuple(stake.as_integer_ratio() for stake in STAKES)
_ERRORS = 20
"""A wrong refusal, and a wrong release, may each happen once in this many runs."""
_IMPROVED = 1000
"""The score at which a report says that the candidate improved."""
ROUNDS = 120
"""The most rounds that one run takes."""

_STANDARD_ERRORS = 3
_TOO_CLOSE = 1e-6  # far above the rounding error of a sum of logarithms over 120 rounds of a million cases


class Drop(NamedTuple):
    """How far one trial fell short of the floor or of the baseline's trial, from -1 to 1, and its case's weight.

    A trial that is not `paired` had no baseline trial beside it, and its `size` assumes that the baseline scored 1.
    """

    weight: int
    size: Exact
    paired: bool = True


Tally = frozenset[tuple[Drop, int]]
"""Each drop that has come up, and how often. It can be hashed, since most criteria of one case have equal tallies."""


def tallied(counts: Iterable[tuple[Drop, int]]) -> Tally:
    """The tally of drops with their counts, in which one drop may come several times."""
    totals: Counter[Drop] = Counter()
    for drop, times in counts:
        totals[drop] += times
    return frozenset(totals.items())


def net_drop(tally: Tally) -> Exact:
    """The weighted sum of the drops. It is above 0 if the candidate fell short on the whole."""
    return sum(drop.weight * drop.size * times for drop, times in tally)


def beyond_noise(
    shortfall: Exact, groups: Iterable[tuple[int, Sequence[str]]], values: MeasuredValues, rounds: int
) -> bool:
    """Whether a weighted sum of drops over two or more rounds is above three standard errors.

    Only what varies within a case is noise, so for an agent that never varies any shortfall is.
    """
    scatter = sum(weight**2 * sum(_scatter(values[id]) for id in ids) for weight, ids in groups)
    return shortfall > 0 and shortfall**2 > _STANDARD_ERRORS**2 * Fraction(scatter, rounds - 1)


def _scatter(values: Sequence[Exact]) -> Exact:
    """The sum of squared distances from the mean, times the number of values."""
    return len(values) * sum(value * value for value in values) - sum(values) ** 2


class BettingScore:
    """The mean wealth of four bettors, who start with 1 and each stake a fixed share of it on every trial.

    `payoff` gives what a stake of 1 wins on a drop, which must be -1 or more.
    """

    def __init__(self, payoff: Callable[[Drop], Fraction], goal: int) -> None:
        self._payoff, self._goal = payoff, goal
        self._log_factors = cache(self._find_log_factors)

    def value(self, tally: Tally) -> Fraction:
        """The exact score after the drops in `tally`."""
        payoffs = [(self._payoff(drop), times) for drop, times in tally]
        wealths = [prod((1 + stake * payoff) ** times for payoff, times in payoffs) for stake in STAKES]
        return Fraction(sum(wealths), len(STAKES))

    def reached(self, tally: Tally) -> bool:
        """Exactly `value(tally) >= goal`. The fractions get huge, so logarithms answer wherever they safely can."""
        lead = self._lead(self._log_wealths(tally))
        return lead > 0 if abs(lead) > _TOO_CLOSE else self.value(tally) >= self._goal

    def rounds_to_goal(self, tally: Tally, first: Tally, later: Tally) -> int:
        """The rounds that it needs, if the next one brings the drops of `first` and each further one `later`."""
        log_wealths = list(map(add, self._log_wealths(tally), self._log_wealths(first)))
        gains = self._log_wealths(later)
        for rounds in range(1, ROUNDS):
            # A doubt counts as reached, since it is safe to look ahead too little.
            if self._lead(log_wealths) > -_TOO_CLOSE:
                return rounds
            log_wealths = list(map(add, log_wealths, gains))
        return ROUNDS

    def _log_wealths(self, tally: Tally) -> list[float]:
        log_wealths = [0.0] * len(STAKES)
        for drop, times in tally:
            for bettor, log_factor in enumerate(self._log_factors(drop)):
                log_wealths[bettor] += log_factor * times
        return log_wealths

    def _lead(self, log_wealths: Sequence[float]) -> float:
        """The logarithm of the score over its goal."""
        # Dividing by the largest wealth keeps `exp` from overflowing.
        largest = max(log_wealths)
        scaled_mean = sum(exp(each - largest) for each in log_wealths) / len(STAKES)
        return largest + log(scaled_mean / self._goal)

    def _find_log_factors(self, drop: Drop) -> list[float]:
        # `1 + stake * payoff` in whole numbers, since each trial of a score may bring a new drop.
        won, per = self._payoff(drop).as_integer_ratio()
        factors = [(whole * per + part * won) / (whole * per) for part, whole in _STAKE_RATIOS]
        return [log(factor) if factor else -inf for factor in factors]


def worse(heaviest: int, shares: int) -> BettingScore:
    """The score for any drop, of a criterion that has one of `shares` equal parts of the allowed wrong refusals."""

    def payoff(drop: Drop) -> Fraction:
        size, per = drop.size.as_integer_ratio()
        return Fraction(drop.weight * size if drop.paired else 0, heaviest * per)

    return BettingScore(payoff, _ERRORS * shares)


def fine(heaviest: int, margin: Fraction, goal: int = _ERRORS) -> BettingScore:
    """The score against a drop as large as the margin. `heaviest` is the largest weight of the criterion's cases."""
    allowed, whole = margin.as_integer_ratio()

    def payoff(drop: Drop) -> Fraction:
        """`weight / heaviest * (margin - size) / (1 - margin)`, as one fraction since those are slow."""
        size, per = drop.size.as_integer_ratio()
        return Fraction(drop.weight * (allowed * per - size * whole), heaviest * per * (whole - allowed))

    return BettingScore(payoff, goal)


def better(heaviest: int) -> BettingScore:
    """The score for a gain over the baseline."""
    return BettingScore(lambda drop: Fraction(drop.weight, heaviest) * -drop.size, _IMPROVED)


class BettingRule:
    """Says what a tally means for a criterion that has, for each `(weight, size)` in `shape`, so many cases.

    A suite may have thousands of criteria of one shape. They share one rule, which remembers its answers.
    """

    def __init__(self, shape: Sequence[tuple[int, int]], floor: Fraction | None, margin: Fraction, shares: int) -> None:
        self._shape, self._floor = shape, floor
        heaviest = max(weight for weight, _ in shape)
        self._worse = worse(heaviest, shares)
        self._fine = fine(heaviest, margin)
        self.add_one = cache(self._add_one)
        self.status = cache(self._status)
        self.soonest_failure = cache(self._soonest_failure)
        self.soonest_clearing = cache(self._soonest_clearing)

    def _add_one(self, tally: Tally, size: Exact, paired: bool) -> Tally:
        """The tally of a criterion of one case, after one more round."""
        ((weight, _),) = self._shape
        return tallied([*tally, (Drop(weight, size, paired), 1)])

    def _status(self, tally: Tally) -> Status:
        if self._worse.reached(tally):
            return "failed"
        return "cleared" if self._fine.reached(tally) else "open"

    def _soonest_failure(self, tally: Tally) -> int:
        """In how many rounds the criterion could fail, at the earliest."""
        if self._floor is None:
            return self._rounds_until(self._worse, tally, 1, 1)
        # A floor can also fail when it would clear with its mean under the floor.
        by_score = self._rounds_until(self._worse, tally, self._floor, self._floor)
        return min(by_score, self.soonest_clearing(tally, False))

    def _soonest_clearing(self, tally: Tally, paired: bool) -> int:
        """In how many rounds it could clear, at the earliest. Unless the next round is `paired`, that can only tie."""
        if self._floor is not None:
            return self._rounds_until(self._fine, tally, self._floor - 1, self._floor - 1)
        return self._rounds_until(self._fine, tally, -1 if paired else 0, -1)

    def _rounds_until(self, score: BettingScore, tally: Tally, first: Exact, later: Exact) -> int:
        """The rounds that `score` needs, if every case drops by `first` in the next and by `later` from then on."""
        return score.rounds_to_goal(tally, self._round_of(first), self._round_of(later))

    def _round_of(self, size: Exact) -> Tally:
        return tallied((Drop(weight, size), cases) for weight, cases in self._shape)
