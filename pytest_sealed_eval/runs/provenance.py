"""What is known, once the trials are over, of whether the two arms were the agents that they were meant to be."""

from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from ..agents.command_process import SCRIPT
from ..agents.types import Agent
from ..core.record import Arm
from ..gate.decision import Decision, withheld
from .agent_files import AgentChanges
from .resolve import ResolvedAgent
from .store import AgentIdentity, Run


def with_provenance(
    decision: Decision, agents: Mapping[Arm, ResolvedAgent], run: Run, root: Path, *, resumed: bool
) -> Decision:
    """Withhold a release unless each `git:` agent was its commit's, and say so if both arms were one agent.

    A doubt is stored in `run`, so that resuming cannot get round it.
    """
    doubts = []
    for arm, agent in agents.items():
        if agent.checkout and (found := agent.checkout.doubts(resumed)):
            run.set_agent(arm, replace(run.header.agents[arm], doubted=True))
            doubts += found
    candidate = run.header.agents["candidate"]
    if doubts and decision.verdict == "released":
        return withheld(decision, *doubts)
    if doubts:
        return replace(decision, reasons=(*decision.reasons, *doubts))
    if "baseline" not in agents or not _are_one(agents["candidate"], agents["baseline"], candidate, root):
        return decision
    spec = agents["baseline"].identity.spec
    remark = (
        f"The agent was compared with itself: {spec} has the same sources, so this run shows nothing about a change."
    )
    return replace(decision, reasons=(*decision.reasons[:1], remark, *decision.reasons[1:]))


def _are_one(candidate: ResolvedAgent, baseline: ResolvedAgent, used: AgentIdentity, root: Path) -> bool:
    if candidate.checkout:
        return baseline.checkout is not None and baseline.checkout.commit == candidate.checkout.commit
    if not isinstance(candidate.origin, Agent):
        return candidate.identity.spec == baseline.identity.spec
    if checkout := baseline.checkout:
        return not checkout.has_own_libraries and checkout.is_same_as([root / path for path in used.files])
    if isinstance(baseline.origin, Agent):
        return (candidate.origin.loader, candidate.origin.options) == (baseline.origin.loader, baseline.origin.options)
    then = baseline.recorded
    # Without a script there may be a service, and without a salt the run is from before variables were compared.
    if then is None or not then.salt or not any(map(SCRIPT.fullmatch, then.files)):
        return False
    is_same_spec = (then.spec, then.default) == (used.spec, used.default)
    return is_same_spec and then.files.keys() == used.files.keys() and not AgentChanges(root).since(then)
