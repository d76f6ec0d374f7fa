"""Whether what ran as the candidate was today's agent, and was measured as such."""

from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from ...core.record import Arm
from ...gate.decision import Decision
from ..resolve import ResolvedAgent, live_agents
from ..store import Run
from .moved_tools import moved_tools
from .provenance import with_doubts
from .stale_copies import stale_copies
from .stale_prices import stale_prices
from .wrong_folder import wrong_folder


def vet_candidate(decision: Decision, agents: Mapping[Arm, ResolvedAgent], run: Run, root: Path) -> Decision:
    """Withhold a release if it may not have been. Old code is noted in `run`, so that regrading cannot get round it."""
    live, used = live_agents(agents), run.header.agents["candidate"]
    if "candidate" not in live or agents["candidate"].checkout:
        return decision
    candidate, baseline = live["candidate"], live.get("baseline")
    if candidate.is_service:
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
    elif baseline:
        doubts += stale_prices(decision, candidate, baseline, run)
    return with_doubts(decision, doubts)
