"""What a model judge must show before its verdicts count."""

from collections.abc import Sequence

from ...core.errors import Problem
from ...core.progress import Progress
from ...core.record import Grade, Record, score_ranges
from ...core.scores import Ranges, to_share
from ...core.text import count, percent, some
from ...core.values import fingerprint
from ...gate.criteria import LARGE_DROP
from ...gate.statistics import kappa, upper_bound
from ...grading.assertions.types import judge_calls
from ...workers.graders.grader import Grader
from ..replay_cache import ReplayCache
from ..types import JudgeScore
from .examples import Example
from .verdicts import Verdicts

MOST_REPEATS = 100
"""How many examples a judge grades a second time."""

MOST_DISAGREEMENT = 0.1
"""The limit for the upper bound on the share of verdicts that a judge changes when it is asked again."""


def calibrate_judge(
    replays: ReplayCache, verdicts: Verdicts, examples: Sequence[Example], others: Sequence[Record], progress: Progress
) -> tuple[Problem, ...]:
    """Announce the cost of the examples and of `others`, which are graded later, then grade the examples.

    What people wrote comes first, since a judge that fails there is not worth any more calls.
    """
    given = [example for example in examples if example.is_given]
    calls_by_example = sorted(judge_calls(replays.grader.checks, each.case.id) for each in given)
    first_calls = replays.calls_for([*(example.record for example in examples), *others])
    calls = first_calls + sum(calls_by_example[-MOST_REPEATS:])
    progress.say(f"calibration will make up to {count(calls, 'judge call')} ({some(sorted(set(replays.judges)))})")
    grades = verdicts.grade(replays, given)
    if verdicts.broken:
        return ()
    graded = [(example.record, example.right, grade) for example, grade in zip(given, grades, strict=True)]
    verdicts.judge, problems = score_judge(replays.grader, graded)
    replays.calls_made += verdicts.judge.calls - sum(calls_by_example)
    if not verdicts.judge_shortfall():
        verdicts.grade(replays, [example for example in examples if not example.is_given])
    return problems


def score_judge(
    grader: Grader, examples: Sequence[tuple[Record, bool, Grade]]
) -> tuple[JudgeScore, tuple[Problem, ...]]:
    """Score a verifier that has a judge on (record, known verdict, first grade), and grade some of them again.

    The problems are those of repeatability. Wrong verdicts and errors in the first grades are the caller's to report.
    """
    # Examples that no judge sees would make it look steadier than it is.
    examples = [each for each in examples if judge_calls(grader.checks, each[0].case)]
    decided = [(record, known, grade) for record, known, grade in examples if grade.error is None]
    verdicts = [(known, grade.passed) for _, known, grade in decided]
    # Ordered by content, so that the same examples are repeated wherever they stand in their files.
    repeated = sorted(decided, key=_content_key)[:MOST_REPEATS]
    again = grader.grade([record for record, _, _ in repeated])

    judges = {check.name for check in grader.checks if check.judge}
    advisory = {check.name for check in grader.checks if check.advisory}
    ranges = score_ranges(grader.checks)
    errors, changed_cases, unrepeatable_checks = [], [], set()
    for (record, _, first), second in zip(repeated, again, strict=True):
        if second.error is not None:
            errors.append(f"the verifier gave no verdict when it graded {some([record.case])} again: {second.error}")
        elif changed := _changed(first, second, ranges, judges) - advisory:
            unrepeatable_checks |= changed - judges
            if changed & judges:
                changed_cases.append(record.case)

    problems = [Problem(error, advice="Repair the judge, or try again when it is back.") for error in errors[:1]]
    if unrepeatable_checks:
        message = f"{some(sorted(unrepeatable_checks))} gave two verdicts on the same example"
        problems.append(Problem(message, advice="Make the check depend on its arguments alone."))
    if changed_cases and upper_bound(len(changed_cases), len(repeated)) > MOST_DISAGREEMENT:
        problems.append(_not_repeatable(changed_cases, len(repeated)))
    right = sum(known == given for known, given in verdicts)
    calls = sum(judge_calls(grader.checks, record.case) for record, _, _ in (*examples, *repeated))
    score = JudgeScore(right, len(examples), kappa(verdicts), len(changed_cases), len(repeated), calls)
    return score, tuple(problems)


def _content_key(example: tuple[Record, bool, Grade]) -> str:
    record, _, _ = example
    return fingerprint((record.case, record.answer))


def _changed(first: Grade, second: Grade, ranges: Ranges, judges: set[str]) -> set[str]:
    """The checks that gave another verdict, and the scores that moved. A judge's may move a little."""
    changed = (_failed_checks(first) ^ _failed_checks(second)) - ranges.keys()
    for name, range in ranges.items():
        moved = abs(to_share(first.scores[name], range) - to_share(second.scores[name], range))
        if moved > (LARGE_DROP if name in judges else 0):
            changed.add(name)
    return changed


def _failed_checks(grade: Grade) -> set[str]:
    return {failure.check for failure in grade.failures}


def _not_repeatable(cases: Sequence[str], repeated: int) -> Problem:
    return Problem(
        f"the judge is not repeatable: asked twice, it changed its verdict on {len(cases)} of "
        f"{count(repeated, 'example')} ({some(sorted(set(cases)))}). It may change on up to "
        f"{percent(upper_bound(len(cases), repeated))} of trials, and {MOST_DISAGREEMENT:.0%} is allowed",
        advice="Make the rubric more definite, or use a steadier model. "
        "With 60 examples one change is allowed, and with 100, four.",
    )
