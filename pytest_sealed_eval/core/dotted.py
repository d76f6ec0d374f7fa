"""Paths into a JSON value as people write them, such as `choices[0].text` or `turns.0.text`.

A number is a position in a list, from its end if negative. A key may itself hold dots or brackets. A path with no key,
such as `.`, names the whole value.
"""

import re
from collections.abc import Callable, Iterator

from .text import one_line, some
from .values import Json, JsonPath, as_text

_DOTS = "."
_DOTS_AND_BRACKETS = ".[]"
_POSITION = re.compile(r"-?\d{1,9}")


def keys(path: str) -> list[str]:
    """The parts of `path` between its dots and brackets."""
    return re.findall(r"[^.\[\]]+", path)


def find(value: Json, path: str) -> tuple[JsonPath, Json] | None:
    """The keys and positions that `path` stands for in `value`, and what is there. None if there is nothing.

    This is for the names of columns, so a key that is spelt `a.b` or `a[0]` wins over what an `a` holds.
    """
    found = _search(value, path, _DOTS, whole_key_first=True)
    if not found and "[" in path:
        found = _search(value, path, _DOTS_AND_BRACKETS, whole_key_first=True)
    return found


def get(value: Json, path: str) -> Json:
    """Like `follow`, with None for a part that is not there."""
    found = _search(value, path, _DOTS_AND_BRACKETS, whole_key_first=False)
    return found[1] if found else None


def follow(value: Json, path: str) -> Json:
    """The part of `value` at `path`, with nested keys tried first. A `LookupError` says what is there instead."""
    if isinstance(value, dict) and path.isidentifier() and path in value:
        return value[path]
    if found := _search(value, path, _DOTS_AND_BRACKETS, whole_key_first=False):
        return found[1]
    for key in keys(path):
        if not (found := find(value, key)):
            break
        value = found[1]
    raise LookupError(_missing(key, value))


def _search(value: Json, path: str, separators: str, whole_key_first: bool) -> tuple[JsonPath, Json] | None:
    if whole_key_first and isinstance(value, dict) and path in value:
        return (path,), value[path]
    if not path.strip(separators):
        return (), value
    for key, rest in _first_steps(value, path, separators):
        if rest is None:
            return (key,), value[key]
        if found := _search(value[key], rest, separators, whole_key_first):
            inner_keys, part = found
            return (key, *inner_keys), part
    if path[0] in separators:
        return _search(value, path[1:], separators, whole_key_first)
    return None


def _first_steps(value: Json, path: str, separators: str) -> Iterator[tuple[str | int, str | None]]:
    """Each key or position of `value` that `path` starts with, shortest first, and the rest of the path if any."""
    ends = [at for at, sign in enumerate(path) if sign in separators and at > 0]
    for end in (*ends, len(path)):
        key = path[:end]
        rest = None if path[end:] in ("", "]") else path[end + 1 :]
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


def written_path(path: JsonPath, quote: Callable[[str | int], str]) -> str:
    """A path as in `rows[0].name`. `quote` writes each position, and each key that is no plain name."""
    parts = (f".{key}" if isinstance(key, str) and key.isidentifier() else f"[{quote(key)}]" for key in path)
    return "".join(parts).removeprefix(".")
