"""Final states that no call of the reference produces, though a real agent might."""

from collections.abc import Iterator
from typing import Literal

from msgspec.structs import replace

from ...core.state import Change, Path, diff
from ...core.values import Json, canonical
from ..replay_cache import ReplayedReference
from ..volatile import Shape, has_volatile_keys
from .layout import StateLayout
from .mutations import altered, dotted, entries, leaves, shown, with_leaf
from .probe import Probe

CHANGE_EFFECT = "change-effect"
KINDS = (CHANGE_EFFECT, "undo-effect", "change-bystander", "remove-bystander", "extra-entry", "duplicate-entry")

_ABSENT = object()
_OPPOSITE: dict[str, Literal["add", "remove"]] = {"add": "remove", "remove": "add"}


def state_probes(reference: ReplayedReference, layout: StateLayout) -> Iterator[Probe]:
    """Each is the reference with one `tamper`."""
    walk = _Walk(reference, layout)
    walk.visit(reference.idle, reference.record.after, ())
    undoing = list(map(_inverse, diff(reference.idle, reference.record.after)))
    # Undoing the only change is the same as doing nothing, which is a known example.
    if len(undoing) > 1:
        walk.edits += [("undo-effect", change) for change in undoing if is_stable(change.path, reference, layout)]
    for kind, change in walk.edits:
        path = change.path[:-1] if change.op != "replace" else change.path
        tampered = replace(reference.attempt, tamper=(*reference.attempt.tamper, replace(change, was=None)))
        yield Probe(kind, dotted(layout.shape(path)), tampered, _story(change))


def _inverse(change: Change) -> Change:
    """The paths of a `diff` lead into its final state, so there each change can be taken back on its own."""
    return Change(_OPPOSITE.get(change.op, change.op), change.path, change.was, change.value)


def is_stable(path: Path, reference: ReplayedReference, layout: StateLayout) -> bool:
    """Whether `path` leads to the same thing in every replay, and to nothing that the world makes up."""
    shape: Shape = ()
    for key in path:
        if has_volatile_keys(shape, reference.volatile):
            return False
        shape = (*shape, None if isinstance(key, int) else key)
        if shape in reference.volatile:
            return False
    return not layout.is_assigned(layout.shape(path))


class _Walk:
    """Goes through the reference's final state beside the state that doing nothing ends in."""

    def __init__(self, reference: ReplayedReference, layout: StateLayout) -> None:
        self._solution, self._layout = reference, layout
        self.edits: list[tuple[str, Change]] = []

    def visit(self, idle: Json, value: Json, path: Path) -> None:
        if not is_stable(path, self._solution, self._layout):
            return
        shape = self._layout.shape(path)
        if self._layout.is_collection(shape, value):
            self._collection(idle, value, path, shape)
        elif isinstance(value, dict):
            for key, part in value.items():
                self.visit(idle.get(key, _ABSENT) if isinstance(idle, dict) else _ABSENT, part, (*path, key))
        else:
            wrong = altered(value, self._layout.values(shape))
            kind, values = ("change-bystander", wrong[:1]) if idle == value else (CHANGE_EFFECT, wrong)
            self.edits += [(kind, Change("replace", path, each, value)) for each in values]

    def _collection(self, idle: Json, value: Json, path: Path, shape: Shape) -> None:
        pairs = _paired(idle, value)
        untouched = [key for key, earlier in pairs.items() if earlier == value[key]]
        touched = [key for key, earlier in pairs.items() if earlier != value[key]]
        for key in dict.fromkeys(touched[:1] + touched[-1:] + untouched[:1] + untouched[-1:]):
            self.visit(pairs[key], value[key], (*path, key))
        if untouched and is_stable(where := (*path, untouched[-1]), self._solution, self._layout):
            self.edits.append(("remove-bystander", Change("remove", where, was=value[untouched[-1]])))
        if keys := touched or untouched:
            self._add_entry(value, path, keys[-1], value[keys[-1]])
        elif shape in self._layout.templates:
            self._add_entry(value, path, *self._layout.templates[shape])

    def _add_entry(self, collection: Json, path: Path, key: str | int, entry: Json) -> None:
        """One entry too many, modelled on `entry`, which comes from another case if the collection is empty."""
        if isinstance(collection, list):
            extra = {"duplicate-entry": entry} if collection else {}
            extra["extra-entry"] = _stranger(entry, collection)
            for kind, each in extra.items():
                self.edits.append((kind, Change("add", (*path, len(collection)), _renumbered(each, collection))))
        elif (name := f"{key}x" if collection else str(key)) not in collection:
            self.edits.append(("extra-entry", Change("add", (*path, name), entry)))


def _paired(idle: Json, value: Json) -> dict[str | int, Json]:
    """For each key or position of a collection, what its entry would have been without the reference."""
    if type(idle) is not type(value):
        return {key: _ABSENT for key, _ in entries(value)}
    if isinstance(value, dict):
        return {key: idle.get(key, _ABSENT) for key in value}
    earlier, later = set(map(canonical, idle)), set(map(canonical, value))
    gone = iter([entry for entry in idle if canonical(entry) not in later])
    return {index: entry if canonical(entry) in earlier else next(gone, _ABSENT) for index, entry in enumerate(value)}


def _stranger(entry: Json, collection: list[Json]) -> Json:
    """An entry like this one that is about something else: its first text differs, or else its first value."""
    if not collection:
        return entry
    for path, value in sorted(leaves(entry), key=lambda leaf: (leaf[0] == ("id",), not isinstance(leaf[1], str))):
        for wrong in reversed(altered(value)):
            if (stranger := with_leaf(entry, path, wrong)) not in collection:
                return stranger
    return entry


def _renumbered(entry: Json, collection: list[Json]) -> Json:
    """The entry with an `id` of its own, since no world holds two rows with the same one."""
    if not (isinstance(entry, dict) and isinstance(entry.get("id"), int | str)):
        return entry
    taken = [each.get("id") for each in collection if isinstance(each, dict)]
    if isinstance(entry["id"], str):
        return entry | {"id": entry["id"] + "x" * (entry["id"] in taken)}
    return entry | {"id": max((each for each in taken if isinstance(each, int)), default=0) + 1}


def _story(change: Change) -> str:
    place = ".".join(map(str, change.path)) or "the state"
    if change.op == "replace":
        return f"{place} ends as {shown(change.value)} instead of {shown(change.was)}"
    if change.op == "remove":
        return f"{place} is missing: {shown(change.was)}"
    return f"{place} is there too: {shown(change.value)}"
