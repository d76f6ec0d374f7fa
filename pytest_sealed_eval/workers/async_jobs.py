"""Running async jobs side by side in one worker."""

import asyncio
import sys
import time
from collections.abc import Awaitable, Callable
from contextvars import Context
from typing import Any

import msgspec

from . import wire
from .connection import CURRENT_JOB, JobChannel, PoolConnection

if sys.platform == "win32":
    _PlatformLoop = asyncio.ProactorEventLoop
else:
    _PlatformLoop = asyncio.SelectorEventLoop


class AsyncJobs:
    """An event loop that awaits `do` for each job that it is given, with `CURRENT_JOB` set to that job."""

    def __init__(self, connection: PoolConnection, do: Callable[[msgspec.Raw, JobChannel], Awaitable[None]]) -> None:
        self._connection = connection
        self._do = do
        self._tasks: set[asyncio.Task[None]] = set()  # The loop itself holds tasks only weakly.
        self._loop = _ReportingLoop()
        asyncio.set_event_loop(self._loop)

    def deliver(self, batch: wire.JobBatch | None) -> None:
        """Start a batch of jobs, or with None make `run` return. Any thread may call it."""
        self._loop.call_soon_threadsafe(self._start, batch)

    def run(self) -> None:
        """Run the loop until None is delivered."""
        while True:
            try:
                return self._loop.run_forever()
            except (SystemExit, KeyboardInterrupt):
                continue  # asyncio lets these out of an agent's task; the trial that awaits it fails in the usual way.

    def _start(self, batch: wire.JobBatch | None) -> None:
        if batch is None:
            self._loop.stop()
            return
        for job_id, job in batch:
            self._tasks.add(self._loop.create_task(self._run_job(job_id, job)))

    async def _run_job(self, job_id: int, job: msgspec.Raw) -> None:
        channel = JobChannel(self._connection, job_id)
        CURRENT_JOB.set(channel)
        await self._do(job, channel)
        self._tasks.discard(asyncio.current_task())


class _ReportingLoop(_PlatformLoop):
    """Says which job holds the thread, so that if the process dies or stalls the pool fails that trial and no other."""

    _reported_job: JobChannel | None = None
    _reported_threads = False

    def call_soon(self, callback: Callable[..., object], *args: Any, context: Context | None = None) -> asyncio.Handle:  # type: ignore[override]
        return super().call_soon(self._run_callback, callback, args, context=context)

    def run_in_executor(self, executor: Any, func: Callable[..., Any], *args: Any) -> "asyncio.Future[Any]":  # type: ignore[override]
        if not self._reported_threads and (channel := CURRENT_JOB.get(None)):
            self._reported_threads = True
            channel.send(wire.THREADS)
        return super().run_in_executor(executor, func, *args)

    def _run_callback(self, callback: Callable[..., object], args: tuple[Any, ...]) -> None:
        channel = CURRENT_JOB.get(None)
        if channel is None:
            callback(*args)
            return
        if channel is not self._reported_job:
            self._reported_job = channel
            channel.connection.send(wire.RUNNING, channel.job_id)
        started = time.perf_counter()
        try:
            callback(*args)
        finally:
            seconds = time.perf_counter() - started
            channel.thread_seconds += seconds
            channel.connection.thread_seconds += seconds
