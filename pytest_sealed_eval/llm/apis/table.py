"""The APIs that are understood, and the reading of a call's bytes. What cannot be read gives None."""

import json
import re
from collections.abc import Mapping
from types import MappingProxyType
from urllib.parse import unquote, urlsplit

import msgspec
from msgspec.structs import replace

from ...core.values import Json, plain
from .anthropic_messages import AnthropicMessagesApi
from .chat_completions import ChatCompletionsApi
from .embeddings import EmbeddingsApi
from .events import DONE, EventParser
from .gemini import GeminiApi
from .responses import ResponsesApi
from .types import ModelApi, ModelReply, ModelRequest

APIS: Mapping[str, ModelApi] = MappingProxyType(
    {
        "chat": ChatCompletionsApi(),
        "responses": ResponsesApi(),
        "anthropic": AnthropicMessagesApi(),
        "gemini": GeminiApi(),
        "embeddings": EmbeddingsApi(),
    }
)

_JSON_START = re.compile(rb"\s*[{\[]")


def api_at(method: str, url: str) -> str | None:
    """The API that a request may be a call of. It needs no body, so other traffic can be let through unread."""
    if method.upper() != "POST":
        return None
    path = _path(url)
    return next((name for name, api in APIS.items() if api.serves(path)), None)


def read_request(method: str, url: str, body: bytes) -> ModelRequest | None:
    """The request, if it is a call to a model."""
    if (name := api_at(method, url)) is None:
        return None
    try:
        fields = msgspec.json.decode(body)
    except (ValueError, RecursionError):
        return None
    api, path = APIS[name], _path(url)
    if not isinstance(fields, dict) or not api.accepts(fields):
        return None
    return ModelRequest(name, url, api.model(path, fields), api.streams(path, fields), fields)


def read_reply(request: ModelRequest, status: int, body: bytes) -> ModelReply | None:
    """The reply, from all the bytes that arrived, decompressed. None for an error, or for anything else."""
    if status != 200:
        return None
    api = APIS[request.api]
    # A server may ignore `stream`, and Gemini streams one JSON list unless it is asked for events.
    if not _JSON_START.match(body):
        return _read_events(api, body)
    match _decode(body):
        case dict(whole):
            return api.read(whole)
        case list(chunks):
            return api.read_stream(chunks)
    return None


def _read_events(api: ModelApi, body: bytes) -> ModelReply | None:
    parser = EventParser()
    events = parser.feed(body, final=True)
    values = [DONE if event.data == DONE else _decode(event.data) for event in events if event.data]
    reply = api.read_stream(values)
    if reply and (None in values or any(event.name == "error" for event in events)):
        return replace(reply, complete=False, lacks_only_end=False)
    if reply and parser.is_within_event:
        return replace(reply, complete=False, lacks_only_end=reply.is_finished)
    return reply


def _path(url: str) -> str:
    try:
        return unquote(urlsplit(url).path).rstrip("/")
    except ValueError:
        return ""


def _decode(data: bytes | str) -> Json:
    try:
        return msgspec.json.decode(data)
    except (ValueError, RecursionError):
        pass
    try:
        # A model that is stopped within a character writes half a surrogate pair, which msgspec refuses.
        return plain(json.loads(data))
    except (ValueError, RecursionError):
        return None
