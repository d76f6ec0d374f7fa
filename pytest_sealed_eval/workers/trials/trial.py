"""From one trial to one record, whoever acts in it."""

import inspect
import math
import os
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any

import msgspec

from ...core.case import Attempt
from ...core.conversation import as_chat
from ...core.errors import NoAnswer, NoUser, SealedError, Unavailable, describe
from ...core.machine import full_disk, trouble_in
from ...core.record import NO_USAGE, ModelCall, Record, Step, Usage, steps_as_written
from ...core.states.changes import apply
from ...core.trial_value import TRIAL_DEADLINE
from ...core.values import Json, bounded, plain
from ...llm.calls.log import calls_of
from ...worlds.late_calls import LateCalls
from ...worlds.tools import BadCall, Tools
from ...worlds.world import WorldBroke
from .. import wire
from ..connection import JobChannel
from ..wire import AgentSetup, Job
from .agent_arguments import AgentCall, Trial, Turn
from .background import BackgroundWork
from .calls import TrialCalls
from .conversation import Conversation, UserThread

if TYPE_CHECKING:
    from ...worlds.session import WorldClass, WorldSession

TICK_SECONDS = 0.05
"""How often the wait for a simulated user is taken off the clock."""
_BACKGROUND_SHARE = 0.8
"""Of the time that is left. Waiting must not be what times a trial out."""
_WORKERS = str(__package__).rpartition(".")[0]


def _no_tool(name: str) -> Callable[..., Json]:
    raise BadCall(f"there is no tool {name!r}; this suite has no world")


_NO_TOOLS = Tools((), _no_tool, None)


