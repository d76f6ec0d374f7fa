"""The adaptive rule: rounds of trials, until one criterion has failed or all have cleared."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from functools import cache

from ..core.record import PASS, Arm, Exact, MeasuredValues, Measurements
from .betting import ROUNDS, BettingRule, Drop, Tally, better, net_drop, tallied
from .criteria import Criterion
from .decision import Status
from .lost import LostCases, settling_depth

Totals = dict[Arm, dict[str, int]]
"""A number of trials for each arm and case id."""
StoredDepths = Mapping[Arm, Mapping[str, int]]
"""For each arm that cannot run more trials, how many it has of each case."""

_TIE = (0, True)
_STANDARD_ERRORS = 3
_OVERTIME = 3


class _RoundResults:
    """One measurement of one round's trials, by case id."""

    def __init__(self, candidate: Mapping[str, Exact], baseline: Mapping[str, Exact]) -> None:
        self.candidate = candidate
        self.imperfect = {id for id, value in candidate.items() if value < 1}
        self.drops = {
            id: (size, id in baseline) for id, value in candidate.items() if (size := baseline.get(id, 1) - value)
        }
        """The size of each drop from the baseline, and whether it is paired. Ties, the commonest, are left out."""


class LiveCriterion:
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

    def count(self, results: _RoundResults, candidate: MeasuredValues) -> None:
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
        # Only what varies within a case is noise, so an agent that never varies fails at once.
        scatter: Exact = 0
        for weight, ids in self.criterion.groups:
            scatter += weight**2 * sum(_scatter(candidate[id]) for id in ids)
        variance = Fraction(scatter, self.rounds - 1)
        return "failed" if shortfall**2 > _STANDARD_ERRORS**2 * variance else "open"

    def _drops(self, results: _RoundResults) -> Iterable[tuple[Drop, int]]:
        floor = self.criterion.floor
        for weight, ids in self.criterion.groups:
            if floor is None:
                for drop, times in Counter(map(results.drops.get, ids)).items():
                    yield Drop(weight, *(drop or _TIE)), times
            else:
                for value, times in Counter(map(results.candidate.__getitem__, ids)).items():
                    yield Drop(weight, floor - value), times


def _scatter(values: Sequence[Exact]) -> Exact:
    """The sum of squared distances from the mean, times the number of values."""
    return len(values) * sum(value * value for value in values) - sum(values) ** 2


def _live_criteria(criteria: Sequence[Criterion]) -> list[LiveCriterion]:
    """The allowed wrong refusals are split evenly among the kinds in use, and within a kind among its criteria."""
    of_kind = Counter(each.kind for each in criteria)
    shared_rule = cache(BettingRule)
    live = []
    for each in criteria:
        shape = tuple((weight, len(ids)) for weight, ids in each.groups)
        shares = len(of_kind) * of_kind[each.kind]
        live.append(LiveCriterion(each, shared_rule(shape, each.floor, each.margin, shares)))
    return live


