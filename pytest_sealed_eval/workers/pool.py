"""Worker processes under hard time limits, started as the work calls for them."""

import os
import queue
import time
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Self

import msgspec

from ..core.errors import Invalid, Problem, SealedError, Unavailable, UsageError
from ..core.values import Json
from . import wire
from .process import Inbox, LostJob, WorkerProcess

JobResult = bytes | LostJob | Unavailable

DEFAULT_CONCURRENCY = 4

_LEAST_LOAD_SECONDS = 30
_SHARED_GRACE_SECONDS = 1
_WORTH_MORE_WORKERS_SECONDS = 0.5
_SLOW_JOB_SECONDS = 0.0005
_LARGEST_BATCH = 1024


class WorkerGroup:
    """The workers of one service. If one dies while it loads, `failure` is raised and names `label`."""

    def __init__(self, label: str, setup: wire.Setup, timeout: float, failure: type[SealedError]) -> None:
        self.label, self.setup, self.timeout, self.failure = label, setup, timeout, failure
        self.shared = False
        self.apart = False
        """Jobs that could share a process each get their own, because a crash could not be put down to one."""
        self.info: Json = None
        self.sources = wire.Sources()
        self.outages = 0
        self.waiting: deque[int] = deque()
        self.slow_pace = 0.0
        """Seconds for one job in the last batch, or 0 if it was too quick to tell from the round trip."""
        self.worked = 0.0
        self.batch_size = 1


