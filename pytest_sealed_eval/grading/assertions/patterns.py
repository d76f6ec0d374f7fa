"""Users' regular expressions, under a time limit. RE2 would need none, but has no lookarounds or backreferences."""

import re
from functools import lru_cache
from typing import Any

from ...core.case import Assertion
from ...core.values import Json
from ..verifier import quoted
from .texts import text_of, unescaped_text_of
from .types import Observation

SECONDS = 2.0
"""The processor time that one search may take."""

_SPACE = r"\t-\r \xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff"
_IN_A_CLASS = {r"\s": f"[{_SPACE}]", r"\S": f"[^{_SPACE}]"}
_OUTSIDE = _IN_A_CLASS | {".": r"[^\n\r\u2028\u2029]", "$": r"\Z", "[^]": "(?s:.)", "[]": "(?!)"}
_ESCAPE = r"\\(?:u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|c[A-Za-z]|k<\w+>|[1-9][0-9]*|.)"
_BACKREFERENCE = r"\\(?:k<(\w+)>|([1-9][0-9]*))"
_TOKEN = rf"(?s){_ESCAPE}|\[(?:\\.|[^\]\\])*\]|\{{\d+(?:,\d*)?\}}|."
_CLASS_TOKEN = rf"(?s){_ESCAPE}|--|."
_BEYOND_16_BITS = "[\U00010000-\U0010ffff]"


def matches(assertion: Assertion, answer: Json) -> Observation:
    """The pattern matches somewhere in the answer."""
    javascript = assertion.options.get("dialect") == "javascript"
    text = text_of(answer) if javascript else unescaped_text_of(answer)
    return search(assertion.value, text, javascript=javascript), ""


def validate_pattern(assertion: Assertion) -> None:
    """Raises `ValueError` for a pattern that is malformed, or that YAML or JSON has changed."""
    if "\b" in assertion.value:
        raise ValueError(r"in double quotes, \b is a backspace. Use single quotes, or write \\b")
    matches(assertion, "")


def search(pattern: str, text: str, *, javascript: bool) -> bool:
    """Raises `ValueError` for a malformed pattern, and `TimeoutError` for a search that takes too long."""
    try:
        return bool(_compiled(pattern, javascript).search(_code_units(text) if javascript else text, timeout=SECONDS))
    except TimeoutError:
        advice = "Rewrite it so that no text can match a repeated part in several ways"
        raise TimeoutError(f"the pattern {quoted(pattern)} took over {SECONDS:g} seconds. {advice}") from None


@lru_cache(maxsize=1024)
def _compiled(pattern: str, javascript: bool) -> Any:
    import regex

    try:
        if javascript:
            return regex.compile(
                "".join(map(_translated, re.findall(_TOKEN, _code_units(pattern)))), regex.ASCII | regex.V1
            )
        return regex.compile(pattern)
    except regex.error as error:
        raise ValueError(f"{quoted(pattern)} is no regular expression: {error}") from None


def _translated(token: str) -> str:
    """One token of a JavaScript pattern that has no flags, with the same meaning for `regex`."""
    if token in _OUTSIDE:
        return _OUTSIDE[token]
    if reference := re.fullmatch(_BACKREFERENCE, token):
        group = reference[1] or reference[2]
        return rf"(?({group})\g<{group}>)"  # A group that took no part stands for no text.
    if token.startswith("[") and len(token) > 1:
        members = re.findall(_CLASS_TOKEN, token[1:-1])
        return f"[{''.join(_IN_A_CLASS.get(each) or _character(each, '[&|~:') for each in members)}]"
    return _character(token, "{")


def _character(token: str, plain_in_javascript: str) -> str:
    if token == "--":
        return r"-\-"
    if token in plain_in_javascript:
        return f"\\{token}"
    if token.startswith(r"\c") and len(token) == 3:
        return chr(ord(token[2]) % 32)
    is_needless_escape = len(token) == 2 and token[1].isalpha() and token[1] not in "bBdDwWfnrtv"
    return token[1] if is_needless_escape else token


def _code_units(text: str) -> str:
    """JavaScript sees an emoji as two characters."""

    def pair(found: re.Match[str]) -> str:
        high, low = divmod(ord(found[0]) - 0x10000, 0x400)
        return chr(0xD800 + high) + chr(0xDC00 + low)

    return re.sub(_BEYOND_16_BITS, pair, text)
