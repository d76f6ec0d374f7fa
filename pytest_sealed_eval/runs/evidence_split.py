"""The pass rate with the evidence in hand, beside the pass rate without it."""

from ..core.text import count, percent
from ..core.values import Frozen


class Side(Frozen):
    """Some of the trials. `rate` is the mean of their cases' pass rates, or None if there is no such trial."""

    trials: int = 0
    rate: float | None = None


class EvidenceSplit(Frozen):
    """Trials in which the evidence reached the agent, and those in which it did not."""

    arrived: Side
    missing: Side

    def __str__(self) -> str:
        return f"{_rate(self.arrived)} when the evidence arrived, {_rate(self.missing)} when it did not"


def _rate(side: Side) -> str:
    return "no trial" if side.rate is None else f"{percent(side.rate)} of {count(side.trials, 'trial')}"
