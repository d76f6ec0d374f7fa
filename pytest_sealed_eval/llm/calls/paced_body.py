"""A kept stream, given out over the time that it first took."""

import re
import time
from collections.abc import AsyncIterator, Iterator

_EVENT_END = re.compile(rb"(?<=\n\n)|(?<=\r\n\r\n)")


class PacedBody:
    """Gives `body` event by event, at an even pace, so that the last comes `seconds` after this was made."""

    def __init__(self, body: bytes, seconds: float) -> None:
        self._events = list(filter(None, _EVENT_END.split(body))) if seconds else [body]
        self._seconds, self._began = seconds, time.monotonic()

    def __iter__(self) -> Iterator[bytes]:
        for number, event in enumerate(self._events):
            if (seconds := self._seconds_until(number)) > 0:
                time.sleep(seconds)
            yield event

    async def __aiter__(self) -> AsyncIterator[bytes]:
        import anyio

        for number, event in enumerate(self._events):
            if (seconds := self._seconds_until(number)) > 0:
                await anyio.sleep(seconds)
            yield event

    def close(self) -> None:
        """Nothing is held open."""

    async def aclose(self) -> None:
        """Nothing is held open."""

    def _seconds_until(self, number: int) -> float:
        last = len(self._events) - 1
        return self._began + self._seconds * (number / last if last else 1) - time.monotonic()
