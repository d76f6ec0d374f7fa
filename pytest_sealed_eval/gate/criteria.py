"""Which criteria a policy sets for which cases, and the exact means that they compare."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from fractions import Fraction
from math import lcm
from types import MappingProxyType

from ..core.case import RISKS, Case
from ..core.errors import Invalid, Problem, did_you_mean
from ..core.files import MARKER
from ..core.record import PASS, Arm, MeasuredValues, Outcomes
from ..core.scores import UNIT, Range, Ranges, to_share
from ..core.text import some
from ..core.values import Frozen
from .decision import CriterionKind
from .policy import Policy, ScorePolicy, Waiver, members

HIGH_RISK = "risk:high"
_CASE_MARGIN = Fraction(1, 2)
LARGE_DROP = Fraction(1, 4)
"""The share of its range by which the score of a single case must move for that to matter."""
NO_SCORES: Ranges = MappingProxyType({})

Groups = tuple[tuple[int, Sequence[str]], ...]
"""Case ids by weight. Weights are scaled to whole numbers, since only their ratios matter."""


class Criterion(Frozen):
    """One condition of a release: the mean of `measurement` over these cases, against `floor` or else the baseline.

    `subject` is a slice's name, or for the kind `case` a case id. `groups` are the cases of `ids`, by weight.
    `margin` and `floor` are shares of the measurement's `range`.
    """

    kind: CriterionKind
    subject: str
    ids: Sequence[str]
    groups: Groups
    margin: Fraction
    floor: Fraction | None = None
    measurement: str = PASS
    range: Range = UNIT

    @property
    def slack(self) -> Fraction | int:
        """The shortfall that fixed trials allow. Any change moves a score a little, so one case's may fall a little."""
        return LARGE_DROP if self.kind == "case" and self.measurement != PASS else 0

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
    cases: Sequence[Case], policy: Policy, today: date, *, baseline: bool, scores: Ranges = NO_SCORES
) -> list[Criterion]:
    """Every criterion of the gate. Raises `Invalid` if the policy cannot be applied to these cases.

    Each of the verifier's `scores` is compared with the baseline wherever the pass is.
    """
    gated = in_gate(cases, policy, today)
    if problems := [*_problems(cases, gated, policy), *_score_problems(policy, scores)]:
        raise Invalid(*problems)

    def of_slice(kind: CriterionKind, name: str, measurement: str, floor: Fraction | None = None) -> Criterion:
        groups, range = by_weight(members(name, gated), policy), ranges[measurement]
        ids = [id for _, group in groups for id in group]
        margin = _margin(name, groups, policy, measurement, range)
        return Criterion(kind, name, ids, groups, margin, floor, measurement, range)

    ranges = {PASS: UNIT, **scores}
    floors = [
        of_slice("floor", name, measurement, exact(floor) if measurement == PASS else to_share(floor, range))
        for measurement, range in ranges.items()
        for name, floor in floors_of(policy, measurement).items()
    ]
    if not baseline:
        return floors
    slices = [
        of_slice("suite" if name == "all" else "slice", name, measurement)
        for measurement in ranges
        for name in gated_slices(policy)
    ]
    high_risk = [_of_case(case.id, *each) for each in ranges.items() for case in members(HIGH_RISK, gated)]
    return floors + [each for each in slices if each.ids] + high_risk


def _of_case(id: str, measurement: str, range: Range) -> Criterion:
    ids = (id,)
    return Criterion("case", id, ids, ((1, ids),), _CASE_MARGIN, measurement=measurement, range=range)


def _problems(cases: Sequence[Case], gated: Sequence[Case], policy: Policy) -> Iterator[Problem]:
    if min(weights(policy).values()) <= 0:
        yield Problem(
            "every weight in gate.weights must be above 0",
            MARKER,
            advice="To leave a case out, list it under `gate.waive`.",
        )
    yield from _margin_problems(policy.margins, policy, width=1)
    for name in dict.fromkeys(["all", *policy.protect, *policy.slices_with_floors]):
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


def _score_problems(policy: Policy, scores: Ranges) -> Iterator[Problem]:
    for score, settings in policy.scores.items():
        if score not in scores:
            known = f"Its scores are {some(list(scores))}." if scores else "Mark a function of it with @score."
            message = f"gate.scores names {score!r}, which is not a score of the verifier"
            yield Problem(message, MARKER, advice=did_you_mean(score, list(scores)) or known)
            continue
        low, high = scores[score]
        for name, floor in settings.floors.items():
            if not low <= floor <= high:
                message = f"the floor of {name} is {floor:g} for {score}, which goes from {low:g} to {high:g}"
                yield Problem(message, MARKER, advice="Write it in the score's own units.")
        yield from _margin_problems(settings.margins, policy, float(_width(scores[score])), f" for {score}")


def _margin_problems(margins: Mapping[str, float], policy: Policy, width: float, of: str = "") -> Iterator[Problem]:
    for name, value in margins.items():
        if not 0 < value < width:
            yield Problem(f"the margin of {name} is {value}{of}; it must be above 0 and below {width:g}", MARKER)
        elif terms(name) not in map(terms, gated_slices(policy)):
            advice = (
                did_you_mean(name, gated_slices(policy))
                or "Give the slice a floor in `gate.floors`, or list it under `gate.protect`."
            )
            yield Problem(f"{name} has a margin{of}, but the gate does not check that slice", MARKER, advice=advice)


def _width(range: Range) -> Fraction:
    low, high = range
    return exact(high) - exact(low)


def gated_slices(policy: Policy) -> list[str]:
    """The slices that are compared with a baseline, each once, `all` first. `risk:high` is there even if empty."""
    names: dict[frozenset[str], str] = {}
    for name in ("all", HIGH_RISK, *policy.protect, *policy.slices_with_floors):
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


def floors_of(policy: Policy, measurement: str) -> Mapping[str, float]:
    """The floors of the pass rate or of a score, by slice."""
    return policy.floors if measurement == PASS else policy.scores.get(measurement, ScorePolicy()).floors


def margin(
    name: str, members: Sequence[Case], policy: Policy, measurement: str = PASS, range: Range = UNIT
) -> Fraction:
    """The drop that adaptive trials must rule out in a slice, in the measurement's own units.

    It comes from a score's own `margins`, or from `gate.margins`, or else from the slice's effective size.
    """
    return _margin(name, by_weight(members, policy), policy, measurement, range) * _width(range)


def _margin(name: str, groups: Groups, policy: Policy, measurement: str, range: Range) -> Fraction:
    own = policy.scores.get(measurement, ScorePolicy()).margins
    for margins, width in ((own, _width(range)), (policy.margins, 1)):
        for other, chosen in margins.items():
            if terms(other) == terms(name):
                return exact(chosen) / width
    return _default_margin(groups)


def _default_margin(groups: Groups) -> Fraction:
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
        # Fractions are slow, so values that have the same denominator are added as whole numbers.
        numerators: dict[int, int] = defaultdict(int)
        for values_of_case in trials:
            for value in values_of_case:
                numerators[value.denominator * len(values_of_case)] += value.numerator
        common = lcm(*numerators)
        weighted_sum += Fraction(weight * sum(total * (common // each) for each, total in numerators.items()), common)
        total_weight += weight * len(ids)
    return weighted_sum / total_weight if total_weight else None
