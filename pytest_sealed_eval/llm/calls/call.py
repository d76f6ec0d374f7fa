"""One model call, from its request to its entry in the log."""

import re
import sys
import threading
import time
from collections.abc import Callable
from urllib.parse import urlsplit

from msgspec.structs import replace

from ...core.errors import Unavailable, UsageError
from ...core.record import UNREADABLE, ModelCall, Step
from ...core.text import one_line, shorten
from ...core.values import as_text, plain
from ..apis.cost import cache_discount, cost_of, unusual_tier
from ..apis.events import EventParser
from ..apis.offered import tools_in
from ..apis.steps import asked_steps
from ..apis.table import APIS, read_reply
from ..apis.types import ModelReply, ModelRequest
from ..failures import Blame, Callee, Rejected, find_row
from ..provider_reply import NO_REPLY, ProviderReply
from ..raised import reply_behind
from .credentials import credentials_in
from .log import CallLog
from .meter import CallCharge, Meter
from .other_requests import OFFER_EVENT
from .types import CallResult, HeaderPairs, RawReply, Reservation, StoredReply

_KEPT_TEXT = 300
_SHORTEST_CREDENTIAL = 6
_UNFINISHED = "was not finished"
_TIMED_OUT = "raised ReadTimeout"


class Received:
    """What has come of one request so far. `error` is what the HTTP client raised, before the body or within it."""

    def __init__(
        self,
        raw: RawReply | None = None,
        error: BaseException | None = None,
        *,
        ended: bool = True,
        longest_pause: float = 0,
    ) -> None:
        self.raw, self.error, self.longest_pause = raw, error, longest_pause
        self.ended = ended and error is None
        """Whether the body was read to its end."""

    def as_provider_reply(self, *, is_stream: bool = False) -> ProviderReply:
        """For the table of failures. A stream is described by its last event, which is where an error stands."""
        if isinstance(self.error, Exception):
            return reply_behind(self.error)
        if self.raw is None:
            return ProviderReply(200)  # It was cancelled, which is no failure of the provider's.
        events = EventParser().feed(self.raw.body[-8192:], final=True) if is_stream else []
        body = events[-1].data.encode() if events else self.raw.body
        reply = ProviderReply.parse(self.raw.status, dict(self.raw.headers), body)
        # In llama.cpp's version of Anthropic's API, only the name of the event says that it is an error.
        is_bare_error = events and events[-1].name == "error" and reply.error() is None
        return replace(reply, body={"error": reply.body}) if is_bare_error else reply


