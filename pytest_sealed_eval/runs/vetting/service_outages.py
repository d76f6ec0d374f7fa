"""A service's gateway errors are retried as outages, although a new version of the service may be their cause."""

from ...gate.decision import Decision, withheld
from ...gate.statistics import upper_tail
from ..collector import TrialCollector

_ALLOWANCE = 0.1
"""By this share of trials, one day may have more outages than another."""
_UNLIKELY = 0.01


def vet_service_outages(released: Decision, collector: TrialCollector) -> Decision:
    """Withhold it if a service met far more than its stored baseline did. A live one is a control for that."""
    candidate, baseline = collector.live.get("candidate"), collector.stored.get("baseline")
    if not (candidate and candidate.is_service and baseline):
        return released
    hits = len(collector.trials["candidate"].interrupted)
    trials = sum(map(len, collector.outcomes("candidate").values()))
    earlier_share = len(collector.trials["baseline"].interrupted) / max(sum(baseline.depth.values()), 1)
    if upper_tail(min(hits, trials), trials, min(earlier_share + _ALLOWANCE, 1)) >= _UNLIKELY:
        return released
    return withheld(
        released,
        f"The service met an outage in {hits:,} of {trials:,} trials, and in {earlier_share:.0%} when it was recorded.",
        "If the change is not the cause, run afresh when it is steady, or give the old service's address as baseline.",
    )
