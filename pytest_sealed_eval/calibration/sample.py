"""Which cases a run calibrates on, and how many at a time."""

from collections.abc import Iterator, Sequence
from heapq import nsmallest
from typing import TypeVar

from xxhash import xxh3_64_intdigest

from ..core.case import Attempt, Case
from ..core.values import Json
from ..seal.types import SAMPLE, SAMPLE_WITH_JUDGE
from .replay_cache import ReplayCache

SAMPLE_VALUES = 300_000
"""The starting states of a run's sample hold about so many values in all, which take a second or two to calibrate."""

FEWEST_SAMPLED = 3
"""However large the states are, a run calibrates on so many cases."""

SAMPLE_WITH_TEST_RUNS = 5
"""The sample where each example runs a workspace's code. Sealing has tried every case."""

_Item = TypeVar("_Item")


def sample(cases: Sequence[Case], size: int) -> list[Case]:
    """Up to `size` cases, high risk first. The ids decide among the rest, so every run takes the same ones."""
    return nsmallest(size, cases, key=lambda case: (case.risk != "high", xxh3_64_intdigest(case.id.encode())))


def default_size(replays: ReplayCache) -> int:
    """What `calibration.sample` means if it is left out, and nothing is known of what a case costs."""
    return SAMPLE_WITH_JUDGE if replays.judges else SAMPLE


def affordable_size(replays: ReplayCache, cases: Sequence[Case]) -> int:
    """`default_size`, or less if the states are large or checks run code.

    The cost is counted in values. Seconds would differ from machine to machine, and bytes with each clock or path.
    """
    if replays.runs_code:
        return SAMPLE_WITH_TEST_RUNS
    size, values, taken = default_size(replays), 0, 0
    for batch in batches(sample(cases, size) if replays.has_world else (), FEWEST_SAMPLED):
        for record in replays.replay([(case, Attempt()) for case in batch]):
            if record.fault:
                return size  # The examples will say what is wrong.
            values += _count_values(record.before)
            if values > SAMPLE_VALUES:
                return max(taken, FEWEST_SAMPLED)
            taken += 1
    return size


def _count_values(state: Json) -> int:
    values = [state]
    for value in values:
        if isinstance(value, dict | list):
            values += value.values() if isinstance(value, dict) else value
    return len(values)


def batches(items: Sequence[_Item], size: int) -> Iterator[Sequence[_Item]]:
    """`items` in order, `size` at a time. The last batch may be shorter."""
    return (items[start : start + size] for start in range(0, len(items), size))
