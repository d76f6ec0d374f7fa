"""What a Dask worker does for one run. Each of its threads keeps a `LocalExecutor`, so time limits stay hard."""

import os
import tempfile
import threading
from contextlib import ExitStack
from hashlib import sha256
from itertools import takewhile
from pathlib import Path
from typing import Any

import msgspec
from distributed import SchedulerPlugin, WorkerPlugin, get_worker
from msgspec.structs import replace

from ..core.errors import Invalid, Problem
from ..core.files import sha256_of
from ..core.record import Arm, Record
from ..core.secrets import Secrets
from ..core.values import Frozen, encode
from .local_executor import LocalExecutor
from .pool import Pool
from .wire import AgentSetup, Job, Sources


class Delivery(Frozen):
    """All that a cluster receives: the agents' descriptions, and the world and fixtures with their sealed digests.

    `known` has the SHA-256 of the client's own credentials, which it hides itself.
    """

    setups: dict[Arm, AgentSetup]
    root: str
    digests: dict[str, str]
    contents: dict[str, bytes]
    known: frozenset[str]


class DaskResult(Frozen):
    """One job's outcome. `hashes` are those of the files that the agent imported on the worker's machine."""

    record: bytes | None
    outage: str | None
    outages: int
    world_hung: bool
    sources: Sources | None
    hashes: dict[str, str | None]


class DaskCleanup(SchedulerPlugin):
    """Ends the worker plugin of the same name once the run's client has gone, even if that was killed."""

    def __init__(self, client: str, name: str) -> None:
        self._client, self._name = client, name

    def remove_client(self, scheduler: Any, client: str) -> None:
        if client == self._client:
            scheduler.remove_plugin(self._name)
            if self._name in scheduler.worker_plugins:
                scheduler.loop.add_callback(scheduler.unregister_worker_plugin, None, self._name)


class DaskWorkerPlugin(WorkerPlugin):
    def __init__(self, delivery: bytes) -> None:
        self._delivery = delivery

    def setup(self, worker: Any) -> None:
        self._stack, self._lock, self._busy, self._over = ExitStack(), threading.Lock(), 0, False
        delivery = msgspec.msgpack.decode(self._delivery, type=Delivery)
        for path, digest in delivery.digests.items():
            if sha256(delivery.contents[digest]).hexdigest() != digest:
                raise Invalid(Problem("it reached the cluster with other bytes than were sealed", path))
        folder = self._stack.enter_context(tempfile.TemporaryDirectory(prefix="sealed-", ignore_cleanup_errors=True))
        for path, digest in delivery.digests.items():
            Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, path).write_bytes(delivery.contents[digest])
        self._setups = {}
        for arm, setup in delivery.setups.items():
            code = {path: delivery.contents[delivery.digests[path]] for path in setup.code}
            home = setup.agent.cwd if os.path.isdir(setup.agent.cwd or "") else None
            self._setups[arm] = replace(setup, folder=folder, code=code, agent=replace(setup.agent, cwd=home))
        self._root = Path(delivery.root)
        named = [name for setup in delivery.setups.values() for name in setup.agent.secrets]
        self._secrets = Secrets(named, lambda value: sha256(value).hexdigest() in delivery.known)
        self._local = threading.local()

    def teardown(self, worker: Any) -> None:
        self._over = True
        self._count(0)

    def perform(self, arm: Arm, job: Job) -> DaskResult:
        self._count(+1)
        try:
            return self._answer(arm, job)
        finally:
            self._count(-1)

    def _count(self, threads: int) -> None:
        """A pool serves one thread, so none is closed until every thread has left its own."""
        with self._lock:
            self._busy += threads
            if self._over and not self._busy:
                self._stack.close()

    def _answer(self, arm: Arm, job: Job) -> DaskResult:
        if not hasattr(self._local, "executor"):
            self._local.executor, self._local.told = LocalExecutor(self._setups, self._root, Pool(1), self._stack), {}
        executor: LocalExecutor = self._local.executor
        before = executor.outages(arm)
        batches = takewhile(lambda _: not self._over, executor.run([(arm, job)]))
        records = [record for batch in batches for _, record in batch]
        if records and self._secrets.occur_in(records[0]):
            records = [encode(self._secrets.hide(msgspec.json.decode(records[0], type=Record)))]
        news = None if self._local.told.get(arm) is executor.sources(arm) else executor.sources(arm)
        self._local.told[arm] = executor.sources(arm)
        hashes = {path: sha256_of(Path(path)) for path in (news.imported if news else ())}
        outage = self._secrets.hide(executor.outage)
        return DaskResult(
            next(iter(records), None), outage, executor.outages(arm) - before, executor.world_hung, news, hashes
        )


def perform(node: str, arm: Arm, job: bytes) -> DaskResult:
    """The task that Dask runs."""
    plugin: Any = get_worker().plugins[node]
    answer: DaskResult = plugin.perform(arm, msgspec.json.decode(job, type=Job))
    return answer
