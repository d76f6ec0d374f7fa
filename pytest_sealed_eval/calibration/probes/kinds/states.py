"""Final states that no call of the reference produces, though a real agent might.

An effect is what the reference changes. A bystander is what it leaves as doing nothing would.
"""

from collections.abc import Iterator
from typing import Literal

from msgspec.structs import replace

from ....core.states.changes import Change, diff
from ....core.values import Frozen, Json, JsonPath, canonical
from ...volatile import Shape, has_volatile_keys
from ..types import ProbeContext, Variation
from .mutations import altered, dotted, entries, leaves, shown, with_leaf

_ABSENT = object()
_OPPOSITE: dict[str, Literal["add", "remove"]] = {"add": "remove", "remove": "add"}


class StatePart(Frozen):
    """A single value or a collection at `path` of the reference's final state. Doing nothing leaves `idle` there.

    Of a collection's keys or positions, `effects` hold what the reference wrote and `bystanders` the rest.
    """

    context: ProbeContext
    path: JsonPath
    value: Json
    idle: Json
    effects: tuple[str | int, ...] = ()
    bystanders: tuple[str | int, ...] = ()

    @property
    def is_collection(self) -> bool:
        """Whether it is a list, or a mapping whose keys are data."""
        return isinstance(self.value, dict | list)

    @property
    def shape(self) -> Shape:
        """The path, with None for each entry of a collection."""
        return self.context.layout.shape(self.path)


def state_parts(context: ProbeContext) -> Iterator[StatePart]:
    """The stable parts of the final state. Of a collection's entries, only the first and last effect and bystander."""
    return _parts(context, (), context.reference.record.after, context.reference.idle)


def change_effect(part: StatePart) -> Iterator[Variation]:
    """A value that the reference wrote is wrong, in each way that could be mistaken for it."""
    if not part.is_collection and part.value != part.idle:
        for change in _replacements(part):
            yield _tampered(part.context, change)


def change_bystander(part: StatePart) -> Iterator[Variation]:
    """A value that the reference left alone differs."""
    if not part.is_collection and part.value == part.idle:
        for change in _replacements(part)[:1]:
            yield _tampered(part.context, change)


def remove_bystander(part: StatePart) -> Iterator[Variation]:
    """The last entry that the reference left alone is gone."""
    if part.bystanders:
        key = part.bystanders[-1]
        if is_stable(part.context, (*part.path, key)):
            yield _tampered(part.context, Change("remove", (*part.path, key), was=part.value[key]))


def duplicate_entry(part: StatePart) -> Iterator[Variation]:
    """A list has one of its entries twice."""
    if part.value and isinstance(part.value, list) and (model := _model_entry(part)):
        _, entry = model
        yield _appended(part, entry)


def extra_entry(part: StatePart) -> Iterator[Variation]:
    """A collection has one entry too many, which looks like the others and is about something else."""
    if not part.is_collection or not (model := _model_entry(part)):
        return
    key, entry = model
    if isinstance(part.value, list):
        yield _appended(part, _unrelated_entry(entry, part.value))
        return
    new_key = f"{key}x" if part.value else str(key)
    if new_key not in part.value:
        yield _tampered(part.context, Change("add", (*part.path, new_key), entry))


def undo_effect(context: ProbeContext) -> Iterator[Variation]:
    """Each of the reference's changes is undone on its own."""
    changes = list(diff(context.reference.idle, context.reference.record.after))
    # Undoing the only change is the same as doing nothing, which is a known example.
    if len(changes) > 1:
        for change in changes:
            if is_stable(context, change.path):
                # The paths of a `diff` lead into its final state, so no change depends on the others being undone.
                inverse = Change(_OPPOSITE.get(change.op, change.op), change.path, change.was, change.value)
                yield _tampered(context, inverse)


def is_stable(context: ProbeContext, path: JsonPath) -> bool:
    """Whether `path` leads to the same thing in every replay, and to nothing that the world makes up."""
    volatile = context.reference.volatile
    shape: Shape = ()
    for key in path:
        if has_volatile_keys(shape, volatile):
            return False
        shape = (*shape, None if isinstance(key, int) else key)
        if shape in volatile:
            return False
    return not context.layout.is_assigned(context.layout.shape(path))


