"""A worker's end of the pipes, kept out of reach of the code that it runs."""

import io
import os
import sys
import threading
import time
from contextvars import ContextVar

from ..core.values import Json, encode, plain
from . import wire

MOST_OUTPUT = 4000


class Link:
    """Takes over standard input and output. From then on user code reads nothing, and what it prints is kept."""

    def __init__(self) -> None:
        self.orders = os.fdopen(os.dup(0), "rb")
        self._answers = os.fdopen(os.dup(1), "wb")
        self._lock = threading.Lock()
        self._capture: _Capture | None = None
        self.latest = JobChannel(self, -1)
        self.held = 0.0
        """The same as `JobChannel.held`, for all jobs together."""
        nowhere = os.open(os.devnull, os.O_RDWR)
        os.dup2(nowhere, 0)
        os.dup2(nowhere, 1)

    def capture_output(self) -> None:
        sys.stdout = sys.stderr = self._capture = _Capture(self)

    def keep_capturing(self) -> None:
        """Undo what the last job did to the streams."""
        if self._capture and not (sys.stdout is sys.stderr is self._capture and not self._capture.closed):
            self.capture_output()

    def attach_terminal(self) -> None:
        """Let a debugger talk to the user."""
        os.dup2(2, 1)
        try:
            os.dup2(os.open("CONIN$" if sys.platform == "win32" else "/dev/tty", os.O_RDONLY), 0)
        except OSError:
            return  # An editor's debugger needs no terminal.

    def send(self, tag: bytes, ticket: int, payload: bytes = b"") -> None:
        with self._lock:
            self._answers.write(b"%b%d %b\n" % (tag, ticket, payload))
            self._answers.flush()


class JobChannel:
    """One job's way to the pool, and the end of what it has printed."""

    __slots__ = ("held", "link", "printed", "ticket")

    def __init__(self, link: Link, ticket: int) -> None:
        self.link, self.ticket, self.printed = link, ticket, ""
        self.held = 0.0
        """In a shared process, the seconds for which this job has held the thread."""

    def send(self, tag: bytes, value: Json = None) -> None:
        self.link.send(tag, self.ticket, encode(value))

    def tell(self, event: str, value: Json) -> None:
        """Report a trial's event. Set-up, the agent's turn and the last snapshot each get the whole time limit."""
        self.send(wire.PHASE if event in ("built", "acted") else wire.EVENT, (event, value))

    def clock(self) -> float:
        """Seconds that pass for this job, which stand still while another job holds the thread."""
        return time.perf_counter() - (self.link.held - self.held)

    def output(self) -> str:
        if len(self.printed) <= MOST_OUTPUT:
            return str(plain(self.printed))
        # The first word may be the tail of a secret, which could no longer be recognised.
        return "... " + "".join(plain(self.printed[-MOST_OUTPUT:]).split(maxsplit=1)[1:])


CURRENT: ContextVar[JobChannel] = ContextVar("line")
"""The job on whose behalf async code is running."""


class _Capture(io.TextIOWrapper):
    def __init__(self, link: Link) -> None:
        super().__init__(open(1, "wb", closefd=False), encoding="utf-8")  # noqa: SIM115
        self._link = link

    def write(self, text: str) -> int:
        line = CURRENT.get(self._link.latest)
        line.printed = line.printed[-MOST_OUTPUT - 1 :] + text[-MOST_OUTPUT - 1 :]
        return len(text)
