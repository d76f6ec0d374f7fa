"""Large starting states, each kept once in a file, and records that are packed to refer to them."""

import os
import threading
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import msgspec
from msgspec.structs import replace
from xxhash import xxh3_128_hexdigest

from ..files import write_atomically
from ..record import Record
from ..values import Json, encode
from .snapshots import StateSnapshot, take_snapshot
from .splices import PackedState, Splice, can_splice, spliced, splices_between

LARGE_STATE = 16_384
"""From so many bytes of JSON on, a starting state is kept in a file."""

_MOST_DECODED = 8
_SPLICES_SHARE = 1 / 8  # A starting state that differs from an earlier one by more than this gets a file of its own.


class StateFolder:
    """A folder of starting states, named by their digests, which several processes may use at once.

    It is `states` in the folder `parent`, and is made when the first state is written. The states that it hands out
    share their parts, and must not be changed.
    """

    def __init__(self, parent: Path) -> None:
        self.folder = parent / "states"
        self._decoded = lru_cache(_MOST_DECODED)(lambda digest: msgspec.json.decode(self.read(digest)))
        self._writing = threading.Lock()
        self._first = StateSnapshot()
        self._last_packed: tuple[Json, PackedState | None] = None, None
        self._last_start: str | None = None

    def first_snapshot(self, state: object) -> StateSnapshot:
        """A snapshot of a new world's state, which shares what it can with that of the world before it."""
        self._first = snapshot = take_snapshot(state, self._first)
        return snapshot

    def pack_start(self, state: Json) -> PackedState | None:
        """A starting state in terms of this folder, to which it is added if need be. None if it is small."""
        last, packed = self._last_packed
        if state is not last:
            encoded = encode(state)
            is_large = len(encoded) >= LARGE_STATE and isinstance(state, dict | list)
            packed = self._pack_large(state, encoded) if is_large else None
            self._last_packed = state, packed
        return packed

    def pack(self, record: Record) -> Record:
        """The record with `start` and `end` in place of `before` and `after`, if it starts in a large state."""
        start = self.pack_start(record.before) if can_splice(record.before, record.after) else None
        if not start:
            return record
        end = tuple(splices_between(record.before, record.after))
        return replace(record, before=None, after=None, start=start, end=end)

    def unpack(self, record: Record) -> Record:
        """The record as it was before `pack`. Raises `ValueError` if its starting state is missing or damaged."""
        if not record.start:
            return record
        try:
            before = self.unpack_start(record.start)
            return replace(record, before=before, after=spliced(before, record.end), start=None, end=())
        except (LookupError, TypeError):
            raise ValueError(f"its changes do not fit {self._file(record.start.digest).name}") from None

    def unpack_start(self, packed: PackedState) -> Json:
        """The state that `pack_start` was given."""
        return spliced(self._decoded(packed.digest), packed.splices)

    def bytes_held(self, records: Iterable[Record], counted: set[str]) -> int:
        """The size of the records as JSON, and of those starting states that it adds to `counted`.

        The first to be counted is free, since it is in memory anyway.
        """
        size = 0
        for record in map(self.pack, records):
            size += len(encode(record))
            if record.start and record.start.digest not in counted:
                size += self.size(record.start.digest) if counted else 0
                counted.add(record.start.digest)
        return size

    def size(self, digest: str) -> int:
        """How many bytes a starting state has."""
        return self._file(digest).stat().st_size

    def read(self, digest: str) -> bytes:
        """A starting state as JSON. Raises `ValueError` if it is missing or damaged."""
        file = self._file(digest)
        try:
            encoded = file.read_bytes()
        except FileNotFoundError:
            raise ValueError(f"{self.folder.name}/{file.name} is missing") from None
        if xxh3_128_hexdigest(encoded) != digest:
            raise ValueError(f"{self.folder.name}/{file.name} does not match its digest")
        return encoded

    def write(self, encoded: bytes) -> str:
        """Add a starting state, unless it is there already, and return its digest."""
        digest = xxh3_128_hexdigest(encoded)
        with self._writing:
            if not self._file(digest).exists():
                self.folder.mkdir(exist_ok=True)
                write_atomically(self._file(digest), encoded)
        return digest

    def _file(self, digest: str) -> Path:
        return self.folder / f"{digest}.json"

    def _pack_large(self, state: Json, encoded: bytes) -> PackedState:
        """Starting states often differ only in a clock, or in the few rows that a case adds."""
        is_new = not self._file(xxh3_128_hexdigest(encoded)).exists()
        if is_new and (earlier := self._last_start or self._any_start()):
            splices = _few_splices(self._decoded(earlier), state, len(encoded) * _SPLICES_SHARE)
            if splices is not None:
                self._last_start = earlier
                return PackedState(earlier, splices)
        self._last_start = digest = self.write(encoded)
        return PackedState(digest)

    def _any_start(self) -> str | None:
        with suppress(FileNotFoundError):
            return min((name[:-5] for name in os.listdir(self.folder) if name.endswith(".json")), default=None)
        return None


def _few_splices(old: Json, new: Json, most_bytes: float) -> tuple[Splice, ...] | None:
    if not can_splice(old, new):
        return None
    splices = []
    for splice in splices_between(old, new):
        splices.append(splice)
        most_bytes -= len(encode(splice))
        if most_bytes < 0:
            return None
    return tuple(splices)
