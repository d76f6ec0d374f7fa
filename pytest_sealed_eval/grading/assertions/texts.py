"""Assertions on the answer's text."""

import json
import re
from collections.abc import Callable

from ...core.case import Assertion
from ...core.values import Json, encode, listed
from ..builtins import BUILTIN_VERIFIERS
from ..checks import WORDED
from ..replies import without_sources
from ..verifier import concluded, folded, quoted
from .types import Observation

_FORMS: dict[str | None, Callable[[str], str]] = {None: folded, "verbatim": str, "lowercase": str.lower}
_PLAIN_MARKS = str.maketrans(
    dict.fromkeys("\u2018\u2019\u02bc", "'") | dict.fromkeys("\u201c\u201d", '"') | dict.fromkeys("\u2010\u2011", "-")
)
_EMPHASIS = re.compile(r"\*{2,}|(?<!\w)\*|\*(?!\w)")
_JSON_ESCAPE = re.compile(r"\\(?:u[0-9a-f]{4}|.)")


def text_of(answer: Json) -> str:
    """Text as it is, null as nothing, and any other value as JSON without spaces."""
    if isinstance(answer, str):
        return answer
    return "" if answer is None else encode(answer).decode()


def unescaped_text_of(answer: Json) -> str:
    """As `text_of`, with JSON's escapes undone, so that line breaks and quotes hide nothing from a search."""
    if isinstance(answer, str):
        return answer
    return _JSON_ESCAPE.sub(lambda escape: json.loads(f'"{escape[0]}"'), text_of(answer))


def searched(assertion: Assertion, answer: Json) -> Json:
    """Where to look. A model's reasoning cannot supply what is required, but it can give away what is forbidden."""
    return answer if assertion.negated else concluded(answer, assertion.value)


def as_verifier(assertion: Assertion, answer: Json) -> Observation:
    """The verdict of the built-in verifier of the same name, with the value for `expected`."""
    verifier = BUILTIN_VERIFIERS[assertion.kind]
    if verifier.compare(answer, assertion.value):
        return True, ""
    if assertion.negated or not WORDED.get():
        return False, ""
    raise AssertionError(verifier.explain(answer, assertion.value))


def exact(assertion: Assertion, answer: Json) -> Observation:
    """The whole answer is the value."""
    if "compare" not in assertion.options:
        return as_verifier(assertion, answer)
    form = _FORMS[assertion.options["compare"]]
    return form(text_of(answer)) == form(text_of(assertion.value)), ""


def contains(assertion: Assertion, answer: Json) -> Observation:
    """Each of the texts is in the answer. Under `not-`, any: whoever forbids a list means each text in it."""
    return (contains_any if assertion.negated else contains_all)(assertion, answer)


def contains_all(assertion: Assertion, answer: Json) -> Observation:
    """Each of the texts is in the answer."""
    pairs = _comparable(assertion, answer)
    missing = [part for text, part in pairs if part not in text]
    if missing and len(pairs) > 1:
        return False, f"{quoted(missing[0])} is not in {quoted(without_sources(answer))}"
    return not missing, ""


def contains_any(assertion: Assertion, answer: Json) -> Observation:
    """One of the texts is in the answer."""
    return any(part in text for text, part in _comparable(assertion, answer)), ""


def starts_with(assertion: Assertion, answer: Json) -> Observation:
    """The answer starts with one of the texts."""
    return any(text.startswith(part) for text, part in _comparable(assertion, answer)), ""


def validate_expected(assertion: Assertion) -> None:
    """A built-in verifier raises `ValueError` for an unusable `expected`, whatever the answer."""
    if "compare" not in assertion.options:
        BUILTIN_VERIFIERS[assertion.kind].compare("", assertion.value)


def validate_parts(assertion: Assertion) -> None:
    """An empty text is in every answer."""
    parts = [part for _, part in _comparable(assertion, "")]
    if not parts or not all(parts):
        raise ValueError("it is empty, or holds an empty text")


def _comparable(assertion: Assertion, answer: Json) -> list[tuple[str, str]]:
    """The answer beside each of the assertion's texts. Typography does not hide words that are forbidden."""
    form = _FORMS[assertion.options.get("compare")]
    answer = answer if assertion.negated else without_sources(answer)
    text = text_of(answer) if "compare" in assertion.options else unescaped_text_of(searched(assertion, answer))
    text, parts = form(text), [form(text_of(part)) for part in listed(assertion.value)]
    if not assertion.negated or "compare" in assertion.options:
        return [(text, part) for part in parts]
    plain = form(_EMPHASIS.sub("", text.translate(_PLAIN_MARKS)))
    return [(plain, part.translate(_PLAIN_MARKS)) if _is_words(part) else (text, part) for part in parts]


def _is_words(part: str) -> bool:
    return any(map(str.isalpha, part)) and "*" not in part
