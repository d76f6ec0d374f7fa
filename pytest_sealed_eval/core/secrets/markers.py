"""The markers that stand in place of secrets, and swapping text within any value.

`[$NAME]` stands for a variable's value, `[$NAME:url]` for one of its forms, `[$NAME[0:20]]` for a piece, and
`[$secret-...]` for a secret that is known only by its shape.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from ..record import Record
from ..values import Json

T = TypeVar("T")

BY_SHAPE = "secret-"
MARKER = re.compile(r"\[\$([\w:#.-]++(?:\[\d++:\d++\])?'*+)\]")
GRADED = ("answer", "transcript", "steps", "before", "after")
"""The parts of a record that checks see."""


def reveal(record: Record, secrets: Mapping[str, str]) -> Record:
    """The record as it happened, given what is `behind` it."""

    def put_back(text: str, key: str) -> str:
        return MARKER.sub(lambda found: secrets.get(found[0], found[0]), text)

    return replace(record, **{part: map_text(getattr(record, part), put_back) for part in GRADED})


def found_by_shape(secrets: Mapping[str, str]) -> dict[str, str]:
    """Those of the secrets `behind` a record that no variable holds, and that may well be ordinary text."""
    return {marker: value for marker, value in secrets.items() if marker.startswith(f"[${BY_SHAPE}")}


def has_marker(text: str) -> bool:
    """Whether a secret seems to have been taken out of some text."""
    return bool(MARKER.search(text))


def marker_for(name: str) -> str:
    """The marker with this name."""
    return f"[${name}]"


def with_markers(text: str, spans: Iterable[tuple[int, int, str]], marker: Callable[[str], str]) -> str:
    """Text with a marker for each (start, end, name). Of spans that overlap, the first and longest is taken."""
    parts, reached = [], 0
    for start, end, name in sorted(spans, key=lambda span: (span[0], -span[1])):
        if start >= reached:
            parts += [text[reached:start], marker(name)]
            reached = end
    return "".join([*parts, text[reached:]])


def substitute(value: T, texts: Iterable[str], replacement: Callable[[str], str]) -> T:
    """A copy with each occurrence of the `texts` replaced, the longest first."""
    pattern = re.compile("|".join(map(re.escape, sorted(texts, key=len, reverse=True))))
    return map_text(value, lambda text, key: pattern.sub(lambda found: replacement(found[0]), text))


def map_text(value: T, change: Callable[[str, str], str]) -> T:
    """A copy with each text changed. `change` also gets the key under which a mapping holds the text, or ""."""

    def walk(part: Json, key: Json = "") -> Json:
        match part:
            case str():
                return change(part, str(key))
            case list() | tuple():
                return type(part)(map(walk, part))
            case dict():
                return {walk(key): walk(item, key) for key, item in part.items()}
            case msgspec.Struct():
                return type(part)(**{name: walk(item) for name, item in msgspec.structs.asdict(part).items()})
        return part

    result: T = walk(value)
    return result
