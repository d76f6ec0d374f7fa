"""The program that a worker process runs: load one service, then do its jobs."""

import atexit
import os
import queue
import socket
import sys
import threading
import time
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any

import msgspec

from ..core.confinement.mechanisms import confine
from ..core.confinement.types import ConfinementError
from ..core.errors import Problem, SealedError, Unavailable, UsageError, describe
from ..core.processes import NO_AGENT_CODE, WORKER_MARK, end_group, end_tree
from . import wire
from .connection import JobChannel, PoolConnection
from .forking.safety import LoadWatcher, fork
from .forking.template import serve_forks
from .service import Service, SharedService, import_member
from .sources import SourceWatcher

if TYPE_CHECKING:
    from asyncio import Future

_WATCH_TICK_SECONDS = 0.02


class Worker:
    """Making one takes over the process's standard streams, and waits for the pool's `Setup`.

    `control` is the socket over which the pool asks a template for forks, on a system that has them.
    """

    def __init__(self, control: socket.socket | None) -> None:
        self._control = control
        self._connection = PoolConnection()
        self._setup = msgspec.json.decode(self._connection.incoming.readline(), type=wire.Setup)
        self._watcher = SourceWatcher(self._setup.root)
        self._connection.used_files = self._watcher.files
        self._loading = True
        self._running_jobs = 0
        self._batches: queue.Queue[wire.JobBatch | None] = queue.Queue()
        self._deliver: Callable[[wire.JobBatch | None], object] = self._batches.put
        self._has_tasks: Callable[[], bool] = lambda: False

    def run(self) -> None:
        """Load the service and do jobs until the pool closes the pipe. An error is sent to the pool, not raised."""
        if self._setup.debug:
            self._connection.attach_terminal()
        else:
            self._connection.capture_output()
        try:
            self._confine()
            if self._setup.traces:
                self._watcher.trace_processes(is_confined=self._setup.confinement.mechanism != "none")
            self._mount_workspace()
            threading.Thread(target=self._read_batches, daemon=True).start()
            service = self._load()
            if service.shared:
                self._serve_side_by_side(service)
            else:
                self._serve_one_by_one(service)
        except BaseException as error:
            self._report_fatal(error)

    def _confine(self) -> None:
        """It must come before this process starts a thread."""
        setup = self._setup
        if setup.confinement.mechanism == "none":
            return
        # A tracing library may have started one with Python itself. A fork leaves that behind.
        if len(os.listdir("/proc/self/task")) > 1 and (child := fork()):
            code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            os._exit(code if code >= 0 else 128 - code)
        self._watcher.uses.paused = True
        try:
            confine(setup.confinement)
        except ConfinementError as error:
            advice = "To run the agent all the same, set `confine: false` in sealed.yaml."
            raise UsageError(Problem(str(error), advice=advice)) from None
        if setup.temporary:
            os.environ["TMPDIR"] = setup.temporary
        self._watcher.uses.paused = False

    def _load(self) -> Any:
        """Load the service. If this process then becomes a template, the call returns in each of its forks."""
        make_service = import_member(self._setup.service)
        if self._control is None:
            return make_service(self._setup.options)
        with self._control:
            if not self._setup.forks:
                return make_service(self._setup.options)
            with LoadWatcher() as loaded:
                service = make_service(self._setup.options)
            if service.shared:
                import_module(f"{__package__}.async_jobs")  # Once, and not in each fork.
            self._send_sources(self._connection.latest_job)
            self._watcher.uses.paused = True
            if loaded.can_fork():
                self._become_template(self._control)
                loaded.reseed()
            self._watcher.uses.paused = False
            return service

    def _become_template(self, control: socket.socket) -> None:
        self._loading = False
        self._connection.latest_job.send(wire.TEMPLATE)
        request = serve_forks(control)
        self._connection.reconnect(request.incoming, request.outgoing)
        os.environ[WORKER_MARK] = request.mark
        self._mount_workspace()
        threading.Thread(target=self._read_batches, daemon=True).start()

    def _mount_workspace(self) -> None:
        if self._setup.mount:
            from ..worlds.files.mounting import mount_for_worker

            mount_for_worker(self._setup.mount)

    def _serve_one_by_one(self, service: Service) -> None:
        self._report_ready(service)
        while batch := self._batches.get():
            cut_at = time.monotonic() + wire.LONGEST_BATCH_SECONDS
            for position, (job_id, job) in enumerate(batch.jobs):
                channel = self._connection.latest_job = JobChannel(self._connection, job_id)
                if self._connection.is_spent or (position and time.monotonic() > cut_at):
                    channel.send(wire.BATCH_CUT, [job_id for job_id, _ in batch.jobs[position:]])
                    break
                self._running_jobs += 1
                self._connection.keep_capturing()
                try:
                    result = service.do(job, channel)
                except Unavailable as outage:
                    result = outage
                    cut_at = 0  # The rest of the batch would only run into the same outage.
                self._report_result(channel, result)

    def _serve_side_by_side(self, service: SharedService) -> None:
        from .async_jobs import AsyncJobs  # asyncio is slow to import.

        def start(job: msgspec.Raw, channel: JobChannel) -> "Future[Any]":
            self._running_jobs += 1
            return service.start(job, channel)

        jobs = AsyncJobs(self._connection, start, self._report_result, self._report_fatal)
        self._deliver, self._has_tasks = jobs.deliver, jobs.has_tasks
        self._report_ready(service)
        jobs.run()

    def _report_ready(self, service: Service) -> None:
        self._loading = False
        self._send_after_sources(self._connection.latest_job, wire.READY, wire.Ready(service.shared, service.info))

    def _report_result(self, channel: JobChannel, result: object) -> None:
        self._running_jobs -= 1
        if isinstance(result, Unavailable):
            self._send_after_sources(channel, wire.UNAVAILABLE, (str(result), result.retry_after, result.waited))
        else:
            self._send_after_sources(channel, wire.DONE, result)

    def _send_after_sources(self, channel: JobChannel, tag: bytes, value: object) -> None:
        self._send_sources(channel)
        channel.send(tag, value)

    def _send_sources(self, channel: JobChannel) -> None:
        if sources := self._watcher.take_new():
            channel.send(wire.SOURCES, sources)

    def _report_fatal(self, error: BaseException) -> None:
        from ..core.secrets.hiding import Secrets
        from .used_secrets import learn_secrets

        known = error if isinstance(error, SealedError) else SealedError(f"a worker process broke: {describe(error)}")
        # Only this process knows the credentials that the agent loaded for itself.
        secrets = Secrets()
        learn_secrets(secrets, self._watcher.take_new() or wire.Sources())
        problems = secrets.hide(known.problems)
        self._connection.latest_job.send(wire.FATAL, wire.Fatal(isinstance(error, UsageError), problems))

    def _read_batches(self) -> None:
        """Pass batches on until the pool closes the pipe or dies. No process of ours or the agent's outlives that."""
        decode = msgspec.json.Decoder(wire.JobBatch).decode
        for message in self._connection.incoming:
            if message.endswith(b"\n"):
                self._deliver(decode(message))
        if not self._loading and not self._running_jobs:
            while time.monotonic() < self._connection.watch_until and self._may_get_late_call():
                time.sleep(_WATCH_TICK_SECONDS)
            self._deliver(None)
            time.sleep(wire.EXIT_SECONDS)
        end_tree(os.getpid(), os.environ.get(WORKER_MARK))

    def _may_get_late_call(self) -> bool:
        """A call can only come by a task or another thread, such as the one that serves tools to other processes."""
        others = set(threading.enumerate()) - {threading.main_thread(), threading.current_thread()}
        return self._has_tasks() or any(thread.name != NO_AGENT_CODE for thread in others)


def main() -> None:
    """Turn this process into a worker."""
    # Registered first, so it runs after the agent's own exit handlers have flushed their telemetry.
    atexit.register(lambda: end_group(os.getpid()))
    control = socket.socket(fileno=int(sys.argv[1])) if sys.argv[1:] else None
    if control:
        control.set_inheritable(False)
    sys.argv[:] = ["sealed-worker"]
    Worker(control).run()
