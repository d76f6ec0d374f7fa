"""Which cases a run calibrates on, and how many at a time."""

from collections.abc import Iterator, Sequence
from heapq import nsmallest
from typing import TypeVar

from xxhash import xxh3_64_intdigest

from ..core.case import Case

_Item = TypeVar("_Item")


def sample(cases: Sequence[Case], size: int) -> list[Case]:
    """Up to `size` cases, high risk first. The ids decide among the rest, so every run takes the same ones."""
    return nsmallest(size, cases, key=lambda case: (case.risk != "high", xxh3_64_intdigest(case.id.encode())))


def batches(items: Sequence[_Item], size: int) -> Iterator[Sequence[_Item]]:
    """`items` in order, `size` at a time. The last batch may be shorter."""
    return (items[start : start + size] for start in range(0, len(items), size))
