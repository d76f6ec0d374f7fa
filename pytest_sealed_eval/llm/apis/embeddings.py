"""Embeddings, in OpenAI's form and in Google's."""

from collections.abc import Iterator, Sequence

from typing_extensions import override

from ...core.values import Json, JsonPath
from .fields import at, count_at, name_after, object_at, objects_at, text_at
from .openai_common import asked_model, reported_cost
from .types import JsonObject, ModelApi, ModelReply, RequestedTool, SentResult, SharingLimit, TokenCounts

_VECTOR_PATHS: tuple[JsonPath, ...] = (
    ("data", 0, "embedding"),
    ("embedding", "values"),
    ("embeddings", 0, "values"),
    ("predictions", 0, "embeddings"),
)


class EmbeddingsApi(ModelApi):
    """See `ModelApi`. Gemini's `batchEmbedContents` is a call like any other: it answers at once."""

    only_embeds = True

    @override
    def serves(self, path: str) -> bool:
        if path.endswith(":predict"):
            return "embedding" in (name_after("publishers/google/models", path) or "")
        return path.endswith(("/embeddings", ":embedContent", ":batchEmbedContents"))

    @override
    def accepts(self, body: JsonObject) -> bool:
        has_requests = at(body, "requests", 0, "content") or at(body, "instances", 0)
        return isinstance(body.get("input"), str | list) or bool(at(body, "content", "parts") or has_requests)

    @override
    def model(self, path: str, body: JsonObject) -> str | None:
        if path.endswith("/embeddings"):
            return asked_model(path, body)
        return name_after("models", path)

    @override
    def streams(self, path: str, body: JsonObject) -> bool:
        return False

    @override
    def tool_history(self, body: JsonObject) -> Iterator[RequestedTool | SentResult]:
        return iter(())

    @override
    def id_paths(self, body: JsonObject) -> Iterator[JsonPath]:
        return iter(())

    @override
    def sharing_limits(self, body: JsonObject) -> Iterator[SharingLimit]:
        return iter(())

    @override
    def read(self, reply: JsonObject) -> ModelReply | None:
        if not any(at(reply, *path) for path in _VECTOR_PATHS):
            return None
        sent = _input_tokens(reply)
        tokens = TokenCounts(input=sent, output=0, total=sent)
        return ModelReply(True, text_at(reply, "model"), tokens=tokens, cost=reported_cost(object_at(reply, "usage")))

    @override
    def read_stream(self, events: Sequence[Json]) -> ModelReply | None:
        return None


def _input_tokens(reply: JsonObject) -> int | None:
    predictions = objects_at(reply, "predictions")
    return (
        count_at(reply, "usage", "prompt_tokens")
        or count_at(reply, "usage", "total_tokens")
        or count_at(reply, "usageMetadata", "promptTokenCount")
        or sum(count_at(each, "embeddings", "statistics", "token_count") or 0 for each in predictions)
        or None
    )
