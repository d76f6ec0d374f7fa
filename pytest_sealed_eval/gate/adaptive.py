"""The adaptive rule: rounds of trials, until one check has failed or all have cleared."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from collections.abc import Set as AbstractSet
from fractions import Fraction
from functools import cache
from operator import add, mul

from ..core.record import Arm, Outcomes
from . import betting
from .betting import KINDS, LOST, TIED, WON, Tally
from .criteria import Criterion
from .decision import Status

ROUNDS = 120

Totals = dict[Arm, dict[str, int]]
StoredDepths = Mapping[Arm, Mapping[str, int]]


class Scoring:
    """Turns a tally into a status. Checks of one shape share one, and most of them share their tallies too."""

    def __init__(self, shape: Sequence[tuple[int, int]], floor: Fraction | None, margin: Fraction, shares: int) -> None:
        self.weights, self.sizes = zip(*shape, strict=True)
        self.floor = floor
        self.worse = betting.worse(self.weights, floor, shares)
        self.fine = betting.fine(self.weights, floor, margin)
        self.status = cache(self._status)
        self.soonest_failure = cache(self._soonest_failure)
        self.soonest_clearing = cache(self._soonest_clearing)

    def _status(self, tally: Tally) -> Status:
        if self.worse.reached(tally):
            return "failed"
        if self.fine.reached(tally):
            return "failed" if self._under_floor(tally) else "cleared"
        return "open"

    def _under_floor(self, tally: Tally) -> bool:
        failed, passed = (sum(map(mul, self.weights, tally[kind::KINDS])) for kind in (LOST, TIED))
        return self.floor is not None and passed < self.floor * (passed + failed)

    def _soonest_failure(self, tally: Tally) -> int:
        """In how many rounds the check could fail, at the earliest."""
        rounds = self._rounds_until(self.worse.reached, tally, LOST)
        return rounds if self.floor is None else min(rounds, self.soonest_clearing(tally, False))

    def _soonest_clearing(self, tally: Tally, paired: bool) -> int:
        """In how many rounds it could clear, at the earliest. Unless the next round is `paired`, it can only tie."""
        if paired:
            return self._rounds_until(self.fine.reached, tally, WON)
        tally = self._after(tally, TIED)
        return 1 if self.fine.reached(tally) else 1 + self._rounds_until(self.fine.reached, tally, WON)

    def _rounds_until(self, reached: Callable[[Tally], bool], tally: Tally, kind: int) -> int:
        for rounds in range(1, ROUNDS):
            if reached(tally := self._after(tally, kind)):
                return rounds
        return ROUNDS

    def _after(self, tally: Tally, kind: int) -> Tally:
        """The tally after a round in which every trial is of one kind."""
        counts = list(tally)
        for group, size in enumerate(self.sizes):
            counts[KINDS * group + kind] += size
        return tuple(counts)


class LiveCriterion:
    """One check, and what it has seen."""

    def __init__(self, criterion: Criterion, scoring: Scoring) -> None:
        self.criterion = criterion
        self.scoring = scoring
        self.tally: Tally = (0,) * KINDS * len(criterion.groups)
        self.status: Status = "open"
        self.rounds = 0
        self.single = criterion.floor is None and len(criterion.ids) == 1

    def count(self, lost: AbstractSet[str], won: AbstractSet[str], alone: AbstractSet[str]) -> None:
        counts: list[int] = []
        for _, ids in self.criterion.groups:
            n_lost, n_won, n_alone = (sum(map(kind.__contains__, ids)) if kind else 0 for kind in (lost, won, alone))
            counts += n_lost, len(ids) - n_lost - n_won - n_alone, n_won, n_alone
        self.tally = tuple(map(add, self.tally, counts))
        self.rounds += 1
        self.status = self.scoring.status(self.tally)


class Adaptive:
    """The state of `trials: auto`. `ids` are all cases: each gets a trial in round 1, whether or not it gates."""

    def __init__(
        self, ids: Sequence[str], criteria: Sequence[Criterion], arms: Sequence[Arm], stored: StoredDepths
    ) -> None:
        self.ids, self.stored = ids, stored
        self.rounds = 0
        self.limit = max([ROUNDS, *stored.get("candidate", {}).values()])
        self.counted: dict[Arm, dict[str, list[bool]]] = {arm: {id: [] for id in ids} for arm in arms}
        self.suspects: set[str] = set()
        self.improved = False
        families = Counter(each.kind for each in criteria)
        scoring = cache(Scoring)
        self.checks: list[LiveCriterion] = []
        for each in criteria:
            shape = tuple((weight, len(group)) for weight, group in each.groups)
            shares = len(families) * families[each.kind]
            self.checks.append(LiveCriterion(each, scoring(shape, each.floor, each.margin, shares)))
        self.flawless = [check for check in self.checks if check.criterion.floor == 1]
        self.suite = next((check for check in self.checks if check.criterion.kind == "suite"), None)
        self.better = self.suite and betting.better(self.suite.scoring.weights)
        self.starved: list[LiveCriterion] = []
        self.open = self._still_open(self.checks)

    def wanted(self) -> Totals:
        """The totals that the coming rounds need whatever their outcomes."""
        plan = self._next_round()
        if (horizon := self._horizon()) > 1:
            ahead = {}
            for check in self.open:
                paired = check.criterion.ids[0] in plan.get("baseline", ())
                ahead[check] = min(horizon, check.scoring.soonest_clearing(check.tally, paired))
            plan = self._plan(ahead)
        return {
            arm: {id: len(self.counted[arm][id]) + more for id, more in trials.items()}
            for arm, trials in plan.items()
            if trials
        }

    def most(self) -> Totals:
        """The totals if no check were ever decided."""
        totals = self._plan({})
        for check in self.open:
            rounds = self._left(check)
            for arm, trials in totals.items():
                if arm == "candidate" or check.criterion.floor is None:
                    trials |= {id: rounds for id in check.criterion.ids if trials.get(id, 0) < rounds}
        return totals

    def advance(self, outcomes: Mapping[Arm, Outcomes]) -> None:
        """Count every further round that `outcomes` holds in full."""
        while any((plan := self._next_round()).values()):
            try:
                results = {
                    arm: {id: outcomes[arm][id][len(self.counted[arm][id])] for id in ids} for arm, ids in plan.items()
                }
            except LookupError:
                return
            self._count(results)

    def _next_round(self) -> Totals:
        return self._plan(dict.fromkeys(self.open, 1))

    def _plan(self, ahead: Mapping[LiveCriterion, int]) -> Totals:
        """How many more trials each case needs in each arm, for each check to go on for so many rounds."""
        plan: Totals = {arm: {} if self.rounds else dict.fromkeys(self.ids, 1) for arm in self.counted}
        for check in sorted(ahead, key=ahead.__getitem__):
            trials = dict.fromkeys(check.criterion.ids, ahead[check])
            plan["candidate"] |= trials
            if self._paired(check):
                plan["baseline"] |= trials
        for arm in self.stored:
            plan[arm] = {id: n for id, more in plan[arm].items() if (n := min(more, self._in_store(arm, id)))}
        return plan

    def _paired(self, check: LiveCriterion) -> bool:
        """Whether the check itself asks for baseline trials. One case needs none until the candidate has failed it."""
        return check.criterion.ids[0] in self.suspects if check.single else check.criterion.floor is None

    def _count(self, results: Mapping[Arm, Mapping[str, bool]]) -> None:
        for arm, passed in results.items():
            counted = self.counted[arm]
            for id, result in passed.items():
                counted[id].append(result)
        candidate, baseline = results["candidate"], results.get("baseline", {})
        failed = {id for id, passed in candidate.items() if not passed}
        lost = {id for id in failed if baseline.get(id)}
        won = {id for id, passed in baseline.items() if not passed} - failed
        alone = {id for id in failed if id not in baseline}
        for check in self.open:
            if check.criterion.floor is None:
                check.count(lost, won, alone)
            else:
                check.count(failed, frozenset(), frozenset())
        for check in self.flawless:
            # One failure proves that the rate is under 1, even if it comes after the check has cleared.
            if not failed.isdisjoint(check.criterion.ids):
                check.status = "failed"
        if self.suite and self.better and not self.improved:
            self.improved = self.better.reached(self.suite.tally)
        self.suspects |= failed
        self.rounds += 1
        refused = any(check.status == "failed" for check in (*self.open, *self.flawless))
        self.open = [] if refused or self.rounds == self.limit else self._still_open(self.open)

    def _still_open(self, checks: Iterable[LiveCriterion]) -> list[LiveCriterion]:
        """The undecided checks that can go on. Those that have run out of stored trials move to `starved`."""
        checks = [check for check in checks if check.status == "open"]
        if not self.stored:
            return checks
        out = {check for check in checks if not self._left(check)}
        if out or self.starved:
            # Nothing can be released now, so a check that can no longer fail would only waste trials.
            out |= {each for each in checks if each.single and not self._in_store("baseline", each.criterion.ids[0])}
        self.starved += [check for check in checks if check in out]
        return [check for check in checks if check not in out]

    def _in_store(self, arm: Arm, id: str) -> int:
        return self.stored[arm].get(id, 0) - len(self.counted[arm][id]) if arm in self.stored else ROUNDS

    def _left(self, check: LiveCriterion) -> int:
        """How many more rounds the check can have."""
        needs_baseline = check.criterion.floor is None and not check.single
        arms = [arm for arm in self.stored if arm == "candidate" or needs_baseline]
        return min([self.limit - self.rounds, *(self._in_store(arm, id) for arm in arms for id in check.criterion.ids)])

    def _horizon(self) -> int:
        """How many rounds are certain to pass before any check fails or runs out of stored trials."""
        if self.flawless:
            return 1
        horizon = self.limit - self.rounds
        for check in self.open:
            horizon = min(horizon, check.scoring.soonest_failure(check.tally))
            if self.stored:
                spare = check.single and self._in_store("baseline", check.criterion.ids[0])
                horizon = min(horizon, self._left(check), spare or ROUNDS)
            if horizon == 1:
                break
        return horizon
