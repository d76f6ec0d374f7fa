"""The final states of references, for checks that ask for `reference`."""

import time
from collections.abc import Callable, Iterable, Sequence

from ...core.case import Attempt, Case
from ...core.record import Record
from ...core.states.folder import StateFolder
from ...core.values import encode

RECENT_SECONDS = 10
"""A state may hold the date, so a trial is compared with a replay that is no older than this."""

_MOST_BYTES = 4_000_000


class References:
    """Replays each case's reference once for all workers. Its records are packed, and hold only the final state."""

    def __init__(self, states: StateFolder, replay: Callable[[Sequence[tuple[Case, Attempt]]], list[Record]]) -> None:
        self._states, self._replay = states, replay
        self._kept: dict[str, tuple[float, Record]] = {}
        self._kept_bytes = 0

    def of(self, cases: Iterable[Case], oldest_seconds: float) -> dict[str, Record]:
        """By case id, a replay of each reference that there is. A replay is made if none is kept that is new enough."""
        scripts = {case.id: (case, case.reference) for case in cases if case.reference}
        earliest = time.monotonic() - oldest_seconds
        kept = ((id, *self._kept[id]) for id in scripts if id in self._kept)
        usable = {id: record for id, replayed_at, record in kept if replayed_at >= earliest}
        missing = [script for id, script in scripts.items() if id not in usable]
        return usable | self.keep(self._replay(missing))

    def keep(self, replayed: Iterable[Record]) -> dict[str, Record]:
        """Keep replays of references that were just made, and return them as `of` does.

        None of them may be graded itself, since it would equal its `reference` however much replays differ.
        """
        if self._kept_bytes > _MOST_BYTES:
            self._kept, self._kept_bytes = {}, 0
        records = {
            each.case: Record(each.case, after=each.after, start=each.start, end=each.end, fault=each.fault)
            for each in map(self._states.pack, replayed)
        }
        self._kept |= {id: (time.monotonic(), record) for id, record in records.items() if not record.fault}
        self._kept_bytes += len(encode(records))
        return records
