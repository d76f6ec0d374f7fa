"""What the gate decided, and why."""

from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import field
from msgspec.structs import replace

from ..core.errors import Finding
from ..core.record import PASS, Exact
from ..core.values import Frozen
from .policy import Waiver

Verdict = Literal["released", "refused", "invalid", "undecided"]
EXIT_CODES: dict[Verdict, int] = {"invalid": 11, "refused": 10, "undecided": 12, "released": 0}
"""From worst to best."""

CriterionKind = Literal["floor", "suite", "slice", "case", "limit"]
Statistic = Literal["ratio", "mean", "p95"]
Status = Literal["cleared", "failed", "open"]


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """The verdict on several suites together. No suite at all releases nothing."""
    return min(verdicts, key=list(EXIT_CODES).index, default="undecided")


def change(candidate: Sequence[Exact], baseline: Sequence[Exact]) -> Literal["won", "lost"] | None:
    """A case is lost if the baseline passed every trial and the candidate none, and won if it is the other way."""
    if not candidate or not baseline:
        return None
    if all(baseline) and not any(candidate):
        return "lost"
    return "won" if all(candidate) and not any(baseline) else None


class CriterionResult(Frozen):
    """One criterion. `subject` is a slice, or a case id. Rates are weighted means of per-case rates, for display.

    `measurement` is the pass, a score's name or, for a limit, a quantity. Figures are in its own units.
    """

    kind: CriterionKind = field(name="family")
    subject: str
    status: Status
    cases: int
    candidate: float | None = None
    baseline: float | None = None
    floor: float | None = None
    margin: float | None = None
    rounds: int = 0
    measurement: str = PASS
    statistic: Statistic | None = None
    limit: float | None = None


class Decision(Frozen):
    """The gate's verdict on one run.

    `reasons` are sentences, the cause first. `blamed` are the cases that caused a refusal, the worst first.
    `lost` are those that a release has lost, against others that it won, and `warnings` those reasons that are grave.
    `margins` is the reason, if any, that says which drops are too small for the gate to see.
    """

    verdict: Verdict
    reasons: tuple[str, ...]
    criteria: tuple[CriterionResult, ...] = field(default=(), name="checks")
    blamed: tuple[str, ...] = ()
    improved: bool = False
    waived: dict[str, Waiver] = {}
    findings: tuple[Finding, ...] = ()
    lost: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    margins: str = ""

    @property
    def has_ratio(self) -> bool:
        """Whether a limit holds the candidate's usage against the baseline's."""
        return any(each.statistic == "ratio" for each in self.criteria)


def withheld(released: Decision, *reasons: str) -> Decision:
    """A release that is undecided after all, for these reasons."""
    return replace(released, verdict="undecided", reasons=reasons, improved=False)
