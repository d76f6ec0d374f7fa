"""Which checks an arm's trials fail."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from math import prod

from ...core.record import Check, Grades
from ..report import Breakdown, CheckRate, EvidenceSplit, Side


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


def split(trials: Iterable[tuple[str, bool, bool]]) -> EvidenceSplit | None:
    """Split trials given as (case id, whether the evidence arrived, whether it passed). None if there are none."""
    sides: dict[bool, dict[str, list[bool]]] = {True: defaultdict(list), False: defaultdict(list)}
    for case, arrived, passed in trials:
        sides[arrived][case].append(passed)
    return EvidenceSplit(_side(sides[True]), _side(sides[False])) if any(sides.values()) else None


def split_by_checks(checks: Sequence[Check], grades: Grades) -> EvidenceSplit | None:
    """Split by the evidence checks, counting as a pass any trial that the judgment checks passed.

    None unless the verifier has both kinds. Trials on which no check ran are left out.
    """
    evidence = {check.name for check in checks if check.axis == "evidence"}
    judgment = {check.name for check in checks if check.axis == "judgment" and not check.advisory}
    if not evidence or not judgment:
        return None
    failed = (
        (case, {failure.check for failure in grade.failures})
        for case, trials in grades.items()
        for grade in trials
        if grade.error is None and (grade.passed or grade.failures)
    )
    return split((case, not names & evidence, not names & judgment) for case, names in failed)


def _side(outcomes: Mapping[str, Sequence[bool]]) -> Side:
    # Suspect cases get more trials, so pooling would weigh them more.
    rates = [sum(trials) / len(trials) for trials in outcomes.values()]
    return Side(sum(map(len, outcomes.values())), sum(rates) / len(rates) if rates else None)
