"""A server on loopback that answers as the Chat Completions API is documented to. PYTEST_DONT_REWRITE"""

import json

import pytest

from support.loopback import LoopbackServer, QuietHandler, openai_environment

PATHS = ("/v1/chat/completions", "/v1/embeddings")
USAGE = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}


def says(content, finish="stop", usage=USAGE, **fields):
    message = {"role": "assistant", "content": content, "refusal": None} | fields
    choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": finish}
    body = {"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": "small-0613", "choices": [choice]}
    return 200, body | ({"usage": usage} if usage else {}), {}


def calls(*wanted, **fields):
    """A reply with a tool call for each (name, arguments as the model wrote them)."""
    tool_calls = [
        {"id": f"call_{number}", "type": "function", "function": {"name": name, "arguments": arguments}}
        for number, (name, arguments) in enumerate(wanted)
    ]
    return says(None, "tool_calls", tool_calls=tool_calls, **fields)


def error(status, message, code=None, headers=None):
    return status, {"error": {"message": message, "type": "error", "param": None, "code": code}}, headers or {}


def in_turn(*replies):
    """Give the replies one after another, and the last one from then on."""
    left = list(replies)
    return lambda request: left.pop(0) if len(left) > 1 else left[0]


class ChatServer(LoopbackServer):
    """`reply(request)` returns (status, body, headers), or None to stay silent until the server closes."""

    def __init__(self):
        super().__init__(_Handler)
        self.url = f"{self.root}/v1"
        self.environment = openai_environment(self.url)
        self.reply = in_turn(says(""))
        self.keys = set()
        self.headers = None


class _Handler(QuietHandler):
    def do_POST(self):
        request = json.loads(self.read_body())
        self.server.requests.append(request)
        self.server.headers = self.headers
        self.server.keys.add(self.headers["Authorization"].removeprefix("Bearer "))
        reply = self.server.reply(request) if self.path in PATHS else error(404, "Invalid URL")
        if reply is None:
            self.server.closing.wait()
            self.close_connection = True
            return
        status, body, headers = reply
        self.reply(body, status, {"Content-Type": "application/json"} | headers)


def serving():
    return ChatServer().running()


@pytest.fixture
def server(monkeypatch, project):
    with serving() as server:
        project.env |= server.environment
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield server
