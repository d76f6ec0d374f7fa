"""A pool's handle on one worker process."""

import math
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import NamedTuple, Self

from ..core.processes import FAMILY, end_group, end_tree
from ..core.values import encode
from . import wire

_PROGRAM = "from pytest_sealed_eval.workers import agent_service, worker; worker.main()"

Inbox = queue.SimpleQueue[tuple["WorkerProcess", list[bytes] | None]]
"""Lines from workers. None means that the worker has gone."""


class LostJob(NamedTuple):
    """A job whose process died or was killed. `silence` is for how many seconds it had said nothing by then."""

    reason: str
    events: list[bytes]
    timed_out: bool
    silence: float


class WorkerProcess:
    """It starts at once and loads nothing of the user's until `employ`, so it can start while other work goes on.

    `jobs` are the tickets in its hands, oldest first, each with the events that it has reported.
    """

    def __init__(self, *, debug: bool = False) -> None:
        self._family = os.urandom(8).hex()
        # Asserts stay on in the helpers that a verifier imports.
        inherited = {name: value for name, value in os.environ.items() if name != "PYTHONOPTIMIZE"}
        self._popen = subprocess.Popen(
            [sys.executable, "-P", "-c", _PROGRAM],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=None if debug else subprocess.DEVNULL,
            start_new_session=not debug,
            creationflags=0 if debug else getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            env=inherited | {FAMILY: self._family},
        )
        self.ready = self.retired = self.timed_out = self.has_threads = False
        self.jobs: dict[int, list[bytes]] = {}
        self.turn = -1
        self.deadline = math.inf
        self.heard = self.batch_started = time.monotonic()
        self.waits_until = 0.0
        self.batch_size = 0
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._configured = self._killed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        """End it if no pool took it on."""
        if not self._configured:
            self._popen.kill()
            self._popen.communicate()

    def configure(self, setup: wire.Setup, inbox: Inbox, deadline: float) -> None:
        self._configured, self.deadline = True, deadline
        self.send(setup)
        threading.Thread(target=self._listen, args=[inbox], daemon=True).start()
        threading.Thread(target=self._talk, daemon=True).start()

    def send(self, order: object) -> None:
        self._outbox.put(encode(order) + b"\n")

    def has_exited(self) -> bool:
        return self._popen.poll() is not None

    def kill(self) -> None:
        if not self._killed:
            self.retired = self._killed = True
            end_tree(self._popen.pid, self._family)

    def dismiss(self) -> None:
        """Close the pipe, upon which the worker leaves by itself."""
        self._outbox.put(None)

    def reap(self) -> str:
        """Wait until the process and all that it started are gone, and say how it ended."""
        self.dismiss()
        try:
            self._popen.wait(wire.EXIT_SECONDS)
        except subprocess.TimeoutExpired:
            self.kill()
        end_group(self._popen.pid)
        code = self._popen.wait()
        return f"exited with code {code}" if code >= 0 else f"was killed ({signal.strsignal(-code)})"

    def _talk(self) -> None:
        # A thread, because a worker that spins without releasing the interpreter lock stops reading.
        assert self._popen.stdin is not None
        with suppress(OSError), self._popen.stdin as pipe:
            while order := self._outbox.get():
                pipe.write(order)
                pipe.flush()

    def _listen(self, inbox: Inbox) -> None:
        assert self._popen.stdout is not None
        with self._popen.stdout as pipe:
            pending: list[bytes] = []
            while chunk := os.read(pipe.fileno(), 2**20):
                pending.append(chunk)
                if b"\n" in chunk:
                    *lines, rest = b"".join(pending).split(b"\n")
                    pending = [rest]
                    inbox.put((self, lines))
                    if self.batch_size > 16:
                        time.sleep(0.001)  # Waking for each result of a quick batch costs more than the jobs do.
        inbox.put((self, None))
