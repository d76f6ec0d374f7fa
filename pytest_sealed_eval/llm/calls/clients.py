"""Putting the handler into the `send` of httpx and httpx2, which have the same interface."""

import datetime
import functools
import math
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import aclosing, closing, suppress
from typing import Any, NoReturn

from ..apis.table import api_at, read_request
from .call import Received, SeenCall
from .client_loops import remember_origins
from .client_settings import as_headers, auth_of
from .cookies import ServerCookies
from .handler import handle, run_blocking
from .log import CallLog, calls_of
from .other_requests import MODEL_EVENT, announce, other_request
from .own_code import why_unshared
from .paced_body import PacedBody
from .types import RawReply
from .unread import note_if_model_call

_ENCODING_HEADERS = ("content-encoding", "content-length", "transfer-encoding")


def patch_clients(library: Any, find_log: Callable[[], CallLog | None]) -> None:
    """From now on, a model call of any client of `library` goes through the handler, if `find_log` gives a log."""
    send, send_async = library.Client.send, library.AsyncClient.send
    # The library checks the type of a response's stream.
    body_type = type("WatchedBody", (_WatchedBody, library.SyncByteStream, library.AsyncByteStream), {})
    cookies = ServerCookies(library)
    remember_origins(library.AsyncClient, is_in_trial=find_log)

    @functools.wraps(send)
    def watched_send(client: Any, request: Any, *, stream: bool = False, **options: Any) -> Any:
        if (call := _begin_call(library, client, request, options, find_log, cookies)) is None:
            with other_request(client, request):
                return send(client, request, stream=stream, **options)
        start = functools.partial(send, client, request, stream=True, **options)
        with calls_of(None):  # A transport may itself use a client, which would count the call twice.
            response = run_blocking(handle(call, _SyncExchange(library, body_type, request, start, call)))
        if not stream:
            try:
                response.read()
            except BaseException:
                response.close()
                raise
        return response

    @functools.wraps(send_async)
    async def watched_send_async(client: Any, request: Any, *, stream: bool = False, **options: Any) -> Any:
        if (call := _begin_call(library, client, request, options, find_log, cookies)) is None:
            with other_request(client, request):
                return await send_async(client, request, stream=stream, **options)
        start = functools.partial(send_async, client, request, stream=True, **options)
        with calls_of(None):
            response = await handle(call, _AsyncExchange(library, body_type, request, start, call))
        if not stream:
            try:
                await response.aread()
            except BaseException:
                await response.aclose()
                raise
        return response

    library.Client.send, library.AsyncClient.send = watched_send, watched_send_async


def _begin_call(
    library: Any,
    client: Any,
    request: Any,
    options: dict[str, Any],
    find_log: Callable[[], CallLog | None],
    cookies: ServerCookies,
) -> SeenCall | None:
    """None for other traffic, and for a body that comes from an iterator, since reading that would use it up."""
    url = str(request.url)
    if api_at(request.method, url):
        announce(MODEL_EVENT, client, request)
    if request.method != "POST" or (log := find_log()) is None or not isinstance(request.stream, library.ByteStream):
        return None
    body = _decompressed(library, request.headers, request.read())
    if (model_request := read_request(request.method, url, body)) is None:
        note_if_model_call(log, request.url.path, body)
        return None
    headers = cookies.with_own(request.headers.multi_items())
    if not log.replies:
        return SeenCall(log, model_request, headers)
    unshared = why_unshared(client, request, auth_of(client, request, options))
    return SeenCall(log, model_request, [*headers, *as_headers(client, request, options)], unshared)


def _decompressed(library: Any, headers: Any, data: bytes) -> bytes:
    """As much as the library's own decoders can make of a body, which may be cut short."""
    if not (encoding := headers.get("content-encoding")):
        return data
    response = library.Response(200, headers={"content-encoding": encoding}, stream=library.ByteStream(data))
    decoded = bytearray()
    with suppress(library.DecodingError):
        for part in response.iter_bytes():
            decoded += part
    return bytes(decoded)


