"""What calibration and the audit found."""

from collections.abc import Callable, Iterable, Mapping
from typing import Literal

from ..core.case import Attempt, Case
from ..core.errors import Finding, Problem
from ..core.record import Check
from ..core.values import Frozen
from ..seal.types import DegenerateScores, SealedProbes

BRITTLE = "brittle-verifier"
"""The kind of finding about harmless variations that fail."""

PROBE_ERROR = "probe-error"
"""The kind of finding about probes that get no verdict."""
WEAK_SLICE = "weak-slice"
"""The kind of finding about a gated slice that a degenerate agent all but passes."""
UNEARNED_PASSES = "unearned-passes"
"""The kind of finding about a degenerate agent that passes many cases with an attempt that is not theirs."""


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
    """Probes of one kind on one field that got the wrong verdict in `cases` of the `tried` cases.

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
    tried: int = 0
    """0 if the lock did not count them."""
    meaning: str = ""
    """What such a probe is, in plain words."""
    case: str = ""
    right: str = ""
    wrong: str = ""
    """The example's answer, or its `expected` if that is what changed. It is empty if both are as in the case."""
    difference: str = ""
    blocks: bool = False
    """A plainly different value passed in half or more of the cases tried, which bars a new seal."""
    reason: str = ""
    """Why the suite accepts it."""


class Probed(Frozen):
    """What the probes found. The fields are those of `Calibration`."""

    survivors: tuple[Survivor, ...] = ()
    accepted: tuple[Survivor, ...] = ()
    rejected: tuple[Survivor, ...] = ()
    tried: dict[str, int] = {}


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
    accepted: tuple[Survivor, ...] = ()
    """The survivors that the suite has given a reason for. The others are in `survivors`, the worst first."""
    rejected: tuple[Survivor, ...] = ()
    """The harmless variations that the verifier failed. A run has only the findings about them."""
    tried: dict[str, int] = {}
    """For each kind of probe, on how many cases it was tried."""
    behind: tuple[str, ...] = ()
    """The probes and degenerate agents that the plugin has gained since the suite was sealed."""

    @property
    def probed(self) -> bool:
        """Whether probes are known to have been tried. If not, that there is no survivor says nothing."""
        return bool(self.tried or self.survivors)

    @property
    def probes(self) -> int:
        """How many probes were tried, counting each kind once for each case."""
        return sum(self.tried.values())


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
    does: str = ""
    """What it does, in plain words."""
    example: str = ""
    """The answer that it gives, if that was found by a search."""

    @property
    def blocks(self) -> bool:
        """Whether the gate would release it, with nothing that excuses that."""
        return self.passes_gate and not (self.upper_bound or self.advisory or self.accepted is not None)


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
    not_required: dict[str, tuple[str, ...]] | None = None
    """As in the lock."""
    forbidden_tools: dict[str, bool] = {}
    """As in the lock."""
    best_constant: str = ""
    """The answer that the search for one found. A run makes no search."""


class Audit(Frozen):
    """The degenerate agents, put through the gate, the most successful first. A problem makes the run invalid."""

    degenerates: dict[str, Degenerate]
    findings: tuple[Finding, ...] = ()
    problems: tuple[Problem, ...] = ()


class Extensions(Frozen):
    """Degenerate agents and probes that hooks add, by name. They are reported, and never change a verdict."""

    degenerates: Mapping[str, Callable[[Case], Attempt]] = {}
    probes: Mapping[str, Callable[[Case], Iterable[Attempt]]] = {}
