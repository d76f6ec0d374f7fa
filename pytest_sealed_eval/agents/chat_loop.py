"""In a worker: the loop in which a chat model calls tools until it answers."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from typing import Any

import msgspec

from ..core.errors import NoAnswer, Problem, Unavailable, UsageError
from ..core.placeholders import fill
from ..core.text import count
from ..core.values import Json, as_text, plain
from ..llm.apis.fields import arguments_of
from ..llm.chat import Chat, Message, Reply, TimedOut, ToolCall, endpoint
from .chat import ChatFile
from .types import AgentFunction

_MOST_TOOL_THREADS = 256


class StepLimit(Exception):
    """The model was still calling tools when its steps ran out."""


def load(document: Json) -> AgentFunction:
    """The agent's function. All its trials share one pool of connections."""
    options = msgspec.convert(document, ChatFile, strict=False)
    chat = Chat(options.model, endpoint(options.base_url, options.api_key_env), options.settings, options.timeout)
    # A slow tool must not hold up the other trials in this process.
    threads = ThreadPoolExecutor(_MOST_TOOL_THREADS)
    schemas: list[Json] = []

    async def agent(input: Json, tools: Any, trial: Any) -> str:
        # Unlike `trial.messages`, these hold the tool calls of earlier turns and their results.
        messages: list[Message] = trial.memory.setdefault("messages", [])
        messages += [_later_message(options, input)] if messages else _first_messages(options, input)
        # Every trial has a world of the same class, and reading its docstrings takes longer than the rest of a trial.
        if not schemas:
            schemas.extend(tools.schemas)
        for steps_left in reversed(range(options.max_steps)):
            try:
                reply = await chat.request(messages, schemas)
            except TimedOut as silence:
                # Trying again would keep only the quick replies of a model that sometimes never stops.
                raise NoAnswer(str(silence)) from None
            if reply.ending:
                trial.note(ending=reply.ending)
            if not reply.calls:
                messages.append({"role": "assistant", "content": reply.conclusion})
                return reply.conclusion
            if not steps_left:
                break
            if reply.text:
                trial.note(said=reply.text)
            messages.append(_message_to_send_back(reply))
            # In the order given, so that the same reply always leaves the same state.
            for call in reply.calls:
                # The context says which trial's output a tool prints to.
                running = threads.submit(copy_context().run, _call_tool, call, tools)
                result = await asyncio.wrap_future(running)
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
        raise StepLimit(f"{options.model} gave no answer in {count(options.max_steps, 'step')} (max_steps)")

    return agent


def _first_messages(options: ChatFile, input: Json) -> list[Message]:
    system: list[Message] = [{"role": "system", "content": options.system}] if options.system else []
    if options.prompt:
        try:
            input = fill(options.prompt, {"input": input})
        except ValueError as error:
            raise UsageError(Problem(f"prompt: {error}", advice="Correct the agent's file.")) from None
    elif _is_list_of_messages(input):
        return [*system, *input]
    return [*system, {"role": "user", "content": as_text(input)}]


def _later_message(options: ChatFile, input: Json) -> Message:
    """A prompt may name fields of the case's input, which a later message need not have. It is then sent as it is."""
    with suppress(ValueError):
        input = fill(options.prompt, {"input": input}) if options.prompt else input
    return {"role": "user", "content": as_text(input)}


def _is_list_of_messages(input: Json) -> bool:
    if not input or not isinstance(input, list):
        return False
    return all(isinstance(each, dict) and "role" in each for each in input)


def _arguments(call: ToolCall) -> dict[str, Json] | None:
    """None if the model did not write a JSON object."""
    arguments = arguments_of(call.function.arguments or None)
    return arguments if isinstance(arguments, dict) else None


def _message_to_send_back(reply: Reply) -> Message:
    """The model's message, to send back. Some servers refuse a conversation that holds malformed arguments."""
    message = {name: value for name, value in reply.message.items() if value is not None}
    for sent, call in zip(message["tool_calls"], reply.calls, strict=True):
        if not _arguments(call):
            sent["function"]["arguments"] = "{}"
    return message


def _call_tool(call: ToolCall, tools: Any) -> str:
    """Call a tool. What goes wrong is told to the model, which may try again."""
    arguments = _arguments(call)
    # Malformed arguments go under a name that no tool takes, so that the record shows the bad call.
    given = {"<malformed>": call.function.arguments} if arguments is None else arguments
    try:
        result = tools[call.function.name](**given)
    except Unavailable:
        raise
    except Exception as error:
        reason = "the arguments are not a JSON object" if arguments is None else error
        return f"Error: {reason}"
    return as_text(plain(result))
