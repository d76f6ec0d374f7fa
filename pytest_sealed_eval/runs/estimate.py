"""What a run is likely to take, in trials, money and time."""

import time
from collections.abc import Callable
from contextlib import suppress
from itertools import islice

import msgspec

from ..core.files import write_atomically
from ..core.spend import Spend, dollars
from ..core.text import count
from ..core.values import Frozen, encode, fingerprint
from .collector import TrialCollector
from .request import Request
from .store import Run

_FILE = "size.json"
_MOST_RUNS_SEARCHED = 200
_SHORTEST_SECONDS_SHOWN = 30
_FEWEST_TRIALS_SHOWN = 100
_MINUTE, _HOUR = 60, 3600


class RunSize(Frozen):
    """Live trials, with their cost if it is known, and the seconds that it takes to run and grade them."""

    trials: int
    cost: float | None
    seconds: float

    def scaled_to(self, trials: int) -> "RunSize":
        """The size of so many trials like these."""
        factor = trials / self.trials
        return RunSize(trials, self.cost and self.cost * factor, self.seconds * factor)

    def cost_and_time(self) -> list[str]:
        """Each in round figures, if it is known and worth saying."""
        cost = [dollars(_two_digits(self.cost))] if self.cost else []
        return cost + ([_duration(self.seconds)] if self.seconds >= _SHORTEST_SECONDS_SHOWN else [])

    @property
    def is_slight(self) -> bool:
        """Whether the run is too short and too cheap, as far as is known, to be worth announcing."""
        return self.trials < _FEWEST_TRIALS_SHOWN and not self.cost_and_time()

    def described(self, *, exact: bool) -> str:
        """As in "about 1,400 trials, $12.00 and 25 min". `exact` says that the number of trials is certain."""
        others = self.cost_and_time()
        if exact:
            return count(self.trials, "trial") + (f", about {' and '.join(others)}" if others else "")
        *leading, last = f"about {count(int(_two_digits(self.trials)), 'trial')}", *others
        return f"{', '.join(leading)} and {last}" if leading else last


class _StoredSize(Frozen):
    kind: str
    size: RunSize


class Estimate:
    """Measures a run from `start` on. `spent` gives what it has spent so far.

    `last` is what the newest comparable run took: one of the same suite and agent specs that the gate did not refuse.
    """

    def __init__(self, run: Run, collector: TrialCollector, request: Request, spent: Callable[[], Spend]) -> None:
        self._run, self._collector, self._spent = run, collector, spent
        specs = {arm: agent.spec for arm, agent in run.header.agents.items()}
        self._kind = fingerprint((run.header.digest, specs, request.record))
        self.last = _last_size(run, self._kind) if collector.live else None

    def start(self) -> None:
        """Call it when the first trial is about to start."""
        self._started, self._spent_before = time.monotonic(), self._spent()

    def so_far(self) -> RunSize:
        """What the trials have taken. The cost is unknown unless every call that ended had a price."""
        spent = self._spent() - self._spent_before
        cost = spent.cost if spent.unpriced == spent.unfinished else None
        return RunSize(self._collector.live_trials(), cost, time.monotonic() - self._started)

    def keep(self) -> None:
        """Store what the whole run took, for the next one."""
        if self._collector.live_trials():
            write_atomically(self._run.folder / _FILE, encode(_StoredSize(self._kind, self.so_far())))


def _last_size(run: Run, kind: str) -> RunSize | None:
    for folder in islice(sorted(run.folder.parent.iterdir(), reverse=True), _MOST_RUNS_SEARCHED):
        with suppress(OSError, ValueError):
            stored = msgspec.json.decode((folder / _FILE).read_bytes(), type=_StoredSize)
            if stored.kind == kind:
                return stored.size
    return None


def _two_digits(number: float) -> float:
    return float(f"{number:.2g}")


def _duration(seconds: float) -> str:
    return f"{max(seconds / _MINUTE, 1):.0f} min" if seconds < 2 * _HOUR else f"{seconds / _HOUR:,.0f} h"
