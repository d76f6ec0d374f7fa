"""Scores: in their own units for people, and as exact shares of their range for the gate."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from math import lcm

Range = tuple[float, float]
"""A score's lowest and highest value."""
Ranges = Mapping[str, Range]
"""A suite's scores, by name."""

UNIT: Range = (0.0, 1.0)

_GRID = lcm(*range(1, 23), 10**6)
"""Scores count in steps of one over this. Thirds, sevenths and six decimals stay exact, and sums stay small."""


@lru_cache(maxsize=2**16)
def to_share(value: float, range: Range) -> Fraction:
    """Where a value lies in its range, from 0 to 1. The rounding errors of floats are gone, so 0.1 + 0.2 is 0.3."""
    return sum_of_shares((value,), range)


def sum_of_shares(values: Sequence[float], range: Range) -> Fraction:
    """The sum of `to_share` over many values, without a fraction for each."""
    low, high = range
    bottom = round(low * _GRID)
    return Fraction(sum([round(value * _GRID) - bottom for value in values]), round(high * _GRID) - bottom)


def from_share(share: Fraction, range: Range) -> float:
    """The value in a score's own units."""
    low, high = map(Fraction, map(str, range))
    return float(low + share * (high - low))


def figures(*values: float) -> list[str]:
    """The values with three significant digits, or as many more as keep different ones apart."""
    digits = 3
    # Beyond twelve digits, two means differ only by the rounding of floats.
    distinct = len({f"{value:.12g}" for value in values})
    while len({f"{value:.{digits}g}" for value in values}) < distinct:
        digits += 1
    return [f"{Decimal(f'{value:.{digits}g}'):,f}" for value in values]


def figure(value: float) -> str:
    """One value with three significant digits."""
    return figures(value)[0]
