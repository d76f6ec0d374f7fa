"""A relay on loopback through which another program's model calls are seen.

It sends each request on with a watched client, so the calls take the same path as those of a Python agent.
"""

import secrets
import socketserver
import threading
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from typing import NamedTuple
from urllib.parse import unquote, urljoin, urlsplit

import h11
import httpx2

from ...core.http_connection import READ_BYTES, HttpConnection, WireHeaders
from ...core.network import CONNECT_SECONDS, LOOPBACK
from ...core.values import encode
from .log import CURRENT_LOG, CallLog, calls_of

_ONE_HOP = (b"connection", b"keep-alive", b"proxy-authorization", b"te", b"trailer", b"transfer-encoding", b"upgrade")
_NOT_SENT_ON = (*_ONE_HOP, b"host", b"content-length", b"expect", b"accept-encoding")


class _Route(NamedTuple):
    """Requests under `prefix` + `path` at the relay go to the same place under `origin` + `path`."""

    prefix: str
    origin: str
    path: str
    log: CallLog | None

    def holds(self, target: str) -> bool:
        """Whether a path, with any query, is within the named address."""
        path = target.partition("?")[0]
        climbs = ".." in unquote(path).replace("\\", "/").split("/")
        return f"{path}/".startswith(f"{self.path}/") and not climbs


class Relay:
    """One for a process. It listens from its first use on, and forwards only for the trials under way."""

    def __init__(self) -> None:
        self._routes: dict[str, _Route] = {}

    @contextmanager
    def serving(self, addresses: Mapping[str, str]) -> Iterator[dict[str, str]]:
        """For each name, an unguessable address that stands for the given one, in the running trial, for the block."""
        routes, relayed = {}, {}
        for name, address in addresses.items():
            parts, token = urlsplit(address), secrets.token_hex(16)
            origin = f"{parts.scheme}://{parts.netloc}"
            routes[token] = _Route(f"/{token}", origin, parts.path.rstrip("/"), CURRENT_LOG.get(None))
            relayed[name] = parts._replace(scheme="http", netloc=self._host, path=f"/{token}{parts.path}").geturl()
        self._routes.update(routes)
        try:
            yield relayed
        finally:
            for token in routes:
                del self._routes[token]

    @cached_property
    def _host(self) -> str:
        # The program keeps its own time limit for a reply. It follows redirects itself too.
        timeout = httpx2.Timeout(None, connect=CONNECT_SECONDS)
        # As for the program itself, no proxy stands before a model on this machine.
        direct = dict.fromkeys(str(httpx2.URL(scheme="all", host=host)) for host in LOOPBACK)
        client = httpx2.Client(timeout=timeout, mounts=direct, limits=httpx2.Limits(max_connections=None))
        server = _Server(self._routes, client)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        return f"127.0.0.1:{server.server_address[1]}"


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 256

    def __init__(self, routes: Mapping[str, _Route], client: httpx2.Client) -> None:
        super().__init__(("127.0.0.1", 0), _Connection)
        self.routes, self.client = routes, client


class _Connection(socketserver.StreamRequestHandler):
    server: _Server
    disable_nagle_algorithm = True

    def handle(self) -> None:
        self._http = HttpConnection(self.connection.sendall)
        # A reply that breaks off must break off for the program too, so the connection is simply dropped.
        with suppress(OSError, h11.ProtocolError, httpx2.HTTPError):
            while True:
                while (received := self._http.next_request()) is None:
                    self._http.receive(self.connection.recv(READ_BYTES))
                self._serve(*received)

    def _serve(self, head: h11.Request, body: bytes) -> None:
        target = head.target.decode()
        route = self.server.routes.get(target[1:].partition("?")[0].partition("/")[0])
        if route is None or not route.holds(target := target.removeprefix(route.prefix)):
            self._refuse(404, "the relay forwards only to an address under `models`, while its trial runs")
            return
        headers = [(name, value) for name, value in head.headers if name not in _NOT_SENT_ON]
        # Only an encoding that both the program and the handler can read.
        takes_gzip = b"gzip" in dict(head.headers).get(b"accept-encoding", b"")
        headers.append((b"accept-encoding", b"gzip" if takes_gzip else b"identity"))
        request = httpx2.Request(head.method.decode(), route.origin + target, headers=headers, content=body)
        try:
            with calls_of(route.log):
                response = self.server.client.send(request, stream=True)
        except httpx2.HTTPError as error:
            self._refuse(502, f"the relay got no reply ({type(error).__name__})")
            return
        with closing(response):
            self._http.reply(response.status_code, _reply_headers(response, route), response.iter_raw())

    def _refuse(self, status: int, message: str) -> None:
        headers = [(b"content-type", b"application/json"), (b"x-should-retry", b"false")]
        self._http.reply(status, headers, [encode({"error": {"message": message}})])


def _reply_headers(response: httpx2.Response, route: _Route) -> WireHeaders:
    """A redirect within the named address leads back to the relay. Any other leads where the server meant it to."""
    headers = [pair for pair in response.headers.raw if pair[0].lower() not in (*_ONE_HOP, b"location")]
    if location := response.headers.get("location"):
        location = urljoin(str(response.request.url), location)
        target = location.removeprefix(route.origin)
        if target.startswith("/") and route.holds(target):
            location = route.prefix + target
        headers.append((b"location", location.encode()))
    return headers
