"""The candidate against a commit's recording, as a second baseline."""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import TypeVar

from ...core.record import Arm, Exact, Measurements
from ...core.usage import Consumed, Quantity
from ...gate.betting import ROUNDS
from ...gate.decision import Decision
from ...gate.gate import Gate
from ..collector import TrialCollector
from ..recordings.types import RecordedCase

K = TypeVar("K")
V = TypeVar("V")

GateAgainst = Callable[[Mapping[str, int]], Gate]
"""Makes the run's gate anew, for a stored baseline with so many trials of each case."""


class RecordedBaseline:
    """A case that the recording lacks counts as a tie. Asking for a decision may run more trials of the candidate."""

    def __init__(self, cases: Mapping[str, RecordedCase], collector: TrialCollector, gate_against: GateAgainst) -> None:
        self._collector = collector
        self._measurements: dict[str, dict[str, list[Exact]]] = {}
        self._consumed: dict[Quantity, dict[str, list[int | None]]] = {}
        depths = dict.fromkeys(collector.outcomes("candidate"), ROUNDS)
        for id, case in cases.items():
            depths[id] = len(case.grades)
            for quantity, amounts in case.consumed.items():
                self._consumed.setdefault(quantity, {})[id] = amounts
            for trial in case.measurements(collector.scores):
                for name, value in trial.items():
                    self._measurements.setdefault(name, {}).setdefault(id, []).append(value)
        self._gate = gate_against(depths)

    def is_ahead_of(self, live: Measurements) -> bool:
        """Whether it did better on some case than an agent has in the trials of the same numbers."""
        return bool(self._cases_ahead_of(live))

    def consumed_less(self, live: Consumed, *, with_time: bool) -> bool:
        """The same for a limited quantity. Time also depends on the machine, and on the provider's day."""
        for quantity, cases in self._consumed.items():
            pairs = (zip(then, live.get(quantity, {}).get(id, ()), strict=False) for id, then in cases.items())
            rises = (now - then for then, now in chain.from_iterable(pairs) if then is not None and now is not None)
            if sum(rises) > 0 and (with_time or quantity != "seconds"):
                return True
        return False

    def fallen(self) -> tuple[str, ...]:
        """The cases on which it did better than the candidate."""
        return self._cases_ahead_of(self._collector.measurements("candidate"))

    def decision(self) -> Decision:
        """The gate's verdict, with all the trials that it wants."""
        self._advance()
        while (wanted := self._gate.wanted().get("candidate")) and not self._collector.cut_short:
            self._collector.collect({"candidate": wanted})
            self._advance()
        return self._gate.decision()

    def _cases_ahead_of(self, live: Measurements) -> tuple[str, ...]:
        recorded = self._measurements.items()
        pairs = ((id, live[name].get(id, ()), then) for name, cases in recorded for id, then in cases.items())
        return tuple(dict.fromkeys(id for id, now, then in pairs if sum(now[: len(then)]) < sum(then[: len(now)])))

    def _advance(self) -> None:
        measured, consumed = self._collector.measurements("candidate"), self._collector.consumed()["candidate"]
        both: dict[Arm, Consumed] = {"candidate": consumed, "baseline": _or_tied(self._consumed, consumed)}
        self._gate.advance(measured, _or_tied(self._measurements, measured), both)


def _or_tied(
    recorded: Mapping[K, Mapping[str, Sequence[V]]], candidate: Mapping[K, Mapping[str, Sequence[V]]]
) -> dict[K, dict[str, Sequence[V]]]:
    """What was recorded, with the candidate's own values for the cases that were not."""
    return {name: {**cases, **recorded.get(name, {})} for name, cases in candidate.items()}
