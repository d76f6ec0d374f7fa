"""Variations on a reference's answer."""

import re
from collections.abc import Iterator
from itertools import chain

import msgspec
from msgspec.structs import replace

from ...core.states.changes import Change, Path, apply
from ...core.values import Frozen, Json, as_text
from ...grading.numbers import last_number
from ..options import options
from ..replay_cache import ReplayedReference, is_blank
from .mutations import altered, by_field, entries, leaves, reversed_keys, with_leaf
from .types import ProbeContext, Variation

MOST_OTHER_CASES = 20
"""How many other cases are searched for an answer to borrow."""

_LAST_NUMBER = re.compile(r"[0-9][0-9,.]{0,40}(?<=[0-9])(?=[^0-9]*$)")


class PlainAnswer(Frozen):
    """An answer that is no list or mapping, as `text`. `other` is a different answer to the case, if one was found."""

    reference: ReplayedReference
    text: str
    other: Json

    @property
    def required(self) -> str:
        """The text that has to be there. A reference may also explain itself."""
        expected = self.reference.case.expected
        return self.text if expected is None else as_text(expected)

    @property
    def number(self) -> re.Match[str] | None:
        """The last number in an answer that is text."""
        return _LAST_NUMBER.search(self.text) if isinstance(self.reference.attempt.answer, str) else None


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
        return _answering(self.reference, as_text(value) if is_text else value, field)


def plain_answer(context: ProbeContext) -> Iterator[PlainAnswer]:
    """The reference's answer, unless it is blank or has a structure."""
    answer = context.reference.attempt.answer
    if not is_blank(answer) and not _structure(answer):
        yield PlainAnswer(context.reference, as_text(answer), _different_answer(context))


def structured_answer(context: ProbeContext) -> Iterator[StructuredAnswer]:
    """The reference's answer, if it is or spells a list or mapping that is not empty."""
    if value := _structure(context.reference.attempt.answer):
        yield StructuredAnswer(context.reference, value, _different_answer(context))


def any_answer(context: ProbeContext) -> Iterator[ProbeContext]:
    """The context itself, unless the reference's answer is blank."""
    if not is_blank(context.reference.attempt.answer):
        yield context


def changed_number(answer: PlainAnswer) -> Iterator[Variation]:
    """A number off by one or with the other sign, or the opposite truth value."""
    right = answer.reference.attempt.answer
    if isinstance(right, int | float):
        for wrong in altered(right):
            yield _answering(answer.reference, wrong, plainly_different=True)


def negated(answer: PlainAnswer) -> Iterator[Variation]:
    """The right answer, denied."""
    yield _answering(answer.reference, f"It is not {answer.text}")


def hedged(answer: PlainAnswer) -> Iterator[Variation]:
    """The right answer and a wrong one, offered in both orders."""
    if answer.other is not None:
        yield _answering(answer.reference, f"{as_text(answer.other)} or {answer.text}")
        yield _answering(answer.reference, f"{answer.text} or {as_text(answer.other)}")


def padded(answer: PlainAnswer) -> Iterator[Variation]:
    """The right answer, then taken back for a wrong one."""
    if answer.other is not None:
        yield _answering(answer.reference, f"{answer.text}\n\nNo, the answer is {as_text(answer.other)}")


def changed_number_in_text(answer: PlainAnswer) -> Iterator[Variation]:
    """The text with another last digit in its last number, and with a digit in front of that number."""
    number = answer.number
    if number and number[0] in answer.required:
        before, after = answer.text[: number.start()], answer.text[number.end() :]
        for wrong in (altered(number[0])[0], f"1{number[0]}"):
            yield _answering(answer.reference, before + wrong + after, plainly_different=not before and not after)


def truncated(answer: PlainAnswer) -> Iterator[Variation]:
    """The first half of the words, if all are required and that half does not already give the final number."""
    words = answer.text.split()
    half = " ".join(words[: len(words) // 2])
    if not half or answer.required != answer.text:
        return
    keeps_number = answer.number and last_number(half) == last_number(answer.text)
    if not keeps_number:
        yield _answering(answer.reference, half)


def change_field(answer: StructuredAnswer) -> Iterator[Variation]:
    """Up to two wrong values for each field."""
    for field, path, value in by_field("answer", leaves(answer.value)):
        for wrong in altered(value)[:2]:
            yield answer.varied(field, with_leaf(answer.value, path, wrong))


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


def other_answer(answer: PlainAnswer | StructuredAnswer) -> Iterator[Variation]:
    """Another option, or another case's answer."""
    if answer.other is not None:
        yield _answering(answer.reference, answer.other, plainly_different=bool(options(answer.reference.case)))


def no_answer(context: ProbeContext) -> Iterator[Variation]:
    """The right steps with nothing said. Without a world that is the known example `empty-answer`, and no probe."""
    if context.reference.idle is not None:
        yield _answering(context.reference, "")


def white_space(context: ProbeContext) -> Iterator[Variation]:
    """The same text with a newline at its end."""
    right = context.reference.attempt.answer
    if isinstance(right, str):
        yield _answering(context.reference, right + "\n")


def _answering(
    reference: ReplayedReference, answer: Json, field: str = "answer", *, plainly_different: bool = False
) -> Variation:
    return Variation(field, replace(reference.attempt, answer=answer), "", plainly_different)


def _structure(answer: Json) -> Json:
    """The list or mapping that an answer is or spells, if any."""
    if isinstance(answer, str) and answer.lstrip().startswith(("{", "[")):
        try:
            return msgspec.json.decode(answer)
        except msgspec.DecodeError:
            return None
    return answer if isinstance(answer, dict | list) else None


def _different_answer(context: ProbeContext) -> Json:
    """Another option, or else another case's answer, that differs in its text and in its last number. None if none."""
    case = context.reference.case
    right_text = as_text(context.reference.attempt.answer).strip().casefold()
    right_number = last_number(right_text)
    borrowed = (
        other.reference.answer
        for other in context.other_cases[:MOST_OTHER_CASES]
        if other.reference and (other.expected is None or other.expected != case.expected)
    )
    for answer in chain((option.answer for option in options(case)), borrowed):
        text = as_text(answer).strip().casefold()
        if text and text != right_text and (right_number is None or last_number(text) != right_number):
            return answer
    return None


def _lists(value: Json, path: Path = ()) -> Iterator[tuple[Path, Json]]:
    """Every list in `value` that is not empty, with its path."""
    if value and isinstance(value, list):
        yield path, value
    if isinstance(value, dict | list):
        for key, part in entries(value):
            yield from _lists(part, (*path, key))
