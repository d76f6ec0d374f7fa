"""A pool's handle on one worker process."""

import os
import queue
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import NamedTuple, Self

from ..core import launcher
from ..core.processes import WORKER_MARK, end_group, end_tree
from ..core.values import encode
from . import wire
from .forking.process import ForkedProcess

# The agent's service is imported before it is asked for, so that a process started ahead of need has it loaded.
# What is imported lasts, so the garbage collector is kept from it.
_PROGRAM = (
    "import gc; gc.disable(); from pytest_sealed_eval.workers import agent_service, worker; "
    "gc.freeze(); gc.enable(); worker.main()"
)
_MAY_NAME_THE_SUITE = ("PYTEST_CURRENT_TEST", "PYTEST_ADDOPTS", "OLDPWD")
_READ_BYTES = 2**20
_READ_PAUSE_SECONDS = 0.001
_LAST_MESSAGES_SECONDS = 0.5

Inbox = queue.Queue[tuple["WorkerProcess", list[bytes] | None]]
"""Messages from workers. None means that the worker has gone."""


class LostJob(NamedTuple):
    """A job whose process died or was killed, with the events that it had reported.

    `silence` is for how many seconds the process had sent nothing by then.
    """

    reason: str
    events: list[bytes]
    timed_out: bool
    silence: float


class WorkerProcess:
    """It starts at once and loads nothing of the user's until `configure`, so it can start while other work goes on.

    With `debug` it shares the terminal. With a `template` it is a fork of that process, and has its service loaded.
    As a context manager, it ends the process if no pool has configured it. Raises `OSError` if it cannot start.
    """

    def __init__(self, *, debug: bool = False, template: "WorkerProcess | None" = None) -> None:
        self._mark = os.urandom(8).hex()
        self._control: socket.socket | None = None
        self._popen: subprocess.Popen[bytes] | ForkedProcess
        if template and template._control:
            self._popen = ForkedProcess(template._control, self._mark)
        else:
            self._popen = self._start_cold(debug)
        self.pid = self._popen.pid
        self.template = template
        self._outbox: queue.Queue[bytes | None] = queue.Queue()
        self._configured = False
        self._killed = False
        self.has_large_batch = False
        """Its results come so fast that waking for each would cost more than the jobs do, so they are read in bulk."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if not self._configured and isinstance(self._popen, subprocess.Popen):
            self._popen.kill()
            self._popen.communicate()
            self.end_forking()

    def configure(self, setup: wire.Setup, inbox: Inbox) -> None:
        """Have it load a service. From now on its messages arrive in `inbox`."""
        self._configured = True
        if isinstance(self._popen, subprocess.Popen):
            self.send(setup)
        self._reader = threading.Thread(target=self._read_messages, args=[inbox], daemon=True)
        self._reader.start()
        threading.Thread(target=self._write_messages, daemon=True).start()

    def send(self, message: object) -> None:
        """Send a message as JSON, without waiting for the worker to read it."""
        self._outbox.put(encode(message) + b"\n")

    def end_forking(self) -> None:
        """Let go of the socket over which it would be asked for forks."""
        if self._control:
            self._control.close()

    def has_exited(self) -> bool:
        """Whether the process has ended, whatever became of its pipes."""
        return self._popen.poll() is not None

    def kill(self) -> None:
        """Kill the process and everything that it started. A second call does nothing."""
        if not self._killed:
            self._killed = True
            end_tree(self._popen.pid, self._mark)

    def kill_group(self) -> None:
        """Kill the process and its process group, which is much quicker than searching for all that it started."""
        end_group(self.pid)

    def ask_to_exit(self) -> None:
        """Close the pipe, upon which an idle worker exits by itself."""
        self._outbox.put(None)

    def wait(self) -> str:
        """End the process and its process group, by force if it takes too long, and say how it ended."""
        self.ask_to_exit()
        try:
            self._popen.wait(wire.ENDING_SECONDS)
        except subprocess.TimeoutExpired:
            self.kill()
        end_group(self._popen.pid)
        code = self._popen.wait()
        self.end_forking()
        return f"exited with code {code}" if code >= 0 else f"was killed ({signal.strsignal(-code)})"

    def await_messages(self) -> None:
        """After `wait`: let its last messages reach the inbox. A child that it forked may hold the pipe for ever."""
        self._reader.join(_LAST_MESSAGES_SECONDS)

    def _start_cold(self, debug: bool) -> subprocess.Popen[bytes]:
        environment = os.environ | {WORKER_MARK: self._mark}
        environment.pop("PYTHONOPTIMIZE", None)  # Asserts stay on in the helpers that a verifier imports.
        for name in _MAY_NAME_THE_SUITE:
            environment.pop(name, None)
        command = [sys.executable, "-P", "-c", _PROGRAM]
        stderr = None if debug else subprocess.DEVNULL
        # On macOS, system libraries break in a fork, and Windows has none.
        if debug or sys.platform != "linux":
            return launcher.start(command, None, environment, stderr=stderr, own_group=not debug)
        self._control, its_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with its_end:
            command.append(str(its_end.fileno()))
            return launcher.start(
                command, None, environment, stderr=stderr, own_group=True, pass_fds=[its_end.fileno()]
            )

    def _write_messages(self) -> None:
        # A thread, because a worker that spins without releasing the interpreter lock stops reading.
        assert self._popen.stdin is not None
        with suppress(OSError), self._popen.stdin as pipe:
            while message := self._outbox.get():
                pipe.write(message)
                pipe.flush()

    def _read_messages(self, inbox: Inbox) -> None:
        assert self._popen.stdout is not None
        with self._popen.stdout as pipe:
            pending: list[bytes] = []
            while chunk := os.read(pipe.fileno(), _READ_BYTES):
                pending.append(chunk)
                if b"\n" in chunk:
                    *messages, incomplete = b"".join(pending).split(b"\n")
                    pending = [incomplete]
                    inbox.put((self, messages))
                    if self.has_large_batch:
                        time.sleep(_READ_PAUSE_SECONDS)
        inbox.put((self, None))
