"""Google's generateContent, in the Gemini API and in Vertex AI."""

import re
from collections.abc import Iterator, Sequence

from typing_extensions import override

from ...core.values import Json, JsonPath
from .fields import at, count_at, name_after, numbered_objects, object_at, objects_at, text_at
from .limits import FETCHED_FILE, field_limits, hosted_tool_limit
from .types import JsonObject, ModelApi, ModelReply, RequestedTool, SentResult, SharingLimit, TokenCounts

# A request may spell each field in either way.
_CALLS = ("functionCall", "function_call")
_RESULTS = ("functionResponse", "function_response")
_FIELD_LIMITS = dict.fromkeys(
    ("cachedContent", "cached_content"), SharingLimit("within_run", "it uses a cache that the provider must still hold")
)
# Code runs in a sandbox that lasts for one request.
_HARMLESS_TOOLS = re.compile("function_?declarations|computer_?use|code_?execution", re.IGNORECASE)
_READING_TOOLS = re.compile("search|retrieval|url_?context|google_?maps", re.IGNORECASE)


class GeminiApi(ModelApi):
    """See `ModelApi`."""

    has_last_event = False

    @override
    def serves(self, path: str) -> bool:
        return path.endswith((":generateContent", ":streamGenerateContent"))

    @override
    def accepts(self, body: JsonObject) -> bool:
        return isinstance(body.get("contents"), list | dict)

    @override
    def model(self, path: str, body: JsonObject) -> str | None:
        return name_after("(?:models|tunedModels|endpoints)", path)

    @override
    def streams(self, path: str, body: JsonObject) -> bool:
        return path.endswith(":streamGenerateContent")

    @override
    def tool_history(self, body: JsonObject) -> Iterator[RequestedTool | SentResult]:
        for part in _parts(body):
            if call := _tool_call(part):
                yield call
            elif result := _either(part, _RESULTS):
                response = result.get("response")
                is_error = isinstance(response, dict) and response.keys() == {"error"}
                content = at(response, "error") if is_error else response
                yield SentResult(content, text_at(result, "id"), text_at(result, "name"), is_error=is_error)

    @override
    def id_paths(self, body: JsonObject) -> Iterator[JsonPath]:
        for index, content in numbered_objects(body, "contents"):
            for number, part in numbered_objects(content, "parts"):
                for field in part:
                    if field in _CALLS or field in _RESULTS:
                        yield "contents", index, "parts", number, field, "id"

    @override
    def sharing_limits(self, body: JsonObject) -> Iterator[SharingLimit]:
        yield from field_limits(body, _FIELD_LIMITS)
        for tool in objects_at(body, "tools") or [object_at(body, "tools")]:
            for kind, settings in tool.items():
                if settings is not None and not _HARMLESS_TOOLS.fullmatch(kind):
                    yield hosted_tool_limit(kind, only_reads=bool(_READING_TOOLS.search(kind)))
        if any(_either(part, ("fileData", "file_data")) for part in _parts(body)):
            yield FETCHED_FILE

    @override
    def read(self, reply: JsonObject) -> ModelReply | None:
        return self.read_stream([reply])

    @override
    def read_stream(self, events: Sequence[Json]) -> ModelReply | None:
        summary: JsonObject = {}
        parts: list[JsonObject] = []
        endings: dict[int, str | None] = {}
        for event in objects_at(list(events)):
            summary |= event
            for candidate in objects_at(event, "candidates"):
                index = count_at(candidate, "index") or 0
                endings[index] = text_at(candidate, "finishReason") or endings.get(index)
                if index == 0:
                    parts += objects_at(candidate, "content", "parts")
        if not endings and not text_at(summary, "promptFeedback", "blockReason"):
            return None
        return ModelReply(
            complete=all(endings.values()) and not summary.get("error"),
            model=text_at(summary, "modelVersion"),
            text="".join(text_at(part, "text") or "" for part in parts if not part.get("thought")),
            tool_calls=tuple(filter(None, map(_tool_call, parts))),
            tokens=_token_counts(object_at(summary, "usageMetadata")),
            service_tier=text_at(summary, "usageMetadata", "serviceTier"),
        )


def _parts(body: JsonObject) -> Iterator[JsonObject]:
    for content in objects_at(body, "contents"):
        yield from objects_at(content, "parts")


def _either(part: JsonObject, spellings: tuple[str, str]) -> JsonObject:
    found = part.get(spellings[0]) or part.get(spellings[1])
    return found if isinstance(found, dict) else {}


def _tool_call(part: JsonObject) -> RequestedTool | None:
    if (call := _either(part, _CALLS)) and (name := text_at(call, "name")):
        return RequestedTool(name, call.get("args") or {}, text_at(call, "id"))
    return None


def _token_counts(usage: JsonObject) -> TokenCounts:
    prompt, total = count_at(usage, "promptTokenCount"), count_at(usage, "totalTokenCount")
    if prompt is None:
        return TokenCounts(total=total)
    # A count of zero is left out.
    sent = prompt + (count_at(usage, "toolUsePromptTokenCount") or 0)
    visible = count_at(usage, "candidatesTokenCount") or 0
    thinking = max(count_at(usage, "thoughtsTokenCount") or 0, (total or 0) - sent - visible)
    return TokenCounts(
        input=sent,
        output=visible + thinking,
        total=sent + visible + thinking,
        cached=count_at(usage, "cachedContentTokenCount") or 0,
        thinking=thinking,
    )
