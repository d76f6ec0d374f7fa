"""A case that was lost under a waiver is a tie from then on, so the waiver's end would change nothing by itself."""

from collections.abc import Iterable

from msgspec.structs import replace

from ...core.text import some
from ...gate.decision import Decision, withheld
from ...gate.lost import settling_depth
from ...gate.policy import Policy
from ..collector import TrialCollector
from ..trials import POOR


def vet_expired_waivers(released: Decision, policy: Policy, collector: TrialCollector) -> Decision:
    """Withhold it while the candidate never passes such a case, or always scores poorly. That may take more trials."""
    outcomes = collector.outcomes("candidate")

    def failing(ids: Iterable[str]) -> tuple[str, ...]:
        measured = collector.measurements("candidate").values()
        return tuple(id for id in ids if any(max(cases.get(id) or [1]) <= POOR for cases in measured))

    ids = failing(sorted(policy.waive.keys() - released.waived.keys()))
    if ids and policy.trials == "auto" and "candidate" in collector.live:
        collector.collect({"candidate": dict.fromkeys(ids, settling_depth(len(outcomes)))})
    if not (ids := failing(ids)):
        return released
    reason = f"The candidate still fails {some(ids)}, whose waiver has ended."
    advice = "Repair the agent, or give the waiver a later date. To accept the loss, remove it from `gate.waive`."
    return replace(withheld(released, reason, advice), blamed=ids)
