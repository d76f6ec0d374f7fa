"""Which probes a case still needs, once their kind and field have been tried on enough others.

A verifier may be blind in a single case, so no case goes without probes. But a probe of the steps needs a new run of
the world, and tells a verifier that reads only states no more than the probes of the final state do.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from .types import KindAndField, Probe

SETTLED = 5
"""A group of probes is settled once it has been tried on so many cases."""


class Settling:
    """Counts the cases on which each group of probes has been tried."""

    def __init__(self) -> None:
        self._cases: Counter[KindAndField] = Counter()

    def split(self, probes: Sequence[Probe], *, large_state: bool) -> tuple[list[Probe], list[Probe]]:
        """Of one case's probes, those to try and those that can be spared, each in their order.

        A settled group of bystanders keeps one probe. In a large state so does one of effects, and the groups of
        bystanders take turns.
        """
        thinned = {"none", "bystander", "effect"} if large_state else {"none", "bystander"}
        settled: dict[KindAndField, list[int]] = defaultdict(list)
        for position, probe in enumerate(probes):
            if probe.once_settled in thinned and self._cases[probe.group] >= SETTLED:
                settled[probe.group].append(position)
        spared = {position for positions in settled.values() for position in positions}
        effects, bystanders = (
            [group for group, positions in settled.items() if probes[positions[0]].once_settled == sort]
            for sort in ("effect", "bystander")
        )
        for group in effects + (self._next_in_turn(bystanders) if large_state else bystanders):
            # Not always the first entry of a collection, or the first wrong value.
            spared.remove(settled[group][self._cases[group] % len(settled[group])])
        kept = [probe for position, probe in enumerate(probes) if position not in spared]
        return kept, [probes[position] for position in sorted(spared)]

    def _next_in_turn(self, groups: Iterable[KindAndField]) -> list[KindAndField]:
        """For each kind, the group that was tried least in each top-level part of the state."""
        chosen: dict[KindAndField, KindAndField] = {}
        for kind, field in sorted(groups, key=self._cases.__getitem__):
            chosen.setdefault((kind, field.partition(".")[0]), (kind, field))
        return list(chosen.values())

    def count(self, probes: Iterable[Probe]) -> None:
        """Note that these are tried on one more case."""
        self._cases.update({probe.group for probe in probes})
