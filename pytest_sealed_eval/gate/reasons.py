"""From the status of each criterion to a verdict, with its reasons in sentences."""

from collections.abc import Iterator, Sequence
from datetime import date
from fractions import Fraction
from math import fsum

from ..core.case import Case
from ..core.errors import Finding
from ..core.record import PASS, MeasuredValues, Measurements
from ..core.scores import figure, from_share
from ..core.text import count, one_line, some
from ..core.values import Frozen
from .criteria import Criterion, in_gate, mean_rate, waivers, weights
from .decision import CriterionResult, Decision, Status, Verdict, change
from .policy import Policy
from .units import in_own_units, own_margin, percents

NO_CRITERION = "There is nothing to gate against: set `gate.floors` in sealed.yaml, or give --sealed-baseline=SPEC."
_CAUSES = ("suite", "slice", "floor", "case")
_LISTED = 5
_WEIGHTED = " weighted by risk"


class CountedTrials(Frozen):
    """A suite's cases and policy, with the trials that count. `baseline` is empty if there is none."""

    cases: Sequence[Case]
    policy: Policy
    today: date
    candidate: Measurements
    baseline: Measurements

    def of(self, measurement: str) -> tuple[MeasuredValues, MeasuredValues]:
        """The candidate's and the baseline's values of one measurement."""
        return self.candidate.get(measurement, {}), self.baseline.get(measurement, {})


class CriterionStatus(Frozen):
    """One criterion's status. `target` is its floor or the baseline's mean; a mean is None if trials are missing."""

    criterion: Criterion
    status: Status
    rounds: int
    candidate: Fraction | None = None
    target: Fraction | None = None


class LimitStatus(Frozen):
    """One limit's result, with the sentences that say why it has not cleared."""

    result: CriterionResult
    reasons: tuple[str, ...]


def decide(
    counted: CountedTrials,
    statuses: Sequence[CriterionStatus],
    limits: Sequence[LimitStatus],
    *,
    adaptive: bool,
    improved: bool,
    gaps: Sequence[str],
    caveat: str = "",
) -> Decision:
    """One failed criterion refuses, all cleared release, and anything else is undecided.

    `gaps` say why the run is not whole, which rules out a release. `caveat` goes after the reasons for a refusal.
    """
    failed = sorted((each for each in statuses if each.status == "failed"), key=_worst_first)
    still_open = [each for each in statuses if each.status == "open"]
    exceeded = [reason for each in limits if each.result.status == "failed" for reason in each.reasons]
    open_limits = [each for each in limits if each.result.status == "open"]
    verdict: Verdict
    margins = ""
    if failed or exceeded:
        verdict, reasons = "refused", [*(_refusal(failed, counted) if failed else ()), *exceeded, caveat]
    elif gaps or still_open or open_limits or not statuses:
        doubts = dict.fromkeys(reason for each in open_limits for reason in each.reasons)
        verdict, reasons = "undecided", [*gaps, *doubts, _open(still_open, counted) if statuses else NO_CRITERION]
    else:
        margins = _margins(statuses) if adaptive else ""
        verdict, reasons = "released", [*_release(statuses, len(limits), improved), margins]
    findings = list(expired(counted.policy, counted.today))
    if adaptive:
        findings += _under_floor_since(statuses, counted)
    return Decision(
        verdict,
        reasons=tuple(filter(None, reasons)),
        criteria=(*(_displayed(each, adaptive) for each in statuses), *(each.result for each in limits)),
        blamed=_blamed(failed, counted),
        improved=improved,
        waived=waivers(counted.policy, counted.today),
        findings=tuple(findings),
        margins=margins,
    )


def _displayed(result: CriterionStatus, adaptive: bool) -> CriterionResult:
    criterion = result.criterion

    def shown(share: Fraction | None) -> float | None:
        return _float(share) if share is None or criterion.measurement == PASS else from_share(share, criterion.range)

    return CriterionResult(
        criterion.kind,
        criterion.subject,
        result.status,
        cases=len(criterion.ids),
        candidate=shown(result.candidate),
        baseline=shown(result.target) if criterion.floor is None else None,
        floor=shown(criterion.floor),
        margin=own_margin(criterion) if adaptive else None,
        rounds=result.rounds,
        measurement=criterion.measurement,
    )


def _float(share: Fraction | None) -> float | None:
    return None if share is None else share.numerator / share.denominator


