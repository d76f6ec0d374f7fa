"""Changes between two states of a world."""

from collections.abc import Iterable, Iterator
from typing import Literal

from .values import Frozen, Json, plain

Path = tuple[str | int, ...]


class Change(Frozen):
    """One edit of a state, as in JSON Patch but with the path as a list. `was` is there for people to read."""

    op: Literal["add", "remove", "replace"]
    path: Path
    value: Json = None
    was: Json = None


def diff(old: Json, new: Json, path: Path = ()) -> Iterator[Change]:
    """The changes that, applied in order, turn `old` into `new`."""
    if old == new:
        return
    if isinstance(old, dict) and isinstance(new, dict):
        yield from (Change("remove", (*path, key), was=old[key]) for key in old if key not in new)
        for key, value in new.items():
            yield from diff(old[key], value, (*path, key)) if key in old else [Change("add", (*path, key), value)]
    elif isinstance(old, list) and isinstance(new, list):
        yield from _diff_lists(old, new, path)
    else:
        yield Change("replace", path, new, old)


def _diff_lists(old: list[Json], new: list[Json], path: Path) -> Iterator[Change]:
    # The common end is set aside, so that one inserted or deleted entry is one change.
    old_end, new_end = len(old), len(new)
    while old_end and new_end and old[old_end - 1] == new[new_end - 1]:
        old_end, new_end = old_end - 1, new_end - 1
    shared = min(old_end, new_end)
    for index in range(shared):
        yield from diff(old[index], new[index], (*path, index))
    yield from (Change("remove", (*path, shared), was=old[index]) for index in range(shared, old_end))
    yield from (Change("add", (*path, index), new[index]) for index in range(shared, new_end))


def apply(state: Json, changes: Iterable[Change]) -> Json:
    """A copy of `state` with the changes made. Raises `LookupError` or `TypeError` if a path does not fit it."""
    root = {"": plain(state)}
    for change in changes:
        *parents, last = ("", *change.path)
        holder: Json = root
        for key in parents:
            holder = holder[key]
        if change.op == "remove":
            del holder[last]
        elif change.op == "add" and isinstance(holder, list) and isinstance(last, int):
            holder.insert(last, plain(change.value))
        else:
            holder[last] = plain(change.value)
    return root[""]
