"""The server's side of a connection, which the tool server and the relay share."""

import pytest

from pytest_sealed_eval.core.http_connection import HttpConnection


def test_one_connection_serves_a_waiting_post_then_a_head_and_then_ends():
    sent = bytearray()
    connection = HttpConnection(sent.extend, most_bytes=3)
    connection.receive(b"POST /a HTTP/1.1\r\nHost: h\r\nExpect: 100-continue\r\nContent-Length: 8\r\n\r\n")
    for piece in (b"abcd", b"efgh"):
        assert connection.next_request() is None
        connection.receive(piece)
    request, body = connection.next_request()
    assert (request.target, body, sent.count(b"100")) == (b"/a", b"abcd", 1)
    connection.reply(200, [(b"content-length", b"6")], [b"one", b"two"])
    assert sent.endswith(b"\r\n\r\nonetwo")

    connection.receive(b"HEAD /b HTTP/1.1\r\nHost: h\r\n\r\n")
    assert connection.next_request()[1] == b""
    connection.reply(404, [(b"content-length", b"4")], [b"none"])
    assert sent.endswith(b"content-length: 4\r\n\r\n")

    connection.receive(b"")
    with pytest.raises(ConnectionError):
        connection.next_request()
