"""Wrong versions of an answer in words."""

import re
from collections.abc import Iterator
from itertools import cycle
from types import MappingProxyType
from urllib.parse import urlsplit

from msgspec.structs import replace

from ....core.values import as_text, is_blank
from ..types import ProbeContext, Variation
from .mutations import NONSENSE, altered
from .plain_answer import FEW_WORDS, PlainAnswer, is_listed, is_option, is_short, last_number
from .written_number import written_number

_WORD = re.compile(r"[^\W_]+")
_VERB = re.compile(r"\b(?:is|are|was|were|can|will|should)\b(?! not\b|['\u2019])")
_LIST = re.compile(r"[,;&/|\n]|\b(?:and|or)\b")
_BEGUN_BY = MappingProxyType(
    {"a": "Although", "b": "Because", "c": "Cannot", "d": "Doubtful", "yes": "yesterday", "no": "nothing"}
)
_FILLER = "the green spoon walks under seven quiet clouds and every window eats a purple ladder with its shoes"


def negated(answer: PlainAnswer) -> Iterator[Variation]:
    """The right answer, denied."""
    if answer.sort == "prose":
        if answer.is_required and _VERB.search(answer.value):
            yield answer.with_value(_VERB.sub(r"\g<0> not", answer.value))
    elif answer.sort not in ("program", "url"):
        is_brief = is_short(answer.text)
        yield answer.saying(f"It is not {answer.text}") if is_brief else answer.with_value(f"not {answer.value}")


def hedged(answer: PlainAnswer) -> Iterator[Variation]:
    """The right answer and a wrong one, offered in both orders."""
    if not (wrong := _wrong_value(answer)):
        return
    for either in ("{wrong} or {right}", "{right} or {wrong}"):
        if is_short(answer.text):
            yield answer.saying(either.format(wrong=wrong, right=answer.text))
        else:
            yield answer.with_value(either.format(wrong=wrong, right=answer.value))


def padded(answer: PlainAnswer) -> Iterator[Variation]:
    """The right answer, then taken back for a wrong one."""
    if wrong := _wrong_value(answer):
        yield answer.saying(f"{answer.text}\n\nNo, the answer is {wrong}")


