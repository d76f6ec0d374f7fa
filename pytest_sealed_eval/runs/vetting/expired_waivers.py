"""A case that was lost under a waiver is a tie from then on, so the waiver's end would change nothing by itself."""

from collections.abc import Collection

from msgspec.structs import replace

from ...core.text import some
from ...gate.decision import Decision, withheld
from ...gate.lost import settling_depth
from ...gate.policy import Policy
from ..collector import TrialCollector
from ..trials import POOR
from .further_trials import run_on


def vet_expired_waivers(released: Decision, policy: Policy, collector: TrialCollector) -> Decision:
    """Withhold it while the candidate never passes such a case, or always scores poorly. That may take more trials."""

    def failing(ids: Collection[str], trials: int) -> list[str]:
        measured = collector.measurements("candidate").values()
        return [id for id in ids if any(max(cases.get(id) or [1]) <= POOR for cases in measured)]

    expired = sorted(policy.waive.keys() - released.waived.keys())
    depth = settling_depth(len(collector.outcomes("candidate"))) if policy.trials == "auto" else 0
    if not (ids := tuple(run_on(collector, expired, failing, depth, ["candidate"]))):
        return released
    reason = f"The candidate still fails {some(ids)}, whose waiver has ended."
    advice = "Repair the agent, or give the waiver a later date. To accept the loss, remove it from `gate.waive`."
    return replace(withheld(released, reason, advice), blamed=ids)
