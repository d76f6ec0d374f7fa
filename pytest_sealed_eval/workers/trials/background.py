"""Work that an agent's own code leaves running when it answers, and that may still act or spend."""

import functools
import math
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sized
from contextlib import suppress
from contextvars import ContextVar
from types import FrameType
from typing import Any, NamedTuple

from ...core import trial_value
from ...core.after_import import patch_after_import
from ...core.processes import group_members
from ...worlds.event_loop import is_on_event_loop
from ..beyond_files import works_for_agent
from ..uses import in_project, is_installed

_SECONDS = 2
"""The wait for work that may never end, such as a daemon thread."""
_FINITE_SECONDS = 10
_MODEL_CALL_SECONDS = 60
_FOLLOW_UP_SECONDS = 1
"""The time to act on what a long wait has brought."""
_TICK_SECONDS = 0.005
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_PASSING_ON = (trial_value.__file__, os.path.join(os.path.dirname(os.path.dirname(__file__)), "async_jobs.py"))
"""Our modules that wrap the ways to start work."""
_CURRENT: "trial_value.TrialValue[BackgroundWork]" = trial_value.TrialValue(
    ContextVar("background"), trusts_starter=lambda work: False
)


class _Piece(NamedTuple):
    is_done: Callable[[], bool]
    is_finite: bool = False
    """Whether it is meant to end, as is all that Python itself waits for before it exits."""


class BackgroundWork:
    """The threads, tasks, timers and jobs for pools or queues that are started in this context from now until `close`.

    Those of libraries are left out, since they keep connections alive or send telemetry, and may never end.
    `with_processes` adds any new process of this one's group, which needs no tool to change a folder.
    """

    def __init__(self, *, with_processes: bool) -> None:
        self._pieces: list[_Piece] = []
        if with_processes:
            older = group_members()
            self._pieces.append(_Piece(lambda: group_members() <= older))
        self.loops: set[Any] = set()
        """The event loops that got a task or a timer on the trial's own thread."""
        self.thread = threading.get_ident()
        self._answered = math.inf
        self.queues: set[int] = set()
        """The ids of those that were made in this context."""
        _watch_starts()
        _CURRENT.variable.set(self)
        _CURRENT.running.add(self)

    def add(self, piece: _Piece) -> None:
        """Take in a piece of work. One that starts long after the answer may be a loop's, so it prolongs no wait."""
        is_late = time.monotonic() > self._answered + _SECONDS
        self._pieces.append(_Piece(piece.is_done) if is_late else piece)

    def pauses(self, least_seconds: float, most_seconds: float, calls_model: Callable[[], bool]) -> Iterator[float]:
        """Seconds to sleep, from the agent's answer until all has ended or is not worth waiting for."""
        self._answered = time.monotonic()
        seconds = max(least_seconds, _SECONDS)
        if least_seconds:
            self._pieces.append(_Piece(lambda: time.monotonic() > self._answered + least_seconds))
        while running := [piece for piece in self._pieces.copy() if not piece.is_done()]:
            waited = time.monotonic() - self._answered
            awaits_finite = waited < _FINITE_SECONDS and any(piece.is_finite for piece in running)
            if awaits_finite or (waited < _MODEL_CALL_SECONDS and calls_model()):
                seconds = max(seconds, waited + _FOLLOW_UP_SECONDS)
            if waited >= min(seconds, most_seconds):
                return
            self._run_idle_loops()
            yield _TICK_SECONDS

    def _run_idle_loops(self) -> None:
        """A sync agent's loop stands still once it has answered. In use, its tasks would go on with the next call."""
        for loop in self.loops.copy():
            if not (loop.is_running() or loop.is_closed() or is_on_event_loop()):
                loop.stop()  # It then makes one pass.
                with suppress(SystemExit):
                    loop.run_forever()

    def close(self) -> None:
        """Take in no more."""
        _CURRENT.running.discard(self)
        self._pieces, self.loops = [], set()


