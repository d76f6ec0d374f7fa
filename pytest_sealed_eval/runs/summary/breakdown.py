"""Which checks an arm's trials fail."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from math import prod

from ...core.record import Check, Grade, Grades
from ...grading.assertions.types import AssertionCheck
from ..report import Breakdown, CheckRate, EvidenceSplit, TrialGroup


def breakdown(checks: Sequence[Check], grades: Grades) -> Breakdown:
    """Each check's pass rate, and why trials failed. Trials with no verdict are left out: nothing was caught."""
    required = {check.name for check in checks if not check.advisory}
    evidence = {check.name for check in checks if check.axis == "evidence"}
    failure_shares: dict[str, float] = defaultdict(float)
    first_to_fail: Counter[str] = Counter()
    causes: Counter[str] = Counter()
    checked: set[str] = set()
    passed = 0.0
    for case, trials in grades.items():
        if len(trials) == 1 and trials[0].passed and not trials[0].failures:  # By far the commonest.
            checked.add(case)
            passed += 1
            continue
        with_verdict = [grade for grade in trials if not grade.error]
        finished = [grade for grade in with_verdict if _was_checked(grade)]
        causes["unfinished"] += len(with_verdict) - len(finished)
        if not finished:
            continue
        # Doubtful cases get more trials, so each case has one vote however many it had.
        checked.add(case)
        share = 1 / len(finished)
        for grade in finished:
            for failure in grade.failures:
                failure_shares[failure.check] += share
            if grade.passed:
                passed += share
            elif failed := [failure.check for failure in grade.failures if failure.check in required]:
                first_to_fail[failed[0]] += 1
                causes["judgment" if evidence.isdisjoint(failed) else "evidence"] += 1
    rates, cases = [], len(checked)
    for check in checks:
        if not (own_cases := len(checked & check.cases) if isinstance(check, AssertionCheck) else cases):
            continue
        rate = max(0.0, 1 - failure_shares[check.name] / own_cases)
        rates.append(CheckRate(check.name, rate, first_to_fail[check.name], check.axis, check.advisory))
    return Breakdown(
        checks=tuple(rates),
        product=prod(max(0.0, 1 - failure_shares[name] / cases) for name in sorted(required)) if cases else 0,
        observed=passed / max(cases, 1),
        unfinished=causes["unfinished"],
        evidence=causes["evidence"],
        judgment=causes["judgment"],
        split=split_by_checks(checks, grades),
    )


def _was_checked(grade: Grade) -> bool:
    """No check runs on a trial that the agent did not finish, so that one fails with no failure."""
    return grade.passed or bool(grade.failures)


def split(trials: Iterable[tuple[str, bool, bool]]) -> EvidenceSplit | None:
    """Split trials given as (case id, whether the evidence arrived, whether it passed). None if there are none."""
    groups: dict[bool, dict[str, list[bool]]] = {True: defaultdict(list), False: defaultdict(list)}
    for case, arrived, passed in trials:
        groups[arrived][case].append(passed)
    return EvidenceSplit(_group(groups[True]), _group(groups[False])) if any(groups.values()) else None


def split_by_checks(checks: Sequence[Check], grades: Grades) -> EvidenceSplit | None:
    """Split by the evidence checks, counting as a pass any trial that the judgment checks passed.

    None unless the verifier has both kinds. Trials on which no check ran are left out.
    """
    evidence = {check.name for check in checks if check.axis == "evidence"}
    judgment = {check.name for check in checks if check.axis == "judgment" and not check.advisory}
    if not evidence or not judgment:
        return None
    rows = []
    for case, trials in grades.items():
        for grade in trials:
            if grade.error is None and _was_checked(grade):
                failed = {failure.check for failure in grade.failures}
                rows.append((case, evidence.isdisjoint(failed), judgment.isdisjoint(failed)))
    return split(rows)


def _group(outcomes: Mapping[str, Sequence[bool]]) -> TrialGroup:
    # Doubtful cases get more trials, so pooling would weigh them more.
    rates = [sum(trials) / len(trials) for trials in outcomes.values()]
    return TrialGroup(sum(map(len, outcomes.values())), sum(rates) / len(rates) if rates else None)
