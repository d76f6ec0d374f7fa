"""Google's generateContent, in the Gemini API and in Vertex AI."""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace
from typing_extensions import override

from ...core.values import Json, JsonPath
from .fields import at, count_at, name_after, numbered_objects, object_at, objects_at, text_at
from .limits import FETCHED_FILE, field_limits, hosted_tool_limit
from .types import (
    JsonObject,
    ModelApi,
    ModelReply,
    RequestedTool,
    SentResult,
    SharingLimit,
    TokenCounts,
    choices_differ,
)

# A request may spell each field in either way.
_CALLS = ("functionCall", "function_call")
_RESULTS = ("functionResponse", "function_response")
_FIELD_LIMITS = dict.fromkeys(
    ("cachedContent", "cached_content"), SharingLimit("within_run", "it uses a cache that the provider must still hold")
)
# Code runs in a sandbox that lasts for one request.
_HARMLESS_TOOLS = re.compile("function_?declarations|computer_?use|code_?execution", re.IGNORECASE)
_READING_TOOLS = re.compile("search|retrieval|url_?context|google_?maps", re.IGNORECASE)
_HOSTED_NAMES = {"GOOGLE_SEARCH_WEB": "google_search", "GOOGLE_SEARCH_IMAGE": "google_search"}
_DEEPEST = 100
_PATH_STEP = re.compile(r"""\[(\d{1,9})\]|\[["']([^"']*)["']\]|\.([^.\[]+)""")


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
        by_candidate = {0: parts}
        first: JsonObject = {}
        endings: dict[int, str | None] = {}
        for event in objects_at(list(events)):
            summary |= event
            for position, candidate in enumerate(objects_at(event, "candidates")):
                index = count_at(candidate, "index") or (0 if "index" in candidate else position)
                by_candidate.setdefault(index, []).extend(objects_at(candidate, "content", "parts"))
                endings[index] = text_at(candidate, "finishReason") or endings.get(index)
                if index == 0:
                    first |= {key: value for key, value in candidate.items() if value}
        if not endings and not text_at(summary, "promptFeedback", "blockReason"):
            return None
        calls = list(_calls(parts))
        grounding = [call for call in _grounding_calls(first) if all(call.name != each.name for each in calls)]
        return ModelReply(
            complete=all(endings.values()) and not summary.get("error"),
            model=text_at(summary, "modelVersion"),
            text="".join(text_at(part, "text") or "" for part in parts if not part.get("thought")),
            tool_calls=(*grounding, *calls),
            tokens=_token_counts(object_at(summary, "usageMetadata")),
            service_tier=text_at(summary, "usageMetadata", "serviceTier"),
            hosted_results=tuple(_hosted_results(parts)),
            choices_differ=choices_differ(map(_calls, by_candidate.values())),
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


def _calls(parts: Sequence[JsonObject]) -> Iterator[RequestedTool]:
    for index, part in enumerate(parts):
        if call := _tool_call(part):
            yield replace(call, arguments=_joined_arguments(call.arguments, parts[index:]))
        elif code := object_at(part, "executableCode"):
            arguments = {key: value for key, value in code.items() if key != "id"}
            yield RequestedTool("code_execution", arguments, text_at(code, "id"), hosted=True)
        elif hosted := object_at(part, "toolCall"):
            kind = text_at(hosted, "toolType") or "tool"
            name = _HOSTED_NAMES.get(kind) or text_at(hosted, "toolName") or kind.lower()
            yield RequestedTool(name, hosted.get("args") or {}, text_at(hosted, "id"), hosted=True)


def _joined_arguments(arguments: Json, parts: Sequence[JsonObject]) -> Json:
    """Vertex AI can stream them a value at a time, from the part that names the call on."""
    for call in filter(None, (_either(part, _CALLS) for part in parts)):
        for piece in objects_at(call, "partialArgs"):
            steps = _PATH_STEP.findall(text_at(piece, "jsonPath") or "")[:_DEEPEST]
            path = [int(index) if index else quoted or key for index, quoted, key in steps]
            value = piece.get("stringValue", piece.get("numberValue", piece.get("boolValue")))
            if isinstance(value, str):
                value = (text_at(arguments, *path) or "") + value
            arguments = _with_value(arguments, path, value)
        if not call.get("willContinue"):
            break
    return arguments


def _with_value(holder: Json, path: Sequence[str | int], value: Json) -> Json:
    if not path:
        return value
    step, inner = path[0], _with_value(at(holder, path[0]), path[1:], value)
    if isinstance(step, str):
        return object_at(holder) | {step: inner}
    items = holder if isinstance(holder, list) else []
    return [*items[:step], inner, *items[step + 1 :]]


def _grounding_calls(candidate: JsonObject) -> Iterator[RequestedTool]:
    """Unless the request asks for these calls as parts, only the candidate's metadata shows them."""
    grounding = object_at(candidate, "groundingMetadata")
    chunks = objects_at(grounding, "groundingChunks")
    sources = {kind for chunk in chunks for kind in chunk}
    if queries := grounding.get("webSearchQueries") or grounding.get("imageSearchQueries"):
        yield RequestedTool("google_search", {"queries": queries}, hosted=True)
    if urls := [each.get("retrievedUrl") for each in objects_at(candidate, "urlContextMetadata", "urlMetadata")]:
        yield RequestedTool("url_context", {"urls": urls}, hosted=True)
    if "maps" in sources:
        yield RequestedTool("google_maps", {}, hosted=True)
    if queries := grounding.get("retrievalQueries"):
        yield RequestedTool("retrieval", {"queries": queries}, hosted=True)
    elif "retrievedContext" in sources:
        is_file_search = any(at(chunk, "retrievedContext", "fileSearchStore") for chunk in chunks)
        yield RequestedTool("file_search" if is_file_search else "retrieval", {}, hosted=True)


def _hosted_results(parts: Sequence[JsonObject]) -> Iterator[SentResult]:
    for part in parts:
        if result := object_at(part, "codeExecutionResult"):
            failed = result.get("outcome") in ("OUTCOME_FAILED", "OUTCOME_DEADLINE_EXCEEDED")
            content = result.get("output") or (result["outcome"] if failed else None)
            yield SentResult(content, text_at(result, "id"), "code_execution", is_error=failed)
        elif result := object_at(part, "toolResponse"):
            yield SentResult(result.get("response"), text_at(result, "id"))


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