class SeenCall:
    """Making one enters it in the log, as unfinished. Neither the address nor a header ever goes there.

    `unshared` is the caller's reason, if it has one, why the request must go out even if its reply is known.
    """

    def __init__(self, log: CallLog, request: ModelRequest, headers: HeaderPairs, unshared: str | None = None) -> None:
        self.log, self.request, self._headers = log, request, headers
        self._api = APIS[request.api]
        self.host = urlsplit(request.url).netloc.rpartition("@")[2]
        log.note_keys(credentials_in(request.url, headers, _SHORTEST_CREDENTIAL, only_certain=True))
        if offered := tools_in(request.body):
            sys.audit(OFFER_EVENT, offered)
        self.reservation: Reservation | None = None
        if log.replies and unshared:
            log.replies.decline(unshared)
        elif log.replies:
            self.reservation = log.replies.reserve(request, headers)
        self.stream_began: float | None = None
        self.meter = Meter(log.settings)
        self.charge = CallCharge(self.meter)
        self.sent = time.monotonic()
        """When its latest request went out."""
        self.silence = 0.0
        """How long that request waited for the head of its reply."""
        self.so_far: Callable[[], Received] = lambda: Received(ended=False)
        """Gives what has arrived, for a call that is cut short."""
        self.waited = 0.0
        """The seconds for which it was held back."""
        self.has_ended = False
        self._ending = threading.RLock()
        self._entry = ModelCall(request.api, request.model, error=_UNFINISHED, only_embeds=self._api.only_embeds)
        self._number = log.begin(self._entry, lambda: self.end(self.so_far()))

    def note_retry(self) -> None:
        """Count a request that met an outage, and is to be sent again."""
        self._entry = replace(self._entry, retries=self._entry.retries + 1)
        self.log.update(self._number, self._entry)

    def failure(self, reply: ProviderReply) -> Exception | None:
        """What the table of failures makes of a reply: `Unavailable`, `Rejected`, `UsageError` or nothing."""
        row, error = find_row(reply, Callee.AGENTS_MODEL), reply.error()
        model = self.request.model or "the model"
        if row is None or error is None:
            is_empty = not self.request.streams and isinstance(reply.body, dict) and not reply.body.get("choices", True)
            return Unavailable(f"{model} sent no answer") if is_empty and self.log.settings.silence_is_outage else None
        if reply.status == NO_REPLY and row.blame is Blame.AGENT and self.log.settings.silence_is_outage:
            return Unavailable(f"{model} gave no reply in time")
        if reply.status == NO_REPLY:
            return row.exception(f"no connection to {model} at {self.host} ({_error_class(reply)})", reply)
        said = self._without_credentials(as_text(error.message or "no reason given"))
        return row.exception(f"{model} answered with HTTP {reply.status}: {one_line(shorten(said, 300), 400)}", reply)

    def end_with_stored(self, stored: StoredReply) -> None:
        """End it with a kept reply, at what that first took."""
        self.has_ended = True
        reply = read_reply(self.request, stored.raw.status, stored.raw.body)
        self.charge.note_shared()
        # An older version may have stored it.
        entry = (
            _with_tools(replace(stored.call, tier=unusual_tier(reply)), self.request, reply) if reply else stored.call
        )
        self.log.end(self._number, replace(entry, retries=0, shared=True), self.request, reply)
        self._settle(CallResult(stored, reply))

    def end_timed_out(self, seconds: float) -> None:
        """End it as its client would have after so long, since the reply is known to take longer."""
        self.has_ended = True
        self.charge.note_shared()
        entry = replace(self._entry, seconds=seconds, error=_TIMED_OUT, shared=True)
        self.log.end(self._number, entry, self.request, None)
        self._settle(CallResult())

    def end(self, received: Received) -> None:
        """Read what arrived, price it and log it. Only the first end counts."""
        # A trial that ends while another thread is in here must wait for the entry.
        with self._ending:
            if not self.has_ended:
                self.has_ended = True
                self._enter_in_log(received)

    def _enter_in_log(self, received: Received) -> None:
        raw = received.raw
        streamed = time.monotonic() - self.stream_began if self.stream_began else 0
        reply = read_reply(self.request, raw.status, raw.body) if raw else None
        entry = replace(self._entry, seconds=round(time.monotonic() - self.sent, 6), error=None)
        if reply:
            entry = self._with_reply(entry, reply)
        is_whole = received.ended or self._api.has_last_event
        is_complete = reply is not None and reply.complete and is_whole
        if is_complete:
            self.log.set_up_error = None
        else:
            entry = self._with_failure(entry, received)
            if reply and reply.is_pending:
                entry = replace(entry, error=UNREADABLE)
            elif reply and reply.is_finished:
                entry = replace(entry, lacks_only_end=True)
        self.charge.note_end(entry)
        self.log.end(self._number, entry, self.request, reply)
        if raw and (is_complete or self._is_rejection(received)):
            silence = self.silence if streamed else max(self.silence, received.longest_pause)
            self._settle(CallResult(StoredReply(raw, entry, streamed, received.longest_pause), reply, silence))
        elif entry.error == _TIMED_OUT and not self.stream_began:
            self._settle(CallResult(silence=entry.seconds))
        else:
            self._settle(None)

    def _is_rejection(self, received: Received) -> bool:
        """Whether the model gave an agent an error to deal with. Asking again in its place would hide how it does."""
        reply = received.as_provider_reply(is_stream=self.request.streams)
        error = reply.error()
        is_error = error is not None and error.status >= 400
        return is_error and not self.log.settings.silence_is_outage and isinstance(self.failure(reply), Rejected)

    def _settle(self, result: CallResult | None) -> None:
        if self.reservation:
            self.reservation.settle(result)

    def _with_reply(self, entry: ModelCall, reply: ModelReply) -> ModelCall:
        began = time.monotonic()
        priced = (reply, self.request.url, self.request.model, self.log.prices)
        cost, discount = cost_of(*priced), cache_discount(*priced)
        self.log.excuse(past=time.monotonic() - began)  # The table of prices may have had to load.
        return replace(
            _with_tools(entry, self.request, reply),
            model=reply.model or entry.model,
            input_tokens=reply.tokens.input,
            output_tokens=reply.tokens.output,
            cached_tokens=reply.tokens.cached or None,
            cost=cost,
            cache_discount=discount,
            tier=unusual_tier(reply),
            text=_beginning(reply.text),
        )

    def _with_failure(self, entry: ModelCall, received: Received) -> ModelCall:
        reply = received.as_provider_reply(is_stream=self.request.streams)
        failure = self.failure(reply)
        self.log.set_up_error = failure if isinstance(failure, UsageError) else None
        if isinstance(failure, Unavailable):
            # The agent has been handed part of a stream, so the request cannot be sent again behind its back.
            self.log.give_up(failure)
        if reply.status == NO_REPLY:
            return replace(entry, error=f"raised {_error_class(reply)}")
        if error := reply.error():
            return replace(entry, error=f"got HTTP {error.status}", refused=reply.status != 200)
        if reply.status == 200 and received.ended and entry.input_tokens is None and not entry.text:
            return replace(entry, error=UNREADABLE)
        return replace(entry, error=_UNFINISHED)

    def _without_credentials(self, text: str) -> str:
        """Some servers repeat the key that they were sent."""
        for secret in credentials_in(self.request.url, self._headers, _SHORTEST_CREDENTIAL):
            text = text.replace(secret, "[key]")
        return text


def _error_class(reply: ProviderReply) -> str:
    """The exception's own message may hold the address, and with it a key."""
    return str(reply.body).partition(" ")[0]


def _with_tools(entry: ModelCall, request: ModelRequest, reply: ModelReply) -> ModelCall:
    return replace(
        entry,
        tools=tuple(call.name for call in reply.tool_calls if not call.hosted),
        asked=asked_steps(request, reply),
        hosted=tuple(Step(call.name, call.named_arguments) for call in reply.tool_calls if call.hosted),
    )


def _beginning(text: str) -> str:
    if len(text) > _KEPT_TEXT:
        # The last word may be the head of a secret, which could no longer be recognised.
        text = re.sub(r"[!-~]*\Z", "", text[:_KEPT_TEXT]) + "..."
    return str(plain(text))
