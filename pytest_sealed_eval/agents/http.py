"""An agent behind an HTTP address."""

import re
import ssl
import string
import urllib.request
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from urllib.parse import quote, urljoin, urlsplit

from ..core.errors import NoAnswer, Problem, Unavailable, UsageError
from ..core.text import shorten
from ..core.values import Json, as_text
from ..llm.failures import AWAY_STATUSES, retry_after
from . import exchange
from .exchange import MAX_REPLY, TOO_LONG
from .types import Agent, AgentFunction

CONNECT_SECONDS = 5
_NOT_THE_AGENT = (401, 403, 404, 405, 407)
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def describe(url: str) -> Agent:
    return from_options(url, {"url": url})


def from_options(spec: str, options: Mapping[str, Json], file: str = "") -> Agent:
    exchange.check_options(options, file)
    if re.match(r"\w+://[^/?#]*@", options["url"]):
        advice = 'Send them from an agent file, as in `headers: {Authorization: "Basic ${AGENT_LOGIN}"}`.'
        raise UsageError(Problem("the agent's address holds a user name or password", file, advice=advice))
    return Agent(spec, f"{__name__}:load", dict(options), secrets=exchange.secret_variables(options))


def load(options: Json) -> AgentFunction:
    exchange.require_variables(options)
    _checked(exchange.fill_text(options["url"], dict.fromkeys(exchange.NAMES)))
    handler = _Handler()
    direct, proxied = urllib.request.OpenerDirector(), urllib.request.OpenerDirector()
    direct.add_handler(handler)
    proxied.add_handler(handler)
    proxied.add_handler(urllib.request.ProxyHandler())

    def send(body: Json, values: Mapping[str, Json]) -> bytes:
        kind = "text/plain; charset=utf-8" if isinstance(body, str) else "application/json"
        headers = {name: exchange.fill_text(value, values) for name, value in options.get("headers", {}).items()}
        headers = {"Content-Type": kind, "User-Agent": "pytest-sealed-eval", **headers}
        url = _checked(exchange.fill_text(options["url"], values))
        opener = direct if urlsplit(url).hostname in _LOOPBACK else proxied
        try:
            return _post(opener, url, as_text(body).encode(), headers)
        except (OSError, HTTPException) as error:
            raise NoAnswer(f"the service broke off without a whole reply: {error}") from None
        except ValueError:
            advice = "Check `headers`, and the variables that they name, for line breaks and other odd characters."
            raise UsageError(Problem("the agent's headers cannot be sent", advice=advice)) from None

    return exchange.converse(options, send, "answer")


def _post(opener: urllib.request.OpenerDirector, url: str, body: bytes, headers: dict[str, str]) -> bytes:
    for _ in range(5):
        with opener.open(urllib.request.Request(url, body, headers), timeout=CONNECT_SECONDS) as response:
            target = urljoin(url, response.headers.get("Location", ""))
            if response.status not in (307, 308) or urlsplit(target)[:2] != urlsplit(url)[:2]:
                return _read(response)
        url = _checked(target)
    raise UsageError(Problem("the service redirects in a circle", advice="Give the agent's final address."))


class _Handler(urllib.request.AbstractHTTPHandler):
    """Opens a connection for each request, so that no POST is lost on a stale one or sent twice."""

    http_request = https_request = urllib.request.AbstractHTTPHandler.do_request_

    @cached_property
    def _context(self) -> ssl.SSLContext:
        return ssl.create_default_context()

    def http_open(self, request: urllib.request.Request) -> HTTPResponse:
        return self.do_open(_Connection, request)

    def https_open(self, request: urllib.request.Request) -> HTTPResponse:
        return self.do_open(_SecureConnection, request, context=self._context)


class _Connection(HTTPConnection):
    """Failing to connect is an outage. Once connected, only the suite's time-out counts."""

    def connect(self) -> None:
        try:
            super().connect()
        except OSError as error:
            if isinstance(error, ssl.SSLError) and not isinstance(error, ssl.SSLEOFError):
                advice = "Check that it speaks HTTPS. To trust a private authority, set SSL_CERT_FILE."
                raise UsageError(Problem(f"no secure connection to {self.host}: {error}", advice=advice)) from None
            raise Unavailable(f"no connection to {self.host}:{self.port}: {error}") from None
        self.sock.settimeout(None)


class _SecureConnection(_Connection, HTTPSConnection):
    pass


def _checked(url: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and " " not in parts.netloc:
            return quote(url, safe=string.punctuation)
    raise UsageError(Problem(f"{url!r} is not an HTTP address", advice="Write it like http://127.0.0.1:8000/agent."))


def _read(response: HTTPResponse) -> bytes:
    status, headers = response.status, response.headers
    if 200 <= status < 300:
        body = response.read(MAX_REPLY + 1)
        if len(body) > MAX_REPLY:
            raise NoAnswer(TOO_LONG)
        if response.length:
            raise HTTPException(f"{response.length:,} bytes are missing")
        return body
    if 300 <= status < 400:
        advice = "Give the final address. Only 307 and 308 within one origin are followed, to keep credentials there."
        raise UsageError(Problem(f"the service redirects (HTTP {status}) to {headers['Location']}", advice=advice))
    said = f"HTTP {status} {_excerpt(response)}".strip()
    if status in AWAY_STATUSES:
        raise Unavailable(said, retry_after(headers["Retry-After"]))
    if status in _NOT_THE_AGENT:
        advice = "The request did not reach the agent. Check the address and the credentials."
        raise UsageError(Problem(f"the service replied {said}", advice=advice))
    raise NoAnswer(said)


def _excerpt(response: HTTPResponse) -> str:
    with suppress(OSError, HTTPException):
        return " ".join(shorten(response.read(2000).decode(errors="replace"), 300).split())
    return ""
