"""Whether a comparison can be trusted, on grounds that the gate's measurements do not show."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from ...core.errors import Invalid, Problem
from ...core.files import LOCK
from ...core.record import Arm
from ...gate.criteria import Criterion
from ...gate.decision import Decision, withheld
from ...seal.lock import parse_lock
from ...seal.types import SealedVersion
from ..report import Report
from ..resolve import ResolvedAgent
from ..trials import Trials
from .baseline_crashes import vet_baseline_crashes


def versions_since(agent: ResolvedAgent, report: Report) -> list[SealedVersion]:
    """The versions sealed since an agent's git ref. Raises `Invalid` unless today's suite descends from the ref's."""
    if agent.lock is None or report.version is None:
        return []
    try:
        then = parse_lock(agent.lock)
    except Invalid as error:
        message = f"at {agent.identity.spec}, it {error.problems[0].message}"
        raise Invalid(Problem(message, LOCK, advice="Compare with a commit from before that damage.")) from None
    if then.digest != report.digest and then.history[-1] not in report.history:
        message = (
            f"{agent.identity.spec} has a version {then.version} of this suite that is not in the history of "
            f"today's {report.version}, so an edit that loosened the suite could go unseen"
        )
        advice = "Merge or rebase onto that ref, or restore its lock; then seal again, so that the history is whole."
        raise Invalid(Problem(message, LOCK, advice=advice))
    return [version for version in report.history if version not in then.history]


def vet(
    decision: Decision, criteria: Sequence[Criterion], trials: Mapping[Arm, Trials], cut_short: str | None
) -> Decision:
    """The gate's decision after each rule about how the trials went. A rule may withhold a release, never grant one.

    `cut_short` says why trials that the run wanted did not run.
    """
    if "baseline" in trials:
        decision = vet_baseline_crashes(decision, criteria, trials["candidate"], trials["baseline"])
    if decision.verdict == "released" and cut_short:
        decision = withheld(decision, "The criteria cleared, but trials that could still stop a release did not run.")
    if decision.verdict == "undecided" and cut_short:
        decision = replace(decision, reasons=(cut_short, *decision.reasons))
    return decision
