"""Paths into a JSON value as people write them, such as `choices[0].text`."""

import re

from .text import one_line, some
from .values import Json, as_text


def keys(path: str) -> list[str]:
    return re.findall(r"[^.\[\]]+", path)


def follow(value: Json, path: str) -> Json:
    """The part of `value` at `path`. A `LookupError` says what is there instead."""
    for key in keys(path):
        if isinstance(value, dict) and key in value:
            value = value[key]
        elif isinstance(value, list) and re.fullmatch("-?[0-9]+", key) and -len(value) <= int(key) < len(value):
            value = value[int(key)]
        elif isinstance(value, dict):
            raise LookupError(f"there is no {key!r}, only {some(list(value)) or 'an empty object'}")
        else:
            found = "a text" if isinstance(value, str) else f"a list of {len(value)}" if isinstance(value, list) else ""
            raise LookupError(f"there is no {key!r} in {found or one_line(as_text(value))}")
    return value
