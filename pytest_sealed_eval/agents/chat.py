"""A chat model as an agent: a YAML file with `model`, and the tool-calling loop."""

import asyncio
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import msgspec

from ..core.errors import Problem, Unavailable, UsageError, import_extra
from ..core.placeholders import check_placeholders, fill, placeholders
from ..core.text import count
from ..core.values import Frozen, Json, as_text, plain
from ..llm.chat import RESERVED, Chat, Endpoint, Message, Reply, Tokens, ToolCall, endpoint
from .types import Agent, AgentFunction

_MOST_TOOL_THREADS = 256


class StepLimit(Exception):
    """The model was still calling tools when its steps ran out."""


class Prices(Frozen):
    """The price of a million tokens."""

    input: float
    output: float
    cached_input: float | None = None

    def cost(self, tokens: Tokens) -> float | None:
        if tokens.prompt_tokens is None or tokens.completion_tokens is None:
            return None
        cached = (tokens.prompt_tokens_details and tokens.prompt_tokens_details.cached_tokens) or 0
        saved = 0 if self.cached_input is None else cached * (self.input - self.cached_input)
        return (tokens.prompt_tokens * self.input + tokens.completion_tokens * self.output - saved) / 1e6


class Options(Frozen):
    """The agent's file. suite/schemas/chat-agent.json describes each key."""

    model: str
    system: str | None = None
    prompt: str | None = None
    settings: dict[str, Json] = {}
    base_url: str | None = None
    api_key_env: str | None = None
    max_steps: int = 20
    timeout: float = 600
    prices: Prices | None = None


def describe(path: Path, document: dict[str, Json]) -> Agent:
    """The agent in a file that matches the schema. Raises `UsageError` if no trial could run."""
    options = msgspec.convert(document, Options, strict=False)
    where = endpoint(options.base_url, options.api_key_env)
    if problems := [msgspec.structs.replace(problem, file=str(path)) for problem in _problems(options, where)]:
        raise UsageError(*problems)
    # Importing the SDK takes about a second, which this process can spare itself when it is there.
    if not find_spec("openai"):
        import_extra("openai", "chat")
    secrets = (where.key_variable,) if where.key_variable else ()
    return Agent(str(path), f"{__name__}:load", document, secrets=secrets)


def _problems(options: Options, where: Endpoint) -> Iterator[Problem]:
    # A key pasted in place of its variable's name must not be repeated in a message.
    if options.api_key_env is not None and not re.fullmatch("[A-Z_][A-Z0-9_]*", options.api_key_env):
        yield Problem("api_key_env must name an environment variable, in capitals", advice="Keep keys out of files.")
    elif problem := where.problem():
        yield problem
    for name in sorted(options.settings.keys() & RESERVED):
        yield Problem(f"settings cannot hold {name!r}", advice="Remove it.")
    try:
        check_placeholders(options.prompt or "", ("input",))
    except ValueError as error:
        yield Problem(f"prompt: {error}")
    if options.prompt and not any(placeholders(options.prompt)):
        yield Problem("prompt has no placeholder, so the model would never see the case", advice="Add {input} to it.")
    if any(name.partition(".")[0] == "input" for name in placeholders(options.system or "")):
        yield Problem("system is sent as it is, so nothing fills its {input}", advice="Move that part to prompt.")


def load(document: Json) -> AgentFunction:
    """The agent's function. All its trials share one pool of connections."""
    options = msgspec.convert(document, Options, strict=False)
    chat = Chat(options.model, endpoint(options.base_url, options.api_key_env), options.settings, options.timeout)
    # A slow tool must not hold up the other trials in this process.
    threads = ThreadPoolExecutor(_MOST_TOOL_THREADS)
    schemas: list[Json] = []

    async def agent(input: Json, tools: Any, trial: Any) -> str:
        messages = _opening(options, input)
        # Every trial has a world of the same class, and reading its docstrings takes longer than the rest of a trial.
        schemas[:] = schemas or tools.schemas
        for steps_left in reversed(range(options.max_steps)):
            reply = await chat.request(messages, schemas)
            _account(reply, options.prices, trial)
            if not reply.calls:
                return reply.conclusion
            if not steps_left:
                break
            if reply.text:
                trial.note(said=reply.text)
            messages.append(_echo(reply))
            # In the order given, so that the same reply always leaves the same state.
            for call in reply.calls:
                # The context says which trial's output a tool prints to.
                result = await asyncio.wrap_future(threads.submit(copy_context().run, _run, call, tools))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
        raise StepLimit(f"{options.model} gave no answer in {count(options.max_steps, 'step')} (max_steps)")

    return agent


def _opening(options: Options, input: Json) -> list[Message]:
    system: list[Message] = [{"role": "system", "content": options.system}] if options.system else []
    if options.prompt:
        try:
            input = fill(options.prompt, {"input": input})
        except ValueError as error:
            raise UsageError(Problem(f"prompt: {error}", advice="Correct the agent's file.")) from None
    elif input and isinstance(input, list) and all(isinstance(each, dict) and "role" in each for each in input):
        return system + input
    return [*system, {"role": "user", "content": as_text(input)}]


def _account(reply: Reply, prices: Prices | None, trial: Any) -> None:
    tokens = reply.tokens
    cost = prices.cost(tokens) if prices else None
    trial.usage(input_tokens=tokens.prompt_tokens, output_tokens=tokens.completion_tokens, cost=cost, model=reply.model)
    if reply.ending:
        trial.note(ending=reply.ending)


def _arguments(call: ToolCall) -> dict[str, Json] | None:
    """None if the model did not write a JSON object."""
    written = call.function.arguments or {}
    try:
        arguments = msgspec.json.decode(written) if isinstance(written, str) else written
    except (msgspec.DecodeError, RecursionError):
        return None
    return arguments if isinstance(arguments, dict) else None


def _echo(reply: Reply) -> Message:
    """The model's message, to send back. Some servers refuse a conversation that holds malformed arguments."""
    message = {name: value for name, value in reply.message.items() if value is not None}
    for sent, call in zip(message["tool_calls"], reply.calls, strict=True):
        if not _arguments(call):
            sent["function"]["arguments"] = "{}"
    return message


def _run(call: ToolCall, tools: Any) -> str:
    """Call a tool. What goes wrong is told to the model, which may try again."""
    arguments = _arguments(call)
    # Malformed arguments go under a name that no tool takes, so that the record shows the bad call.
    given = {"<malformed>": call.function.arguments} if arguments is None else arguments
    try:
        result = tools[call.function.name](**given)
    except Unavailable:
        raise
    except Exception as error:
        return f"Error: {'the arguments are not a JSON object' if arguments is None else error}"
    return as_text(plain(result))
