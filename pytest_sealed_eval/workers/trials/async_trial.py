"""An async agent's trial, which ends on time even if the agent swallows its cancellation."""

import asyncio
from collections.abc import Callable

from ...core.record import Record
from .. import wire
from ..connection import JobChannel
from .agent_arguments import AgentCall, Turn
from .trial import TICK_SECONDS, TrialRun

_DAY = 86_400


class AsyncTrial(asyncio.Future[Record]):
    """Making one starts the trial in a task of its own. It gets what `end` makes of the trial, or what was raised."""

    def __init__(
        self, run: TrialRun, call: AgentCall, channel: JobChannel, timeout: float, end: Callable[[TrialRun], Record]
    ) -> None:
        super().__init__()
        self._run, self._channel, self._timeout, self._end = run, channel, timeout, end
        self._task = self.get_loop().create_task(self._play(call))
        self._timer = self.get_loop().call_soon(self._check_time)  # A trial that never waits needs no timer.

    async def _play(self, call: AgentCall) -> None:
        try:
            with self._run:
                self._run.start()
                while turn := await self._next_turn():
                    self._run.take_reply(await call(*turn))
            for seconds in self._run.background_pauses():
                await asyncio.sleep(seconds)
        except BaseException as error:
            self._fail(error)
        self._finish(is_late=self._run.seconds > self._timeout)

    async def _next_turn(self) -> Turn | None:
        for _ in self._run.hear_user():
            await asyncio.sleep(TICK_SECONDS)
        return self._run.next_turn()

    def _set_timer(self, seconds: float) -> None:
        # Only what goes through `call_soon` tells the pool that this trial holds the thread.
        loop = self.get_loop()
        self._timer = loop.call_later(min(seconds, _DAY), loop.call_soon, self._check_time)

    def _check_time(self) -> None:
        if self.done():
            return
        if (left := self._timeout - self._run.seconds) > 0:
            self._set_timer(left)
            return
        self._task.cancel()
        self._channel.send(wire.RETIRE)
        self._finish(is_late=True)

    def _finish(self, *, is_late: bool) -> None:
        self._timer.cancel()
        if self.done():
            return
        if is_late:
            self._run.error = f"timed out after {self._timeout:g} s"
        try:
            self.set_result(self._end(self._run))
        except BaseException as error:
            self._fail(error)

    def _fail(self, error: BaseException) -> None:
        if not self.done():
            self.set_exception(error)
