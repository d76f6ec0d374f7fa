"""The betting scores of adaptive trials. docs/gate.md has the formulas."""

from collections.abc import Sequence
from fractions import Fraction
from math import exp, inf, log, prod

STAKES = (Fraction(1, 10), Fraction(1, 3), Fraction(2, 3), Fraction(1))
ERRORS = 20
"""A wrong refusal, and a wrong release, may each happen once in this many runs."""
IMPROVED = 1000

Tally = tuple[int, ...]
"""For each weight in turn, four counts of trials: lost, tied, won, and failed with no baseline trial beside it.

A floor is a baseline that always passes: its failures are `lost` and its passes `tied`.
"""

LOST, TIED, WON = 0, 1, 2
KINDS = 4
"""Positions among the counts of one weight, and how many there are."""

_TOO_CLOSE = 1e-6  # far above the rounding error of a sum of logarithms over 120 rounds of a million cases


class BettingScore:
    """The mean wealth of four bettors, each of whom stakes a fixed share on every trial."""

    def __init__(self, payoffs: Sequence[Fraction], goal: int) -> None:
        self.goal = goal
        self.factors = [[1 + stake * payoff for payoff in payoffs] for stake in STAKES]
        self.logs = [[log(factor) if factor else -inf for factor in row] for row in self.factors]

    def value(self, tally: Sequence[int]) -> Fraction:
        """The exact score, after each payoff has come up as often as `tally` says."""
        wealth = (prod(factor**times for factor, times in zip(row, tally, strict=True)) for row in self.factors)
        return Fraction(sum(wealth), len(STAKES))

    def reached(self, tally: Sequence[int]) -> bool:
        """Exactly `value(tally) >= goal`. The fractions get huge, so logarithms answer wherever they safely can."""
        logs = [sum(each * times for each, times in zip(row, tally, strict=True) if times) for row in self.logs]
        top = max(logs)
        lead = top + log(sum(exp(each - top) for each in logs) / (len(STAKES) * self.goal))
        return lead > 0 if abs(lead) > _TOO_CLOSE else self.value(tally) >= self.goal


def _drops(weights: Sequence[int], floor: Fraction | None) -> list[tuple[Fraction, Fraction, bool]]:
    """`u`, `d` and whether the trial was paired, for each count of a tally."""
    tie = Fraction(0) if floor is None else floor - 1
    won = tie - 1 if floor is None else tie  # no trial beats a floor by more than a pass does
    kinds = ((tie + 1, True), (tie, True), (won, True), (tie + 1, False))
    return [(Fraction(weight, max(weights)), d, paired) for weight in weights for d, paired in kinds]


def worse(weights: Sequence[int], floor: Fraction | None, shares: int) -> BettingScore:
    """Evidence of any drop, for a check that has one of `shares` equal parts of the budget of wrong refusals."""
    return BettingScore([u * d * paired for u, d, paired in _drops(weights, floor)], ERRORS * shares)


def fine(weights: Sequence[int], floor: Fraction | None, margin: Fraction) -> BettingScore:
    """Evidence that there is no drop as large as the margin."""
    return BettingScore([u * (margin - d) / (1 - margin) for u, d, _ in _drops(weights, floor)], ERRORS)


def better(weights: Sequence[int]) -> BettingScore:
    """Evidence of a gain over the baseline."""
    return BettingScore([-u * d for u, d, _ in _drops(weights, None)], IMPROVED)
