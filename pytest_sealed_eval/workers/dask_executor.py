"""Live trials on a Dask cluster, seen from the machine that runs pytest."""

import os
import queue
import time
import uuid
from collections import Counter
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
from ..core.secrets import Secrets
from ..core.values import encode
from ..suite.types import Suite
from .dask_plugin import DaskCleanup, DaskResult, DaskWorkerPlugin, Delivery, perform
from .local_executor import EndedTrials
from .wire import AgentSetup, Job, Sources

_CONNECT_SECONDS = 10
_MOST_BYTES = 2**30


class DaskExecutor:
    """Stands in for a `Site`. Without `concurrency` it keeps every thread of the cluster busy.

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
        self._concurrency, self._patience = concurrency, max(setup.patience for setup in setups.values())
        self._sources: dict[Arm, Sources] = dict.fromkeys(setups, Sources())
        self._outages: Counter[Arm] = Counter()
        self._name = f"sealed-{uuid.uuid4().hex}"
        self.outage: str | None = None
        self.world_hung = False
        node = DaskWorkerPlugin(msgspec.msgpack.encode(_delivery(suite, setups, root)))
        try:
            self._client = stack.enter_context(Client(address, timeout=_CONNECT_SECONDS, set_as_default=False))
        except (OSError, ValueError) as error:
            raise UsageError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        try:
            self._client.register_plugin(DaskCleanup(self._client.id, self._name), name=self._name)
            self._client.register_plugin(node, name=self._name)
        except ImportError as error:
            advice = "Install this release of pytest-sealed-eval[cluster] on the scheduler and every worker."
            raise UsageError(Problem(f"the cluster cannot take part: {error}", advice=advice)) from None

    def sources(self, arm: Arm) -> Sources:
        return self._sources[arm]

    def outages(self, arm: Arm) -> int:
        return self._outages[arm]

    def run(self, jobs: Sequence[tuple[Arm, Job]]) -> Iterator[EndedTrials]:
        ended: queue.SimpleQueue[Future[DaskResult]] = queue.SimpleQueue()
        under_way: dict[Future[DaskResult], Arm] = {}
        started, threads, counted, staffed = 0, 0, 0.0, time.monotonic()
        while under_way or (started < len(jobs) and self.outage is None and not self.world_hung):
            if (now := time.monotonic()) - counted > 1:
                threads, counted = self._threads(), now
                staffed = now if threads else staffed
                if now - staffed > self._patience:
                    self.outage = "the cluster has no worker"
                    return
            room = (self._concurrency or 2 * threads) - len(under_way) if self.outage is None else 0
            for arm, job in jobs[started : started + max(room, 0)] if threads and not self.world_hung else ():
                # Without `pure=False`, Dask would take two equal trials for one.
                future = self._client.submit(perform, self._name, arm, encode(job), pure=False)
                future.add_done_callback(ended.put)
                under_way[future] = arm
                started += 1
            with suppress(queue.Empty):
                future = ended.get(timeout=0.25)
                yield self._take(under_way.pop(future), future)

    def _take(self, arm: Arm, future: "Future[DaskResult]") -> EndedTrials:
        try:
            answer: DaskResult = future.result(timeout=self._patience + _CONNECT_SECONDS)
        except SealedError:
            raise
        except Exception as error:
            self.outage = f"the cluster lost a trial: {describe(error, 200)}"
            return []
        for path, digest in answer.hashes.items():
            if sha256_of(Path(path)) not in (None, digest):
                advice = "Give every worker the same checkout, or the verdict would be on another agent."
                raise UsageError(Problem("a Dask worker has other bytes in this file", path, advice=advice))
        if answer.sources:
            self._sources[arm] |= answer.sources
        self._outages[arm] += answer.outages
        self.outage = self.outage or answer.outage
        self.world_hung |= answer.world_hung
        return [(arm, answer.record)] if answer.record else []

    def _threads(self) -> int:
        if self._client.status != "running":
            return 0
        try:
            return sum(self._client.nthreads().values())
        except OSError:
            return 0


def _delivery(suite: Suite, setups: Mapping[Arm, AgentSetup], root: Path) -> Delivery:
    digests = {path: suite.files[path] for path, role in suite.roles.items() if role == "faced"}
    paths = {digest: suite.folder / path for path, digest in digests.items()}
    if sum(path.stat().st_size for path in paths.values()) > _MOST_BYTES:
        raise UsageError("the world and fixtures take more than 1 GiB, which is too much to send to a cluster")
    # The bytes of the code travel once, in `contents`, where they are checked like the rest.
    light = {
        arm: replace(
            setup, code=dict.fromkeys(setup.code, b""), agent=replace(setup.agent, cwd=setup.agent.cwd or os.getcwd())
        )
        for arm, setup in setups.items()
    }
    known = frozenset(sha256(value).hexdigest() for value in Secrets().stored)
    return Delivery(light, str(root), digests, {digest: path.read_bytes() for digest, path in paths.items()}, known)
