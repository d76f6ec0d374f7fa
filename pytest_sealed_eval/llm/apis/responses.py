"""OpenAI's Responses."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace
from typing_extensions import override

from ...core.values import Json, JsonPath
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
from .types import JsonObject, ModelApi, ModelReply, RequestedTool, SentResult, SharingLimit, TokenCounts

_FIELD_LIMITS = {
    "conversation": SharingLimit("never", "it adds to a conversation that the provider keeps"),
    "background": SharingLimit("never", "it runs in the background, and its reply is fetched later"),
    "previous_response_id": SharingLimit("within_run", "it continues a response that the provider must still hold"),
    "prompt": SharingLimit("within_run", "its prompt is kept by the provider, where it may change"),
}
_STORED_ITEM = SharingLimit("within_run", "it refers to an item that the provider must still hold")
_HARMLESS_TOOLS = (
    *("function", "custom", "namespace", "tool_search", "image_generation"),
    *("computer", "computer_use_preview", "local_shell", "apply_patch"),
)
_READING_TOOLS = ("web_search", "file_search", "x_search")
_AGENTS_CALLS = (
    *("function_call", "custom_tool_call"),
    *("computer_call", "local_shell_call", "shell_call", "apply_patch_call"),
)
"""A call of any other kind is the provider's to run, unless it says otherwise."""
_RESULT_FIELDS = ("output", "outputs", "results", "result", "tools")
_NO_ARGUMENTS = (
    *("type", "id", "call_id", "status", "error", "execution", "caller", "created_by", "agent"),
    *("container_id", "fingerprint", "arguments", *_RESULT_FIELDS),
)
_ENDINGS = ("response.completed", "response.incomplete")


class ResponsesApi(ModelApi):
    """See `ModelApi`."""

    @override
    def serves(self, path: str) -> bool:
        return path.endswith("/responses")

    @override
    def accepts(self, body: JsonObject) -> bool:
        if text_at(body, "prompt", "id") or text_at(body, "previous_response_id"):
            return True
        return bool(text_at(body, "model")) and not body.keys().isdisjoint(("input", "instructions", "conversation"))

    @override
    def model(self, path: str, body: JsonObject) -> str | None:
        return asked_model(path, body)

    @override
    def tool_history(self, body: JsonObject) -> Iterator[RequestedTool | SentResult]:
        for item in objects_at(body, "input"):
            if kind_of(item).endswith("_call_output") or (_is_output(item) and item.get("execution") == "client"):
                yield _result(item)
            elif (call := _tool_call(item)) and not call.hosted:
                yield call

    @override
    def id_paths(self, body: JsonObject) -> Iterator[JsonPath]:
        yield ("prompt_cache_key",)
        # An item's `id` names something that the provider holds. So does `call_id`, unless its call is here too.
        calls = {text_at(item, "call_id") for item in objects_at(body, "input") if "name" in item}
        for index, item in numbered_objects(body, "input"):
            if "call_id" in item and text_at(item, "call_id") in calls:
                yield "input", index, "call_id"

    @override
    def sharing_limits(self, body: JsonObject) -> Iterator[SharingLimit]:
        yield from field_limits(body, _FIELD_LIMITS)
        for tool in objects_at(body, "tools"):
            kind = text_at(tool, "type") or "function"
            is_local_shell = kind == "shell" and at(tool, "environment", "type") == "local"
            if kind not in _HARMLESS_TOOLS and not is_local_shell:
                yield hosted_tool_limit(kind, only_reads=kind.startswith(_READING_TOOLS))
        for item in objects_at(body, "input"):
            if _is_reference(item):
                yield _STORED_ITEM
            if any(is_address(part.get("image_url") or part.get("file_url")) for part in objects_at(item, "content")):
                yield FETCHED_FILE

    @override
    def read(self, reply: JsonObject) -> ModelReply | None:
        if not isinstance(reply.get("output"), list):
            return None
        items = objects_at(reply, "output")
        parts = [part for item in items if item.get("type") == "message" for part in objects_at(item, "content")]
        text = "".join(text_at(part, "text") or text_at(part, "refusal") or "" for part in parts)
        results = tuple(_result(item) for item in items if _is_output(item) or _has_own_result(item))
        answered = {result.id for result in results if result.id}
        asked = filter(None, map(_tool_call, items))
        calls = [replace(call, hosted=True) if call.id in answered else call for call in asked]
        complete = reply.get("status") in ("completed", "incomplete") and not reply.get("error")
        read = model_reply(reply, ("input_tokens", "output_tokens"), text, calls, complete=complete)
        if reply.get("status") in ("queued", "in_progress"):
            read = replace(read, is_pending=True, tokens=TokenCounts(), cost=None)
        return replace(read, hosted_results=results)

    @override
    def read_stream(self, events: Sequence[Json]) -> ModelReply | None:
        response: JsonObject = {}
        items, pieces = [], []
        under_way: dict[int | None, Json] = {}
        ended = failed = False
        for event in objects_at(list(events)):
            kind = event.get("type")
            if kind == "response.output_text.delta":
                pieces.append(text_at(event, "delta") or "")
            elif kind == "response.output_item.added":
                if (call := _tool_call(object_at(event, "item"))) and call.hosted:
                    under_way[count_at(event, "output_index")] = event["item"]
            elif kind == "response.output_item.done":
                under_way.pop(count_at(event, "output_index"), None)
                items.append(event.get("item"))
            elif kind == "error":
                failed = True
            elif "response" in event:
                response = object_at(event, "response")
                ended = kind in _ENDINGS
        # Some servers do not repeat the items in their last event.
        output = response.get("output") or [*items, *under_way.values()]
        reply = self.read(response | {"output": output}) if response else None
        if reply is None:
            return None
        return replace(
            reply,
            complete=reply.complete and ended and not failed,
            text=reply.text or "".join(pieces),
            is_pending=reply.is_pending and response.get("background") is True,
        )


