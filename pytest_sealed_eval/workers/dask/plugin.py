"""What a Dask worker does for one run. Each of its threads keeps a `LocalExecutor`, so time limits stay hard."""

import os
import sys
import threading
from collections.abc import Container
from contextlib import ExitStack
from hashlib import sha256
from pathlib import Path
from typing import Any, cast

import msgspec
from distributed import SchedulerPlugin, WorkerPlugin, get_worker
from msgspec.structs import replace

from ...core.confinement.types import Confinement, Mechanism
from ...core.env_files import find_env_files
from ...core.errors import Invalid, Problem
from ...core.files import temporary_folder
from ...core.record import Arm, Record
from ...core.secrets.hiding import Secrets
from ...core.secrets.packed_records import RecordHider
from ...core.states.folder import StateFolder
from ...core.values import Frozen
from ...llm.calls.meter import Meter
from ...suite.snapshot import write_sealed
from ..confining import on_cluster_worker
from ..local_executor import LocalExecutor
from ..pool import Pool
from ..used_secrets import learn_secrets
from ..wire import AgentSetup, Job, Sources
from .agent_parts import AgentPart, Machine
from .spend import ClusterSpend, WorkerMeter, WorkerSpend


class Delivery(Frozen):
    """All that a cluster receives: the agents' descriptions, and the world and fixtures with their sealed digests.

    `client_secrets` has the SHA-256 of the client's own credentials, which it hides itself. `search_path` is its
    `sys.path`, and `settings` has the names of its variables.
    """

    setups: dict[Arm, AgentSetup]
    root: str
    digests: dict[str, str]
    contents: dict[str, bytes]
    client_secrets: frozenset[str]
    confinement: Confinement
    search_path: tuple[str, ...]
    settings: tuple[str, ...]
    salt: str


class DaskResult(Frozen):
    """One job's outcome. `parts` has the fingerprint of each thing that the agent used on the worker's machine."""

    record: bytes | None
    outage: str | None
    outages: int
    world_hung: bool
    sources: Sources | None
    parts: dict[AgentPart, str]
    starts: int
    spent: WorkerSpend
    mechanism: Mechanism
    start: bytes | None
    """The record's large starting state, unless the client has it."""


class DaskCleanup(SchedulerPlugin):
    """Ends the worker plugin of the same name once the run's client has gone, even if that was killed."""

    def __init__(self, client: str, name: str) -> None:
        self._client, self._name = client, name

    def remove_client(self, scheduler: Any, client: str) -> None:
        """Called by Dask whenever a client goes."""
        if client == self._client:
            scheduler.remove_plugin(self._name)
            if self._name in scheduler.worker_plugins:
                scheduler.loop.add_callback(scheduler.unregister_worker_plugin, None, self._name)


