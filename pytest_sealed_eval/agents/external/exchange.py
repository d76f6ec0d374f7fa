"""The request that a command or a service is sent, and the place of the answer in its reply."""

import json
import math
from collections.abc import Callable, Mapping
from typing import Annotated, Any

import msgspec
from msgspec import UNSET, Meta, UnsetType, field

from ...core.dotted import follow, get
from ...core.errors import NoAnswer
from ...core.values import Frozen, Json
from ..types import AgentFunction
from .templates import fill, require_continuity


class StreamedAnswer(Frozen):
    """What the events of a stream add up to. `usage` holds arguments for `trial.usage`."""

    answer: Json
    usage: dict[str, Json]


AgentReply = bytes | StreamedAnswer

Send = Callable[[Json, Mapping[str, Json]], AgentReply]
"""Takes a request and the values of the placeholders, and returns the reply."""

Scalar = str | int | float | bool
"""The value of a header or of an environment variable, as YAML may read it."""

AnswerPath = Annotated[
    str | UnsetType | None,
    Meta(
        description="The path to the answer in a JSON reply, such as choices.0.text; a dot for all of it; "
        "null to take the reply as text."
    ),
]


class UsagePaths(Frozen):
    """Where a JSON reply says what the trial has consumed."""

    input_tokens: str = "usage.input_tokens"
    output_tokens: str = "usage.output_tokens"
    cost: str = "usage.cost"
    model: str = "usage.model"


_HISTORY = {"messages": "{{messages}}", "session": "{{session}}"}


def _standard_request() -> Json:
    return {"input": "{{input}}", "seed": "{{seed}}", "tools_url": "{{tools_url}}", "workdir": "{{workdir}}"}


class ExchangeOptions(Frozen, kw_only=True):
    """The keys that the agent files of commands and services share."""

    request: Annotated[
        Json,
        Meta(
            description="What is sent. {{input}}, {{input.field}}, {{messages}}, {{seed}}, {{session}}, {{tools_url}}, "
            "{{workdir}} and ${VARIABLE} are filled in."
        ),
    ] = field(default_factory=_standard_request)
    answer: AnswerPath = UNSET
    usage: Annotated[
        UsagePaths, Meta(description="Paths to usage figures in a JSON reply. Each defaults to usage.NAME.")
    ] = field(default_factory=UsagePaths)


def agent_function(options: ExchangeOptions, send: Send) -> AgentFunction:
    """An agent that gives `send` one request for each message, serves the tools meanwhile, and reads the reply."""
    # Only in a suite with conversations, since a service may refuse keys that it does not know.
    with_history = options.request | _HISTORY if options.request == _standard_request() else options.request

    def agent(input: Json, tools: Any, trial: Any) -> Json:
        request = with_history if trial.may_converse else options.request
        if trial.may_converse and not trial.messages:
            require_continuity(msgspec.to_builtins(options) | {"request": request})

        def exchange(tools_url: str | None) -> AgentReply:
            values = {
                "input": input,
                "messages": trial.messages,
                "seed": trial.seed,
                "session": trial.session,
                "tools_url": tools_url,
                "workdir": str(tools.workdir) if tools.workdir else None,
            }
            return send(fill(request, values), values)

        reply = _with_tools(tools, trial, exchange) if list(tools) else exchange(None)
        if isinstance(reply, bytes):
            return _read_answer(reply, options, trial)
        if reply.usage:
            trial.usage(**reply.usage)
        return reply.answer

    return agent


def _with_tools(tools: Any, trial: Any, exchange: Callable[[str], AgentReply]) -> AgentReply:
    """Serve the tools during an exchange, at an address that lasts through a conversation."""
    from .tool_server import ToolServer

    if not trial.may_converse:
        with ToolServer(tools, trial.late_calls) as server:
            return server.serve(exchange)
    if ToolServer not in trial.memory:
        trial.memory[ToolServer] = trial.cleanup.enter_context(ToolServer(tools, trial.late_calls))
    kept: ToolServer = trial.memory[ToolServer]
    return kept.serve(exchange)


def _read_answer(reply: bytes, options: ExchangeOptions, trial: Any) -> Json:
    """The answer in a JSON reply or, with no path to it, the reply's text. Usage is reported to `trial`."""
    text = reply.decode("utf-8-sig", "replace")
    if not isinstance(options.answer, str):
        return text.removesuffix("\n").removesuffix("\r")
    try:
        # Unlike msgspec, it takes the NaN that Python writes, and the half surrogate pairs that JavaScript does.
        document = json.loads(text)
    except (ValueError, RecursionError):
        print(text)
        raise NoAnswer("the reply is not JSON (it is kept as the trial's output)") from None
    if used := usage_in(document, options.usage):
        trial.usage(**used)
    try:
        return follow(document, options.answer)
    except LookupError as error:
        print(text)
        raise NoAnswer(f"the reply has no answer at `{options.answer}`: {error}") from None


def usage_in(document: Json, paths: UsagePaths) -> dict[str, Json]:
    """The usage figures that a reply or an event holds, if they make sense."""
    used = {}
    for name, kind in (("input_tokens", int), ("output_tokens", int), ("cost", (int, float)), ("model", str)):
        value: Json = get(document, getattr(paths, name))
        is_in_range = isinstance(value, int | float) and 0 <= value < math.inf
        if isinstance(value, kind) and (kind is str or is_in_range):
            used[name] = value
    return used
