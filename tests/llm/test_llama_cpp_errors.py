"""Whose failure each error is that llama-server (build 9222) gave while it served SmolLM2-135M-Instruct."""

import json

import pytest

from pytest_sealed_eval.llm.calls.call import Received
from pytest_sealed_eval.llm.calls.types import RawReply
from pytest_sealed_eval.llm.failures import Blame, Callee, find_row

UNPARSED = 'Failed to parse input at pos 22: <tool_call>\n{"name": "refund", "arguments": {note: "x", type'
SENT_BACK = (
    "Failed to parse tool call arguments as JSON: [json.exception.parse_error.101] parse error at line 1, column 12: "
    "syntax error while parsing value - invalid string: missing closing quote; last read: '\"a'"
)
TOO_LONG = "request (931 tokens) exceeds the available context size (512 tokens), try increasing it"
CROWDED = "Context size has been exceeded."
BAD_TOOLS = (
    'Failed to parse tools: Missing tool function: {"type":"function"}; tools = [\n  {\n    "type": "function"\n  }\n]'
)
BAD_SCHEMA = (
    "Unable to generate parser for this template. Automatic parser generation failed: "
    'JSON schema conversion failed:\nUnrecognized schema: {"type":"wat"}'
)
NO_IMAGES = "image input is not supported - hint: if this is unexpected, you may need to provide the mmproj"
NO_EMBEDDINGS = "This server does not support embeddings. Start it with `--embeddings`"


def blames(status, body, *, is_stream=False):
    reply = Received(RawReply(status, (), body.encode())).as_provider_reply(is_stream=is_stream)
    rows = [find_row(reply, callee) for callee in (Callee.CHAT_MODEL, Callee.AGENTS_MODEL)]
    return {row and row.blame for row in rows}


@pytest.mark.parametrize(
    ("status", "kind", "message", "expected"),
    [
        (503, "unavailable_error", "Loading model", Blame.OUTAGE),
        (500, "server_error", UNPARSED, Blame.AGENT),
        (500, "server_error", SENT_BACK, Blame.AGENT),
        (500, "server_error", 'Failed to parse messages: Missing tool call type: {"id":"1"}', Blame.AGENT),
        (400, "exceed_context_size_error", TOO_LONG, Blame.AGENT),
        (401, "authentication_error", "Invalid API Key", Blame.SET_UP),
        (500, "server_error", BAD_TOOLS, Blame.SET_UP),
        (400, "invalid_request_error", BAD_SCHEMA, Blame.SET_UP),
        (500, "server_error", NO_IMAGES, Blame.SET_UP),
        (501, "not_supported_error", NO_EMBEDDINGS, Blame.SET_UP),
    ],
)
def test_an_error_reply(status, kind, message, expected):
    assert blames(status, json.dumps({"error": {"code": status, "message": message, "type": kind}})) == {expected}


@pytest.mark.parametrize(("message", "expected"), [(UNPARSED, Blame.AGENT), (CROWDED, Blame.SET_UP)])
def test_an_error_midway_through_a_stream_of_either_api(message, expected):
    error = {"code": 500, "message": message, "type": "server_error"}
    chunk = {"choices": [{"finish_reason": None, "index": 0, "delta": {"content": " word"}}]}
    delta = {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": " word"}}
    as_openai = f"data: {json.dumps(chunk)}\n\ndata: {json.dumps({'error': error})}\n\n"
    as_anthropic = (
        f"event: content_block_delta\ndata: {json.dumps(delta)}\n\nevent: error\ndata: {json.dumps(error)}\n\n"
    )
    assert blames(200, as_openai, is_stream=True) == blames(200, as_anthropic, is_stream=True) == {expected}
