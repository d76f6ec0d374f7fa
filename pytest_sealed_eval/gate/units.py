"""A criterion's shares as people read them."""

from fractions import Fraction

from ..core.record import PASS
from ..core.scores import figures, from_share
from .criteria import Criterion


def in_own_units(criterion: Criterion, *shares: Fraction) -> list[str]:
    """Pass rates as percentages, and scores in their own units."""
    if criterion.measurement == PASS:
        return percents(*shares)
    return figures(*(from_share(share, criterion.range) for share in shares))


def percents(*shares: Fraction) -> list[str]:
    """Percentages with as few decimals as keep different shares, 0% and 100% apart."""
    distinct = {*shares, Fraction(0), Fraction(1)}
    places = 0
    while len({round(100 * share, places) for share in distinct}) < len(distinct):
        places += 1
    rounded = (float(round(100 * share, places)) for share in shares)
    return [f"{value:.{0 if value.is_integer() else places}f}%" for value in rounded]


def own_margin(criterion: Criterion) -> float:
    """The margin in the measurement's own units."""
    low, high = criterion.range
    return round(float(criterion.margin) * (high - low), 12)
