"""Live trials of one or two agents, here or on a cluster."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from ..agents.types import Agent
from ..core.case import Case
from ..core.confinement.types import Confinement
from ..core.errors import Invalid, Problem, UsageError, import_extra
from ..core.progress import Progress
from ..core.record import ARMS, DEBUGGED, Arm
from ..core.secrets.hiding import Secrets
from ..llm.calls.meter import Meter
from ..llm.replies.types import ReplySettings
from ..suite.types import Suite
from ..workers.confining import for_agents, mark_root, readable_files, remove_answers
from ..workers.executor import EndedTrials, Executor
from ..workers.jobs import make_job
from ..workers.local_executor import LocalExecutor
from ..workers.pool import DEFAULT_CONCURRENCY, Pool
from ..workers.process import WorkerProcess
from ..workers.wire import AgentSetup, Sources
from .metering import call_settings
from .request import Request
from .round_numbers import RoundNumbers
from .vetting.confinement import Denials
from .vetting.denied_files import DeniedFiles
from .vetting.shared_stores import can_delete, only_adds, store_clients, stores_used

WantedTrial = tuple[Arm, Case, int]
"""A trial to run: by which agent, of which case, and its number."""


class Runner:
    """Runs trials where the request asks. Entering it imports the agents, in workers that last until it is left.

    `first_process` was started ahead of need, and becomes the first worker on this machine. `replies` has the arms
    that share replies. A simulated user is told none of the `secrets`. The baseline is known to reach `known_stores`
    as it is imported.
    """

    executor: Executor

    def __init__(
        self,
        suite: Suite,
        agents: Mapping[Arm, Agent],
        request: Request,
        first_process: WorkerProcess | None = None,
        progress: Progress | None = None,
        replies: Mapping[Arm, ReplySettings] | None = None,
        *,
        secrets: Secrets,
        known_stores: Sequence[str] = (),
    ) -> None:
        self._known_stores = list(known_stores)
        self._secrets = secrets
        self._suite = suite
        self._request = request
        self._progress = progress or Progress()
        self._first_process = first_process
        self._agents = agents
        self._pool: Pool | None = None
        self._replies = replies or {}
        self.denials = Denials(Confinement(), [])
        self.stores_of_candidate: list[str] = []
        """What its import may have filled, if there is a live baseline on this machine."""
        self.stores: list[str] = []
        """What both may fill. If there are any, the agents take turns, and the candidate is first."""
        self._stores_of_baseline: list[str] = []
        self.denied_files: dict[Arm, DeniedFiles] = {}

    def __enter__(self) -> Self:
        with ExitStack() as stack, self._explaining_denials():
            self.executor = self._start_executor(stack)
            self._stack = stack.pop_all()
        return self

    @contextmanager
    def _explaining_denials(self) -> Iterator[None]:
        try:
            yield
        except (UsageError, Invalid) as error:
            if denial := self.denials.explain(str(error), "The agent's process"):
                raise type(error)(*error.problems, Problem(denial.message, advice=denial.advice)) from None
            raise

    def _setups(self, stack: ExitStack) -> dict[Arm, AgentSetup]:
        suite, request = self._suite, self._request
        code = {path: suite.code[path] for path in suite.world_code}
        folder = str(suite.folder.resolve())
        timeout = None if request.debug else suite.config.timeout
        calls = call_settings(request, stack)
        self.meter = Meter(calls)
        has_user = suite.config.conversation and suite.config.conversation.user
        return {
            arm: AgentSetup(
                agent,
                suite.config.world,
                code,
                folder,
                timeout,
                calls,
                replies=self._replies.get(arm),
                workspace=suite.config.workspace,
                late_seconds=request.late_seconds,
                secrets=self._secrets.known if has_user else {},
            )
            for arm, agent in self._agents.items()
        }

    def _start_executor(self, stack: ExitStack) -> Executor:
        suite, request, setups = self._suite, self._request, self._setups(stack)
        readable = readable_files(suite, self._agents.values(), request.root) if setups else set()
        confinement = for_agents(suite, readable, request.root, request.replies) if setups else Confinement()
        self.denials = Denials(confinement, [Path.cwd(), request.root, suite.folder])
        for arm, agent in self._agents.items():
            self.denied_files[arm] = DeniedFiles(agent, suite, readable, confinement)
            if confinement.mechanism != "none":  # Otherwise the candidate would have files that the baseline lacks.
                remove_answers(agent, suite, readable)
                mark_root(agent)
        if request.cluster and setups:
            import_extra("distributed", "cluster")
            from ..workers.dask.executor import DaskExecutor

            return DaskExecutor(request.cluster, suite, setups, request.root, request.concurrency, stack, confinement)
        # A debugger needs the terminal to itself, which a process that was started ahead does not have.
        concurrency = request.concurrency or DEFAULT_CONCURRENCY
        self._pool = Pool(1) if request.debug else Pool(concurrency, self._first_process, self._progress.say)
        executor = LocalExecutor(setups, request.root, self._pool, stack, confinement, self._may_empty_store)
        self._started = time.time()
        if len(setups) > 1:
            self._import_in_turn(executor)
        else:
            executor.start(setups)
        return executor

    def _import_in_turn(self, executor: LocalExecutor) -> None:
        """The candidate, and then the baseline unless the two may share a store."""
        executor.start(["candidate"])
        imported = executor.sources("candidate")
        self.stores_of_candidate = self._stores_used(imported) + store_clients(imported)
        self.stores = self.stores_of_candidate or self._known_stores
        if not self.stores:
            executor.start(["baseline"])
            self._stores_of_baseline = self._stores_used(executor.sources("baseline"))

    def stores_of_baseline_alone(self) -> list[str]:
        """Those that the candidate has used by now, and that the baseline got to first as it was imported."""
        if not self._stores_of_baseline:
            return []
        return [
            each for each in self._stores_used(self.executor.sources("candidate")) if each in self._stores_of_baseline
        ]

    def may_mix_data(self) -> bool:
        """Whether the two agents are not imported from the same files, and one adds to a store that they share."""
        if not self.stores:
            return False
        candidate, baseline = map(self.executor.sources, ARMS)
        return candidate.imported != baseline.imported and (only_adds(candidate) or only_adds(baseline))

    def _may_empty_store(self, imported: Sources) -> bool:
        return bool(store_clients(imported) or self._stores_used(imported)) and can_delete(imported)

    def _stores_used(self, sources: Sources) -> list[str]:
        return stores_used(sources, self._request.root, self._started)

    def end_workers(self) -> None:
        """End the workers on this machine now. Their temporary files stay until it is left."""
        if self._pool:
            self._pool.close()

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    @property
    def outage(self) -> str | None:
        """Why trials were left out, if a provider or the cluster stayed away."""
        return self.executor.outage

    def run(
        self, trials: Sequence[WantedTrial], most_starts: float = math.inf, rounds: RoundNumbers | None = None
    ) -> Iterator[EndedTrials]:
        """Yield encoded records as trials end. It ends early as an `Executor` does."""
        jobs = [(arm, make_job(self._suite, case, trial, arm)) for arm, case, trial in trials]
        if rounds and self._replies:
            jobs = [(arm, replace(job, round=rounds.of(arm, job.case, job.trial))) for arm, job in jobs]
        if self._request.debug:
            # With no time limit and a debugger at hand the agent faces something else, so no later run may reuse these.
            jobs = [(arm, replace(job, faced=DEBUGGED)) for arm, job in jobs]
        most_starts = 0 if self.meter.stop_reason() else most_starts
        if self.stores and isinstance(self.executor, LocalExecutor):
            with self._explaining_denials():
                yield from self.executor.run_in_turns(jobs, most_starts)
        else:
            yield from self.executor.run(jobs, most_starts)
