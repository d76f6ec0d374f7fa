"""Server-sent events, from bytes that are handed over as they arrive.

httpx2's public reader pulls from a response of its own, so it cannot watch a stream that something else is reading.
"""

import codecs
import io

from ...core.values import Frozen

DONE = "[DONE]"
"""The one event of a stream that is not JSON."""


class ServerEvent(Frozen):
    """One event. `name` is its `event` field."""

    data: str
    name: str = "message"


class EventParser:
    """Reads one stream. Where the stream is split makes no difference, and no input raises."""

    def __init__(self) -> None:
        text_decoder = codecs.getincrementaldecoder("utf-8-sig")(errors="replace")
        self._decoder = io.IncrementalNewlineDecoder(text_decoder, translate=True)
        self._unfinished_line: list[str] = []
        self._data: list[str] = []
        self._name = ""

    def feed(self, chunk: bytes, final: bool = False) -> list[ServerEvent]:
        """The events that `chunk` finishes. Set `final` at the end of the stream, where a lone CR ends a line too."""
        *lines, rest = self._decoder.decode(chunk, final).split("\n")
        if lines:
            lines[0] = "".join(self._unfinished_line) + lines[0]
            self._unfinished_line.clear()
        if rest:
            self._unfinished_line.append(rest)
        events = []
        for line in lines:
            if not line:
                if self._data:
                    events.append(ServerEvent("\n".join(self._data), self._name or "message"))
                self._data, self._name = [], ""
                continue
            field, _, value = line.partition(":")
            if field == "data":
                self._data.append(value.removeprefix(" "))
            elif field == "event":
                self._name = value.removeprefix(" ")
        return events

    @property
    def is_within_event(self) -> bool:
        """Whether an event has begun and not ended. At the end of a stream, that means that it was cut."""
        return bool(self._unfinished_line or self._data or self._name)
