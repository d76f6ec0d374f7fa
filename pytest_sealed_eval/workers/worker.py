"""The program that a worker process runs: load one service, then do its jobs."""

import atexit
import os
import queue
import sys
import threading
import time
from collections.abc import Callable
from importlib import import_module
from typing import Protocol

import msgspec

from ..core.errors import SealedError, Unavailable, UsageError, describe
from ..core.processes import FAMILY, end_group, end_tree
from ..core.values import Json, encode
from . import wire
from .link import JobChannel, Link
from .sources import Watch

JobBatch = list[tuple[int, msgspec.Raw]]


class Service(Protocol):
    """What a worker does. A `shared` service has an async `do_async` as well, and its jobs run side by side.

    Raising `Unavailable` gives a job up; raising `SealedError` ends the whole run.
    """

    shared: bool
    info: Json

    def do(self, job: msgspec.Raw, line: JobChannel) -> object: ...


def resolve(name: str) -> Json:
    """What `module:attribute` stands for."""
    module, _, attribute = name.partition(":")
    return getattr(import_module(module), attribute)


class Worker:
    def __init__(self) -> None:
        self.link = Link()
        self.busy = True
        self._batches: queue.SimpleQueue[JobBatch | None] = queue.SimpleQueue()
        self.deliver: Callable[[JobBatch | None], object] = self._batches.put
        self._setup = msgspec.json.decode(self.link.orders.readline(), type=wire.Setup)
        self._watch = Watch(self._setup.root)

    def run(self) -> None:
        if self._setup.debug:
            self.link.attach_terminal()
        else:
            self.link.capture_output()
        threading.Thread(target=self._listen, daemon=True).start()
        try:
            service = resolve(self._setup.service)(self._setup.options)
            if service.shared:
                from .async_jobs import serve_shared

                serve_shared(self, service)
            else:
                self._serve(service)
        except BaseException as error:
            self.abort(error)

    def ready(self, service: Service) -> None:
        self.busy = False
        self.finish(self.link.latest, wire.READY, wire.Ready(service.shared, service.info))

    def finish(self, line: JobChannel, tag: bytes, result: object) -> None:
        if sources := self._watch.news():
            line.send(wire.SOURCES, sources)
        self.link.send(tag, line.ticket, encode(result))

    def abort(self, error: BaseException) -> None:
        from ..core.secrets import Secrets

        known = error if isinstance(error, SealedError) else SealedError(f"a worker process broke: {describe(error)}")
        # Only this process knows the credentials that the agent loaded for itself.
        self.link.latest.send(wire.FATAL, wire.Fatal(isinstance(error, UsageError), Secrets().hide(known.problems)))

    def _serve(self, service: Service) -> None:
        self.ready(service)
        while batch := self._batches.get():
            enough = time.monotonic() + 3 * wire.BATCH_SECONDS
            for ticket, job in batch:
                line = self.link.latest = JobChannel(self.link, ticket)
                if time.monotonic() > enough and ticket != batch[0][0]:
                    line.send(wire.YIELD)
                    break
                self.busy = True
                self.link.keep_capturing()
                try:
                    tag, result = wire.DONE, service.do(job, line)
                except Unavailable as error:
                    tag, result = wire.AWAY, str(error)
                self.busy = False
                self.finish(line, tag, result)

    def _listen(self) -> None:
        """Pass batches on until the pool closes the pipe or dies. No process of ours or the agent's outlives that."""
        decode = msgspec.json.Decoder(JobBatch).decode
        for order in self.link.orders:
            if order.endswith(b"\n"):
                self.deliver(decode(order))
        if not self.busy:
            self.deliver(None)
            time.sleep(wire.EXIT_SECONDS)
        end_tree(os.getpid(), os.environ.get(FAMILY))


def main() -> None:
    # Registered first, so it runs after the agent's own exit handlers have flushed their telemetry.
    atexit.register(end_group, os.getpid())
    sys.argv[:] = ["sealed-worker"]
    Worker().run()
