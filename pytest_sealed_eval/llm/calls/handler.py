"""The one path of every model call: a kept reply, or else requests until one gets past any outage.

It is written once, as a coroutine. For a sync client nothing in it suspends, and `run_blocking` runs it to its end.
"""

import time
from collections.abc import Coroutine
from typing import Any, NoReturn, Protocol, TypeVar

from msgspec.structs import replace

from ...core.errors import Unavailable
from ...core.values import encode
from ..backoff import Backoff
from .call import Received, SeenCall
from .pacing import Pacer
from .types import RawReply, Reservation, StoredReply

T = TypeVar("T")

_LONGEST_SLEEP_SECONDS = 0.1
_FIRST_LOOK_SECONDS = 0.002
_TOO_MANY_REQUESTS = 429


class Exchange(Protocol):
    """One request in the hands of an HTTP client, which can send it several times."""

    async def send(self) -> Received | None:
        """Send it, and read the reply or catch the error. None for a stream that has begun, which is left unread."""

    async def sleep(self, seconds: float) -> None:
        """Wait, in the way of the client's caller."""

    def hand_over(self, call: SeenCall) -> Any:
        """Return the latest response, or raise its error. The end of a stream ends `call`."""

    def respond(self, reply: RawReply, seconds: float = 0, longest_pause: float = 0) -> Any:
        """A response of the client's own type, which no server has sent. Its body takes `seconds`: see `PacedBody`.

        It times out if the client would not have waited through the pause.
        """

    def read_timeout(self) -> float:
        """For how many seconds the client lets a server be silent."""

    def time_out(self) -> NoReturn:
        """Raise what the client raises once they have passed."""


async def handle(call: SeenCall, exchange: Exchange) -> Any:
    """The response for the agent. An outage is waited out, and once that is given up the trial sends nothing more."""
    began = time.monotonic()
    try:
        if call.reservation and (stored := await _recall(call, call.reservation, exchange)):
            return exchange.respond(stored.raw, stored.streamed, stored.longest_pause)
        received = await _send_until_answered(call, exchange)
    except Unavailable as outage:
        outage.waited = call.log.settings.patience
        call.log.give_up(outage)
        refusal = _refusal(outage)
        call.end(Received(refusal))
        return exchange.respond(refusal)
    except BaseException:
        # The agent's own time limit does not stand still for a wait, and running out in one is not its failure.
        if call.waited > (time.monotonic() - began) / 2:
            call.log.give_up(Unavailable("the agent cancelled a model call that had to wait", waited=call.waited))
        call.end(Received(ended=False))
        raise
    if received:
        call.end(received)
    else:
        call.stream_began = time.monotonic()
    return exchange.hand_over(call)


def run_blocking(coroutine: Coroutine[Any, Any, T]) -> T:
    """The result of a coroutine that never suspends. It needs no event loop, and disturbs none."""
    try:
        coroutine.send(None)
    except StopIteration as end:
        result: T = end.value
        return result
    raise RuntimeError("a sync client's call was suspended")


async def _recall(call: SeenCall, reservation: Reservation, exchange: Exchange) -> StoredReply | None:
    """A kept reply, once it is due, with the time that its stream has left. None if the request must be sent.

    The time really passes, so that the agent's own time-outs and its calls in parallel work as with the model.
    """
    began, excused = time.monotonic(), 0.0
    while (recalled := reservation.recall()) is None:
        pause = min(max(_FIRST_LOOK_SECONDS, (time.monotonic() - began) / 20), _LONGEST_SLEEP_SECONDS)
        # Unless the other trial's request is held back, this is a wait for the model, which the agent has to bear.
        pacer = Pacer(call.log.settings, call.host, call.request.model)
        held_back = call.log.settings.rate is not None or pacer.seconds_paused() > 0
        excused += await _wait(call, exchange, pause, held_back=held_back)
    waited = time.monotonic() - began
    # The wait was off the clock, as it might have come to nothing. As much of it as the model took counts after all.
    if excused:
        call.log.charge(excused * min(recalled.seconds / waited, 1))
    stored = recalled.stored
    # Sending the request instead would give a client with a short time-out a second draw for each slow reply.
    if recalled.silence > (timeout := exchange.read_timeout()) and not call.log.settings.silence_is_outage:
        call.end_timed_out(timeout)
        await exchange.sleep(max(began + timeout - time.monotonic(), 0))
        exchange.time_out()
    if stored:
        call.end_with_stored(stored)
    due = began + recalled.seconds
    if (seconds := due - (stored.streamed if stored else 0) - time.monotonic()) > 0:
        await exchange.sleep(seconds)
    if stored and stored.streamed:
        return replace(stored, streamed=max(due - time.monotonic(), _FIRST_LOOK_SECONDS))
    return stored


async def _send_until_answered(call: SeenCall, exchange: Exchange) -> Received | None:
    """Raises `Unavailable` once patience is spent, or the run's money."""
    log = call.log
    pacer = Pacer(log.settings, call.host, call.request.model)
    backoff: Backoff | None = None
    failed = 0.0
    while True:
        await _wait_for_turn(call, exchange, pacer)
        if reason := call.meter.stop_reason():
            raise Unavailable(reason)
        call.charge.note_sent()
        call.sent = time.monotonic()
        received = await exchange.send()
        reply = received.as_provider_reply() if received else None
        outage = call.failure(reply) if reply else None
        if reply is None or not isinstance(outage, Unavailable):
            if outage is None:
                pacer.note_answer()
            return received
        call.charge.note_outage()
        log.excuse(past=time.monotonic() - call.sent)
        pacer.note_outage(call.sent, outage.retry_after)
        # While other requests get through, a rate limit is a queue, and no outage that could last.
        if backoff is None or (reply.status == _TOO_MANY_REQUESTS and pacer.has_answered_since(failed)):
            backoff, since = Backoff(log.settings.patience), time.monotonic()
        failed = time.monotonic()
        if failed - since >= log.settings.patience:
            raise outage
        seconds = backoff.pause_after(outage)
        call.note_retry()
        await _wait(call, exchange, seconds)


async def _wait_for_turn(call: SeenCall, exchange: Exchange, pacer: Pacer) -> None:
    while True:
        while (seconds := pacer.seconds_paused()) > 0:
            await _wait(call, exchange, min(seconds, _LONGEST_SLEEP_SECONDS))
        seconds = pacer.take_turn()
        await _wait(call, exchange, seconds)
        # Turns that came during a pause are lost, or their requests would all go out at its end.
        if seconds <= 0 or pacer.seconds_paused() <= 0:
            return


async def _wait(call: SeenCall, exchange: Exchange, seconds: float, *, held_back: bool = True) -> float:
    """Wait off the trial's clock, and return the seconds excused. Raises `Unavailable` if it is spoiled or over."""
    log, until, excused = call.log, time.monotonic() + seconds, 0.0
    while log.outage is None and log.is_open:
        step = min(until - time.monotonic(), _LONGEST_SLEEP_SECONDS)
        if step <= 0:
            return excused
        excused += log.excuse(coming=step)
        call.waited += step if held_back else 0
        await exchange.sleep(step)
    raise Unavailable(str(log.outage or "the trial is over"))


def _refusal(outage: Unavailable) -> RawReply:
    """The header keeps the SDKs of OpenAI and Anthropic from trying again. Any other gets the same reply at once."""
    headers = [("content-type", "application/json"), ("x-should-retry", "false")]
    return RawReply(503, headers, encode({"error": {"code": 503, "message": str(outage)}}))
