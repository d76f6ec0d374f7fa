"""Cases lost for good, which refuse a release although their drop lies inside the margins."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import count as numbers

from msgspec.structs import replace

from ..core.record import Arm, MeasuredValues
from ..core.text import count, some
from .decision import Decision, withheld

_CHANCE = 100
"""Luck makes some case of an unchanged agent look lost in at most one of this many runs."""
_WON_WORTH = 2
_MOST_FOLLOWED = 20


def settling_depth(cases: int) -> int:
    """The trials in each arm that settle a case as lost or won. Luck gives a round that look 1 time in 4 at most."""
    return next(depth for depth in numbers(1) if 4**depth >= _CHANCE * cases)


class LostCases:
    """The cases that the baseline passed in every trial and the candidate in none (lost), and the reverse (won).

    `weights` has the cases that gate. `passes` may grow: call `update` whenever it has. A case is settled once it has
    `depth` trials in each arm.
    """

    def __init__(self, weights: Mapping[str, int], passes: Mapping[Arm, MeasuredValues], depth: int) -> None:
        self._weights, self._passes, self.depth = weights, passes, depth
        self.lost = self.won = list(weights)
        self.update()
        # So many flips in both directions are a noisy or a much changed agent, which the criteria have judged.
        self._skipped = len(self.lost) > _MOST_FOLLOWED and not self._outweigh(self.lost, self.won)

    def update(self) -> None:
        """Drop each case that has had a contrary trial."""
        self.lost = [id for id in self.lost if self._passes_only_in("baseline", "candidate", id)]
        self.won = [id for id in self.won if self._passes_only_in("candidate", "baseline", id)]

    def unsettled(self, arm: Arm) -> list[str]:
        """The cases of which the rule wants another trial in an arm."""
        if self._skipped or not self.lost:
            return []
        return [id for id in (*self.lost, *self.won) if len(self._passes[arm][id]) < self.depth]

    def applied_to(self, released: Decision, *, stored_ran_out: bool = False) -> Decision:
        """What becomes of a release. It is undecided while the unsettled cases could still tip the balance."""
        if not self.lost:
            return released
        lost = tuple(sorted(self.lost, key=lambda id: (-self._weights[id], id)))
        surely_lost = tuple(self._settled(lost))
        if self._outweigh(surely_lost, self.won):
            reason = f"{self._named(surely_lost)}. {self._offset()}"
            advice = "Repair the agent, or accept a loss for a time under `gate.waive`."
            return replace(released, verdict="refused", reasons=(reason, advice), blamed=surely_lost, improved=False)
        if self._skipped or not self._outweigh(lost, self._settled(self.won)):
            return replace(released, reasons=(*released.reasons, f"{self._named(lost)}. {self._offset()}"), lost=lost)
        reasons = [f"{self._named(lost)}. It takes {self.depth} trials in each arm to settle that."]
        if stored_ran_out:
            reasons.append("The stored trials ran out. Store more, as --sealed-record does.")
        return withheld(released, *reasons)

    def _passes_only_in(self, passing: Arm, failing: Arm, id: str) -> bool:
        passed, failed = self._passes[passing].get(id), self._passes[failing].get(id)
        return bool(passed and failed and all(passed) and not any(failed))

    def _settled(self, ids: Iterable[str]) -> list[str]:
        return [id for id in ids if all(len(passes[id]) >= self.depth for passes in self._passes.values())]

    def _outweigh(self, lost: Iterable[str], won: Iterable[str]) -> bool:
        return sum(self._weights[id] for id in lost) > _WON_WORTH * sum(self._weights[id] for id in won)

    def _named(self, lost: Sequence[str]) -> str:
        one = len(lost) == 1
        if len(self._settled(lost)) == len(lost):
            state = ("was lost" if one else "were lost") + (" for good" if self.depth > 1 else "")
        else:
            state = "looks lost" if one else "look lost"
        baseline, candidate = (sum(len(self._passes[arm][id]) for id in lost) for arm in ("baseline", "candidate"))
        counts = f"baseline {baseline:,}/{baseline:,}, candidate 0/{candidate:,}"
        return f"{count(len(lost), 'case')} {state}: {some(lost, _MOST_FOLLOWED)} ({counts})"

    def _offset(self) -> str:
        if not self.won:
            return "No case was won."
        enough = "less than half as much" if self._outweigh(self.lost, self.won) else "at least half as much"
        return f"What was won weighs {enough}: {some(self.won)}."
