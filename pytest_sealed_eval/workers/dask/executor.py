"""Live trials on a Dask cluster, seen from the machine that runs pytest."""

import math
import os
import queue
import sys
import time
import uuid
from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from hashlib import sha256
from pathlib import Path
from typing import get_args

import msgspec
from distributed import Client, Future
from msgspec.structs import replace

from ...core.confinement.types import Confinement, Mechanism
from ...core.env_files import find_env_files
from ...core.errors import Problem, SealedError, UsageError, describe
from ...core.files import temporary_folder
from ...core.record import Arm
from ...core.secrets.hiding import Secrets
from ...core.states.folder import StateFolder
from ...core.values import encode
from ...llm.calls.meter import Meter
from ...suite.snapshot import sealed_bytes
from ...suite.types import Suite
from ..confining import readable_files
from ..executor import EndedTrials
from ..wire import AgentSetup, Job, Sources
from .agent_parts import Machine, client_settings
from .plugin import DaskCleanup, DaskResult, DaskWorkerPlugin, Delivery, exchange_spend, run_job
from .spend import ClientMeter

_CONNECT_SECONDS = 10
_MOST_BYTES = 2**30
_MOST_KNOWN = 16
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
        confinement: Confinement,
    ) -> None:
        self._concurrency = concurrency
        self._patience = max(setup.calls.patience for setup in setups.values())
        self._sources: dict[Arm, Sources] = dict.fromkeys(setups, Sources())
        self._outages: Counter[Arm] = Counter()
        self._name = f"sealed-{uuid.uuid4().hex}"
        self.outage: str | None = None
        self.interrupted: list[tuple[Arm, Job]] = []
        self._world_hung = False
        self.starts = 0
        self._mechanisms: set[Mechanism] = set()
        scratch = temporary_folder(stack)
        self.states = StateFolder(Path(scratch))
        self._known_states: deque[str] = deque(maxlen=_MOST_KNOWN)
        calls = next(iter(setups.values())).calls
        self._meter, self._has_max_cost = Meter(calls), calls.max_cost is not None
        self._cluster_meter = ClientMeter(self._meter)
        delivery = _make_delivery(suite, setups, root, confinement)
        self._machine = Machine(root, delivery.search_path, delivery.settings, delivery.salt)
        plugin = DaskWorkerPlugin(msgspec.msgpack.encode(delivery))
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
        stack.callback(self._exchange_spend)  # For the trials that are under way when a run is interrupted.

    @property
    def mechanism(self) -> Mechanism:
        """The weakest by which a trial so far was confined, on any machine."""
        return max(self._mechanisms, key=get_args(Mechanism).index, default="none")

    def sources(self, arm: Arm) -> Sources:
        """The project's files that an arm has used so far, on any machine."""
        return self._sources[arm]

    def outages(self, arm: Arm) -> int:
        """How often a trial of an arm has started over."""
        return self._outages[arm]

    def run(self, jobs: Sequence[tuple[Arm, Job]], most_starts: float) -> Iterator[EndedTrials]:
        """Yield records as trials end. It also ends early if the cluster has had no worker for the run's patience."""
        unsent = deque(jobs)
        under_way: dict[Future[DaskResult], tuple[Arm, Job, float]] = {}
        last_start = self.starts + most_starts

        def spare_starts() -> float:
            if last_start == math.inf:
                return math.inf
            return last_start - self.starts - sum(allowed for _, _, allowed in under_way.values())

        def may_send() -> bool:
            return bool(unsent) and spare_starts() > 0 and not self._is_halted()

        ended: queue.Queue[Future[DaskResult]] = queue.Queue()
        threads = 0
        counted_at = -math.inf
        had_workers_at = time.monotonic()
        while under_way or may_send():
            now = time.monotonic()
            if now - counted_at > _RECOUNT_SECONDS:
                threads, counted_at = self._count_threads(), now
                if self._has_max_cost:
                    self._exchange_spend()
                if threads:
                    had_workers_at = now
                elif now - had_workers_at > self._patience:
                    self.outage = "the cluster has no worker"
                    return
            most_under_way = self._concurrency or _JOBS_FOR_EACH_THREAD * threads
            while threads and len(under_way) < most_under_way and may_send():
                arm, job = unsent.popleft()
                # A worker restarts a trial by itself, so it gets a share of the starts, and returns what is left.
                allowed = math.inf if last_start == math.inf else max(1, spare_starts() // most_under_way)
                known = frozenset(self._known_states)
                arguments = self._name, arm, encode(job), allowed, self._cluster_meter.news(), known
                # Without `pure=False`, Dask would take two equal trials for one.
                future = self._client.submit(run_job, *arguments, pure=False)
                future.add_done_callback(ended.put)
                under_way[future] = arm, job, allowed
            with suppress(queue.Empty):
                future = ended.get(timeout=_POLL_SECONDS)
                arm, job, _ = under_way.pop(future)
                records = self._accept_result(arm, job, future)
                if not records:
                    unsent.appendleft((arm, job))  # It has used up its share, unless the run is halted anyway.
                yield records

    def _exchange_spend(self) -> None:
        if self._client.status == "running":
            with suppress(OSError):
                news = self._client.run(exchange_spend, self._name, self._cluster_meter.news(), on_error="ignore")
                for spent in news.values():
                    self._cluster_meter.hear(spent)

    def _is_halted(self) -> bool:
        return self.outage is not None or self._world_hung or self._meter.stop_reason() is not None

    def _accept_result(self, arm: Arm, job: Job, future: "Future[DaskResult]") -> EndedTrials:
        try:
            result: DaskResult = future.result(timeout=self._patience + _CONNECT_SECONDS)
        except SealedError:
            raise
        except Exception as error:
            self.outage = f"the cluster lost a trial: {describe(error, 200)}"
            return []
        if result.start:
            self._known_states.append(self.states.write(result.start))
        self.starts += result.starts
        self._mechanisms.add(result.mechanism)
        self._cluster_meter.hear(result.spent)
        if result.sources:
            self._sources[arm] |= result.sources
        for part, fingerprint in result.parts.items():
            is_output = any(part.name in used.written for used in self._sources.values())
            if not is_output and self._machine.fingerprint(part) not in ("", fingerprint):
                raise UsageError(part.mismatch())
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


def _make_delivery(suite: Suite, setups: Mapping[Arm, AgentSetup], root: Path, confinement: Confinement) -> Delivery:
    readable = readable_files(suite, [setup.agent for setup in setups.values()], root)
    digests = {path: suite.files[path] for path, role in suite.roles.items() if role == "faced" and path in readable}
    paths = {digest: suite.folder / path for path, digest in digests.items()}
    if sum(path.lstat().st_size for path in paths.values()) > _MOST_BYTES:
        raise UsageError("the world and fixtures take more than 1 GiB, which is too much to send to a cluster")
    # The bytes of the code travel once, in `contents`, where they are checked like the rest.
    without_code = {}
    for arm, setup in setups.items():
        agent = replace(setup.agent, cwd=setup.agent.cwd or os.getcwd())
        without_code[arm] = replace(setup, code=dict.fromkeys(setup.code, b""), agent=agent, secrets={})
    contents = {digest: sealed_bytes(path, digest) for digest, path in paths.items()}
    secrets = Secrets(files=find_env_files(root, [suite.folder]))
    client_secrets = frozenset(sha256(value).hexdigest() for value in secrets.stored)
    machine = tuple(sys.path), client_settings(), os.urandom(8).hex()
    return Delivery(without_code, str(root), digests, contents, client_secrets, confinement, *machine)
