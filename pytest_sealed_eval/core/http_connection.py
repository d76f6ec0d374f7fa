"""The server's side of an HTTP connection, for threads and for event loops: it never reads from a socket itself."""

import math
from collections.abc import Callable, Iterable, Sequence

import h11

READ_BYTES = 2**16
WireHeaders = Sequence[tuple[bytes, bytes]]


class HttpConnection:
    """Sends through `write`. A body is cut off soon after `most_bytes`. Bad HTTP raises `h11.ProtocolError`."""

    def __init__(self, write: Callable[[bytes], object], most_bytes: float = math.inf) -> None:
        self._write, self._most_bytes = write, most_bytes
        self._http = h11.Connection(h11.SERVER)
        self._request: h11.Request | None = None
        self._body = bytearray()

    def receive(self, data: bytes) -> None:
        """Take in what the client sent. No bytes at all say that it has gone."""
        self._http.receive_data(data)

    def next_request(self) -> tuple[h11.Request, bytes] | None:
        """A request and its body, or None until more is received. Raises `ConnectionError` once the client has gone."""
        if self._http.our_state is not h11.IDLE and self._request is None:
            self._http.start_next_cycle()
        while (event := self._http.next_event()) is not h11.NEED_DATA:
            if isinstance(event, h11.Request):
                self._request = event
            elif isinstance(event, h11.Data):
                if len(self._body) <= self._most_bytes:
                    self._body += event.data
            elif self._request:
                return self._request, bytes(self._body)
            else:
                raise ConnectionError("the client has gone")
        if self._http.they_are_waiting_for_100_continue:
            self._send(h11.InformationalResponse(status_code=100, headers=[]))
        return None

    def reply(self, status: int, headers: WireHeaders, chunks: Iterable[bytes]) -> None:
        """Answer the request, sending each chunk as it comes."""
        has_body = self._request is not None and self._request.method != b"HEAD"
        self._request, self._body = None, bytearray()
        self._send(h11.Response(status_code=status, headers=list(headers)))
        if has_body:
            for chunk in chunks:
                self._send(h11.Data(chunk))
        self._send(h11.EndOfMessage())

    def _send(self, event: h11.Event) -> None:
        self._write(self._http.send(event) or b"")
