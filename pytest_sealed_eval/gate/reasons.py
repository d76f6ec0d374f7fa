"""From the status of each check to a verdict, with its reasons in sentences."""

from collections.abc import Iterator, Sequence
from datetime import date
from fractions import Fraction

from ..core.case import Case
from ..core.errors import Finding
from ..core.record import Outcomes
from ..core.text import count, one_line, some
from ..core.values import Frozen
from .criteria import Criterion, in_gate, mean_rate, waivers, weights
from .decision import CriterionResult, Decision, Status, Verdict
from .policy import Policy

NO_CHECK = "There is nothing to gate against: set `gate.floors` in sealed.yaml, or give --sealed-baseline=SPEC."
_CAUSES = ("suite", "slice", "floor", "case")
_LISTED = 5
_WEIGHTED = " weighted by risk"


class CountedTrials(Frozen):
    """A suite's cases and policy, with the trials that count."""

    cases: Sequence[Case]
    policy: Policy
    today: date
    candidate: Outcomes
    baseline: Outcomes | None


class CriterionStatus(Frozen):
    """Where one check stands. `target` is its floor or the baseline's rate; a rate is None if trials are missing."""

    criterion: Criterion
    status: Status
    rounds: int
    candidate: Fraction | None = None
    target: Fraction | None = None


def decide(
    standing: CountedTrials,
    rulings: Sequence[CriterionStatus],
    *,
    adaptive: bool,
    improved: bool,
    gaps: Sequence[str],
    caveat: str = "",
) -> Decision:
    """One failed check refuses, all cleared release, and anything else is undecided.

    `gaps` say why the run is not whole, which rules out a release. `caveat` goes after the reasons for a refusal.
    """
    failed = sorted((each for each in rulings if each.status == "failed"), key=_gravity)
    still_open = [each for each in rulings if each.status == "open"]
    verdict: Verdict
    if failed:
        verdict, reasons = "refused", [*_refusal(failed, standing), caveat]
    elif gaps or still_open or not rulings:
        verdict, reasons = "undecided", [*gaps, _open(still_open, standing) if rulings else NO_CHECK]
    else:
        verdict, reasons = "released", [*_release(rulings, improved), _margins(rulings) if adaptive else ""]
    return Decision(
        verdict,
        tuple(filter(None, reasons)),
        tuple(_shown(each, adaptive) for each in rulings),
        _blamed(failed, standing),
        improved,
        waivers(standing.policy, standing.today),
        (*expired(standing.policy, standing.today), *(_slipped(rulings, standing) if adaptive else ())),
    )


def _shown(ruling: CriterionStatus, adaptive: bool) -> CriterionResult:
    check = ruling.criterion
    baseline = ruling.target if check.floor is None else None
    shares = (ruling.candidate, baseline, check.floor, check.margin if adaptive else None)
    candidate, base, floor, margin = (
        None if share is None else share.numerator / share.denominator for share in shares
    )
    return CriterionResult(
        check.kind, check.subject, ruling.status, len(check.ids), candidate, base, floor, margin, ruling.rounds
    )


def expired(policy: Policy, today: date) -> Iterator[Finding]:
    for id, waiver in policy.waive.items():
        if waiver.until < today:
            message = f"The waiver of {one_line(id)} ended on {waiver.until}, so the case is back in the gate."
            yield Finding("expired-waiver", message, "Remove it from `gate.waive`, or give it a later date.", (id,))


def _slipped(rulings: Sequence[CriterionStatus], standing: CountedTrials) -> Iterator[Finding]:
    for ruling in rulings:
        check = ruling.criterion
        if check.floor is None or ruling.status != "cleared":
            continue
        if (rate := mean_rate(check.groups, standing.candidate)) is not None and rate < check.floor:
            shown, floor = _percents(rate, check.floor)
            yield Finding(
                "under-floor",
                f"{one_line(check.subject)} cleared its floor of {floor} in round {ruling.rounds}, but is at {shown} "
                "with the trials that other checks ran after that.",
                "The agent is close to this floor. To tell more finely, narrow the slice's margin in `gate.margins`.",
            )


def missing(who: str, ids: Sequence[str], trials: int) -> str:
    lacks = "no trial" if trials == 1 else f"fewer than {trials:,} trials"
    return f"The {who} has {lacks} of {count(len(ids), 'case')}: {some(ids)}."


def _gravity(ruling: CriterionStatus) -> tuple[int, Fraction, str]:
    check = ruling.criterion
    return _CAUSES.index(check.kind), (ruling.candidate or Fraction(0)) - (ruling.target or 0), check.subject


def _refusal(failed: Sequence[CriterionStatus], standing: CountedTrials) -> list[str]:
    causes = [_shortfall(each, standing) for each in failed if each.criterion.kind != "case"]
    lost = [each for each in failed if each.criterion.kind == "case"]
    if len(lost) == 1:
        causes.append(
            f"The high-risk case {one_line(lost[0].criterion.subject)} was lost ({_counts(lost[0], standing)})"
        )
    elif lost:
        causes.append(f"{len(lost):,} high-risk cases were lost ({some([each.criterion.subject for each in lost])})")
    causes[0] += _although(standing)
    return [f"{cause}." for cause in causes]


