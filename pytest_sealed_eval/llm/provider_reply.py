"""One plain description of a provider's reply, and the error that it holds, wherever its API puts that."""

import json
import math
import re
import time
from collections.abc import Mapping
from datetime import MAXYEAR
from typing import Self

from ..core.values import Frozen, Json, plain
from .apis.chat_completions import BROKEN_OFF
from .apis.fields import at

NO_REPLY = 0
"""The status of a request that got no reply. Its body names the classes of the exceptions that were raised."""

# An error that arrives after a 200 has a name in place of a status. The first pattern that fits gives it one.
_STATUS_BY_NAME = (
    (r"rate_limit|throttl|resource_exhausted|slow_down|too_many_requests", 429),
    (r"authentication|api_key", 401),
    (r"billing|payment", 402),
    (r"permission", 403),
    (r"overload|unavailable", 503),
    (r"server|internal|api_error|timeout|deadline|upstream|provider|stream_?error", 500),
)
_WITHHELD = ("content_filter:", "function_call_filter", "malformed_function_call")


class ReplyError(Frozen):
    """An error as an HTTP status, the provider's message, and all that it said, as text."""

    status: int
    message: Json
    text: str


class ProviderReply(Frozen):
    """A whole reply, or one event of a stream. `body` is decoded JSON, or else text. Header names are in lower case."""

    status: int
    headers: Mapping[str, str] = {}
    body: Json = None

    @classmethod
    def parse(cls, status: int, headers: Mapping[str, str], data: bytes) -> Self:
        """The reply with this decompressed body, or with this `data` of an event."""
        text = data.decode(errors="replace")
        try:
            # A reply that is cut off within a character holds half a surrogate pair, which msgspec would refuse.
            body = plain(json.loads(text))
        except (ValueError, RecursionError):
            body = text
        return cls(status, {name.lower(): value for name, value in headers.items()}, body)

    def error(self) -> ReplyError | None:
        """What went wrong, going by the status or else by the body. The model's own words are never searched."""
        # Gemini wraps errors, and the events of a stream without SSE, in a list.
        body = self.body[-1] if isinstance(self.body, list) and self.body else self.body
        if not 200 <= self.status < 300:
            return _reply_error(self.status, at(body, "error") or body, str(body))
        choice = at(body, "choices", 0) or at(body, "candidates", 0)
        # Gemini's own reason shows through a gateway that calls a malformed tool call an "error".
        reasons = [at(choice, name) for name in ("finish_reason", "finishReason", "native_finish_reason")]
        ending = " ".join(str(reason) for reason in reasons if reason)
        stated = at(body, "error") or at(body, "response", "error") or at(choice, "error")
        if stated or at(body, "type") == "error":
            return _reply_error(_status_of(stated or body), stated or body, f"{stated or body} {ending}")
        if blocked := at(body, "promptFeedback", "blockReason"):
            return ReplyError(400, f"the prompt was blocked ({blocked})", "content_filter")
        has_content = any(at(choice, name) for name in ("message", "delta"))
        if reasons[0] in BROKEN_OFF:
            return ReplyError(500, f"it broke off ({ending})", ending)
        if ending.lower().startswith(_WITHHELD) or (ending == "content_filter" and not has_content):
            return ReplyError(400, f"the reply was withheld ({ending})", ending)
        return None

    def retry_after(self) -> float | None:
        """The seconds that the provider asks to wait. None if it does not say, or not readably."""
        if (milliseconds := _number(self.headers.get("retry-after-ms"))) is not None:
            return milliseconds / 1000
        if header := self.headers.get("retry-after"):
            from email.utils import mktime_tz, parsedate_tz

            date = parsedate_tz(header)
            return max(mktime_tz(date) - time.time(), 0) if date and date[0] <= MAXYEAR else _number(header)
        delay = re.search(r"retryDelay\W+([\d.]+)s", str(self.body))  # Gemini says it in the body alone.
        return _number(delay[1]) if delay else None


def _reply_error(status: int, stated: Json, text: str) -> ReplyError:
    return ReplyError(status, at(stated, "message") or stated, text)


def _status_of(stated: Json) -> int:
    """The status that an error inside a 200 stands for."""
    labels = [str(label) for name in ("code", "status", "type") if (label := at(stated, name))]
    for label in labels:
        if re.fullmatch("[45][0-9][0-9]", label):
            return int(label)
    names = " ".join(label for label in labels if label != "error" and not label.isdigit())
    for pattern, status in _STATUS_BY_NAME:
        if re.search(pattern, names, re.IGNORECASE):
            return status
    # A name that is not known to mean an outage must not earn another try.
    return 400 if names else 500


def _number(text: str | None) -> float | None:
    try:
        number = float(text or "")
    except ValueError:
        return None
    return max(number, 0) if math.isfinite(number) else None
