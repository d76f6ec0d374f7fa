"""Worker processes under hard time limits. The scheduler decides what they do; this carries it out."""

import errno
import math
import os
import queue
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Self

import msgspec
from msgspec.structs import replace

from ..core.errors import Invalid, Problem, Unavailable, UsageError
from ..core.text import count
from ..llm.backoff import Backoff
from . import wire
from .capacity import free_bytes, largest_size
from .group import RunningWorker, WorkerGroup
from .process import Inbox, LostJob, WorkerProcess
from .scheduler import Scheduler
from .scheduler_state import GroupState, WorkerState

JobResult = bytes | LostJob | Unavailable
"""What a job's service returned, encoded; or why it returned nothing."""

EndedJobs = list[tuple[int, JobResult]]
"""The ids and results of jobs that have just ended."""

DEFAULT_CONCURRENCY = 4

_LEAST_LOAD_SECONDS = 30
_POLL_SECONDS = 0.25
_LARGE_BATCH = 4
_SHARE_OF_MEMORY = 0.75  # Workers grow as they work, and pytest needs room too.


class Pool:
    """Runs at most `concurrency` jobs at a time, over all groups. Leaving it ends its workers and their children.

    `first_process` was started ahead of need, and becomes the first worker. `say` is told, in one line, why fewer
    workers run than `concurrency` allows.
    """

    def __init__(
        self,
        concurrency: int,
        first_process: WorkerProcess | None = None,
        say: Callable[[str], None] = lambda line: None,
    ) -> None:
        self._scheduler = Scheduler(concurrency, os.cpu_count() or 1, self._most_workers)
        self._say = say
        self._workers_in_memory: int | None = None
        self._memory_notice: str | None = None
        self._backoffs: dict[int, Backoff] = {}
        self._spoiled: dict[int, Unavailable] = {}
        self._unused_process = first_process
        self._inbox: Inbox = queue.Queue()
        self._groups: dict[GroupState, WorkerGroup] = {}
        self._by_process: dict[WorkerProcess, RunningWorker] = {}
        self._by_state: dict[WorkerState, RunningWorker] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """End the workers, if there are any. A group that is started again loads its service anew."""
        for worker in self._by_process.values():
            if worker.state.jobs or not worker.state.ready:
                worker.kill()
            else:
                worker.process.ask_to_exit()
        for worker in self._by_process.values():
            worker.group.end(worker.process)
            worker.process.await_messages()
        self._take_last_sources()
        for group in self._groups.values():
            group.unload()
        self._scheduler.remove_groups()
        self._by_process.clear()
        self._by_state.clear()
        self._groups.clear()

    @property
    def concurrency(self) -> int:
        """The most jobs at a time. It may be changed between runs."""
        return self._scheduler.concurrency

    @concurrency.setter
    def concurrency(self, jobs: int) -> None:
        self._scheduler.concurrency = jobs

    @property
    def starts(self) -> int:
        """How often a job has started, restarts included."""
        return self._scheduler.starts

    def start(self, groups: Sequence[WorkerGroup]) -> None:
        """Start a worker for each group, and wait until all have loaded. Raises what their loading raised."""
        for group in groups:
            self._groups[group.state] = group
            self._start_worker(self._scheduler.add_group(group.state))
        self.await_loading()

    def load_alone(self, group: WorkerGroup) -> None:
        """From now on, load a group's service only while no other process has it. Forks need no loading."""
        group.keeps_template = True
        if not (group.template or group.state.one_at_a_time):
            self._say(f"{group.label} may empty its store as it starts, so it gets one process at a time")
            group.state.one_at_a_time = True

    def await_loading(self) -> None:
        """Wait until no worker is loading its service. One that was started ahead of need may be."""
        while not all(state.ready for state in self._by_state):
            self._collect(_POLL_SECONDS)

    def run(
        self, jobs: Sequence[tuple[WorkerGroup, object]], cases: Sequence[str] = (), most_starts: float = math.inf
    ) -> Iterator[EndedJobs]:
        """Start the jobs in order, and yield them as they end. A job's id is its position. A list may be empty.

        `cases` has each job's case, if a group keeps state. The run ends early once it has used up `most_starts`.
        """
        self._backoffs.clear()
        self._spoiled.clear()
        self._scheduler.most_starts = self.starts + most_starts
        self._scheduler.submit([group.state for group, _ in jobs], cases)
        while self._scheduler.has_work():
            now = time.monotonic()
            plan = self._scheduler.plan(now)
            for state, job_ids in plan.batches:
                worker = self._by_state[state]
                worker.process.has_large_batch = len(state.jobs) > _LARGE_BATCH
                worker.process.send(([(job_id, jobs[job_id][1]) for job_id in job_ids], self._at_once(state)))
                if next(iter(state.jobs)) == job_ids[0]:  # It was idle. More work must not extend a job's time.
                    worker.restart_clock(now)
            for state in plan.spent_workers:
                self._by_state[state].spent = True
                self._by_state[state].end_if_done(now)
            for state in plan.new_workers:
                self._start_worker(state)
            if plan.held_back and self._memory_notice:
                self._say(self._memory_notice)
                self._memory_notice = None
            longest_wait = wire.BATCH_SECONDS if plan.blocked else _POLL_SECONDS
            yield self._collect(min(longest_wait, max(self._scheduler.next_restart() - now, 0)))

    def halt(self) -> None:
        """Start no more jobs of this run. Those under way still end."""
        self._scheduler.halt()

    def _take_last_sources(self) -> None:
        while not self._inbox.empty():
            process, messages = self._inbox.get()
            for tag, job_id, payload in map(wire.unpack, messages or ()):
                if tag == wire.SOURCES and process in self._by_process:
                    self._on_status(self._by_process[process], tag, job_id, payload, time.monotonic())

    def _at_once(self, state: WorkerState) -> int:
        return self.concurrency if state.group.shared else 1

    def _most_workers(self) -> float:
        """How many workers of each group the memory holds. It is worked out once, from workers that have loaded."""
        if self._workers_in_memory is None:
            sizes = []
            for group in self._groups.values():
                loaded = [self._by_state[state].process for state in group.state.workers if state.ready]
                sizes.append(largest_size(process.pid for process in [*loaded, group.template] if process))
            if not any(sizes):
                return math.inf
            free = free_bytes()
            most = self._workers_in_memory = 1 + int(_SHARE_OF_MEMORY * free / sum(sizes))
            if most < self.concurrency:
                self._memory_notice = (
                    f"memory allows {count(most, 'worker')} for each agent, which lowers the concurrency of"
                    f" {self.concurrency} (a worker takes {max(sizes) >> 20:,} MiB, and {free >> 20:,} MiB are free)"
                )
        return self._workers_in_memory

    def _start_worker(self, state: WorkerState) -> None:
        group = self._groups[state.group]
        try:
            process, setup = (self._unused_process, group.setup) if self._unused_process else group.new_process()
        except OSError as error:
            if error.errno not in (errno.ENOMEM, errno.EAGAIN):
                raise
            raise OSError(f"This machine cannot start another process: {error.strerror}") from None
        self._unused_process = None
        deadline = time.monotonic() + max(group.timeout, _LEAST_LOAD_SECONDS)
        has_other_workers = len(group.state.workers) > 1
        worker = RunningWorker(process, group, state, deadline, group.may_fail_to_load, has_other_workers)
        self._by_process[process] = self._by_state[state] = worker
        process.configure(setup, self._inbox)

    def _collect(self, wait_seconds: float) -> EndedJobs:
        """Handle all that the workers have sent, waiting a while if there is nothing yet, and apply the time limits."""
        try:
            arrivals = [self._inbox.get(timeout=wait_seconds)]
        except queue.Empty:
            arrivals = []
        arrivals += [self._inbox.get() for _ in range(self._inbox.qsize())]

        ended: EndedJobs = []
        for process, messages in arrivals:
            worker = self._by_process.get(process)
            if worker is None:
                continue  # A template has gone, which shows when it is next asked for a fork.
            if messages is None:
                ended += self._on_exit(worker)
            elif not worker.timed_out:
                ended += self._on_messages(worker, messages)

        now = time.monotonic()
        for worker in self._by_process.values():
            worker.timed_out |= worker.is_overdue(now)
            # A child that the agent forked can keep the pipe open after the worker has died.
            died_unnoticed = not arrivals and worker.process.has_exited()
            if worker.timed_out or died_unnoticed:
                worker.kill()
            worker.end_if_done(now)
        return ended

    def _on_messages(self, worker: RunningWorker, messages: list[bytes]) -> EndedJobs:
        now = worker.state.last_heard = time.monotonic()
        ended: EndedJobs = []
        for message in messages:
            tag, job_id, payload = wire.unpack(message)
            if tag not in (wire.DONE, wire.UNAVAILABLE):
                self._on_status(worker, tag, job_id, payload, now)
            elif job_id in worker.state.jobs:
                self._scheduler.on_job_end(worker.state, job_id, now)
                worker.events.pop(job_id, None)
                self._spoiled.pop(job_id, None)
                if tag == wire.DONE:
                    ended.append((job_id, payload))
                else:
                    ended += self._on_outage(worker.group, job_id, Unavailable(*msgspec.json.decode(payload)), now)
        # An agent that calls tools without end must still run out of time.
        if not all(message.startswith((wire.EVENT, wire.WAITING)) for message in messages):
            worker.restart_clock(now)
        return ended

    def _on_outage(self, group: WorkerGroup, job_id: int, outage: Unavailable, now: float) -> EndedJobs:
        """The job starts again after a pause, or ends in the outage once its patience is spent."""
        try:
            seconds = self._backoffs.setdefault(job_id, Backoff(group.patience)).pause_after(outage)
        except Unavailable:
            return [(job_id, outage)]
        group.outages += 1
        group.restarted.append(job_id)
        self._scheduler.pause(group.state, job_id, now + seconds)
        return []

    def _on_status(self, worker: RunningWorker, tag: bytes, job_id: int, payload: bytes, now: float) -> None:
        group = worker.group
        match tag:
            case wire.EVENT | wire.PHASE if job_id in worker.state.jobs:
                worker.events.setdefault(job_id, []).append(payload)
            case wire.WAITING:
                worker.deadline += msgspec.json.decode(payload)
            case wire.SPOILED if job_id in worker.state.jobs:
                self._spoiled[job_id] = Unavailable(*msgspec.json.decode(payload))
            case wire.RUNNING:
                worker.running_job = job_id
            case wire.READY:
                ready = msgspec.json.decode(payload, type=wire.Ready)
                group.info, group.has_loaded, group.failed_loads = ready.info, True, 0
                group.setup = replace(group.setup, forks=False)
                worker.process.end_forking()
                self._scheduler.on_ready(worker.state, can_share=ready.shared)
            case wire.TEMPLATE:
                del self._by_process[worker.process]
                group.adopt_template(worker.process, now - worker.started)
                self._start_worker(worker.state)
            case wire.THREADS:
                worker.has_threads = True
            case wire.SOURCES:
                group.sources |= msgspec.json.decode(payload, type=wire.Sources)
            case wire.BATCH_CUT:
                self._scheduler.on_batch_cut(worker.state, msgspec.json.decode(payload), now)
            case wire.SPENT:
                worker.state.retired = worker.spent = True
            case wire.RETIRE:
                worker.state.retired = worker.holds_late_job = True
            case wire.FATAL if worker.state.ready or not worker.may_fail_to_load:
                fatal = msgspec.json.decode(payload, type=wire.Fatal)
                raise UsageError(*fatal.problems) if fatal.usage else Invalid(*fatal.problems)

    def _on_exit(self, worker: RunningWorker) -> EndedJobs:
        """The job that held the process is lost. Its other jobs were not at fault, and start again."""
        del self._by_process[worker.process], self._by_state[worker.state]
        group = worker.group
        silence = time.monotonic() - worker.state.last_heard
        ending = group.end(worker.process)
        group.end_old_templates(self._by_process)
        if worker.state.jobs or not worker.spent:
            worker.kill()
        if not worker.state.ready:
            if not worker.may_fail_to_load:
                raise group.failure(Problem(f"{group.label} {'hung' if worker.timed_out else ending} while loading"))
            if worker.had_other_workers and not group.state.one_at_a_time:
                self._say(f"{group.label} did not load in a second process, so it gets one process at a time")
                group.state.one_at_a_time = True
            elif not worker.had_other_workers:
                group.failed_loads += 1
        job_id = worker.job_at_fault()
        self._scheduler.on_exit(worker.state, job_id)
        if job_id is None:
            return []
        if outage := self._spoiled.pop(job_id, None):
            return self._on_outage(group, job_id, outage, time.monotonic())
        reason = f"timed out after {group.timeout:g} s" if worker.timed_out else ending
        return [(job_id, LostJob(reason, worker.events.get(job_id, []), worker.timed_out, silence))]
