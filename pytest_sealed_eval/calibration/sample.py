"""Which cases a run calibrates on, and their stance."""

from collections.abc import Iterator, Sequence
from heapq import nsmallest
from typing import TypeVar

from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from ..model.case import Case
from .bench import Bench, Solution, is_blank

_Item = TypeVar("_Item")


def sample(cases: Sequence[Case], size: int) -> list[Case]:
    """Up to `size` cases, high risk first. The ids decide among the rest, so every run takes the same ones."""
    return nsmallest(size, cases, key=lambda case: (case.risk != "high", xxh3_64_intdigest(case.id.encode())))


def batches(items: Sequence[_Item], size: int) -> Iterator[Sequence[_Item]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def with_stances(bench: Bench, cases: Sequence[Case]) -> list[Case]:
    """The cases, with `hold` filled in where the reference does nothing and `act` elsewhere."""
    idle = {each.case.id for each in bench.solve([case for case in cases if not case.stance]) if holds(bench, each)}
    return [case if case.stance else replace(case, stance="hold" if case.id in idle else "act") for case in cases]


def holds(bench: Bench, solution: Solution) -> bool:
    """Whether the reference does nothing that is graded as an action."""
    if solution.record.fault or bench.is_deed(solution):
        return False
    return bench.sees_world or not bench.grades_answer or is_blank(solution.attempt.answer)
