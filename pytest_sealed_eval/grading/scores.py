"""Scores: functions of a verifier that give a trial a number."""

from collections.abc import Callable
from decimal import Decimal
from math import isfinite
from numbers import Real
from typing import overload

from ..core.scores import UNIT, Range
from .checks import CheckFunction

MARK = "score_range"
"""The attribute that makes a function a score. It holds a `Range`."""

_ROUNDING_ERROR = 1e-12
_NARROWEST, _LARGEST = 1e-6, 1e15


@overload
def score(function: CheckFunction, /) -> CheckFunction: ...
@overload
def score(*, range: Range = UNIT) -> Callable[[CheckFunction], CheckFunction]: ...
def score(
    function: CheckFunction | None = None, /, *, range: Range = UNIT
) -> CheckFunction | Callable[[CheckFunction], CheckFunction]:
    """Make a function of the verifier a score, as `@score` or `@score(range=(1, 5))`.

    It takes its arguments by name, as a check does, and returns a number in its range. Higher is better. A failed
    `assert` gives the lowest score, and any other value or exception is a verifier error.
    """
    if function is not None and not callable(function):
        raise TypeError("give a score's range by name, as in @score(range=(1, 5))")
    checked = valid_range(range, "range")

    def mark(function: CheckFunction) -> CheckFunction:
        vars(function)[MARK] = checked
        return function

    return mark if function is None else mark(function)


def valid_range(given: object, keyword: str) -> Range:
    """The range that a user gave as the argument `keyword`. Raises `ValueError` if it is none."""
    match given:
        case (int() | float() as low, int() | float() as high) if -_LARGEST < low <= high - _NARROWEST < _LARGEST:
            return float(low), float(high)
    raise ValueError(f"{keyword} is {given!r}; expected the lowest and then the highest score, as in {keyword}=(1, 5)")


def within(result: object, range: Range) -> float | None:
    """What a score returned, or None unless it is a number in its range. A rounding error at an end is forgiven."""
    if not isinstance(result, float | Real | Decimal) or not isfinite(value := float(result)):
        return None
    low, high = range
    nearest = min(max(value, low), high)
    return nearest if abs(value - nearest) <= _ROUNDING_ERROR else None
