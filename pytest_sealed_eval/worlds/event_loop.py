"""The event loop on which async worlds run, whoever calls them."""

import functools
import inspect
import os
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..core.processes import NO_AGENT_CODE

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop


class WorldLoop:
    """One loop on a thread of its own, started on first use, for all worlds of a class in a process.

    An async client or pool only works on the loop that first used it, also when it is kept in a module. The agent's
    loop will not do: a sync agent has none, and a sync caller on it would wait for itself.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._by_process: dict[int, AbstractEventLoop] = {}

    def run(self, function: Callable[[], Any]) -> Any:
        """Call `function` on the loop in the caller's context, await its result if it is async, and wait for it."""
        import asyncio

        result, error = asyncio.run_coroutine_threadsafe(_outcome(function), self._loop()).result()
        if error is not None:
            raise error
        return result

    def run_here(self, function: Callable[[], Any]) -> Any:
        """Call `function` on this thread. The loop only awaits a coroutine that it returns, as a decorator may."""
        result = function()
        return self.run(lambda: result) if inspect.iscoroutine(result) else result

    def _loop(self) -> "AbstractEventLoop":
        import asyncio

        with self._lock:
            # A fork inherits the loop, but not its thread.
            if os.getpid() not in self._by_process:
                loop = self._by_process[os.getpid()] = asyncio.new_event_loop()
                threading.Thread(target=loop.run_forever, name=NO_AGENT_CODE, daemon=True).start()
            return self._by_process[os.getpid()]


async def _outcome(function: Callable[[], Any]) -> tuple[Any, BaseException | None]:
    """The error is returned, since a `SystemExit` that left the task would stop the loop."""
    try:
        result = function()
        return (await result if inspect.isawaitable(result) else result), None
    except BaseException as error:
        return None, error


class AwaitedCalls:
    """One trial's calls from event loops. They run on one thread, in the order in which they were made."""

    @functools.cached_property
    def _thread(self) -> Any:
        from concurrent.futures import ThreadPoolExecutor

        return ThreadPoolExecutor(1)

    def start(self, call: Callable[[], Any]) -> Any:
        """Start `call` and return a coroutine for its result. A call that nobody awaits is still made and graded."""
        import asyncio
        from contextvars import copy_context

        started = asyncio.get_running_loop().run_in_executor(self._thread, copy_context().run, call)

        async def tool_call() -> Any:
            return await started

        return tool_call()

    def wait(self) -> None:
        """Let the calls that were started come to an end."""
        if thread := vars(self).pop("_thread", None):
            thread.shutdown()


def is_on_event_loop() -> bool:
    """Whether the calling code runs on an event loop, and so can await."""
    import asyncio

    return asyncio._get_running_loop() is not None
