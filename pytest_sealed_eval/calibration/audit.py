"""Degenerate agents held to the criteria of the real gate."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from fractions import Fraction
from functools import partial
from itertools import islice

from msgspec.structs import replace

from ..core.case import Case
from ..core.errors import Finding, Problem
from ..core.files import MARKER
from ..core.record import PASS, Measurements, score_ranges
from ..core.scores import Range, figure, from_share, sum_of_shares
from ..core.text import one_line, some
from ..gate.criteria import Criterion, Groups, by_weight, criteria, gated_slices, in_gate, margin
from ..gate.decision import Status
from ..gate.fixed import status
from ..gate.lost import LostCases
from ..gate.policy import Policy, members
from ..suite.types import Suite
from .degenerates.table import BEST_CONSTANT, BUILT_IN, UPPER_BOUNDS, acceptance
from .scores import unfounded_claims, with_top_scores
from .types import WEAK_SLICE, Audit, CalibrationResult, Degenerate
from .wording import an_agent, cases_in, what_it_does

MOST_STOPPING_CASES = 3
"""So many cases can be named as all that stops an agent."""


def audit(suite: Suite, calibrated: CalibrationResult, baseline: Measurements | None, today: date) -> Audit:
    """Score each degenerate agent on every slice, and judge it by the floors and the baseline's observed rates."""
    policy, accepted = suite.config.gate, suite.config.audit.accept
    cases = calibrated.cases
    counted = in_gate(cases, policy, today)
    gated = {name: found for name in gated_slices(policy) if (found := members(name, counted))}
    slices = _slices(cases, policy)
    all_passes = calibrated.passes | calibrated.advisory_passes
    ranges = score_ranges(calibrated.checks)
    gate_criteria = criteria(cases, policy, today, baseline=baseline is not None, scores=ranges)
    targets = [criterion.target((baseline or {}).get(criterion.measurement)) for criterion in gate_criteria]

    def statuses_of(agent: str) -> list[Status]:
        scores = calibrated.scores.get(agent, {})
        return [
            status(_mean(criterion, all_passes[agent], scores), target, criterion.slack)
            for criterion, target in zip(gate_criteria, targets, strict=True)
        ]

    def is_released(agent: str) -> bool:
        if set(statuses[agent]) != {"cleared"}:
            return False
        wholes = (criterion for criterion in gate_criteria if criterion.kind == "suite")
        scores = calibrated.scores.get(agent, {})
        return not any(_loses_cases(each, all_passes[agent], scores, baseline or {}) for each in wholes)

    def mean_scores(agent: str) -> dict[str, float]:
        scores = calibrated.scores.get(agent, {})
        return {name: from_share(_mean_score(whole, scores, name, range), range) for name, range in ranges.items()}

    # Many degenerate agents pass the same cases, most often none, and get the lowest scores.
    alike: dict[frozenset[str] | str, list[Status]] = {}
    statuses = {}
    for name, passed in all_passes.items():
        key = name if calibrated.scores.get(name) else passed
        statuses[name] = alike[key] = alike.get(key) or statuses_of(name)
    whole = by_weight(counted, policy) if ranges else ()
    solved = with_top_scores(all_passes, calibrated.scores, ranges)
    degenerates = {
        name: Degenerate(
            slices={part: _count_passed(passed, ids) for part, ids in slices.items()},
            passes_gate=is_released(name),
            stopped_by=_stopping_cases(passed, gate_criteria, statuses[name], gated),
            upper_bound=name in UPPER_BOUNDS,
            accepted=acceptance(name, accepted),
            advisory=name not in calibrated.passes,
            scores=mean_scores(name),
            does=what_it_does(name),
            example=calibrated.best_constant if name == BEST_CONSTANT else "",
        )
        for name, passed in solved.items()
    }
    degenerates = dict(sorted(degenerates.items(), key=lambda item: _danger(item[1]), reverse=True))
    unaccepted = {
        name: solved[name] for name, each in degenerates.items() if not each.upper_bound and each.accepted is None
    }
    findings = tuple(_weak_slices(unaccepted, gated, policy))
    released = _released(degenerates, len(cases), baseline is not None)
    return Audit(degenerates, findings, (*released, *unfounded_claims(suite, calibrated.checks)))


def _danger(agent: Degenerate) -> tuple[bool, bool, int, list[float]]:
    return not agent.upper_bound, agent.passes_gate, agent.slices["all"], list(agent.scores.values())


def _mean(criterion: Criterion, passed: frozenset[str], scores: Mapping[str, Mapping[str, float]]) -> Fraction:
    if criterion.measurement == PASS:
        return _rate(criterion.groups, passed)
    return _mean_score(criterion.groups, scores, criterion.measurement, criterion.range)


def _loses_cases(
    whole: Criterion, passed: frozenset[str], scores: Mapping[str, Mapping[str, float]], baseline: Measurements
) -> bool:
    """Whether the gate refuses an agent for the cases that it loses. Its trials are alike, so one settles that."""
    values = {id: (_mean(replace(whole, groups=((1, (id,)),)), passed, scores),) for id in whole.ids}
    return LostCases(whole, {"candidate": {whole.measurement: values}, "baseline": baseline}, depth=1).refuses


def _mean_score(groups: Groups, scores: Mapping[str, Mapping[str, float]], name: str, range: Range) -> Fraction:
    total = Fraction(0)
    for weight, ids in groups if scores else ():
        total += weight * sum_of_shares([scores[id].get(name, range[0]) for id in ids if id in scores], range)
    return total / sum(weight * len(ids) for weight, ids in groups)


