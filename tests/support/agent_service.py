"""An HTTP agent on loopback, whose behaviour a test supplies."""

import json

from support.loopback import LoopbackServer, QuietHandler


class Request(QuietHandler):
    def do_POST(self):
        self.body = self.read_body()
        self.server.requests.append(self)
        self.close_connection = True
        self.server.behave(self)

    @property
    def json(self):
        return json.loads(self.body)


def service(behave, context=None):
    """`behave` gets each `Request`. The server has `url` and `requests`. With an SSL context it speaks HTTPS."""
    server = LoopbackServer(Request)
    if context:
        server.socket = context.wrap_socket(server.socket, server_side=True)
    server.behave = behave
    server.url = f"{'https' if context else 'http'}://127.0.0.1:{server.server_port}/agent"
    return server.running()
