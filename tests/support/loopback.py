"""What the servers of the tests share. PYTEST_DONT_REWRITE"""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class LoopbackServer(ThreadingHTTPServer):
    """Listens at `root`. A handler that is to stay silent waits for `closing`."""

    request_queue_size = 256

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.root = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.closing = threading.Event()

    @contextmanager
    def running(self):
        with self:
            threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
            try:
                yield self
            finally:
                self.closing.set()
                self.shutdown()


class QuietHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def read_body(self):
        return self.rfile.read(int(self.headers["Content-Length"]))

    def reply(self, body, status=200, headers=()):
        """`body` is bytes, or else is sent as JSON."""
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | dict(headers)).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


def openai_environment(url):
    """Sends chat agents, judges and simulated users to `url`, whatever the developer's own environment says."""
    names = ("OPENAI", "SEALED_JUDGE", "SEALED_USER")
    addresses = {f"{name}_BASE_URL": url for name in names}
    return addresses | {f"{name}_API_KEY": "" for name in names} | {"no_proxy": "127.0.0.1"}
