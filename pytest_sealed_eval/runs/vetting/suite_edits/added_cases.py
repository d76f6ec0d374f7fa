"""Cases that come with a change are won by it, and must not pay for what it loses on the others."""

from collections.abc import Collection
from itertools import cycle, islice

from msgspec.structs import replace

from ....core.record import Exact, Measurements
from ....core.text import count, some
from ....gate.decision import Decision, withheld


def flattering_cases(added: Collection[str], candidate: Measurements, baseline: Measurements) -> list[str]:
    """The `added` cases in which the candidate leads, provided that it is behind in any case."""

    def lead(name: str, id: str) -> Exact:
        pairs = zip(candidate[name][id], baseline[name][id], strict=False)
        return sum(ours - theirs for ours, theirs in pairs)

    leading = sorted(id for id in added if any(lead(name, id) > 0 for name in candidate))
    is_behind = leading and any(lead(name, id) < 0 for name, cases in candidate.items() for id in cases)
    return leading if is_behind else []


def with_ties(ids: Collection[str], candidate: Measurements, baseline: Measurements) -> Measurements:
    """The baseline's measurements, with the candidate's in some cases."""
    return {
        name: {**cases, **{id: list(islice(cycle(candidate[name][id]), len(cases[id]))) for id in ids}}
        for name, cases in baseline.items()
    }


def without_their_wins(released: Decision, second: Decision, ids: Collection[str]) -> Decision:
    """What becomes of a release, given the `second` verdict, in which these cases are ties."""
    if second.verdict == "released":
        return released
    reason = (
        f"The candidate owes its release to {count(len(ids), 'case')} that the change adds: {some(sorted(ids))}. "
        f"Without those wins it is {second.verdict}."
    )
    undecided = withheld(released, reason, second.reasons[0], "Repair any loss, or accept it under `gate.waive`.")
    return replace(undecided, blamed=second.blamed)
