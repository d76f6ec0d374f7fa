"""OpenAI's Chat Completions, as many other servers speak it too."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace
from typing_extensions import override

from ...core.values import Json, JsonPath, as_text
from .events import DONE
from .fields import (
    arguments_of,
    at,
    content_of,
    count_at,
    is_address,
    kind_of,
    numbered_objects,
    object_at,
    objects_at,
    text_at,
)
from .limits import FETCHED_FILE, field_limits, hosted_tool_limit
from .openai_common import asked_model, model_reply
from .types import JsonObject, ModelApi, ModelReply, RequestedTool, SentResult, SharingLimit, choices_differ

BROKEN_OFF = ("error", "network_error", "insufficient_system_resource", "abort", "aborted")
"""The values of `finish_reason` by which a provider says that it did not finish."""

_TOKEN_KEYS = ("prompt_tokens", "completion_tokens")
_FIELD_LIMITS = {
    field: hosted_tool_limit(field, only_reads=True)
    for field in ("web_search_options", "search_parameters", "data_sources", "plugins")
}


class ChatCompletionsApi(ModelApi):
    """See `ModelApi`."""

    @override
    def serves(self, path: str) -> bool:
        return path.endswith("/chat/completions")

    @override
    def accepts(self, body: JsonObject) -> bool:
        return isinstance(body.get("messages"), list)

    @override
    def model(self, path: str, body: JsonObject) -> str | None:
        return asked_model(path, body)

    @override
    def tool_history(self, body: JsonObject) -> Iterator[RequestedTool | SentResult]:
        for message in objects_at(body, "messages"):
            if message.get("role") in ("tool", "function"):
                content = content_of(message.get("content"))
                yield SentResult(content, text_at(message, "tool_call_id"), text_at(message, "name"))
            else:
                yield from _tool_calls(message)

    @override
    def id_paths(self, body: JsonObject) -> Iterator[JsonPath]:
        yield ("prompt_cache_key",)
        for index, message in numbered_objects(body, "messages"):
            if "tool_call_id" in message:
                yield "messages", index, "tool_call_id"
            for number, _ in numbered_objects(message, "tool_calls"):
                yield "messages", index, "tool_calls", number, "id"

    @override
    def sharing_limits(self, body: JsonObject) -> Iterator[SharingLimit]:
        yield from field_limits(body, _FIELD_LIMITS)
        for tool in objects_at(body, "tools"):
            if (kind := text_at(tool, "type")) not in (None, "function", "custom"):
                yield hosted_tool_limit(str(kind), only_reads=kind in ("web_search", "browser_search"))
        for message in objects_at(body, "messages"):
            if message.get("audio"):
                yield SharingLimit("within_run", "it refers to audio that the provider keeps for a while")
            if any(is_address(at(part, "image_url", "url")) for part in objects_at(message, "content")):
                yield FETCHED_FILE

    @override
    def read(self, reply: JsonObject) -> ModelReply | None:
        choices = objects_at(reply, "choices")
        if not (message := object_at(choices, 0, "message")):
            return None
        complete = not _has_failed(reply, choices)
        read = model_reply(reply, _TOKEN_KEYS, _text(message), _tool_calls(message), complete=complete)
        differ = choices_differ(_tool_calls(object_at(choice, "message")) for choice in choices)
        return _with_hosted_calls(replace(read, choices_differ=differ), [message])

    @override
    def read_stream(self, events: Sequence[Json]) -> ModelReply | None:
        summary: JsonObject = {}
        choices: list[JsonObject] = []
        for event in events:
            if isinstance(event, dict):
                summary |= {key: value for key, value in event.items() if value}
                choices += objects_at(event, "choices")
        if not choices:
            return None
        deltas: list[JsonObject] = []
        by_choice = {0: deltas}
        for choice in choices:
            by_choice.setdefault(count_at(choice, "index") or 0, []).append(object_at(choice, "delta"))
        stopped = [choice for choice in choices if choice.get("finish_reason")]
        summary.setdefault("usage", at(summary, "x_groq", "usage"))
        text = "".join(map(_text, deltas))
        failed = _has_failed(summary, choices)
        complete = bool(stopped) and events[-1] == DONE and not failed
        read = model_reply(summary, _TOKEN_KEYS, text, _streamed_calls(deltas), complete=complete)
        lacks_only_end = not (complete or failed) and any(not choice.get("index") for choice in stopped)
        differ = choices_differ(map(_streamed_calls, by_choice.values()))
        return _with_hosted_calls(replace(read, lacks_only_end=lacks_only_end, choices_differ=differ), deltas)


def _with_hosted_calls(reply: ModelReply, deltas: Sequence[JsonObject]) -> ModelReply:
    """Groq lists the tools that it ran, in a stream again with their output. OpenAI's search shows in citations."""
    executed: dict[str, JsonObject] = {}
    for delta in deltas:
        for number, tool in numbered_objects(delta, "executed_tools"):
            key = str(tool.get("index", number))
            executed[key] = executed.get(key, {}) | {field: value for field, value in tool.items() if value}
    notes = [note for delta in deltas for note in objects_at(delta, "annotations")]
    if not executed and (cited := [note["url_citation"] for note in notes if "url_citation" in note]):
        executed["0"] = {"type": "web_search", "output": cited}
    calls = [
        RequestedTool(text_at(tool, "name") or kind_of(tool), arguments_of(tool.get("arguments")), key, hosted=True)
        for key, tool in executed.items()
    ]
    results = tuple(SentResult(tool.get("output"), key) for key, tool in executed.items())
    return replace(reply, tool_calls=(*calls, *reply.tool_calls), hosted_results=results)


