"""Groups of surviving probes, merged so that each blind spot of a verifier is reported once.

A field is a dotted name, such as `rows.*.owner`. It lies within `rows.*` and `rows`.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

import msgspec

from .table import EXPLAINED_BY, STATE_KINDS
from .types import KindAndField, Probe

ANY_CHANGE = "any-change"
"""The kind under which all probes are reported that change only one part of the state, which the verifier ignores."""

FEWEST_SIBLINGS = 3
"""So many fields of one record that let one kind of probe through are reported together."""


class ProbeGroup(msgspec.Struct):
    """Probes of one kind on one field that got the wrong verdict, in `cases`. The smallest is `example`, of `case`."""

    kind: str
    field: str
    case: str
    example: Probe
    example_rank: tuple[bool, bool, int]
    """The lower, the better the example."""
    cases: dict[str, None] = {}
    changed_fields: set[str] = set()
    """The fields of the state in which the probes differ from their references."""
    written_as_right: bool = False
    """One of the probes is a near miss with `verdict: pass`."""

    @property
    def state_fields(self) -> Collection[str]:
        """The fields of the state that a verifier must read to tell these probes from the references."""
        return [self.field] if self.kind in STATE_KINDS else self.changed_fields

    def is_covered_by(self, key: str) -> bool:
        """Whether a key of `calibration.accept` names the group, a field that holds its field, or just its kind."""
        kind, _, field = key.partition(":")
        parent, brace, siblings = field.partition("{")
        fields = [parent + name for name in siblings.removesuffix("}").split(",")] if brace else [field]
        if kind == ANY_CHANGE:
            return bool(self.state_fields) and all(_enclosing(each, fields) for each in self.state_fields)
        return kind == self.kind and (not field or bool(_enclosing(self.field, fields)))


BlindSpots = dict[KindAndField, list[ProbeGroup]]


def blind_spots(survived: Collection[ProbeGroup], caught: Collection[KindAndField]) -> BlindSpots:
    """The groups that `survived`, by the kind and field under which they are reported.

    All that change only a part of the state that the verifier ignores are one blind spot. So are the probes of one
    kind in a part where that kind is never `caught`. A group that another explains is left out.
    """
    ignored = _ignored_parts(STATE_KINDS, survived, caught)
    ignored_by_kind = {kind: _ignored_parts({kind}, survived, caught) for kind in STATE_KINDS}
    sole_changes = {(group.kind, *group.changed_fields) for group in survived if len(group.changed_fields) == 1}
    spots: BlindSpots = defaultdict(list)
    for group in survived:
        parts = {_enclosing(field, ignored) for field in group.state_fields}
        in_one_ignored_part = len(parts) == 1 and "" not in parts
        is_explained = (EXPLAINED_BY.get(group.kind), group.field) in sole_changes
        if in_one_ignored_part:
            spots[ANY_CHANGE, parts.pop()].append(group)
        elif not is_explained:
            field = _enclosing(group.field, ignored_by_kind.get(group.kind, ())) or group.field
            spots[group.kind, field].append(group)
    return _with_siblings_merged(spots)


def _ignored_parts(kinds: Collection[str], survived: Iterable[ProbeGroup], caught: Iterable[KindAndField]) -> list[str]:
    """The parts of the state in which several groups of these kinds survived and none was caught, the widest first."""
    fields = [group.field for group in survived if group.kind in kinds]
    candidates = sorted({part for field in fields for part in _prefixes(field)}, key=len)
    checked = {part for kind, field in caught if kind in kinds for part in _prefixes(field)}
    unchecked = [part for part in candidates if part not in checked]
    return [part for part in unchecked if sum(_is_within(field, part) for field in fields) > 1]


def _with_siblings_merged(spots: BlindSpots) -> BlindSpots:
    """Several fields of one record that let the same kind of probe through become `record.{one,two,three}`."""
    siblings = defaultdict(list)
    for kind, field in spots:
        parent, dot, name = field.rpartition(".")
        siblings[kind, parent + dot].append(name)
    merged = {}
    for (kind, parent), names in siblings.items():
        if parent and len(names) >= FEWEST_SIBLINGS:
            field = parent + "{" + ",".join(sorted(names)) + "}"
            merged[kind, field] = [group for name in names for group in spots[kind, parent + name]]
        else:
            merged |= {(kind, parent + name): spots[kind, parent + name] for name in names}
    return merged


def _prefixes(field: str) -> Sequence[str]:
    keys = field.split(".")
    return [".".join(keys[:depth]) for depth in range(1, len(keys) + 1)]


def _enclosing(field: str, parts: Iterable[str]) -> str:
    """The first of the parts that holds the field, or an empty text."""
    return next((part for part in parts if _is_within(field, part)), "")


def _is_within(field: str, part: str) -> bool:
    return field == part or field.startswith(f"{part}.")
