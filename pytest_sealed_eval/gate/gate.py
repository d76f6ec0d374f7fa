"""The gate as its caller sees it: which trials it wants, and what it makes of them."""

from collections.abc import Mapping, Sequence
from datetime import date
from math import ceil, sqrt
from types import MappingProxyType

from msgspec.structs import replace

from ..core.case import Case
from ..core.record import PASS, Arm, MeasuredValues, Measurements, Outcomes
from ..core.scores import Ranges
from ..core.text import count, some
from ..core.usage import Consumed
from .adaptive import Adaptive, StoredDepths, Totals
from .betting import ROUNDS
from .criteria import HIGH_RISK, NO_SCORES, criteria, gated_slices, in_gate, mean_rate
from .decision import Decision
from .fixed import compare
from .limits import LimitCriterion, TrackedLimit, stated_limits
from .lost import LostCases, after_losses, settling_depth, suites_and_slices
from .policy import Policy, members
from .reasons import NO_CRITERION, CountedTrials, CriterionStatus, LimitStatus, decide, expired, missing
from .tracked import TrackedCriterion

_DEEPEST = 60
_HIGH_RISK_DEPTH = 20


class Gate:
    """Use it as `while wanted := gate.wanted(): ...; gate.advance(...)`, then ask for the `decision()`.

    `stored` has an entry for each arm that cannot run more trials, with how many each case has. `scores` are the
    verifier's. Raises `Invalid` if the policy cannot be applied to these cases and scores.
    """

    def __init__(
        self,
        cases: Sequence[Case],
        policy: Policy,
        *,
        baseline: bool,
        today: date,
        stored: StoredDepths = MappingProxyType({}),
        scores: Ranges = NO_SCORES,
    ) -> None:
        self._cases, self._policy, self._today = cases, policy, today
        self.criteria = criteria(cases, policy, today, baseline=baseline, scores=scores)
        self._arms: tuple[Arm, ...] = ("candidate", "baseline") if baseline else ("candidate",)
        self._stored = {arm: stored[arm] for arm in self._arms if arm in stored}
        self._ids = [case.id for case in cases]
        self._limits = [
            LimitCriterion(quantity, statistic, most, [case.id for case in in_gate(cases, policy, today)])
            for (quantity, statistic), most in stated_limits(policy).items()
            if baseline or statistic != "ratio"
        ]
        self._consumed: Mapping[Arm, Consumed] = {}
        self._trials = policy.fewest_trials
        self._adaptive: Adaptive | None = None
        if policy.trials == "auto":
            self._adaptive = Adaptive(self._ids, self.criteria, self._arms, self._stored, self._limits)
        self._given: dict[Arm, Measurements] = {arm: {} for arm in self._arms}

    def resume(self, kept: MeasuredValues) -> None:
        """Call it first with the candidate's trials from a resumed run. One that used up its rounds gets 120 more."""
        if self._adaptive:
            deepest = max(map(len, kept.values()), default=0)
            self._adaptive.limit = max(self._adaptive.limit, ROUNDS * (deepest // ROUNDS + 1))

    def bounds(self) -> tuple[int, int]:
        """The fewest and the most trials that the live arms can need. Ask before the first `advance`."""
        if self._adaptive:
            return self._live_trials(self._adaptive.wanted()), self._live_trials(self._adaptive.most())
        trials = self._trials * len(self._ids) * (len(self._arms) - len(self._stored))
        return trials, trials

    def warnings(self) -> tuple[str, ...]:
        """What a user should hear before any trial is paid for."""
        lines = [finding.message for finding in expired(self._policy, self._today)]
        if not self.criteria:
            lines.append(NO_CRITERION)
        lines += [f"{gap} This run cannot end in a release." for gap in self._missing_in_store()]
        for arm, stored in self._stored.items():
            if self._adaptive:
                lines += self._shallow(arm)
            elif any(n > self._trials for n in stored.values()):
                lines.append(
                    f"The stored {arm} has more trials than `gate.trials` ({self._trials}); only the first are used."
                )
        return tuple(lines)

    def wanted(self) -> Totals:
        """The total number of trials that cases must have, by arm, before the gate can go on. Empty at the end.

        It looks as far ahead as is certain, and never asks a stored arm for more than it has.
        """
        if self._adaptive:
            return self._adaptive.wanted()
        wanted: Totals = {}
        for arm, given in self._given.items():
            totals = dict.fromkeys(self._ids, self._trials)
            if arm in self._stored:
                totals = {id: min(self._trials, self._stored[arm].get(id, 0)) for id in totals}
            passes = given.get(PASS, {})
            if short := {id: total for id, total in totals.items() if len(passes.get(id, ())) < total}:
                wanted[arm] = short
        return wanted

    def round_of(self, arm: Arm, id: str, trial: int) -> int:
        """The round, from 1, of a trial that is wanted now. The arms' trials of a case in one round are compared.

        Trials count from 0, and the two of a pair may have different numbers.
        """
        return self._adaptive.round_of(arm, id, trial) if self._adaptive else trial + 1

    def counted(self, arm: Arm) -> dict[str, int]:
        """For each case that gates, how many of an arm's trials a release rests on."""
        gated = in_gate(self._cases, self._policy, self._today)
        if self._adaptive:
            return {case.id: len(self._adaptive.counted[arm][PASS][case.id]) for case in gated}
        return {case.id: self._trials for case in gated}

    def advance(
        self, candidate: Measurements, baseline: Measurements, consumed: Mapping[Arm, Consumed] = MappingProxyType({})
    ) -> None:
        """Take all trials so far, each with a value from 0 to 1 for every measurement that a criterion reads.

        `consumed` is for the limits. Only complete rounds count, so it does not matter how the trials are batched.
        """
        self._given = {arm: candidate if arm == "candidate" else baseline for arm in self._arms}
        self._consumed = consumed
        if self._adaptive:
            self._adaptive.advance(self._given, consumed)

    def decision(self) -> Decision:
        """The verdict on the trials counted so far."""
        decision = self._adaptive_decision(self._adaptive) if self._adaptive else self._fixed_decision()
        if decision.verdict == "released" and len(self._limits) < len(stated_limits(self._policy)):
            unchecked = "With no baseline, no `ratio` in `gate.limits` was checked."
            return replace(decision, reasons=(*decision.reasons, unchecked))
        return decision

    def _fixed_decision(self) -> Decision:
        whole = {
            arm: {name: _first(self._trials, values) for name, values in given.items()}
            for arm, given in self._given.items()
        }
        not_run = [missing(arm, list(totals), self._trials) for arm, totals in self.wanted().items()]
        limits = [TrackedLimit(each) for each in self._limits]
        for limit in limits:
            limit.take(self._consumed, {arm: measurements.get(PASS, {}) for arm, measurements in whole.items()})
        gaps = self._missing_in_store() + not_run
        decision = compare(self._counted(whole), self.criteria, _limit_statuses(limits), gaps)
        if decision.verdict == "released":
            rules = (LostCases(each, whole, self._trials) for each in suites_and_slices(self.criteria))
            return after_losses(decision, rules)
        return decision

    def _adaptive_decision(self, rule: Adaptive) -> Decision:
        counted = self._counted(rule.counted)
        statuses = [_status(tracked, counted, rule.rounds) for tracked in rule.criteria]
        gaps = self._missing_in_store() or self._why_open(rule)
        decision = decide(
            counted, statuses, _limit_statuses(rule.limits), adaptive=True, improved=rule.improved, gaps=gaps
        )
        if rule.loss_rules and decision.verdict == "released":
            return after_losses(decision, rule.loss_rules, stored_ran_out=not rule.wanted())
        return decision

    def _counted(self, arms: Mapping[Arm, Measurements]) -> CountedTrials:
        return CountedTrials(self._cases, self._policy, self._today, arms["candidate"], arms.get("baseline", {}))

    def _live_trials(self, totals: Totals) -> int:
        return sum(sum(trials.values()) for arm, trials in totals.items() if arm not in self._stored)

    def _missing_in_store(self) -> list[str]:
        gated = in_gate(self._cases, self._policy, self._today)
        gaps = []
        for arm, stored in self._stored.items():
            if ids := [case.id for case in gated if stored.get(case.id, 0) < self._trials]:
                gaps.append(missing(f"stored {arm}", ids, self._trials))
        return gaps

    def _shallow(self, arm: Arm) -> list[str]:
        stored = self._stored[arm]
        depths = []
        for criterion in self.criteria:
            if criterion.kind != "case" and criterion.needs(arm):
                depth = min(stored.get(id, 0) for id in criterion.ids)
                if 0 < depth < _slice_depth(len(criterion.ids)):
                    depths.append(depth)
        if not depths:
            return []
        trials = count(min(depths), "trial")
        return [f"The stored {arm} has only {trials} of some cases, which may not be enough to decide."]

    def _why_open(self, rule: Adaptive) -> list[str]:
        if not rule.rounds:
            return ["Not every case has had its first trial, so no trial counts yet."]
        exceeded = (each for each in rule.limits if each.status == "open" and each.wants_trials)
        if rule.out_of_trials or any(map(rule.lacks_stored_trials, exceeded)):
            gated = in_gate(self._cases, self._policy, self._today)
            depth = min(stored[case.id] for stored in self._stored.values() for case in gated)
            return [
                f"The stored trials ran out before the gate could decide. Set `gate.trials: {depth}` to compare them "
                "as they are, or store more, as --sealed-record does."
            ]
        if close := [tracked.criterion.subject for tracked in rule.criteria if tracked.too_close]:
            return [
                f"The candidate is under the floor of {some(close)}, but so little that it may be chance. "
                "For more trials, give the slice a smaller margin in `gate.margins`. Or move the floor."
            ]
        if rule.rounds == rule.limit and any(tracked.status == "open" for tracked in rule.criteria):
            return [
                f"The limit of {rule.limit} rounds of trials was reached with no clear result. "
                "Go on with --sealed-resume=last, or let a larger drop pass in `gate.margins`."
            ]
        return []


def _limit_statuses(limits: Sequence[TrackedLimit]) -> list[LimitStatus]:
    return [LimitStatus(each.result(), tuple(each.reasons())) for each in limits]


def _first(n: int, values: MeasuredValues) -> MeasuredValues:
    """The first `n` trials of the cases that have so many."""
    return {id: trials if len(trials) == n else trials[:n] for id, trials in values.items() if len(trials) >= n}


def _status(tracked: TrackedCriterion, counted: CountedTrials, rounds: int) -> CriterionStatus:
    """A criterion keeps the means at which it cleared, although its cases may have run on for other criteria."""
    criterion = tracked.criterion
    candidate, baseline = counted.of(criterion.measurement)
    if tracked.status == "cleared" and tracked.rounds < rounds:
        candidate = {id: candidate[id][: tracked.rounds] for id in criterion.ids}
        baseline = baseline and {id: baseline[id][: tracked.rounds] for id in criterion.ids}
    rate, target = mean_rate(criterion.groups, candidate), criterion.target(baseline)
    return CriterionStatus(criterion, tracked.status, tracked.rounds, rate, target)


def recording_depth(cases: Sequence[Case], policy: Policy, outcomes: Outcomes, scores: int = 0) -> dict[str, int]:
    """How many trials of each case make a run fit to be a stored baseline. Ask again until `outcomes` has them all.

    `scores` is how many the verifier has.
    """
    if policy.trials != "auto":
        return {case.id: policy.trials for case in cases}
    depths = dict.fromkeys((case.id for case in cases), settling_depth(len(cases), scores))
    for name in gated_slices(policy):
        if inside := members(name, cases):
            depth = _slice_depth(len(inside))
            depths |= {case.id: depth for case in inside if depths[case.id] < depth}
    for case in members(HIGH_RISK, cases):
        mixed = len(set(outcomes.get(case.id, ())[:_HIGH_RISK_DEPTH])) > 1
        depths[case.id] = max(depths[case.id], _DEEPEST if mixed or scores else _HIGH_RISK_DEPTH)
    return depths


def _slice_depth(cases: int) -> int:
    return min(_DEEPEST, ceil(ROUNDS / sqrt(cases)))
