"""A worker's port on loopback, at which each trial's tools have an address. It stays open, so late calls are seen."""

import asyncio
import secrets
import threading
from concurrent.futures import Future
from contextlib import suppress
from contextvars import Context
from functools import cache, partial
from typing import Any, Protocol
from urllib.parse import unquote

import h11
import msgspec

from ...core.errors import SealedError, import_extra
from ...core.http_connection import READ_BYTES, HttpConnection, WireHeaders
from ...core.values import Json, encode
from ..types import MAX_REPLY

HttpReply = tuple[int, WireHeaders, bytes]
"""Status, headers and body."""

ToolResult = tuple[Json, str | None]
"""The result of a tool, and what it raised."""

_MOST_TRIALS = 10_000


class ServedTrial(Protocol):
    """What is behind an address."""

    def call(self, name: str, arguments: dict[str, Json]) -> Future[ToolResult]:
        """Take a call of a tool."""

    def interrupt(self, error: BaseException) -> None:
        """Take an error that is not the agent's."""


class ToolListener:
    """Speaks HTTP and MCP on a thread of its own, for as long as the process lasts."""

    def __init__(self) -> None:
        self._trials: dict[bytes, ServedTrial] = {}
        self._tools: Any = None
        """Those of the latest trial. All trials of a process have the same schemas."""
        self._connections: set[asyncio.Task[None]] = set()
        loop = asyncio.new_event_loop()
        starting = asyncio.start_server(self._accept, "127.0.0.1", 0)
        self._server = loop.run_until_complete(loop.create_task(starting, context=Context()))
        threading.Thread(target=loop.run_forever, daemon=True).start()

    def add(self, trial: ServedTrial, tools: Any) -> str:
        """A new address for a trial with these tools."""
        token = secrets.token_urlsafe(24)
        self._trials[token.encode()], self._tools = trial, tools
        if len(self._trials) > _MOST_TRIALS:
            del self._trials[next(iter(self._trials))]
        return f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}/{token}"

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(self._serve_connection(reader, writer))
        task.add_done_callback(lambda _: writer.close())
        task.add_done_callback(self._connections.discard)
        self._connections.add(task)

    async def _serve_connection(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection = HttpConnection(writer.write, MAX_REPLY)
        with suppress(h11.ProtocolError, ConnectionError):
            while True:
                while (received := connection.next_request()) is None:
                    connection.receive(await reader.read(READ_BYTES))
                status, headers, body = await self._reply(*received)
                connection.reply(status, headers, [body])
                await writer.drain()

    async def _reply(self, request: h11.Request, body: bytes) -> HttpReply:
        path, _, _ = request.target.partition(b"?")
        token, _, name = path.strip(b"/").partition(b"/")
        if (trial := self._trials.get(token)) is None:
            return _json(404, error="there are no tools at this address; use the tools_url of the current trial")
        if len(body) > MAX_REPLY:
            return _json(413, error=f"a call may be at most {MAX_REPLY:,} bytes long")
        wants_stream = b"text/event-stream" in dict(request.headers).get(b"accept", b"")
        if request.method == b"GET" and not name and not wants_stream:
            return _json(200, tools=self._tools.schemas)
        if request.method != b"POST":
            return _json(405, error="GET tools_url to list the tools, and POST to tools_url/NAME to call one")
        if not name:
            return await self._reply_in_mcp(trial, request, body)
        try:
            arguments = msgspec.json.decode(body or b"{}", type=dict[str, Json])
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            return _json(400, error=f"the body must be a JSON object of arguments: {error}")
        result, raised = await _call(trial, unquote(name), arguments)
        return _json(422, error=raised) if raised else _json(200, result=result)

    async def _reply_in_mcp(self, trial: ServedTrial, request: h11.Request, body: bytes) -> HttpReply:
        if b'"jsonrpc"' not in body:
            return _json(400, error="POST the arguments to tools_url/NAME; tools_url itself takes MCP messages")
        try:
            import_extra("mcp.server.streamable_http_manager", "mcp")
        except SealedError as error:
            trial.interrupt(error)
            return _json(501, error=str(error))
        from .mcp_server import reply

        return await reply(self._tools.schemas, partial(_call, trial), list(request.headers), body)


@cache
def tool_listener() -> ToolListener:
    """This process's, which starts on first use."""
    return ToolListener()


async def _call(trial: ServedTrial, name: str, arguments: dict[str, Json]) -> ToolResult:
    return await asyncio.shield(asyncio.wrap_future(trial.call(name, arguments)))


def _json(status: int, **fields: Json) -> HttpReply:
    body = encode(fields)
    return status, [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))], body
