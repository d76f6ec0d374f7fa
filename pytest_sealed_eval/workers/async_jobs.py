"""Running async jobs side by side in one worker."""

import asyncio
import sys
import time
from collections.abc import Callable
from contextvars import Context
from typing import Any

import msgspec

from ..core.errors import Unavailable
from . import wire
from .agent_service import AgentService
from .link import CURRENT, JobChannel
from .worker import JobBatch, Worker

if sys.platform == "win32":
    _Loop = asyncio.ProactorEventLoop
else:
    _Loop = asyncio.SelectorEventLoop


class _TurnLoop(_Loop):
    """Says whose turn it is, so that when the process dies or stalls the pool fails that one trial and no other."""

    _turn: JobChannel | None = None
    _has_threads = False

    def call_soon(self, callback: Callable[..., object], *args: Any, context: Context | None = None) -> asyncio.Handle:  # type: ignore[override]
        return super().call_soon(self._take_turn, callback, args, context=context)

    def _take_turn(self, callback: Callable[..., object], args: tuple[Any, ...]) -> None:
        line = CURRENT.get(None)
        if line is not None and line is not self._turn:
            self._turn = line
            line.link.send(wire.TURN, line.ticket)
        started = time.perf_counter()
        try:
            callback(*args)
        finally:
            if line is not None:
                seconds = time.perf_counter() - started
                line.held += seconds
                line.link.held += seconds

    def run_in_executor(self, executor: Any, func: Callable[..., Any], *args: Any) -> "asyncio.Future[Any]":  # type: ignore[override]
        if not self._has_threads and (line := CURRENT.get(None)):
            self._has_threads = True
            line.send(wire.THREADS)
        return super().run_in_executor(executor, func, *args)


def serve_shared(worker: Worker, service: AgentService) -> None:
    loop = _TurnLoop()
    asyncio.set_event_loop(loop)
    tasks: set[asyncio.Task[None]] = set()

    async def do(job: msgspec.Raw, line: JobChannel) -> None:
        CURRENT.set(line)
        result: object
        try:
            tag, result = wire.DONE, await service.do_async(job, line)
        except Unavailable as error:
            tag, result = wire.AWAY, str(error)
        except BaseException as error:
            worker.abort(error)
            return
        tasks.discard(asyncio.current_task())
        worker.busy = bool(tasks)
        worker.finish(line, tag, result)

    def start(batch: JobBatch | None) -> None:
        if batch is None:
            loop.stop()
            return
        worker.busy = True
        tasks.update(loop.create_task(do(job, JobChannel(worker.link, ticket))) for ticket, job in batch)

    worker.deliver = lambda batch: loop.call_soon_threadsafe(start, batch)
    worker.ready(service)
    while True:
        try:
            return loop.run_forever()
        except (SystemExit, KeyboardInterrupt):
            continue  # asyncio lets these out of an agent's task; the trial that awaits it fails in the usual way.