def expired(policy: Policy, today: date) -> Iterator[Finding]:
    """A finding for each waiver whose last day has passed."""
    for id, waiver in policy.waive.items():
        if waiver.until < today:
            message = f"The waiver of {one_line(id)} ended on {waiver.until}, so the case is back in the gate."
            yield Finding("expired-waiver", message, "Remove it from `gate.waive`, or give it a later date.", (id,))


def _under_floor_since(statuses: Sequence[CriterionStatus], counted: CountedTrials) -> Iterator[Finding]:
    for result in statuses:
        criterion = result.criterion
        if criterion.floor is None or result.status != "cleared":
            continue
        candidate, _ = counted.of(criterion.measurement)
        rate = mean_rate(criterion.groups, candidate)
        if rate is not None and rate < criterion.floor:
            shown, floor = in_own_units(criterion, rate, criterion.floor)
            yield Finding(
                "under-floor",
                f"{_name(criterion)} cleared its floor of {floor} in round {result.rounds}, but is at {shown} "
                "counting the trials that ran after that.",
                "The agent is close to this floor. For more trials, give the slice a smaller margin in `gate.margins`.",
            )


def missing(who: str, ids: Sequence[str], trials: int) -> str:
    """The sentence that says that `who`, an arm, has fewer than `trials` trials of these cases."""
    lacks = "no trial" if trials == 1 else f"fewer than {trials:,} trials"
    return f"The {who} has {lacks} of {count(len(ids), 'case')}: {some(ids)}."


def _worst_first(result: CriterionStatus) -> tuple[int, Fraction, str]:
    criterion = result.criterion
    lead = (result.candidate or Fraction(0)) - (result.target or 0)
    return _CAUSES.index(criterion.kind), lead, criterion.subject


def _name(criterion: Criterion, width: int = 100) -> str:
    subject = one_line(criterion.subject, width)
    return subject if criterion.measurement == PASS else f"{one_line(criterion.measurement)} of {subject}"


def _refusal(failed: Sequence[CriterionStatus], counted: CountedTrials) -> list[str]:
    causes = [_shortfall(each, counted) for each in failed if each.criterion.kind != "case"]
    lost = [each for each in failed if each.criterion.kind == "case"]
    ids = list(dict.fromkeys(each.criterion.subject for each in lost))
    all_lost = all(_is_lost(each, counted) for each in lost)
    if len(ids) == 1:
        what = "" if lost[0].criterion.measurement == PASS else f"{one_line(lost[0].criterion.measurement)}: "
        fate = "was lost" if all_lost else "got worse"
        causes.append(f"The high-risk case {one_line(ids[0])} {fate} ({what}{_counts(lost[0], counted)})")
    elif lost:
        causes.append(f"{len(ids):,} high-risk cases {'were lost' if all_lost else 'got worse'} ({some(ids)})")
    if failed[0].criterion.measurement == PASS:
        causes[0] += _although(counted)
    return [f"{cause}." for cause in causes]


def _is_lost(result: CriterionStatus, counted: CountedTrials) -> bool:
    """Whether the baseline passed every trial of the criterion's one case, and the candidate none."""
    candidate, baseline = (values.get(result.criterion.subject, ()) for values in counted.of(PASS))
    return change(candidate, baseline) == "lost"


def _shortfall(result: CriterionStatus, counted: CountedTrials) -> str:
    criterion, now, target = result.criterion, result.candidate, result.target
    name = _name(criterion)
    if criterion.subject == "all":
        name = "The pass rate" if criterion.measurement == PASS else f"The mean {one_line(criterion.measurement)}"
    if now is None or target is None:
        return f"{name} has a floor of {in_own_units(criterion, Fraction(1))[0]}, and a trial failed"
    plain, plain_before = _unweighted(criterion.ids, *counted.of(criterion.measurement))
    if criterion.floor is not None:
        shown, floor = in_own_units(criterion, now, target)
        return f"{name} is {shown}{'' if now == plain else _WEIGHTED}, under its floor of {floor}"
    # Plain rates are what a reader can count in the table, so they are used wherever they tell the same story.
    fell = plain < plain_before
    shown, before = in_own_units(criterion, plain, plain_before) if fell else in_own_units(criterion, now, target)
    return f"{name} fell from {before} to {shown}{'' if fell else _WEIGHTED}"


def _unweighted(ids: Sequence[str], candidate: MeasuredValues, baseline: MeasuredValues) -> tuple[Fraction, Fraction]:
    """The plain means of the candidate and the baseline. Unless both are known, they are given as equal."""
    equal_weights = ((1, ids),)
    now = mean_rate(equal_weights, candidate)
    if now is None:
        return Fraction(0), Fraction(0)
    before = mean_rate(equal_weights, baseline) if baseline else None
    return now, now if before is None else before