@functools.cache
def _watch_starts() -> None:
    _watch(threading.Thread, "start", _of_thread)
    patch_after_import(
        {
            "concurrent.futures.thread": lambda module: _watch(module.ThreadPoolExecutor, "submit", _of_future),
            "queue": lambda module: _watch_queue(module.Queue, "put", lambda queue: queue.not_empty._waiters),
            "asyncio.queues": lambda module: _watch_queue(module.Queue, "put_nowait", lambda queue: queue._getters),
            "asyncio.base_events": _watch_event_loop,
        }
    )


def _watch_event_loop(module: Any) -> None:
    _watch(module.BaseEventLoop, "create_task", _of_task)
    _watch(module.BaseEventLoop, "call_at", _of_timer)


def _of_thread(thread: threading.Thread, _: None) -> _Piece:
    is_finite = thread.interval < _FINITE_SECONDS if isinstance(thread, threading.Timer) else not thread.daemon
    return _Piece(lambda: not thread.is_alive(), is_finite)


def _of_future(_: object, future: Any) -> _Piece:
    return _Piece(future.done, is_finite=True)


def _of_task(loop: Any, task: Any) -> _Piece:
    has_stopped = _stop_of(loop)
    return _Piece(lambda: task.done() or has_stopped())


def _stop_of(loop: Any) -> Callable[[], bool]:
    """What tells that a loop will do no more. One of the trial's own thread is run on for as long as it is open."""
    work = _CURRENT.get()
    if work is None or work.thread != threading.get_ident():
        return lambda: not loop.is_running()
    work.loops.add(loop)
    return lambda: loop.is_closed()


def _of_timer(loop: Any, timer: Any) -> _Piece:
    """`asyncio.sleep` sets one too. A short one is left to the usual wait, since a heartbeat is made of such."""
    delay, has_stopped = timer.when() - loop.time(), _stop_of(loop)

    def is_done() -> bool:
        has_run = loop.time() > timer.when() and not timer._scheduled and timer not in loop._ready
        return delay > _FINITE_SECONDS or has_run or timer.cancelled() or has_stopped()

    return _Piece(is_done, is_finite=delay > _FOLLOW_UP_SECONDS)


def _watch(kind: type, name: str, piece_of: Callable[[Any, Any], _Piece]) -> None:
    start = getattr(kind, name)

    @functools.wraps(start)
    def watched_start(owner: Any, /, *positional: Any, **named: Any) -> Any:
        started = start(owner, *positional, **named)
        if work := _work_of(sys._getframe().f_back):
            work.add(piece_of(owner, started))
        return started

    setattr(kind, name, watched_start)


def _watch_queue(kind: Any, name: str, waiting_on: Callable[[Any], Sized]) -> None:
    """A job for a consumer that is older than the trial is done once all the consumers that were waiting wait again.

    A queue that is made in the trial is left out: its consumer is the agent, or work that is known already.
    """
    make, put = kind.__init__, getattr(kind, name)

    @functools.wraps(make)
    def watched_make(queue: Any, /, *positional: Any, **named: Any) -> None:
        make(queue, *positional, **named)
        if work := _CURRENT.get():
            work.queues.add(id(queue))

    @functools.wraps(put)
    def watched_put(queue: Any, /, *positional: Any, **named: Any) -> Any:
        work = _work_of(sys._getframe().f_back)
        if work and id(queue) not in work.queues and (consumers := len(waiting_on(queue))):
            work.add(_Piece(lambda: queue.empty() and len(waiting_on(queue)) >= consumers))
        return put(queue, *positional, **named)

    kind.__init__ = watched_make
    setattr(kind, name, watched_put)


def _work_of(caller: FrameType | None) -> BackgroundWork | None:
    work = _CURRENT.get()
    return work if work and _is_own_code(caller) and works_for_agent() else None


def _is_own_code(frame: FrameType | None) -> bool:
    """A pool's own threads are started below `submit`, which is a frame of this file, and so do not count."""
    while frame and _only_passes_on(frame.f_code.co_filename):
        frame = frame.f_back
    return frame is not None and in_project(frame.f_code.co_filename)


def _only_passes_on(file: str) -> bool:
    return file in _PASSING_ON or (file.startswith(_STANDARD_LIBRARY) and not is_installed(file))
