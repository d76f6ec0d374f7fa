"""Posting a request to an agent's service."""

import re
import ssl
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from functools import lru_cache
from itertools import chain
from typing import Any
from urllib.request import getproxies, proxy_bypass

import httpx2

from ...core.errors import NoAnswer, Problem, Unavailable, UsageError
from ...core.network import CONNECT_SECONDS, LOOPBACK
from ...core.text import shorten
from ...llm.failures import Blame, Callee, find_row
from ...llm.provider_reply import ProviderReply
from ...llm.raised import reply_behind
from ..types import MAX_REPLY, TOO_LONG
from .exchange import AgentReply, UsagePaths
from .http_stream import StreamOptions, StreamReader, missing_path, read_events

_MOST_REQUESTS = 5
_EVENT_START = re.compile(rb"(\xef\xbb\xbf)?\s*(data|event|id|retry|):")
_HEADERS = {"User-Agent": "pytest-sealed-eval", "Accept-Encoding": "identity", "Connection": "close"}


def parse_address(text: str) -> httpx2.URL:
    """The URL in `text`. Raises `UsageError` unless it is an HTTP address."""
    if url := _http_url(text):
        return url
    raise UsageError(Problem(f"{text!r} is not an HTTP address", advice="Write it like http://127.0.0.1:8000/agent."))


def _http_url(text: str) -> httpx2.URL | None:
    with suppress(httpx2.InvalidURL, UnicodeError):
        url = httpx2.URL(text)
        has_host = url.host and "%20" not in url.host
        has_valid_port = url.port is None or 0 < url.port < 2**16
        if url.scheme in ("http", "https") and has_host and has_valid_port:
            return url
    return None


class ServiceClient:
    """Opens a connection for each request, so that no POST is lost on a stale one or sent twice.

    It uses transports and no `httpx2.Client`, which would carry one trial's cookies into the next.
    """

    def __init__(self, stream: StreamOptions | None, usage_paths: UsagePaths) -> None:
        self._stream, self._usage_paths = stream, usage_paths
        self._transports: dict[tuple[str, str], httpx2.HTTPTransport] = {}
        self._parse_address = lru_cache(maxsize=1)(parse_address)

    def post(self, address: str, body: bytes, headers: Mapping[str, str]) -> AgentReply:
        """The reply's decompressed body, or its stream's answer. Only a 307 or 308 within the origin is followed.

        Raises `Unavailable` for an outage, `NoAnswer` when the agent failed, and `UsageError` for a mistake in the
        set-up.
        """
        url = self._parse_address(address)
        for _ in range(_MOST_REQUESTS):
            with closing(self._send(url, body, headers)) as response:
                if not 300 <= response.status_code < 400:
                    return self._read(response)
                url = _redirect_target(url, response)
        raise UsageError(Problem("the service redirects in a circle", advice="Give the agent's final address."))

    def _read(self, response: httpx2.Response) -> AgentReply:
        if not response.is_success:
            raise _explain(response)
        content_type = response.headers.get("Content-Type", "").lower()
        chunks = response.iter_bytes()
        try:
            if self._stream and "json" not in content_type:
                shows_cuts = "Content-Length" in response.headers or "Transfer-Encoding" in response.headers
                return StreamReader(self._stream, self._usage_paths).read(read_events(chunks), shows_cuts)
            start = next(chunks, b"")
            # Some services give this type to a stream of bare text, which is a reply like any other.
            if "text/event-stream" in content_type and _EVENT_START.match(start):
                raise missing_path(read_events(chain([start], chunks)))
            body = _first_bytes(chain([start], chunks), MAX_REPLY + 1)
        except httpx2.RequestError as error:
            raise _broke_off(error) from None
        if len(body) > MAX_REPLY:
            raise NoAnswer(TOO_LONG)
        return body

    def _send(self, url: httpx2.URL, body: bytes, headers: Mapping[str, str]) -> httpx2.Response:
        transport, connection = self._transport(url), _ConnectionState()
        extensions = {"timeout": connection.timeouts, "trace": connection.on_event}
        try:
            request = httpx2.Request("POST", url, headers=_encoded(headers), content=body, extensions=extensions)
            return transport.handle_request(request)
        except (httpx2.LocalProtocolError, UnicodeError):
            advice = "Check `headers`, and the variables that they name, for line breaks and other odd characters."
            raise UsageError(Problem("the agent's headers cannot be sent", advice=advice)) from None
        except httpx2.TransportError as error:
            raise (_broke_off(error) if connection.is_open else _not_connected(url, error)) from None

    def _transport(self, url: httpx2.URL) -> httpx2.HTTPTransport:
        key = url.scheme, url.netloc.decode()
        if key not in self._transports:
            # Reading the trusted authorities takes longer than many trials, and plain HTTP needs none.
            context = httpx2.create_ssl_context() if url.scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            limits = httpx2.Limits(max_keepalive_connections=0)
            self._transports[key] = httpx2.HTTPTransport(verify=context, proxy=_proxy(url), limits=limits)
        return self._transports[key]