class Adaptive:
    """The state of `trials: auto`. `ids` are all cases: each gets a trial in round 1, whether or not it gates.

    `counted` has the measurements of the complete rounds, by arm. `out_of_trials` are the criteria that stay open
    because a stored arm has no more trials. `limit` is the criteria's last round. Once all criteria have cleared
    against a baseline, `lost_cases` asks for the rounds that follow.
    """

    def __init__(
        self, ids: Sequence[str], criteria: Sequence[Criterion], arms: Sequence[Arm], stored: StoredDepths
    ) -> None:
        self._ids, self._stored = ids, stored
        self._names = {PASS, *(each.measurement for each in criteria)}
        self.rounds = 0
        self.limit = max([ROUNDS, *stored.get("candidate", {}).values()])
        self.improved = False
        self.counted: dict[Arm, dict[str, dict[str, list[Exact]]]] = {
            arm: {name: {id: [] for id in ids} for name in self._names} for arm in arms
        }
        self._passes = {arm: counted[PASS] for arm, counted in self.counted.items()}
        self._imperfect: dict[str, set[str]] = {name: set() for name in self._names}
        self.criteria = _live_criteria(criteria)
        self._floors_of_one = [live for live in self.criteria if live.criterion.floor == 1]
        self._overall = next((live for live in self.criteria if live.criterion.is_overall), None)
        self._better = self._overall and better(self._overall.criterion.heaviest)
        self.out_of_trials: list[LiveCriterion] = []
        self._open = self._still_open(self.criteria)
        self.lost_cases: LostCases | None = None

    def wanted(self) -> Totals:
        """The totals that the coming rounds need whatever their outcomes."""
        plan = self._next_round()
        if self._open and (certain := self._certain_rounds()) > 1:
            ahead = {}
            for live in self._open:
                paired = live.criterion.ids[0] in plan.get("baseline", ())
                ahead[live] = min(certain, live.rule.soonest_clearing(live.tally, paired))
            plan = self._plan(ahead)
        totals: Totals = {}
        for arm, trials in plan.items():
            if trials:
                counted = self._passes[arm]
                totals[arm] = {id: len(counted[id]) + more for id, more in trials.items()}
        return totals

    def most(self) -> Totals:
        """The totals if no criterion were ever decided."""
        totals = self._plan({})
        for live in self._open:
            rounds = self._rounds_left(live)
            for arm, trials in totals.items():
                if arm == "candidate" or live.criterion.floor is None:
                    trials |= {id: rounds for id in live.criterion.ids if trials.get(id, 0) < rounds}
        if self._overall:
            depth = settling_depth(len(self._overall.criterion.ids))
            for trials in totals.values():
                trials |= {id: depth for id in self._overall.criterion.ids if trials.get(id, 0) < depth}
        return totals

    def round_of(self, arm: Arm, id: str, trial: int) -> int:
        """The round, from 1, of a trial that is not yet counted. A case's wanted trials fill the next rounds."""
        return self.rounds + 1 + trial - len(self._passes[arm][id])

    def advance(self, given: Mapping[Arm, Measurements]) -> None:
        """Count every further round that `given` holds in full."""
        while any((plan := self._next_round()).values()):
            try:
                results = {PASS: self._read(given, PASS, plan)}
            except LookupError:
                return
            # The passes show that the round is whole, so a value that is missing here is the caller's mistake.
            results |= {name: self._read(given, name, plan) for name in self._names - {PASS}}
            self._count(results)

    def _read(self, given: Mapping[Arm, Measurements], name: str, plan: Totals) -> dict[Arm, dict[str, Exact]]:
        """One measurement of the next round's trials. Raises `LookupError` if any is missing."""
        results: dict[Arm, dict[str, Exact]] = {}
        for arm, ids in plan.items():
            values, counted = given[arm].get(name, {}), self._passes[arm]
            results[arm] = {id: values[id][len(counted[id])] for id in ids}
        return results

    def _next_round(self) -> Totals:
        return self._plan(dict.fromkeys(self._open, 1))

    def _plan(self, ahead: Mapping[LiveCriterion, int]) -> Totals:
        """How many more trials each case needs in each arm, for each criterion to go on for so many rounds."""
        plan: Totals = {arm: {} if self.rounds else dict.fromkeys(self._ids, 1) for arm in self.counted}
        # In rising order, so that a case of several criteria ends with the largest number.
        for live in sorted(ahead, key=ahead.__getitem__):
            trials = dict.fromkeys(live.criterion.ids, ahead[live])
            plan["candidate"] |= trials
            if self._wants_baseline(live):
                plan["baseline"] |= trials
        if self.lost_cases:
            plan = {arm: dict.fromkeys(self.lost_cases.unsettled(arm), 1) for arm in plan}
        for arm in self._stored:
            available = ((id, min(more, self._in_store(arm, id))) for id, more in plan[arm].items())
            plan[arm] = {id: more for id, more in available if more}
        return plan

    def _wants_baseline(self, live: LiveCriterion) -> bool:
        """A criterion of one case needs no baseline trial until the candidate has scored under 1 on it."""
        if live.single:
            return live.criterion.ids[0] in self._imperfect[live.criterion.measurement]
        return live.criterion.floor is None

    def _count(self, values: Mapping[str, Mapping[Arm, Mapping[str, Exact]]]) -> None:
        results = {name: self._keep(name, arms) for name, arms in values.items()}
        for live in self._open:
            name = live.criterion.measurement
            live.count(results[name], self.counted["candidate"][name])
        for live in self._floors_of_one:
            # One value under 1 proves that the mean is under 1, even if it comes after the criterion has cleared.
            if not results[live.criterion.measurement].imperfect.isdisjoint(live.criterion.ids):
                live.status = "failed"
        if self._overall and self._better and not self.improved:
            self.improved = self._better.reached(self._overall.tally)
        self.rounds += 1
        refused = any(live.status == "failed" for live in (*self._open, *self._floors_of_one))
        self._open = [] if refused or self.rounds == self.limit else self._still_open(self._open)
        if self.lost_cases:
            self.lost_cases.update()
        elif self._overall and not self._open and all(live.status == "cleared" for live in self.criteria):
            weights = self._overall.criterion.weights
            self.lost_cases = LostCases(weights, self._passes, settling_depth(len(weights)))

    def _keep(self, name: str, arms: Mapping[Arm, Mapping[str, Exact]]) -> _RoundResults:
        for arm, values in arms.items():
            counted = self.counted[arm][name]
            for id, value in values.items():
                counted[id].append(value)
        results = _RoundResults(arms["candidate"], arms.get("baseline", {}))
        self._imperfect[name] |= results.imperfect
        return results

    def _still_open(self, criteria: Iterable[LiveCriterion]) -> list[LiveCriterion]:
        """The undecided criteria that can go on. Those that lack stored trials move to `out_of_trials`."""
        undecided = [live for live in criteria if live.status == "open" and not live.too_close]
        if not self._stored:
            return undecided
        stopped = {live for live in undecided if not self._rounds_left(live)}
        if stopped or self.out_of_trials:
            # Nothing can be released now, so a criterion that can no longer fail would only waste trials.
            singles = (live for live in undecided if live.single)
            stopped |= {live for live in singles if not self._in_store("baseline", live.criterion.ids[0])}
        self.out_of_trials += [live for live in undecided if live in stopped]
        return [live for live in undecided if live not in stopped]

    def _in_store(self, arm: Arm, id: str) -> int:
        """How many more trials of a case an arm can give."""
        if arm not in self._stored:
            return ROUNDS
        return self._stored[arm].get(id, 0) - len(self._passes[arm][id])

    def _rounds_left(self, live: LiveCriterion) -> int:
        """How many more rounds the criterion can have."""
        arms = [arm for arm in self._stored if live.criterion.needs(arm)]
        in_store = (self._in_store(arm, id) for arm in arms for id in live.criterion.ids)
        return min([self.limit - self.rounds, *in_store])

    def _certain_rounds(self) -> int:
        """How many rounds are certain to pass before any criterion fails or runs out of stored trials."""
        if self._floors_of_one:
            return 1
        rounds = self.limit - self.rounds
        for live in self._open:
            rounds = 1 if live.last_round else min(rounds, live.rule.soonest_failure(live.tally))
            if self._stored:
                rounds = min(rounds, self._rounds_left(live), ROUNDS)
                if live.single and (spare := self._in_store("baseline", live.criterion.ids[0])):
                    rounds = min(rounds, spare)
            if rounds == 1:
                break
        return rounds
