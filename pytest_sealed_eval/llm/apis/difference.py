"""Where two requests first differ, for a user who wonders why their replies were not shared."""

import json
from collections.abc import Callable
from itertools import zip_longest

from ...core.secrets.names import is_credential_field
from ...core.text import one_line, printable
from ...core.values import Json, JsonPath, encode
from .keys import HASHED, RequestKey

_ABSENT = object()
_CONTEXT = 20


def first_difference(one: RequestKey, other: RequestKey, hide: Callable[[str], str] = str) -> str | None:
    """One line such as `messages[0].content: "...at 12:01" against "...at 12:02"`. None if the keys are alike.

    `hide` takes secrets out of a text. It is applied before the text is cut, since half a secret cannot be found.
    """
    if one.digest == other.digest:
        return None
    path: JsonPath
    left: Json
    right: Json
    if one.address != other.address:
        path, left, right = ("address",), one.address, other.address
    elif one.headers != other.headers:
        path, left, right = ("headers",), one.headers, other.headers
    else:
        path, left, right = (), one.body, other.body
    while (step := _differing_step(left, right)) is not None:
        path, left, right = (*path, step), _child(left, step), _child(right, step)
    written_path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    where = one_line(hide(written_path.removeprefix(".")) or "body")
    is_hashed = any(isinstance(value, str) and HASHED in value for value in (left, right))
    if is_hashed or any(is_credential_field(str(step)) for step in path):
        return f"{where}: the values differ"
    if isinstance(left, dict) and isinstance(right, dict):
        return f"{where}: the same fields in another order"
    if isinstance(left, str) and isinstance(right, str):
        left, right = hide(left), hide(right)
        start = next((index for index, pair in enumerate(zip_longest(left, right)) if pair[0] != pair[1]), 0)
        return f"{where}: {_excerpt(left, start)} against {_excerpt(right, start)}"
    return f"{where}: {_summary(left, hide)} against {_summary(right, hide)}"


def _differing_step(left: Json, right: Json) -> str | int | None:
    steps: list[str] | range
    if isinstance(left, dict) and isinstance(right, dict):
        steps = list(left | right)
    elif isinstance(left, list) and isinstance(right, list):
        steps = range(max(len(left), len(right)))
    else:
        return None
    for step in steps:
        one, other = _child(left, step), _child(right, step)
        # Python's == would overlook the order of fields, and take 1 for true.
        if one is _ABSENT or other is _ABSENT or encode(one) != encode(other):
            return step
    return None


def _child(container: Json, step: str | int) -> Json:
    try:
        return container[step]
    except LookupError:
        return _ABSENT


def _excerpt(text: str, position: int) -> str:
    start, end = max(0, position - _CONTEXT), position + _CONTEXT
    excerpt = ("..." if start else "") + text[start:end] + ("..." if end < len(text) else "")
    return printable(json.dumps(excerpt, ensure_ascii=False))


def _summary(value: Json, hide: Callable[[str], str]) -> str:
    if value is _ABSENT:
        return "nothing"
    # Its fields are not shown, since one of them may be a credential.
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "a list"
    return _excerpt(hide(value), 0) if isinstance(value, str) else one_line(hide(json.dumps(value)))
