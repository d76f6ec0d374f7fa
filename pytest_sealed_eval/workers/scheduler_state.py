"""What the scheduler knows of groups and workers, and what it decides."""

from collections import deque
from dataclasses import dataclass, field

_LARGEST_BATCH = 1024


@dataclass(eq=False)
class GroupState:
    """The workers of one service, and the ids of the jobs that wait for them, in order."""

    workers: list["WorkerState"] = field(default_factory=list)
    waiting: deque[int] = field(default_factory=deque)
    shared: bool = False
    """Its jobs run side by side in one process."""
    isolated: bool = False
    """Its jobs could share a process, but each gets its own, because a crash could not be put down to one."""
    keeps_state: bool = False
    """A job may leave something behind in its process, so no worker gets two jobs of one case."""
    starts_cold: bool = True
    """Each new worker loads the service anew, which is worth doing ahead of need."""
    one_at_a_time: bool = False
    """Its service does not load while another process has it loaded."""
    cases: set[str] = field(default_factory=set)
    repeats: bool = False
    """Some case has had a second job."""
    most_busy: int = 1
    """The most workers that have had jobs at once."""
    paused: dict[int, float] = field(default_factory=dict)
    """When each job that waits out an outage may start again. Until then it counts as running."""
    batch_size: int = 1
    largest_batch: int = _LARGEST_BATCH
    slow_job_seconds: float = 0.0
    """Seconds for one job of the last batch, or 0 if that was too quick to tell from the round trip."""
    worked_seconds: float = 0.0


@dataclass(eq=False)
class WorkerState:
    """One worker, with the ids of the jobs that it was sent and has not ended, oldest first."""

    group: GroupState
    ready: bool = False
    retired: bool = False
    """It gets no more jobs."""
    cases: set[str] = field(default_factory=set)
    """The cases that it has been given, if its group keeps state."""
    jobs: dict[int, None] = field(default_factory=dict)
    last_heard: float = 0.0
    batch_started: float = 0.0
    batch_ended_jobs: int = 0


@dataclass
class Dispatch:
    """Job ids to send to workers, and workers to start. `blocked` says that a job lacks nothing but a worker.

    `spent_workers` have had all the cases that come next, and are to exit once their jobs have ended. `held_back` says
    that more workers were wanted than there is memory for.
    """

    batches: list[tuple[WorkerState, list[int]]] = field(default_factory=list)
    new_workers: list[WorkerState] = field(default_factory=list)
    spent_workers: list[WorkerState] = field(default_factory=list)
    blocked: bool = False
    held_back: bool = False
