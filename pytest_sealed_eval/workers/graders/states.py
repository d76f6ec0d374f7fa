"""Large states for checks, which may do with them as they like."""

import marshal
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from ...core.case import Case
from ...core.record import Record
from ...core.states.folder import StateFolder
from ...core.states.splices import Splice, spliced
from ...core.values import Json, encode


class ReusedState:
    """Gives check after check a state of its own, and decodes the starting state anew only after one has touched it.

    Seeing that it is untouched takes a quarter of the time. `marshal` shows what JSON would not: a tuple in place of a
    list, one object in two places, and a part that a check has kept for later.
    """

    def __init__(self, states: StateFolder) -> None:
        self._states = states
        self._digest = ""
        self._start: Json = None
        self._image = b""

    def get(self, digest: str, splices: Sequence[Splice]) -> Json:
        """The starting state of that digest with the splices made, whose entries become part of it."""
        if digest != self._digest:
            # Through `marshal`, so that it shares no key with the decoder's cache.
            self._restore(marshal.dumps(msgspec.json.decode(self._states.read(digest))))
            self._digest = digest
        elif not self._is_untouched():
            self._restore(self._image)
        return spliced(self._start.copy(), splices)

    def _restore(self, image: bytes) -> None:
        self._start = marshal.loads(image)
        self._image = marshal.dumps(self._start)

    def _is_untouched(self) -> bool:
        with suppress(ValueError):
            return marshal.dumps(self._start) == self._image
        return False


class CheckStates:
    """The arguments `before`, `after` and `reference` of checks. No two of them share a part."""

    def __init__(self, states: StateFolder) -> None:
        self._before, self._after, self._reference = (ReusedState(states) for _ in range(3))

    def before(self, case: Case, record: Record) -> Json:
        """The first state of a record, packed or not, that was decoded for this check."""
        return self._before.get(record.start.digest, record.start.splices) if record.start else record.before

    def after(self, case: Case, record: Record) -> Json:
        """The last state of the same."""
        return _last_state(self._after, record)

    def reference(self, record: Record) -> Json:
        """The last state of a reference's record."""
        return _last_state(self._reference, record)


def _last_state(reused: ReusedState, record: Record) -> Json:
    if not record.start:
        return record.after
    # `before` has the entries that the first splices put.
    first = msgspec.json.decode(encode(record.start.splices), type=tuple[Splice, ...])
    return reused.get(record.start.digest, first + record.end)
