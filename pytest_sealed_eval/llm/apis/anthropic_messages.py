"""Anthropic's Messages, also as Vertex AI serves it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace
from typing_extensions import override

from ...core.values import Json, JsonPath
from .fields import (
    arguments_of,
    at,
    content_of,
    count_at,
    kind_of,
    name_after,
    numbered_objects,
    object_at,
    objects_at,
    text_at,
)
from .limits import FETCHED_FILE, field_limits, hosted_tool_limit
from .openai_common import reported_cost
from .types import JsonObject, ModelApi, ModelReply, RequestedTool, SentResult, SharingLimit, TokenCounts

_FIELD_LIMITS = {
    "mcp_servers": hosted_tool_limit("MCP", only_reads=False),
    "container": SharingLimit("never", "it works in a container that the provider keeps"),
    "thread": SharingLimit("never", "it adds to a thread that the provider keeps"),
    "resumption": SharingLimit("never", "its reply may be resumed from the provider"),
}
_HARMLESS_TOOLS = ("custom", "bash_", "text_editor_", "computer_", "memory_", "tool_search_")
_READING_TOOLS = ("web_search_", "web_fetch_")
_COUNTED_APART = ("compaction", "advisor_message")
"""The iterations whose tokens the totals of `usage` leave out."""
_ID_FIELDS = {"tool_use": "id", "tool_result": "tool_use_id"}


class AnthropicMessagesApi(ModelApi):
    """See `ModelApi`."""

    @override
    def serves(self, path: str) -> bool:
        is_vertex = path.endswith((":rawPredict", ":streamRawPredict")) and "/publishers/anthropic/" in path
        return path.endswith("/messages") or (is_vertex and "/count-tokens:" not in path)

    @override
    def accepts(self, body: JsonObject) -> bool:
        # Mail and chat services have a /messages too.
        names_model = text_at(body, "model") or text_at(body, "anthropic_version")
        return bool(names_model) and isinstance(body.get("messages"), list)

    @override
    def model(self, path: str, body: JsonObject) -> str | None:
        return text_at(body, "model") or name_after("models", path)

    @override
    def tool_history(self, body: JsonObject) -> Iterator[RequestedTool | SentResult]:
        for block in _blocks(body):
            if block.get("type") == "tool_result":
                yield _result(block)
            elif (call := _tool_call(block)) and not call.hosted:
                yield call

    @override
    def id_paths(self, body: JsonObject) -> Iterator[JsonPath]:
        for index, message in numbered_objects(body, "messages"):
            for number, block in numbered_objects(message, "content"):
                if field := _ID_FIELDS.get(text_at(block, "type") or ""):
                    yield "messages", index, "content", number, field

    @override
    def sharing_limits(self, body: JsonObject) -> Iterator[SharingLimit]:
        yield from field_limits(body, _FIELD_LIMITS)
        for tool in objects_at(body, "tools"):
            kind = text_at(tool, "type") or "custom"
            if not kind.startswith(_HARMLESS_TOOLS):
                yield hosted_tool_limit(kind, only_reads=kind.startswith(_READING_TOOLS))
        if any(at(block, "source", "type") == "url" for block in _blocks(body)):
            yield FETCHED_FILE

    @override
    def read(self, reply: JsonObject) -> ModelReply | None:
        if reply.get("type") != "message":
            return None
        blocks = objects_at(reply, "content")
        usage = object_at(reply, "usage")
        return ModelReply(
            complete=bool(reply.get("stop_reason")),
            model=text_at(reply, "model"),
            text="".join(text_at(block, "text") or "" for block in blocks),
            tool_calls=tuple(filter(None, map(_tool_call, blocks))),
            tokens=_token_counts(usage),
            cost=reported_cost(usage),
            service_tier=text_at(usage, "service_tier"),
            speed=text_at(usage, "speed"),
            hosted_results=tuple(_result(block) for block in blocks if kind_of(block).endswith("_tool_result")),
        )

    @override
    def read_stream(self, events: Sequence[Json]) -> ModelReply | None:
        message: JsonObject = {}
        usage: JsonObject = {}
        blocks: dict[int | None, JsonObject] = {}
        pieces: defaultdict[int | None, list[str]] = defaultdict(list)
        ended = failed = False
        for event in objects_at(list(events)):
            match event.get("type"):
                case "content_block_delta":
                    piece = text_at(event, "delta", "text") or text_at(event, "delta", "partial_json")
                    pieces[count_at(event, "index")].append(piece or "")
                case "content_block_start":
                    blocks[count_at(event, "index")] = object_at(event, "content_block")
                case "message_start":
                    message = object_at(event, "message")
                    # The output has only begun, so its count would be far too low for a stream that is cut.
                    usage = object_at(message, "usage") | {"output_tokens": None}
                case "message_delta":
                    message = message | {"stop_reason": at(event, "delta", "stop_reason")}
                    usage |= {key: value for key, value in object_at(event, "usage").items() if value is not None}
                case "message_stop":
                    ended = True
                case "error":
                    failed = True
        streamed = [_filled(block, "".join(pieces[index])) for index, block in blocks.items()]
        reply = self.read(message | {"content": objects_at(message, "content") + streamed, "usage": usage})
        if reply is None:
            return None
        finished = reply.complete and not failed
        return replace(reply, complete=finished and ended, lacks_only_end=finished and not ended)


def _blocks(body: JsonObject) -> Iterator[JsonObject]:
    for message in objects_at(body, "messages"):
        yield from objects_at(message, "content")


def _filled(block: JsonObject, streamed: str) -> JsonObject:
    if block.get("type") == "text":
        return block | {"text": (text_at(block, "text") or "") + streamed}
    return block | {"input": arguments_of(streamed)} if streamed else block


def _tool_call(block: JsonObject) -> RequestedTool | None:
    if kind_of(block).endswith("tool_use") and (name := text_at(block, "name")):
        hosted, by_mcp = kind_of(block) != "tool_use", kind_of(block) == "mcp_tool_use"
        return RequestedTool(name, block.get("input") or {}, text_at(block, "id"), hosted, by_mcp)
    return None


def _result(block: JsonObject) -> SentResult:
    is_error = block.get("is_error") is True or kind_of(block.get("content")).endswith("_error")
    return SentResult(content_of(block.get("content")), text_at(block, "tool_use_id"), is_error=is_error)


def _token_counts(usage: JsonObject) -> TokenCounts:
    apart = [each for each in objects_at(usage, "iterations") if kind_of(each) in _COUNTED_APART]

    def total(*path: str) -> int | None:
        own = count_at(usage, *path)
        return None if own is None else own + sum(count_at(each, *path) or 0 for each in apart)

    uncached, received = total("input_tokens"), total("output_tokens")
    cached, written = total("cache_read_input_tokens"), total("cache_creation_input_tokens")
    sent = None if uncached is None else uncached + (cached or 0) + (written or 0)
    return TokenCounts(
        input=sent,
        output=received,
        total=None if sent is None or received is None else sent + received,
        cached=cached,
        cache_writes=written,
        hour_cache_writes=total("cache_creation", "ephemeral_1h_input_tokens"),
        thinking=count_at(usage, "output_tokens_details", "thinking_tokens"),
    )
