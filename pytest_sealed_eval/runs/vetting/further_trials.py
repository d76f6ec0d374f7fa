"""Further trials of a few cases, to rule out luck."""

from collections.abc import Callable, Collection

from ...core.record import ARMS, Arm
from ..collector import TrialCollector


def run_on(
    collector: TrialCollector,
    ids: Collection[str],
    remaining: Callable[[Collection[str], int], Collection[str]],
    depth: int,
    arms: Collection[Arm] = ARMS,
) -> Collection[str]:
    """Give cases one more trial at a time, up to `depth`, and return those that have remained throughout.

    `remaining` picks the cases to go on with, given those so far and the trials that each has at least.
    """
    ids = remaining(ids, 1)
    for total in range(2, depth + 1):
        if not ids or collector.cut_short:
            break
        present = (arm for arm in arms if arm in collector.agents)
        collector.collect({arm: {id: collector.available(arm, id, total) for id in ids} for arm in present})
        ids = remaining(ids, total)
    return ids
