"""The one path of every model call: a kept reply, or else requests until one gets past any outage.

It is written once, as a coroutine. For a sync client nothing in it suspends, and `run_blocking` runs it to its end.
"""

import time
from collections.abc import Coroutine
from typing import Any, Protocol, TypeVar

from ...core.errors import Unavailable
from ...core.values import encode
from ..backoff import Backoff
from .call import Received, SeenCall
from .pacing import Pacer
from .types import RawReply

T = TypeVar("T")

_LONGEST_SLEEP_SECONDS = 0.1
_TOO_MANY_REQUESTS = 429


class Exchange(Protocol):
    """One request in the hands of an HTTP client, which can send it several times."""

    async def send(self) -> Received | None:
        """Send it, and read the reply or catch the error. None for a stream that has begun, which is left unread."""

    async def sleep(self, seconds: float) -> None:
        """Wait, in the way of the client's caller."""

    def hand_over(self, call: SeenCall) -> Any:
        """Return the latest response, or raise its error. The end of a stream ends `call`."""

    def respond(self, reply: RawReply) -> Any:
        """A response of the client's own type, which no server has sent."""


async def handle(call: SeenCall, exchange: Exchange) -> Any:
    """The response for the agent. An outage is waited out, and once that is given up the trial sends nothing more."""
    if call.claim and (stored := call.claim.stored):
        call.end_with_stored(stored)
        return exchange.respond(stored.raw)
    began = time.monotonic()
    try:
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
    return exchange.hand_over(call)


def run_blocking(coroutine: Coroutine[Any, Any, T]) -> T:
    """The result of a coroutine that never suspends. It needs no event loop, and disturbs none."""
    try:
        coroutine.send(None)
    except StopIteration as end:
        result: T = end.value
        return result
    raise RuntimeError("a sync client's call was suspended")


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


async def _wait(call: SeenCall, exchange: Exchange, seconds: float) -> None:
    """Wait off the trial's clock. Raises `Unavailable` as soon as the trial is spoiled or over."""
    log, until = call.log, time.monotonic() + seconds
    while log.outage is None and log.is_open:
        step = min(until - time.monotonic(), _LONGEST_SLEEP_SECONDS)
        if step <= 0:
            return
        log.excuse(coming=step)
        call.waited += step
        await exchange.sleep(step)
    raise Unavailable(str(log.outage or "the trial is over"))


def _refusal(outage: Unavailable) -> RawReply:
    """The header keeps the SDKs of OpenAI and Anthropic from trying again. Any other gets the same reply at once."""
    headers = [("content-type", "application/json"), ("x-should-retry", "false")]
    return RawReply(503, headers, encode({"error": {"code": 503, "message": str(outage)}}))
