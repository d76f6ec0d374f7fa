"""The pool's handle on a worker that was forked from a template."""

import os
import signal
import socket
import subprocess
import time
from typing import IO

from .template import FORK, MESSAGE_BYTES, POLL, STILL_RUNNING

_REPLY_SECONDS = 30
_POLL_SECONDS = 0.001


class ForkedProcess:
    """A fork of the template at `control`, with as much of `Popen` as a worker's handle uses.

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
            self.pid = int(self._ask(FORK + mark.encode(), [its_input, its_output]))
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
                reply = self._ask(b"%b%d" % (POLL, self.pid), [])
            except OSError:
                # Without its template, all that shows of it is whether its pipe is still being read.
                return -signal.SIGKILL if self.stdout.closed else None
            self._code = None if reply == STILL_RUNNING else int(reply)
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
            if reply := self._control.recv(MESSAGE_BYTES):
                return reply
            raise ConnectionError("the template has gone")
        except OSError:
            self._control.close()  # A reply that came late would be taken for the answer to the next request.
            raise
