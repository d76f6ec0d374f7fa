"""What a Dask worker does for one run. Each of its threads keeps a `Site`, so time limits stay hard."""

import os
import tempfile
import threading
from contextlib import ExitStack
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec
from distributed import WorkerPlugin, get_worker
from msgspec.structs import replace

from ..model.errors import Invalid, Problem
from ..model.files import sha256_of
from ..model.record import Arm, Record
from ..model.secrets import Secrets
from ..model.values import Frozen, encode
from .pool import Pool
from .site import Site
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


class Answer(Frozen):
    """One job's outcome. `hashes` are those of the files that the agent imported on the worker's machine."""

    record: bytes | None
    outage: str | None
    outages: int
    world_hung: bool
    sources: Sources | None
    hashes: dict[str, str | None]


class Node(WorkerPlugin):
    def __init__(self, delivery: bytes) -> None:
        self._delivery = delivery

    def setup(self, worker: Any) -> None:
        delivery = msgspec.msgpack.decode(self._delivery, type=Delivery)
        for path, digest in delivery.digests.items():
            if sha256(delivery.contents[digest]).hexdigest() != digest:
                raise Invalid(Problem("it reached the cluster with other bytes than were sealed", path))
        self._stack = ExitStack()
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
        self._stack.close()

    def perform(self, arm: Arm, job: Job) -> Answer:
        if not hasattr(self._local, "site"):
            self._local.site, self._local.told = Site(self._setups, self._root, Pool(1), self._stack), {}
        site: Site = self._local.site
        before = site.outages(arm)
        records = [record for batch in site.run([(arm, job)]) for _, record in batch]
        if records and self._secrets.occur_in(records[0]):
            records = [encode(self._secrets.hide(msgspec.json.decode(records[0], type=Record)))]
        news = None if self._local.told.get(arm) is site.sources(arm) else site.sources(arm)
        self._local.told[arm] = site.sources(arm)
        hashes = {path: sha256_of(Path(path)) for path in (news.imported if news else ())}
        outage = self._secrets.hide(site.outage)
        return Answer(next(iter(records), None), outage, site.outages(arm) - before, site.world_hung, news, hashes)


def perform(node: str, arm: Arm, job: bytes) -> Answer:
    """The task that Dask runs."""
    plugin: Any = get_worker().plugins[node]
    answer: Answer = plugin.perform(arm, msgspec.json.decode(job, type=Job))
    return answer
