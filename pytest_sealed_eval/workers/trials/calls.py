"""A live trial's model calls, inside a worker."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ...core.record import Usage
from ...core.values import Json, encode
from ...llm.calls.log import CURRENT_LOG, KEYS_EVENT, OUTAGE_EVENT, WAIT_EVENT, CallLog
from ...llm.calls.watcher import CallWatcher
from ...llm.replies.on_use import replies_for
from .. import wire
from ..connection import JobChannel
from ..wire import AgentSetup, Job
from .reported_usage import USAGE_EVENT, ReportedUsage

if TYPE_CHECKING:
    from ...core.secrets.hiding import Secrets
    from ...llm.simulated_user import SimulatedUser


class TrialCalls:
    """Ties a trial's `log` to the process's watcher and to the pool. Calls go into it between `start` and `stop`."""

    def __init__(self, watcher: CallWatcher, setup: AgentSetup, channel: JobChannel) -> None:
        self._watcher, self._channel, self._replies = watcher, channel, setup.replies
        self._setup = setup
        self.log = CallLog(setup.calls, setup.agent.prices, self._report, channel.clock, keeps_steps=not setup.world)
        self._reported: ReportedUsage | None = None
        self._reported_keys: set[str] = set()

    def share_replies(self, job: Job, seconds_left: Callable[[], float]) -> None:
        """Call it first. `seconds_left` tells how far off the trial's time limit is."""
        self.log.replies = replies_for(self._replies, job, seconds_left)

    def start(self) -> None:
        """Call it in the context in which the agent will run."""
        CURRENT_LOG.set(self.log)
        self._watcher.running.add(self.log)

    def stop(self) -> None:
        """End the calls that are still under way. Calling it again does nothing."""
        self._watcher.running.discard(self.log)
        self.log.close()
        if self._reported:
            self._reported.close()

    def report_usage(self, usage: Usage) -> None:
        """Take the total that the agent itself reports. Raises `Unavailable` if it spends past the run's limit."""
        self._reported = self._reported or ReportedUsage(self.log)
        self._channel.report_event(USAGE_EVENT, usage)
        self._reported.update(usage)

    def new_user(self, job: Job) -> "SimulatedUser | None":
        """The job's simulated user, if it has one. Its calls are shared like the agent's, and logged apart."""
        plan = job.plan
        if not (plan and plan.instructions and plan.settings and plan.settings.user):
            return None
        from ...llm.simulated_user import SimulatedUser

        log = CallLog(replace(self.log.settings, silence_is_outage=True), replies=self.log.replies)
        return SimulatedUser(plan.settings.user, plan.instructions, log, lambda: self._secrets_so_far(job))

    def _secrets_so_far(self, job: Job) -> "Secrets":
        """The agent may have come by one in this very turn.

        What the suite holds is no secret, but only as far as this process has been told it. A way to ask about the
        rest would tell an agent which texts are answers.
        """
        from ...core.secrets.files import is_opaque
        from ...core.secrets.hiding import Secrets

        told = [encode(job.plan), bytes(job.input), bytes(job.fixture), *self._setup.code.values()]
        secrets = Secrets(self._setup.agent.secrets, lambda value: any(value in text for text in told), by_shape=False)
        for name, secret in self._setup.secrets.items():
            secrets.add(name, secret)
        files = map(Path, sorted(self._channel.connection.used_files()))
        secrets.learn_files(file for file in files if not file.is_relative_to(self._setup.folder))
        secrets.learn(("MODEL_API_KEY", key) for key in sorted(self._reported_keys) if is_opaque(key))
        return secrets

    def _report(self, event: str, value: Json) -> None:
        if event == WAIT_EVENT:
            self._channel.send(wire.WAITING, value)
        elif event == OUTAGE_EVENT:
            self._channel.send(wire.SPOILED, value)
        elif event == KEYS_EVENT:
            self._report_keys(set(value) - self._reported_keys)
        else:
            self._channel.report_event(event, value)

    def _report_keys(self, keys: set[str]) -> None:
        if not keys:
            return
        from ...core.secrets.files import is_opaque

        if variables := frozenset(("MODEL_API_KEY", key) for key in keys if is_opaque(key)):
            self._channel.send(wire.SOURCES, wire.Sources(variables=variables))
        self._reported_keys.update(keys)