def _parts(context: ProbeContext, path: JsonPath, value: Json, idle: Json) -> Iterator[StatePart]:
    if not is_stable(context, path):
        return
    if context.layout.is_collection(context.layout.shape(path), value):
        idle_entries = _idle_entries(value, idle)
        effects = tuple(key for key, entry in idle_entries.items() if entry != value[key])
        bystanders = tuple(key for key, entry in idle_entries.items() if entry == value[key])
        for key in dict.fromkeys(effects[:1] + effects[-1:] + bystanders[:1] + bystanders[-1:]):
            yield from _parts(context, (*path, key), value[key], idle_entries[key])
        yield StatePart(context, path, value, idle, effects, bystanders)
    elif isinstance(value, dict):
        for key, idle_entry in _idle_entries(value, idle).items():
            yield from _parts(context, (*path, key), value[key], idle_entry)
    else:
        yield StatePart(context, path, value, idle)


def _idle_entries(value: Json, idle: Json) -> dict[str | int, Json]:
    """For each key or position of `value`, what its entry would have been without the reference."""
    if type(idle) is not type(value):
        return {key: _ABSENT for key, _ in entries(value)}
    if isinstance(value, dict):
        return {key: idle.get(key, _ABSENT) for key in value}
    # Entries of a list may have moved. Those that are new are paired, in order, with those that are gone.
    earlier, later = set(map(canonical, idle)), set(map(canonical, value))
    gone = iter([entry for entry in idle if canonical(entry) not in later])
    return {index: entry if canonical(entry) in earlier else next(gone, _ABSENT) for index, entry in enumerate(value)}


def _replacements(part: StatePart) -> list[Change]:
    wrong_values = altered(part.value, part.context.layout.values(part.shape))
    return [Change("replace", part.path, wrong, part.value) for wrong in wrong_values]


def _model_entry(part: StatePart) -> tuple[str | int, Json] | None:
    """The key and the entry on which to model a new one. They come from another case if the collection is empty."""
    if keys := part.effects or part.bystanders:
        return keys[-1], part.value[keys[-1]]
    return part.context.layout.example_entry(part.shape)


def _appended(part: StatePart, entry: Json) -> Variation:
    return _tampered(part.context, Change("add", (*part.path, len(part.value)), _with_free_id(entry, part.value)))


def _unrelated_entry(entry: Json, collection: list[Json]) -> Json:
    """An entry like this one that is about something else: its first text differs, or else its first value."""
    if not collection:
        return entry

    def texts_first_id_last(leaf: tuple[JsonPath, Json]) -> tuple[bool, bool]:
        path, value = leaf
        return path == ("id",), not isinstance(value, str)

    for path, value in sorted(leaves(entry), key=texts_first_id_last):
        for wrong in reversed(altered(value)):
            candidate = with_leaf(entry, path, wrong)
            if candidate not in collection:
                return candidate
    return entry


def _with_free_id(entry: Json, collection: list[Json]) -> Json:
    """The entry with an `id` of its own, since no world holds two rows with the same one."""
    if not (isinstance(entry, dict) and isinstance(entry.get("id"), int | str)):
        return entry
    taken = [each.get("id") for each in collection if isinstance(each, dict)]
    if isinstance(entry["id"], str):
        return entry | {"id": entry["id"] + "x"} if entry["id"] in taken else entry
    highest = max((each for each in taken if isinstance(each, int)), default=0)
    return entry | {"id": highest + 1}


def _tampered(context: ProbeContext, change: Change) -> Variation:
    """The reference with `change` as its last `tamper`. An added or removed entry counts for its collection's field."""
    attempt = context.reference.attempt
    tampered = replace(attempt, tamper=(*attempt.tamper, replace(change, was=None)))
    path = change.path if change.op == "replace" else change.path[:-1]
    return Variation(dotted(context.layout.shape(path)), tampered, _description(change))


def _description(change: Change) -> str:
    place = ".".join(map(str, change.path)) or "the state"
    if change.op == "replace":
        return f"{place} ends as {shown(change.value)} instead of {shown(change.was)}"
    if change.op == "remove":
        return f"{place} is missing: {shown(change.was)}"
    return f"{place} is there too: {shown(change.value)}"