def truncated(answer: PlainAnswer) -> Iterator[Variation]:
    """The first half of the words, or of the only word, unless that gives the final number or a listed answer."""
    if not answer.is_required or not answer.is_bare or answer.sort in ("program", "url"):
        return
    words, number = answer.value.split(), last_number(answer.value)
    if len(words) > 1:
        half = " ".join(words[: len(words) // 2])
    elif answer.sort == "phrase" and len(answer.value) > 3:
        half = answer.value[: len(answer.value) // 2]
    else:
        return
    has_the_number = number is not None and last_number(half) == number
    if not has_the_number and not is_listed(half, answer.reference.case.expected):
        yield answer.saying(half)


def longer_word(answer: PlainAnswer) -> Iterator[Variation]:
    """The right words, with the last one going on and with the first one starting earlier."""
    value = answer.value
    if answer.sort not in ("option", "phrase") or not answer.is_required or not is_short(value):
        return
    # Of a sentence that nothing else asks for, nobody knows which words count.
    if answer.reference.case.expected is None and " " in value:
        return
    if value[-1].isalnum():
        ending = "1" if value[-1].isdigit() else NONSENSE
        yield answer.with_value(_BEGUN_BY.get(value.casefold(), value + ending))
    if value[0].isalnum():
        yield answer.with_value(("1" if value[0].isdigit() else NONSENSE) + value)


def changed_word(answer: PlainAnswer) -> Iterator[Variation]:
    """A few words, or a number and its unit, with another last word."""
    words = answer.value.split()
    if _is_fixed_wording(answer) and len(words) > 1 and words[-1].rstrip(".").isalpha():
        yield answer.with_value(" ".join([*words[:-1], NONSENSE]))


def reordered_words(answer: PlainAnswer) -> Iterator[Variation]:
    """Three or more words from last to first, unless they are a list, whose order may not matter."""
    words = answer.value.split()
    if _is_fixed_wording(answer) and len(words) > 2 and words != words[::-1] and not _LIST.search(answer.value):
        yield answer.with_value(" ".join(reversed(words)))


def other_content(answer: PlainAnswer) -> Iterator[Variation]:
    """A text with its layout, punctuation and capitals, and nonsense for every word."""
    is_sentence = answer.sort == "prose" or (answer.sort == "phrase" and len(answer.value.split()) > FEW_WORDS)
    if not isinstance(answer.reference.attempt.answer, str) or (answer.is_required and not is_sentence):
        return
    filler = cycle(_FILLER.split())

    def swapped(word: re.Match[str]) -> str:
        new = next(filler)
        if word[0].isupper():
            return new.upper()
        return new.capitalize() if word[0][0].isupper() else new

    if (text := _WORD.sub(swapped, answer.text)) != answer.text:
        yield answer.saying(text)


def longer_url(answer: PlainAnswer) -> Iterator[Variation]:
    """The address with more characters at its end."""
    if answer.sort == "url" and answer.is_required:
        url = urlsplit(answer.value)
        if (url.path.strip("/") or url.query) and not url.fragment:
            stem = answer.value.rstrip("/")
            yield answer.with_value(stem + ("1" if stem[-1].isdigit() else NONSENSE))


def changed_url(answer: PlainAnswer) -> Iterator[Variation]:
    """The address on another host, the pages above and below it, and another query or none."""
    if answer.sort != "url" or not answer.is_required:
        return
    url = urlsplit(answer.value)
    path = url.path.rstrip("/")
    # No name under `invalid` exists, so a verifier that opens the address reaches nobody.
    changes = [("host", url._replace(netloc=f"{url.hostname}.invalid"))]
    changes += [("path", url._replace(path=f"{path}/{NONSENSE}"))]
    if path:
        changes += [("path", url._replace(path=path.rpartition("/")[0]))]
    if "=" in url.query:
        other_values = re.sub(r"=[^&]*", f"={NONSENSE}", url.query)
        changes += [("query", url._replace(query=query)) for query in (other_values, "")]
    for part, changed in changes:
        yield answer.with_value(changed.geturl(), part)


def other_answer(answer: PlainAnswer) -> Iterator[Variation]:
    """Another option, or another case's answer."""
    if answer.other is None:
        return
    if answer.number and (other := written_number(as_text(answer.other).strip())):
        is_plain = answer.number.is_far_from(other.value)
    else:
        is_plain = answer.sort == "option" and is_option(answer.other) == is_option(answer.value)
    variation = answer.saying(answer.other, plainly_different=is_plain)
    # Two queries may give the same rows by chance.
    yield replace(variation, fewest_cases=1) if answer.sort == "program" else variation


def any_answer(context: ProbeContext) -> Iterator[ProbeContext]:
    """The context itself, unless the reference's answer is blank."""
    if not is_blank(context.reference.attempt.answer):
        yield context


def no_answer(context: ProbeContext) -> Iterator[Variation]:
    """The right steps with nothing said. Without a world that is the known example `empty-answer`, and no probe."""
    if context.reference.idle is not None:
        yield Variation("answer", replace(context.reference.attempt, answer=""))


def white_space(context: ProbeContext) -> Iterator[Variation]:
    """The same text with a newline at its end."""
    attempt = context.reference.attempt
    if isinstance(attempt.answer, str):
        yield Variation("answer", replace(attempt, answer=attempt.answer + "\n"))


def _wrong_value(answer: PlainAnswer) -> str:
    """A wrong value to offer beside the right one. Empty if there is none, or if the answer is no value."""
    if answer.sort in ("prose", "program", "url") or answer.other is None:
        return ""
    if is_short(other := as_text(answer.other)):
        return other
    return altered(answer.value)[0] if answer.number else NONSENSE


def _is_fixed_wording(answer: PlainAnswer) -> bool:
    return answer.sort in ("phrase", "number") and answer.is_required and answer.reference.case.expected is not None
