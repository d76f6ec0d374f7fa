"""Telling an agent that never got the evidence from one that got it and judged badly."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from ...core.record import Check, Grades
from ..evidence_split import EvidenceSplit, Side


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
