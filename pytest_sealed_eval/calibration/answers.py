"""The part of an answer that a verifier reads, and answers tried on it in the course of a search."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from ..core.case import Attempt, Case
from ..core.values import Json
from ..grading.builtins import verifier_traits
from ..suite.types import Config
from .replay_cache import ReplayCache
from .scores import against_reference


def answer_decides(replays: ReplayCache) -> bool:
    """Whether the answer is the whole task, and grading one costs no model call."""
    return replays.sees_answer and not replays.has_world and not replays.judges


def passes(replays: ReplayCache, scripts: Sequence[tuple[Case, Attempt]]) -> list[bool]:
    """Whether each attempt passes, and scores no less than its case's reference. No verdict is no pass."""
    references = replays.reference_scores([case for case, _ in scripts]) if replays.scores else [{}] * len(scripts)
    grades = replays.grade(replays.replay(scripts), verdicts_only=True)
    replays.clear_grades()
    return [against_reference(*pair, replays.scores).passed for pair in zip(grades, references, strict=True)]


def with_final_answers(cases: Sequence[Case], config: Config) -> Sequence[Case]:
    """The cases as probes and degenerate agents take them, with a worked solution cut to the part that is graded."""
    final_answer = verifier_traits(config.verifier).final_answer
    return [_with_final_answer(case, final_answer) for case in cases]


def _with_final_answer(case: Case, final_answer: Callable[[Json], Json]) -> Case:
    if case.reference is None or (answer := final_answer(case.reference.answer)) is case.reference.answer:
        return case
    return replace(case, reference=replace(case.reference, answer=answer))
