"""Whose failure an error is: an outage, the agent's own, or a mistake in the set-up.

| HTTP status        | From a model that we call | From an agent's service | Raised by a Python agent |
| ------------------ | ------------------------- | ----------------------- | ------------------------ |
| 429, 502-504, 529  | outage                    | outage                  | outage                   |
| 408, any other 5xx | outage                    | the agent's             | the agent's              |
| 401, 403-405, 407  | set-up                    | set-up                  | the agent's              |
| any other 4xx      | set-up, or `Rejected`     | the agent's             | the agent's              |

The machine's own trouble, such as a full disk (`core/machine.py`), is an outage wherever it is raised.
"""

import math
import re
import time
from collections.abc import Iterator, Sequence
from datetime import MAXYEAR
from email.utils import mktime_tz, parsedate_tz

from ..core.errors import NoAnswer, Problem, Unavailable, UsageError, describe
from ..core.machine import is_machine_trouble

_OUTAGE_STATUSES = (429, 502, 503, 504, 529)  # 529 is Anthropic's word for overload.
_SET_UP_STATUSES = (401, 403, 404, 405, 407)
_WHAT_TO_CHECK = {401: "key", 402: "account", 403: "key", 404: "name and address"}
# By name, because an agent imports nothing from the plugin, and the plugin nothing from the agent's HTTP client.
_OUTAGE_CLASSES = {"Unavailable", "ConnectionRefusedError", "APIConnectionError", "ConnectError", "ConnectTimeout"}
_MOST_CAUSES = 10
# Servers share no code for a request that fails for what it says, rather than for how it is set up.
_ABOUT_CONTENT = re.compile(
    r"context[ _](length|limit|size|window)|(?<!max_tokens is )too[ _](long|large)|max_length|too many tokens"
    r"|maximum (number of tokens|prompt length)|`inputs` tokens|content[ _](filter|policy)|invalid_prompt"
    r"|tool_use_failed",
    re.IGNORECASE,
)


class Rejected(Exception):
    """The endpoint works, but will not take this conversation: it is too long, or was filtered."""


def model_error(status: int, message: str, *, code: str | None, body: str, retry_header: str | None) -> Exception:
    """What to raise, with `message`, for a model's error reply: `Unavailable`, `Rejected` or `UsageError`.

    `code` is the provider's name for the error, and `body` all that it said.
    """
    if code == "insufficient_quota":
        return UsageError(Problem(message, advice="Add credit to the account."))
    # OpenAI gives 429 to one request that is over the account's limit for a minute, which no wait can mend.
    if status == 429 and "Request too large" in message:
        return Rejected(message)
    if status in _OUTAGE_STATUSES or status == 408 or status >= 500:
        return Unavailable(message, retry_after(retry_header))
    if status == 413 or (status in (400, 422) and _ABOUT_CONTENT.search(body)):
        return Rejected(message)
    return UsageError(Problem(message, advice=f"Check the model's {_WHAT_TO_CHECK.get(status, 'settings')}."))


def service_error(status: int, excerpt: str, retry_header: str | None) -> Exception:
    """What to raise for an error reply of an agent's own service: `Unavailable`, `UsageError` or `NoAnswer`."""
    message = f"HTTP {status} {excerpt}".strip()
    if status in _OUTAGE_STATUSES:
        return Unavailable(message, retry_after(retry_header))
    if status in _SET_UP_STATUSES:
        advice = "The request did not reach the agent. Check the address and the credentials."
        return UsageError(Problem(f"the service replied {message}", advice=advice))
    return NoAnswer(message)


def find_outage(error: BaseException | None, from_tools: Sequence[BaseException]) -> Unavailable | None:
    """The outage behind an agent's exception, if any. Of what tools raised, only `Unavailable` is one.

    So is the machine's trouble, whoever raised it.
    """
    for raised in (error, *from_tools):
        for cause in _causes(raised):
            # Code that meets a full disk often raises its own error from the handler, and names no cause.
            if trouble := next(filter(is_machine_trouble, filter(None, (cause, cause.__context__))), None):
                return Unavailable(describe(trouble))
    for raised in from_tools:
        if isinstance(raised, Unavailable):
            return raised
    causes = list(_causes(error))
    if any(cause is raised for cause in causes for raised in from_tools):
        return None
    for cause in causes:
        if _has_outage_class(cause) or _has_outage_status(cause):
            return Unavailable(describe(cause), _requested_pause(cause))
    return None


def retry_after(header: str | None) -> float | None:
    """The seconds in a `Retry-After` header, which holds a number or a date. None if it is absent or unreadable."""
    try:
        seconds = float(header or "")
    except ValueError:
        date = parsedate_tz(header or "")
        if date is None or date[0] > MAXYEAR:
            return None
        seconds = mktime_tz(date) - time.time()
    return max(seconds, 0) if math.isfinite(seconds) else None


def _has_outage_class(error: BaseException) -> bool:
    # Not the subclasses of ConnectionError: a connection that breaks after it opened is no outage.
    if type(error).__name__ == "ConnectionError":
        return True
    return any(kind.__name__ in _OUTAGE_CLASSES for kind in type(error).__mro__)


def _has_outage_status(error: BaseException) -> bool:
    holders = (error, getattr(error, "response", None))
    statuses = [getattr(holder, name, None) for holder in holders for name in ("status_code", "status")]
    return any(isinstance(status, int) and status in _OUTAGE_STATUSES for status in statuses)


def _requested_pause(error: BaseException) -> float | None:
    response = getattr(error, "response", error)
    get_header = getattr(getattr(response, "headers", None), "get", None)
    header = get_header("retry-after") if get_header else None
    seconds = getattr(error, "retry_after", None) or retry_after(header)
    return seconds if isinstance(seconds, int | float) else None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """An error and what it was explicitly raised from. A bug in a handler for an outage is still a bug."""
    for _ in range(_MOST_CAUSES):
        if error is None:
            return
        yield error
        wrapped = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else getattr(error, "reason", None)
        error = error.__cause__ or (wrapped if isinstance(wrapped, BaseException) else None)
