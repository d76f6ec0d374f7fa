"""The events of a service's stream, and what is known about the common formats for them."""

import json
from collections.abc import Callable
from typing import Self

from ...core.dotted import get
from ...core.values import Frozen, Json
from ...llm.apis.events import ServerEvent
from ...llm.apis.gemini import GeminiApi
from ...llm.provider_reply import ProviderReply

_UNNAMED = "message"
_ERROR_KINDS = frozenset({"error", "abort", "RUN_ERROR", "response.failed"})


class StreamEvent(Frozen):
    """An event's `data` as text, and as JSON if it is that. `kinds` holds its name, and its `type` or `event` field."""

    data: str
    document: Json
    kinds: tuple[str, ...]

    @classmethod
    def read(cls, event: ServerEvent) -> Self:
        """The event with its data decoded."""
        try:
            # Unlike msgspec, it takes the half of a surrogate pair at which JavaScript may end a piece of text.
            document = json.loads(event.data)
        except (ValueError, RecursionError):
            document = None
        labels = (get(document, "type"), get(document, "event"), event.name)
        kinds = [label for label in labels if isinstance(label, str) and label != _UNNAMED]
        return cls(event.data, document, tuple(kinds) or (_UNNAMED,))

    def as_reply(self) -> ProviderReply | None:
        """The event for the table of failures. None if its kind is no error: a tool's result may hold one too."""
        stated = self.document if isinstance(self.document, dict) else {"message": self.data}
        if not _ERROR_KINDS.isdisjoint(self.kinds) or get(stated, "finishReason") == "error":
            error = get(stated, "error") or get(stated, "response.error") or stated
            return ProviderReply(200, body={"error": error or "no reason given"})
        return ProviderReply(200, body=self.document) if self.kinds == (_UNNAMED,) else None


class StreamFormat(Frozen):
    """A format, known by an event that fits `signs`. Its streams are whole only with an event that fits `ends`.

    An event fits a word that is its kind, or a path at which it has a value. The answer is at `text`, in events of
    `text_kinds` if any are listed, or is what `read_text` finds. A new value at `message_id` starts another message.
    """

    signs: tuple[str, ...]
    ends: tuple[str, ...]
    text: str
    text_kinds: tuple[str, ...] = ()
    message_id: str | None = None
    read_text: Callable[[Json], str | None] | None = None

    def is_sign(self, event: StreamEvent) -> bool:
        """Whether only a stream of this format has such an event."""
        return _fits(event, self.signs)

    def is_end(self, event: StreamEvent) -> bool:
        """Whether the event says that the answer is whole."""
        return _fits(event, self.ends)


def _fits(event: StreamEvent, words: tuple[str, ...]) -> bool:
    return any(word in event.kinds or ("." in word and get(event.document, word) is not None) for word in words)


def _gemini_text(document: Json) -> str | None:
    """An event may hold several parts, and thoughts are among them."""
    reply = GeminiApi().read_stream([document])
    return reply.text if reply else None


_AG_UI_TEXT = ("TEXT_MESSAGE_CONTENT", "TEXT_MESSAGE_CHUNK")

FORMATS = (
    # Chat Completions and Responses of OpenAI
    StreamFormat(("choices.0.delta",), ("choices.0.finish_reason",), "choices.0.delta.content"),
    StreamFormat(
        ("response.created", "response.output_text.delta"),
        ("response.completed", "response.incomplete"),
        "delta",
        ("response.output_text.delta",),
        "item_id",
    ),
    # Anthropic and Gemini
    StreamFormat(("content_block_start", "content_block_delta"), ("message_stop",), "delta.text", (), "message.id"),
    StreamFormat(
        ("candidates.0.content",),
        ("candidates.0.finishReason",),
        "candidates.0.content.parts.0.text",
        read_text=_gemini_text,
    ),
    # The Vercel AI SDK and AG-UI
    StreamFormat(
        ("start-step", "text-start", "text-delta", "reasoning-delta"), ("finish",), "delta", ("text-delta",), "id"
    ),
    StreamFormat(("RUN_STARTED", *_AG_UI_TEXT), ("RUN_FINISHED",), "delta", _AG_UI_TEXT, "messageId"),
)


def format_of(event: StreamEvent) -> StreamFormat | None:
    """The format that an event gives away, if any."""
    return next((each for each in FORMATS if each.is_sign(event)), None)


def reply_id(event: StreamEvent) -> str | None:
    """The id of the model's reply that an event names, in the formats of OpenAI, Anthropic and Gemini."""
    paths = ["response.id", "message.id", "responseId", *(["id"] if get(event.document, "choices") is not None else [])]
    return next((found for path in paths if isinstance(found := get(event.document, path), str)), None)


def is_of_reply(event: StreamEvent) -> bool:
    """Whether an event belongs to a model's reply. Anthropic gives the last usage in one that has no id."""
    return reply_id(event) is not None or "message_delta" in event.kinds
