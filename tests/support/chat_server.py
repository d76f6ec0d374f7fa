"""A server on loopback that answers as the Chat Completions API is documented to. PYTEST_DONT_REWRITE"""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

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


class ChatServer(ThreadingHTTPServer):
    """`reply(request)` returns (status, body, headers), or None to stay silent until the server closes."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.reply = in_turn(says(""))
        self.requests = []
        self.keys = set()
        self.headers = None
        self.closing = threading.Event()

    @property
    def environment(self):
        """Sends every kind of model here, whatever the developer's own environment says."""
        names = ("OPENAI", "SEALED_JUDGE", "SEALED_USER")
        addresses = {f"{name}_BASE_URL": self.url for name in names}
        return addresses | {f"{name}_API_KEY": "" for name in names} | {"no_proxy": "127.0.0.1"}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        self.server.headers = self.headers
        self.server.keys.add(self.headers["Authorization"].removeprefix("Bearer "))
        reply = self.server.reply(request) if self.path in PATHS else error(404, "Invalid URL")
        if reply is None:
            self.server.closing.wait()
            self.close_connection = True
            return
        status, body, headers = reply
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in ({"Content-Type": "application/json", "Content-Length": len(data)} | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *arguments):
        pass


@contextmanager
def serving():
    with ChatServer() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()


@pytest.fixture
def server(monkeypatch, project):
    with serving() as server:
        project.env |= server.environment
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield server
