"""Variations on an answer that is a list or a mapping."""

from collections.abc import Iterator

from msgspec.structs import replace

from ....core.states.changes import Change, apply
from ....core.values import Frozen, Json, JsonPath, as_text
from ...replay_cache import ReplayedReference
from ..types import ProbeContext, Variation
from .mutations import NONSENSE, altered, by_field, entries, leaves, reversed_keys, with_leaf
from .plain_answer import different_answer, is_short, structure


class StructuredAnswer(Frozen):
    """An answer that is a list or a mapping, or spells one in JSON. `value` is that list or mapping.

    `other` is a different answer to the case, if one was found.
    """

    reference: ReplayedReference
    value: Json
    other: Json

    def varied(self, field: str, value: Json) -> Variation:
        """The reference with `value` as its answer, spelt out if the right answer is."""
        is_text = isinstance(self.reference.attempt.answer, str)
        return Variation(field, replace(self.reference.attempt, answer=as_text(value) if is_text else value))


def structured_answer(context: ProbeContext) -> Iterator[StructuredAnswer]:
    """The reference's answer, if it is or spells a list or mapping that is not empty."""
    if value := structure(context.reference.attempt.answer):
        yield StructuredAnswer(context.reference, value, different_answer(context))


def change_field(answer: StructuredAnswer) -> Iterator[Variation]:
    """Up to two wrong values for each field. One more letter does not make prose wrong, so that is replaced."""
    for field, path, value in by_field("answer", leaves(answer.value)):
        is_prose = isinstance(value, str) and not is_short(value)
        for wrong in [NONSENSE] if is_prose else altered(value)[:2]:
            yield answer.varied(field, with_leaf(answer.value, path, wrong))


def drop_field(answer: StructuredAnswer) -> Iterator[Variation]:
    """A mapping without each of its keys that has a value."""
    if isinstance(answer.value, dict):
        for field, path, value in by_field("answer", (((key,), part) for key, part in answer.value.items())):
            if value:
                yield answer.varied(field, apply(answer.value, [Change("remove", path)]))


def drop_item(answer: StructuredAnswer) -> Iterator[Variation]:
    """Each list without its last item."""
    for field, path, items in by_field("answer", _lists(answer.value)):
        removal = Change("remove", (*path, len(items) - 1))
        yield answer.varied(field, apply(answer.value, [removal]))


def extra_item(answer: StructuredAnswer) -> Iterator[Variation]:
    """Each list with its last item twice."""
    for field, path, items in by_field("answer", _lists(answer.value)):
        addition = Change("add", (*path, len(items)), items[-1])
        yield answer.varied(field, apply(answer.value, [addition]))


def key_order(answer: StructuredAnswer) -> Iterator[Variation]:
    """The same answer with the keys of its mappings in reverse."""
    reordered = reversed_keys(answer.value)
    if as_text(reordered) != as_text(answer.value):
        yield answer.varied("answer", reordered)


def other_answer(answer: StructuredAnswer) -> Iterator[Variation]:
    """Another case's answer."""
    if answer.other is not None:
        yield Variation("answer", replace(answer.reference.attempt, answer=answer.other))


def _lists(value: Json, path: JsonPath = ()) -> Iterator[tuple[JsonPath, Json]]:
    """Every list in `value` that is not empty, with its path."""
    if value and isinstance(value, list):
        yield path, value
    if isinstance(value, dict | list):
        for key, part in entries(value):
            yield from _lists(part, (*path, key))
