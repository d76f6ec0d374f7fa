"""Which trials share replies: those of one case that have the same round number."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import count

from ..core.record import Arm

RoundOf = Callable[[Arm, str, int], int]
"""The gate's round for an arm's trial of a case. A case's next trial is in the next round."""


def in_step(arm: Arm, case: str, trial: int) -> int:
    """The `RoundOf` trials that are paired by their number."""
    return trial + 1


class RoundNumbers:
    """Gives one number to the two trials that the gate compares, and to no other trial of their case.

    Each case counts only the rounds that it takes part in. So a case that is run on late uses the next replies of a
    recording, whichever round the gate has come to.
    """

    def __init__(self) -> None:
        self._numbers: dict[tuple[Arm, str], dict[int, int]] = defaultdict(dict)

    def note(self, arm: Arm, case: str, trial: int, number: int) -> None:
        """Take in a trial of a resumed run."""
        if number:
            self._numbers[arm, case][trial] = number

    def of(self, arm: Arm, case: str, trial: int) -> int:
        """A trial's number, or 0 if it has none and so shares nothing."""
        return self._numbers[arm, case].get(trial, 0)

    def assign(self, trials: Iterable[tuple[Arm, str, int]], round_of: RoundOf) -> None:
        """Number trials that are about to run."""
        for arm, case, trial in sorted(trials, key=lambda each: round_of(*each)):
            other: Arm = "baseline" if arm == "candidate" else "candidate"
            own, others = self._numbers[arm, case], self._numbers[other, case]
            if trial in own:
                continue
            # A run with no baseline has no rounds of the other agent to ask for.
            number = others.get(round_of(arm, case, trial) - round_of(other, case, 0)) if others else None
            # Grading a resumed run anew can pair its trials in another way than before.
            if number is None or number in own.values():
                used = {*own.values(), *others.values()}
                number = next(each for each in count(1) if each not in used)
            own[trial] = number
