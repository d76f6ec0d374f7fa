"""Cases that fell far without being lost for good, as from 85% to 0, or from 100% to 50%."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction

from ..core.record import Arm, Exact, MeasuredValues, Measurements
from ..core.text import count, some
from .betting import ROUNDS, BettingScore, Drop, tallied
from .decision import Decision, withheld
from .lost import MOST_FOLLOWED, WON_WORTH, LostCases, refused_for, with_warning

_CHANCE = 200
"""Luck makes some case of an unchanged agent settle as fallen in at most one of this many runs."""
_FEWEST_IN_A_CROWD = 4
"""With fewer trials than this, luck alone makes a crowd of cases look fallen."""
_SUSPICIOUS = 3
"""The score of a bet after about three drops and no gain."""

Gaps = Sequence[Exact]
"""By how much one agent led in each of a case's trials that both have."""


class FallenCases:
    """The cases in which the candidate trails far on average (fallen), and those in which it leads (risen).

    It goes beside the rule on `lost` cases, for the same criterion and `arms`, and is used in the same way. What that
    rule takes for lost or won counts here too. A case is settled by that rule, or by a bet, of which there are `bets`.
    """

    def __init__(self, lost: LostCases, arms: Mapping[Arm, Measurements], bets: int) -> None:
        self._lost, self._whole = lost, lost.whole
        self._values: dict[Arm, MeasuredValues] = {arm: each[self._whole.measurement] for arm, each in arms.items()}
        self._is_suspicious, self._is_proven = _bet_on_gaps(_SUSPICIOUS), _bet_on_gaps(_CHANCE * bets)
        self._gaps: dict[str, Gaps] = {}
        self._settled: set[str] = set()
        self._skipped = False
        self.fallen = self.risen = list(self._whole.weights)
        self.update()

    def update(self) -> None:
        """Drop each case whose gap has become too small. Call it once a round, after the rule on lost cases."""
        self.fallen = self._still_apart(self.fallen, "baseline", "candidate", self._is_wide)
        self.risen = self._still_apart(self.risen if self.fallen else (), "candidate", "baseline", _may_be_rise)
        held_up = [id for id in self.fallen if len(self._gaps[id]) >= _FEWEST_IN_A_CROWD]
        is_crowded = len(held_up) > MOST_FOLLOWED and not self._outweigh(self.fallen, self._clear_rises())
        self._skipped |= is_crowded or self._lost.skipped

    def unsettled(self, arm: Arm) -> list[str]:
        """The cases of which the rule wants another trial in an arm. The risen run on only once a fall is settled."""
        if self._lost.refuses or self._are_all_lost() or not self._may_tip():
            return []
        followed = (*self.fallen, *(self._largest_rises() if self._sure(self.fallen) else ()))
        behind = (id for id in followed if len(self._values[arm][id]) == len(self._gaps[id]) < ROUNDS)
        return [id for id in behind if id not in self._settled]

    def applied_to(self, released: Decision, *, stored_ran_out: bool = False) -> Decision:
        """What becomes of a release. Luck leaves a case unsettled too often for stored trials to withhold one."""
        if self._are_all_lost():
            return released
        sure, risen = self._sure(self.fallen), self._clear_rises() if stored_ran_out else self.risen
        rises_may_grow = not stored_ran_out and not self._settled.issuperset(risen)
        if self._outweigh(sure, risen) and not rises_may_grow:
            return refused_for(released, f"{self._named(sure)}. {self._offset(sure, risen)}", sure)
        if self._may_tip() and not stored_ran_out:
            return withheld(released, f"{self._named(self.fallen)}. It takes more trials to be sure.")
        fallen = [id for id in self.fallen if id not in self._lost.lost]
        if self._whole.kind != "suite":  # The suite's rule has named them.
            return released
        why = "There were too few trials to be sure." if self._may_tip() else self._offset(self.fallen, risen)
        return with_warning(released, f"{self._named(fallen)}. {why}", self._sure(fallen))

    def _still_apart(
        self, ids: Iterable[str], leading: Arm, trailing: Arm, is_apart: Callable[[Gaps], bool]
    ) -> list[str]:
        ahead, behind = self._values[leading], self._values[trailing]
        flipped = set(self._lost.lost if leading == "baseline" else self._lost.won)
        for_good = set(self._lost.settled(flipped))
        apart = []
        for id in (id for id in ids if ahead[id] != behind[id]):
            gaps = [high - low for high, low in zip(ahead[id], behind[id], strict=False)]
            if sum(gaps) > 0 and (id in self._settled or id in flipped or is_apart(gaps)):
                apart.append(id)
                self._gaps[id] = gaps
                if id in for_good or self._is_proven(gaps):
                    self._settled.add(id)
        return apart

    def _is_wide(self, gaps: Gaps) -> bool:
        """Luck gives many cases a gap of a third in their first trials."""
        return 2 * sum(gaps) > len(gaps) or (3 * sum(gaps) >= len(gaps) and self._is_suspicious(gaps))

    def _clear_rises(self) -> list[str]:
        """Those that can be believed without more trials."""

        def is_clear(gaps: Gaps) -> bool:
            return 2 * sum(gaps) > len(gaps) or self._is_suspicious(gaps)

        return [id for id in self.risen if id in self._settled or is_clear(self._gaps[id])]

    def _largest_rises(self) -> Iterator[str]:
        """As many likely ones as would make up for the falls. Until there are enough, a batch of any."""
        largest = sorted(self.risen, key=lambda id: (id not in self._settled, -self._size(id), id))
        likely = [id for id in largest if id in self._settled or self._is_suspicious(self._gaps[id])]
        if self._outweigh(self.fallen, likely):
            yield from [id for id in largest if id not in self._settled][:MOST_FOLLOWED]
            return
        missing = sum(map(self._size, self.fallen))
        for id in likely:
            if missing > 0:
                yield id
                missing -= WON_WORTH * self._size(id)

    def _size(self, id: str) -> Exact:
        return self._whole.weights[id] * Fraction(sum(self._gaps[id]), len(self._gaps[id]))

    def _outweigh(self, fallen: Iterable[str], risen: Iterable[str]) -> bool:
        return sum(map(self._size, fallen)) > WON_WORTH * sum(map(self._size, risen))

    def _are_all_lost(self) -> bool:
        """The rule on lost cases then decides alone."""
        return set(self._lost.lost).issuperset(self.fallen)

    def _sure(self, ids: Iterable[str]) -> list[str]:
        return [id for id in ids if id in self._settled]

    def _may_tip(self) -> bool:
        """Whether the unsettled cases could still lead to a refusal."""
        return not self._skipped and self._outweigh(self.fallen, self._sure(self.risen))

    def _named(self, fallen: Sequence[str]) -> str:
        state = "fell" if self._settled.issuperset(fallen) else "may have fallen"
        return f"{count(len(fallen), 'case')} {state} far: {self._lost.listed(fallen)}"

    def _offset(self, fallen: Sequence[str], risen: Sequence[str]) -> str:
        if not risen:
            return f"No case clearly rose{self._lost.where}."
        enough = "less than half" if self._outweigh(fallen, risen) else "at least half"
        return f"The cases that rose{self._lost.where} make up, by risk and size, for {enough} of that: {some(risen)}."


def _may_be_rise(gaps: Gaps) -> bool:
    """Less is asked than of a fall, since these run on only to avoid a refusal."""
    return 4 * sum(gaps) >= len(gaps)


def _bet_on_gaps(goal: int) -> Callable[[Gaps], bool]:
    """Tells whether the bet on a lead has reached the goal."""
    score = BettingScore(lambda drop: Fraction(drop.size), goal)
    return lambda gaps: score.reached(tallied((Drop(1, size), times) for size, times in Counter(gaps).items()))
