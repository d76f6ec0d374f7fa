"""Everything that is shown about one suite."""

import shlex
from typing import Literal

from msgspec import field
from msgspec.structs import replace

from ..calibration.types import Calibration, Degenerate
from ..core.case import Risk
from ..core.confinement.types import Mechanism
from ..core.errors import Finding, Problem
from ..core.record import Arm, Axis, Failure
from ..core.scores import Range
from ..core.spend import Spend
from ..core.text import count, percent
from ..core.values import Frozen
from ..gate.decision import CriterionResult, Decision, Verdict, change
from ..seal.types import SealedVersion

Means = dict[Arm, float]
"""A score's mean in each arm that has trials."""


class TrialGroup(Frozen):
    """Some of the trials. `rate` is the mean of their cases' pass rates, or None if there is no such trial."""

    trials: int = 0
    rate: float | None = None


class EvidenceSplit(Frozen):
    """Trials in which the evidence reached the agent, and those in which it did not."""

    arrived: TrialGroup
    missing: TrialGroup

    def __str__(self) -> str:
        return f"{_rate(self.arrived)} when the evidence arrived, {_rate(self.missing)} when it did not"


def _rate(group: TrialGroup) -> str:
    return "no trial" if group.rate is None else f"{percent(group.rate)} of {count(group.trials, 'trial')}"


class ArmTotals(Frozen):
    """`calls` counts agent calls made in this run, `reused` the stored trials, `outages` the retried calls."""

    spec: str
    calls: int = 0
    reused: int = 0
    outages: int = 0


class CaseResult(Frozen):
    """The trials of one case. `reason` says why the candidate's first failed trial failed."""

    candidate: tuple[bool, ...] = ()
    baseline: tuple[bool, ...] = ()
    reason: str = ""
    risk: Risk = "medium"
    tags: tuple[str, ...] = ()
    scores: dict[str, Means] = {}

    @property
    def change(self) -> Literal["won", "lost"] | None:
        """Whether the case was won or lost, in the one sense that every report gives those words."""
        return change(self.candidate, self.baseline)


class ScoreSummary(Frozen):
    """One score, with its means on each gated slice. They are over the cases that were tried, and are unweighted."""

    range: Range
    slices: dict[str, Means]


class PassRate(Frozen):
    """One arm on one slice: the sum of per-case pass rates, and the 95% Wilson interval of their mean.

    Both are over the cases that were tried. The interval that 0.1.0 stored counts `untried` cases as failed.
    """

    passed: float
    low: float
    high: float
    untried: int = 0


class Flips(Frozen):
    """How the cases that both arms tried differed.

    `better`, `worse` and `unchanged` go by first trials, since doubtful cases get more. `p` is the two-sided sign test
    on those, over lineages. `won_and_lost` counts by `change`, and is missing from a run that 0.1.0 stored.
    """

    better: int = field(name="won")
    worse: int = field(name="lost")
    unchanged: int
    p: float
    won_and_lost: tuple[int, int] | None = None

    @property
    def won(self) -> int:
        """The cases that were won or, if that was not stored, whose first trial was better."""
        return self.won_and_lost[0] if self.won_and_lost else self.better

    @property
    def lost(self) -> int:
        """The cases that were lost or, if that was not stored, whose first trial was worse."""
        return self.won_and_lost[1] if self.won_and_lost else self.worse


class Slice(Frozen):
    """How the arms did on some of the cases. `gated` says that a baseline would be compared on it."""

    cases: int
    gated: bool = False
    scores: dict[Arm, PassRate] = {}
    flips: Flips | None = None

    def tried(self, arm: Arm = "candidate") -> int:
        """How many of the cases have a trial in an arm. With none, the slice has no figure."""
        return self.cases - self.scores[arm].untried if arm in self.scores else 0


class FailedTrial(Frozen):
    """A failed trial of a case that caused a refusal, cut short, with the calls of a baseline trial that passed.

    `calls` is None in a suite without a world. `changed` has the paths that differ in a workspace, or else is None.
    """

    case: str
    trial: int
    input: str
    answer: str
    failures: tuple[Failure, ...] = ()
    error: str | None = None
    calls: tuple[str, ...] | None = None
    divergence: str = ""
    baseline_answer: str | None = None
    changed: tuple[str, ...] | None = None
    transcript: tuple[tuple[str, str], ...] = ()
    """For a conversation, its messages and tool calls in order, each as a label and one line."""