class Pool:
    """Runs at most `concurrency` jobs at a time, over all crews. `spare` was started early, to be the first worker."""

    def __init__(self, concurrency: int, spare: WorkerProcess | None = None) -> None:
        self.concurrency, self._spare = concurrency, spare
        self._inbox: Inbox = queue.SimpleQueue()
        self._workers: dict[WorkerProcess, WorkerGroup] = {}
        self._groups: list[WorkerGroup] = []
        self._jobs: Sequence[tuple[WorkerGroup, object]] = ()
        self._halted = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for worker in self._workers:
            worker.kill() if worker.jobs else worker.dismiss()
        for worker, group in self._workers.items():
            worker.reap()
            if group.sources.started:
                worker.kill()  # It is gone, but something that it started may have left its group.

    def start(self, groups: Sequence[WorkerGroup]) -> None:
        """Start a worker for each crew, and wait until all have loaded. Raises what their loading raised."""
        self._groups += groups
        for group in groups:
            self._spawn(group)
        while not all(worker.ready for worker in self._workers):
            self._collect(0.25)

    def run(self, jobs: Sequence[tuple[WorkerGroup, object]]) -> Iterator[list[tuple[int, JobResult]]]:
        """Start the jobs in order, and yield their positions and results as they end. The list may be empty."""
        self._jobs, self._halted = jobs, False
        for ticket, (group, _) in enumerate(jobs):
            group.waiting.append(ticket)
        while any(group.waiting for group in self._groups) or any(worker.jobs for worker in self._workers):
            could_grow = self._dispatch()
            yield self._collect(wire.BATCH_SECONDS if could_grow else 0.25)

    def halt(self) -> None:
        """Start no more jobs of this run. Those under way still end."""
        self._halted = True
        for group in self._groups:
            group.waiting.clear()

    def _spawn(self, group: WorkerGroup) -> None:
        deadline = time.monotonic() + max(group.timeout, _LEAST_LOAD_SECONDS)
        worker, self._spare = self._spare or WorkerProcess(debug=group.setup.debug), None
        self._workers[worker] = group
        worker.configure(group.setup, self._inbox, deadline)

    def _dispatch(self) -> bool:
        """Hand out jobs while slots are free. Returns whether a job is left waiting for a worker alone."""
        loads = (len(worker.jobs) if group.shared else bool(worker.jobs) for worker, group in self._workers.items())
        free = self.concurrency - sum(loads)
        while free > 0 and (groups := [group for group in self._groups if group.waiting]):
            group = min(groups, key=lambda group: group.waiting[0])
            team = [worker for worker, its in self._workers.items() if its is group and not worker.retired]
            worker = next((each for each in team if each.ready and (group.shared or not each.jobs)), None)
            if worker is None:
                self._grow(group, team, free)
                return True
            size = (free if len(groups) == 1 else 1) if group.shared else 1 if group.apart else group.batch_size
            size = min(size, len(group.waiting))
            batch = [group.waiting.popleft() for _ in range(size)]
            worker.send([(ticket, self._jobs[ticket][1]) for ticket in batch])
            if not worker.jobs:
                worker.heard = worker.batch_started = time.monotonic()
                self._restart_clock(worker, group)
            worker.jobs.update({ticket: [] for ticket in batch})
            worker.batch_size = 1 if group.shared else size
            free -= size if group.shared else 1
        return False

    def _grow(self, group: WorkerGroup, team: list[WorkerProcess], free: int) -> None:
        """A worker takes a while to start, so more come only for slow jobs, and in steps: one hiccup proves little."""
        now = time.monotonic()
        patience = wire.BATCH_SECONDS * (2 if group.batch_size == 1 else 10)
        stalled = any(each.jobs and now - each.heard > patience for each in team)
        slow = stalled or group.slow_pace * len(group.waiting) > _WORTH_MORE_WORKERS_SECONDS
        # Quick jobs compute, so when there have been many they get the idle cores and no more.
        idle_cores = (os.cpu_count() or 1) - len(team) if group.worked > 2 * _WORTH_MORE_WORKERS_SECONDS else 0
        if not team or (not group.shared and all(each.ready for each in team)):
            wanted = 3 * len(team) if slow else min(idle_cores, len(team))
            for _ in range(min(free, len(group.waiting), wanted) if team else 1):
                self._spawn(group)

    def _collect(self, patience: float) -> list[tuple[int, JobResult]]:
        results: list[tuple[int, JobResult]] = []
        try:
            messages = [self._inbox.get(timeout=patience)]
        except queue.Empty:
            messages = []
        messages += [self._inbox.get() for _ in range(self._inbox.qsize())]
        for worker, lines in messages:
            if lines is None:
                results += self._on_exit(worker)
            elif not worker.timed_out:
                self._hear(worker, lines, results)
        now = time.monotonic()
        for worker in self._workers:
            if (worker.jobs or not worker.ready) and now > worker.deadline and not worker.timed_out:
                worker.timed_out = True
                worker.kill()
            # A child that the agent forked can keep the pipe open after the worker has died.
            elif (worker.retired and not worker.jobs) or (not messages and worker.has_exited()):
                worker.kill()
        return results

    def _hear(self, worker: WorkerProcess, lines: list[bytes], results: list[tuple[int, JobResult]]) -> None:
        group = self._workers[worker]
        worker.heard = time.monotonic()
        for line in lines:
            head, _, payload = line.partition(b" ")
            tag, ticket = head[:1], int(head[1:])
            if tag in (wire.DONE, wire.AWAY):
                if worker.jobs.pop(ticket, None) is not None:
                    results.append((ticket, payload if tag == wire.DONE else Unavailable(msgspec.json.decode(payload))))
            elif tag in (wire.EVENT, wire.PHASE):
                worker.jobs.get(ticket, []).append(payload)
            else:
                self._note(worker, group, tag, ticket, payload)
        if not all(line.startswith(wire.EVENT) for line in lines):
            self._restart_clock(worker, group)
        if worker.batch_size and not worker.jobs:
            seconds = worker.heard - worker.batch_started
            group.worked += seconds
            pace = seconds / worker.batch_size
            group.slow_pace = pace if seconds > wire.BATCH_SECONDS / 2 and pace > _SLOW_JOB_SECONDS else 0.0
            fitting = wire.BATCH_SECONDS / max(pace, 1e-6)
            group.batch_size = int(max(1, min(fitting, 8 * worker.batch_size, _LARGEST_BATCH)))
            worker.batch_size = 0

    def _note(self, worker: WorkerProcess, group: WorkerGroup, tag: bytes, ticket: int, payload: bytes) -> None:
        match tag:
            case wire.TURN:
                worker.turn = ticket
            case wire.READY:
                ready = msgspec.json.decode(payload, type=wire.Ready)
                worker.ready, group.shared, group.info = True, ready.shared and not group.apart, ready.info
            case wire.THREADS:
                worker.has_threads = True
            case wire.SOURCES:
                group.sources |= msgspec.json.decode(payload, type=wire.Sources)
            case wire.WAIT:
                group.outages += 1
                worker.jobs[ticket].clear()
                worker.waits_until = max(worker.waits_until, worker.heard + float(payload))
            case wire.YIELD:
                worker.batch_size -= len(worker.jobs)
                self._hand_back(worker, group)
            case wire.RETIRE:
                worker.retired = True
            case wire.FATAL:
                fatal = msgspec.json.decode(payload, type=wire.Fatal)
                raise (UsageError if fatal.usage else Invalid)(*fatal.problems)

    def _restart_clock(self, worker: WorkerProcess, group: WorkerGroup) -> None:
        if worker.ready:
            start = max(time.monotonic(), worker.waits_until)
            worker.deadline = start + group.timeout + group.shared * _SHARED_GRACE_SECONDS

    def _hand_back(self, worker: WorkerProcess, group: WorkerGroup) -> None:
        if not self._halted:
            group.waiting.extendleft(reversed(worker.jobs))
        worker.jobs.clear()

    def _on_exit(self, worker: WorkerProcess) -> list[tuple[int, JobResult]]:
        """The job that held the process is lost. The others in its hands were not at fault, and start again."""
        group = self._workers.pop(worker)
        silence = time.monotonic() - worker.heard
        ending = worker.reap()
        worker.kill()
        reason = f"timed out after {group.timeout:g} s" if worker.timed_out else ending
        if not worker.ready:
            raise group.failure(Problem(f"{group.label} {'hung' if worker.timed_out else ending} while loading"))
        if not worker.jobs:
            return []
        if worker.has_threads and len(worker.jobs) > 1 and not worker.timed_out:
            group.apart, group.shared = True, False
            self._hand_back(worker, group)
            return []
        ticket = worker.turn if worker.turn in worker.jobs else next(iter(worker.jobs))
        lost = LostJob(reason, worker.jobs.pop(ticket), worker.timed_out, silence)
        self._hand_back(worker, group)
        return [(ticket, lost)]
