"""Paths into a JSON value as people write them, such as `choices[0].text` or `turns.0.text`.

A number is a position in a list, from its end if negative. A key may itself hold dots or brackets. A path with no key,
such as `.`, names the whole value.
"""

import re
from collections.abc import Iterator

from .state import Path
from .text import one_line, some
from .values import Json, as_text

_SEPARATORS = ".[]"
_END_OF_KEY = re.compile(r"(?<=.)[.\[\]]|\Z", re.DOTALL)
_POSITION = re.compile(r"-?\d{1,9}")


def keys(path: str) -> list[str]:
    """The parts of `path` between its dots and brackets."""
    return re.findall(r"[^.\[\]]+", path)


def find(value: Json, path: str, *, whole_key_first: bool = True) -> tuple[Path, Json] | None:
    """The keys and positions that `path` stands for in `value`, and what is there. None if there is nothing.

    Where a mapping has both the key `a.b` and an `a` that holds `b`, `whole_key_first` chooses the former, as befits
    the name of a column.
    """
    if whole_key_first and isinstance(value, dict) and path in value:
        return (path,), value[path]
    if not path.strip(_SEPARATORS):
        return (), value
    for key, rest in _first_steps(value, path):
        if rest is None:
            return (key,), value[key]
        if found := find(value[key], rest, whole_key_first=whole_key_first):
            inner_keys, part = found
            return (key, *inner_keys), part
    if path[0] in _SEPARATORS:
        return find(value, path[1:], whole_key_first=whole_key_first)
    return None


def follow(value: Json, path: str) -> Json:
    """The part of `value` at `path`, with nested keys tried first. A `LookupError` says what is there instead."""
    if found := find(value, path, whole_key_first=False):
        return found[1]
    for key in keys(path):
        if not (found := find(value, key)):
            break
        value = found[1]
    raise LookupError(_missing(key, value))


def _first_steps(value: Json, path: str) -> Iterator[tuple[str | int, str | None]]:
    """Each key or position of `value` that `path` starts with, shortest first, and the rest of the path if any."""
    for end in _END_OF_KEY.finditer(path):
        key = path[: end.start()]
        rest = None if path[end.start() :] in ("", "]") else path[end.end() :]
        if isinstance(value, dict) and key in value:
            yield key, rest
        elif isinstance(value, list) and _POSITION.fullmatch(key) and -len(value) <= int(key) < len(value):
            yield int(key) % len(value), rest


def _missing(key: str, holder: Json) -> str:
    if isinstance(holder, dict):
        return f"there is no {key!r}, only {some(list(holder)) or 'an empty object'}"
    if isinstance(holder, list):
        return f"there is no {key!r} in a list of {len(holder)}"
    return f"there is no {key!r} in {'a text' if isinstance(holder, str) else one_line(as_text(holder))}"
