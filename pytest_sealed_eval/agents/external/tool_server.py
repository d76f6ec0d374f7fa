"""A trial's tools, served on loopback to an agent in another process."""

import asyncio
import secrets
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any, Self, TypeVar
from urllib.parse import unquote

import h11
import msgspec

from ...core.errors import SealedError, import_extra
from ...core.http_connection import READ_BYTES, HttpConnection, WireHeaders
from ...core.values import Json, encode
from ...llm.calls.log import CURRENT_LOG
from ...worlds.world import WorldBroke
from ..types import MAX_REPLY

Result = TypeVar("Result")
HttpReply = tuple[int, WireHeaders, bytes]
"""Status, headers and body."""

ToolResult = tuple[Json, str | None]
"""The result of a tool, and what it raised."""

_PendingCall = tuple[str, dict[str, Json], asyncio.Future[ToolResult]]

_QUIET_SECONDS = 0.25
_MOST_LATE_SECONDS = 2


class ToolServer:
    """Serves `tools` on a free port, under a token. Both end when it is left."""

    def __init__(self, tools: Any) -> None:
        self._calls: asyncio.Queue[_PendingCall | None] = asyncio.Queue()
        """The calls that wait to be run, and None each time that the agent has replied."""
        self._interruption: BaseException | None = None
        self._token = secrets.token_urlsafe(24)
        self._tools = tools
        self._connections: set[asyncio.Task[None]] = set()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._loop = stack.enter_context(asyncio.Runner()).get_loop()
            listener = self._loop.run_until_complete(asyncio.start_server(self._accept, "127.0.0.1", 0))
            stack.callback(listener.close)
            self._url = f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}/{self._token}"
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def serve(self, exchange: Callable[[str], Result]) -> Result:
        """Take calls for as long as `exchange`, which is given their address, runs on another thread.

        Calls that follow closely are taken too, since an agent may reply first and act afterwards.
        The tools run on this thread and outside any event loop, just as they do for a Python agent.
        """
        task = self._loop.create_task(self._exchange(exchange))
        while call := self._loop.run_until_complete(self._calls.get()):
            self._answer(*call)
        if not (self._interruption or task.exception()):
            self._serve_late_calls()
        # The agent only saw an error reply. What lay behind it outranks whatever the agent made of that.
        if self._interruption:
            task.exception()
            raise self._interruption
        return task.result()

    def _serve_late_calls(self) -> None:
        """Go on until it is quiet. The wait is not the agent's time."""
        deadline = time.monotonic() + _MOST_LATE_SECONDS
        with suppress(TimeoutError):
            while time.monotonic() < deadline:
                if log := CURRENT_LOG.get(None):
                    log.excuse(coming=_QUIET_SECONDS)
                if call := self._loop.run_until_complete(asyncio.wait_for(self._calls.get(), _QUIET_SECONDS)):
                    self._answer(*call)

    def _answer(self, name: str, arguments: dict[str, Json], outcome: asyncio.Future[ToolResult]) -> None:
        if not outcome.done():
            outcome.set_result(self._run_tool(name, arguments))

    async def _exchange(self, exchange: Callable[[str], Result]) -> Result:
        try:
            return await asyncio.to_thread(exchange, self._url)
        finally:
            self._calls.put_nowait(None)

    def _run_tool(self, name: str, arguments: dict[str, Json]) -> ToolResult:
        """Call a tool. An error that is not the tool's own is kept, for `serve` to raise."""
        try:
            return self._tools[name](**arguments), None
        except (SealedError, WorldBroke) as error:
            self._interruption = error
            return None, "the trial was interrupted"
        except Exception as error:
            return None, f"{type(error).__name__}: {error}"

    async def _call(self, name: str, arguments: dict[str, Json]) -> ToolResult:
        outcome: asyncio.Future[ToolResult] = asyncio.Future()
        self._calls.put_nowait((name, arguments, outcome))
        return await outcome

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
        if not secrets.compare_digest(token, self._token.encode()):
            return _json(404, error="there are no tools at this address; use the tools_url of the current trial")
        if len(body) > MAX_REPLY:
            return _json(413, error=f"a call may be at most {MAX_REPLY:,} bytes long")
        wants_stream = b"text/event-stream" in dict(request.headers).get(b"accept", b"")
        if request.method == b"GET" and not name and not wants_stream:
            return _json(200, tools=self._tools.schemas)
        if request.method != b"POST":
            return _json(405, error="GET tools_url to list the tools, and POST to tools_url/NAME to call one")
        if not name:
            return await self._reply_in_mcp(request, body)
        try:
            arguments = msgspec.json.decode(body or b"{}", type=dict[str, Json])
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            return _json(400, error=f"the body must be a JSON object of arguments: {error}")
        result, raised = await self._call(unquote(name), arguments)
        return _json(422, error=raised) if raised else _json(200, result=result)

    async def _reply_in_mcp(self, request: h11.Request, body: bytes) -> HttpReply:
        if b'"jsonrpc"' not in body:
            return _json(400, error="POST the arguments to tools_url/NAME; tools_url itself takes MCP messages")
        try:
            import_extra("mcp.server.streamable_http_manager", "mcp")
        except SealedError as error:
            self._interruption = error
            return _json(501, error=str(error))
        from .mcp_server import reply

        return await reply(self._tools.schemas, self._call, list(request.headers), body)


def _json(status: int, **fields: Json) -> HttpReply:
    body = encode(fields)
    return status, [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))], body