class _WatchedBody:
    """Stands in for a response's stream, and keeps a copy of what passes. What was read ahead is given out again."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self.chunks: list[bytes] = []
        self.error: Exception | None = None
        self.ended = False
        self.longest_pause = 0.0
        self._asked = 0.0
        self.on_end: Callable[[], None] = lambda: None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def __iter__(self) -> Iterator[bytes]:
        if self.ended:
            yield from self.chunks
            return
        try:
            self._asked = time.monotonic()
            for chunk in self._stream:
                yield self._kept(chunk)
                self._asked = time.monotonic()
            self.ended = True
        except Exception as error:
            self.error = error
            raise
        finally:
            self.on_end()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        if self.ended:
            for chunk in self.chunks:
                yield chunk
            return
        try:
            self._asked = time.monotonic()
            async for chunk in self._stream:
                yield self._kept(chunk)
                self._asked = time.monotonic()
            self.ended = True
        except Exception as error:
            self.error = error
            raise
        finally:
            self.on_end()

    def close(self) -> None:
        self.on_end()
        self._stream.close()

    async def aclose(self) -> None:
        self.on_end()
        await self._stream.aclose()

    def _kept(self, chunk: bytes) -> bytes:
        self.longest_pause = max(self.longest_pause, time.monotonic() - self._asked)
        self.chunks.append(chunk)
        return chunk


class _HttpxExchange:
    """What the sync and the async `Exchange` share. `start` sends the request, and returns once the headers are in."""

    def __init__(self, library: Any, body_type: type, request: Any, start: Callable[[], Any], call: SeenCall) -> None:
        self._library, self._body_type, self._request, self._start = library, body_type, request, start
        self._call = call
        self._response: Any = None
        self._body: _WatchedBody | None = None
        self._error: Exception | None = None

    async def send(self) -> Received | None:
        self._response = self._body = self._error = None
        try:
            response = self._response = await self._open()
            # Connecting has a limit of its own, and this client has shown that it waits as long as was needed.
            self._call.silence = min(time.monotonic() - self._call.sent, self.read_timeout())
            if not response.is_closed:  # A hook or a mock may have read it already.
                self._body = response.stream = self._body_type(response.stream)
                is_event_stream = "event-stream" in response.headers.get("content-type", "")
                if response.status_code == 200 and (self._call.request.streams or is_event_stream):
                    return None
                await self._read_ahead(response.stream)
        except Exception as error:
            self._error = error
            if isinstance(error, self._library.RequestError) and self._response is not None:
                error.request = self._request
        return self._received()

    def hand_over(self, call: SeenCall) -> Any:
        if self._error:
            raise self._error
        if self._body:
            call.so_far = self._received
            self._body.on_end = lambda: None if call.has_ended else call.end(self._received())
        return self._response

    def read_timeout(self) -> float:
        timeout = self._request.extensions.get("timeout", {}).get("read")
        return math.inf if timeout is None else float(timeout)

    def time_out(self) -> NoReturn:
        raise self._library.ReadTimeout("timed out", request=self._request)

    def respond(self, reply: RawReply, seconds: float = 0, longest_pause: float = 0) -> Any:
        is_too_slow = longest_pause > self.read_timeout() and not self._call.log.settings.silence_is_outage
        body = (
            PacedBody(reply.body, self.read_timeout(), self.time_out) if is_too_slow else PacedBody(reply.body, seconds)
        )
        stream = self._body_type(body)
        response = self._library.Response(reply.status, headers=reply.headers, stream=stream, request=self._request)
        response.elapsed = datetime.timedelta()
        return response

    def _received(self) -> Received:
        response, body = self._response, self._body
        if response is None:
            return Received(error=self._error)
        if body:
            data = _decompressed(self._library, response.headers, b"".join(body.chunks))
        else:
            data = getattr(response, "_content", b"")
        headers = [pair for pair in response.headers.multi_items() if pair[0] not in _ENCODING_HEADERS]
        raw = RawReply(response.status_code, headers, data)
        if not body:
            return Received(raw)
        longest_pause = min(body.longest_pause, self.read_timeout())  # This client has shown that it waits so long.
        return Received(raw, body.error, ended=body.ended, longest_pause=longest_pause)

    async def _open(self) -> Any:
        raise NotImplementedError

    async def _read_ahead(self, body: _WatchedBody) -> None:
        raise NotImplementedError


class _SyncExchange(_HttpxExchange):
    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def _open(self) -> Any:
        return self._start()

    async def _read_ahead(self, body: _WatchedBody) -> None:
        with closing(body):
            for _ in body:
                pass


class _AsyncExchange(_HttpxExchange):
    async def sleep(self, seconds: float) -> None:
        import anyio  # The library depends on it, and runs under trio too.

        await anyio.sleep(seconds)

    async def _open(self) -> Any:
        return await self._start()

    async def _read_ahead(self, body: _WatchedBody) -> None:
        async with aclosing(body):
            async for _ in body:
                pass
