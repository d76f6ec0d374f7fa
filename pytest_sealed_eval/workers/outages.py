"""Waiting for a provider that is away."""

import random

from ..core.errors import Unavailable

_LONGEST_PAUSE = 120.0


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
