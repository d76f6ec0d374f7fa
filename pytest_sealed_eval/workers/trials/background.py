"""Work that an agent's own code leaves running when it answers, and that may still call a tool."""

import functools
import os
import sys
import threading
from collections.abc import Callable
from contextvars import ContextVar
from types import FrameType
from typing import Any

from ...core import trial_value
from ...core.after_import import patch_after_import
from ..beyond_files import works_for_agent
from ..uses import in_project, is_installed

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_CURRENT: "trial_value.TrialValue[BackgroundWork]" = trial_value.TrialValue(
    ContextVar("background"), trusts_starter=lambda work: False
)


class BackgroundWork:
    """The threads, tasks and jobs for thread pools that are started in this context from now until `close`.

    Those of libraries are left out, since they keep connections alive or send telemetry, and may never end.
    """

    def __init__(self) -> None:
        self._are_done: list[Callable[[], bool]] = []
        _watch_starts()
        _CURRENT.variable.set(self)
        _CURRENT.running.add(self)

    def add(self, is_done: Callable[[], bool]) -> None:
        """Take in a piece of work."""
        self._are_done.append(is_done)

    def is_done(self) -> bool:
        """Whether all has ended."""
        return all(is_done() for is_done in self._are_done)

    def close(self) -> None:
        """Take in no more."""
        _CURRENT.running.discard(self)
        self._are_done = []


@functools.cache
def _watch_starts() -> None:
    _watch(threading.Thread, "start", lambda thread, _: lambda: not thread.is_alive())
    patch_after_import(
        {
            "concurrent.futures.thread": lambda module: _watch(module.ThreadPoolExecutor, "submit", _of_future),
            "asyncio.base_events": lambda module: _watch(module.BaseEventLoop, "create_task", _of_task),
        }
    )


def _of_future(_: object, future: Any) -> Callable[[], bool]:
    return lambda: future.done()


def _of_task(loop: Any, task: Any) -> Callable[[], bool]:
    return lambda: task.done() or not loop.is_running()


def _watch(kind: type, name: str, ending_of: Callable[[Any, Any], Callable[[], bool]]) -> None:
    start = getattr(kind, name)

    @functools.wraps(start)
    def watched_start(owner: Any, /, *positional: Any, **named: Any) -> Any:
        started = start(owner, *positional, **named)
        if (work := _CURRENT.get()) and _is_own_code(sys._getframe().f_back) and works_for_agent():
            work.add(ending_of(owner, started))
        return started

    setattr(kind, name, watched_start)


def _is_own_code(frame: FrameType | None) -> bool:
    """A pool's own threads are started below `submit`, which is a frame of this file, and so do not count."""
    while frame and _only_passes_on(frame.f_code.co_filename):
        frame = frame.f_back
    return frame is not None and in_project(frame.f_code.co_filename)


def _only_passes_on(file: str) -> bool:
    return file == trial_value.__file__ or (file.startswith(_STANDARD_LIBRARY) and not is_installed(file))
