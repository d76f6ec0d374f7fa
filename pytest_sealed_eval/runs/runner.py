"""Live trials of one or two agents, here or on a cluster."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from typing import Self

from msgspec.structs import replace

from ..agents.types import Agent
from ..core.case import Case
from ..core.errors import import_extra
from ..core.record import DEBUGGED, Arm
from ..suite.types import Suite
from ..workers.executor import EndedTrials, Executor
from ..workers.jobs import make_job
from ..workers.local_executor import LocalExecutor
from ..workers.pool import DEFAULT_CONCURRENCY, Pool
from ..workers.wire import AgentSetup
from .request import Request

Order = tuple[Arm, Case, int]


class Runner:
    """Entering it imports the agents, in worker processes."""

    executor: Executor

    def __init__(self, suite: Suite, agents: Mapping[Arm, Agent], request: Request) -> None:
        self._suite, self._request = suite, request
        code = {path: suite.code[path] for path in suite.world_code}
        folder, timeout = str(suite.folder.resolve()), None if request.debug else suite.config.timeout
        self._setups = {
            arm: AgentSetup(agent, suite.config.world, code, folder, timeout, request.patience)
            for arm, agent in agents.items()
        }

    def __enter__(self) -> Self:
        request = self._request
        with ExitStack() as stack:
            if request.cluster and self._setups:
                import_extra("distributed", "cluster")
                from ..workers.dask_executor import DaskExecutor

                self.executor = DaskExecutor(
                    request.cluster, self._suite, self._setups, request.root, request.concurrency, stack
                )
            else:
                pool = Pool(1) if request.debug else Pool(request.concurrency or DEFAULT_CONCURRENCY, request.spare)
                self.executor = LocalExecutor(self._setups, request.root, pool, stack)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    @property
    def outage(self) -> str | None:
        """Why trials were left out, if a provider or the cluster stayed away."""
        return self.executor.outage

    def run(self, orders: Sequence[Order]) -> Iterator[EndedTrials]:
        """Yield encoded records as trials end. An outage that lasts, or a world that hangs, ends the run early."""
        jobs = [(arm, make_job(self._suite, case, trial, arm)) for arm, case, trial in orders]
        if self._request.debug:
            # With no time limit and a debugger at hand the agent faces something else, so no later run may reuse these.
            jobs = [(arm, replace(job, faced=DEBUGGED)) for arm, job in jobs]
        return self.executor.run(jobs)
