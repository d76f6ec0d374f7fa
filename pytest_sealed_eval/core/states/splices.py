"""The exact difference between two states, for machines.

A `Change` is for checks and people, and so overlooks the order of keys, and 1 against 1.0 or true. A `Splice` does not.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import compress
from operator import is_not
from typing import Annotated

import msgspec

from ..values import Frozen, Json, JsonPath, encode
from .changes import StateCopy

_Opcode = tuple[str, int, int, int, int]
"""As `SequenceMatcher.get_opcodes` gives them."""


class Splice(Frozen):
    """In the list or mapping at `path`, the entries `put` take the place of `drop` entries from position `at`."""

    path: JsonPath
    at: int
    drop: int
    put: dict[str, Json] | list[Json]


class PackedState(Frozen):
    """A large state, as the digest of a starting state and the splices that lead from there."""

    digest: Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{32}\Z")]
    splices: tuple[Splice, ...] = ()


def can_splice(old: Json, new: Json) -> bool:
    """Whether both are lists, or both mappings."""
    return type(old) is type(new) and isinstance(old, dict | list)


def splices_between(old: Json, new: Json, path: JsonPath = ()) -> Iterator[Splice]:
    """The splices that, made in order, give `old` the very bytes of `new`. The two must pass `can_splice`."""
    if old is new:
        return
    if isinstance(new, dict):
        yield from _mapping_splices(old, new, path)
    else:
        yield from _list_splices(old, new, path)


def _mapping_splices(old: dict[str, Json], new: dict[str, Json], path: JsonPath) -> Iterator[Splice]:
    keys, values, old_values = list(new), list(new.values()), list(old.values())
    blocks = _blocks(list(old), keys)
    # All that goes is dropped first, since a key that moves cannot be in two places meanwhile.
    for kind, old_start, old_stop, _, _ in reversed(blocks):
        if kind in ("delete", "replace"):
            yield Splice(path, old_start, old_stop - old_start, {})
    for kind, old_start, old_stop, start, stop in blocks:
        if kind in ("insert", "replace"):
            yield Splice(path, start, 0, {key: new[key] for key in keys[start:stop]})
        elif kind == "equal":
            unshared = map(is_not, old_values[old_start:old_stop], values[start:stop])
            for position in compress(range(start, stop), unshared):
                key = keys[position]
                yield from _entry_splices(old[key], new[key], key, Splice(path, position, 1, {key: new[key]}))


def _list_splices(old: list[Json], new: list[Json], path: JsonPath) -> Iterator[Splice]:
    stayed_in_place = len(old) == len(new) and sum(map(is_not, old, new)) <= 2 + len(old) // 8
    blocks: Sequence[_Opcode] = [("replace", 0, len(old), 0, len(new))]
    if not stayed_in_place:
        blocks = _blocks(list(map(encode, old)), list(map(encode, new)))
    for kind, old_start, old_stop, start, stop in blocks:
        if old_stop - old_start != stop - start:
            yield Splice(path, start, old_stop - old_start, new[start:stop])
        elif kind != "equal":
            for position, was in enumerate(old[old_start:old_stop], start):
                if was is not new[position]:
                    yield from _entry_splices(was, new[position], position, Splice(path, position, 1, [new[position]]))


def _entry_splices(old: Json, new: Json, key: str | int, replacement: Splice) -> Iterable[Splice]:
    """Nothing if an entry is the same, the splices inside it if there can be any, and else its `replacement`."""
    if old == new and encode(old) == encode(new):
        return ()
    return splices_between(old, new, (*replacement.path, key)) if can_splice(old, new) else (replacement,)


def _blocks(old: Sequence[Hashable], new: Sequence[Hashable]) -> Sequence[_Opcode]:
    if old == new:
        return [("equal", 0, len(old), 0, len(new))]
    from difflib import SequenceMatcher

    return SequenceMatcher(None, old, new).get_opcodes()


def spliced(state: Json, splices: Iterable[Splice]) -> Json:
    """`state` with the splices made, sharing all else. Raises `LookupError` or `TypeError` if one does not fit."""
    copy = StateCopy(state)
    for each in splices:
        holder = copy.writable(each.path)
        if not can_splice(holder, each.put):
            raise TypeError(f"the splice at {list(each.path)} does not fit")
        if isinstance(each.put, list):
            holder[each.at : each.at + each.drop] = each.put
        elif each.drop == len(each.put) and each.put.keys() <= holder.keys():
            holder.update(each.put)
        else:
            entries = list(holder.items())
            entries[each.at : each.at + each.drop] = each.put.items()
            holder.clear()
            holder.update(entries)
    return copy.state
