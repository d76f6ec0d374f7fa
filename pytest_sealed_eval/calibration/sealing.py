"""What a complete calibration means for a suite that has a lock, and for one that is yet to get it."""

from collections.abc import Sequence

from msgspec.structs import replace

from ..core.errors import Problem
from ..core.text import one_line
from ..seal.types import Lock
from .types import CalibrationResult, Survivor
from .wording import described

_MOST_NAMED = 3


def against_lock(calibrated: CalibrationResult, lock: Lock | None) -> CalibrationResult:
    """With a lock, the result says what that lacks. Without one, survivors that block are its first problem."""
    found = calibrated.calibration
    if lock:
        ran, sealed = (*calibrated.generators, *calibrated.passes), {*lock.generators, *lock.degenerates}
        behind = tuple(name for name in ran if name not in sealed)
        return replace(calibrated, calibration=replace(found, behind=behind))
    blocking = [survivor for survivor in found.survivors if survivor.blocks]
    return replace(calibrated, problems=(_problem(blocking), *calibrated.problems)) if blocking else calibrated


def _problem(blocking: Sequence[Survivor]) -> Problem:
    worst, *others = blocking
    also = f". It also passes {'; '.join(map(described, others[:_MOST_NAMED]))}" if others else ""
    keys = ", ".join(f'"{one_line(survivor.key)}": REASON' for survivor in blocking)
    return Problem(
        f"the verifier passes {described(worst)}{also}",
        advice="Make it reject such answers, or a wrong agent will count as right. "
        f"If they are right, say why in sealed.yaml: `calibration: {{accept: {{{keys}}}}}`.",
    )
