"""Requests and replies of each API, for tests of what reads them. PYTEST_DONT_REWRITE"""

import json

from pytest_sealed_eval.llm.apis.keys import request_key
from pytest_sealed_eval.llm.apis.table import read_reply, read_request
from support.model_replies import event

URLS = {
    "chat": "https://models.test/v1/chat/completions",
    "responses": "https://models.test/v1/responses",
    "anthropic": "https://models.test/v1/messages",
    "gemini": "https://models.test/v1beta/models/small:generateContent",
    "embeddings": "https://models.test/v1/embeddings",
}
_LEAST = {
    "chat": {"model": "small", "messages": []},
    "responses": {"model": "small", "input": []},
    "anthropic": {"model": "small", "messages": []},
    "gemini": {"contents": []},
    "embeddings": {"model": "small", "input": "a"},
}


def request(api, url=None, **fields):
    return read_request("POST", url or URLS[api], json.dumps(_LEAST[api] | fields).encode())


def key(api, url=None, headers=(), **fields):
    return request_key(request(api, url, **fields), dict(headers).items())


def reply(api, whole):
    return read_reply(request(api), 200, json.dumps(whole).encode())


def streamed_reply(api, *events):
    return read_reply(request(api), 200, b"".join(map(event, events)))


def history(api, *calls):
    """The fields of a request that holds each (id, name, arguments, result)."""
    entries = [entry for call in calls for entry in _entries(api, *call)]
    return {{"responses": "input", "gemini": "contents"}.get(api, "messages"): entries}


def _entries(api, call_id, name, arguments, result):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {
        "chat": [
            {"role": "assistant", "tool_calls": [{"id": call_id, "type": "function", "function": function}]},
            {"role": "tool", "tool_call_id": call_id, "content": result},
        ],
        "responses": [
            {"type": "function_call", "call_id": call_id} | function,
            {"type": "function_call_output", "call_id": call_id, "output": result},
        ],
        "anthropic": [
            {"role": "assistant", "content": [{"type": "tool_use", "id": call_id, "name": name, "input": arguments}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call_id, "content": result}]},
        ],
        "gemini": [
            {"role": "model", "parts": [{"functionCall": {"id": call_id, "name": name, "args": arguments}}]},
            {"role": "user", "parts": [{"functionResponse": {"id": call_id, "name": name, "response": result}}]},
        ],
    }[api]
