"""Telling a provider that is away from an agent that failed, and waiting for it."""

import random
from collections.abc import Iterator, Sequence

from ..core.errors import Unavailable, describe
from ..llm.failures import AWAY_STATUSES, retry_after

# By name, because an agent imports nothing from the plugin, and the plugin nothing from the agent's HTTP client.
_AWAY_NAMES = {"Unavailable", "ConnectionRefusedError", "APIConnectionError", "ConnectError", "ConnectTimeout"}
_LONGEST_PAUSE = 120.0


def find_outage(error: BaseException | None, from_tools: Sequence[BaseException]) -> Unavailable | None:
    """The outage behind an agent's exception, if any. Of what tools raised, only `Unavailable` is one."""
    for raised in from_tools:
        if isinstance(raised, Unavailable):
            return raised
    causes = list(_causes(error))
    if any(cause is raised for cause in causes for raised in from_tools):
        return None
    for cause in causes:
        response = getattr(cause, "response", cause)
        statuses = [getattr(each, name, None) for each in (cause, response) for name in ("status_code", "status")]
        names = {kind.__name__ for kind in type(cause).__mro__}
        if names & _AWAY_NAMES or type(cause).__name__ == "ConnectionError" or any(map(_is_away, statuses)):
            header = getattr(getattr(response, "headers", None), "get", lambda name: None)("retry-after")
            after = getattr(cause, "retry_after", None) or retry_after(header)
            return Unavailable(describe(cause), after if isinstance(after, int | float) else None)
    return None


def _is_away(status: object) -> bool:
    return isinstance(status, int) and status in AWAY_STATUSES


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """An error and what it was explicitly raised from. A bug in a handler for an outage is still a bug."""
    for _ in range(10):
        if error is None:
            return
        yield error
        wrapped = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else getattr(error, "reason", None)
        error = error.__cause__ or (wrapped if isinstance(wrapped, BaseException) else None)


class Backoff:
    """Growing pauses for one trial, until it has waited `patience` seconds in all."""

    def __init__(self, patience: float) -> None:
        self._left, self._next = patience, 0.1

    def pause(self, outage: Unavailable) -> float:
        """How long to wait before the next try. Raises `outage` when it is time to give up."""
        if self._left <= 0:
            raise outage
        # The jitter does not use the global generator, which the agent may have seeded.
        ours = min(self._next * random.SystemRandom().uniform(1, 1.5), self._left)
        seconds = min(max(outage.retry_after or 0, ours), _LONGEST_PAUSE)
        self._left -= seconds
        self._next *= 2
        return seconds
