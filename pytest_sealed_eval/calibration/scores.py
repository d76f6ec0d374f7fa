"""What scores mean for calibration: a wrong attempt must score under its case's reference."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from ..core.case import Case
from ..core.errors import Problem
from ..core.record import Check, Failure, Grade
from ..core.scores import Ranges, figures, to_share
from ..grading.assertions.types import AssertionCheck
from ..seal.types import DegenerateScores
from ..suite.types import CLAIMS, Suite
from .known.examples import Example

Scores = Mapping[str, float]


def against_reference(grade: Grade, reference: Scores, ranges: Ranges) -> Grade:
    """The grade with a failure for each score under the reference's, or under the highest if there is no reference."""
    if grade.error:
        return grade
    lower = [
        Failure(name, "it scores under the reference")
        for name, range in ranges.items()
        if to_share(grade.scores[name], range) < to_share(reference.get(name, range[1]), range)
    ]
    return replace(grade, passed=False, failures=(*grade.failures, *lower)) if lower else grade


def verdict_on(
    example: Example, grade: Grade, reference: Scores, ranges: Ranges, checks: Sequence[Check]
) -> tuple[Grade, str]:
    """The grade of a known example, failed if it was caught as it had to be. If it was not, the text says why.

    A generated example may be caught by any check or score. A near miss must be caught by the one that its `fails`
    names, or else by every score, and by a check if its case has any.
    """
    if example.right or grade.error:
        return grade, ""
    caught = against_reference(grade, reference, ranges)
    named = example.written.fails if example.written else None
    if not example.written:
        return caught, _comparison(next(iter(ranges)), grade, reference) if caught.passed and reference else ""
    is_checked = _is_checked(example.case, checks)
    if not reference:
        if is_checked and named not in ranges:
            return grade, ""
        return replace(grade, passed=True), "its case has no reference that could score above it"
    lower = {failure.check for failure in caught.failures}
    scores = [check.name for check in checks if check.range and not check.only_limits_usage]
    if blind := [name for name in scores if name not in lower and named in (None, name)]:
        return replace(caught, passed=True), _comparison(blind[0], grade, reference)
    if grade.passed and is_checked and named not in ranges:
        return replace(caught, passed=True), "" if named else "it scores under the reference, but passes every check"
    return caught, ""


def _is_checked(case: Case, checks: Sequence[Check]) -> bool:
    own = (check for check in checks if not isinstance(check, AssertionCheck))
    return bool(case.assertions) or any(not (each.range or each.advisory or each.only_limits_usage) for each in own)


def _comparison(name: str, grade: Grade, reference: Scores) -> str:
    given, right = figures(grade.scores[name], reference[name])
    return f"{name} gives it {given}, and the reference {right}"


def unfounded_claims(suite: Suite, checks: Sequence[Check]) -> Iterator[Problem]:
    """A problem if the suite makes claims and has only scores, so that any trial that finishes would support them."""
    if suite.claims and all(check.range or check.advisory for check in checks):
        advice = "Add a check that says when a trial is good enough, such as one that asserts a least score."
        yield Problem("claims rest on pass rates, and this suite has scores but no check", CLAIMS, advice=advice)


def with_top_scores(
    passes: Mapping[str, frozenset[str]], scores: DegenerateScores, ranges: Ranges
) -> Mapping[str, frozenset[str]]:
    """Of the cases that each degenerate agent passes, those on which it also gets the highest of every score."""
    if not ranges:
        return passes
    top = {name: high for name, (_, high) in ranges.items()}
    return {
        agent: passed.intersection(id for id, given in scores.get(agent, {}).items() if given == top)
        for agent, passed in passes.items()
    }