class TrialRun:
    """One try at a trial: `start`, then `hear_user` and a reply to each `next_turn`, then `end`.

    All but `end` happens inside `with trial_run:`, which turns what the agent raises into the record's error.
    Only a live trial has `calls` and a `setup`.
    """

    def __init__(
        self,
        job: Job,
        world_class: "WorldClass | None",
        channel: JobChannel,
        timeout: float = math.inf,
        calls: TrialCalls | None = None,
        setup: AgentSetup | None = None,
    ) -> None:
        self._setup = setup
        self._calls = calls
        self._clock = calls.log.clock if calls else channel.clock
        self._job = job
        self._timeout = timeout
        self.tools = _NO_TOOLS
        self._workdir: Path | None = None
        self._machine_trouble: str | None = None
        self._channel = channel
        self._session = None
        if world_class:
            from ...worlds.session import WorldSession

            self._session = WorldSession(world_class, channel.report_event)
        self._trial = Trial(job.seed, calls.report_usage if calls else None, may_converse=job.plan is not None)
        self._from_world: Collection[str] | None = None
        if setup and world_class and self._session:
            self._from_world = setup.agent.world_tools or world_class.signatures
            report = partial(_report_late_call, channel, job.case, world_class.signatures)
            self._session.late_calls = self._trial.late_calls = LateCalls(report, setup.late_seconds)
        if calls and job.round:
            calls.share_replies(job, lambda: timeout - self.seconds)
        user = calls.new_user(job) if calls else None
        input = msgspec.json.decode(job.input)
        # With a method of its own here, a trial would be a cycle, and outlive its end.
        steps = partial(_steps_so_far, self._session, calls)
        self._conversation = Conversation(input, job.plan, user, steps, channel.report_event)
        self._user_trouble: NoUser | None = None
        self._background: BackgroundWork | None = None
        self._process_id = os.getpid()
        self._started = self._clock()
        self._final_seconds: float | None = None
        self._followed: Attempt | None = None
        self._answer: Json = ""
        self._unreported: set[str] = set()
        self._raised: BaseException | None = None
        self.error: str | None = None
        """Why the agent did not finish, worded to follow "it"."""

    @property
    def seconds(self) -> float:
        """How long the agent has worked, not counting the world's set-up or the wait for a provider."""
        if self._final_seconds is not None:
            return self._final_seconds
        return self._clock() - self._started

    def start(self) -> None:
        """Build the world, which lasts through all turns, and start the agent's clock."""
        if self._session:
            with calls_of(None):
                self.tools = self._session.build(msgspec.json.decode(self._job.fixture))
            self._workdir = self.tools.workdir
        if self._calls:
            self._calls.start()
        if self._setup and (self._workdir or not self._setup.agent.stateless):
            self._background = BackgroundWork(with_processes=self._workdir is not None)
        self._started = self._clock()

    def hear_user(self) -> Iterator[UserThread]:
        """Have the simulated user speak, if it is next. Wait briefly for the thread each time that this yields it."""
        if self._calls and (heard := self._conversation.ask_user()):
            stopped_at = self._clock()
            while heard.is_alive():
                yield heard
                self._calls.log.excuse(past=self._clock() - stopped_at)
            self._calls.log.excuse(past=self._clock() - stopped_at)
            heard.raise_error()

    def next_turn(self) -> Turn | None:
        """The agent's arguments for the user's next message, or None once the user has no more to say."""
        if not self._conversation.has_message:
            self.error = self.error or self._conversation.error
            return None
        TRIAL_DEADLINE.set(time.monotonic() + self._timeout - self.seconds)
        if self._conversation.transcript:
            self._trial.messages = plain(as_chat(self._conversation.transcript))
        return self._conversation.take_message(), self.tools, self._trial

    def take_reply(self, reply: Json) -> None:
        """End a turn. The last reply is the trial's answer."""
        self._answer = reply
        self._unreported |= self._trial._end_turn()
        if self._conversation.keeps_transcript:
            self._answer = self._storable_answer()
            self._conversation.add_reply(self._answer, is_last=self.error is not None)

    def background_pauses(self) -> Iterator[float]:
        """Seconds to sleep before `end`, so that what the agent does just after its answer is graded too."""
        if self.error or not (self._background and self._calls and self._setup):
            return
        log = self._calls.log
        if not (self._session or log.calls):
            return  # There is nothing to act on, and no sign that it spends anything.
        # For an agent in another process, the server of its tools has waited.
        if least_seconds := 0 if self._setup.agent.stateless else self._setup.late_seconds:
            log.excuse(coming=least_seconds)
        most_seconds = least_seconds + _BACKGROUND_SHARE * (self._timeout - self.seconds)
        yield from self._background.pauses(least_seconds, most_seconds, log.has_call_under_way)

    def follow(self, attempt: Attempt, *, with_changes: bool = True) -> None:
        """Start the trial and play a written attempt, in place of all the agent's turns."""
        self.start()
        if self._session:
            self._session.perform(attempt, with_changes=with_changes)
        self._answer = attempt.answer
        self._followed = attempt

    def __enter__(self) -> None:
        return None

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> bool:
        if os.getpid() != self._process_id:
            # A child that the agent forked has found its way out of the agent's code, and must not answer for it.
            os._exit(_exit_code(error))
        self._final_seconds = self.seconds
        self._trial._clean_up()
        if isinstance(error, NoUser):
            self._user_trouble = error
        elif isinstance(error, NoAnswer):
            _, _, message = describe(error).partition(": ")
            self.error = f"gave no answer: {message}"
        elif error is not None and not isinstance(error, WorldBroke | SealedError):
            self._raised = error
            self.error = f"raised {describe(error)}"
            self._channel.printed += _agent_traceback(error, trace)
        return not isinstance(error, SealedError)

    def end(self) -> Record:
        """Close the world and write the record.

        Raises `Unavailable` if an outage spoiled the trial, and `UsageError` if a mistake in the set-up did.
        """
        job, trial = self._job, self._trial
        seconds = round(self.seconds, 6)
        answer = self._storable_answer()
        if self._background:
            self._background.close()
        if self._calls:
            self._calls.stop()
        calls = tuple(self._calls.log.calls) if self._calls else ()
        unread_tools: tuple[str, ...] = ()
        if self._calls and self._from_world is not None:
            calls = tuple(_with_unlisted(call, self._from_world) for call in calls)
            unread_tools = tuple(sorted(self._calls.log.unread_tools.difference(self._from_world)))
        world_fields: dict[str, Any]
        world_fields = self._close_world(self._session, answer) if self._session else {"steps": self._own_steps()}
        self._raise_excuse()
        if self._calls and self._session and not self.error:
            self._session.late_calls.count()
            self._channel.connection.watch_until = time.monotonic() + wire.WATCH_SECONDS
        if self._user_trouble:
            world_fields["fault"] = world_fields.get("fault") or str(self._user_trouble)
        return Record(
            job.case,
            job.trial,
            job.faced,
            job.seed,
            job.input,
            answer,
            error=self.error,
            notes=tuple(trial._notes),
            usage=self._calls.log.usage(trial._usage) if self._calls and calls else self._reported_usage(),
            output=self._channel.output() if self._channel.printed else "",
            seconds=seconds,
            calls=calls,
            round=job.round if calls else 0,
            transcript=tuple(self._conversation.transcript),
            steps_stated=trial._usage == NO_USAGE,
            steps_gap=self._calls.log.steps_gap if self._calls and not self._session else "",
            unread_tools=unread_tools,
            **world_fields,
        )

    def _reported_usage(self) -> Usage | None:
        """A command or a service reports each turn apart, so a sum is unknown if one is missing."""
        usage = self._trial._usage
        if usage and self._unreported and self._setup and self._setup.agent.stateless:
            return msgspec.structs.replace(usage, **dict.fromkeys(self._unreported))
        return usage

    def _own_steps(self) -> tuple[Step, ...]:
        """With no world to record them: an attempt's steps as written, or those that the agent's model asked for."""
        if self._followed:
            return steps_as_written(self._followed)
        return self._calls.log.steps() if self._calls else ()

    def _storable_answer(self) -> Json:
        try:
            return bounded(self._answer)
        except Exception as error:
            self.error = f"returned a {type(self._answer).__name__} that cannot be stored ({describe(error)})"
            return ""

    def _close_world(self, session: "WorldSession", answer: Json) -> dict[str, Any]:
        self._channel.report_event("acted", answer)
        disk_trouble = full_disk(self._workdir) if self._workdir else None  # Closing the world makes room again.
        with calls_of(None):
            session.finish()
        after, fault = session.after, session.fault
        self._machine_trouble = disk_trouble or (trouble_in(fault) if fault else None)
        if self._followed and self._followed.tamper and not fault:
            try:
                after = apply(after, self._followed.tamper)
            except (LookupError, TypeError) as error:
                fault = f"`tamper` does not fit the final state: {describe(error)}"
        return {"steps": tuple(session.steps), "before": session.before, "after": after, "fault": fault}

    def _raise_excuse(self) -> None:
        if self._machine_trouble:
            raise Unavailable(f"the world ran into this machine's limits: {self._machine_trouble}")
        if self._user_trouble and self._user_trouble.outage:
            raise self._user_trouble.outage
        log = self._calls.log if self._calls else None
        if log and log.outage:
            raise log.outage
        from_tools = self._session.raised if self._session else ()
        if self._raised or from_tools:
            from ...llm.raised import find_excuse

            if excuse := find_excuse(self._raised, from_tools):
                raise excuse
        # A command's exit code does not tell of a wrong key.
        if log and log.set_up_error and self.error and not self._raised:
            raise log.set_up_error


