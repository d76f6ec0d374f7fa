"""How long to wait before trying again after an outage."""

from ..core.errors import Unavailable

_FIRST_PAUSE_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 120.0


class Backoff:
    """Growing pauses for one trial or request, until it has waited `patience` seconds in all."""

    def __init__(self, patience: float) -> None:
        self._seconds_left = patience
        self._next_pause = _FIRST_PAUSE_SECONDS

    def pause_after(self, outage: Unavailable) -> float:
        """The seconds to wait, which honour the provider's request. Raises `outage` once patience is spent."""
        from random import SystemRandom  # Not the global generator, which the agent may have seeded.

        self._seconds_left -= outage.waited
        if self._seconds_left <= 0:
            raise outage
        jittered = self._next_pause * SystemRandom().uniform(1, 1.5)
        own_pause = min(jittered, self._seconds_left)
        seconds = min(max(outage.retry_after or 0, own_pause), _LONGEST_PAUSE_SECONDS)
        self._seconds_left -= seconds
        self._next_pause *= 2
        return seconds