class DaskWorkerPlugin(WorkerPlugin):
    """Holds one run's encoded `Delivery` on a Dask worker, and the processes that run its trials."""

    def __init__(self, delivery: bytes) -> None:
        self._delivery = delivery

    def setup(self, worker: Any) -> None:
        """Unpack the delivery into a temporary folder. Raises `Invalid` if a file is not as it was sealed."""
        self._stack = ExitStack()
        self._lock = threading.Lock()
        self._busy_threads = 0
        self._run_is_over = False
        delivery = msgspec.msgpack.decode(self._delivery, type=Delivery)
        for path, digest in delivery.digests.items():
            if sha256(delivery.contents[digest]).hexdigest() != digest:
                raise Invalid(Problem("it reached the cluster with other bytes than were sealed", path))
        folder = temporary_folder(self._stack)
        for path, digest in delivery.digests.items():
            write_sealed(Path(folder, path), delivery.contents[digest])
        pauses = temporary_folder(self._stack)
        hidden = temporary_folder(self._stack)
        self._states = StateFolder(Path(hidden))
        self._setups = {}
        for arm, setup in delivery.setups.items():
            code = {path: delivery.contents[delivery.digests[path]] for path in setup.code}
            home = setup.agent.cwd if os.path.isdir(setup.agent.cwd or "") else None
            agent, calls = replace(setup.agent, cwd=home), replace(setup.calls, folder=pauses)
            self._setups[arm] = replace(setup, folder=folder, code=code, agent=agent, calls=calls)
        self._meter = Meter(calls)
        self._cluster_meter = WorkerMeter(self._meter)
        self._root = Path(delivery.root)
        self._machine = Machine(self._root, [*delivery.search_path, *sys.path], delivery.settings, delivery.salt)
        self._confinement = on_cluster_worker(delivery.confinement, self._root)
        named = [name for setup in delivery.setups.values() for name in setup.agent.secrets]
        # The client hides what it can recognise, since only then can it give that back to the checks.
        self._secrets = Secrets(
            named,
            lambda value: sha256(value).hexdigest() in delivery.client_secrets,
            find_env_files(self._root if self._root.is_dir() else Path.cwd()),
            by_shape=False,
        )
        self._local = threading.local()

    def teardown(self, worker: Any) -> None:
        """End the run's processes and remove its folder, as soon as no trial uses them."""
        self._run_is_over = True
        self._close_if_idle()

    def exchange_spend(self, news: ClusterSpend) -> WorkerSpend:
        """Hear what the whole run has spent, and say what this worker has."""
        with self._lock:
            self._cluster_meter.hear(news)
            return self._cluster_meter.news()

    def run_job(self, arm: Arm, job: Job, most_starts: float, known: Container[str]) -> DaskResult:
        """Run one trial on the calling thread's executor, and hide this machine's credentials in the result.

        `known` has the digests of starting states that need not be sent again.
        """
        with self._lock:
            self._busy_threads += 1
        try:
            return self._run_on_this_thread(arm, job, most_starts, known)
        finally:
            with self._lock:
                self._busy_threads -= 1
            self._close_if_idle()

    def _close_if_idle(self) -> None:
        # A pool serves one thread, so none is closed until every thread has left its own.
        with self._lock:
            if self._run_is_over and not self._busy_threads:
                self._stack.close()

    def _run_on_this_thread(self, arm: Arm, job: Job, most_starts: float, known: Container[str]) -> DaskResult:
        if not hasattr(self._local, "executor"):
            new = LocalExecutor(self._setups, self._root, Pool(1), self._stack, self._confinement)
            new.start(self._setups)
            self._local.executor = new
            self._local.hider = RecordHider(self._secrets, self._local.executor.states, self._states)
            self._local.reported_sources = {}
        executor: LocalExecutor = self._local.executor
        earlier_outages, earlier_starts = executor.outages(arm), executor.starts
        record = None
        for ended in executor.run([(arm, job)], 0 if self._meter.stop_reason() else most_starts):
            if self._run_is_over:
                break
            if ended:
                _, record = ended[0]
        executor.interrupted.clear()  # The client tells that from the result's outages.
        sources = self._unreported_sources(arm, executor.sources(arm))
        with self._lock:
            if sources:
                learn_secrets(self._secrets, sources)
            if record:
                [record] = self._local.hider.hide([record])
            outage = self._secrets.hide(executor.outage)
            spent = self._cluster_meter.news()
        start = msgspec.json.decode(record, type=Record).start if record else None
        return DaskResult(
            record=record,
            outage=outage,
            outages=executor.outages(arm) - earlier_outages,
            world_hung=executor.world_hung,
            sources=sources,
            parts={part: self._machine.fingerprint(part) for part in self._machine.parts(sources)} if sources else {},
            starts=executor.starts - earlier_starts,
            spent=spent,
            mechanism=executor.mechanism,
            start=self._states.read(start.digest) if start and start.digest not in known else None,
        )

    def _unreported_sources(self, arm: Arm, sources: Sources) -> Sources | None:
        if self._local.reported_sources.get(arm) is sources:
            return None
        self._local.reported_sources[arm] = sources
        return sources


def run_job(
    plugin_name: str, arm: Arm, job: bytes, most_starts: float, news: ClusterSpend, known: Container[str]
) -> DaskResult:
    """The task that Dask runs: one encoded `Job`, on the plugin of that name."""
    plugin = cast(DaskWorkerPlugin, get_worker().plugins[plugin_name])
    plugin.exchange_spend(news)
    return plugin.run_job(arm, msgspec.json.decode(job, type=Job), most_starts, known)


def exchange_spend(plugin_name: str, news: ClusterSpend, dask_worker: Any) -> WorkerSpend:
    """What the client runs on every worker, beside their tasks. Dask gives `dask_worker`."""
    return cast(DaskWorkerPlugin, dask_worker.plugins[plugin_name]).exchange_spend(news)
