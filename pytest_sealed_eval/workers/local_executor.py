"""Live trials on one machine."""

import math
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import replace

from ..core.confinement.types import Confinement, Mount
from ..core.errors import Unavailable, UsageError
from ..core.files import temporary_folder
from ..core.record import Arm
from ..core.states.folder import StateFolder
from ..core.values import encode
from ..llm.calls.meter import Meter
from .closed_folders import prepare_folders
from .executor import EndedTrials
from .group import WorkerGroup
from .jobs import partial_record
from .pool import Pool
from .process import LostJob
from .wire import AgentSetup, Job, Setup, Sources

_SERVICE = f"{__package__}.agent_service:AgentService"


class LocalExecutor:
    """The `Executor` for this machine. Each agent needs a `start`. Its workers last as long as `stack`.

    `must_load_alone` tells from what an import has used whether a second one would disturb the first.
    """

    def __init__(
        self,
        setups: Mapping[Arm, AgentSetup],
        root: Path,
        pool: Pool,
        stack: ExitStack,
        confinement: Confinement,
        must_load_alone: Callable[[Sources], bool] = lambda sources: False,
    ) -> None:
        scratch = temporary_folder(stack)
        self.states = StateFolder(Path(scratch))
        self.mechanism = confinement.mechanism
        self._pool = stack.enter_context(pool)
        self._setups, self._must_load_alone = setups, must_load_alone
        self._last_started: Collection[Arm] = ()
        self._groups: dict[Arm, WorkerGroup] = {}
        for arm, setup in setups.items():
            options = replace(setup, scratch=scratch, path=sys.path)
            mount = Mount(scratch, setup.mount) if setup.mount else None
            service = Setup(
                _SERVICE,
                options,
                str(root),
                debug=setup.timeout is None,
                mount=mount,
                traces=True,
                confinement=confinement,
                temporary=prepare_folders(confinement, scratch),
            )
            timeout = setup.timeout or math.inf
            self._groups[arm] = WorkerGroup(
                f"the agent {setup.agent.spec}",
                service,
                timeout,
                UsageError,
                patience=setup.calls.patience,
                keeps_state=not setup.agent.stateless,
            )
            if mount or (setup.workspace and setup.workspace.env):
                self._groups[arm].state.isolated = True  # Trials in one process would share the path and variables.
            if setup.calls.max_cost is not None:
                self._groups[arm].state.largest_batch = 1  # The limit is looked at between batches.
        self._meters = {Meter(calls) for calls in {setup.calls for setup in setups.values()}}
        self.outage: str | None = None
        self.interrupted: list[tuple[Arm, Job]] = []
        self.world_hung = False
        """Whether a trial was lost while the world's own code was running."""

    def start(self, arms: Collection[Arm]) -> None:
        """Import these agents, side by side."""
        self._last_started = arms
        self._pool.start([self._groups[arm] for arm in arms])
        for arm in arms:
            if self._must_load_alone(self.sources(arm)):
                self._pool.load_alone(self._groups[arm])

    def run_in_turns(self, jobs: Sequence[tuple[Arm, Job]], most_starts: float) -> Iterator[EndedTrials]:
        """Like `run`, but each agent runs alone, and is imported anew if the other has been since."""
        last_start = self.starts + most_starts
        loaded_first = sorted({arm for arm, _ in jobs}, key=lambda arm: arm not in self._last_started)
        for arm in loaded_first:
            if self._must_stop() or self.starts >= last_start:
                return
            if arm not in self._last_started:
                self._pool.await_loading()  # An import that is cut off may leave its work half done.
                self._pool.close()
                self.start([arm])
            yield from self.run([(owner, job) for owner, job in jobs if owner == arm], last_start - self.starts)

    @property
    def starts(self) -> int:
        """How often a trial has started, restarts included."""
        return self._pool.starts

    def sources(self, arm: Arm) -> Sources:
        """The project's files that an arm's workers have used so far."""
        return self._groups[arm].sources

    def outages(self, arm: Arm) -> int:
        """How often a trial of an arm has started over."""
        return self._groups[arm].outages

    def run(self, jobs: Sequence[tuple[Arm, Job]], most_starts: float) -> Iterator[EndedTrials]:
        """Yield records as trials end. It ends early as an `Executor` does."""
        cases = [job.case for _, job in jobs]
        for results in self._pool.run([(self._groups[arm], job) for arm, job in jobs], cases, most_starts):
            for group in self._groups.values():
                self.interrupted += [jobs[position] for position in group.restarted]
                group.restarted.clear()
            records = []
            for position, result in results:
                arm, job = jobs[position]
                if isinstance(result, Unavailable):
                    self.outage = str(result)
                    self.interrupted.append((arm, job))
                elif isinstance(result, LostJob):
                    states = self.states if self._setups[arm].world else None
                    record = partial_record(job, result, states, self._groups[arm].timeout)
                    self.world_hung |= record.fault is not None
                    records.append((arm, encode(self.states.pack(record))))
                else:
                    records.append((arm, result))
            if self._must_stop():
                self._pool.halt()
            yield records

    def _must_stop(self) -> bool:
        return self.outage is not None or self.world_hung or any(meter.stop_reason() for meter in self._meters)
