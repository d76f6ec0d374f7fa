"""From the specs of candidate and baseline to where their trials come from."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import assert_never

from msgspec.structs import replace

from ..agents.git.paths import CheckoutPaths
from ..agents.kinds import parse_spec
from ..agents.spec import AgentSpec, LiveSpec, SpecContext
from ..agents.stored_run import stored_run_spec
from ..agents.types import Agent, AgentUse, Checkout, ReplayedTrials, StoredRunName
from ..core.errors import Problem, Unproven, UsageError
from ..core.files import relative
from ..core.record import Arm
from ..core.text import some
from ..core.values import Frozen
from ..suite.types import Suite
from ..workers.graders.grader import Grader
from .agent_files import AgentChanges, SourceTracker, edited_between_runs, edited_outside, hash_sources
from .baseline_runs import Fits, agent_of, choose_baseline, is_same_agent
from .header import AgentIdentity
from .request import Request
from .store import HEADER_FILE, Run, Store
from .stored_trials import StoredTrials, trials_of_replay, trials_of_run


class ResolvedAgent(Frozen):
    """A live agent, or stored trials. `lock` is the suite's lock at a `git:` ref.

    `stored_run` names the `run` that the trials come from, if they come from one, and `recorded` is its agent.
    `made_by` is the agent that first made them. A baseline has its spec as `other_agent`, unless it is the candidate.
    """

    identity: AgentIdentity
    origin: Agent | StoredTrials
    lock: bytes | None = None
    stored_run: str | None = None
    run: Run | None = None
    recorded: AgentIdentity | None = None
    checkout: Checkout | None = None
    made_by: AgentIdentity | None = None
    other_agent: str | None = None


def live_agents(agents: Mapping[Arm, ResolvedAgent]) -> dict[Arm, Agent]:
    """Those that are called for each trial."""
    return {arm: each.origin for arm, each in agents.items() if isinstance(each.origin, Agent)}


def stored_agents(agents: Mapping[Arm, ResolvedAgent]) -> dict[Arm, StoredTrials]:
    """Those whose trials were made earlier."""
    return {arm: each.origin for arm, each in agents.items() if isinstance(each.origin, StoredTrials)}


def agent_use(agents: Mapping[Arm, ResolvedAgent], run: Run, root: Path) -> AgentUse:
    """What the agents have been seen to use so far, in `run` or in the one that their trials come from."""
    from .vetting.services import started_as  # psutil is slow to import.

    seen = {arm: agent.recorded or run.header.agents[arm] for arm, agent in agents.items()}
    addresses = {address for each in seen.values() for address in (*each.services, *each.local_models)}
    read_by_baseline = {os.path.dirname(file) for file in seen["baseline"].outside} if "baseline" in seen else set()
    return AgentUse(
        files=[root / path for path in seen["candidate"].files],
        variables={name for each in seen.values() for name in each.variables},
        outside={file for each in seen.values() for file in each.outside if os.path.isfile(file)},
        services={address for each in seen.values() for address in each.services},
        local_models={address for each in seen.values() for address in each.local_models},
        unseen={name for each in seen.values() for name in each.unseen},
        servers=started_as(addresses),
        stores=seen["candidate"].stores,
        outside_today=[file for file in seen["candidate"].outside if os.path.dirname(file) not in read_by_baseline],
        in_working_tree=[root / path for each in seen.values() for path in each.in_working_tree],
    )


def find_resumed(suite: Suite, request: Request) -> Run | None:
    """The run that the request resumes, if it resumes one. Raises `UsageError` if there is no such run."""
    return _find_run(request.resume, None, suite, request.root) if request.resume else None


def resolve_agents(
    suite: Suite,
    grader: Grader,
    request: Request,
    stack: ExitStack,
    resumed: Run | None = None,
    is_recorded: Callable[[str], bool] = lambda commit: False,
) -> dict[Arm, ResolvedAgent]:
    """The candidate, and the baseline if there is one. No agent is imported. Checkouts last as long as `stack`.

    A `resumed` run supplies the specs that are not given, and its agents must be unchanged. Raises `UsageError`.
    `is_recorded` is as in a `SpecContext`.
    """
    start = request.start or Path.cwd()
    flagged = _flagged_specs(request, resumed)
    given = {arm: parse_spec(text, start, request.custom_agent) for arm, text in flagged.items()}

    def or_default(spec: AgentSpec | None) -> AgentSpec:
        return spec or _default_spec(suite, request)

    def earlier(paths: CheckoutPaths) -> LiveSpec | None:
        from .earlier_agent import earlier_agent  # Git's modules are slow to import, and most runs need none.

        return earlier_agent(or_default(None), partial(parse_spec, ask_hooks=request.custom_agent), paths)

    def resolve(arm: Arm, candidate: AgentSpec | None, compared: AgentIdentity | None = None) -> ResolvedAgent:
        named = partial(or_default, candidate)
        context = SpecContext(suite.folder, suite.cases, stack, named, None if candidate else earlier)
        if arm == "baseline":
            context = replace(context, is_recorded=is_recorded, is_baseline=True)
        return _resolve(or_default(given.get(arm)), context, compared, arm not in given, suite, grader, request.root)

    agents: dict[Arm, ResolvedAgent] = {"candidate": resolve("candidate", None)}
    if "baseline" in given:
        compared = agents["candidate"].made_by or agents["candidate"].identity
        agents["baseline"] = resolve("baseline", given.get("candidate"), compared)
        names_last_run = any(spec.stored_run == "last" for spec in given.values())
        candidate, baseline = (each.identity.spec for each in agents.values())
        if names_last_run and candidate == baseline:
            raise UsageError(f"candidate and baseline would both be {baseline}: name one of the runs by its id")
    if request.cluster:
        _require_same_libraries(agents.values())
    if resumed:
        for arm in resumed.header.agents:
            _require_unchanged(resumed, arm, agents[arm].identity, request.root)
    return agents


def _require_same_libraries(agents: Iterable[ResolvedAgent]) -> None:
    for agent in agents:
        if agent.checkout and agent.checkout.has_own_libraries:
            message = f"{agent.identity.spec} has other libraries than today, which a cluster's workers cannot be given"
            raise Unproven(Problem(message, advice="Run this comparison without --sealed-cluster."))


def _default_spec(suite: Suite, request: Request) -> AgentSpec:
    if not suite.config.agent:
        advice = "Pass --sealed-agent=path.py:function, or set `agent:` in sealed.yaml."
        raise UsageError(Problem(f"the suite {suite.config.name} has no agent to run", advice=advice))
    return parse_spec(suite.config.agent, suite.folder, request.custom_agent)


def _flagged_specs(request: Request, resumed: Run | None) -> dict[Arm, str]:
    """The specs that flags give now or, failing that, gave to the resumed run."""
    earlier = resumed.header.agents if resumed else {}
    specs = {arm: identity.spec for arm, identity in earlier.items() if not identity.default}
    if request.agent:
        specs["candidate"] = request.agent
    if request.baseline:
        specs["baseline"] = request.baseline
    return specs


def _resolve(
    spec: AgentSpec,
    context: SpecContext,
    compared: AgentIdentity | None,
    is_default: bool,
    suite: Suite,
    grader: Grader,
    root: Path,
) -> ResolvedAgent:
    """`compared` is the candidate, if `spec` is the baseline's."""
    match source := spec.open(context):
        case Agent():
            files = hash_sources(map(Path, source.files), root)
            service_files = SourceTracker(root, suite.folder).of_service() if source.is_service else {}
            return ResolvedAgent(AgentIdentity(spec.text, files, is_default, service_files=service_files), source)
        case Checkout():
            identity = AgentIdentity(spec.text, commit=source.commit)
            return ResolvedAgent(identity, source.agent, source.lock, checkout=source)
        case ReplayedTrials():
            identity = AgentIdentity(spec.text, hash_sources(source.files, root), is_default)
            return ResolvedAgent(identity, trials_of_replay(source.trials, suite, grader))
        case StoredRunName():
            run = _find_run(source.name, compared, suite, root)
            name = run.header.id if source.name in ("last", run.header.id) else relative(run.folder, Path.cwd())
            recorded = run.header.agents.get("candidate")
            identity = _with_objections(AgentIdentity(stored_run_spec(name), default=is_default), run)
            made_by = agent_of(run)
            agent = ResolvedAgent(
                identity, trials_of_run(run, suite), stored_run=name, run=run, recorded=recorded, made_by=made_by
            )
            is_other = compared and not is_same_agent(made_by, compared, suite.folder.resolve(), root)
            return replace(agent, other_agent=made_by.spec) if is_other else agent
    assert_never(source)


