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
from .process import Inbox, Lost, Process

Result = bytes | Lost | Unavailable

DEFAULT_CONCURRENCY = 4

_LEAST_LOAD_SECONDS = 30
_SHARED_GRACE_SECONDS = 1
_WORTH_MORE_WORKERS_SECONDS = 0.5
_SLOW_JOB_SECONDS = 0.0005
_LARGEST_BATCH = 1024


class Crew:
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

    def __init__(self, concurrency: int, spare: Process | None = None) -> None:
        self.concurrency, self._spare = concurrency, spare
        self._inbox: Inbox = queue.SimpleQueue()
        self._workers: dict[Process, Crew] = {}
        self._crews: list[Crew] = []
        self._jobs: Sequence[tuple[Crew, object]] = ()
        self._halted = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for worker in self._workers:
            worker.kill() if worker.jobs else worker.dismiss()
        for worker, crew in self._workers.items():
            worker.reap()
            if crew.sources.started:
                worker.kill()  # It is gone, but something that it started may have left its group.

    def hire(self, crews: Sequence[Crew]) -> None:
        """Start a worker for each crew, and wait until all have loaded. Raises what their loading raised."""
        self._crews += crews
        for crew in crews:
            self._spawn(crew)
        while not all(worker.ready for worker in self._workers):
            self._collect(0.25)

    def run(self, jobs: Sequence[tuple[Crew, object]]) -> Iterator[list[tuple[int, Result]]]:
        """Start the jobs in order, and yield their positions and results as they end. The list may be empty."""
        self._jobs, self._halted = jobs, False
        for ticket, (crew, _) in enumerate(jobs):
            crew.waiting.append(ticket)
        while any(crew.waiting for crew in self._crews) or any(worker.jobs for worker in self._workers):
            could_grow = self._dispatch()
            yield self._collect(wire.BATCH_SECONDS if could_grow else 0.25)

    def halt(self) -> None:
        """Start no more jobs of this run. Those under way still end."""
        self._halted = True
        for crew in self._crews:
            crew.waiting.clear()

    def _spawn(self, crew: Crew) -> None:
        deadline = time.monotonic() + max(crew.timeout, _LEAST_LOAD_SECONDS)
        worker, self._spare = self._spare or Process(debug=crew.setup.debug), None
        self._workers[worker] = crew
        worker.employ(crew.setup, self._inbox, deadline)

    def _dispatch(self) -> bool:
        """Hand out jobs while slots are free. Returns whether a job is left waiting for a worker alone."""
        loads = (len(worker.jobs) if crew.shared else bool(worker.jobs) for worker, crew in self._workers.items())
        free = self.concurrency - sum(loads)
        while free > 0 and (crews := [crew for crew in self._crews if crew.waiting]):
            crew = min(crews, key=lambda crew: crew.waiting[0])
            team = [worker for worker, its in self._workers.items() if its is crew and not worker.retired]
            worker = next((each for each in team if each.ready and (crew.shared or not each.jobs)), None)
            if worker is None:
                self._grow(crew, team, free)
                return True
            size = (free if len(crews) == 1 else 1) if crew.shared else 1 if crew.apart else crew.batch_size
            size = min(size, len(crew.waiting))
            batch = [crew.waiting.popleft() for _ in range(size)]
            worker.send([(ticket, self._jobs[ticket][1]) for ticket in batch])
            if not worker.jobs:
                worker.heard = worker.batch_started = time.monotonic()
                self._restart_clock(worker, crew)
            worker.jobs.update({ticket: [] for ticket in batch})
            worker.batch_size = 1 if crew.shared else size
            free -= size if crew.shared else 1
        return False

    def _grow(self, crew: Crew, team: list[Process], free: int) -> None:
        """A worker takes a while to start, so more come only for slow jobs, and in steps: one hiccup proves little."""
        now = time.monotonic()
        patience = wire.BATCH_SECONDS * (2 if crew.batch_size == 1 else 10)
        stalled = any(each.jobs and now - each.heard > patience for each in team)
        slow = stalled or crew.slow_pace * len(crew.waiting) > _WORTH_MORE_WORKERS_SECONDS
        # Quick jobs compute, so when there have been many they get the idle cores and no more.
        idle_cores = (os.cpu_count() or 1) - len(team) if crew.worked > 2 * _WORTH_MORE_WORKERS_SECONDS else 0
        if not team or (not crew.shared and all(each.ready for each in team)):
            wanted = 3 * len(team) if slow else min(idle_cores, len(team))
            for _ in range(min(free, len(crew.waiting), wanted) if team else 1):
                self._spawn(crew)

    def _collect(self, patience: float) -> list[tuple[int, Result]]:
        results: list[tuple[int, Result]] = []
        try:
            messages = [self._inbox.get(timeout=patience)]
        except queue.Empty:
            messages = []
        messages += [self._inbox.get() for _ in range(self._inbox.qsize())]
        for worker, lines in messages:
            if lines is None:
                results += self._bury(worker)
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

    def _hear(self, worker: Process, lines: list[bytes], results: list[tuple[int, Result]]) -> None:
        crew = self._workers[worker]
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
                self._note(worker, crew, tag, ticket, payload)
        if not all(line.startswith(wire.EVENT) for line in lines):
            self._restart_clock(worker, crew)
        if worker.batch_size and not worker.jobs:
            seconds = worker.heard - worker.batch_started
            crew.worked += seconds
            pace = seconds / worker.batch_size
            crew.slow_pace = pace if seconds > wire.BATCH_SECONDS / 2 and pace > _SLOW_JOB_SECONDS else 0.0
            fitting = wire.BATCH_SECONDS / max(pace, 1e-6)
            crew.batch_size = int(max(1, min(fitting, 8 * worker.batch_size, _LARGEST_BATCH)))
            worker.batch_size = 0

    def _note(self, worker: Process, crew: Crew, tag: bytes, ticket: int, payload: bytes) -> None:
        match tag:
            case wire.TURN:
                worker.turn = ticket
            case wire.READY:
                ready = msgspec.json.decode(payload, type=wire.Ready)
                worker.ready, crew.shared, crew.info = True, ready.shared and not crew.apart, ready.info
            case wire.THREADS:
                worker.has_threads = True
            case wire.SOURCES:
                crew.sources |= msgspec.json.decode(payload, type=wire.Sources)
            case wire.WAIT:
                crew.outages += 1
                worker.jobs[ticket].clear()
                worker.waits_until = max(worker.waits_until, worker.heard + float(payload))
            case wire.YIELD:
                worker.batch_size -= len(worker.jobs)
                self._hand_back(worker, crew)
            case wire.RETIRE:
                worker.retired = True
            case wire.FATAL:
                fatal = msgspec.json.decode(payload, type=wire.Fatal)
                raise (UsageError if fatal.usage else Invalid)(*fatal.problems)

    def _restart_clock(self, worker: Process, crew: Crew) -> None:
        if worker.ready:
            start = max(time.monotonic(), worker.waits_until)
            worker.deadline = start + crew.timeout + crew.shared * _SHARED_GRACE_SECONDS

    def _hand_back(self, worker: Process, crew: Crew) -> None:
        if not self._halted:
            crew.waiting.extendleft(reversed(worker.jobs))
        worker.jobs.clear()

    def _bury(self, worker: Process) -> list[tuple[int, Result]]:
        """The job that held the process is lost. The others in its hands were not at fault, and start again."""
        crew = self._workers.pop(worker)
        silence = time.monotonic() - worker.heard
        ending = worker.reap()
        worker.kill()
        reason = f"timed out after {crew.timeout:g} s" if worker.timed_out else ending
        if not worker.ready:
            raise crew.failure(Problem(f"{crew.label} {'hung' if worker.timed_out else ending} while loading"))
        if not worker.jobs:
            return []
        if worker.has_threads and len(worker.jobs) > 1 and not worker.timed_out:
            crew.apart, crew.shared = True, False
            self._hand_back(worker, crew)
            return []
        ticket = worker.turn if worker.turn in worker.jobs else next(iter(worker.jobs))
        lost = Lost(reason, worker.jobs.pop(ticket), worker.timed_out, silence)
        self._hand_back(worker, crew)
        return [(ticket, lost)]