def _rate(groups: Groups, passed: frozenset[str]) -> Fraction:
    passed_weight = sum(weight * _count_passed(passed, ids) for weight, ids in groups)
    return Fraction(passed_weight, sum(weight * len(ids) for weight, ids in groups))


def _count_passed(passed: frozenset[str], ids: Sequence[str]) -> int:
    return sum(map(passed.__contains__, ids)) if passed else 0


def _slices(cases: Sequence[Case], policy: Policy) -> dict[str, list[str]]:
    """The ids in each slice that has cases: all, each risk, stance and tag, and each combination that is gated."""
    groups = defaultdict(list)
    for case in cases:
        groups[case.risk, case.stance, case.tags].append(case.id)
    slices: dict[str, list[str]] = defaultdict(list)
    for (risk, stance, tags), ids in groups.items():
        tag_slices = [f"tag:{tag}" for tag in dict.fromkeys(tags)]
        for name in ("all", f"risk:{risk}", stance or "act", *tag_slices):
            slices[name] += ids
    for name in gated_slices(policy):
        if name not in slices and (found := members(name, cases)):
            slices[name] = [case.id for case in found]
    return slices


def _stopping_cases(
    passed: frozenset[str],
    gate_criteria: Sequence[Criterion],
    statuses: Sequence[Status],
    gated: Mapping[str, Sequence[Case]],
) -> dict[str, tuple[str, ...]]:
    """The slices in which a few cases are all that stands between an agent and a release."""
    failed = [criterion for criterion, state in zip(gate_criteria, statuses, strict=True) if state == "failed"]
    failed_slices = {criterion.subject for criterion in failed if criterion.kind != "case"}
    failed_cases = {criterion.subject for criterion in failed if criterion.kind == "case"}
    stopping = {}
    for name, cases in gated.items():
        missed = tuple(islice((case.id for case in cases if case.id not in passed), MOST_STOPPING_CASES + 1))
        is_stopped_here = name in failed_slices or not failed_cases.isdisjoint(missed)
        if len(missed) > MOST_STOPPING_CASES or not is_stopped_here:
            continue
        # Missing a few cases is no news in a small slice, unless nothing else stops the agent.
        passes_most = 2 * len(missed) < len(cases)
        only_obstacle = failed_slices == {name} and failed_cases.issubset(missed) and len(missed) < len(passed)
        if passes_most or only_obstacle:
            stopping[name] = missed
    return stopping


def _weak_slices(
    agents: Mapping[str, frozenset[str]], gated: Mapping[str, Sequence[Case]], policy: Policy
) -> Iterator[Finding]:
    """Gated slices in which a degenerate agent is within the gate's margin of a perfect one."""
    first_to_pass: dict[frozenset[str], str] = {}
    for agent, passed in agents.items():
        first_to_pass.setdefault(passed, agent)
    for name, cases in gated.items():
        rate = partial(_rate, by_weight(cases, policy))
        best = max(first_to_pass, key=rate, default=frozenset())
        if rate(best) <= 1 - margin(name, cases, policy):
            continue
        failed = tuple(case.id for case in cases if case.id not in best)
        yield Finding(
            WEAK_SLICE,
            _weakness(name, len(cases), failed, first_to_pass[best]),
            "Add such cases that it fails, or tag those that it fails and put a floor on the tag in sealed.yaml.",
            failed,
        )


def _weakness(slice: str, size: int, failed: Sequence[str], agent: str) -> str:
    if size == 1:
        return f"Of {cases_in(slice)} there is only one, and {an_agent(agent)} passes it."
    noun = "the case" if len(failed) == 1 else "the cases"
    difference = f"only {noun} {some(failed)} can tell" if failed else "none of them tells"
    return (
        f"{size - len(failed):,} of the {size:,} {cases_in(slice)} are passed by {an_agent(agent)}, "
        f"so {difference} it from a good agent."
    )


def _result(agent: Degenerate, cases: int) -> str:
    scores = ", ".join(f"{one_line(name)} {figure(mean)}" for name, mean in agent.scores.items())
    return scores or f"{agent.slices['all']:,}/{cases:,}"


def _released(degenerates: Mapping[str, Degenerate], cases: int, has_baseline: bool) -> Iterator[Problem]:
    """A problem if the gate would release a degenerate agent that nothing excuses."""
    names = [name for name, each in degenerates.items() if each.blocks]
    if names:
        scores = ", ".join(f"{one_line(name)} ({_result(degenerates[name], cases)})" for name in names)
        repair = "Raise a pass rate under `gate: {floors: ...}`, add cases that it fails or tighten the verifier."
        if all(name in BUILT_IN and BUILT_IN[name].repair for name in names):
            repair = BUILT_IN[names[0]].repair
        if score := next(iter(degenerates[names[0]].scores), None):
            repair = f"Set a floor that it misses, as in `gate: {{scores: {{{score}: {{floors: {{all: N}}}}}}}}`."
        first = one_line(names[0])
        against = " against this baseline" if has_baseline else ""
        yield Problem(
            f"the gate would release{against} an agent that does not do the task: {scores}",
            MARKER,
            advice=f"The agent {first} {what_it_does(names[0])}. {repair} "
            f"If that is tolerable, say why in sealed.yaml: `audit: {{accept: {{{first}: REASON}}}}`.",
        )
