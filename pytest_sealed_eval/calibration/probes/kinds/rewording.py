"""The right answer in other ordinary words. The field of each variation names the form."""

import re
from collections.abc import Iterator
from decimal import Decimal
from types import MappingProxyType
from urllib.parse import urlsplit

from msgspec.structs import replace

from ....core.values import as_text
from ...options import options
from ..types import Variation
from .plain_answer import FEW_WORDS, PlainAnswer
from .written_number import WrittenNumber

_YEARS = range(1001, 2100)
_ASKS_FOR_NAME = re.compile(r"\b(?:zip|codes?|ids?|phone|pin|version|port|(?:what|which) year|number(?! of))\b", re.I)
_ASKS_FOR_AMOUNT = re.compile(r"\bhow m(?:any|uch)\b|\$", re.IGNORECASE)
_ASKS_FOR_COUNT = re.compile(r"\b(?:how many|number of)\b", re.IGNORECASE)

_IN_TEXT = (("sentence", "The answer is {}."), ("full-stop", "{}."), ("bold", "**{}**"))
_BOXED = ("boxed", "\\boxed{{{}}}")
_LATEX = ("latex", "${}$")
_FRAMES = MappingProxyType(
    {
        "number": (*_IN_TEXT, _BOXED, _LATEX),
        "option": (*_IN_TEXT, _BOXED),
        "phrase": _IN_TEXT,
        "math": (("sentence", "The answer is ${}$."), _BOXED, _LATEX),
    }
)


def reworded(answer: PlainAnswer) -> Iterator[Variation]:
    """The value spelt in other ways, and, if it stands alone, set in a sentence or in markup."""
    if not answer.is_required:
        return
    if answer.number and _is_name(answer.number, as_text(answer.reference.case.input)):
        answer = replace(answer, sort="phrase", number=None)
    for form, value in _spellings(answer):
        if value != answer.value:
            yield answer.with_value(value, form)
    is_sentence = answer.sort != "math" and (len(answer.value.split()) > FEW_WORDS or answer.value[-1] in ".!?")
    if answer.is_bare and not is_sentence:
        for form, frame in _FRAMES.get(answer.sort, ()):
            if "$" not in answer.value or "$" not in frame:
                yield answer.saying(frame.format(answer.value), form)


def _spellings(answer: PlainAnswer) -> Iterator[tuple[str, str]]:
    value = answer.value
    if answer.number:
        yield from _number_spellings(answer.number, as_text(answer.reference.case.input))
    elif answer.sort == "math":
        yield (
            "fraction",
            value.replace("\\dfrac", "\\frac") if "\\dfrac" in value else value.replace("\\frac", "\\dfrac"),
        )
        yield "spacing", re.sub(r" ?([,+=]) ?", r"\1", value)
    elif answer.sort == "url":
        yield from _url_spellings(value)
    elif answer.sort == "option" and len(letter := value.strip("()")) == 1 and letter.isalpha():
        if answer.is_bare:
            yield "brackets", f"({letter})" if letter == value else letter
            texts = [option.text for option in options(answer.reference.case) if option.answer == answer.text]
            yield from (("option-text", f"{letter}) {text}") for text in texts)
    elif answer.sort in ("option", "phrase") and value.replace(" ", "").isalpha():
        yield "letter-case", value.capitalize() if value.islower() else value.lower()


def _is_name(number: WrittenNumber, question: str) -> bool:
    """Whether the digits seem to be a year or an id, which nobody writes with commas or decimals."""
    if number.is_grouped or number.places or number.currency or _ASKS_FOR_AMOUNT.search(question):
        return False
    return int(number.value) in _YEARS or bool(_ASKS_FOR_NAME.search(question))


def _number_spellings(number: WrittenNumber, question: str) -> Iterator[tuple[str, str]]:
    value = number.value
    # A program may print a count as 2.0, but nobody writes 2.00.
    fewest_places = 1 if _ASKS_FOR_COUNT.search(question) and not number.currency else 2
    places = max(fewest_places, number.places + 1)
    has_needless_zero = number.places and format(value, "f").endswith("0")
    yield "decimals", number.write(value.normalize() if has_needless_zero else value + Decimal(0).scaleb(-places))
    yield "thousands", replace(number, is_grouped=not number.is_grouped).write(value)
    asks_for_money = "$" in question and "how much" in question.lower() and not number.unit
    if number.currency or asks_for_money:
        yield "currency", replace(number, currency="" if number.currency else "$").write(value)


def _url_spellings(address: str) -> Iterator[tuple[str, str]]:
    url = urlsplit(address)
    # A slash before a query is part of a route, and nobody adds or drops it in passing.
    if not url.query and "." not in url.path.rpartition("/")[2]:
        path = url.path.removesuffix("/") if url.path.endswith("/") else f"{url.path}/"
        yield "trailing-slash", url._replace(path=path).geturl()
    parameters = url.query.split("&")
    # Values of one name are a list, whose order may count.
    if len({each.partition("=")[0] for each in parameters}) == len(parameters):
        yield "query-order", url._replace(query="&".join(reversed(parameters))).geturl()
    yield "url-encoding", url._replace(query=url.query.replace("%20", "+")).geturl()
