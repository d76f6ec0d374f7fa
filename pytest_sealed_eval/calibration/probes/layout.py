"""What the references reveal about a world's state and tools."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice

from ...core.states.changes import diff
from ...core.values import Json, JsonPath
from ..replay_cache import ReplayedReference
from ..volatile import Shape
from .kinds.mutations import entries, leaves

MOST_SEEN = 20
"""So many entries of a collection, and values of a field, are enough to learn from."""

BOOKKEEPING = re.compile(r"(?:^|_)(?:id|rowid|uuid|seq|at|time|timestamp)$|[a-z](?:Id|At)$")
"""Matches the name of a field that holds an id, a serial number or a time."""

_FIELD_NAME = re.compile(r"[a-z_][A-Za-z_]*")
_Roles = dict[tuple[str, Shape], dict[Json, None]]


class StateLayout:
    """Tells collections from records, and remembers values and entries that can stand in for one another.

    A collection is a list, or a mapping whose keys are data. A record is a mapping whose keys are the names of fields.
    """

    def __init__(self) -> None:
        self._keyed: set[Shape] = set()
        self._arguments: set[Json] = set()
        self._assigned: set[Shape] = set()
        self._values: dict[Shape, dict[Json, None]] = defaultdict(dict)
        self._example_entries: dict[Shape, tuple[str | int, Json]] = {}
        self._last_roles: tuple[tuple[Json, int], list[dict[Json, None]]] | None = None

    def learn(self, references: Sequence[ReplayedReference]) -> None:
        """Add what these references show to what is known."""
        for reference in references:
            for call in reference.attempt.steps:
                for path, value in leaves(call.args):
                    self._arguments.add(value)
                    self._remember(argument_shape(call.tool, path), value)
        for reference in references:
            self._find_collections(reference.idle, reference.record.after, ())
        for reference in references:
            self._collect(reference.record.after, ())
            self._collect(reference.idle, ())
            self._find_assigned(reference)

    def shape(self, path: JsonPath) -> Shape:
        """`path` with None in place of each key or position of a collection."""
        shape: Shape = ()
        for key in path:
            shape = (*shape, None if isinstance(key, int) or shape in self._keyed else key)
        return shape

    def is_collection(self, shape: Shape, value: Json) -> bool:
        """Whether `value`, found at `shape`, is a list or a mapping whose keys are data."""
        return isinstance(value, list) or (isinstance(value, dict) and shape in self._keyed)

    def is_assigned(self, shape: Shape) -> bool:
        """Whether the field is an id or a time that the world makes up, which no verifier need pin down."""
        return shape in self._assigned

    def values(self, shape: Shape) -> Iterable[Json]:
        """Some of the values seen in a field of the state, or in an `argument_shape`."""
        return self._values.get(shape, ())

    def example_entry(self, shape: Shape) -> tuple[str | int, Json] | None:
        """The key and the value of an entry that the collection has in some case, if it has any."""
        return self._example_entries.get(shape)

    def roles(self, state: Json) -> list[dict[Json, None]]:
        """The values in `state` that stand in the same role, such as the ids of all orders, role by role."""
        # Case after case starts in the same state, which can be large.
        asked = state, len(self._keyed)
        if self._last_roles is None or self._last_roles[0] != asked:
            roles: _Roles = defaultdict(dict)
            self._find_roles(state, (), (), roles)
            self._last_roles = asked, list(roles.values())
        return self._last_roles[1]

    def _find_roles(self, value: Json, shape: Shape, keys: tuple[tuple[Shape, str], ...], roles: _Roles) -> None:
        """`keys` are those of the collections on the way, each with the shape of its collection."""
        if isinstance(value, list):
            for entry in value:
                self._find_roles(entry, (*shape, None), keys, roles)
        elif not isinstance(value, dict):
            roles["value", shape][value] = None
            for collection, key in keys:
                roles["key", collection][key] = None
        elif shape in self._keyed:
            for key, entry in value.items():
                self._find_roles(entry, (*shape, None), (*keys, (shape, key)), roles)
        else:
            for key, part in value.items():
                self._find_roles(part, (*shape, key), keys, roles)

    def _find_collections(self, before: Json, after: Json, shape: Shape) -> None:
        if isinstance(after, dict):
            earlier = before if isinstance(before, dict) else after
            if self._is_keyed(earlier, after, shape):
                self._keyed.add(shape)
            is_keyed = shape in self._keyed
            for key, value in islice(after.items(), MOST_SEEN if is_keyed else None):
                self._find_collections(earlier.get(key), value, (*shape, None if is_keyed else key))
        elif isinstance(after, list):
            for value in after[:MOST_SEEN]:
                self._find_collections(None, value, (*shape, None))

    def _is_keyed(self, before: dict[str, Json], after: dict[str, Json], shape: Shape) -> bool:
        """Whether the keys are data, such as ids, and not the names of fields."""
        keys = before.keys() | after.keys()
        is_whole_state = not shape
        if not keys:
            return not is_whole_state
        if not any(map(_FIELD_NAME.fullmatch, keys)) or not before or not after:
            return True
        values = [*before.values(), *after.values()]
        has_mixed_types = len({type(value) for value in values} - {int}) > 1
        if has_mixed_types or is_whole_state:
            return False
        key_is_an_argument = not self._arguments.isdisjoint(keys)
        field_sets = {frozenset(value) for value in values if isinstance(value, dict)}
        holds_like_records = len(keys) > 1 and len(field_sets) == 1
        return key_is_an_argument or holds_like_records

    def _collect(self, value: Json, shape: Shape) -> None:
        if self.is_collection(shape, value):
            for key, entry in islice(entries(value), MOST_SEEN):
                self._example_entries.setdefault(shape, (key, entry))
                self._collect(entry, (*shape, None))
        elif isinstance(value, dict):
            for key, part in value.items():
                self._collect(part, (*shape, key))
        else:
            self._remember(shape, value)

    def _find_assigned(self, reference: ReplayedReference) -> None:
        """Note the ids and times that the reference's calls leave in the state without having passed them."""
        arguments = [leaf for call in reference.attempt.steps for leaf in leaves(call.args)]
        passed_texts = {value for _, value in arguments if isinstance(value, str)}
        passed_names = {key for path, _ in arguments for key in path}
        for change in diff(reference.idle, reference.record.after):
            for path, value in leaves(change.value, change.path):
                shape = self.shape(path)
                name = shape[-1] if shape else None
                if name and BOOKKEEPING.search(name) and name not in passed_names and value not in passed_texts:
                    self._assigned.add(shape)

    def _remember(self, shape: Shape, value: Json) -> None:
        if len(self._values[shape]) < MOST_SEEN:
            self._values[shape][value] = None


def argument_shape(tool: str, path: JsonPath) -> Shape:
    """The shape under which the values of a tool's argument are kept, apart from those of the state."""
    return (f"{tool}()", *(key if isinstance(key, str) else None for key in path))
