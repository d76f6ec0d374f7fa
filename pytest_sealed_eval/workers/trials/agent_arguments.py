"""What an agent is called with."""

import inspect
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property
from typing import Any

import msgspec

from ...agents.types import AgentFunction
from ...core.errors import Problem, UsageError
from ...core.record import Usage
from ...core.signatures import signature
from ...core.values import Json, bounded, plain
from ...worlds.late_calls import LateCalls
from ...worlds.tools import Tools

_UNREPORTED = LateCalls()
_TOKENS = {"input_tokens", "output_tokens", "tokens"}


class Trial:
    """What an agent gets as its third argument."""

    def __init__(
        self, seed: int, on_usage: Callable[[Usage], None] | None = None, *, may_converse: bool = False
    ) -> None:
        self._on_usage = on_usage
        self.seed = seed
        """A number below 2**31 that is this trial's own, and the same whenever this trial is run."""
        self.messages: list[dict[str, Json]] = []
        """The conversation before the current message, as `{role, content}`. Each turn gets a fresh copy."""
        self.memory: dict[Any, Any] = {}
        """For whatever the agent wants to keep from one turn to the next. It is not stored."""
        self.may_converse = may_converse
        """Whether the suite has conversations."""
        self.late_calls = _UNREPORTED
        self._notes: list[Json] = []
        self._usage: Usage | None = None
        self._in_turn: set[str] = set()

    @cached_property
    def session(self) -> str:
        """A UUID that lasts through the trial. It is random, so that no other arm, run or restart has the same."""
        import uuid

        return str(uuid.uuid4())

    @cached_property
    def cleanup(self) -> ExitStack:
        """What is entered into it is closed when the trial ends."""
        return ExitStack()

    def _clean_up(self) -> None:
        if "cleanup" in vars(self):
            self.cleanup.close()

    def _end_turn(self) -> set[str]:
        """The fields of `Usage` that the turn has left unknown. Any count of tokens stands for all three."""
        reported, self._in_turn = self._in_turn, set()
        return ({"cost"} - reported) | (set() if reported & _TOKENS else _TOKENS)

    def note(self, value: Json = None, /, **fields: Json) -> None:
        """Keep a JSON value, or some named ones, in the record. The verifier never sees notes."""
        if value is not None:
            self._notes.append(bounded(value))
        if fields:
            self._notes.append(bounded(fields))

    def usage(
        self,
        input_tokens: int | None = None,
        output_tokens: int | None = None,
        cost: float | None = None,
        model: str | None = None,
        tokens: int | None = None,
    ) -> None:
        """Add to what this trial has consumed. Whatever is left out stays unknown. A negative amount is an error."""
        totals = msgspec.structs.asdict(self._usage or Usage())
        amounts = {"input_tokens": input_tokens, "output_tokens": output_tokens, "tokens": tokens, "cost": cost}
        for name, amount in amounts.items():
            if amount is not None:
                if amount < 0:
                    raise ValueError(f"trial.usage got {name}={amount}. Leave out an amount that is not known")
                totals[name] = (totals[name] or 0) + amount
                self._in_turn.add(name)
        totals["model"] = model or totals["model"]
        self._usage = msgspec.convert(plain(totals), Usage)
        if self._on_usage:
            self._on_usage(self._usage)


Turn = tuple[Json, Tools, Trial]
"""What an agent is called with for one user message: that message, the world's tools and the trial."""

AgentCall = Callable[[Json, Tools, Trial], Any]
"""An agent that takes all the arguments of a `Turn`, and returns its reply or a coroutine that does."""


def adapt_agent(function: AgentFunction, spec: str) -> AgentCall:
    """Adapt an agent to three arguments. It gets `input`, then `tools` and `trial` if it requires or names them.

    Raises `UsageError`, naming `spec`, if its parameters cannot be read that way.
    """
    try:
        parameters = list(signature(function).parameters.values())
    except ValueError:
        parameters = []
    roles = {}
    for position, parameter in enumerate(parameters[1:]):
        required = parameter.default is parameter.empty and parameter.kind is parameter.POSITIONAL_OR_KEYWORD
        if parameter.name in ("tools", "trial"):
            roles[parameter.name] = parameter.name
        elif required:
            roles[parameter.name] = "tools" if position == 0 else "trial"
    repeats_a_role = len(set(roles.values())) < len(roles)
    if not parameters or repeats_a_role:
        advice = "An agent takes (input), (input, tools) or (input, tools, trial)."
        raise UsageError(Problem(f"the parameters of {spec} do not fit", advice=advice))
    if not roles:
        return lambda input, tools, trial: function(input)

    def call(input: Json, tools: Tools, trial: Trial) -> Any:
        offered = {"tools": tools, "trial": trial}
        return function(input, **{name: offered[role] for name, role in roles.items()})

    return call


def is_async(function: AgentFunction) -> bool:
    """Whether a function or a callable object is declared with `async def`."""
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)