def _shortfall(ruling: CriterionStatus, standing: CountedTrials) -> str:
    check, now, target = ruling.criterion, ruling.candidate, ruling.target
    name = "The pass rate" if check.subject == "all" else one_line(check.subject)
    if now is None or target is None:
        return f"{name} has a floor of 100%, and a trial failed"
    plain, plain_before = _unweighted(check.ids, standing)
    if check.floor is not None:
        shown, floor = _percents(now, target)
        return f"{name} is {shown}{'' if now == plain else _WEIGHTED}, under its floor of {floor}"
    # Plain rates are what a reader can count in the table, so they are used wherever they tell the same story.
    fell = plain < plain_before
    shown, before = _percents(plain, plain_before) if fell else _percents(now, target)
    return f"{name} fell from {before} to {shown}{'' if fell else _WEIGHTED}"


def _unweighted(ids: Sequence[str], standing: CountedTrials) -> tuple[Fraction, Fraction]:
    """The plain pass rates of the candidate and the baseline. Unless both are known, they are given as equal."""
    now = mean_rate(((1, ids),), standing.candidate)
    before = None if now is None or not standing.baseline else mean_rate(((1, ids),), standing.baseline)
    now = now or Fraction(0)
    return now, now if before is None else before


def _although(standing: CountedTrials) -> str:
    if standing.baseline is None:
        return ""
    now, before = _unweighted([case.id for case in in_gate(standing.cases, standing.policy, standing.today)], standing)
    points = round(100 * (now - before))
    return f", although the average rose by {count(points, 'point')}" if points > 0 else ""


def _percents(*shares: Fraction) -> list[str]:
    """Percentages with as few decimals as keep different shares, 0% and 100% apart."""
    distinct = {*shares, Fraction(0), Fraction(1)}
    places = 0
    while len({round(100 * share, places) for share in distinct}) < len(distinct):
        places += 1
    rounded = (float(round(100 * share, places)) for share in shares)
    return [f"{value:.{0 if value.is_integer() else places}f}%" for value in rounded]


def _counts(ruling: CriterionStatus, standing: CountedTrials) -> str:
    """Passes and trials in the rounds that the check has seen."""
    check = ruling.criterion

    def passes(outcomes: Outcomes) -> str:
        trials = [outcomes.get(id, ())[: ruling.rounds] for id in check.ids]
        return f"{sum(map(sum, trials)):,}/{sum(map(len, trials)):,}"

    against = (
        f"baseline {passes(standing.baseline or {})}" if check.floor is None else f"floor {_percents(check.floor)[0]}"
    )
    return f"{against}, candidate {passes(standing.candidate)}"


def _open(still_open: Sequence[CriterionStatus], standing: CountedTrials) -> str:
    if not any(each.rounds for each in still_open):
        return ""
    listed = sorted(still_open, key=_gravity)[:_LISTED]
    named = "; ".join(f"{one_line(each.criterion.subject, 60)} ({_counts(each, standing)})" for each in listed)
    more = f"; and {len(still_open) - _LISTED:,} more" if len(still_open) > _LISTED else ""
    rounds = count(max(each.rounds for each in still_open), "round")
    return f"{count(len(still_open), 'check')} still open after {rounds}: {named}{more}."


def _release(rulings: Sequence[CriterionStatus], improved: bool) -> Iterator[str]:
    yield "The one check cleared." if len(rulings) == 1 else f"All {len(rulings):,} checks cleared."
    for each in rulings:
        if improved and each.criterion.kind == "suite" and each.candidate is not None and each.target is not None:
            now, before = _percents(each.candidate, each.target)
            weighted = _WEIGHTED if len(each.criterion.groups) > 1 else ""
            yield f"The candidate improved on the baseline, from {before} to {now}{weighted}."


def _margins(rulings: Sequence[CriterionStatus]) -> str:
    margins = {
        "each high-risk case" if each.criterion.kind == "case" else each.criterion.subject: each.criterion.margin
        for each in rulings
    }
    listed = ", ".join(f"{float(100 * margin):g} points for {one_line(name)}" for name, margin in margins.items())
    return f"Margins: {listed}. A smaller drop can go unnoticed."


def _blamed(failed: Sequence[CriterionStatus], standing: CountedTrials) -> tuple[str, ...]:
    """The cases that fall short in a failed check. Those that failed their own check lead, then the heaviest."""
    if not failed:
        return ()

    def share(outcomes: Outcomes, id: str) -> float:
        return sum(trials) / len(trials) if (trials := outcomes.get(id)) else 1.0

    own = {each.criterion.subject for each in failed if each.criterion.kind == "case"}
    losses = dict.fromkeys(own, 0.0)
    for check in (each.criterion for each in failed):
        floor = None if check.floor is None else float(check.floor)
        for id in check.ids:
            loss = (share(standing.baseline or {}, id) if floor is None else floor) - share(standing.candidate, id)
            if loss > losses.get(id, 0):
                losses[id] = loss
    weight = weights(standing.policy)
    ranks = [
        (case.id not in own, -weight[case.risk] * losses[case.id], case.id)
        for case in standing.cases
        if case.id in losses
    ]
    return tuple(id for *_, id in sorted(ranks))
