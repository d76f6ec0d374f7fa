"""A trial's tools in the Model Context Protocol, spoken by the official SDK."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from ...core.values import Json, as_text
from ..types import MAX_REPLY


async def reply(
    schemas: Sequence[Mapping[str, Json]],
    call: Callable[[str, dict[str, Json]], Awaitable[tuple[Json, str | None]]],
    headers: list[tuple[bytes, bytes]],
    body: bytes,
) -> tuple[int, list[tuple[bytes, bytes]], bytes]:
    """Answer one POST of the streamable HTTP transport with status, headers and body. No session outlives it."""

    async def list_tools(context: Any, params: Any) -> types.ListToolsResult:
        tools = [
            types.Tool(name=each["name"], description=each["description"], input_schema=each["parameters"])
            for each in schemas
        ]
        return types.ListToolsResult(tools=tools)

    async def call_tool(context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        result, raised = await call(params.name, params.arguments or {})
        content = types.TextContent(type="text", text=raised or as_text(result))
        structured = None if raised else {"result": result}
        return types.CallToolResult(content=[content], structured_content=structured, is_error=bool(raised))

    received: asyncio.Queue[dict[str, Any]] = asyncio.Queue()
    received.put_nowait({"type": "http.request", "body": body})
    sent: list[Mapping[str, Any]] = []

    async def send(message: Mapping[str, Any]) -> None:
        sent.append(message)

    server = Server("sealed-eval", on_list_tools=list_tools, on_call_tool=call_tool)
    manager = StreamableHTTPSessionManager(server, json_response=True, stateless=True, max_request_body_size=MAX_REPLY)
    scope = {"type": "http", "method": "POST", "path": "/", "query_string": b"", "headers": headers}
    async with manager.run():
        await manager.handle_request(scope, received.get, send)
    start, *parts = sent
    return start["status"], start["headers"], b"".join(part.get("body", b"") for part in parts)
