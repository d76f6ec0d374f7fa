"""Which criteria a policy sets for which cases, and the exact means that they compare."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date
from fractions import Fraction
from math import lcm

from msgspec.structs import replace

from ..core.case import RISKS, Case
from ..core.errors import Invalid, Problem, did_you_mean
from ..core.files import MARKER
from ..core.record import PASS, Arm, MeasuredValues, Outcomes
from ..core.values import Frozen
from .decision import CriterionKind
from .policy import Policy, Waiver, members

HIGH_RISK = "risk:high"
CASE_MARGIN = Fraction(1, 2)

Groups = tuple[tuple[int, Sequence[str]], ...]
"""Case ids by weight. Weights are scaled to whole numbers, since only their ratios matter."""


class Criterion(Frozen):
    """One condition of a release: the mean of `measurement` over these cases, against `floor` or else the baseline.

    `subject` is a slice's name, or for the kind `case` a case id. `groups` are the cases of `ids`, by weight.
    """

    kind: CriterionKind
    subject: str
    ids: Sequence[str]
    groups: Groups
    margin: Fraction
    floor: Fraction | None = None
    measurement: str = PASS

    @property
    def is_overall(self) -> bool:
        """Whether it compares the whole suite's pass rate with the baseline's, and so can show an improvement."""
        return self.kind == "suite" and self.measurement == PASS

    @property
    def heaviest(self) -> int:
        """The largest weight of its cases."""
        return max(weight for weight, _ in self.groups)

    @property
    def weights(self) -> dict[str, int]:
        """The weight of each of its cases."""
        return {id: weight for weight, ids in self.groups for id in ids}

    def needs(self, arm: Arm) -> bool:
        """Whether it needs an arm's trials in every adaptive round. One case can clear without the baseline's."""
        return arm == "candidate" or (self.floor is None and len(self.ids) > 1)

    def target(self, baseline: MeasuredValues | None) -> Fraction | None:
        """The mean to reach, given the baseline's values of its measurement. None if those lack one of the cases."""
        return mean_rate(self.groups, baseline or {}) if self.floor is None else self.floor


def criteria(
    cases: Sequence[Case], policy: Policy, today: date, *, baseline: bool, scores: Sequence[str] = ()
) -> list[Criterion]:
    """Every criterion of the gate. Raises `Invalid` if the policy cannot be applied to these cases.

    `scores` names the measurements, besides the pass, that are compared with the baseline on each gated slice.
    """
    gated = in_gate(cases, policy, today)
    if problems := list(_problems(cases, gated, policy)):
        raise Invalid(*problems)

    def of_slice(kind: CriterionKind, name: str, floor: Fraction | None = None) -> Criterion:
        groups = by_weight(members(name, gated), policy)
        ids = [id for _, group in groups for id in group]
        return Criterion(kind, name, ids, groups, _margin(name, groups, policy), floor)

    floors = [of_slice("floor", name, exact(floor)) for name, floor in policy.floors.items()]
    if not baseline:
        return floors
    slices = [of_slice("suite" if name == "all" else "slice", name) for name in gated_slices(policy)]
    compared = [replace(each, measurement=name) for name in (PASS, *scores) for each in slices if each.ids]
    high_risk = [_of_case(case.id) for case in members(HIGH_RISK, gated)]
    return floors + compared + high_risk


def _of_case(id: str) -> Criterion:
    ids = (id,)
    return Criterion("case", id, ids, groups=((1, ids),), margin=CASE_MARGIN)


def _problems(cases: Sequence[Case], gated: Sequence[Case], policy: Policy) -> Iterator[Problem]:
    if min(weights(policy).values()) <= 0:
        yield Problem("every weight in gate.weights must be above 0", MARKER, advice="To leave a case out, waive it.")
    for name, value in policy.margins.items():
        if not 0 < value < 1:
            yield Problem(f"the margin of {name} is {value}; it must be above 0 and below 1", MARKER)
        elif terms(name) not in map(terms, gated_slices(policy)):
            advice = did_you_mean(name, gated_slices(policy)) or "Give the slice a floor, or list it under `protect`."
            yield Problem(f"{name} has a margin, but it is not a gated slice", MARKER, advice=advice)
    for name in dict.fromkeys(["all", *policy.protect, *policy.floors]):
        try:
            if members(name, gated):
                continue
        except ValueError as error:
            yield Problem(str(error), MARKER)
            continue
        if members(name, cases):
            advice = "Remove a waiver, or take the slice out of the gate."
            yield Problem(f"every case of the gated slice {name} is waived", MARKER, advice=advice)
        else:
            other_tags = {f"tag:{tag}" for case in cases for tag in case.tags} - {name}
            advice = did_you_mean(name, sorted(other_tags)) or "Add a case to it, or take it out of the gate."
            yield Problem(f"the gated slice {name} has no case", MARKER, advice=advice)


