"""The gate's policy, and the slices that it speaks of."""

from collections.abc import Sequence
from datetime import date
from typing import Literal

import msgspec

from ..core.case import Case
from ..core.values import Frozen


class Waiver(Frozen):
    """Leaves a case out of the gate up to and including `until`."""

    reason: str
    until: date


class Weights(Frozen):
    low: float = 1
    medium: float = 3
    high: float = 9


class Policy(Frozen):
    """`gate:` in `sealed.yaml`. Floors and margins are shares from 0 to 1; take `Fraction(str(x))` for exact values."""

    floors: dict[str, float] = {}
    protect: tuple[str, ...] = ()
    weights: Weights = msgspec.field(default_factory=Weights)
    trials: int | Literal["auto"] = "auto"
    margins: dict[str, float] = {}
    waive: dict[str, Waiver] = {}


def members(name: str, cases: Sequence[Case]) -> Sequence[Case]:
    """The cases in a slice. Raises `ValueError` if `name` is not one."""
    for term in name.split("+"):
        match term.strip().partition(":"):
            case ("all", "", ""):
                pass
            case ("act" | "hold" as stance, "", ""):
                cases = [case for case in cases if case.stance == stance]
            case ("risk", ":", "low" | "medium" | "high" as risk):
                cases = [case for case in cases if case.risk == risk]
            case ("tag", ":", tag) if tag:
                cases = [case for case in cases if tag in case.tags]
            case _:
                raise ValueError(f"{term!r} is not a slice: use all, act, hold, risk:low|medium|high or tag:NAME")
    return cases
