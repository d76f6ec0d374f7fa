"""The fields of a state that differ between two replays of one script, such as ids and clocks."""

from collections.abc import Iterator

from ..core.record import Record
from ..core.values import Json

Shape = tuple[str | None, ...]
"""A path into a state, with None for any entry of a collection."""

Volatile = frozenset[Shape]
"""The shapes at which two replays of one script differ."""


_KEYS = "\0keys"
"""Ends the shape of a mapping whose keys are volatile."""


def volatile_fields(first: Record, second: Record) -> Volatile:
    """Where two replays of one script differ."""
    if first.fault or second.fault:
        return frozenset()
    return frozenset((*_differences(first.before, second.before, ()), *_differences(first.after, second.after, ())))


def has_volatile_keys(shape: Shape, volatile: Volatile) -> bool:
    """Whether the mapping at `shape` is keyed by something that changes from replay to replay."""
    return (*shape, _KEYS) in volatile


def any_volatile_keys(volatile: Volatile) -> bool:
    """Whether any mapping is keyed by something that changes from replay to replay."""
    return any(shape[-1:] == (_KEYS,) for shape in volatile)


def without_volatile(state: Json, volatile: Volatile) -> Json:
    """`state` with its volatile values blanked and its volatile keys dropped, so that replays can be compared."""
    if not volatile:
        return state
    holders = {shape[:depth] for shape in volatile for depth in range(len(shape))}
    return _blanked(state, volatile, holders, ())


def _blanked(state: Json, volatile: Volatile, holders: set[Shape], shape: Shape) -> Json:
    if shape in volatile:
        return None
    if shape not in holders:
        return state
    if isinstance(state, dict):
        if not has_volatile_keys(shape, volatile):
            return {key: _blanked(value, volatile, holders, (*shape, key)) for key, value in state.items()}
        state = list(state.values())
    if isinstance(state, list):
        return [_blanked(entry, volatile, holders, (*shape, None)) for entry in state]
    return state


def _differences(one: Json, other: Json, shape: Shape) -> Iterator[Shape]:
    if one == other:
        return
    if isinstance(one, dict) and isinstance(other, dict):
        if one.keys() == other.keys():
            for key in one:
                yield from _differences(one[key], other[key], (*shape, key))
            return
        yield (*shape, _KEYS)
        one, other = list(one.values()), list(other.values())
    if isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        for pair in zip(one, other, strict=True):
            yield from _differences(pair[0], pair[1], (*shape, None))
    else:
        yield shape
