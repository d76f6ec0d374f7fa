"""Replayed probes, without those that end as another attempt does."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from ...core.record import Record
from ...core.states.changes import diff
from ...core.values import Frozen, canonical, fingerprint
from ..replay_cache import ReplayedReference
from ..volatile import without_volatile
from .table import HARMLESS_IF, STATE_KINDS
from .types import Probe


class ReplayedProbe(Frozen):
    """A probe, the reference that it was made from, and the record of its replay."""

    reference: ReplayedReference
    probe: Probe
    record: Record


def distinct(replayed: Iterable[ReplayedProbe]) -> Iterator[ReplayedProbe]:
    """Without the probes that end as the reference does, or as an earlier probe did. Applies `harmless_if`."""
    seen: set[tuple[str, str]] = set()
    for each in replayed:
        reference, probe, record = each.reference, each.probe, each.record
        rule = HARMLESS_IF.get(probe.kind)
        if probe.harmless or record.fault:
            yield each
        elif rule and rule.test(reference, probe, record):
            yield replace(each, probe=replace(probe, kind=rule.name, harmless=True))
        elif _ends_as_reference(reference, record):
            continue
        elif probe.kind in STATE_KINDS:
            # Two kinds of state probe may end alike in this case, and still show different blind spots.
            yield each
        elif (ending := _ending(reference, record)) not in seen:
            seen.add(ending)
            yield each


def _ending(reference: ReplayedReference, record: Record) -> tuple[str, str]:
    """Tells apart the final states and answers of one case's probes."""
    right, found = (without_volatile(each.after, reference.volatile) for each in (reference.record, record))
    changes = sorted(map(canonical, diff(right, found)))
    return reference.case.id, fingerprint((changes, record.answer))


def _ends_as_reference(reference: ReplayedReference, record: Record) -> bool:
    return reference.ends_in(record.after) and canonical(record.answer) == canonical(reference.record.answer)