def _report_late_call(channel: JobChannel, case: str, tools: Collection[str], tool: str) -> None:
    if tool in tools:
        channel.send(wire.SOURCES, wire.Sources(late_calls=frozenset({(case, tool)})))


def _with_unlisted(call: ModelCall, from_world: Collection[str]) -> ModelCall:
    return msgspec.structs.replace(call, unlisted=tuple(name for name in call.tools if name not in from_world))


def _steps_so_far(session: "WorldSession | None", calls: TrialCalls | None) -> Sequence[Step]:
    if session:
        return session.steps
    return calls.log.steps() if calls else ()


def _exit_code(error: BaseException | None) -> int:
    if isinstance(error, SystemExit) and isinstance(error.code, int):
        return error.code
    return 0 if error is None else 1


def _agent_traceback(error: BaseException, trace: TracebackType | None) -> str:
    """A traceback that starts in the agent's code."""
    import traceback

    while trace and str(trace.tb_frame.f_globals.get("__package__")).startswith(_WORKERS):
        trace = trace.tb_next
    return "".join(traceback.format_exception(type(error), error, trace))


def run_trial(trial_run: TrialRun, call: AgentCall) -> Record:
    """Run a whole trial, with the process to itself. Raises `Unavailable` if an outage spoiled it."""
    runner = None
    try:
        with trial_run:
            trial_run.start()
            while turn := _next_turn(trial_run):
                reply = call(*turn)
                if inspect.iscoroutine(reply):
                    import asyncio

                    runner = runner or asyncio.Runner()
                    reply = runner.run(reply)
                trial_run.take_reply(reply)
        for seconds in trial_run.background_pauses():
            time.sleep(seconds)
    finally:
        if runner:
            runner.close()  # Only now, since it cancels the tasks that are left.
    return trial_run.end()


def _next_turn(trial_run: TrialRun) -> Turn | None:
    for heard in trial_run.hear_user():
        heard.join(TICK_SECONDS)
    return trial_run.next_turn()
