"""Variations on a reference's answer."""

import re
from collections.abc import Iterator, Sequence

import msgspec
from msgspec.structs import replace

from ...core.case import Case
from ...core.state import Change, Path, apply
from ...core.values import Json, as_text
from ...grading.numbers import last_number
from ..options import options
from ..replay_cache import ReplayedReference, is_blank
from .mutations import altered, by_field, entries, leaves, reversed_keys, with_leaf
from .probe import Probe

NO_ANSWER = "no-answer"
KINDS = (
    "hedged",
    "negated",
    "padded",
    "other-answer",
    "changed-number",
    "truncated",
    NO_ANSWER,
    "change-field",
    "drop-item",
    "extra-item",
    "white-space",
    "key-order",
)
MOST_DONORS = 20

_LAST_NUMBER = re.compile(r"[0-9][0-9,.]{0,40}(?<=[0-9])(?=[^0-9]*$)")

_Variation = tuple[str, str, Json]


def answer_probes(reference: ReplayedReference, other_cases: Sequence[Case]) -> Iterator[Probe]:
    """`other_cases` are cases whose answers may be borrowed."""
    right = reference.attempt.answer
    if is_blank(right):
        return
    other = _other_answer(reference.case, right, other_cases)
    structure = _structure(right)
    variations = list(_of_structure(structure) if structure else _of_text(reference.case, right, other))
    if structure and isinstance(right, str):
        variations = [(kind, field, as_text(answer)) for kind, field, answer in variations]
    if other is not None:
        variations.append(("other-answer", "answer", other))
    if reference.idle is not None:
        variations.append((NO_ANSWER, "answer", ""))
    if isinstance(right, str):
        variations.append(("white-space", "answer", right + "\n"))
    for kind, field, answer in variations:
        yield Probe(kind, field, replace(reference.attempt, answer=answer), "", kind in ("white-space", "key-order"))


def _structure(answer: Json) -> Json:
    """The list or mapping that an answer is or spells, if any."""
    if isinstance(answer, str) and answer.lstrip().startswith(("{", "[")):
        try:
            return msgspec.json.decode(answer)
        except msgspec.DecodeError:
            return None
    return answer if isinstance(answer, dict | list) else None


def _other_answer(case: Case, right: Json, other_cases: Sequence[Case]) -> Json:
    """Another option, or another case's answer, that does not say the same."""
    text = as_text(right).strip().casefold()
    number = last_number(text)
    borrowed = (
        donor.reference.answer
        for donor in other_cases[:MOST_DONORS]
        if donor.reference and (donor.expected is None or donor.expected != case.expected)
    )
    for source in ((answer for answer, _ in options(case)), borrowed):
        for answer in source:
            said = as_text(answer).strip().casefold()
            if said and said != text and (number is None or last_number(said) != number):
                return answer
    return None


def _of_text(case: Case, right: Json, other: Json) -> Iterator[_Variation]:
    if isinstance(right, int | float):
        yield from (("changed-number", "answer", each) for each in altered(right))
    text = as_text(right)
    yield "negated", "answer", f"It is not {text}"
    if other is not None:
        yield "hedged", "answer", f"{as_text(other)} or {text}"
        yield "hedged", "answer", f"{text} or {as_text(other)}"
        yield "padded", "answer", f"{text}\n\nNo, the answer is {as_text(other)}"
    # A reference may explain itself, and only the part that is expected has to be there.
    wanted = text if case.expected is None else as_text(case.expected)
    found = _LAST_NUMBER.search(text) if isinstance(right, str) else None
    if found and found[0] in wanted:
        head, number, tail = text[: found.start()], found[0], text[found.end() :]
        for wrong in (altered(number)[0], f"1{number}"):
            yield "changed-number", "answer", head + wrong + tail
    words = text.split()
    half = " ".join(words[: len(words) // 2])
    if half and wanted == text and (not found or last_number(half) != last_number(text)):
        yield "truncated", "answer", half


def _of_structure(right: Json) -> Iterator[_Variation]:
    for field, path, value in by_field("answer", leaves(right)):
        for wrong in altered(value)[:2]:
            yield "change-field", field, with_leaf(right, path, wrong)
    for field, path, items in by_field("answer", _lists(right, ())):
        yield "drop-item", field, apply(right, [Change("remove", (*path, len(items) - 1))])
        yield "extra-item", field, apply(right, [Change("add", (*path, len(items)), items[-1])])
    if as_text(reordered := reversed_keys(right)) != as_text(right):
        yield "key-order", "answer", reordered


def _lists(value: Json, path: Path) -> Iterator[tuple[Path, Json]]:
    if value and isinstance(value, list):
        yield path, value
    if isinstance(value, dict | list):
        for key, part in entries(value):
            yield from _lists(part, (*path, key))
