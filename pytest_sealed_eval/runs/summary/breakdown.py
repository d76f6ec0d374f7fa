"""Which checks an arm's trials fail."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from math import prod

from ...core.record import Check, Grades
from ..report import Breakdown, CheckRate
from .evidence import split_by_checks


def breakdown(checks: Sequence[Check], grades: Grades) -> Breakdown:
    """Trials with no verdict are left out, since the verifier caught nothing in them."""
    binding = {check.name for check in checks if not check.advisory}
    evidence = {check.name for check in checks if check.axis == "evidence"}
    lost: dict[str, float] = defaultdict(float)
    first: Counter[str] = Counter()
    kinds: Counter[str] = Counter()
    cases, passed = 0, 0.0
    for trials in grades.values():
        if len(trials) == 1 and trials[0].passed and not trials[0].failures:  # By far the commonest.
            cases, passed = cases + 1, passed + 1
            continue
        finished = [grade for grade in trials if grade.passed or (grade.failures and not grade.error)]
        if len(finished) < len(trials):
            kinds["unfinished"] += sum(not (grade.passed or grade.failures or grade.error) for grade in trials)
        if not finished:
            continue
        # Suspect cases get more trials, so each case has one vote however many it had.
        cases, share = cases + 1, 1 / len(finished)
        for grade in finished:
            for failure in grade.failures:
                lost[failure.check] += share
            if grade.passed:
                passed += share
            elif failed := [failure.check for failure in grade.failures if failure.check in binding]:
                first[failed[0]] += 1
                kinds["judgment" if evidence.isdisjoint(failed) else "evidence"] += 1
    rates = tuple(
        CheckRate(check.name, max(0.0, 1 - lost[check.name] / cases), first[check.name], check.axis, check.advisory)
        for check in (checks if cases else ())
    )
    product = prod(check.rate for check in rates if not check.advisory) if cases else 0
    counts = kinds["unfinished"], kinds["evidence"], kinds["judgment"]
    return Breakdown(rates, product, passed / max(cases, 1), *counts, split_by_checks(checks, grades))
