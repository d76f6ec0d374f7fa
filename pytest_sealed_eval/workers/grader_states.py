"""Large states for checks, which may do with them as they like."""

import marshal
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from ..core.splices import Splice, spliced
from ..core.state_folder import StateFolder
from ..core.values import Json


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
