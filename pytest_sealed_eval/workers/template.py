"""A template is a process that has loaded an agent and runs no trial. Workers are forked from it.

The pool asks over a socket, for a fork or for a fork's exit code. Both ends of that exchange are here.
"""

import gc
import os
import signal
import socket
import subprocess
import time
from contextlib import suppress
from typing import IO, NamedTuple

from ..core.processes import WORKER_MARK, end_tree
from .fork_safety import fork

_FORK, _POLL = b"F", b"P"
_MESSAGE_BYTES = 64
_REPLY_SECONDS = 30
_STILL_RUNNING = b"-"
_POLL_SECONDS = 0.001


class ForkRequest(NamedTuple):
    """A new worker's pipes from and to the pool, and its value of `WORKER_MARK`."""

    incoming: int
    outgoing: int
    mark: str


def serve_forks(control: socket.socket) -> ForkRequest:
    """In the template: answer the pool. It returns only in a fork. Once the pool has gone, the template ends."""
    gc.freeze()  # A collection in a fork would copy every page that it looks at.
    with control, suppress(ConnectionError):
        while True:
            message, pipes, _, _ = socket.recv_fds(control, _MESSAGE_BYTES, 2)
            if not message:
                break
            if message.startswith(_POLL):
                control.send(_exit_code(int(message[1:])))
                continue
            try:
                pid = fork()
            except OSError:
                pid = -1
            if pid == 0:
                os.setsid()
                return ForkRequest(pipes[0], pipes[1], message[1:].decode())
            for pipe in pipes:
                os.close(pipe)
            control.send(b"%d" % pid)
    with suppress(ChildProcessError):
        while True:
            os.wait()  # The forks are running their exit handlers.
    end_tree(os.getpid(), os.environ.get(WORKER_MARK))
    raise SystemExit


def _exit_code(pid: int) -> bytes:
    try:
        ended, status = os.waitpid(pid, os.WNOHANG)
    except ChildProcessError:
        return b"%d" % -signal.SIGKILL  # A signal handler of the agent's has collected it.
    return b"%d" % os.waitstatus_to_exitcode(status) if ended else _STILL_RUNNING


class ForkedProcess:
    """In the pool: a fork of the template at `control`, with as much of `Popen` as a worker's handle uses.

    Making one raises `OSError` if the template has gone or cannot fork.
    """

    def __init__(self, control: socket.socket, mark: str) -> None:
        self._control = control
        self._code: int | None = None
        its_input, our_output = os.pipe()
        our_input, its_output = os.pipe()
        self.stdin: IO[bytes] = os.fdopen(our_output, "wb")
        self.stdout: IO[bytes] = os.fdopen(our_input, "rb")
        try:
            self.pid = int(self._ask(_FORK + mark.encode(), [its_input, its_output]))
            if self.pid < 0:
                raise OSError("the template cannot fork")
        except OSError:
            self.stdin.close()
            self.stdout.close()
            raise
        finally:
            os.close(its_input)
            os.close(its_output)

    def poll(self) -> int | None:
        """The exit code, or None while it runs."""
        if self._code is None:
            try:
                reply = self._ask(b"%b%d" % (_POLL, self.pid), [])
            except OSError:
                # Without its template, all that shows of it is whether its pipe is still being read.
                return -signal.SIGKILL if self.stdout.closed else None
            self._code = None if reply == _STILL_RUNNING else int(reply)
        return self._code

    def wait(self, timeout: float | None = None) -> int:
        """The exit code. Raises `subprocess.TimeoutExpired` if it still runs after `timeout` seconds."""
        started = time.monotonic()
        while (code := self.poll()) is None:
            if timeout is not None and time.monotonic() - started > timeout:
                raise subprocess.TimeoutExpired("a worker", timeout)
            time.sleep(_POLL_SECONDS)
        return code

    def _ask(self, message: bytes, pipes: list[int]) -> bytes:
        try:
            self._control.settimeout(_REPLY_SECONDS)
            socket.send_fds(self._control, [message], pipes)
            if reply := self._control.recv(_MESSAGE_BYTES):
                return reply
            raise ConnectionError("the template has gone")
        except OSError:
            self._control.close()  # A reply that came late would be taken for the answer to the next request.
            raise
