"""Whether what ran as the candidate was today's agent, and was measured as such."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from ...core.record import Check
from ...gate.decision import Decision
from ..collector import TrialCollector
from ..store import Run
from .moved_tools import moved_tools
from .provenance import with_doubts
from .stale_copies import stale_copies
from .stale_prices import stale_prices
from .wrong_folder import wrong_folder


def vet_candidate(
    decision: Decision, collector: TrialCollector, checks: Sequence[Check], run: Run, root: Path
) -> Decision:
    """Withhold a release if it may not have been. Old code is noted in `run`, so that regrading cannot get round it."""
    agents, live, used = collector.agents, collector.live, run.header.agents["candidate"]
    if "candidate" not in live or agents["candidate"].checkout:
        return decision
    candidate, baseline = live["candidate"], live.get("baseline")
    if candidate.is_service:
        from .older_service import borrowed_parts
        from .services import one_service, stale_service

        doubts = stale_service(candidate, used.service_files, root)
    else:
        suite = root / run.header.path
        doubts = stale_copies(agents["candidate"].identity, used, root, suite) or wrong_folder(used, root, suite)
        doubts += moved_tools(candidate, run, root)
    if doubts:
        run.set_agent("candidate", replace(used, doubted=True))
    if baseline and baseline.is_service and candidate.is_service:
        doubts += one_service(candidate, baseline, used.service_files, root)
        doubts += borrowed_parts(baseline, root) if collector.short_of_perfect() else []
    elif baseline:
        doubts += stale_prices(decision, checks, candidate, baseline, run)
    return with_doubts(decision, doubts)
