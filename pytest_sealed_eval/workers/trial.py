"""From one trial to one record, whoever acts in it."""

import inspect
import os
from collections.abc import Callable
from types import TracebackType
from typing import Any

import msgspec

from ..agents.types import AgentFunction
from ..core.case import Attempt
from ..core.errors import NoAnswer, Problem, SealedError, UsageError, describe
from ..core.record import Record, Usage
from ..core.signatures import signature
from ..core.state import apply
from ..core.values import Json, bounded, plain
from ..worlds.session import WorldBroke, WorldClass, WorldSession
from ..worlds.tools import BadCall, Tools
from .link import JobChannel
from .wire import Job


class Trial:
    """What an agent gets as its third argument."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        """A number below 2**31 that is this trial's own, and the same whenever this trial is run."""
        self._notes: list[Json] = []
        self._usage: Usage | None = None

    def note(self, value: Json = None, /, **fields: Json) -> None:
        """Keep a JSON value, or some named ones, in the record. The verifier never sees notes."""
        self._notes += [bounded(each) for each in (value, fields or None) if each is not None]

    def usage(
        self,
        input_tokens: int | None = None,
        output_tokens: int | None = None,
        cost: float | None = None,
        model: str | None = None,
        tokens: int | None = None,
    ) -> None:
        """Add to what this trial has consumed. Whatever is left out stays unknown."""
        old = self._usage or Usage()
        pairs = {"input_tokens": input_tokens, "output_tokens": output_tokens, "tokens": tokens, "cost": cost}
        sums = {name: (getattr(old, name) or 0) + more for name, more in pairs.items() if more is not None}
        merged = msgspec.structs.asdict(old) | sums | {"model": model or old.model}
        self._usage = msgspec.convert(plain(merged), Usage)


def _no_tool(name: str) -> Callable[..., Json]:
    raise BadCall(f"there is no tool {name!r}; this suite has no world")


class TrialRun:
    """One try at a trial. Whatever is raised inside `with sitting:` ends up in the record."""

    def __init__(self, job: Job, world_class: WorldClass | None, line: JobChannel) -> None:
        self._job, self._line = job, line
        self._session = world_class and WorldSession(world_class, line.tell)
        self._trial = Trial(job.seed)
        self._started, self._process = line.clock(), os.getpid()
        self._took: float | None = None
        self._tamper: Attempt | None = None
        self.answer: Json = ""
        self.raised: BaseException | None = None
        self.error: str | None = None

    @property
    def seconds(self) -> float:
        """How long the agent has been at it."""
        return self._line.clock() - self._started if self._took is None else self._took

    def begin(self) -> tuple[Json, Tools, Trial]:
        """Build the world, and return an agent's three arguments."""
        session = self._session
        tools = session.build(msgspec.json.decode(self._job.fixture)) if session else Tools((), _no_tool, None)
        self._started = self._line.clock()
        return msgspec.json.decode(self._job.input), tools, self._trial

    def follow(self, attempt: Attempt) -> None:
        self.begin()
        if self._session:
            self._session.perform(attempt)
        self.answer, self._tamper = attempt.answer, attempt

    def __enter__(self) -> None:
        return None

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> bool:
        if os.getpid() != self._process:
            # A child that the agent forked has found its way out of the agent's code, and must not answer for it.
            os._exit(error.code if isinstance(error, SystemExit) and isinstance(error.code, int) else bool(error))
        self._took = self.seconds
        if isinstance(error, NoAnswer):
            self.error = f"gave no answer: {describe(error).partition(': ')[2]}"
        elif error is not None and not isinstance(error, WorldBroke | SealedError):
            import traceback

            self.raised, self.error = error, f"raised {describe(error)}"
            while trace and trace.tb_frame.f_globals.get("__package__") == __package__:
                trace = trace.tb_next
            self._line.printed += "".join(traceback.format_exception(type(error), error, trace))
        return not isinstance(error, SealedError)

    def end(self) -> Record:
        """Close the world and write the record. Raises `Unavailable` if an outage spoiled the trial."""
        job, session, trial = self._job, self._session, self._trial
        seconds = round(self.seconds, 6)
        answer = self._storable_answer()
        world = {}
        if session:
            self._line.tell("acted", answer)
            session.finish()
            world = {
                "steps": tuple(session.steps),
                "before": session.before,
                "after": session.after,
                "fault": session.fault,
            }
            if self._tamper and self._tamper.tamper and not session.fault:
                try:
                    world["after"] = apply(session.after, self._tamper.tamper)
                except (LookupError, TypeError) as error:
                    world["fault"] = f"`tamper` does not fit the final state: {describe(error)}"
        if self.raised or (session and session.raised):
            from ..llm.failures import find_outage

            if outage := find_outage(self.raised, session.raised if session else ()):
                raise outage
        return Record(
            job.case,
            job.trial,
            job.faced,
            job.seed,
            job.input,
            answer,
            error=self.error,
            notes=tuple(trial._notes),
            usage=trial._usage,
            output=self._line.output() if self._line.printed else "",
            seconds=seconds,
            **world,
        )

    def _storable_answer(self) -> Json:
        try:
            return bounded(self.answer)
        except Exception as error:
            self.error = f"returned a {type(self.answer).__name__} that cannot be stored ({describe(error)})"
            return ""


def caller(function: AgentFunction, spec: str) -> Callable[[Json, Tools, Trial], Any]:
    """Adapt an agent to three arguments. It gets `input`, then `tools` and `trial` if it requires or names them."""
    try:
        first, *rest = signature(function).parameters.values()
    except ValueError:
        first, rest = None, []
    slots = {}
    for position, parameter in enumerate(rest):
        if parameter.name in ("tools", "trial"):
            slots[parameter.name] = parameter.name == "trial"
        elif parameter.default is parameter.empty and parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            slots[parameter.name] = position > 0
    if first is None or len(set(slots.values())) < len(slots):
        advice = "An agent takes (input), (input, tools) or (input, tools, trial)."
        raise UsageError(Problem(f"the parameters of {spec} do not fit", advice=advice))
    if not slots:
        return lambda input, tools, trial: function(input)
    return lambda input, tools, trial: function(input, **{name: (tools, trial)[slot] for name, slot in slots.items()})


def is_async(function: AgentFunction) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


def act(trial_run: TrialRun, call: Callable[[Json, Tools, Trial], Any]) -> Record:
    """Give an agent the process to itself for one sitting."""
    with trial_run:
        answer = call(*trial_run.begin())
        if inspect.iscoroutine(answer):
            import asyncio

            answer = asyncio.run(answer)
        trial_run.answer = answer
    return trial_run.end()
