"""The adaptive rule: rounds of trials, until one criterion has failed or all have cleared."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from ..core.record import PASS, Arm, Exact, Measurements
from ..core.usage import Consumed
from .betting import ROUNDS, better
from .criteria import Criterion
from .fallen import FallenCases
from .limits import MOST_ROUNDS, LimitCriterion, TrackedLimit
from .lost import LostCases, settling_depth, suites_and_slices
from .tracked import RoundResults, TrackedCriterion, track

Totals = dict[Arm, dict[str, int]]
"""A number of trials for each arm and case id."""
StoredDepths = Mapping[Arm, Mapping[str, int]]
"""For each arm that cannot run more trials, how many it has of each case."""


class Adaptive:
    """The state of `trials: auto`. `ids` are all cases: each gets a trial in round 1, whether or not it gates.

    `counted` has the measurements of the complete rounds, by arm. `out_of_trials` are the criteria that stay open
    because a stored arm has no more trials. `limit` is the criteria's last round. Once all criteria have cleared
    against a baseline, `loss_rules` ask for the rounds that follow. Each of `limits` asks while it is exceeded.
    """

    def __init__(
        self,
        ids: Sequence[str],
        criteria: Sequence[Criterion],
        arms: Sequence[Arm],
        stored: StoredDepths,
        limits: Sequence[LimitCriterion] = (),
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
        self.criteria, self.limits = track(criteria, limits)
        self._wholes = [each for each in criteria if each.kind == "suite"]
        self._suites_and_slices = suites_and_slices(criteria)
        self._refused = False
        self._floors_of_one = [tracked for tracked in self.criteria if tracked.criterion.floor == 1]
        self._overall = next((tracked for tracked in self.criteria if tracked.criterion.is_overall), None)
        self._better = self._overall and better(self._overall.criterion.heaviest)
        self.out_of_trials: list[TrackedCriterion] = []
        self._open = self._still_open(self.criteria)
        self.loss_rules: list[LostCases | FallenCases] = []

    def wanted(self) -> Totals:
        """The totals that the coming rounds need whatever their outcomes."""
        plan = self._next_round()
        if self._open and (certain := self._certain_rounds()) > 1:
            ahead = {}
            for tracked in self._open:
                paired = tracked.criterion.ids[0] in plan.get("baseline", ())
                ahead[tracked] = min(certain, tracked.rule.soonest_clearing(tracked.tally, paired))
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
        for tracked in self._open:
            rounds = self._rounds_left(tracked)
            for arm, trials in totals.items():
                if arm == "candidate" or tracked.criterion.floor is None:
                    trials |= {id: rounds for id in tracked.criterion.ids if trials.get(id, 0) < rounds}
        for limit in self.limits:
            for arm in limit.criterion.arms:
                totals[arm] |= {id: MOST_ROUNDS for id in limit.criterion.ids if totals[arm].get(id, 0) < MOST_ROUNDS}
        if self._overall:
            depth = self._settling_depth()
            for trials in totals.values():
                trials |= {id: depth for id in self._overall.criterion.ids if trials.get(id, 0) < depth}
        return totals

    def round_of(self, arm: Arm, id: str, trial: int) -> int:
        """The round, from 1, of a trial that is not yet counted. A case's wanted trials fill the next rounds."""
        return self.rounds + 1 + trial - len(self._passes[arm][id])

    def advance(self, given: Mapping[Arm, Measurements], consumed: Mapping[Arm, Consumed]) -> None:
        """Count every further round that `given` holds in full. `consumed` has what the limits read."""
        while any((plan := self._next_round()).values()):
            try:
                results = {PASS: self._read(given, PASS, plan)}
            except LookupError:
                return
            # The passes show that the round is whole, so a value that is missing here is the caller's mistake.
            results |= {name: self._read(given, name, plan) for name in self._names - {PASS}}
            self._count(results, consumed)

    def lacks_stored_trials(self, limit: TrackedLimit) -> bool:
        """Whether a stored arm cannot give the limit another round."""
        arms = [arm for arm in limit.criterion.arms if arm in self._stored]
        return not all(self._in_store(arm, id) for arm in arms for id in limit.criterion.ids)

    def _settling_depth(self) -> int:
        return settling_depth(len(self._wholes[0].ids), scores=len(self._wholes) - 1)

    def _read(self, given: Mapping[Arm, Measurements], name: str, plan: Totals) -> dict[Arm, dict[str, Exact]]:
        """One measurement of the next round's trials. Raises `LookupError` if any is missing."""
        results: dict[Arm, dict[str, Exact]] = {}
        for arm, ids in plan.items():
            values, counted = given[arm].get(name, {}), self._passes[arm]
            results[arm] = {id: values[id][len(counted[id])] for id in ids}
        return results

    def _next_round(self) -> Totals:
        return self._plan(dict.fromkeys(self._open, 1))

    def _plan(self, ahead: Mapping[TrackedCriterion, int]) -> Totals:
        """How many more trials each case needs in each arm, for each criterion to go on for so many rounds."""
        plan: Totals = {arm: {} if self.rounds else dict.fromkeys(self._ids, 1) for arm in self.counted}
        # In rising order, so that a case of several criteria ends with the largest number.
        for tracked in sorted(ahead, key=ahead.__getitem__):
            trials = dict.fromkeys(tracked.criterion.ids, ahead[tracked])
            plan["candidate"] |= trials
            if self._wants_baseline(tracked):
                plan["baseline"] |= trials
        if not self._refused:
            for arm, trials in plan.items():
                plan[arm] = dict.fromkeys(self._wanted_beyond_criteria(arm), 1) | trials
        for arm in self._stored:
            available = ((id, min(more, self._in_store(arm, id))) for id, more in plan[arm].items())
            plan[arm] = {id: more for id, more in available if more}
        return plan

    def _wanted_beyond_criteria(self, arm: Arm) -> Iterator[str]:
        """The cases of which a limit, or a rule on losses, wants another trial in an arm."""
        for limit in self.limits:
            if arm in limit.criterion.arms and limit.wants_trials and not self.lacks_stored_trials(limit):
                yield from limit.criterion.ids
        for rule in self.loss_rules:
            yield from rule.unsettled(arm)

    def _wants_baseline(self, tracked: TrackedCriterion) -> bool:
        """A criterion of one case needs no baseline trial until the candidate has scored under 1 on it."""
        if tracked.single:
            return tracked.criterion.ids[0] in self._imperfect[tracked.criterion.measurement]
        return tracked.criterion.floor is None

    def _count(self, values: Mapping[str, Mapping[Arm, Mapping[str, Exact]]], consumed: Mapping[Arm, Consumed]) -> None:
        results = {name: self._keep(name, arms) for name, arms in values.items()}
        for tracked in self._open:
            name = tracked.criterion.measurement
            tracked.count(results[name], self.counted["candidate"][name])
        for tracked in self._floors_of_one:
            # One value under 1 proves that the mean is under 1, even if it comes after the criterion has cleared.
            if not results[tracked.criterion.measurement].imperfect.isdisjoint(tracked.criterion.ids):
                tracked.status = "failed"
        if self._overall and self._better and not self.improved:
            self.improved = self._better.reached(self._overall.tally)
        self.rounds += 1
        for limit in self.limits:
            limit.count(consumed, self._passes, values[PASS])
        self._refused = any(tracked.status == "failed" for tracked in (*self._open, *self._floors_of_one))
        self._refused |= any(limit.status == "failed" for limit in self.limits)
        self._open = [] if self._refused or self.rounds == self.limit else self._still_open(self._open)
        for rule in self.loss_rules:
            rule.update()
        if not self.loss_rules and not self._open and all(tracked.status == "cleared" for tracked in self.criteria):
            lost = [LostCases(each, self.counted, self._settling_depth()) for each in self._suites_and_slices]
            bets = sum(len(each.ids) for each in self._wholes)
            self.loss_rules = [*lost, *(FallenCases(each, self.counted, bets) for each in lost)]

    def _keep(self, name: str, arms: Mapping[Arm, Mapping[str, Exact]]) -> RoundResults:
        for arm, values in arms.items():
            counted = self.counted[arm][name]
            for id, value in values.items():
                counted[id].append(value)
        results = RoundResults(arms["candidate"], arms.get("baseline", {}))
        self._imperfect[name] |= results.imperfect
        return results

    def _still_open(self, criteria: Iterable[TrackedCriterion]) -> list[TrackedCriterion]:
        """The undecided criteria that can go on. Those that lack stored trials move to `out_of_trials`."""
        undecided = [tracked for tracked in criteria if tracked.status == "open" and not tracked.too_close]
        if not self._stored:
            return undecided
        stopped = {tracked for tracked in undecided if not self._rounds_left(tracked)}
        if stopped or self.out_of_trials:
            # Nothing can be released now, so a criterion that can no longer fail would only waste trials.
            singles = (tracked for tracked in undecided if tracked.single)
            stopped |= {tracked for tracked in singles if not self._in_store("baseline", tracked.criterion.ids[0])}
        self.out_of_trials += [tracked for tracked in undecided if tracked in stopped]
        return [tracked for tracked in undecided if tracked not in stopped]

    def _in_store(self, arm: Arm, id: str) -> int:
        """How many more trials of a case an arm can give."""
        if arm not in self._stored:
            return ROUNDS
        return self._stored[arm].get(id, 0) - len(self._passes[arm][id])

    def _rounds_left(self, tracked: TrackedCriterion) -> int:
        """How many more rounds the criterion can have."""
        arms = [arm for arm in self._stored if tracked.criterion.needs(arm)]
        in_store = (self._in_store(arm, id) for arm in arms for id in tracked.criterion.ids)
        return min([self.limit - self.rounds, *in_store])

    def _certain_rounds(self) -> int:
        """How many rounds are certain to pass before any criterion fails or runs out of stored trials."""
        if self._floors_of_one or self.limits:
            return 1
        rounds = self.limit - self.rounds
        for tracked in self._open:
            rounds = 1 if tracked.last_round else min(rounds, tracked.rule.soonest_failure(tracked.tally))
            if self._stored:
                rounds = min(rounds, self._rounds_left(tracked), ROUNDS)
                if tracked.single and (spare := self._in_store("baseline", tracked.criterion.ids[0])):
                    rounds = min(rounds, spare)
            if rounds == 1:
                break
        return rounds
