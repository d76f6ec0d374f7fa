"""A kept stream, given out over the time that it first took."""

import re
import time
from collections.abc import AsyncIterator, Callable, Iterator
from typing import NoReturn

_EVENT_END = re.compile(rb"(?<=\n\n)|(?<=\r\n\r\n)")


class PacedBody:
    """Gives `body` event by event, at an even pace, so that the last comes `seconds` after this was made.

    With `time_out`, that is called after the first event, once the `seconds` have passed.
    """

    def __init__(self, body: bytes, seconds: float, time_out: Callable[[], NoReturn] | None = None) -> None:
        self._events = list(filter(None, _EVENT_END.split(body))) if seconds else [body]
        if time_out:
            self._events = [*self._events[:1], b""]
        self._seconds, self._began, self._time_out = seconds, time.monotonic(), time_out

    def __iter__(self) -> Iterator[bytes]:
        for number in range(len(self._events)):
            if (seconds := self._seconds_until(number)) > 0:
                time.sleep(seconds)
            yield self._event(number)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        import anyio

        for number in range(len(self._events)):
            if (seconds := self._seconds_until(number)) > 0:
                await anyio.sleep(seconds)
            yield self._event(number)

    def close(self) -> None:
        """Nothing is held open."""

    async def aclose(self) -> None:
        """Nothing is held open."""

    def _event(self, number: int) -> bytes:
        if self._time_out and number == len(self._events) - 1:
            self._time_out()
        return self._events[number]

    def _seconds_until(self, number: int) -> float:
        last = len(self._events) - 1
        return self._began + self._seconds * (number / last if last else 1) - time.monotonic()
