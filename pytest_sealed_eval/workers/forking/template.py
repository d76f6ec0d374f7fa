"""A template is a process that has loaded an agent and runs no trial. Workers are forked from it.

The pool asks over a socket, for a fork or for a fork's exit code.
"""

import gc
import os
import signal
import socket
from contextlib import suppress
from typing import NamedTuple

from ...core.processes import WORKER_MARK, end_tree
from .safety import fork

FORK, POLL = b"F", b"P"
MESSAGE_BYTES = 64
STILL_RUNNING = b"-"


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
            message, pipes, _, _ = socket.recv_fds(control, MESSAGE_BYTES, 2)
            if not message:
                break
            if message.startswith(POLL):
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
    return b"%d" % os.waitstatus_to_exitcode(status) if ended else STILL_RUNNING
