"""Shared replies for a caller that may never call a model, and should then import nothing for them."""

import math
import sys
import threading
from collections.abc import Callable
from typing import Protocol

from ..apis.types import ModelRequest
from ..calls.types import HeaderPairs, Replies, Reservation
from .types import ReplySettings


class TrialInRound(Protocol):
    """A trial's job or its record."""

    @property
    def case(self) -> str:
        """The case's id."""

    @property
    def faced(self) -> str:
        """The fingerprint of what the agent is shown of the case."""

    @property
    def round(self) -> int:
        """The number that trials which share replies have in common."""

    @property
    def seed(self) -> int:
        """The trial's seed."""


def replies_for(
    settings: ReplySettings | None, trial: TrialInRound, seconds_left: Callable[[], float] = lambda: math.inf
) -> Replies | None:
    """None if the trial shares nothing. `seconds_left` tells how far off the caller's time limit is."""
    return _RepliesOnUse(settings, trial, seconds_left) if settings and trial.round else None


def preload_sharing() -> None:
    """Import what sharing needs if an HTTP client is loaded, so that forks of this process need not each do it."""
    if "httpx2" in sys.modules or "httpx" in sys.modules:
        from . import reservations  # noqa: F401


class _RepliesOnUse:
    def __init__(self, settings: ReplySettings, trial: TrialInRound, seconds_left: Callable[[], float]) -> None:
        self._settings, self._trial, self._seconds_left = settings, trial, seconds_left
        self._lock = threading.Lock()
        self._replies: Replies | None = None

    def reserve(self, request: ModelRequest, headers: HeaderPairs) -> Reservation | None:
        return self._made().reserve(request, headers)

    def decline(self, reason: str) -> None:
        self._made().decline(reason)

    def _made(self) -> Replies:
        from .reservations import TrialReplies
        from .rounds import RoundFolder

        with self._lock:
            if self._replies is None:
                trial = self._trial
                folder = RoundFolder.of(self._settings, trial.case, trial.faced, trial.round)
                self._replies = TrialReplies(self._settings, folder, trial.seed, self._seconds_left)
            return self._replies
