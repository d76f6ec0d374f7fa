"""Which job goes to which worker, in what batches, and when to start more workers.

Nothing here starts a process or reads a clock. The pool reports each event, and carries out each `Dispatch`.
"""

import math
from collections.abc import Callable, Sequence

from .scheduler_state import Dispatch, GroupState, WorkerState
from .wire import BATCH_SECONDS

_BATCH_GROWTH = 8
_SLOW_JOB_SECONDS = 0.0005
_SLOW_BACKLOG_SECONDS = 0.5
_LONG_RUN_SECONDS = 1.0
_LONG_RUN_SECONDS_WITH_FORKS = 0.05
_NEW_WORKERS_FOR_EACH = 3
_MOST_SKIPPED_JOBS = 32


class Scheduler:
    """Starts jobs in order, at most `concurrency` at a time over all groups. A batch counts as one job.

    Jobs that share a process each count. If they are quick and nothing else runs, their worker gets more than it may
    run at once, and starts one as another ends.

    A worker passes over the cases that it has had, within a short reach. `most_workers` says how many workers of
    one group the memory holds, and is not asked until a group wants a second.
    """

    def __init__(self, concurrency: int, cores: int, most_workers: Callable[[], float] = lambda: math.inf) -> None:
        self._most_workers = most_workers
        self._cases: Sequence[str] = ()
        self._restarted: set[int] = set()
        self.concurrency = concurrency
        self._cores = cores
        self._groups: list[GroupState] = []
        self._halted = False
        self.starts = 0
        """How often a job has started, restarts included. A job that comes back without having begun is taken off."""
        self.most_starts = math.inf

    def add_group(self, group: GroupState) -> WorkerState:
        """Take on a group, and return its first worker, which is to be started."""
        self._groups.append(group)
        return self._add_worker(group)

    def remove_groups(self) -> None:
        """Forget all groups, whose workers have been ended."""
        self.halt()
        for group in self._groups:
            group.workers.clear()
        self._groups.clear()

    def submit(self, groups: Sequence[GroupState], cases: Sequence[str] = ()) -> None:
        """Queue one job for each entry, which names its group. A job's id is its position, in `cases` too."""
        self.halt()  # Jobs may have been left for lack of starts.
        self._halted = False
        self._cases = cases
        self._restarted.clear()
        for job_id, group in enumerate(groups):
            group.waiting.append(job_id)
        for group in self._groups:
            if group.keeps_state and group.starts_cold and not group.repeats:
                known = len(group.cases)
                group.cases.update(cases[job_id] for job_id in group.waiting)
                group.repeats = len(group.cases) < known + len(group.waiting)

    def halt(self) -> None:
        """Drop the jobs that wait, and any that come back, until the next `submit`."""
        self._halted = True
        for group in self._groups:
            group.waiting.clear()
            group.paused.clear()

    def has_work(self) -> bool:
        """Whether any job waits or is under way."""
        if any(worker.jobs for group in self._groups for worker in group.workers):
            return True
        return self._starts_left() > 0 and any(group.waiting or group.paused for group in self._groups)

    def next_restart(self) -> float:
        """When the first of the paused jobs may start again."""
        return min((until for group in self._groups for until in group.paused.values()), default=math.inf)

    def plan(self, now: float) -> Dispatch:
        """Give out jobs while there is room. The scheduler takes the plan as carried out."""
        plan = Dispatch()
        self._end_pauses(now)
        room = self.concurrency - self._running()
        while room > 0 and self._starts_left() > 0 and (groups := [group for group in self._groups if group.waiting]):
            group = min(groups, key=lambda group: group.waiting[0])
            worker = _available_worker(group)
            if worker is None:
                self._plan_workers(plan, group, self._workers_wanted(group, room, now))
                plan.blocked = True
                break
            size = min(self._batch_size(group, room, alone=len(groups) == 1), self._starts_left())
            batch = self._take_jobs(worker, int(size))
            if not batch:
                worker.retired = True
                plan.spent_workers.append(worker)
                continue
            if not worker.jobs:
                worker.last_heard = worker.batch_started = now
                worker.batch_ended_jobs = 0
            worker.jobs.update(dict.fromkeys(batch))
            plan.batches.append((worker, batch))
            self.starts += len(batch)
            room -= len(batch) if group.shared else 1
        for group in self._groups:
            if group.keeps_state:
                group.most_busy = max(group.most_busy, sum(bool(worker.jobs) for worker in group.workers))
                if group.repeats and group.starts_cold and not self._halted:
                    unused = sum(not worker.cases for worker in group.workers)
                    self._plan_workers(plan, group, min(group.most_busy, self._cores) - unused)
        return plan

    def on_ready(self, worker: WorkerState, *, can_share: bool) -> None:
        """Note that a worker has loaded its service."""
        worker.ready = True
        worker.group.shared = can_share and not worker.group.isolated

    def on_job_end(self, worker: WorkerState, job_id: int, now: float) -> None:
        """Note that a job has given its result."""
        del worker.jobs[job_id]
        worker.batch_ended_jobs += 1
        if not worker.jobs:
            _learn_from_batch(worker, now)

    def pause(self, group: GroupState, job_id: int, until: float) -> None:
        """Have a job that ended in an outage start again at `until`, ahead of the jobs that wait."""
        if not self._halted:
            group.paused[job_id] = until
            self._restarted.add(job_id)

    def on_batch_cut(self, worker: WorkerState, job_ids: Sequence[int], now: float) -> None:
        """Note that a worker has returned the rest of its batch, which was taking too long."""
        if worker.group.keeps_state:
            worker.cases.difference_update(self._cases[job_id] for job_id in job_ids)
        self.starts -= len(job_ids)
        self._requeue(worker, job_ids)
        _learn_from_batch(worker, now)

    def on_exit(self, worker: WorkerState, lost_job: int | None) -> None:
        """Forget a worker that has died. Its jobs wait again, except `lost_job`, which was at fault.

        If it had jobs and none can be blamed, its group's jobs are isolated from now on.
        """
        group = worker.group
        group.workers.remove(worker)
        if not group.isolated:
            begun = self.concurrency if group.shared else 1
            self.starts -= max(len(worker.jobs) - begun, 0)
        if lost_job is not None:
            del worker.jobs[lost_job]
        elif worker.jobs:
            group.isolated, group.shared = True, False
        self._requeue(worker, list(worker.jobs))

    def _batch_size(self, group: GroupState, room: int, *, alone: bool) -> int:
        if not group.shared:
            return 1 if group.isolated else min(group.batch_size, _even_share(group, room))
        if not alone:
            return 1  # So that the jobs of several groups start in the order in which they were given.
        return max(room, group.batch_size) if room == self.concurrency else room

    def _starts_left(self) -> float:
        return self.most_starts - self.starts

    def _end_pauses(self, now: float) -> None:
        for group in self._groups:
            for job_id in [job_id for job_id, until in group.paused.items() if until <= now]:
                del group.paused[job_id]
                group.waiting.appendleft(job_id)

    def _take_jobs(self, worker: WorkerState, most: int) -> list[int]:
        """Take the first jobs that this worker may run from those that wait."""
        waiting = worker.group.waiting
        if not worker.group.keeps_state:
            return [waiting.popleft() for _ in range(min(most, len(waiting)))]
        taken: list[int] = []
        skipped: list[int] = []
        while waiting and len(taken) < most and len(skipped) < _MOST_SKIPPED_JOBS:
            job_id = waiting.popleft()
            if self._cases[job_id] not in worker.cases:
                worker.cases.add(self._cases[job_id])
                taken.append(job_id)
                continue
            skipped.append(job_id)
            if job_id in self._restarted:
                break  # Or every other job would be sent into the outage before this one runs out of patience.
        waiting.extendleft(reversed(skipped))
        return taken

    def _plan_workers(self, plan: Dispatch, group: GroupState, wanted: int) -> None:
        for _ in range(wanted):
            if group.workers and group.one_at_a_time:
                return
            if group.workers and len(group.workers) >= self._most_workers():
                plan.held_back = True
                return
            plan.new_workers.append(self._add_worker(group))

    def _requeue(self, worker: WorkerState, job_ids: Sequence[int]) -> None:
        if not self._halted:
            worker.group.waiting.extendleft(reversed(job_ids))
        for job_id in job_ids:
            del worker.jobs[job_id]

    def _add_worker(self, group: GroupState) -> WorkerState:
        worker = WorkerState(group)
        group.workers.append(worker)
        return worker

    def _running(self) -> int:
        running = 0
        for group in self._groups:
            held = [len(worker.jobs) for worker in group.workers if worker.jobs]
            running += len(group.paused) + (sum(held) if group.shared else len(held))
        return running

    def _workers_wanted(self, group: GroupState, room: int, now: float) -> int:
        """A worker takes a while to start, so more come only for slow jobs, and in steps: one delay proves little."""
        active = [worker for worker in group.workers if not worker.retired]
        if len(active) < group.most_busy and not group.shared:
            loading = sum(not worker.ready for worker in active)
            return min(group.most_busy - len(active), room - loading, len(group.waiting) - loading)
        if not active:
            return 1
        if group.shared or not all(worker.ready for worker in active):
            return 0
        if _is_slow(group, active, now):
            wanted = _NEW_WORKERS_FOR_EACH * len(active)
        elif group.worked_seconds > (_LONG_RUN_SECONDS if group.starts_cold else _LONG_RUN_SECONDS_WITH_FORKS):
            # Quick jobs compute rather than wait, so they get the idle cores and no more.
            idle_cores = max(self._cores - len(active), 0)
            wanted = min(idle_cores, len(active))
        else:
            wanted = 0
        return min(wanted, room, len(group.waiting))