def _has_failed(summary: JsonObject, choices: Sequence[JsonObject]) -> bool:
    return bool(summary.get("error")) or any(
        choice.get("error") or choice.get("finish_reason") in BROKEN_OFF for choice in choices
    )


def _text(message: JsonObject) -> str:
    content = message.get("content") or message.get("refusal")
    if isinstance(content, str):
        return content
    return "".join(text_at(part, "text") or "" for part in objects_at(content))


def _written_calls(message: JsonObject) -> list[JsonObject]:
    """The tool calls of a message or a delta, with the older `function_call` in the same form."""
    if function := message.get("function_call"):
        return [{"function": function}]
    return objects_at(message, "tool_calls") if "tool_calls" in message else []


def _tool_calls(message: JsonObject) -> Iterator[RequestedTool]:
    for call in _written_calls(message):
        if name := text_at(call, "function", "name"):
            yield RequestedTool(name, arguments_of(at(call, "function", "arguments")), text_at(call, "id"))
        elif name := text_at(call, "custom", "name"):
            yield RequestedTool(name, at(call, "custom", "input"), text_at(call, "id"))


def _streamed_calls(deltas: Sequence[JsonObject]) -> Iterator[RequestedTool]:
    calls: list[list[JsonObject]] = []
    latest: dict[int | None, list[JsonObject]] = {}
    for delta in deltas:
        for piece in _written_calls(delta):
            index = count_at(piece, "index")
            if index not in latest or _starts_another(piece, latest[index][0]):
                latest[index] = []
                calls.append(latest[index])
            latest[index].append(piece)
    for pieces in calls:
        kind, field = ("custom", "input") if pieces[0].get("custom") else ("function", "arguments")
        name = next(filter(None, (text_at(piece, kind, "name") for piece in pieces)), None)
        written = "".join(as_text(at(piece, kind, field) or "") for piece in pieces)
        for call in _tool_calls({"tool_calls": [{kind: {"name": name, field: written}}]}):
            yield replace(call, id=text_at(pieces[0], "id"))


def _starts_another(piece: JsonObject, first: JsonObject) -> bool:
    """Some servers give all calls one index, or none. Others repeat the id and the name in every piece."""
    if not text_at(piece, "function", "name"):
        return False
    if call_id := text_at(piece, "id"):
        return call_id != first.get("id")
    return piece.get("index") is None
