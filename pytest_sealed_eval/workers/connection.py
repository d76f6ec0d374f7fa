"""A worker's end of the pipes, kept out of reach of the code that it runs."""

import io
import os
import sys
import threading
import time
from collections.abc import Callable
from contextvars import ContextVar

from ..core.values import Json, encode, plain
from . import wire

_KEPT_OUTPUT = 4000
_NO_JOB = -1


class PoolConnection:
    """Takes over standard input and output. From then on user code reads nothing, and what it prints is kept."""

    def __init__(self) -> None:
        self.incoming = os.fdopen(os.dup(0), "rb")
        self._outgoing = os.fdopen(os.dup(1), "wb")
        self._lock = threading.Lock()
        self._capture: _Capture | None = None
        self.latest_job = JobChannel(self, _NO_JOB)
        self.thread_seconds = 0.0
        """The same as `JobChannel.thread_seconds`, for all jobs together."""
        self.is_spent = False
        self.watch_until = 0.0
        """Until when a late tool call is waited for, on the clock of `time.monotonic`."""
        self.used_files: Callable[[], set[str]] = set
        """Gives the files that the user's code and its processes have used so far."""
        nowhere = os.open(os.devnull, os.O_RDWR)
        os.dup2(nowhere, 0)
        os.dup2(nowhere, 1)

    def reconnect(self, incoming: int, outgoing: int) -> None:
        """In a fork: use these pipes in place of the template's."""
        for pipe, file in ((incoming, self.incoming), (outgoing, self._outgoing)):
            os.dup2(pipe, file.fileno(), inheritable=False)
            os.close(pipe)
        # The template's reading thread holds the lock of the old file for ever, so it can be neither used nor closed.
        self._inherited = self.incoming
        self.incoming = os.fdopen(self._inherited.fileno(), "rb", closefd=False)

    def capture_output(self) -> None:
        """Keep what Python code prints, with the job that printed it."""
        sys.stdout = sys.stderr = self._capture = _Capture(self)

    def keep_capturing(self) -> None:
        """Undo what the last job did to the streams."""
        if self._capture is None:
            return
        replaced = sys.stdout is not self._capture or sys.stderr is not self._capture
        if replaced or self._capture.closed:
            self.capture_output()

    def attach_terminal(self) -> None:
        """Let a debugger talk to the user."""
        os.dup2(2, 1)
        terminal = "CONIN$" if sys.platform == "win32" else "/dev/tty"
        try:
            os.dup2(os.open(terminal, os.O_RDONLY), 0)
        except OSError:
            return  # An editor's debugger needs no terminal.

    def send(self, tag: bytes, job_id: int, payload: bytes = b"") -> None:
        """Send one message to the pool at once. Any thread may call it."""
        with self._lock:
            self._outgoing.write(wire.pack(tag, job_id, payload))
            self._outgoing.flush()


class JobChannel:
    """One job's way to the pool, and the end of what it has printed."""

    __slots__ = ("connection", "job_id", "printed", "thread_seconds")

    def __init__(self, connection: PoolConnection, job_id: int) -> None:
        self.connection = connection
        self.job_id = job_id
        self.printed = ""
        self.thread_seconds = 0.0
        """In a shared process, for how long this job has held the thread."""

    def send(self, tag: bytes, value: Json = None) -> None:
        """Send the pool a message about this job."""
        self.connection.send(tag, self.job_id, encode(value))

    def report_event(self, event: str, value: Json) -> None:
        """Report a trial's event. Set-up, the agent's work and the last snapshot each get the whole time limit."""
        starts_phase = event in ("built", "acted")
        self.send(wire.PHASE if starts_phase else wire.EVENT, (event, value))

    def retire(self) -> None:
        """Make this the last job of its process, which then exits in its own time."""
        self.connection.is_spent = True
        self.send(wire.SPENT)

    def clock(self) -> float:
        """Seconds that pass for this job, which stand still while another job holds the thread."""
        held_by_others = self.connection.thread_seconds - self.thread_seconds
        return time.perf_counter() - held_by_others

    def output(self) -> str:
        """The end of what the job has printed, as text that can be stored."""
        if len(self.printed) <= _KEPT_OUTPUT:
            return str(plain(self.printed))
        # The first word may be the tail of a secret, which could no longer be recognised.
        after_first_word = plain(self.printed[-_KEPT_OUTPUT:]).split(maxsplit=1)[1:]
        return "... " + "".join(after_first_word)


CURRENT_JOB: ContextVar[JobChannel] = ContextVar("job")
"""The job on whose behalf async code is running."""


class _Capture(io.TextIOWrapper):
    def __init__(self, connection: PoolConnection) -> None:
        super().__init__(open(1, "wb", closefd=False), encoding="utf-8")  # noqa: SIM115
        self._connection = connection

    def write(self, text: str) -> int:
        channel = CURRENT_JOB.get(self._connection.latest_job)
        kept = _KEPT_OUTPUT + 1  # One more than is shown, which tells `output` that something was cut.
        channel.printed = channel.printed[-kept:] + text[-kept:]
        return len(text)
