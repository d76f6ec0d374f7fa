"""A trial's tools, served to an agent in another process."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from queue import Empty, Queue
from typing import Any, Self, TypeVar

from ...core.errors import SealedError
from ...core.values import Json
from ...llm.calls.log import CURRENT_LOG
from ...worlds.late_calls import LateCalls
from ...worlds.world import WorldBroke
from .tool_listener import ToolResult, tool_listener

Result = TypeVar("Result")

_PendingCall = tuple[str, dict[str, Json], Future[ToolResult]]


class ToolServer:
    """Serves `tools` at an address of their own. Once it is left, calls that come there go to `late`."""

    def __init__(self, tools: Any, late: LateCalls) -> None:
        self._calls: Queue[_PendingCall | None] = Queue()
        """The calls that wait to be run, and None each time that the agent has replied."""
        self._interruption: BaseException | None = None
        self._lock = threading.Lock()
        self._tools, self._late = tools, late

    def __enter__(self) -> Self:
        self._url = tool_listener().add(self, self._tools)
        return self

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._tools = None  # Its address outlives it, and a world can be large.
        while not self._calls.empty():
            if call := self._calls.get():
                self._turn_away(call)

    def serve(self, exchange: Callable[[str], Result]) -> Result:
        """Take calls for as long as `exchange`, which is given their address, runs on another thread.

        The tools run on this thread and outside any event loop, just as they do for a Python agent.
        """
        with ThreadPoolExecutor(1) as thread:
            reply = thread.submit(copy_context().run, exchange, self._url)
            reply.add_done_callback(lambda _: self._calls.put(None))
            while call := self._calls.get():
                self._answer(call)
        if not (self._interruption or reply.exception()):
            self._serve_after_reply()
        # The agent only saw an error reply. What lay behind it outranks whatever the agent made of that.
        if self._interruption:
            raise self._interruption
        return reply.result()

    def call(self, name: str, arguments: dict[str, Json]) -> Future[ToolResult]:
        """Take a call, from any thread."""
        outcome: Future[ToolResult] = Future()
        with self._lock:
            if self._tools is None:
                self._turn_away((name, arguments, outcome))
            else:
                self._calls.put((name, arguments, outcome))
        return outcome

    def interrupt(self, error: BaseException) -> None:
        """Keep an error that is not the agent's, for `serve` to raise."""
        self._interruption = error

    def _serve_after_reply(self) -> None:
        """The wait is not the agent's time."""
        deadline = time.monotonic() + self._late.seconds
        if self._late.seconds and (log := CURRENT_LOG.get(None)):
            log.excuse(coming=self._late.seconds)
        with suppress(Empty):
            while (seconds := deadline - time.monotonic()) > 0 and (call := self._calls.get(timeout=seconds)):
                self._answer(call)

    def _answer(self, call: _PendingCall) -> None:
        name, arguments, outcome = call
        result: ToolResult = None, "the trial was interrupted"
        try:
            result = self._tools[name](**arguments), None
        except (SealedError, WorldBroke) as error:
            self.interrupt(error)
        except Exception as error:
            result = None, f"{type(error).__name__}: {error}"
        finally:
            outcome.set_result(result)

    def _turn_away(self, call: _PendingCall) -> None:
        name, _, outcome = call
        self._late.note(name)
        outcome.set_result((None, "the trial is over"))
