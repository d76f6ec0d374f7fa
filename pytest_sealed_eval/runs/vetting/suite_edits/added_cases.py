"""Cases that come with a change are won by it, and must not pay for what it loses on the others."""

from collections.abc import Collection, Mapping, Sequence
from itertools import cycle, islice
from typing import TypeVar

from msgspec.structs import replace

from ....core.record import Arm, Exact, Measurements
from ....core.text import count, some
from ....core.usage import Consumed, Quantity
from ....gate.decision import Decision, withheld

T = TypeVar("T")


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
        name: {**cases, **{id: repeated(candidate[name][id], len(cases[id])) for id in ids}}
        for name, cases in baseline.items()
    }


def dearer_for_baseline(ids: Collection[str], consumed: Mapping[Arm, Consumed]) -> set[str]:
    """Those of some cases in which the baseline consumed more of anything than the candidate."""

    def excess(quantity: Quantity, id: str) -> int:
        pairs = zip(consumed["baseline"][quantity][id], consumed["candidate"][quantity][id], strict=False)
        return sum((theirs or 0) - (ours or 0) for theirs, ours in pairs)

    return {id for id in ids for quantity in consumed["baseline"] if excess(quantity, id) > 0}


def as_free(ids: Collection[str], consumed: Consumed) -> Consumed:
    """The same with nothing consumed in some cases, which leaves them out of a ratio."""
    return {name: {**cases, **{id: [0] * len(cases[id]) for id in ids}} for name, cases in consumed.items()}


def repeated(values: Sequence[T], length: int) -> list[T]:
    """The values over and over, up to a length."""
    return list(islice(cycle(values), length))


def without_their_wins(released: Decision, second: Decision, ids: Collection[str]) -> Decision:
    """What becomes of a release, given the `second` verdict, in which the candidate has no lead in these cases."""
    if second.verdict == "released":
        return released
    reason = (
        f"The candidate owes its release to {count(len(ids), 'case')} that the change adds: {some(sorted(ids))}. "
        f"Without its lead there it is {second.verdict}."
    )
    undecided = withheld(released, reason, second.reasons[0], "Repair any loss, or accept it under `gate.waive`.")
    return replace(undecided, blamed=second.blamed)


def as_possibly_lost(released: Decision, ids: Sequence[str]) -> Decision:
    """What becomes of a release if these added cases, which the candidate fails, may be removed ones in new words."""
    reason = f"The change removes cases and adds others, where the candidate leads but falls short on {some(ids)}."
    advice = "If those were reworded, repair the agent. Otherwise remove the old cases in another change."
    return replace(withheld(released, reason, advice), blamed=tuple(ids))
