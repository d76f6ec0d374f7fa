"""Whether a comparison can be trusted, on grounds that the gate's measurements do not show."""

from collections.abc import Mapping

from msgspec.structs import replace

from ..core.errors import Finding, Invalid, Problem
from ..core.files import LOCK
from ..core.record import Arm
from ..core.text import count, one_line
from ..gate.decision import Decision
from ..seal.lock import parse_lock
from ..seal.types import SealedVersion
from .report import Report
from .resolve import ResolvedAgent
from .trials import Trials


def versions_since(agent: ResolvedAgent, report: Report) -> list[SealedVersion]:
    """The versions sealed since an agent's git ref. Raises `Invalid` unless today's suite descends from the ref's."""
    if agent.lock is None or report.version is None:
        return []
    then = parse_lock(agent.lock)
    if then.digest != report.digest and then.history[-1] not in report.history:
        message = (
            f"{agent.identity.spec} has another suite as {then.version}, and {report.version} did not rise from it"
        )
        advice = "Merge or rebase onto that ref, or restore its lock; then seal again, so that the history is whole."
        raise Invalid(Problem(message, LOCK, advice=advice))
    return [version for version in report.history if version not in then.history]


def vet(decision: Decision, trials: Mapping[Arm, Trials], cut_short: str | None) -> Decision:
    """The gate's decision after each rule about how the trials went. A rule may withhold a release, never grant one.

    `cut_short` says why trials that the gate wanted did not run.
    """
    if decision.verdict == "undecided" and cut_short:
        decision = replace(decision, reasons=(cut_short, *decision.reasons))
    if "baseline" in trials:
        decision = _vet_baseline_crashes(decision, trials["candidate"], trials["baseline"])
    return decision


def _vet_baseline_crashes(decision: Decision, candidate: Trials, baseline: Trials) -> Decision:
    """A baseline that crashes more than the candidate is a finding. One that mostly crashes releases nothing."""
    share = baseline.unfinished_share()
    always_crashed = share == 1
    if not baseline.first_error or not (always_crashed or share > candidate.unfinished_share()):
        return decision
    total = count(sum(map(len, baseline.outcomes.values())), "trial")
    error = one_line(baseline.first_error)
    message = f"The baseline did not finish {baseline.unfinished.total():,} of {total}: it {error}."
    advice = "They count as failures, which flatters the candidate. Repair the baseline, or name another."
    candidate_failed = not all(map(all, candidate.outcomes.values()))
    hides_losses = always_crashed or (share > 1 / 2 and candidate_failed)
    if decision.verdict == "released" and hides_losses:
        return replace(decision, verdict="undecided", reasons=(message, advice), improved=False)
    return replace(decision, findings=(Finding("baseline-errors", message, advice), *decision.findings))
