"""When a request may go out: the pause that all trials share after an outage, and the cap on the rate.

Processes agree through small files in the run's folder, so that nothing is held open and a killed one blocks nobody.
Times are those of `time.monotonic`, which is the same in all processes of a machine.
"""

import math
import os
import time
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ...core.files import write_atomically
from ...core.values import Frozen, encode, fingerprint
from .types import CallSettings

_FIRST_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 4.0
_LONGEST_ASKED_SECONDS = 120.0


class _Pause(Frozen):
    """`asked_until` is the provider's wish, which always holds. `until` is our guess, which any answer ends."""

    asked_until: float = 0
    until: float = 0
    seconds: float = 0
    began: float = 0
    answered: float = 0


class Pacer:
    """The pace of requests for one model at one host, which is what providers limit."""

    def __init__(self, settings: CallSettings, host: str, model: str | None) -> None:
        self._settings = settings
        self._file = os.path.join(settings.folder, f"pause-{fingerprint((host, model))}")

    def seconds_paused(self) -> float:
        """For how much longer no request may go out."""
        pause = self._read()
        return max(pause.until, pause.asked_until) - time.monotonic() if pause else 0

    def has_answered_since(self, moment: float) -> bool:
        """Whether any trial's request has succeeded since a refusal at that time."""
        pause = self._read()
        return pause is not None and pause.answered > moment

    def take_turn(self) -> float:
        """Reserve the next free turn under the rate, whatever the model, and return the seconds until it comes."""
        if self._settings.rate is None:
            return 0
        interval = 60 / self._settings.rate
        turn = math.ceil(time.monotonic() / interval)
        while True:
            try:
                Path(self._settings.folder, f"turn-{turn}").touch(exist_ok=False)
            except FileExistsError:
                turn += 1
            else:
                return turn * interval - time.monotonic()

    def note_outage(self, sent: float, retry_after: float | None) -> None:
        """Pause all trials. The pause doubles only if the request that failed was sent after the last one began."""
        now, pause = time.monotonic(), self._read() or _Pause()
        if sent > pause.began:
            longest = min(_LONGEST_PAUSE_SECONDS, self._settings.patience / 4)
            seconds = min(2 * pause.seconds or _FIRST_PAUSE_SECONDS, longest)
            pause = replace(pause, until=now + seconds, seconds=seconds, began=now)
        asked_until = now + min(retry_after or 0, _LONGEST_ASKED_SECONDS)
        self._write(replace(pause, asked_until=max(asked_until, pause.asked_until)))

    def note_answer(self) -> None:
        """End our own pause, since the provider is back."""
        if (pause := self._read()) and pause.seconds:
            self._write(_Pause(pause.asked_until, answered=time.monotonic()))

    def _read(self) -> _Pause | None:
        try:
            with open(self._file, "rb") as file:
                return msgspec.json.decode(file.read(), type=_Pause)
        except OSError:
            return None

    def _write(self, pause: _Pause) -> None:
        # Of two writers at one moment, one is lost. Its own call still waits as long as it was asked to.
        with suppress(OSError):
            write_atomically(Path(self._file), encode(pause))
