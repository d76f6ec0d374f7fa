"""Running async jobs side by side in one worker."""

import asyncio
import sys
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context, copy_context
from functools import partial
from typing import Any

import msgspec

from ..agents.running import for_running_task, note_started
from ..core.errors import Unavailable
from . import wire
from .connection import CURRENT_JOB, JobChannel, PoolConnection

if sys.platform == "win32":
    _PlatformLoop = asyncio.ProactorEventLoop
else:
    _PlatformLoop = asyncio.SelectorEventLoop


class AsyncJobs:
    """An event loop that calls `start` for each job that it is given, with `CURRENT_JOB` set to that job.

    `on_result` is told each job's result or outage, and `on_error` whatever else a job raises.
    """

    def __init__(
        self,
        connection: PoolConnection,
        start: Callable[[msgspec.Raw, JobChannel], asyncio.Future[Any]],
        on_result: Callable[[JobChannel, object], None],
        on_error: Callable[[BaseException], None],
    ) -> None:
        self._connection = connection
        self._start, self._on_result, self._on_error = start, on_result, on_error
        self._waiting: deque[tuple[int, msgspec.Raw]] = deque()
        self._cut_at = 0.0
        self._running: set[asyncio.Future[Any]] = set()
        self._loop = _ReportingLoop()
        asyncio.set_event_loop(self._loop)

    def deliver(self, batch: wire.JobBatch | None) -> None:
        """Start a batch of jobs, or with None make `run` return. Any thread may call it."""
        self._loop.call_soon_threadsafe(self._take, batch)

    def has_tasks(self) -> bool:
        """Whether any task has yet to end. Any thread may call it."""
        return bool(asyncio.all_tasks(self._loop))

    def run(self) -> None:
        """Run the loop until None is delivered."""
        while True:
            try:
                return self._loop.run_forever()
            except (SystemExit, KeyboardInterrupt):
                continue  # asyncio lets these out of an agent's task; the trial that awaits it fails in the usual way.

    def _take(self, batch: wire.JobBatch | None) -> None:
        if batch is None:
            self._loop.stop()
            return
        for job_id, job in batch.jobs[: batch.at_once]:
            copy_context().run(self._start_job, job_id, job)
        self._waiting += batch.jobs[batch.at_once :]
        self._cut_at = time.monotonic() + wire.LONGEST_BATCH_SECONDS

    def _start_job(self, job_id: int, job: msgspec.Raw) -> None:
        channel = JobChannel(self._connection, job_id)
        # The callback's context is taken first, so that neither it nor the next job inherits anything of this one.
        on_end, outside_the_job = partial(self._end_job, channel), copy_context()
        CURRENT_JOB.set(channel)
        try:
            ended = self._start(job, channel)
        except BaseException as error:
            self._on_error(error)
            return
        self._running.add(ended)
        ended.add_done_callback(on_end, context=outside_the_job)

    def _end_job(self, channel: JobChannel, ended: asyncio.Future[Any]) -> None:
        self._running.discard(ended)
        try:
            result = ended.result()
        except Unavailable as outage:
            result = outage
            self._cut_at = 0  # The rest of the batch would only run into the same outage.
        except BaseException as error:
            self._on_error(error)
            return
        if self._waiting and time.monotonic() > self._cut_at:
            channel.send(wire.BATCH_CUT, [job_id for job_id, _ in self._waiting])
            self._waiting.clear()
        self._on_result(channel, result)
        if self._waiting:
            self._start_job(*self._waiting.popleft())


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
        is_thread = executor is None or isinstance(executor, ThreadPoolExecutor)
        return super().run_in_executor(executor, for_running_task(func) if is_thread else func, *args)

    def create_task(self, coro: Any, *, context: Context | None = None, **options: Any) -> "asyncio.Task[Any]":
        used = copy_context() if context is None else context
        if context is not None or self.get_task_factory() is None:  # An agent's own factory may take no context.
            options["context"] = used
        task = super().create_task(coro, **options)
        note_started(task, used, is_given=context is not None)
        return task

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
