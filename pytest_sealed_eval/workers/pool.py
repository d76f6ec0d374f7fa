"""Worker processes under hard time limits. The scheduler decides what they do; this carries it out."""

import math
import os
import queue
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Self

import msgspec

from ..core.errors import Invalid, Problem, SealedError, Unavailable, UsageError
from ..core.values import Json
from . import wire
from .process import Inbox, LostJob, WorkerProcess
from .scheduler import GroupState, Scheduler, WorkerState

JobResult = bytes | LostJob | Unavailable
"""What a job's service returned, encoded; or why it returned nothing."""

EndedJobs = list[tuple[int, JobResult]]
"""The ids and results of jobs that have just ended."""

DEFAULT_CONCURRENCY = 4

_LEAST_LOAD_SECONDS = 30
_SHARED_GRACE_SECONDS = 1
_POLL_SECONDS = 0.25
_LARGE_BATCH = 16


class WorkerGroup:
    """The workers of one service, whose jobs get `timeout` seconds each.

    If a worker dies while it loads, `failure` is raised and names `label`.
    """

    def __init__(self, label: str, setup: wire.Setup, timeout: float, failure: type[SealedError]) -> None:
        self.label = label
        self.setup = setup
        self.timeout = timeout
        self.failure = failure
        self.state = GroupState()
        self.info: Json = None
        """What the service said of itself once it had loaded."""
        self.sources = wire.Sources()
        self.outages = 0
        """How often a job has started over because a provider was away."""
        self.restarted: list[int] = []
        """The ids of the jobs that have started over for that reason. Whoever reads it empties it."""


@dataclass(eq=False)
class _RunningWorker:
    """A worker's process, its time limit, and what it takes to account for a job if the process dies."""

    process: WorkerProcess
    group: WorkerGroup
    state: WorkerState
    deadline: float = math.inf
    waits_until: float = 0.0
    timed_out: bool = False
    has_threads: bool = False
    running_job: int | None = None
    events: dict[int, list[bytes]] = field(default_factory=dict)

    def restart_clock(self, now: float) -> None:
        if self.state.ready:
            # A shared worker ends its own jobs on time, unless one holds the thread.
            grace = _SHARED_GRACE_SECONDS if self.state.group.shared else 0
            self.deadline = max(now, self.waits_until) + self.group.timeout + grace

    def is_overdue(self, now: float) -> bool:
        occupied = bool(self.state.jobs) or not self.state.ready
        return occupied and now > self.deadline and not self.timed_out

    def job_at_fault(self) -> int | None:
        """The job that held the process when it died, if that can be told."""
        jobs = self.state.jobs
        if self.has_threads and len(jobs) > 1 and not self.timed_out:
            return None
        return self.running_job if self.running_job in jobs else next(iter(jobs), None)

    def kill(self) -> None:
        self.state.retired = True
        self.process.kill()


