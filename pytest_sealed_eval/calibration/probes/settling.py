"""Which probes a case still needs, once their kind and field have been tried on enough others.

A verifier may be blind in a single case, so no case goes without probes. But a probe of the steps needs a new run of
the world, and tells a verifier that reads only states no more than the probes of the final state do.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from .types import KindAndField, Probe

SETTLED = 8
"""A group of probes is settled once it has been tried on so many cases."""


class Settling:
    """Counts the cases on which each group of probes has been tried."""

    def __init__(self) -> None:
        self._cases: Counter[KindAndField] = Counter()

    def split(self, probes: Sequence[Probe]) -> tuple[list[Probe], list[Probe]]:
        """Of one case's probes, those to try and those that can be spared, each in their order."""
        settled: dict[KindAndField, list[int]] = defaultdict(list)
        for position, probe in enumerate(probes):
            if probe.once_settled != "all" and self._cases[probe.group] >= SETTLED:
                settled[probe.group].append(position)
        spared = set()
        for group, positions in settled.items():
            if probes[positions[0]].once_settled == "one":
                # They take turns, so that it is not always the first entry of a collection.
                del positions[self._cases[group] % len(positions)]
            spared.update(positions)
        kept = [probe for position, probe in enumerate(probes) if position not in spared]
        return kept, [probes[position] for position in sorted(spared)]

    def count(self, probes: Iterable[Probe]) -> None:
        """Note that these are tried on one more case."""
        self._cases.update({probe.group for probe in probes})
