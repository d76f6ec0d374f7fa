"""Everything that is shown about one suite."""

from .calibration import Calibration, Degenerate
from .decision import Decision, Verdict
from .errors import Problem
from .finding import Finding
from .lock import Version
from .record import Arm
from .values import Frozen


class ArmTotals(Frozen):
    """`calls` counts agent calls made in this run, `reused` the stored trials, `outages` the calls that were retried."""

    spec: str
    calls: int = 0
    reused: int = 0
    outages: int = 0


class CaseResult(Frozen):
    """The trials of one case. `reason` says why the candidate's first failed trial failed."""

    candidate: tuple[bool, ...] = ()
    baseline: tuple[bool, ...] = ()
    reason: str = ""


class Readings(Frozen):
    """What the graded trials show."""

    cases: dict[str, CaseResult]


class Report(Frozen):
    """One suite's verdict with its grounds. A part is missing if the evaluation stopped before it.

    `path` is the suite's folder as it would be typed in a command. `verdict` is None for a sound suite that was audited
    without an agent. `reasons` are sentences, the cause first, and `next` is the command to run next.
    """

    name: str
    path: str
    verdict: Verdict | None
    version: str | None = None
    digest: str | None = None
    run: str | None = None
    reasons: tuple[str, ...] = ()
    problems: tuple[Problem, ...] = ()
    next: str = ""
    calibration: Calibration | None = None
    degenerates: dict[str, Degenerate] = {}
    decision: Decision | None = None
    arms: dict[Arm, ArmTotals] = {}
    readings: Readings | None = None
    findings: tuple[Finding, ...] = ()
    known_gaps: tuple[str, ...] = ()
    history: tuple[Version, ...] = ()
    since_baseline: tuple[Version, ...] = ()
    """The versions sealed after the one at a `git:` baseline."""
