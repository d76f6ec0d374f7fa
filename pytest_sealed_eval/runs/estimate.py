"""What a run is likely to take, in trials, money and time."""

from contextlib import suppress
from itertools import islice

import msgspec

from ..core.files import write_atomically
from ..core.spend import money
from ..core.text import count
from ..core.values import Frozen, encode
from .store import Run

_FILE = "size.json"
_MOST_RUNS_SEARCHED = 200
_SHORTEST_SECONDS_SHOWN = 30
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

    def described(self, *, exact: bool) -> str:
        """As in "about 1,400 trials, $12.00 and 25 min". `exact` says that the number of trials is certain."""
        others = [f"${money(_two_digits(self.cost))}"] if self.cost else []
        if self.seconds >= _SHORTEST_SECONDS_SHOWN:
            others.append(_duration(self.seconds))
        if exact:
            return count(self.trials, "trial") + (f", about {' and '.join(others)}" if others else "")
        *leading, last = f"about {count(int(_two_digits(self.trials)), 'trial')}", *others
        return f"{', '.join(leading)} and {last}" if leading else last


class _StoredSize(Frozen):
    kind: str
    size: RunSize


def keep_size(run: Run, kind: str, size: RunSize) -> None:
    """Store what a whole run took. Runs of the same `kind` are comparable."""
    write_atomically(run.folder / _FILE, encode(_StoredSize(kind, size)))


def last_size(run: Run, kind: str) -> RunSize | None:
    """What the newest run of that kind beside `run` took, if there is one."""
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
