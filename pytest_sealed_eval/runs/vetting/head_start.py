"""A candidate that may share a store with the baseline runs first, and must do no better once the baseline is there."""

from collections.abc import Callable, Collection
from fractions import Fraction
from math import sqrt

from msgspec.structs import replace

from ...core.text import some
from ...gate.decision import Decision, withheld
from ...gate.gate import Gate
from ...gate.lost import settling_depth
from ..collector import TrialCollector
from .further_trials import run_on

_STANDARD_ERRORS = 2.33
"""Chance gives a larger rise in about one run of a hundred."""
_APART = "To keep the two apart, record the old one by itself and use --sealed-baseline=run:last."


class HeadStart:
    """Call `run` before any trial of the baseline, and `vet` on a release. `new_gate` makes the run's gate anew."""

    def __init__(self, collector: TrialCollector, new_gate: Callable[[], Gate], *, is_adaptive: bool) -> None:
        self._collector, self._new_gate, self._is_adaptive = collector, new_gate, is_adaptive
        self._alone: dict[str, int] = {}
        self._depth = 0

    def run(self) -> None:
        """The trials that a tie would take, and then each case that is still failing until it looks lost for good."""
        collector = self._collector
        if not collector.stores:
            return
        tie = self._new_gate()
        while (wanted := tie.wanted()) and not collector.cut_short:
            for totals in wanted.values():
                collector.collect({"candidate": totals})
            measured, consumed = collector.measurements("candidate"), collector.consumed()["candidate"]
            tie.advance(measured, measured, {"candidate": consumed, "baseline": consumed})
        if collector.cut_short or not self._is_adaptive:
            return
        self._alone = tie.counted("candidate")
        self._depth = settling_depth(len(collector.outcomes("candidate")))
        run_on(collector, list(self._alone), self._note_trials, self._depth, ["candidate"])

    def vet(self, released: Decision) -> Decision:
        """Withhold it if the candidate may owe passes to the baseline."""
        collector = self._collector
        if filled := collector.stores_of_baseline_alone():
            reason = f"The candidate uses {some(filled, 3)}, which only the baseline reached as it was imported."
            return withheld(released, f"{reason} It may be using what the baseline put there.", _APART)
        if self._has_mixed_data():
            reason = f"Both agents keep their data in {some(collector.stores, 3)}, so each may be using the other's."
            return withheld(released, reason, _APART)
        if not self._alone:
            return released
        ours, theirs = collector.outcomes("candidate"), collector.outcomes("baseline")
        saved = [id for id, alone in self._alone.items() if any(ours[id]) and not any(ours[id][:alone])]
        collector.collect({"baseline": {id: self._depth for id in saved if all(theirs[id])}})
        if lost := tuple(id for id in saved if all(theirs[id])):
            reason = f"The candidate never passed {some(lost)} until the baseline had started, which always did."
        elif any(self._has_risen(name) for name in collector.measurements("candidate")):
            reason = "The candidate did clearly better once the baseline had started."
        else:
            return released
        cause = f"It may be using what the baseline put in {some(collector.stores, 3)}."
        return replace(withheld(released, f"{reason} {cause}", _APART), blamed=lost)

    def _has_mixed_data(self) -> bool:
        """It does not matter for a perfect candidate, which ran alone. A `git:` baseline's recording settles it."""
        collector = self._collector
        return (
            collector.may_mix_data()
            and not collector.agents["baseline"].checkout
            and bool(collector.short_of_perfect())
        )

    def _note_trials(self, ids: Collection[str], trials: int) -> list[str]:
        """Note that the candidate has had so many of these cases alone, and return those that it has yet to pass."""
        self._alone |= {id: max(self._alone[id], trials) for id in ids}
        outcomes = self._collector.outcomes("candidate")
        return [id for id in ids if not any(outcomes[id][: self._alone[id]])]

    def _has_risen(self, measurement: str) -> bool:
        """Whether the later trials got more than dealing out each case's values at random would give them."""
        excess = variance = Fraction(0)
        for id, alone in self._alone.items():
            values = self._collector.measurements("candidate")[measurement][id]
            if later := values[alone:]:
                mean = Fraction(sum(values), len(values))
                squares = sum((value - mean) ** 2 for value in values)
                excess += sum(later) - len(later) * mean
                variance += squares * Fraction(alone * len(later), len(values) * (len(values) - 1))
        return excess > _STANDARD_ERRORS * sqrt(variance)