def _tool_call(item: JsonObject) -> RequestedTool | None:
    kind, name = kind_of(item), text_at(item, "name")
    if not kind.endswith("_call") and kind not in ("mcp_approval_request", "program"):
        return None
    if kind in ("function_call", "mcp_call", "mcp_approval_request"):
        arguments = arguments_of(item.get("arguments"))
    elif kind == "custom_tool_call":
        arguments = item.get("input")
    else:
        name, arguments = kind.removesuffix("_call"), _built_in_arguments(item)
    is_agents = kind in _AGENTS_CALLS or item.get("execution") == "client"
    hosted = not is_agents or kind_of(item.get("environment")).startswith("container")
    return RequestedTool(name, arguments, _call_id(item), hosted, by_mcp=kind.startswith("mcp_")) if name else None


def _built_in_arguments(item: JsonObject) -> Json:
    if kind_of(item) in _AGENTS_CALLS:
        return item.get("action") or item.get("operation") or {"actions": item.get("actions")}
    fields = {key: value for key, value in item.items() if key not in _NO_ARGUMENTS and value is not None}
    written = arguments_of(item.get("arguments"))
    return object_at(item, "action") or fields | (written if isinstance(written, dict) else {"input": written})


def _call_id(item: JsonObject) -> str | None:
    """What a call has in common with its result, and with the request to approve it."""
    is_paired_by_call_id = kind_of(item).startswith(("function_call", "custom_tool_call", "tool_search"))
    own_id = None if is_paired_by_call_id else text_at(item, "approval_request_id") or text_at(item, "id")
    return text_at(item, "call_id") or own_id


def _is_output(item: JsonObject) -> bool:
    return kind_of(item).endswith("_output")


def _has_own_result(item: JsonObject) -> bool:
    if not kind_of(item).endswith("_call") or kind_of(item) in _AGENTS_CALLS:
        return False
    return item.get("status") == "failed" or any(item.get(field) is not None for field in ("error", *_RESULT_FIELDS))


def _result(item: JsonObject) -> SentResult:
    content = next((item[field] for field in _RESULT_FIELDS if item.get(field) is not None), None)
    if _is_output(item):
        return SentResult(content_of(content), _call_id(item))
    name = call.name if (call := _tool_call(item)) else None
    if item.get("error") or item.get("status") == "failed":
        return SentResult(item.get("error") or content or "failed", _call_id(item), name, is_error=True)
    # An image would take megabytes in each record.
    return SentResult(None if name == "image_generation" else content, _call_id(item), name)


def _is_reference(item: JsonObject) -> bool:
    if item.get("type") == "reasoning":
        return bool(item.get("id")) and not item.get("encrypted_content")
    return item.keys() <= {"id", "type"}
