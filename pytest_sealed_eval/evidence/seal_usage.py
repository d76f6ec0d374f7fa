"""How often the gate said no, and how many candidates were tried against each seal."""

from collections import Counter
from pathlib import Path

from ..core.text import count
from ..core.values import Frozen
from ..gate.decision import Verdict
from ..runs.ledger import chain
from ..runs.ledger.types import GateVerdict


class SealUsage(Frozen):
    """The decisions against one seal. Two candidates differ if their specs do, or any project file that they used."""

    suite: str
    version: str | None
    digest: str
    verdicts: dict[Verdict, int]
    candidates: int

    def __str__(self) -> str:
        decisions = count(sum(self.verdicts.values()), "decision")
        refused = f"the gate said no in {self.verdicts.get('refused', 0):,} of {decisions}"
        return f"{refused}; {count(self.candidates, 'candidate')} tried against this seal"


def seal_usage(path: Path) -> list[SealUsage]:
    """One for each seal in the ledger, the most recently used first. Invalid runs are no decisions of the gate."""
    seals: dict[tuple[str, str], list[GateVerdict]] = {}
    for line in chain.read(path):
        entry = line.entry
        if isinstance(entry, GateVerdict) and entry.digest and entry.verdict != "invalid":
            key = entry.suite, entry.digest
            seals[key] = seals.pop(key, [])  # Moves the seal to the end.
            seals[key].append(entry)
    return [_usage(suite, digest, entries) for (suite, digest), entries in reversed(seals.items())]


def _usage(suite: str, digest: str, entries: list[GateVerdict]) -> SealUsage:
    verdicts = Counter(entry.verdict for entry in entries)
    candidates = {entry.agents["candidate"].digest for entry in entries if "candidate" in entry.agents}
    return SealUsage(suite, entries[-1].version, digest, dict(verdicts), len(candidates))
