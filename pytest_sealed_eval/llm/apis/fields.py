"""Reading JSON of any shape: what is missing, or has another type, counts as absent."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

import msgspec

from ...core.values import Json
from .types import JsonObject

_MOST_TOKENS = 10**12


def at(value: Json, *path: str | int) -> Json:
    """What the keys and indexes lead to, or None."""
    for step in path:
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and isinstance(step, int) and step < len(value):
            value = value[step]
        else:
            return None
    return value


def text_at(value: Json, *path: str | int) -> str | None:
    """The text there, unless it is empty."""
    found = at(value, *path)
    return found if isinstance(found, str) and found else None


def kind_of(value: Json) -> str:
    """An object's `type`, or empty text."""
    return text_at(value, "type") or ""


def count_at(value: Json, *path: str | int) -> int | None:
    """The whole number there, if it can be a count."""
    found = at(value, *path)
    return found if type(found) is int and 0 <= found < _MOST_TOKENS else None


def object_at(value: Json, *path: str | int) -> JsonObject:
    """The object there, or an empty one."""
    found = at(value, *path)
    return found if isinstance(found, dict) else {}


def objects_at(value: Json, *path: str | int) -> list[JsonObject]:
    """The objects in the list there."""
    found = at(value, *path)
    return [each for each in found if isinstance(each, dict)] if isinstance(found, list) else []


def numbered_objects(value: JsonObject, key: str) -> Iterator[tuple[int, JsonObject]]:
    """The objects in the list under `key`, each with its index."""
    if isinstance(found := value.get(key), list):
        yield from ((index, each) for index, each in enumerate(found) if isinstance(each, dict))


def arguments_of(written: Json) -> Json:
    """A tool call's arguments, which servers give as JSON text or as an object. Other text stays as it is."""
    if written is None or written == "":
        return {}
    try:
        return msgspec.json.decode(written) if isinstance(written, str) else written
    except (ValueError, RecursionError):
        return written


def content_of(content: Json) -> Json:
    """A tool's result. Parts that are all text are joined, so that it reads the same in every API."""
    if isinstance(content, list) and content and all(at(part, "type") in ("text", "input_text") for part in content):
        return "".join(text_at(part, "text") or "" for part in content)
    return content


def name_after(folder: str, path: str) -> str | None:
    """The name that follows `folder` in an address's path, up to a slash or a final `:method`."""
    found = re.search(f".*/{folder}/([^/]+?)(?:/|:\\w+$)", unquote(path))
    return found[1] if found else None


def is_address(value: Json) -> bool:
    """Whether it names something that the provider will fetch, as opposed to holding the data itself."""
    return isinstance(value, str) and not value.startswith("data:")
