"""Cases that fell far without being lost for good, as from 85% to 0, or from 100% to 50%."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction

from ..core.record import Arm, Exact, MeasuredValues, Measurements
from ..core.text import count
from .betting import ROUNDS, BettingScore, Drop, Tally, tallied
from .decision import Decision, withheld
from .lost import MOST_FOLLOWED, LostCases, refused_for, with_warning

_CHANCE = 200
"""Luck makes some case of an unchanged agent settle as fallen in at most one of this many runs."""
_FEWEST_IN_A_CROWD = 4
"""With fewer trials than this, luck alone makes a crowd of cases look fallen."""
_SUSPICIOUS = 3
"""The score of a bet after about three drops and no gain."""


class FallenCases:
    """The cases in which the candidate trails by over half on average (fallen), and those in which it leads so (risen).

    It goes beside the rule on `lost` cases, for the same criterion and `arms`, and is used in the same way. What that
    rule takes for lost or won counts here too. A case is settled by that rule, or by a bet, of which there are `tests`.
    """

    _HOW_FAR = "over half"

    def __init__(self, lost: LostCases, arms: Mapping[Arm, Measurements], tests: int) -> None:
        self._lost, self._whole = lost, lost.whole
        self._values: dict[Arm, MeasuredValues] = {arm: each[self._whole.measurement] for arm, each in arms.items()}
        self._proof = _bet_on_gaps(_CHANCE * tests)
        self._settled: set[str] = set()
        self._skipped = False
        self.fallen = self.risen = list(self._whole.weights)
        self.update()

    def update(self) -> None:
        """Drop each case in which the gap has become too small. Call it once a round, after the rule on lost cases."""
        self.fallen = self._still_apart(self.fallen, leading="baseline", trailing="candidate")
        self.risen = self._still_apart(self.risen, leading="candidate", trailing="baseline") if self.fallen else []
        held_up = [id for id in self.fallen if self._pairs(id) >= _FEWEST_IN_A_CROWD]
        is_crowded = len(held_up) > MOST_FOLLOWED and not self._lost.outweigh(self.fallen, self.risen)
        self._skipped |= is_crowded or self._lost.skipped

    def unsettled(self, arm: Arm) -> list[str]:
        """The cases of which the rule wants another trial in an arm. The risen run on only once a fall is settled."""
        if self._is_refused_already() or not self._may_tip():
            return []
        followed = (*self.fallen, *(self.risen if self._sure(self.fallen) else ()))
        behind = (id for id in followed if len(self._values[arm][id]) == self._pairs(id) < ROUNDS)
        return [id for id in behind if id not in self._settled]

    @property
    def refuses(self) -> bool:
        """Whether the cases that are settled as fallen outweigh all that may have risen."""
        return self._lost.outweigh(self._sure(self.fallen), self.risen)

    def applied_to(self, released: Decision, *, stored_ran_out: bool = False) -> Decision:
        """What becomes of a release. Luck leaves a case unsettled too often for stored trials to withhold one."""
        if self.refuses:
            sure = self._sure(self.fallen)
            return refused_for(released, f"{self._named(sure)}. {self._offset()}", sure)
        if self._may_tip() and not stored_ran_out:
            return withheld(released, f"{self._named(self.fallen)}. It takes more trials to be sure.")
        fallen = [id for id in self.fallen if id not in self._named_already()]
        if not fallen or self._whole.kind != "suite":  # Another rule has named them.
            return released
        why = "There were too few trials to be sure." if self._may_tip() else self._offset()
        return with_warning(released, f"{self._named(fallen)}. {why}", self._sure(fallen))

    def _still_apart(self, ids: Iterable[str], *, leading: Arm, trailing: Arm) -> list[str]:
        ahead, behind = self._values[leading], self._values[trailing]
        flipped = set(self._lost.lost if leading == "baseline" else self._lost.won)
        for_good = set(self._lost.settled(flipped))
        apart = []
        for id in ids:
            if ahead[id] == behind[id]:
                continue
            gaps = [high - low for high, low in zip(ahead[id], behind[id], strict=False)]
            if id in self._settled or id in flipped or (gaps and self._is_wide(gaps)):
                apart.append(id)
                if id in for_good or self._proof.reached(_as_tally(gaps)):
                    self._settled.add(id)
        return apart

    def _is_wide(self, gaps: Sequence[Exact]) -> bool:
        return 2 * sum(gaps) > len(gaps)

    def _is_refused_already(self) -> bool:
        return self._lost.refuses

    def _named_already(self) -> Sequence[str]:
        return self._lost.lost

    def _pairs(self, id: str) -> int:
        return min(len(values[id]) for values in self._values.values())

    def _sure(self, ids: Iterable[str]) -> list[str]:
        return [id for id in ids if id in self._settled]

    def _may_tip(self) -> bool:
        """Whether the unsettled cases could still lead to a refusal."""
        return not self._skipped and self._lost.outweigh(self.fallen, self._sure(self.risen))

    def _named(self, fallen: Sequence[str]) -> str:
        state = "fell" if self._settled.issuperset(fallen) else "may have fallen"
        return f"{count(len(fallen), 'case')} {state} by {self._HOW_FAR}: {self._lost.listed(fallen)}"

    def _offset(self) -> str:
        return self._lost.offset(self.fallen, self.risen, one="rose as far", several="rose as far")


class LessFallenCases(FallenCases):
    """The same with a gap of a third too. It is a rule apart, so that no such rise pays for a fall by `over_half`.

    Luck gives many cases such a gap in their first trials, so it counts only if the bet on it has begun to win.
    """

    _HOW_FAR = "a third or more"

    def __init__(self, over_half: FallenCases, arms: Mapping[Arm, Measurements], tests: int) -> None:
        self._over_half, self._suspicion = over_half, _bet_on_gaps(_SUSPICIOUS)
        super().__init__(over_half._lost, arms, tests)

    def _is_wide(self, gaps: Sequence[Exact]) -> bool:
        return super()._is_wide(gaps) or (3 * sum(gaps) >= len(gaps) and self._suspicion.reached(_as_tally(gaps)))

    def _is_refused_already(self) -> bool:
        return super()._is_refused_already() or self._over_half.refuses

    def _named_already(self) -> Sequence[str]:
        return self._over_half.fallen


def _bet_on_gaps(goal: int) -> BettingScore:
    return BettingScore(lambda drop: Fraction(drop.size), goal)


def _as_tally(gaps: Iterable[Exact]) -> Tally:
    return tallied((Drop(1, size), times) for size, times in Counter(gaps).items())
