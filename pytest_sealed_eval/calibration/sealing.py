"""What a complete calibration means for a suite that has a lock, and for one that is yet to get it."""

from msgspec.structs import replace

from ..core.errors import Problem
from ..core.text import count, one_line
from ..seal.types import Lock
from .types import CalibrationResult, Survivor

_LONGEST_EXAMPLE = 60


def against_lock(calibrated: CalibrationResult, lock: Lock | None) -> CalibrationResult:
    """With a lock, the result says what that lacks. Without one, a survivor that `blocks` is its first problem."""
    found = calibrated.calibration
    if lock:
        ran, sealed = (*calibrated.generators, *calibrated.passes), {*lock.generators, *lock.degenerates}
        behind = tuple(name for name in ran if name not in sealed)
        return replace(calibrated, calibration=replace(found, behind=behind))
    blocking = [_problem(survivor) for survivor in found.survivors if survivor.blocks]
    return replace(calibrated, problems=(*blocking, *calibrated.problems))


def _problem(survivor: Survivor) -> Problem:
    key = one_line(survivor.key)
    is_short = survivor.right and len(survivor.right + survivor.wrong) <= _LONGEST_EXAMPLE
    example = f', such as "{one_line(survivor.wrong)}" for "{one_line(survivor.right)}"' if is_short else ""
    return Problem(
        f"the verifier passes {survivor.meaning} in {survivor.cases:,} of {count(survivor.tried, 'case')} tried "
        f"({key}){example}",
        advice="Make the verifier reject it, or wrong answers will count as right. "
        "If such answers are right, say why in sealed.yaml: "
        f'`calibration: {{accept: {{"{key}": REASON}}}}`.',
    )