class _ConnectionState:
    """Limits the time until the POST can start, a proxy's tunnel included. Then only the suite's time-out counts."""

    def __init__(self) -> None:
        self.is_open = False
        self.timeouts: dict[str, float] = dict.fromkeys(("connect", "read", "write"), CONNECT_SECONDS)

    def on_event(self, event: str, details: Mapping[str, Any]) -> None:
        if event == "http11.send_request_headers.started" and details["request"].method == b"POST":
            self.is_open = True
            self.timeouts.clear()


def _proxy(url: httpx2.URL) -> httpx2.URL | None:
    named = getproxies().get(url.scheme)
    if not named or url.host in LOOPBACK or proxy_bypass(url.netloc.decode()):
        return None
    if proxy := _http_url(named if "://" in named else f"http://{named}"):
        return proxy
    # The value is left out, since it may hold a password.
    message = f"{url.scheme.upper()}_PROXY is not an HTTP address"
    raise UsageError(Problem(message, advice="Name an HTTP proxy, or list the agent's host in NO_PROXY."))


def _encoded(headers: Mapping[str, str]) -> list[tuple[bytes, bytes]]:
    """The standard headers and `headers`. Of those whose names differ only in letter case, the last is sent."""
    by_name = {name.title(): value for name, value in (*_HEADERS.items(), *headers.items())}
    return [(name.encode("ascii"), value.strip(" \t").encode("latin-1")) for name, value in by_name.items()]


def _redirect_target(url: httpx2.URL, response: httpx2.Response) -> httpx2.URL:
    location = response.headers.get("Location", "")
    with suppress(httpx2.InvalidURL, ValueError):
        target = url.join(location)
        if response.status_code in (307, 308) and (target.scheme, target.netloc) == (url.scheme, url.netloc):
            return target
    advice = "Give the final address. Only 307 and 308 within one origin are followed, to keep credentials there."
    raise UsageError(Problem(f"the service redirects (HTTP {response.status_code}) to {location}", advice=advice))


def _first_bytes(chunks: Iterable[bytes], most: int) -> bytes:
    """The start of the decompressed body. The rest is neither read nor decompressed."""
    body = bytearray()
    for chunk in chunks:
        body += chunk
        if len(body) >= most:
            break
    return bytes(body[:most])


def _explain(response: httpx2.Response) -> Exception:
    data = b""
    with suppress(httpx2.RequestError):
        data = _first_bytes(response.iter_bytes(), 2000)
    excerpt = " ".join(shorten(data.decode(errors="replace"), 300).split())
    message = f"HTTP {response.status_code} {excerpt}".strip()
    reply = ProviderReply.parse(response.status_code, response.headers, data)
    row = find_row(reply, Callee.SERVICE)
    if row is None or row.blame is Blame.AGENT:
        return NoAnswer(message)
    return row.exception(f"the service replied {message}" if row.blame is Blame.SET_UP else message, reply)


def _broke_off(error: Exception) -> NoAnswer:
    return NoAnswer(f"the service broke off without a whole reply: {error}")


def _not_connected(url: httpx2.URL, error: BaseException) -> Exception:
    cause: BaseException | None = error
    while cause is not None and not isinstance(cause, ssl.SSLError):
        cause = cause.__context__
    if cause is not None and not isinstance(cause, ssl.SSLEOFError):
        advice = "Check that it speaks HTTPS. To trust a private authority, set SSL_CERT_FILE."
        return UsageError(Problem(f"no secure connection to {url.host}: {cause}", advice=advice))
    message, reply = f"no connection to {url.netloc.decode()}: {error}", reply_behind(error)
    row = find_row(reply, Callee.SERVICE)
    # The agent has not been asked yet, so the failure cannot be its own.
    return row.exception(message, reply) if row and row.blame is Blame.SET_UP else Unavailable(message)
