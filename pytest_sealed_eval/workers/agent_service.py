"""The service that runs live trials, inside a worker."""

import math
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.structs import replace

from ..agents.running import enter_trial, raise_mistakes
from ..agents.types import Agent
from ..core.after_import import patch_after_import
from ..core.errors import Problem, SealedError, UsageError, describe, did_you_mean
from ..core.record import Record
from ..core.trial_value import follow_runners
from ..core.values import Json
from ..llm.calls.log import calls_of
from ..llm.calls.watcher import CallWatcher
from ..llm.replies.on_use import preload_sharing
from ..worlds.tools import Tools
from .connection import JobChannel
from .service import import_member
from .trials.agent_arguments import Trial, adapt_agent, is_async
from .trials.calls import TrialCalls
from .trials.lasting_work import has_lasting_thread, refuse_lasting_tasks
from .trials.trial import TrialRun, run_trial
from .uses import in_project
from .wire import AgentSetup, Job

if TYPE_CHECKING:
    from asyncio import Future

    from ..worlds.session import WorldClass

_decode_job = msgspec.json.Decoder(Job).decode


class AgentService:
    """Loads one agent from an `AgentSetup` and runs its trials, side by side if it is async.

    Making one raises `UsageError` if the agent cannot be loaded.
    """

    info = None

    def __init__(self, options: Json) -> None:
        setup = self._setup = msgspec.convert(options, AgentSetup)
        self._world_class = None
        if setup.world:
            from ..suite.python.code import SealedCode
            from ..worlds.session import WorldClass

            with calls_of(None):
                kind = SealedCode(Path(setup.folder), setup.code).member(setup.world)
            self._world_class = WorldClass(
                kind, Path(setup.folder), Path(setup.scratch), setup.workspace, mounts=bool(setup.mount)
            )
        _require_tools(setup.agent, self._world_class)
        self._home = setup.agent.cwd or os.getcwd()
        os.chdir(self._home)
        sys.path += [entry for entry in setup.path if entry not in sys.path]
        self._watcher = CallWatcher()
        patch_after_import({"asyncio.runners": follow_runners})
        try:
            function = import_member(setup.agent.loader)(setup.agent.options)
        except SealedError:
            raise
        except BaseException as error:
            raise UsageError(_import_problem(setup.agent.spec, error)) from None
        if setup.agent.prices is None and not setup.agent.stateless:
            self._watcher.load_prices()
        if setup.replies:
            preload_sharing()
        # Filled in once, or `${PATH}` would grow with each trial.
        self._workspace = setup.workspace and replace(setup.workspace, env=setup.workspace.filled_in())
        self._agent = adapt_agent(function, setup.agent.spec)
        self.shared = is_async(function)
        if self.shared:
            from .trials.async_trial import AsyncTrial  # asyncio is slow to import.

            self._async_trial = AsyncTrial

    def do(self, job: msgspec.Raw, channel: JobChannel) -> Record:
        """Run one trial. Raises `Unavailable` if an outage spoiled it."""
        try:
            return self._packed(run_trial(self._new_trial_run(job, channel), self._call))
        finally:
            if has_lasting_thread():
                channel.retire()
            os.chdir(self._home)
            raise_mistakes()

    def start(self, job: msgspec.Raw, channel: JobChannel) -> "Future[Record]":
        """Start one trial of an async agent."""
        timeout = self._setup.timeout or math.inf
        return self._async_trial(self._new_trial_run(job, channel), self._call, channel, timeout, self._end_async)

    def _end_async(self, trial_run: TrialRun) -> Record:
        os.chdir(self._home)
        if self._world_class and not trial_run.error:
            refuse_lasting_tasks(trial_run.tools)
        try:
            return self._packed(trial_run.end())
        finally:
            raise_mistakes()

    def _packed(self, record: Record) -> Record:
        return self._world_class.states.pack(record) if self._world_class else record

    def _call(self, input: Json, tools: Tools, trial: Trial) -> Any:
        if self._workspace:
            os.environ.update(self._workspace.environment(tools.workdir))
        enter_trial(tools, is_alone=not self.shared)
        return self._agent(input, tools, trial)

    def _new_trial_run(self, job: msgspec.Raw, channel: JobChannel) -> TrialRun:
        setup = self._setup
        calls = TrialCalls(self._watcher, setup, channel)
        return TrialRun(_decode_job(job), self._world_class, channel, setup.timeout or math.inf, calls, setup)


def _require_tools(agent: Agent, world_class: "WorldClass | None") -> None:
    """Raise `UsageError` unless the world has each tool that stands in for one of the agent's."""
    known = list(world_class.signatures) if world_class else []
    listed = f"Its tools are: {', '.join(known)}." if known else "Give the suite a `world` with that tool."

    def advice(name: str) -> str:
        if agent.trees:
            return "The ref still calls it. Keep it in the world for this change, and remove it in the next."
        return did_you_mean(name, known) or listed

    problems = [
        Problem(f"the suite's world has no tool {name!r}", agent.spec, advice=advice(name))
        for name in dict.fromkeys(agent.world_tools)
        if name not in known
    ]
    if problems:
        raise UsageError(*problems)


def _import_problem(spec: str, error: BaseException) -> Problem:
    """Why an agent did not load, at the last line of the user's own code that ran."""
    import traceback

    message = f"loading the agent {spec} raised {describe(error)}"
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if os.path.isabs(frame.filename) and in_project(frame.filename):
            return Problem(message, frame.filename, frame.lineno or 0)
    return Problem(message)