def _although(counted: CountedTrials) -> str:
    if not counted.baseline:
        return ""
    gated = in_gate(counted.cases, counted.policy, counted.today)
    now, before = _unweighted([case.id for case in gated], *counted.of(PASS))
    points = round(100 * (now - before))
    return f", although the average rose by {count(points, 'point')}" if points > 0 else ""


def _counts(result: CriterionStatus, counted: CountedTrials) -> str:
    """The passes out of the trials that the criterion has seen, or the mean of their scores."""
    criterion = result.criterion

    def out_of_trials(values: MeasuredValues) -> str:
        seen = [value for id in criterion.ids for value in values.get(id, ())[: result.rounds]]
        if criterion.measurement == PASS or not seen:
            return f"{int(sum(seen)):,}/{len(seen):,}"
        return in_own_units(criterion, Fraction(sum(seen), len(seen)))[0]

    candidate, baseline = counted.of(criterion.measurement)
    if criterion.floor is None:
        return f"baseline {out_of_trials(baseline)}, candidate {out_of_trials(candidate)}"
    return f"floor {in_own_units(criterion, criterion.floor)[0]}, candidate {out_of_trials(candidate)}"


def _open(still_open: Sequence[CriterionStatus], counted: CountedTrials) -> str:
    if not any(each.rounds for each in still_open):
        return ""
    listed = sorted(still_open, key=_worst_first)[:_LISTED]
    named = "; ".join(f"{_name(each.criterion, 60)} ({_counts(each, counted)})" for each in listed)
    more = f"; and {len(still_open) - _LISTED:,} more" if len(still_open) > _LISTED else ""
    rounds = count(max(each.rounds for each in still_open), "round")
    return f"After {rounds} of trials, the gate can neither pass nor fail {named}{more}."


def _release(statuses: Sequence[CriterionStatus], limits: int, improved: bool) -> Iterator[str]:
    criteria = len(statuses) + limits
    yield "The gate's one criterion is met." if criteria == 1 else f"All {criteria:,} criteria of the gate are met."
    for each in statuses:
        if improved and each.criterion.is_overall and each.candidate is not None and each.target is not None:
            now, before = percents(each.candidate, each.target)
            weighted = _WEIGHTED if len(each.criterion.groups) > 1 else ""
            yield f"The candidate improved on the baseline, from {before} to {now}{weighted}."


def _margins(statuses: Sequence[CriterionStatus]) -> str:
    criteria = {
        (each.measurement, "each high-risk case" if each.kind == "case" else each.subject): each
        for each in (status.criterion for status in statuses)
    }

    order = list(dict.fromkeys((PASS, *(measurement for measurement, _ in criteria))))
    by_measurement = sorted(criteria.items(), key=lambda item: order.index(item[1].measurement))

    def size(criterion: Criterion) -> str:
        if criterion.measurement == PASS:
            return f"{float(100 * criterion.margin):g} points"
        return f"{figure(own_margin(criterion))} of {one_line(criterion.measurement)}"

    listed = ", ".join(f"{size(each)} for {one_line(name)}" for (_, name), each in by_measurement)
    return f"Margins: {listed}. A smaller drop can go unnoticed."


def _blamed(failed: Sequence[CriterionStatus], counted: CountedTrials) -> tuple[str, ...]:
    """The cases that fall short in a failed criterion. Those that failed their own lead, then the heaviest."""
    if not failed:
        return ()

    failed_alone = {each.criterion.subject for each in failed if each.criterion.kind == "case"}
    losses = dict.fromkeys(failed_alone, 0.0)
    for criterion in (each.criterion for each in failed):
        candidate, baseline = counted.of(criterion.measurement)
        floor = _float(criterion.floor)
        for id in criterion.ids:
            target = _case_mean(baseline, id) if floor is None else floor
            loss = target - _case_mean(candidate, id)
            if loss > losses.get(id, 0):
                losses[id] = loss
    weight = weights(counted.policy)

    def rank(case: Case) -> tuple[bool, float, str]:
        return case.id not in failed_alone, -weight[case.risk] * losses[case.id], case.id

    blamed = [case for case in counted.cases if case.id in losses]
    return tuple(case.id for case in sorted(blamed, key=rank))


def _case_mean(values: MeasuredValues, id: str) -> float:
    trials = values.get(id)
    return fsum(trials) / len(trials) if trials else 1.0
