"""What is known, once the trials are over, of whether the two arms were the agents that they were meant to be."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from ...agents.mentions import SCRIPT
from ...agents.types import Agent
from ...core.files import relative, sha256_of
from ...core.record import Arm
from ...core.text import one_line, some
from ...gate.decision import Decision, withheld
from ..agent_files import AgentChanges
from ..header import AgentIdentity
from ..resolve import ResolvedAgent
from ..store import Run


def with_provenance(decision: Decision, agents: Mapping[Arm, ResolvedAgent], run: Run, root: Path) -> Decision:
    """Withhold a release unless the trials are each agent's own, and say so if both arms were one agent.

    What only `git:` agents need is in refs.py.
    """
    doubts = [each for arm, agent in agents.items() for each in _stale_trials(arm, agent, run.header.agents[arm])]
    candidate = run.header.agents["candidate"]
    if "baseline" in agents:
        decision = _with_other_agent(decision, agents["baseline"])
        doubts += _borrowed_files(agents["baseline"].identity, run.header.agents["baseline"], candidate, root)
    elif candidate.needs_baseline:
        doubts += [
            f"{candidate.spec} was not released against its baseline, and floors alone cannot overrule that.",
            "Add --sealed-baseline, or regrade candidate and baseline with --sealed-resume.",
        ]
    if doubts or "baseline" not in agents or not are_one(agents["candidate"], agents["baseline"], candidate, root):
        return with_doubts(decision, doubts)
    return with_itself(decision, agents["baseline"].identity.spec)


def with_doubts(decision: Decision, doubts: Sequence[str]) -> Decision:
    """Any doubt withholds a release, and follows the reasons of another verdict."""
    if doubts and decision.verdict == "released":
        return withheld(decision, *doubts)
    return replace(decision, reasons=(*decision.reasons, *doubts))


def with_itself(decision: Decision, baseline: str) -> Decision:
    """Say, in the first lines, that the baseline with this spec is the candidate."""
    remark = (
        f"The agent was compared with itself: {baseline} has the same sources, "
        "so this run shows nothing about a change."
    )
    reasons = (*decision.reasons[:1], remark, *decision.reasons[1:])
    return replace(decision, reasons=reasons, warnings=(remark, *decision.warnings))


def _with_other_agent(decision: Decision, baseline: ResolvedAgent) -> Decision:
    if not baseline.other_agent:
        return decision
    remark = f"The baseline {baseline.identity.spec} is a run of another agent, {one_line(baseline.other_agent, 200)}."
    return replace(decision, reasons=(*decision.reasons[:1], remark, *decision.reasons[1:]))


def _stale_trials(arm: Arm, agent: ResolvedAgent, used: AgentIdentity) -> list[str]:
    if used.caches:
        return [
            f"The {arm} seems to answer from a cache in {some(used.caches)}, so its trials repeat earlier replies.",
            "Turn that cache off for evals, and run again. To pay for fewer calls, use --sealed-replies=DIR. "
            "If a command calls its model all the same, name the address's variable under `models` in an agent file.",
        ]
    if used.late_calls:
        cases, tools = (sorted(set(names)) for names in zip(*used.late_calls, strict=True))
        return [
            f"The {arm} called {some(tools, 3)} after it had answered {some(cases, 3)}, too late to be graded.",
            "To have such calls graded, run afresh with a wait after each answer: -o sealed_late_seconds=5",
        ]
    if used.denied and arm == "baseline":
        return [
            f"The baseline uses {some(used.denied)}, which it was denied, so it may have done worse than it can.",
            "Keep an agent's files outside any suite, and those that it writes in a folder that exists beforehand. "
            "To compare with one that does not, set `confine: false` in sealed.yaml, and run or record it afresh.",
        ]
    if agent.stored_run and used.stale_rows:
        return [f"{used.spec} is of a replay that seems to have been appended to. Name its file: replay:FILE."]
    if agent.stored_run and used.doubted:
        return [f"The agent of {used.spec} may not have run as it was in the project then. Run it afresh."]
    return []


def _borrowed_files(named: AgentIdentity, baseline: AgentIdentity, candidate: AgentIdentity, root: Path) -> list[str]:
    """A doubt if a baseline in a second copy of the project used the candidate's files, and not its own that differ.

    `named` has the files that its spec names, and the other two have all that the agents used.
    """
    folders = {folder for path in named.files.keys() - candidate.files.keys() for folder in Path(path).parents}
    shared = [path for path in baseline.files if path in candidate.files]
    for folder in sorted(folders):
        own = {path: relative(root / folder / path, root) for path in shared}
        unused = [path for path in shared if own[path] not in baseline.files and own[path] not in candidate.files]
        # The candidate's own script, at the same place in that folder, is what makes the folder a copy.
        is_copy = any(relative(root / folder / path, root) in named.files for path in candidate.files.keys() - shared)
        differing = [path for path in unused if sha256_of(root / own[path]) not in (None, baseline.files[path])]
        if is_copy and differing:
            return [
                f"The baseline in {folder} may have used today's {some(differing)} in place of its own.",
                "Use --sealed-baseline=git:REF, or record the baseline from its own folder with --sealed-record.",
            ]
    return []


def are_one(candidate: ResolvedAgent, baseline: ResolvedAgent, used: AgentIdentity, root: Path) -> bool:
    """Whether two agents, of which neither is a `git:` one, are the same. `used` has the candidate's files."""
    if candidate.checkout or baseline.checkout:
        return False
    if not isinstance(candidate.origin, Agent):
        same_files = bool(candidate.identity.files) and candidate.identity.files == baseline.identity.files
        return same_files or candidate.identity.spec == baseline.identity.spec
    if isinstance(baseline.origin, Agent):
        if candidate.origin.is_service and baseline.origin.is_service:
            from .services import as_sent  # Slow to import, and most agents are no service.

            return bool(as_sent(candidate.origin) == as_sent(baseline.origin))
        now, before = ((each.loader, each.options, each.cwd) for each in (candidate.origin, baseline.origin))
        return now == before
    then = baseline.recorded
    # Without a script there may be a service, and without a salt the run is from before variables were compared.
    if then is None or not then.salt or not any(map(SCRIPT.fullmatch, then.files)):
        return False
    is_same_spec = (then.spec, then.default) == (used.spec, used.default)
    return is_same_spec and then.files.keys() == used.files.keys() and not AgentChanges(root).since(then)
