"""Assertions that ask a model. Its client is imported on use."""

from collections.abc import Callable
from functools import lru_cache
from math import hypot
from typing import Any

from ...core.case import Assertion, Case
from ...core.values import Json, listed
from ..checks import remark
from .texts import text_of
from .types import Observation, Undecided

THRESHOLD = 0.75


def rubric(assertion: Assertion, case: Case, **work: Json) -> Observation:
    """A judge passes the work. Unless `of` says otherwise, that is all that the agent said."""
    from ...llm.failures import Rejected

    if "of" not in assertion.options:
        read = "transcript" if case.is_conversation else "answer"
        work = {read: work[read]}
    try:
        _judge(assertion.value, assertion.options["model"], tuple(work))(case, **work)
    except AssertionError as failure:
        if isinstance(failure.__context__, Rejected):
            raise  # Work that the judge would not read fails under `not-` too.
        return False, str(failure)
    return True, f"{assertion.options['model']} says that it does"


def similar(assertion: Assertion, answer: Json) -> Observation:
    """The cosine of the embeddings of the answer and of one of the texts reaches the threshold."""
    from ...llm.failures import Rejected

    model, text = assertion.options["model"], text_of(answer)
    closest = 0.0
    if text.strip():  # Providers refuse an empty text.
        wanted = [_embedding(model, each) for each in listed(assertion.value)]
        try:
            given = _client(model).embed(text)
        except Rejected as refusal:
            raise AssertionError(f"the model would not read this answer: {refusal}") from None
        closest = max(_cosine(given, each) for each in wanted)
    remark(assertion.name, closest)
    threshold = assertion.options.get("threshold", THRESHOLD)
    return closest >= threshold, f"the similarity is {closest:.3f}, and the threshold {threshold:g}"


@lru_cache(maxsize=64)
def _judge(text: str, model: str, of: tuple[str, ...]) -> Callable[..., Any]:
    from ..judge import judge

    return judge(text, model=model, of=of)


@lru_cache
def _client(model: str) -> Any:
    from ...llm.chat import suite_chat

    return suite_chat("JUDGE", model, {}, timeout=60)


@lru_cache(maxsize=256)
def _embedding(model: str, text: str) -> Any:
    return _client(model).embed(text)


def _cosine(one: list[float], other: list[float]) -> float:
    if len(one) != len(other) or not (lengths := hypot(*one) * hypot(*other)):
        raise Undecided("the model's embeddings are zero, or differ in length")
    # Rounded, so that equal texts reach a threshold of 1.
    return round(sum(left * right for left, right in zip(one, other, strict=True)) / lengths, 9)
