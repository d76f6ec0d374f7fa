"""What calibration and the audit found."""

from collections.abc import Callable, Iterable, Mapping
from typing import Literal

from ..core.case import Attempt, Case
from ..core.errors import Finding, Problem
from ..core.record import Check
from ..core.values import Frozen
from ..seal.types import DegenerateScores, SealedProbes


class WrongVerdict(Frozen):
    """The known example `name` of a case, on which the verifier did not say what it had to. `detail` says why."""

    case: str
    name: str
    expected: Literal["pass", "fail"]
    got: Literal["pass", "fail", "error"]
    detail: str = ""
    file: str = ""
    line: int = 0


class Survivor(Frozen):
    """Probes of one kind on one field that the verifier passed, on `cases` cases.

    `example` is one line about the smallest, `near_miss` is YAML to paste, and `key` goes under `calibration.accept`.
    A run takes its survivors from the lock, which has no examples. With `at_least`, some cases were spared the probes.
    """

    probe: str
    field: str
    cases: int
    key: str
    example: str
    near_miss: str
    at_least: bool = False


class JudgeScore(Frozen):
    """How a model judge did on the examples with known verdicts, and when asked twice."""

    right: int
    examples: int
    kappa: float | None
    disagreements: int
    repeated: int
    calls: int


class Calibration(Frozen):
    """How the verifier did on the known examples and the probes.

    `cases` is how many cases the generated examples covered. `false_accept` is the 95% upper bound on the share of
    `lineages` in which it passes a wrong near miss.
    """

    examples: int
    cases: int
    wrong: tuple[WrongVerdict, ...] = ()
    survivors: tuple[Survivor, ...] = ()
    false_accept: float | None = None
    lineages: int = 0
    judge: JudgeScore | None = None


class Degenerate(Frozen):
    """One degenerate agent: cases passed in each slice, and the few cases that stop it in each gated one."""

    slices: dict[str, int]
    passes_gate: bool
    stopped_by: dict[str, tuple[str, ...]] = {}
    upper_bound: bool = False
    """It is credited with passes that it did not earn, so it never blocks."""
    accepted: str | None = None
    """The reason that `audit.accept` gives for tolerating it."""
    advisory: bool = False
    """It comes from a hook, so it never blocks."""
    scores: dict[str, float] = {}
    """Its mean of each score, weighted by risk. With scores, it passes a case only by getting the highest of each."""


class CalibrationResult(Frozen):
    """The outcome of calibrating a suite and replaying its degenerate agents. Any problem makes the suite invalid."""

    cases: tuple[Case, ...]
    """The suite's cases, each with its stance."""
    checks: tuple[Check, ...]
    calibration: Calibration
    generators: tuple[str, ...]
    passes: dict[str, frozenset[str]]
    """For each degenerate agent that belongs in the lock, the ids of the cases that it passes."""
    findings: tuple[Finding, ...] = ()
    problems: tuple[Problem, ...] = ()
    advisory_passes: dict[str, frozenset[str]] = {}
    """The same as `passes`, for the degenerate agents that hooks add."""
    sample: int | None = None
    """How many cases a run calibrates on."""
    probes: SealedProbes | None = None
    """What the probes found, for the lock."""
    scores: DegenerateScores = {}


class Audit(Frozen):
    """The degenerate agents, put through the gate. Any problem makes the run invalid."""

    degenerates: dict[str, Degenerate]
    findings: tuple[Finding, ...] = ()
    problems: tuple[Problem, ...] = ()


class Extensions(Frozen):
    """Degenerate agents and probes that hooks add, by name. They are reported, and never change a verdict."""

    degenerates: Mapping[str, Callable[[Case], Attempt]] = {}
    probes: Mapping[str, Callable[[Case], Iterable[Attempt]]] = {}
