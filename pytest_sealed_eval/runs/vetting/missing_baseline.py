"""What a suite asks to have compared, in a run that has nothing to compare with."""

from collections.abc import Iterator, Sequence

from ...core.case import Case
from ...core.dates import utc_today
from ...core.record import Measurements
from ...gate.criteria import in_gate, terms
from ...gate.decision import Decision, withheld
from ...gate.limits import stated_limits
from ...gate.policy import Policy, members


def vet_missing_baseline(
    decision: Decision, policy: Policy, cases: Sequence[Case], candidate: Measurements
) -> Decision:
    """Withhold a release if a protected slice or a limit could be checked only against a baseline."""
    if decision.verdict != "released":
        return decision
    reasons = [*_unchecked_slices(policy, in_gate(cases, policy, utc_today()), candidate), *_unchecked_limits(policy)]
    return withheld(decision, *reasons) if reasons else decision


def _unchecked_slices(policy: Policy, gated: Sequence[Case], candidate: Measurements) -> Iterator[str]:
    """No baseline could beat a slice in which the candidate was perfect."""
    with_floors = set(map(terms, policy.slices_with_floors))
    for name in policy.protect:
        measured = (values.get(case.id) or (0,) for case in members(name, gated) for values in candidate.values())
        if terms(name) not in with_floors and any(min(trials) < 1 for trials in measured):
            yield (
                f"The candidate fell short in {name}, which `gate.protect` compares with a baseline, and there is "
                "none. Add --sealed-baseline=git:main, or give the slice a floor."
            )


def _unchecked_limits(policy: Policy) -> Iterator[str]:
    stated = stated_limits(policy)
    capped = {quantity for quantity, statistic in stated if statistic != "ratio"}
    for quantity in (quantity for quantity, _ in stated if quantity not in capped):
        yield (
            f"The limit on {quantity} is a `ratio` to the baseline's, and there is no baseline. "
            "Add --sealed-baseline=git:main, or give the limit a `mean` too."
        )
