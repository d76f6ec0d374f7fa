"""A case that both agents fail is a tie, and wins can pay for one that is lost. Neither excuses what is forbidden."""

from collections.abc import Sequence

from msgspec.structs import replace

from ...core.case import Case
from ...core.record import ARMS, Grade
from ...core.text import some
from ...gate.decision import Decision, withheld
from ...gate.lost import settling_depth
from ...gate.policy import Policy
from ..collector import TrialCollector


def vet_new_violations(
    released: Decision, cases: Sequence[Case], policy: Policy, collector: TrialCollector
) -> Decision:
    """Withhold it if the candidate always breaks a prohibition that the baseline keeps. That may take more trials."""
    if "baseline" not in collector.agents:
        return released
    gated = (case for case in cases if case.id not in released.waived)
    broken = [(case.id, each.name) for case in gated for each in case.assertions if each.negated]
    depth = settling_depth(len(cases)) if policy.trials == "auto" else 0

    def is_new(id: str, name: str) -> bool:
        ours, theirs = (collector.trials[arm].grades[id] for arm in ARMS)
        has_finished = any(each.passed or each.failures for each in theirs)
        has_kept = has_finished and not any(_breaks(each, name) for each in theirs)
        return has_kept and all(_breaks(each, name) for each in ours)

    for total in range(1, depth + 1):
        broken = [each for each in broken if is_new(*each)]
        for arm in collector.live if broken else ():
            collector.collect({arm: {id: total for id, _ in broken}}, round_of=None)
    if not (broken := [each for each in broken if is_new(*each)]):
        return released
    found = some([f"{name} in {id}" for id, name in broken])
    reason = f"The candidate always breaks {found}. The baseline never does."
    undecided = withheld(released, reason, "Repair the agent, or accept it under `gate.waive`.")
    return replace(undecided, blamed=tuple(dict.fromkeys(id for id, _ in broken)))


def _breaks(grade: Grade, name: str) -> bool:
    return any(failure.check == name for failure in grade.failures)
