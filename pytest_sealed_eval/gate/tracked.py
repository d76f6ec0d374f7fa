"""One criterion under the adaptive rule, from round to round."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from ..core.record import Exact, MeasuredValues
from .betting import BettingRule, Drop, Tally, beyond_noise, net_drop, tallied
from .criteria import Criterion
from .decision import Status
from .limits import LimitCriterion, TrackedLimit

_TIE = (0, True)
_OVERTIME = 3


class RoundResults:
    """One measurement of one round's trials, by case id."""

    def __init__(self, candidate: Mapping[str, Exact], baseline: Mapping[str, Exact]) -> None:
        self.candidate = candidate
        self.imperfect = {id for id, value in candidate.items() if value < 1}
        self.drops = {
            id: (size, id in baseline) for id, value in candidate.items() if (size := baseline.get(id, 1) - value)
        }
        """The size of each drop from the baseline, and whether it is paired. Ties, the commonest, are left out."""


class TrackedCriterion:
    """One criterion, and what it has seen. `single` says that it holds one case against the baseline.

    `last_round` is set for a floor that has ruled out its margin while under the floor: it goes on until then.
    """

    def __init__(self, criterion: Criterion, rule: BettingRule) -> None:
        self.criterion, self.rule = criterion, rule
        self.tally: Tally = frozenset()
        self.status: Status = "open"
        self.rounds = 0
        self.last_round: int | None = None
        self.single = criterion.floor is None and len(criterion.ids) == 1

    def count(self, results: RoundResults, candidate: MeasuredValues) -> None:
        """Take in a round that has a candidate trial of each of its cases, and update the status.

        `candidate` has all of the candidate's values so far, with those of this round.
        """
        if self.single:
            size, paired = results.drops.get(self.criterion.ids[0], _TIE)
            self.tally = self.rule.add_one(self.tally, size, paired)
        else:
            self.tally = tallied([*self.tally, *self._drops(results)])
        self.rounds += 1
        self.status = self.rule.status(self.tally)
        margin_ruled_out = self.status == "cleared" or (self.status == "open" and self.last_round is not None)
        if self.criterion.floor is not None and margin_ruled_out:
            self.last_round = self.last_round or _OVERTIME * self.rounds
            self.status = self._against_floor(candidate)

    @property
    def too_close(self) -> bool:
        """Whether it is a floor that has had all its rounds, and is still missed by less than noise explains."""
        return self.status == "open" and self.rounds == self.last_round

    def _against_floor(self, candidate: MeasuredValues) -> Status:
        shortfall = net_drop(self.tally)
        if shortfall <= 0:
            return "cleared"
        if self.rounds == 1:
            return "open"  # One trial of each case shows nothing of the noise.
        return "failed" if beyond_noise(shortfall, self.criterion.groups, candidate, self.rounds) else "open"

    def _drops(self, results: RoundResults) -> Iterable[tuple[Drop, int]]:
        floor = self.criterion.floor
        for weight, ids in self.criterion.groups:
            if floor is None:
                for drop, times in Counter(map(results.drops.get, ids)).items():
                    yield Drop(weight, *(drop or _TIE)), times
            else:
                for value, times in Counter(map(results.candidate.__getitem__, ids)).items():
                    yield Drop(weight, floor - value), times


def track(
    criteria: Sequence[Criterion], limits: Sequence[LimitCriterion]
) -> tuple[list[TrackedCriterion], list[TrackedLimit]]:
    """The allowed wrong refusals are split evenly among the kinds in use, and within a kind among its criteria."""
    of_kind = Counter(each.kind for each in criteria)
    kinds = len(of_kind) + bool(limits)
    shared_rule = cache(BettingRule)
    tracked = []
    for each in criteria:
        shape = tuple((weight, len(ids)) for weight, ids in each.groups)
        shares = kinds * of_kind[each.kind]
        tracked.append(TrackedCriterion(each, shared_rule(shape, each.floor, each.margin, shares)))
    return tracked, [TrackedLimit(each, kinds * len(limits)) for each in limits]
