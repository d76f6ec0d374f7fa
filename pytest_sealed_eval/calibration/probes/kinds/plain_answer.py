"""An answer that is no list or mapping: the value that it states, and what sort of value that is."""

import re
from collections.abc import Iterator
from fractions import Fraction
from itertools import chain
from typing import Literal

import msgspec
from msgspec.structs import replace

from ....core.case import Case
from ....core.values import Frozen, Json, as_text, is_blank
from ...options import options
from ...replay_cache import ReplayedReference
from ..types import ProbeContext, Variation
from .mutations import leaves
from .programs import is_program
from .written_number import WrittenNumber, written_number

Sort = Literal["number", "option", "url", "math", "phrase", "prose", "program"]

MOST_OTHER_CASES = 20
"""How many other cases are searched for an answer to borrow."""

MOST_WORDS = 12
"""A text of more words is prose."""

FEW_WORDS = 4
"""A text of more words may be a sentence."""

_OPTION = re.compile(r"\(?[a-j]\)?|yes|no|true|false", re.IGNORECASE)
_URL = re.compile(r"https?://[\w.:-]+(?:[/?#]\S*)?")
_MATH = re.compile(r"(?<!:)\\[a-z]{2}|.\^|^-?\d+/\d+$|^(?!.*[A-Za-z]{3})(?=.*\d)(?:[(\[].*,|.+[+=]|.*\d[a-z] ?-)")
_RESULT = re.compile(r"\\boxed\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})+)\}|(?:#### |^A(?:nswer)?: )(\S+)\s*\Z", re.M)
_NUMBER = re.compile(r"([0-9]{1,50}(?:\.[0-9]{1,50})?)(?:(?:/|\}\{)([1-9][0-9]{0,50}))?")


class PlainAnswer(Frozen):
    """A reference's answer as `text`, and the `value` in it that answers the case, which may be all of it.

    `other` is a different answer to the case, if one was found.
    """

    reference: ReplayedReference
    text: str
    value: str
    sort: Sort
    number: WrittenNumber | None
    other: Json
    is_required: bool
    """The value has to be there. Otherwise the reference is one of many right answers, as far as anyone can tell."""
    is_decisive: bool
    """No other value can be right."""

    @property
    def is_bare(self) -> bool:
        """Whether the answer is its value and nothing else."""
        return self.value == self.text.strip()

    def saying(self, answer: Json, field: str = "answer", *, plainly_different: bool = False) -> Variation:
        """The reference with another answer."""
        attempt = replace(self.reference.attempt, answer=answer)
        return Variation(field, attempt, plainly_different=plainly_different and self.is_decisive)

    def with_value(self, value: str, field: str = "answer", *, plainly_different: bool = False) -> Variation:
        """The reference with another value, wherever its text gives the right one."""
        if self.is_bare:
            text = self.text.replace(self.value, value)
        else:
            text = _as_token(self.value).sub(lambda _: value, self.text)
        return self.saying(text, field, plainly_different=plainly_different)


def plain_answer(context: ProbeContext) -> Iterator[PlainAnswer]:
    """The reference's answer, unless it is blank or has a structure."""
    reference = context.reference
    if is_blank(reference.attempt.answer) or structure(reference.attempt.answer):
        return
    case, text = reference.case, as_text(reference.attempt.answer)
    whole = text.strip()
    is_code = is_program(text)
    stated = "" if is_code else _stated_value(whole, case.expected)
    value = stated or whole
    number = written_number(value)
    sort = "program" if is_code else _sort(value, case)
    is_required = bool(stated) or case.expected is None or as_text(case.expected).strip() == whole
    if sort == "phrase" and not is_required and reference.idle is None and len(value.split()) > FEW_WORDS:
        sort = "prose"
    is_one_of_several = isinstance(case.expected, dict | list) and value != whole
    is_decisive = is_required and not is_one_of_several and not (case.expected is None and case.assertions)
    yield PlainAnswer(reference, text, value, sort, number, different_answer(context), is_required, is_decisive)


def is_short(text: str) -> bool:
    """Whether a text can be a value, and is no prose."""
    return len(text.split(maxsplit=MOST_WORDS)) <= MOST_WORDS and len(text) < 500 and text.strip().count("\n") < 2


def is_option(answer: Json) -> bool:
    """Whether an answer is a letter, yes, no or a truth value."""
    return bool(_OPTION.fullmatch(as_text(answer).strip()))


def is_listed(text: str, expected: Json) -> bool:
    """Whether `expected` has the text in a list, which may be one of right answers."""
    listed = (leaf for path, leaf in leaves(expected) if path and isinstance(path[-1], int))
    return any(as_text(leaf).strip().casefold() == text.casefold() for leaf in listed)


def structure(answer: Json) -> Json:
    """The list or mapping that an answer is or spells, if any."""
    if isinstance(answer, str) and answer.lstrip().startswith(("{", "[")):
        try:
            return msgspec.json.decode(answer)
        except msgspec.DecodeError:
            return None
    return answer if isinstance(answer, dict | list) else None


def different_answer(context: ProbeContext) -> Json:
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
        differs = text != right_text and (right_number is None or last_number(text) != right_number)
        if text and differs and not is_listed(text, case.expected):
            return answer
    return None


def last_number(text: str) -> Fraction | None:
    """The size of the last number or fraction in a text, if it has one."""
    found = _NUMBER.findall(text.replace(",", ""))
    if not found:
        return None
    numerator, denominator = found[-1]
    return Fraction(numerator) / int(denominator or 1)


def _stated_value(text: str, expected: Json) -> str:
    """The part of the text that `expected` asks for, or the marked result of a worked solution. Empty if none."""
    if expected is None or (isinstance(expected, str) and expected.strip() == text):
        results = _RESULT.findall(text)
        return "".join(results[-1]).strip() if results else ""
    if isinstance(expected, dict) and not is_short(text):
        # In prose, the words and numbers of a set of rules turn up by chance.
        return ""
    wanted = (as_text(leaf).strip() for _, leaf in leaves(expected) if leaf is not None)
    for value in sorted(filter(is_short, filter(None, wanted)), key=len, reverse=True):
        if value.casefold() == text.casefold():
            return text
        if value.casefold() in text.casefold() and (found := _as_token(value).search(text)):
            return found[0]
    return ""


def _as_token(value: str) -> re.Pattern[str]:
    """Matches the value outside longer words and numbers. A letter must keep its case, since `a` is a word."""
    flags = re.IGNORECASE if len(value) > 1 else re.NOFLAG
    return re.compile(rf"(?<!\w)(?<!\d[.,]){re.escape(value)}(?!\w|[.,]\d)", flags)


def _sort(value: str, case: Case) -> Sort:
    if written_number(value):
        return "number"
    if options(case) or is_option(value):
        return "option"
    if _URL.fullmatch(value):
        return "url"
    if not is_short(value):
        return "prose"
    return "math" if _MATH.search(value) else "phrase"
