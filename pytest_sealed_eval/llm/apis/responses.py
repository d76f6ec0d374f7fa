"""OpenAI's Responses."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace
from typing_extensions import override

from ...core.values import Json, JsonPath
from .fields import (
    arguments_of,
    at,
    content_of,
    is_address,
    numbered_objects,
    object_at,
    objects_at,
    text_at,
)
from .limits import FETCHED_FILE, field_limits, hosted_tool_limit
from .openai_common import asked_model, model_reply
from .types import JsonObject, ModelApi, ModelReply, RequestedTool, SentResult, SharingLimit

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
_BUILT_IN_CALLS = ("computer_call", "local_shell_call", "shell_call", "apply_patch_call")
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
            if (text_at(item, "type") or "").endswith("_call_output"):
                yield SentResult(content_of(item.get("output")), text_at(item, "call_id"))
            elif call := _tool_call(item):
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
        calls = filter(None, map(_tool_call, items))
        complete = reply.get("status") in ("completed", "incomplete") and not reply.get("error")
        return model_reply(reply, ("input_tokens", "output_tokens"), text, calls, complete=complete)

    @override
    def read_stream(self, events: Sequence[Json]) -> ModelReply | None:
        response: JsonObject = {}
        items, pieces = [], []
        ended = failed = False
        for event in objects_at(list(events)):
            kind = event.get("type")
            if kind == "response.output_text.delta":
                pieces.append(text_at(event, "delta") or "")
            elif kind == "response.output_item.done":
                items.append(event.get("item"))
            elif kind == "error":
                failed = True
            elif "response" in event:
                response = object_at(event, "response")
                ended = kind in _ENDINGS
        # Some servers do not repeat the items in their last event.
        reply = self.read(response | {"output": response.get("output") or items}) if response else None
        if reply is None:
            return None
        return replace(reply, complete=reply.complete and ended and not failed, text=reply.text or "".join(pieces))


def _tool_call(item: JsonObject) -> RequestedTool | None:
    kind, name, call_id = item.get("type"), text_at(item, "name"), text_at(item, "call_id")
    if kind == "function_call" and name:
        return RequestedTool(name, arguments_of(item.get("arguments")), call_id)
    if kind == "custom_tool_call" and name:
        return RequestedTool(name, item.get("input"), call_id)
    if kind in _BUILT_IN_CALLS:
        action = item.get("action") or item.get("operation") or {"actions": item.get("actions")}
        return RequestedTool(str(kind).removesuffix("_call"), action, call_id)
    return None


def _is_reference(item: JsonObject) -> bool:
    if item.get("type") == "reasoning":
        return bool(item.get("id")) and not item.get("encrypted_content")
    return item.keys() <= {"id", "type"}
