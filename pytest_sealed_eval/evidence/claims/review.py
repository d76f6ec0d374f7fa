"""One suite's claims, held against its stored runs."""

from collections.abc import Sequence

from msgspec.structs import replace

from ...agents.kinds import parse_spec
from ...core.dates import utc_today
from ...core.errors import Problem, UsageError
from ...core.files import relative
from ...core.values import Frozen
from ...runs.header import AgentIdentity
from ...runs.store import Store
from ...seal.types import Lock
from ...suite.claims import unknown_dependency
from ...suite.settings import normal_path
from ...suite.types import AGENT, Suite, covers
from .history import supporting_runs
from .plan import Plan, cheapest, command
from .status import ClaimReview, assess


class Review(Frozen):
    """The status of the claims about `agent`. `command` carries out `plan`, if a run could support more of them."""

    agent: str
    claims: dict[str, ClaimReview]
    plan: Plan | None
    command: str


def review(suite: Suite, lock: Lock, store: Store, spec: str | None, if_changed: Sequence[str]) -> Review:
    """Assess each claim against the stored runs, and plan the next run. Raises `UsageError` if there is no agent.

    `spec` is the agent, if not the suite's own. What `if_changed` names is taken to have changed.
    """
    suite = with_stances(suite, lock)
    agent = _agent(spec, suite)
    supposed = [path for name in if_changed for path in _dependencies(name, suite)]
    history = list(supporting_runs(store, suite, lock, agent, supposed))
    claims = {name: assess(claim, suite, history, utc_today()) for name, claim in suite.claims.items()}
    plan = cheapest(claims.values(), suite, agent, history, supposed)
    return Review(agent.spec, claims, plan, command(plan, suite, agent, store) if plan else "")


def with_stances(suite: Suite, lock: Lock) -> Suite:
    """The suite with the stance that sealing found for each case."""
    return replace(suite, cases=tuple(replace(case, stance=lock.cases[case.id].stance) for case in suite.cases))


def require_dependencies(if_changed: Sequence[str], suites: Sequence[Suite]) -> None:
    """Raise `UsageError` for a name that means nothing in any of the suites."""
    for name in if_changed:
        if not any(_dependencies(name, suite) for suite in suites):
            advice = unknown_dependency(name, suites[0].files) or ""
            raise UsageError(Problem(f"--if-changed={name} names nothing that a premise can depend on", advice=advice))


def _dependencies(name: str, suite: Suite) -> list[str]:
    """A path starts at the suite's folder, or else at the current one."""
    spellings = (normal_path(name), normal_path(relative(name or ".", suite.folder)))
    files = (path for path, role in suite.roles.items() if role != "notes")
    return [path for path in (AGENT, *files) if any(covers(each, path) for each in spellings)]


def _agent(flagged: str | None, suite: Suite) -> AgentIdentity:
    spec = flagged or suite.config.agent
    if not spec or not parse_spec(spec, suite.folder).is_current:
        message = f"the claims of {suite.config.name} need an agent as it is today" + (f", not {spec}" if spec else "")
        raise UsageError(Problem(message, advice="Pass --agent=path.py:function, or set `agent:` in sealed.yaml."))
    return AgentIdentity(spec, default=not flagged)
