"""Answers tried on a verifier in the course of a search."""

from collections.abc import Sequence

from ..core.case import Attempt, Case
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
