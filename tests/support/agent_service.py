"""An HTTP agent on loopback, whose behaviour a test supplies."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        self.body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append(self)
        self.close_connection = True
        with suppress(ConnectionError):
            self.server.behave(self)

    @property
    def json(self):
        return json.loads(self.body)

    def reply(self, body, status=200, headers=()):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | dict(headers)).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@contextmanager
def service(behave, context=None):
    """`behave` gets each `Request`. The server has `url` and `requests`. With an SSL context it speaks HTTPS."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Request) as server:
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.behave, server.requests = behave, []
        server.url = f"{'https' if context else 'http'}://127.0.0.1:{server.server_port}/agent"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
