"""Users' regular expressions, under a time limit. RE2 would need none, but has no lookarounds or backreferences."""

import json
import re
from functools import lru_cache
from typing import Any, Literal

from ...core.case import Assertion
from ...core.values import Json
from ..replies import without_sources
from ..verifier import quoted
from .texts import text_of, unescaped_text_of
from .types import Observation

SECONDS = 2.0
"""The processor time that one search may take."""

Dialect = Literal["python", "javascript", "json_schema"]
"""That of JSON Schema is JavaScript's with the flag `u`."""

_SPACE = r"\t-\r \xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff"
_IN_A_CLASS = {r"\s": f"[{_SPACE}]", r"\S": f"[^{_SPACE}]", r"\d": "[0-9]", r"\D": "[^0-9]"}
_IN_A_CLASS |= {r"\w": "[0-9A-Z_a-z]", r"\W": "[^0-9A-Z_a-z]"}
_BOUNDARY = "(?(?<=[0-9A-Z_a-z])(?![0-9A-Z_a-z])|(?=[0-9A-Z_a-z]))"
_OUTSIDE = _IN_A_CLASS | {".": r"[^\n\r\u2028\u2029]", "$": r"\Z", "[^]": "(?s:.)", "[]": "(?!)"}
_OUTSIDE |= {r"\b": _BOUNDARY, r"\B": f"(?!{_BOUNDARY})"}
_ESCAPE = r"\\(?:u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|c[A-Za-z]|k<\w+>|[1-9][0-9]*|.)"
_BACKREFERENCE = r"\\(?:k<(\w+)>|([1-9][0-9]*))"
_UNICODE_ESCAPE = r"\\[pP]\{[\w=]+\}|\\u\{[0-9a-fA-F]+\}|(?i:\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})"
_TOKEN = rf"{_ESCAPE}|\[(?:\\.|[^\]\\])*\]|\{{\d+(?:,\d*)?\}}|."
_CLASS_TOKEN = rf"{_ESCAPE}|--|."
_BEYOND_16_BITS = "[\U00010000-\U0010ffff]"


def matches(assertion: Assertion, answer: Json) -> Observation:
    """The pattern matches somewhere in the answer."""
    dialect = assertion.options.get("dialect", "python")
    answer = answer if assertion.negated else without_sources(answer)
    text = text_of(answer) if dialect == "javascript" else unescaped_text_of(answer)
    return search(assertion.value, text, dialect), ""


def validate_pattern(assertion: Assertion) -> None:
    """Raises `ValueError` for a pattern that is malformed, or that YAML or JSON has changed."""
    if "\b" in assertion.value:
        raise ValueError(r"in double quotes, \b is a backspace. Use single quotes, or write \\b")
    matches(assertion, "")


def search(pattern: str, text: str, dialect: Dialect) -> bool:
    """Raises `ValueError` for a malformed pattern, and `TimeoutError` for a search that takes too long."""
    try:
        return bool(_compiled(pattern, dialect).search(_characters(text, dialect), timeout=SECONDS))
    except TimeoutError:
        advice = "Rewrite it so that no text can match a repeated part in several ways"
        raise TimeoutError(f"the pattern {quoted(pattern)} took over {SECONDS:g} seconds. {advice}") from None


@lru_cache(maxsize=1024)
def _compiled(pattern: str, dialect: Dialect) -> Any:
    import regex

    try:
        if dialect == "python":
            return regex.compile(pattern)
        tokens = _split(_characters(pattern, dialect), _TOKEN, dialect)
        return regex.compile("".join(_translated(token, dialect) for token in tokens), regex.V1)
    except regex.error as error:
        raise ValueError(f"{quoted(pattern)} is no regular expression: {error}") from None


def _split(pattern: str, token: str, dialect: Dialect) -> list[str]:
    return re.findall(f"{_UNICODE_ESCAPE}|{token}" if dialect == "json_schema" else token, pattern, re.DOTALL)


def _translated(token: str, dialect: Dialect) -> str:
    """One token of a JavaScript pattern, with the same meaning for `regex`."""
    if token in _OUTSIDE:
        return _OUTSIDE[token]
    if reference := re.fullmatch(_BACKREFERENCE, token):
        group = reference[1] or reference[2]
        return rf"(?({group})\g<{group}>)"  # A group that took no part stands for no text.
    if token.startswith("[") and len(token) > 1:
        members = _split(token[1:-1], _CLASS_TOKEN, dialect)
        return f"[{''.join(_IN_A_CLASS.get(each) or _character(each, '[&|~:') for each in members)}]"
    return _character(token, "{")


def _character(token: str, plain_in_javascript: str) -> str:
    if token == "--":
        return r"-\-"
    if token in plain_in_javascript:
        return f"\\{token}"
    if token.startswith(r"\u{"):
        return rf"\U{token[3:-1]:0>8}"
    if token.count(r"\u") == 2:
        return str(json.loads(f'"{token}"'))  # The halves of one character.
    if token.startswith(r"\c") and len(token) == 3:
        return chr(ord(token[2]) % 32)
    is_needless_escape = len(token) == 2 and token[1].isalpha() and token[1] not in "bfnrtv"
    return token[1] if is_needless_escape else token


def _characters(text: str, dialect: Dialect) -> str:
    """JavaScript with no flags sees an emoji as two characters."""

    def pair(found: re.Match[str]) -> str:
        high, low = divmod(ord(found[0]) - 0x10000, 0x400)
        return chr(0xD800 + high) + chr(0xDC00 + low)

    return re.sub(_BEYOND_16_BITS, pair, text) if dialect == "javascript" else text
