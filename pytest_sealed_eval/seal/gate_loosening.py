"""The ways in which one lock's floors, margins, scores and limits ask less than another's."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ..core.case import Case
from ..core.record import PASS
from ..core.scores import UNIT
from ..gate.criteria import floors_of, margin, terms
from ..gate.limits import stated_limits
from .changes import named
from .types import Lock


def scores(old: Lock, new: Lock) -> Iterator[str]:
    """Scores that are gone, and ranges that are wider, which makes every drop count for less."""
    yield from named("removed", [name for name in old.scores if name not in new.scores], "score")
    for name, (low, high) in old.scores.items():
        new_low, new_high = new.scores.get(name, (low, high))
        if new_low < low or new_high > high:
            yield f"widened the range of {name} from ({low:g}, {high:g}) to ({new_low:g}, {new_high:g})"


def floors(old: Lock, new: Lock) -> Iterator[str]:
    """Floors of the pass rate or of a score that are lower or gone."""
    for measurement in (PASS, *old.gate.scores):
        for name, was in floors_of(old.gate, measurement).items():
            present = floors_of(new.gate, measurement)
            now = max((floor for other, floor in present.items() if terms(other) == terms(name)), default=None)
            if now is None:
                yield f"removed the floor of {_subject(name, measurement)}"
            elif now < was:
                yield f"lowered the floor of {_subject(name, measurement)} from {was:g} to {now:g}"


def margins(old: Lock, new: Lock, name: str, members: Sequence[Case]) -> Iterator[str]:
    """The wider margins of one slice. They also follow its cases, weights and ranges, which are judged on their own."""
    earlier = replace(new.gate, margins=old.gate.margins, scores=old.gate.scores)
    kept = {score: range for score, range in new.scores.items() if score in old.scores}
    for measurement, range in {PASS: UNIT, **kept}.items():
        was, now = (margin(name, members, policy, measurement, range) for policy in (earlier, new.gate))
        if now > was:
            yield f"widened the margin of {_subject(name, measurement)} from {float(was):g} to {float(now):g}"


def limits(old: Lock, new: Lock) -> Iterator[str]:
    """Limits that are higher or gone."""
    present = stated_limits(new.gate)
    for (quantity, statistic), was in stated_limits(old.gate).items():
        now = present.get((quantity, statistic))
        if now is None:
            yield f"removed the limit on {quantity} ({statistic})"
        elif now > was:
            yield f"raised the limit on {quantity} ({statistic}) from {was:g} to {now:g}"


def _subject(name: str, measurement: str) -> str:
    return name if measurement == PASS else f"{name} for {measurement}"