def _available_worker(group: GroupState) -> WorkerState | None:
    for worker in group.workers:
        if worker.ready and not worker.retired and (group.shared or not worker.jobs):
            return worker
    return None


def _even_share(group: GroupState, room: int) -> int:
    """The waiting jobs for each idle worker, so that one does not take them all. Where state is kept, not all may."""
    idle = sum(worker.ready and not worker.retired and not worker.jobs for worker in group.workers)
    return math.ceil(len(group.waiting) / (1 if group.keeps_state else min(idle, room)))


def _is_slow(group: GroupState, active: Sequence[WorkerState], now: float) -> bool:
    longest_silence = BATCH_SECONDS * (2 if group.batch_size == 1 else 10)
    stalled = any(worker.jobs and now - worker.last_heard > longest_silence for worker in active)
    backlog_seconds = group.slow_job_seconds * len(group.waiting)
    return stalled or backlog_seconds > _SLOW_BACKLOG_SECONDS


def _learn_from_batch(worker: WorkerState, now: float) -> None:
    """Size the group's next batch to take about `BATCH_SECONDS`."""
    group, jobs = worker.group, worker.batch_ended_jobs
    if not jobs:
        return
    seconds = now - worker.batch_started
    job_seconds = max(seconds / jobs, 1e-6)
    measurable = seconds > BATCH_SECONDS / 2 and job_seconds > _SLOW_JOB_SECONDS
    group.slow_job_seconds = job_seconds if measurable else 0.0
    group.worked_seconds += seconds
    fitting = int(BATCH_SECONDS / job_seconds)
    group.batch_size = max(1, min(fitting, _BATCH_GROWTH * jobs, group.largest_batch))
