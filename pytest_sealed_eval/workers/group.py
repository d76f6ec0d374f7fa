"""What a pool knows of the workers of one service, and of each of them."""

import math
import time
from collections.abc import Iterable
from dataclasses import dataclass, field

from msgspec.structs import replace

from ..core.errors import SealedError
from ..core.values import Json
from . import wire
from .process import WorkerProcess
from .scheduler_state import GroupState, WorkerState

_SHARED_GRACE_SECONDS = 1
_MOST_FAILED_LOADS = 3
_TEMPLATE_LIFE = 5
"""Forks share their template's hash seed, so it is replaced after so many times the seconds that it took to load."""
_SHORTEST_TEMPLATE_SECONDS = 2


class WorkerGroup:
    """The workers of one service, whose jobs get `timeout` seconds each.

    If a worker dies while it loads, `failure` is raised and names `label`. A job that meets an outage starts again,
    until it has waited `patience` seconds. With `keeps_state`, no worker gets two jobs of one case.
    """

    def __init__(
        self,
        label: str,
        setup: wire.Setup,
        timeout: float,
        failure: type[SealedError],
        *,
        patience: float = 0,
        keeps_state: bool = False,
    ) -> None:
        self.label = label
        self.setup = replace(setup, forks=keeps_state)
        self.patience = patience
        self.timeout = timeout
        self.failure = failure
        self.state = GroupState(keeps_state=keeps_state)
        self.template: WorkerProcess | None = None
        self._template_expires = math.inf
        self._old_templates: list[WorkerProcess] = []
        self.has_loaded = False
        self.failed_loads = 0
        """How many workers in a row have failed to load although no other was there."""
        self.keeps_template = False
        """Its template is never replaced, since loading the service would disturb the workers."""
        self.info: Json = None
        """What the service said of itself once it had loaded."""
        self.sources = wire.Sources()
        self.outages = 0
        """How often a job has started over because a provider was away."""
        self.restarted: list[int] = []
        """The ids of the jobs that have started over for that reason. Whoever reads it empties it."""

    def new_process(self) -> tuple[WorkerProcess, wire.Setup]:
        """A fork of the template if there is one that works, or else a process that has yet to load the service.

        Once the template has expired, one such process is to become the next. Other workers go on while it loads.
        """
        if self.template and not self.state.starts_cold:
            try:
                if time.monotonic() > self._template_expires and not self.keeps_template:
                    self._template_expires = math.inf
                    return WorkerProcess(), replace(self.setup, forks=True)
                return WorkerProcess(template=self.template), self.setup
            except OSError:
                self.state.starts_cold = True
        return WorkerProcess(debug=self.setup.debug), self.setup

    def adopt_template(self, process: WorkerProcess, load_seconds: float) -> None:
        """Fork all further workers from a process that has loaded the service."""
        self._old_templates += [self.template] if self.template else []
        self.template = process
        self._template_expires = time.monotonic() + max(_TEMPLATE_LIFE * load_seconds, _SHORTEST_TEMPLATE_SECONDS)
        self.state.starts_cold = False
        self.setup = replace(self.setup, forks=False)

    @property
    def may_fail_to_load(self) -> bool:
        """Whether a failure may only mean that another worker holds a lock or a port, or that a provider is away."""
        return self.has_loaded and self.failed_loads < _MOST_FAILED_LOADS

    def end_old_templates(self, workers: Iterable[WorkerProcess]) -> None:
        """End the templates that were replaced, and of which none of `workers` is a fork."""
        in_use = {worker.template for worker in workers}
        for template in [each for each in self._old_templates if each not in in_use]:
            self._old_templates.remove(template)
            template.kill_group()
            self.end(template)

    def unload(self) -> None:
        """End the templates, once no worker is left. The next worker loads the service as the first did."""
        self._old_templates += [self.template] if self.template else []
        self.end_old_templates(())
        self.template = None
        self.state.starts_cold = True
        self.setup = replace(self.setup, forks=self.state.keeps_state)

    def end(self, process: WorkerProcess) -> str:
        """Wait for a process to exit, see to it that nothing it started is left, and say how it ended."""
        ending = process.wait()
        if self.sources.started:
            process.kill()  # It is gone, but something that it started may have left its process group.
        return ending


@dataclass(eq=False)
class RunningWorker:
    """A worker's process, its time limit, and what it takes to account for a job if the process dies."""

    process: WorkerProcess
    group: WorkerGroup
    state: WorkerState
    deadline: float = math.inf
    may_fail_to_load: bool = False
    """As for its group when it was started."""
    had_other_workers: bool = False
    """Its group had other workers when it was started."""
    started: float = field(default_factory=time.monotonic)
    spent: bool = False
    """It is to exit in its own time once its jobs have ended."""
    holds_late_job: bool = False
    exit_deadline: float = math.inf
    timed_out: bool = False
    has_threads: bool = False
    running_job: int | None = None
    events: dict[int, list[bytes]] = field(default_factory=dict)

    def restart_clock(self, now: float) -> None:
        """Give a worker that has loaded its whole time limit again."""
        if self.state.ready:
            # A shared worker ends its own jobs on time, unless one holds the thread.
            grace = _SHARED_GRACE_SECONDS if self.state.group.shared else 0
            self.deadline = now + self.group.timeout + grace

    def is_overdue(self, now: float) -> bool:
        """Whether it has run out of time for loading or for a job, and has not yet been timed out."""
        occupied = bool(self.state.jobs) or not self.state.ready
        return occupied and now > self.deadline and not self.timed_out

    def job_at_fault(self) -> int | None:
        """The job that held the process when it died, if that can be told."""
        jobs = self.state.jobs
        if self.has_threads and len(jobs) > 1 and not self.timed_out:
            return None
        return self.running_job if self.running_job in jobs else next(iter(jobs), None)

    def end_if_done(self, now: float) -> None:
        """End a worker that has no jobs and will get none. A spent one first gets to run its exit handlers."""
        if self.state.jobs or not self.state.retired:
            return
        if not self.spent or self.holds_late_job or now > self.exit_deadline:
            self.kill()
        elif self.exit_deadline == math.inf:
            self.exit_deadline = now + wire.ENDING_SECONDS
            self.process.ask_to_exit()

    def kill(self) -> None:
        """End its process at once, and give it no more jobs."""
        self.state.retired = True
        self.process.kill()