def _with_objections(identity: AgentIdentity, run: Run) -> AgentIdentity:
    """What spoke against a run's trials goes with them, however often they are regraded."""
    then, report = run.header.agents.get("candidate", identity), run.report()
    was_released = report is not None and report.verdict == "released"
    needs_baseline = not was_released and (then.needs_baseline or "baseline" in run.header.agents)
    identity = replace(identity, made_in=run.header.made_in, denied=then.denied, late_calls=then.late_calls)
    return replace(
        identity, caches=then.caches, doubted=then.doubted, stale_rows=then.stale_rows, needs_baseline=needs_baseline
    )


def _find_run(name: str, compared: AgentIdentity | None, suite: Suite, root: Path) -> Run:
    """As the baseline of a `compared` agent, the newest run is the newest good one: a retry must not lower the bar."""
    store, path = Store(root), relative(suite.folder, root)

    def find(fits: Fits) -> Run:
        def is_wanted(run: Run) -> bool:
            return run.header.path == path and fits(run)

        return store.find(name, suite.config.name, with_trials=True, by_trials=compared is not None, fits=is_wanted)

    def find_if_any(fits: Fits) -> Run | None:
        with suppress(UsageError):
            return find(fits)
        return None

    newest = find(lambda run: True)
    if compared is None or not _means_newest(name, newest):
        return newest
    if baseline := choose_baseline(find_if_any, compared, suite, root):
        return baseline
    message = f"run:{name} has no run that can be a baseline: each was refused, invalid or incomplete"
    advice = f"Record the old agent with --sealed-record, or name a run yourself, as in run:{newest.header.id}."
    raise UsageError(Problem(message, advice=advice))


def _means_newest(name: str, found: Run) -> bool:
    return not (Path(name) / HEADER_FILE).exists() and name != found.header.id


def _require_unchanged(resumed: Run, arm: Arm, now: AgentIdentity, root: Path) -> None:
    then = resumed.header.agents[arm]
    edited = AgentChanges(root, resumed).since(then) + edited_between_runs(then, root) + edited_outside(then)
    if not now.commit:
        edited += [path for path in now.files if path not in then.files]
    if os.path.normpath(then.spec) != os.path.normpath(now.spec):
        change = f"was {then.spec}, and is now {now.spec}"
    elif then.commit != now.commit:
        change = f"was at commit {then.commit}, and is now at {now.commit}"
    elif then.doubted:
        change = "may not have run as it was in the project then"
    elif then.caches:
        change = f"seems to have answered from a cache in {some(then.caches)}"
    elif then.late_calls:
        change = "called tools after its trials had ended"
    elif edited:
        change = f"has changed since: {some(edited)}"
    else:
        return
    message = f"cannot resume {resumed.header.id}: its {arm} {change}"
    raise UsageError(Problem(message, advice="Trials of two agents do not add up. Run without --sealed-resume."))
