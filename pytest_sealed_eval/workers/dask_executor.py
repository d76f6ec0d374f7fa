"""Live trials on a Dask cluster, seen from the machine that runs pytest."""

import math
import os
import queue
import time
import uuid
from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from hashlib import sha256
from pathlib import Path

import msgspec
from distributed import Client, Future
from msgspec.structs import replace

from ..core.errors import Problem, SealedError, UsageError, describe
from ..core.files import sha256_of
from ..core.record import Arm
from ..core.secret_variables import find_env_files
from ..core.secrets import Secrets
from ..core.values import encode
from ..suite.types import Suite
from .dask_plugin import DaskCleanup, DaskResult, DaskWorkerPlugin, Delivery, run_job
from .executor import EndedTrials
from .wire import AgentSetup, Job, Sources

_CONNECT_SECONDS = 10
_MOST_BYTES = 2**30
_POLL_SECONDS = 0.25
_RECOUNT_SECONDS = 1
_JOBS_FOR_EACH_THREAD = 2  # One runs while the next is on its way.


class DaskExecutor:
    """The `Executor` for a cluster. Without `concurrency` it keeps every thread of the cluster busy.

    Dask reruns a task whose worker died. That trial had given no result, and an agent cannot kill a Dask worker from
    its own process, so this is no second chance: each job's one future yields one record.
    """

    def __init__(
        self,
        address: str,
        suite: Suite,
        setups: Mapping[Arm, AgentSetup],
        root: Path,
        concurrency: int | None,
        stack: ExitStack,
    ) -> None:
        self._concurrency = concurrency
        self._patience = max(setup.calls.patience for setup in setups.values())
        self._sources: dict[Arm, Sources] = dict.fromkeys(setups, Sources())
        self._outages: Counter[Arm] = Counter()
        self._name = f"sealed-{uuid.uuid4().hex}"
        self.outage: str | None = None
        self.interrupted: list[tuple[Arm, Job]] = []
        self._world_hung = False
        plugin = DaskWorkerPlugin(msgspec.msgpack.encode(_make_delivery(suite, setups, root)))
        try:
            self._client = stack.enter_context(Client(address, timeout=_CONNECT_SECONDS, set_as_default=False))
        except (OSError, ValueError) as error:
            raise UsageError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        try:
            self._client.register_plugin(DaskCleanup(self._client.id, self._name), name=self._name)
            self._client.register_plugin(plugin, name=self._name)
        except ImportError as error:
            advice = "Install this release of pytest-sealed-eval[cluster] on the scheduler and every worker."
            raise UsageError(Problem(f"the cluster cannot take part: {error}", advice=advice)) from None

    def sources(self, arm: Arm) -> Sources:
        """The project's files that an arm has used so far, on any machine."""
        return self._sources[arm]

    def outages(self, arm: Arm) -> int:
        """How often a trial of an arm has started over."""
        return self._outages[arm]

    def run(self, jobs: Sequence[tuple[Arm, Job]]) -> Iterator[EndedTrials]:
        """Yield records as trials end. It also ends early if the cluster has had no worker for the run's patience."""
        unsent = deque(jobs)
        under_way: dict[Future[DaskResult], tuple[Arm, Job]] = {}
        ended: queue.SimpleQueue[Future[DaskResult]] = queue.SimpleQueue()
        threads = 0
        counted_at = -math.inf
        had_workers_at = time.monotonic()
        while under_way or (unsent and not self._is_halted()):
            now = time.monotonic()
            if now - counted_at > _RECOUNT_SECONDS:
                threads, counted_at = self._count_threads(), now
                if threads:
                    had_workers_at = now
                elif now - had_workers_at > self._patience:
                    self.outage = "the cluster has no worker"
                    return
            most_under_way = self._concurrency or _JOBS_FOR_EACH_THREAD * threads
            while unsent and threads and len(under_way) < most_under_way and not self._is_halted():
                arm, job = unsent.popleft()
                # Without `pure=False`, Dask would take two equal trials for one.
                future = self._client.submit(run_job, self._name, arm, encode(job), pure=False)
                future.add_done_callback(ended.put)
                under_way[future] = arm, job
            with suppress(queue.Empty):
                future = ended.get(timeout=_POLL_SECONDS)
                yield self._accept_result(*under_way.pop(future), future)

    def _is_halted(self) -> bool:
        return self.outage is not None or self._world_hung

    def _accept_result(self, arm: Arm, job: Job, future: "Future[DaskResult]") -> EndedTrials:
        try:
            result: DaskResult = future.result(timeout=self._patience + _CONNECT_SECONDS)
        except SealedError:
            raise
        except Exception as error:
            self.outage = f"the cluster lost a trial: {describe(error, 200)}"
            return []
        for path, digest in result.hashes.items():
            if sha256_of(Path(path)) not in (None, digest):
                advice = "Give every worker the same checkout, or the verdict would be on another agent."
                raise UsageError(Problem("a Dask worker has other bytes in this file", path, advice=advice))
        if result.sources:
            self._sources[arm] |= result.sources
        self._outages[arm] += result.outages
        if result.outages or result.outage:
            self.interrupted.append((arm, job))
        self.outage = self.outage or result.outage
        self._world_hung |= result.world_hung
        return [(arm, result.record)] if result.record else []

    def _count_threads(self) -> int:
        if self._client.status != "running":
            return 0
        try:
            return sum(self._client.nthreads().values())
        except OSError:
            return 0


def _make_delivery(suite: Suite, setups: Mapping[Arm, AgentSetup], root: Path) -> Delivery:
    digests = {path: suite.files[path] for path, role in suite.roles.items() if role == "faced"}
    paths = {digest: suite.folder / path for path, digest in digests.items()}
    if sum(path.stat().st_size for path in paths.values()) > _MOST_BYTES:
        raise UsageError("the world and fixtures take more than 1 GiB, which is too much to send to a cluster")
    # The bytes of the code travel once, in `contents`, where they are checked like the rest.
    without_code = {}
    for arm, setup in setups.items():
        agent = replace(setup.agent, cwd=setup.agent.cwd or os.getcwd())
        without_code[arm] = replace(setup, code=dict.fromkeys(setup.code, b""), agent=agent)
    contents = {digest: path.read_bytes() for digest, path in paths.items()}
    secrets = Secrets(files=find_env_files(root, [suite.folder]))
    client_secrets = frozenset(sha256(value).hexdigest() for value in secrets.stored)
    return Delivery(without_code, str(root), digests, contents, client_secrets)
