"""Live trials of one or two agents."""

import math
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from ..model.agent import Agent
from ..model.case import Case
from ..model.errors import Unavailable, UsageError
from ..model.record import Arm
from ..model.suite import Suite
from ..model.values import encode
from .jobs import make_job, salvage
from .pool import Crew, Pool
from .process import Lost
from .wire import AgentSetup, Setup

Order = tuple[Arm, Case, int]


class Runner:
    """Entering it imports the agents, in worker processes. `debug` lifts the time limit and attaches the terminal."""

    def __init__(
        self, suite: Suite, agents: Mapping[Arm, Agent], root: Path, concurrency: int, patience: float, debug: bool
    ) -> None:
        self._suite, self._agents, self._root, self._patience, self._debug = suite, agents, root, patience, debug
        self._pool = Pool(1 if debug else concurrency)
        self.crews: dict[Arm, Crew] = {}
        self.outage: str | None = None
        """Why the run was cut short, if a provider stayed away."""

    def __enter__(self) -> Self:
        suite = self._suite
        with ExitStack() as stack:
            scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="sealed-", ignore_cleanup_errors=True))
            stack.enter_context(self._pool)
            code = {path: suite.code[path] for path in suite.world_code}
            timeout = None if self._debug else suite.config.timeout
            for arm, agent in self._agents.items():
                folder = str(suite.folder.resolve())
                options = AgentSetup(
                    agent, suite.config.world, code, folder, scratch, timeout, self._patience, sys.path
                )
                setup = Setup(f"{__package__}.service:AgentService", options, str(self._root), self._debug)
                self.crews[arm] = Crew(f"the agent {agent.spec}", setup, timeout or math.inf, UsageError)
            self._pool.hire(list(self.crews.values()))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def run(self, orders: Sequence[Order]) -> Iterator[list[tuple[Arm, bytes]]]:
        """Yield encoded records as trials end. An outage that lasts, or a world that hangs, ends the run early."""
        jobs = [(self.crews[arm], make_job(self._suite, case, trial, arm)) for arm, case, trial in orders]
        for results in self._pool.run(jobs):
            records = []
            for position, result in results:
                if isinstance(result, Unavailable):
                    self.outage = str(result)
                    self._pool.halt()
                    continue
                if isinstance(result, Lost):
                    record = salvage(self._suite, jobs[position][1], result)
                    if record.fault:
                        self._pool.halt()
                    result = encode(record)
                records.append((orders[position][0], result))
            yield records