class Pool:
    """Runs at most `concurrency` jobs at a time, over all groups. Leaving it ends its workers and their children.

    `first_process` was started ahead of need, and becomes the first worker.
    """

    def __init__(self, concurrency: int, first_process: WorkerProcess | None = None) -> None:
        self._scheduler = Scheduler(concurrency, os.cpu_count() or 1)
        self._unused_process = first_process
        self._inbox: Inbox = queue.SimpleQueue()
        self._groups: dict[GroupState, WorkerGroup] = {}
        self._by_process: dict[WorkerProcess, _RunningWorker] = {}
        self._by_state: dict[WorkerState, _RunningWorker] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for worker in self._by_process.values():
            if worker.state.jobs:
                worker.kill()
            else:
                worker.process.ask_to_exit()
        for worker in self._by_process.values():
            worker.process.wait()
            if worker.group.sources.started:
                worker.kill()  # It is gone, but something that it started may have left its process group.

    @property
    def concurrency(self) -> int:
        """The most jobs at a time. It may be changed between runs."""
        return self._scheduler.concurrency

    @concurrency.setter
    def concurrency(self, jobs: int) -> None:
        self._scheduler.concurrency = jobs

    def start(self, groups: Sequence[WorkerGroup]) -> None:
        """Start a worker for each group, and wait until all have loaded. Raises what their loading raised."""
        for group in groups:
            self._groups[group.state] = group
            self._start_worker(self._scheduler.add_group(group.state))
        while not all(state.ready for state in self._by_state):
            self._collect(_POLL_SECONDS)

    def run(self, jobs: Sequence[tuple[WorkerGroup, object]]) -> Iterator[EndedJobs]:
        """Start the jobs in order, and yield them as they end. A job's id is its position. A list may be empty."""
        self._scheduler.submit([group.state for group, _ in jobs])
        while self._scheduler.has_work():
            now = time.monotonic()
            plan = self._scheduler.plan(now)
            for state, job_ids in plan.batches:
                worker = self._by_state[state]
                worker.process.has_large_batch = len(job_ids) > _LARGE_BATCH and not state.group.shared
                worker.process.send([(job_id, jobs[job_id][1]) for job_id in job_ids])
                if next(iter(state.jobs)) == job_ids[0]:  # It was idle. More work must not extend a job's time.
                    worker.restart_clock(now)
            for state in plan.new_workers:
                self._start_worker(state)
            yield self._collect(wire.BATCH_SECONDS if plan.blocked else _POLL_SECONDS)

    def halt(self) -> None:
        """Start no more jobs of this run. Those under way still end."""
        self._scheduler.halt()

    def _start_worker(self, state: WorkerState) -> None:
        group = self._groups[state.group]
        process = self._unused_process or WorkerProcess(debug=group.setup.debug)
        self._unused_process = None
        deadline = time.monotonic() + max(group.timeout, _LEAST_LOAD_SECONDS)
        self._by_process[process] = self._by_state[state] = _RunningWorker(process, group, state, deadline)
        process.configure(group.setup, self._inbox)

    def _collect(self, wait_seconds: float) -> EndedJobs:
        """Handle all that the workers have sent, waiting a while if there is nothing yet, and apply the time limits."""
        try:
            arrivals = [self._inbox.get(timeout=wait_seconds)]
        except queue.Empty:
            arrivals = []
        arrivals += [self._inbox.get() for _ in range(self._inbox.qsize())]

        ended: EndedJobs = []
        for process, messages in arrivals:
            worker = self._by_process[process]
            if messages is None:
                ended += self._on_exit(worker)
            elif not worker.timed_out:
                ended += self._on_messages(worker, messages)

        now = time.monotonic()
        for worker in self._by_process.values():
            worker.timed_out |= worker.is_overdue(now)
            finished = worker.state.retired and not worker.state.jobs
            # A child that the agent forked can keep the pipe open after the worker has died.
            died_unnoticed = not arrivals and worker.process.has_exited()
            if worker.timed_out or finished or died_unnoticed:
                worker.kill()
        return ended

    def _on_messages(self, worker: _RunningWorker, messages: list[bytes]) -> EndedJobs:
        now = worker.state.last_heard = time.monotonic()
        ended: EndedJobs = []
        for message in messages:
            tag, job_id, payload = wire.unpack(message)
            if tag not in (wire.DONE, wire.UNAVAILABLE):
                self._on_status(worker, tag, job_id, payload, now)
            elif job_id in worker.state.jobs:
                self._scheduler.on_job_end(worker.state, job_id, now)
                worker.events.pop(job_id, None)
                result = payload if tag == wire.DONE else Unavailable(msgspec.json.decode(payload))
                ended.append((job_id, result))
        # An agent that calls tools without end must still run out of time.
        if not all(message.startswith(wire.EVENT) for message in messages):
            worker.restart_clock(now)
        return ended

    def _on_status(self, worker: _RunningWorker, tag: bytes, job_id: int, payload: bytes, now: float) -> None:
        group = worker.group
        match tag:
            case wire.EVENT | wire.PHASE if job_id in worker.state.jobs:
                worker.events.setdefault(job_id, []).append(payload)
            case wire.RUNNING:
                worker.running_job = job_id
            case wire.READY:
                ready = msgspec.json.decode(payload, type=wire.Ready)
                group.info = ready.info
                self._scheduler.on_ready(worker.state, can_share=ready.shared)
            case wire.THREADS:
                worker.has_threads = True
            case wire.SOURCES:
                group.sources |= msgspec.json.decode(payload, type=wire.Sources)
            case wire.WAIT:
                group.outages += 1
                group.restarted.append(job_id)
                worker.events.pop(job_id, None)
                worker.waits_until = max(worker.waits_until, now + float(payload))
            case wire.BATCH_CUT:
                self._scheduler.on_batch_cut(worker.state, now)
            case wire.RETIRE:
                worker.state.retired = True
            case wire.FATAL:
                fatal = msgspec.json.decode(payload, type=wire.Fatal)
                raise UsageError(*fatal.problems) if fatal.usage else Invalid(*fatal.problems)

    def _on_exit(self, worker: _RunningWorker) -> EndedJobs:
        """The job that held the process is lost. Its other jobs were not at fault, and start again."""
        del self._by_process[worker.process], self._by_state[worker.state]
        group = worker.group
        silence = time.monotonic() - worker.state.last_heard
        ending = worker.process.wait()
        worker.kill()
        if not worker.state.ready:
            raise group.failure(Problem(f"{group.label} {'hung' if worker.timed_out else ending} while loading"))
        job_id = worker.job_at_fault()
        self._scheduler.on_exit(worker.state, job_id)
        if job_id is None:
            return []
        reason = f"timed out after {group.timeout:g} s" if worker.timed_out else ending
        return [(job_id, LostJob(reason, worker.events.get(job_id, []), worker.timed_out, silence))]
