"""Running pytest in a fork of `fork_server.py`, which saves starting Python and importing pytest."""

import os
import select
import signal
import socket
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL
from time import monotonic

import msgspec

from ...core import launcher
from ...core.confinement.types import ConfinementError
from ...core.processes import end_group, end_tree
from .types import KEPT_OUTPUT_BYTES, Finished, ForkEnd, PytestRequest

CAN_FORK = sys.platform == "linux"
"""macOS has `fork` too, but its system libraries do not survive it."""

_PROGRAM = f"""
import sys
start_up_modules = set(sys.modules)
import socket, {__package__}.fork_server as server
server.serve(socket.socket(fileno=int(sys.argv[1])), start_up_modules)
"""
_POLL_SECONDS = 0.05


class ServerLostError(Exception):
    """The server is gone, and did not start the run."""


class PytestForks:
    """A server that was started with `environment`. It ends with this process, or on `close`."""

    def __init__(self, environment: Mapping[str, str], folder: Path) -> None:
        self.environment = environment
        self._control, theirs = socket.socketpair()
        with theirs:
            command = [sys.executable, "-P", "-c", _PROGRAM, str(theirs.fileno())]
            self._server = launcher.start(
                command, folder, environment, stdin=DEVNULL, stderr=DEVNULL, pass_fds=[theirs.fileno()]
            )
        self._replies = self._control.makefile("rb", buffering=0)

    def run(self, request: PytestRequest, seconds: float) -> tuple[Finished, float]:
        """The end of a run, and its processor seconds. Raises `TimeoutError` at either limit, as `launcher.run` does.

        Raises `ServerLostError` if the run has not begun, and `ConfinementError`.
        """
        reading, writing = os.pipe()
        try:
            pid = self._fork(request, writing)
            output = bytearray()
            has_ended = self._read_output(reading, output, monotonic() + seconds)
            if not has_ended:
                end_tree(pid)
            reply = self._replies.readline()
            end_group(pid)
        finally:
            os.close(reading)
        end = msgspec.json.decode(reply, type=ForkEnd) if reply else ForkEnd(-signal.SIGKILL, 0.0)
        if end.unconfined:
            raise ConfinementError(end.unconfined)
        if not has_ended:
            raise TimeoutError(f"timed out after {seconds:.3g} seconds")
        if request.processor_seconds and end.code == -signal.SIGPROF:
            raise TimeoutError(f"timed out after {request.processor_seconds:.3g} seconds")
        return Finished(end.code, output.decode(errors="replace")), end.processor_seconds

    def close(self) -> None:
        """End the server."""
        self._replies.close()
        self._control.close()
        self._server.kill()
        self._server.communicate()

    def _fork(self, request: PytestRequest, output: int) -> int:
        reply = b""
        with suppress(OSError):
            socket.send_fds(self._control, [b"."], [output])
            self._control.sendall(msgspec.json.encode(request) + b"\n")
            reply = self._replies.readline()
        os.close(output)
        if not reply:
            raise ServerLostError
        return int(reply)

    def _read_output(self, pipe: int, output: bytearray, deadline: float) -> bool:
        """Keep the end of the output until the fork has ended. False if the deadline came first."""
        waiting = select.poll()
        waiting.register(pipe, select.POLLIN)
        waiting.register(self._control, select.POLLIN)
        while (left := deadline - monotonic()) > 0:
            ready = dict(waiting.poll(1000 * min(left, _POLL_SECONDS)))
            if pipe in ready:
                chunk = os.read(pipe, KEPT_OUTPUT_BYTES)
                output += chunk
                del output[:-KEPT_OUTPUT_BYTES]
                if not chunk:
                    waiting.unregister(pipe)
            # A child in the background may hold the pipe open for ever, so its end is not awaited.
            if self._control.fileno() in ready:
                return True
        return False
