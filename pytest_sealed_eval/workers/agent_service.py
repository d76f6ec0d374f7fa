"""The service that runs live trials, inside a worker."""

import math
import os
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from ..core.errors import Problem, SealedError, Unavailable, UsageError, describe
from ..core.record import Record
from ..core.values import Json
from ..worlds.session import WorldClass
from . import wire
from .link import JobChannel
from .sources import in_project
from .trial import TrialRun, act, caller, is_async
from .wire import AgentSetup, Job
from .worker import resolve

if TYPE_CHECKING:
    from .outages import Backoff

_DAY = 86_400
_decode_job = msgspec.json.Decoder(Job).decode


class AgentService:
    info = None

    def __init__(self, options: Json) -> None:
        setup = self._setup = msgspec.convert(options, AgentSetup)
        self._world_class = None
        if setup.world:
            from ..suite.code import SealedCode

            kind = SealedCode(Path(setup.folder), setup.code).member(setup.world)
            self._world_class = WorldClass(kind, Path(setup.folder), Path(setup.scratch))
        self._home = setup.agent.cwd or os.getcwd()
        os.chdir(self._home)
        sys.path += [entry for entry in setup.path if entry not in sys.path]
        try:
            function = resolve(setup.agent.loader)(setup.agent.options)
        except SealedError:
            raise
        except BaseException as error:
            raise UsageError(_import_problem(setup.agent.spec, error)) from None
        self._call = caller(function, setup.agent.spec)
        self.shared = is_async(function)

    def do(self, job: msgspec.Raw, line: JobChannel) -> Record:
        backoff = None
        while True:
            try:
                return act(TrialRun(_decode_job(job), self._world_class, line), self._call)
            except Unavailable as outage:
                backoff = backoff or self._backoff()
                time.sleep(_announce(backoff.pause(outage), line))
            finally:
                os.chdir(self._home)

    async def do_async(self, job: msgspec.Raw, line: JobChannel) -> Record:
        import asyncio

        backoff = None
        while True:
            try:
                return await self._act_async(TrialRun(_decode_job(job), self._world_class, line), line)
            except Unavailable as outage:
                backoff = backoff or self._backoff()
                await asyncio.sleep(_announce(backoff.pause(outage), line))

    async def _act_async(self, trial_run: TrialRun, line: JobChannel) -> Record:
        import asyncio

        async def turn() -> None:
            with trial_run:
                trial_run.answer = await self._call(*trial_run.begin())

        # The agent gets a task of its own, so that the trial ends on time even if it swallows the cancellation.
        task, timeout = asyncio.create_task(turn()), self._setup.timeout or math.inf
        while not task.done() and (left := timeout - trial_run.seconds) > 0:
            await asyncio.wait([task], timeout=min(left, _DAY))
        if task.done():
            task.result()
        else:
            task.cancel()
            line.send(wire.RETIRE)
        if trial_run.seconds > timeout or not task.done():
            trial_run.error = f"timed out after {timeout:g} s"
        os.chdir(self._home)
        return trial_run.end()

    def _backoff(self) -> "Backoff":
        from .outages import Backoff

        return Backoff(self._setup.patience)


def _announce(seconds: float, line: JobChannel) -> float:
    line.printed = ""
    line.send(wire.WAIT, seconds)
    return seconds


def _import_problem(spec: str, error: BaseException) -> Problem:
    import traceback

    frames = traceback.extract_tb(error.__traceback__)
    frames[:] = [each for each in frames if os.path.isabs(each.filename) and in_project(each.filename)]
    file, line = (frames[-1].filename, frames[-1].lineno or 0) if frames else ("", 0)
    return Problem(f"loading the agent {spec} raised {describe(error)}", file, line)
