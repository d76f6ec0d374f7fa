"""Progress on a text stream: one live line on a terminal, and occasional plain lines elsewhere."""

import time
from collections.abc import Callable

from ..core.progress import Progress
from ..core.text import printable

_LIVE_SECONDS = 0.1
_PLAIN_SECONDS = 10
_ERASE_LINE = "\r\x1b[K"


class TextProgress(Progress):
    """Lines that start with `name` and are never wrapped. `write` must flush; `live` is for a terminal."""

    def __init__(self, name: str, write: Callable[[str], object], *, live: bool) -> None:
        self._name, self._write, self._live = printable(name), write, live
        self._interval = _LIVE_SECONDS if live else _PLAIN_SECONDS
        self._started = self._shown = time.monotonic()
        self._on_screen = False

    def say(self, line: str) -> None:
        """Write a line that stays, in place of the live one."""
        self.finish()
        self._write(f"{self._name}: {printable(line)}\n")

    def count(self, activity: str, done: int, total: int) -> None:
        """Show the count, unless one was shown a moment ago."""
        now = time.monotonic()
        if now - self._shown >= self._interval:
            self._shown, self._on_screen = now, self._live
            line = f"{self._name}: {activity} {done:,}/{total:,}, {now - self._started:.0f} s"
            self._write(_ERASE_LINE + line if self._live else line + "\n")

    def finish(self) -> None:
        """Erase the live line, if there is one."""
        if self._on_screen:
            self._write(_ERASE_LINE)
            self._on_screen = False