class Consistency(Frozen):
    """The chance that all of `k` trials of a case pass (pass^k) and that any does (pass@k), averaged over cases."""

    k: int
    pass_all: float
    pass_any: float


class UsageTotals(Frozen):
    """What an arm's trials consumed.

    Tokens and cost are totals over the trials that reported them, and None if none did; `priced` trials gave a cost.
    Steps and repeats are per trial, as a mean over cases. Seconds are per trial.
    """

    trials: int
    median_seconds: float
    p95_seconds: float
    steps: float = 0
    repeated_calls: float = 0
    repeated_reads: float = 0
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    priced: int = 0
    tokens: int | None = None


class CheckRate(Frozen):
    """One check: its pass rate, and how many failed trials it was the first to reject."""

    name: str
    rate: float
    first: int = 0
    axis: Axis = "judgment"
    advisory: bool = False


class Breakdown(Frozen):
    """Where an arm's trials go wrong.

    Rates are means over cases, of the trials in which the agent finished. `product` is what `observed` would be if
    checks failed independently. Each failed trial is counted once: as `unfinished`, as `evidence` if a check on what
    reached the agent failed, or else as `judgment`.
    """

    checks: tuple[CheckRate, ...]
    product: float
    observed: float
    unfinished: int = 0
    evidence: int = 0
    judgment: int = 0
    split: EvidenceSplit | None = None


class LabelRates(Frozen):
    """One label. Its `cases` were `answered` with each label or with `no_label`; a case's trials share its one count.

    `precision` is None if no answer gave the label, and `recall` if none of its cases was tried.
    """

    cases: int
    precision: float | None
    recall: float | None
    answered: dict[str, float]
    no_label: float


class Summary(Frozen):
    """What the graded trials show. `slices` has `all`, each risk and tag in use, and each gated slice.

    `answer_graded` says that the verifier reads the answer, and `workspace` that the world's state is a set of files.
    """

    cases: dict[str, CaseResult]
    slices: dict[str, Slice] = {}
    failed_trials: tuple[FailedTrial, ...] = field(default=(), name="exhibits")
    consistency: dict[Arm, tuple[Consistency, ...]] = {}
    usage: dict[Arm, UsageTotals] = field(default_factory=dict, name="effort")
    breakdown: dict[Arm, Breakdown] = {}
    answer_graded: bool = True
    workspace: bool = False
    labels: dict[Arm, dict[str, LabelRates]] = {}
    scores: dict[str, ScoreSummary] = {}
    passes_are_trivial: bool = False
    """The suite has no check and every trial finished, so only the scores say anything."""
    doubled: tuple[str, ...] = ()
    """Sentences about cost or time that has doubled, and has no limit."""


class Report(Frozen):
    """One suite's verdict and what it rests on. A part is missing if the evaluation stopped before it.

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
    summary: Summary | None = field(default=None, name="readings")
    findings: tuple[Finding, ...] = ()
    known_gaps: tuple[str, ...] = ()
    history: tuple[SealedVersion, ...] = ()
    since_baseline: tuple[SealedVersion, ...] = ()
    """The versions sealed after the one at a `git:` baseline."""
    model_calls: Spend = Spend()
    """All that this evaluation spent, whether or not it kept what it paid for."""
    confinement: Mechanism | None = None
    """What kept the answers from agents and from code under test. None if neither ran."""

    @property
    def criteria(self) -> tuple[CriterionResult, ...]:
        """The criteria of the gate's decision, or none if it made no decision."""
        return self.decision.criteria if self.decision else ()


def invalid(report: Report, problems: tuple[Problem, ...], command: str = "") -> Report:
    """The report made invalid by at least one problem. `command` is what to run next, by default the audit."""
    more = f" (and {count(len(problems) - 1, 'more problem')})" if len(problems) > 1 else ""
    reason = str(replace(problems[0], advice="")) + more
    command = command or f"sealed audit {shlex.quote(report.path)}"
    return replace(report, verdict="invalid", reasons=(reason,), problems=problems, next=command)