def gated_slices(policy: Policy) -> list[str]:
    """The slices that are compared with a baseline, each once, `all` first. `risk:high` is there even if empty."""
    names: dict[frozenset[str], str] = {}
    for name in ("all", HIGH_RISK, *policy.protect, *policy.floors):
        names.setdefault(terms(name), name)
    return list(names.values())


def terms(name: str) -> frozenset[str]:
    """What a slice's name says, whatever its order and spacing."""
    return frozenset(term.strip() for term in name.split("+")) - {"all"}


def waivers(policy: Policy, today: date) -> dict[str, Waiver]:
    """The waivers that are in force."""
    return {id: waiver for id, waiver in policy.waive.items() if today <= waiver.until}


def in_gate(cases: Sequence[Case], policy: Policy, today: date) -> Sequence[Case]:
    """The cases that no waiver leaves out today."""
    waived = waivers(policy, today)
    return [case for case in cases if case.id not in waived] if waived else cases


def exact(number: float) -> Fraction:
    """The number that was typed: 0.95 is 19/20, which the float is not."""
    return Fraction(str(number))


def weights(policy: Policy) -> dict[str, int]:
    """The weight of each risk, scaled to whole numbers."""
    typed = {risk: exact(getattr(policy.weights, risk)) for risk in RISKS}
    scale = lcm(*(weight.denominator for weight in typed.values()))
    return {risk: int(weight * scale) for risk, weight in typed.items()}


def by_weight(cases: Sequence[Case], policy: Policy) -> Groups:
    """The cases' ids in one group for each risk that any of them has."""
    groups = []
    for risk, weight in weights(policy).items():
        if ids := [case.id for case in cases if case.risk == risk]:
            groups.append((weight, ids))
    return tuple(groups)


def margin(name: str, members: Sequence[Case], policy: Policy) -> Fraction:
    """The drop that adaptive trials must rule out in a slice: from `gate.margins`, or else from its effective size."""
    return _margin(name, by_weight(members, policy), policy)


def _margin(name: str, groups: Groups, policy: Policy) -> Fraction:
    for other, chosen in policy.margins.items():
        if terms(other) == terms(name):
            return exact(chosen)
    total = sum(weight * len(ids) for weight, ids in groups)
    squares = sum(weight**2 * len(ids) for weight, ids in groups)
    # The effective size is total² / squares, and the margin is 50 points over its root, rounded up.
    points = next(points for points in range(5, 51) if points**2 * total**2 >= 50**2 * squares)
    return Fraction(points, 100)


def rate(cases: Sequence[Case], policy: Policy, outcomes: Outcomes) -> Fraction:
    """The risk-weighted mean of per-case pass rates. A case without a trial counts as failed, and no case gives 0."""
    filled = {case.id: outcomes.get(case.id) or (False,) for case in cases}
    return mean_rate(by_weight(cases, policy), filled) or Fraction(0)


def mean_rate(groups: Groups, values: MeasuredValues) -> Fraction | None:
    """The weighted mean of each case's own mean, or None unless every case has a trial."""
    if len(groups) == 1 and len(ids := groups[0][1]) == 1:  # a suite may have thousands of criteria of one case
        only = values.get(ids[0])
        return Fraction(sum(only), len(only)) if only else None
    weighted_sum, total_weight = Fraction(0), 0
    for weight, ids in groups:
        trials = [values.get(id, ()) for id in ids]
        if not all(trials):
            return None
        # Fractions are slow, so cases with the same sum over the same number of trials are added at once.
        alike = Counter(zip(map(sum, trials), map(len, trials), strict=True))
        for (case_sum, case_trials), cases in alike.items():
            weighted_sum += Fraction(weight * cases * case_sum, case_trials)
        total_weight += weight * len(ids)
    return weighted_sum / total_weight if total_weight else None
