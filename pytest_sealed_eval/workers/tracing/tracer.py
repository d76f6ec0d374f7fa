"""Starting the agent's processes under the filter, each with a thread that looks at its calls."""

import functools
import os
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ...core.after_import import patch_after_import
from ...core.processes import NO_AGENT_CODE
from ..beyond_files import program_name, works_for_agent
from ..uses import OwnFiles, Uses, is_agents_doing

_POSITION_OF_PREEXEC = 6
_SETTLING_SECONDS = 0.02
_ENDING_SECONDS = 0.1
_TICK_SECONDS = 0.001
_COMPILED_THREADS: set[int] = set()
"""The ids of those that were found in this process, which need not be waited for again."""
_REPLACE_THREADS = ("gevent.monkey", "eventlet")


class Tracer:
    """Making one has each later `subprocess.Popen` that works for the agent traced, where that can be done.

    `may_drop_privileges` says that the process is confined, so that `sudo` would not work anyway.
    """

    def __init__(self, uses: Uses, own: OwnFiles, *, may_drop_privileges: bool) -> None:
        self._uses, self._own, self._may_drop_privileges = uses, own, may_drop_privileges
        self._starting: set[int] = set()
        self._supervisors: dict[threading.Thread, Any] = {}
        """Each with its command's `Popen`."""
        patch_after_import({"subprocess": self._patch})

    def is_starting(self) -> bool:
        """Whether the process that this thread is starting is taken care of here."""
        return threading.get_ident() in self._starting

    def settle(self) -> None:
        """Let the threads of finished commands end, since a process with threads cannot become a template."""
        for thread, process in self._supervisors.copy().items():
            if process.returncode is not None:
                del self._supervisors[thread]
                thread.join(_SETTLING_SECONDS)  # It goes on for as long as a descendant does.

    def _patch(self, subprocess: Any) -> None:
        start = subprocess.Popen.__init__

        @functools.wraps(start)
        def traced_start(process: Any, args: Any, *positional: Any, **named: Any) -> None:
            has_preexec = len(positional) >= _POSITION_OF_PREEXEC or named.get("preexec_fn")
            is_agents_own = is_agents_doing(sys._getframe().f_back)
            if has_preexec or not works_for_agent() or (is_agents_own and not _can_fork()) or not self._install:
                start(process, args, *positional, **named)
                return
            if not isinstance(args, str | bytes | os.PathLike):
                args = list(args)
            # A command agent's trials share a worker, but not what they have made.
            own = self._own if is_agents_own else OwnFiles()
            self._trace(process, args, own, lambda **added: start(process, args, *positional, **named | added))

        subprocess.Popen.__init__ = traced_start

    @functools.cached_property
    def _install(self) -> Callable[[], int] | None:
        from .seccomp import prepare_filter

        return prepare_filter(may_drop_privileges=self._may_drop_privileges)

    def _trace(self, process: Any, command: Any, own: OwnFiles, start: Callable[..., None]) -> None:
        from .tree import ProcessTree

        tree = ProcessTree(program_name(command), self._uses, own)
        ours, childs = socket.socketpair()
        has_heard = threading.Event()
        supervisor = threading.Thread(
            target=self._supervise, args=(ours, tree, has_heard), name=NO_AGENT_CODE, daemon=True
        )
        with childs:
            try:
                supervisor.start()
            except RuntimeError:  # No more threads are to be had, or Python is exiting.
                ours.close()
                start()
                return
            self._starting.add(threading.get_ident())
            try:
                start(preexec_fn=functools.partial(self._hand_over, ours, childs))
            finally:
                self._starting.discard(threading.get_ident())
                with suppress(OSError):
                    childs.shutdown(socket.SHUT_WR)
        has_heard.wait()
        self._supervisors[supervisor] = process

    def _hand_over(self, parents: socket.socket, childs: socket.socket) -> None:
        """In the child. It must keep no hold on the listener, or it would wait for ever if the worker died."""
        assert self._install
        parents.close()
        try:
            listener = self._install()
        except OSError:
            childs.send(b"-")
        else:
            socket.send_fds(childs, [b"+"], [listener])
            os.close(listener)

    def _supervise(self, channel: socket.socket, tree: Any, has_heard: threading.Event) -> None:
        from .seccomp import supervise

        try:
            with channel:
                said, listeners, _, _ = socket.recv_fds(channel, 1, 1)
            if said == b"-":
                self._install = None
                tree.note_unseen()
        finally:
            has_heard.set()
        for listener in listeners:
            os.set_inheritable(listener, False)
            try:
                supervise(listener, tree.look)
            finally:
                os.close(listener)


def _can_fork() -> bool:
    """Tracing needs a real fork and a real thread. A compiled library that has threads may hang in a fork."""
    try:
        return sys.modules.keys().isdisjoint(_REPLACE_THREADS) and not _has_compiled_threads()
    except OSError:
        return False


def _has_compiled_threads() -> bool:
    """One of Python's own looks like such a thread for a moment, as it starts or ends."""
    deadline = time.monotonic() + _ENDING_SECONDS
    while others := _unknown_threads():
        if others & _COMPILED_THREADS or time.monotonic() > deadline:
            _COMPILED_THREADS.update(others)
            return True
        time.sleep(_TICK_SECONDS)
    return False


def _unknown_threads() -> set[int]:
    """In a fork, Python may still have the parent's id for the main thread."""
    known = {os.getpid(), *(each.native_id for each in threading.enumerate())}
    return set(map(int, os.listdir("/proc/self/task"))) - known
