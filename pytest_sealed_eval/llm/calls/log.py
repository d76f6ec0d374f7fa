"""The model calls of one trial, or of another caller such as a judge."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from math import fsum
from typing import Any

from msgspec.structs import replace

from ...core.errors import Unavailable, UsageError
from ...core.record import ModelCall, Step, Usage
from ...core.values import Json
from ..apis.types import ModelReply, ModelRequest
from .types import CallSettings, Prices, Replies

CALL_EVENT = "model_call"
"""A call has begun or ended: its number and its `ModelCall`."""
WAIT_EVENT = "waiting"
"""So many more seconds do not count against the time limit."""
OUTAGE_EVENT = "outage"
"""A call has met an outage that spoils the trial: the arguments of its `Unavailable`."""
KEYS_EVENT = "keys"
"""The credentials that a call carries."""


def _ignore(event: str, value: Json) -> None:
    pass


class CallLog:
    """Where the handler puts a caller's calls. Any thread may use it.

    `report` is told each of the events above as it happens. `clock` is the caller's own. With `keeps_steps`, requests
    stay in memory until `steps` is asked.
    """

    def __init__(
        self,
        settings: CallSettings,
        prices: Prices | None = None,
        report: Callable[[str, Json], None] = _ignore,
        clock: Callable[[], float] = time.perf_counter,
        *,
        keeps_steps: bool = False,
        replies: Replies | None = None,
    ) -> None:
        self.settings, self.prices, self.replies = settings, prices, replies
        self._report, self._clock, self._keeps_steps = report, clock, keeps_steps
        self._lock = threading.Lock()
        self._unfinished: dict[int, Callable[[], None]] = {}
        self._exchanges: dict[int, tuple[ModelRequest, ModelReply | None]] = {}
        self._excused_seconds = self._excused_until = 0.0
        self.calls: list[ModelCall] = []
        """In the order in which they began."""
        self.is_open = True
        self.has_unread_calls = False
        """Whether more calls went through a client or to an API that is not read."""
        self.unread_tools: set[str] = set()
        """The tools that those calls offered."""
        self.steps_gap = ""
        """Why `steps` may lack a tool call, if `calls` do not show it."""
        self.outage: Unavailable | None = None
        """The outage that retrying did not get past. From then on, nothing is sent."""
        self.set_up_error: UsageError | None = None
        """The mistake in the set-up, such as a wrong key, for which the latest call failed."""

    def clock(self) -> float:
        """The caller's clock, which stands still while a call waits."""
        now = self._clock()
        return now - self._excused_seconds + max(self._excused_until - now, 0)

    def excuse(self, *, past: float = 0, coming: float = 0) -> float:
        """Take the seconds just past, or those to come, off the clock, and return those that were not off it yet."""
        with self._lock:
            now = self._clock()
            seconds = now + coming - max(now - past, self._excused_until)
            if seconds <= 0:
                return 0
            self._excused_seconds += seconds
            self._excused_until = now + coming
        self._report(WAIT_EVENT, seconds)
        return seconds

    def charge(self, seconds: float) -> None:
        """Put seconds that were excused back on the clock."""
        with self._lock:
            self._excused_seconds -= seconds
        self._report(WAIT_EVENT, -seconds)

    def begin(self, call: ModelCall, cut_short: Callable[[], None]) -> int:
        """Add a call that is under way, and return its number. `cut_short` must end it, if `close` comes first."""
        with self._lock:
            number = len(self.calls)
            self.calls.append(call)
            self._unfinished[number] = cut_short
        self._report(CALL_EVENT, (number, call))
        return number

    def has_call_under_way(self) -> bool:
        """Whether a call has begun and not ended."""
        return bool(self._unfinished)

    def note_keys(self, keys: list[str]) -> None:
        """Pass on a call's credentials, so that they can be hidden. One from a vault is in no variable or file."""
        self._report(KEYS_EVENT, keys)

    def note_unread(self, tools: set[str]) -> None:
        """Note a call of which nothing is known but the names of the `tools` that it offered."""
        self.has_unread_calls = True
        self.unread_tools |= tools
        if tools:
            self.steps_gap = "a model was offered tools through a client or an API that is not read"

    def update(self, number: int, call: ModelCall) -> None:
        """Replace what is known of a call."""
        self.calls[number] = call
        self._report(CALL_EVENT, (number, call))

    def end(self, number: int, call: ModelCall, request: ModelRequest, reply: ModelReply | None) -> None:
        """Say how a call ended."""
        if self._keeps_steps:
            self._exchanges[number] = request, reply
        if reply and reply.choices_differ:
            self.steps_gap = "a reply had several choices, which asked for different tool calls"
        self.update(number, call)
        self._unfinished.pop(number, None)

    def give_up(self, outage: Unavailable) -> None:
        """Note an outage that spoils the trial, whatever the agent makes of it."""
        if self.outage is None:
            self.outage = outage
            self._report(OUTAGE_EVENT, (str(outage), outage.retry_after, outage.waited))

    def close(self) -> None:
        """Take no more calls, and end those under way with as much as has arrived."""
        self.is_open = False
        for cut_short in list(self._unfinished.values()):
            cut_short()
        self._report = _ignore  # A thread that outlives its trial must not speak for the next one.

    def steps(self) -> tuple[Step, ...]:
        """The tool calls that models asked for, with the results that were sent back."""
        if not self._exchanges:
            return ()
        from ..apis.steps import steps_of

        return steps_of(exchange for _, exchange in sorted(self._exchanges.items()))

    def usage(self, reported: Usage | None) -> Usage | None:
        """What the agent `reported`, but no less than its calls were seen to consume: it may not report them all."""
        calls = self.calls
        if reported is None:
            return None if self.has_unread_calls else usage_of(calls)
        cost = fsum(call.cost or 0 for call in calls)
        if reported.cost is not None and reported.cost < cost:
            reported = replace(reported, cost=cost)
        input, output = sum(call.input_tokens or 0 for call in calls), sum(call.output_tokens or 0 for call in calls)
        if reported.all_tokens is not None and reported.all_tokens < input + output:
            reported = replace(reported, input_tokens=input, output_tokens=output, tokens=None)
        return reported


CURRENT_LOG: ContextVar[CallLog | None] = ContextVar("calls")
"""Whose calls the running code makes. None says that they are nobody's, and go out untouched."""


@contextmanager
def calls_of(log: CallLog | None) -> Iterator[None]:
    """Within the block, the calls of watched HTTP clients go through the handler into `log`."""
    token = CURRENT_LOG.set(log)
    try:
        yield
    finally:
        CURRENT_LOG.reset(token)


def usage_of(calls: Sequence[ModelCall]) -> Usage | None:
    """What calls consumed together. A sum is unknown if any part is. A request that was turned down costs nothing."""
    served = [call for call in calls if not call.refused]
    if not served:
        return None
    writers = [call for call in served if not call.only_embeds] or served
    return Usage(
        input_tokens=_total([call.input_tokens for call in served], sum),
        output_tokens=_total([call.output_tokens for call in served], sum),
        cost=_total([call.cost for call in served], fsum),
        model=writers[-1].model,
    )


def _total(amounts: Sequence[float | None], add: Callable[[Any], Any]) -> Any:
    return None if None in amounts else add(amounts)
