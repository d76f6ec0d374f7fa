"""The parts of a JSON value, and small wrong versions of it."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from ....core.states.changes import Change, apply
from ....core.text import one_line
from ....core.values import Json, JsonPath, encode

MOST_FIELDS = 50
"""How many fields of one answer or call are varied."""

NONSENSE = "xyz"
"""A word that is in no right answer."""

_LAST_DIGIT = re.compile(r"[0-9](?=[^0-9]*$)")


def leaves(value: Json, path: JsonPath = ()) -> Iterator[tuple[JsonPath, Json]]:
    """Every text, number, truth value and null in `value`, with its path."""
    if isinstance(value, dict | list):
        for key, part in entries(value):
            yield from leaves(part, (*path, key))
    else:
        yield path, value


def by_field(name: str, parts: Iterable[tuple[JsonPath, Json]]) -> list[tuple[str, JsonPath, Json]]:
    """One part for each field of `name`: the last, since a verifier that looks at only one looks at the first."""
    fields = {dotted((name, *path)): (path, value) for path, value in parts}
    return [(field, *part) for field, part in islice(fields.items(), MOST_FIELDS)]


def entries(value: dict[str, Json] | list[Json]) -> Iterable[tuple[str | int, Json]]:
    """The keys and values of a mapping, or the positions and items of a list."""
    return value.items() if isinstance(value, dict) else enumerate(value)


def altered(value: Json, siblings: Iterable[Json] = ()) -> list[Json]:
    """Values that could be mistaken for `value`, the most plausible first. `siblings` are seen in the same role."""
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, int | float):
        return [each for each in dict.fromkeys([value + 1, value - 1, -value]) if each != value]
    different = (each for each in siblings if each is not None and _folded(each) != _folded(value))
    sibling = list(islice(different, 1))
    if value is None:
        return sibling
    other_digit = _LAST_DIGIT.sub(lambda digit: "8" if digit[0] == "9" else str(int(digit[0]) + 1), value)
    return [each for each in dict.fromkeys([*sibling, other_digit, value + "x"]) if each != value]


def with_leaf(value: Json, path: JsonPath, leaf: Json) -> Json:
    """A copy of `value` with `leaf` at `path`."""
    return apply(value, [Change("replace", path, leaf)])


def reversed_keys(value: Json) -> Json:
    """An equal value in which every mapping has its keys in reverse."""
    if isinstance(value, dict):
        return {key: reversed_keys(value[key]) for key in reversed(value)}
    return [reversed_keys(each) for each in value] if isinstance(value, list) else value


def dotted(path: Iterable[str | int | None]) -> str:
    """A field's name, with `*` for any entry of a collection."""
    return ".".join(key if isinstance(key, str) else "*" for key in path)


def shown(value: Json) -> str:
    """`value` as JSON, cut to a short line."""
    return one_line(encode(value).decode(), 60)


def _folded(value: Json) -> Json:
    return value.strip().casefold() if isinstance(value, str) else value
