"""Which cases a run calibrates on, and their stance."""

from collections.abc import Iterator, Sequence
from heapq import nsmallest
from typing import TypeVar

from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from ..model.case import Case, Stance
from .bench import Bench, is_blank

SAMPLE = 300

_Item = TypeVar("_Item")


def sample(cases: Sequence[Case], size: int) -> list[Case]:
    """Up to `size` cases, high risk first. The ids decide among the rest, so every run takes the same ones."""
    return nsmallest(size, cases, key=lambda case: (case.risk != "high", xxh3_64_intdigest(case.id.encode())))


def batches(items: Sequence[_Item], size: int) -> Iterator[Sequence[_Item]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def with_stances(bench: Bench, cases: Sequence[Case]) -> list[Case]:
    """The cases, with `hold` filled in where the reference does nothing and `act` elsewhere."""
    unknown = [case for case in cases if case.stance is None]
    if bench.has_world:
        idle = {each.case.id for each in bench.solve(unknown) if not (each.record.fault or each.has_effect)}
    else:
        idle = {case.id for case in unknown if case.reference and is_blank(case.reference.answer)}
    stances: dict[bool, Stance] = {True: "hold", False: "act"}
    return [case if case.stance else replace(case, stance=stances[case.id in idle]) for case in cases]
