"""The gate as its caller sees it: which trials it wants, and what it makes of them."""

from collections.abc import Mapping, Sequence
from datetime import date
from math import ceil, sqrt
from types import MappingProxyType

from ..core.case import Case
from ..core.record import Arm, Outcomes
from ..core.text import count
from .adaptive import ROUNDS, Adaptive, LiveCriterion, StoredDepths, Totals
from .criteria import HIGH_RISK, criteria, gated_slices, in_gate, mean_rate
from .decision import Decision
from .fixed import compare
from .policy import Policy, members
from .reasons import NO_CHECK, CountedTrials, CriterionStatus, decide, expired, missing

_DEEPEST = 60
_HIGH_RISK_DEPTH = 20


class Gate:
    """Use it as `while wanted := gate.wanted(): ...; gate.advance(...)`, then ask for the `decision()`.

    `stored` has an entry for each arm that cannot run more trials, with how many each case has. Raises `Invalid` if the
    policy cannot be applied to these cases.
    """

    def __init__(
        self,
        cases: Sequence[Case],
        policy: Policy,
        *,
        baseline: bool,
        today: date,
        stored: StoredDepths = MappingProxyType({}),
    ) -> None:
        self._cases, self._policy, self._today = cases, policy, today
        self._criteria = criteria(cases, policy, today, baseline=baseline)
        self._arms: tuple[Arm, ...] = ("candidate", "baseline") if baseline else ("candidate",)
        self._stored = {arm: stored[arm] for arm in self._arms if arm in stored}
        self._ids = [case.id for case in cases]
        self._trials = 1 if policy.trials == "auto" else policy.trials
        self._adaptive = (
            Adaptive(self._ids, self._criteria, self._arms, self._stored) if policy.trials == "auto" else None
        )
        self._given: dict[Arm, Outcomes] = {arm: {} for arm in self._arms}

    def resume(self, kept: Outcomes) -> None:
        """Call it first with the candidate's trials from a resumed run. One that used up its rounds gets 120 more."""
        if self._adaptive:
            deepest = max(map(len, kept.values()), default=0)
            self._adaptive.limit = max(self._adaptive.limit, ROUNDS * (deepest // ROUNDS + 1))

    def bounds(self) -> tuple[int, int]:
        """The fewest and the most trials that the live arms can need. Ask before the first `advance`."""
        if self._adaptive:
            return self._live(self._adaptive.wanted()), self._live(self._adaptive.most())
        trials = self._trials * len(self._ids) * (len(self._arms) - len(self._stored))
        return trials, trials

    def warnings(self) -> tuple[str, ...]:
        """What a user should hear before any trial is paid for."""
        lines = [finding.message for finding in expired(self._policy, self._today)]
        if not self._criteria:
            lines.append(NO_CHECK)
        lines += [f"{gap} This run cannot end in a release." for gap in self._missing_in_store()]
        for arm, stored in self._stored.items():
            if self._adaptive:
                lines += self._shallow(arm)
            elif any(n > self._trials for n in stored.values()):
                lines.append(f"The stored {arm} has more trials than `gate.trials` ({self._trials}); the first count.")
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
            if short := {id: total for id, total in totals.items() if len(given.get(id, ())) < total}:
                wanted[arm] = short
        return wanted

    def advance(self, candidate: Outcomes, baseline: Outcomes) -> None:
        """Take all outcomes so far. Only complete rounds count, so it does not matter how they are batched."""
        self._given = {arm: candidate if arm == "candidate" else baseline for arm in self._arms}
        if self._adaptive:
            self._adaptive.advance(self._given)

    def decision(self) -> Decision:
        """The verdict on the trials counted so far."""
        return self._adaptive_decision(self._adaptive) if self._adaptive else self._fixed_decision()

    def _fixed_decision(self) -> Decision:
        n = self._trials
        whole = {
            arm: {id: trials if len(trials) == n else trials[:n] for id, trials in given.items() if len(trials) >= n}
            for arm, given in self._given.items()
        }
        gaps = self._missing_in_store() + [missing(arm, list(totals), n) for arm, totals in self.wanted().items()]
        return compare(self._standing(whole), self._criteria, gaps)

    def _adaptive_decision(self, rule: Adaptive) -> Decision:
        standing = self._standing(rule.counted)
        rulings = [_ruling(check, standing, rule.rounds) for check in rule.checks]
        gaps = self._missing_in_store() or self._why_open(rule)
        return decide(standing, rulings, adaptive=True, improved=rule.improved, gaps=gaps)

    def _standing(self, outcomes: Mapping[Arm, Outcomes]) -> CountedTrials:
        return CountedTrials(self._cases, self._policy, self._today, outcomes["candidate"], outcomes.get("baseline"))

    def _live(self, totals: Totals) -> int:
        return sum(sum(trials.values()) for arm, trials in totals.items() if arm not in self._stored)

    def _missing_in_store(self) -> list[str]:
        gated = in_gate(self._cases, self._policy, self._today)
        return [
            missing(f"stored {arm}", ids, self._trials)
            for arm, stored in self._stored.items()
            if (ids := [case.id for case in gated if stored.get(case.id, 0) < self._trials])
        ]

    def _shallow(self, arm: Arm) -> list[str]:
        stored = self._stored[arm]
        shallow = [
            depth
            for check in self._criteria
            if check.kind != "case" and (arm == "candidate" or (check.floor is None and len(check.ids) > 1))
            if 0 < (depth := min(stored.get(id, 0) for id in check.ids)) < _depth(len(check.ids))
        ]
        if not shallow:
            return []
        trials = count(min(shallow), "trial")
        return [f"The stored {arm} has only {trials} of some cases, which may not be enough to decide."]

    def _why_open(self, rule: Adaptive) -> list[str]:
        if not rule.rounds:
            return ["The first round is not complete, so no trial counts yet."]
        if rule.starved:
            gated = in_gate(self._cases, self._policy, self._today)
            depth = min(stored[case.id] for stored in self._stored.values() for case in gated)
            return [
                f"The stored trials ran out before the gate could decide. Set `gate.trials: {depth}` to compare them "
                "as they are, or store more, as --sealed-record does."
            ]
        if rule.rounds == rule.limit and any(check.status == "open" for check in rule.checks):
            return [f"The limit of {rule.limit} rounds was reached. Resume for more, or widen `gate.margins`."]
        return []


def _ruling(check: LiveCriterion, standing: CountedTrials, rounds: int) -> CriterionStatus:
    """A check keeps the rates at which it cleared, although its cases may have run on for other checks."""
    criterion, candidate, baseline = check.criterion, standing.candidate, standing.baseline
    if check.status == "cleared" and check.rounds < rounds:
        candidate = {id: candidate[id][: check.rounds] for id in criterion.ids}
        baseline = baseline and {id: baseline[id][: check.rounds] for id in criterion.ids}
    return CriterionStatus(
        criterion, check.status, check.rounds, mean_rate(criterion.groups, candidate), criterion.target(baseline)
    )


def recording_depth(cases: Sequence[Case], policy: Policy, outcomes: Outcomes) -> dict[str, int]:
    """How many trials of each case make a run fit to be a stored baseline. Ask again until `outcomes` has them all."""
    if policy.trials != "auto":
        return {case.id: policy.trials for case in cases}
    depths = dict.fromkeys((case.id for case in cases), 1)
    for name in gated_slices(policy):
        if inside := members(name, cases):
            depth = _depth(len(inside))
            depths |= {case.id: depth for case in inside if depths[case.id] < depth}
    for case in members(HIGH_RISK, cases):
        mixed = len(set(outcomes.get(case.id, ())[:_HIGH_RISK_DEPTH])) > 1
        depths[case.id] = max(depths[case.id], _DEEPEST if mixed else _HIGH_RISK_DEPTH)
    return depths


def _depth(cases: int) -> int:
    return min(_DEEPEST, ceil(ROUNDS / sqrt(cases)))
