"""From a question about a failure or a score to the swaps that answer it."""

from contextlib import ExitStack
from math import ceil
from pathlib import Path

from ...core.errors import Invalid, Problem, Unavailable, UsageError
from ...core.progress import Progress
from ...core.secrets.hiding import Secrets
from ...core.text import count
from ...core.values import Frozen
from ...pipeline import LoadedSuite, require_unedited
from ...runs.request import Request
from ...runs.resolve import live_agents, resolve_agents
from ...runs.store import Run, Store
from ...suite.types import secrets_of
from .inference import TRIALS, Attribution, of_failure, of_score
from .swaps import Cell, Results, Swaps
from .versions import Part, SuiteVersion, other_versions


class Question(Frozen):
    """Why `case` fails or, with none, why the score differs. `sources` name the other world and verifier."""

    case: str | None
    sources: dict[Part, str]
    agent: str | None
    baseline: str | None
    trials: int | None
    concurrency: int


class Explanation(Frozen):
    """The answer to a question, with the swaps behind it. Whatever is shown of it has to go through `secrets`."""

    attribution: Attribution
    swaps: Swaps
    results: Results
    secrets: Secrets


def explain(loaded: LoadedSuite, question: Question, progress: Progress, *, dry_run: bool) -> Explanation | None:
    """Say what it costs and, unless it is a dry run, make the swaps. Raises `Unavailable` after a lasting outage."""
    secrets = secrets_of(loaded.suite) if loaded.suite else Secrets()
    try:
        with ExitStack() as stack:
            today = SuiteVersion(loaded, stack, question.concurrency, progress)
            others = other_versions(today.suite, question.sources, stack, question.concurrency, progress)
            cases = _shared_cases(question.case, today, others, question.sources)
            store = Store.nearest(Path.cwd())
            last = None if question.agent else _last_run(store, today.suite.config.name)
            request = _request(question, store.root, last)
            resolved_agents = resolve_agents(today.suite, today.grader, request, stack)
            agents = live_agents(resolved_agents).values()
            secrets = secrets_of(today.suite, [name for agent in agents for name in agent.secrets])
            trials = question.trials or ceil(TRIALS / len(cases))
            swaps = Swaps(today, others, resolved_agents, cases, trials)
            specs = secrets.hide(", ".join(f"{arm} {each.identity.spec}" for arm, each in resolved_agents.items()))
            judges = ", and a judge grades each trial" if swaps.judged else ""
            progress.say(f"this takes {count(swaps.calls, 'agent call')}{judges} ({specs})")
            took_an_agent = request.agent or request.baseline != question.baseline
            if last and took_an_agent:
                progress.say(f"the agents are those of run {last.header.id}; --agent=SPEC names another")
            if dry_run:
                return None
            results = swaps.run(request, secrets, progress, near_misses=question.case is not None)
            require_unedited(today.suite)
    except (Invalid, UsageError) as error:
        raise type(error)(*secrets.hide(error.problems)) from None
    except Unavailable as outage:
        raise Unavailable(secrets.hide(str(outage))) from None
    if Cell("candidate") not in results:
        raise UsageError(Problem("none of the candidate's stored trials applies today", advice="Name a live agent."))
    attribution = of_score(swaps, results) if question.case is None else of_failure(swaps, results)
    return Explanation(attribution, swaps, results, secrets)


def _last_run(store: Store, suite: str) -> Run | None:
    return next((run for run in store.runs(suite) if run.has_trials()), None)


def _shared_cases(
    case: str | None, today: SuiteVersion, others: dict[Part, SuiteVersion], sources: dict[Part, str]
) -> list[str]:
    cases = list(today.cases) if case is None else [case]
    for part, version in others.items():
        cases = [name for name in cases if name in version.cases]
        if not cases:
            lack = "none of this suite's cases" if case is None else f"no case {case!r}"
            raise UsageError(Problem(f"{sources[part]} has {lack}", advice=f"Name another, or one file: --{part}=FILE"))
    return cases


def _request(question: Question, root: Path, last: Run | None) -> Request:
    """The question is usually about the last run, so its agents are the default."""
    last_agents = last.header.agents if last else {}
    flagged = {arm: agent.spec for arm, agent in last_agents.items() if not agent.default}
    baseline = None if question.case is None else question.baseline or flagged.get("baseline")
    agent = question.agent or flagged.get("candidate")
    return Request(root, agent=agent, baseline=baseline, concurrency=question.concurrency)
