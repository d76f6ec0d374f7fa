"""Noticing model calls that are not read, so that a trial's other calls do not pass for all that it made."""

import functools
import re
from collections.abc import Callable, Iterable
from typing import Any

import msgspec

from ...core.values import Json
from ..apis.fields import object_at, objects_at
from ..apis.offered import tools_in
from .log import CallLog

_BESIDE_MESSAGES = ("model", "anthropic_version", "inferenceConfig", "generationConfig", "systemInstruction")
_MODEL_IN_PATH = re.compile(r"/(converse|invoke|chat/completions)\b|[gG]enerateContent")
_MODEL_METHOD = re.compile(r"GenerateContent|xai_api\.(Chat/.*Completion|Sample/)")
_WRITES_NOTHING = re.compile(r"count_?tokens|input_tokens|tokenize|/cachedContents|/embed", re.IGNORECASE)


def note_if_model_call(log: CallLog | None, path: str, body: object) -> None:
    """Tell the log of a request that no handler reads, if it asks a model to write. `body` is bytes, text or JSON."""
    if log is None or _WRITES_NOTHING.search(path):
        return
    fields = object_at(_decoded(body) if isinstance(body, bytes | str) else body)
    has_messages = any("role" in each or "parts" in each for each in _messages(fields))
    names_model = _MODEL_IN_PATH.search(path) or not fields.keys().isdisjoint(_BESIDE_MESSAGES)
    has_prompt = "model" in fields and ("prompt" in fields or ("input" in fields and "/responses" in path))
    if (has_messages and names_model) or has_prompt:
        log.note_unread(set(tools_in(fields)))


def watch_http_client(module: Any, find_log: Callable[[], CallLog | None]) -> None:
    """Patch `http.client`, on which urllib, `requests` and botocore are built."""
    send = module.HTTPConnection.send

    @functools.wraps(send)
    def watched_send(connection: Any, data: Any) -> Any:
        if isinstance(data, bytes):
            body = data
            if data.startswith(b"POST "):  # The body follows in this piece or in the next.
                head, _, body = data.partition(b"\r\n\r\n")
                connection._sealed_path = head.split(b" ", 2)[1].decode("latin-1")
            note_if_model_call(find_log(), getattr(connection, "_sealed_path", ""), body)
        return send(connection, data)

    module.HTTPConnection.send = watched_send


def watch_aiohttp(module: Any, find_log: Callable[[], CallLog | None]) -> None:
    """Patch `aiohttp.client`."""
    request = module.ClientSession._request

    @functools.wraps(request)
    async def watched_request(session: Any, method: str, str_or_url: Any, **options: Any) -> Any:
        note_if_model_call(find_log(), str(str_or_url), options.get("json") or options.get("data"))
        return await request(session, method, str_or_url, **options)

    module.ClientSession._request = watched_request


def watch_grpc(module: Any, find_log: Callable[[], CallLog | None]) -> None:
    """Patch `grpc._channel` or its async twin. A method's serializer is called with each request."""

    def watched(make_method: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(make_method)
        def make(channel: Any, method: str, request_serializer: Any = None, *positional: Any, **named: Any) -> Any:
            def serialize(request: Any) -> Any:
                if log := find_log():
                    log.note_unread(_names_in_message(getattr(request, "tools", ())))
                return request_serializer(request) if request_serializer else request

            serializer = serialize if _MODEL_METHOD.search(method) else request_serializer
            return make_method(channel, method, serializer, *positional, **named)

        return make

    for kind in ("unary_unary", "unary_stream"):
        setattr(module.Channel, kind, watched(getattr(module.Channel, kind)))


def watch_websockets(module: Any, find_log: Callable[[], CallLog | None]) -> None:
    """Patch `websockets.protocol`, through which the SDKs of OpenAI and Google hold their live sessions."""
    send = module.Protocol.send_text

    @functools.wraps(send)
    def watched_send(protocol: Any, data: bytes, *positional: Any, **named: Any) -> Any:
        if log := find_log():
            event = object_at(_decoded(bytes(data)))
            if event.get("type") in ("session.update", "response.create") or _is_of_live_session(event):
                parts = (event, *(object_at(event, name) for name in ("session", "response", "setup")))
                log.note_unread({name for part in parts for name in tools_in(part)})
        return send(protocol, data, *positional, **named)

    module.Protocol.send_text = watched_send


def _is_of_live_session(event: dict[str, Json]) -> bool:
    return "model" in object_at(event, "setup") or not event.keys().isdisjoint(("clientContent", "client_content"))


def _names_in_message(tools: Iterable[object]) -> set[str]:
    """Read from protobuf's text form, since each API has messages of its own."""
    texts = map(str, tools)
    return {name for text in texts for name in re.findall(r'\bname: "(.+)"', text) or re.findall(r"^\w+", text)}


def _messages(fields: Json) -> list[dict[str, Json]]:
    return objects_at(fields, "messages") + objects_at(fields, "contents")


def _decoded(body: bytes | str) -> Json:
    try:
        return msgspec.json.decode(body)
    except (ValueError, RecursionError):
        return None
