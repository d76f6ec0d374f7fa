"""Changes between two states of a world."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from ..values import Frozen, Json, JsonPath, canonical, plain


class Change(Frozen):
    """One edit of a state, as in JSON Patch but with the path as a list. `was` is there for people to read."""

    op: Literal["add", "remove", "replace"]
    path: JsonPath
    value: Json = None
    was: Json = None


def diff(old: Json, new: Json, path: JsonPath = ()) -> Iterator[Change]:
    """The changes that, applied in order, turn `old` into `new`."""
    if old == new:
        return
    if isinstance(old, dict) and isinstance(new, dict):
        yield from (Change("remove", (*path, key), was=old[key]) for key in old if key not in new)
        for key, value in new.items():
            if key not in old:
                yield Change("add", (*path, key), value)
            elif old[key] is not value:
                yield from diff(old[key], value, (*path, key))
    elif isinstance(old, list) and isinstance(new, list):
        yield from _diff_lists(old, new, path)
    else:
        yield Change("replace", path, new, old)


def _diff_lists(old: list[Json], new: list[Json], path: JsonPath) -> Iterator[Change]:
    """Equal entries are lined up first, so that removing one does not read as an edit of all that follow it."""
    start, old_end, new_end = 0, len(old), len(new)
    while start < min(old_end, new_end) and old[start] == new[start]:
        start += 1
    while start < min(old_end, new_end) and old[old_end - 1] == new[new_end - 1]:
        old_end, new_end = old_end - 1, new_end - 1
    old, new = old[start:old_end], new[start:new_end]
    blocks: Sequence[tuple[str, int, int, int, int]] = [("replace", 0, len(old), 0, len(new))]
    if old and new and len(old) + len(new) > 2:
        from difflib import SequenceMatcher

        blocks = SequenceMatcher(None, list(map(canonical, old)), list(map(canonical, new))).get_opcodes()
    for kind, old_start, old_stop, new_start, new_stop in blocks:
        if kind != "equal":
            yield from _diff_block(old[old_start:old_stop], new[new_start:new_stop], path, start + new_start)


def _diff_block(old: list[Json], new: list[Json], path: JsonPath, start: int) -> Iterator[Change]:
    """The changes that put the entries `new` in the place of `old`, from position `start` of a list."""
    edited = min(len(old), len(new))
    for offset in range(edited):
        yield from diff(old[offset], new[offset], (*path, start + offset))
    for entry in old[edited:]:
        # Each removal moves the next entry into the same position.
        yield Change("remove", (*path, start + edited), was=entry)
    for offset in range(edited, len(new)):
        yield Change("add", (*path, start + offset), new[offset])


class StateCopy:
    """A state to edit. It shares with the original every part that is not on the way to an edit."""

    def __init__(self, original: Json) -> None:
        self._root = [original]  # so that the whole state has a holder too
        self._copies: dict[int, Json] = {}

    @property
    def state(self) -> Json:
        """The state with the edits so far."""
        return self._root[0]

    def writable(self, path: JsonPath) -> Json:
        """The part at `path`, which may be changed in place. Raises `LookupError` or `TypeError` if there is none."""
        holder: Json = self._root
        for key in (0, *path):
            part = holder[key]
            if isinstance(part, dict | list) and id(part) not in self._copies:
                part = holder[key] = part.copy()
                self._copies[id(part)] = part
            holder = part
        return holder


def apply(state: Json, changes: Iterable[Change]) -> Json:
    """`state` with the changes made, sharing all else. Raises `LookupError` or `TypeError` if a path does not fit."""
    copy = StateCopy({"": state})  # so that a change of the whole state has a holder too
    for change in changes:
        *parents, last = ("", *change.path)
        holder = copy.writable(tuple(parents))
        if change.op == "remove":
            del holder[last]
        elif change.op == "add" and isinstance(holder, list) and isinstance(last, int):
            holder.insert(last, plain(change.value))
        else:
            holder[last] = plain(change.value)
    return copy.state[""]
