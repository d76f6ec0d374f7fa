"""The cheapest run that could close the open premises, and the pytest command that carries it out."""

import re
import shlex
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import chain, islice, product

from ...core.case import item_name
from ...core.files import MARKER, relative, write_atomically
from ...core.values import Frozen, fingerprint
from ...runs.header import AgentIdentity
from ...runs.store import Store
from ...suite.roles import grading_files
from ...suite.types import AGENT, Suite
from .history import SupportingRun, SupportingTrial
from .status import ClaimReview

_MOST_COMBINATIONS = 1000
_MOST_NAMES = 20
_KEYWORD = re.compile(r"(?!(and|or|not)$)\w[\w.-]*", re.ASCII)


class Plan(Frozen):
    """Try `cases`, keeping what applies of the run `resume`. Cost and seconds are None if no trial recorded any."""

    cases: tuple[str, ...]
    calls: int
    cost: float | None
    seconds: float | None
    resume: str | None = None


def cheapest(
    claims: Iterable[ClaimReview],
    suite: Suite,
    agent: AgentIdentity,
    history: Sequence[SupportingRun],
    supposed: Collection[str],
) -> Plan | None:
    """The plan with the least recorded cost, then the fewest calls. None if no run could support another claim."""
    choices = [sorted(claim.closing_cases, key=len) for claim in claims if claim.closing_cases]
    if not choices:
        return None
    wanted = frozenset().union(*(cases for options in choices for cases in options))
    costs = _means(wanted, history, lambda trial: trial.cost)
    seconds = _means(wanted, history, lambda trial: trial.seconds)
    resumed = _best_to_resume(wanted, suite, agent, history, supposed)
    kept = {case: _kept(resumed, case, suite) if resumed else 0 for case in wanted}

    def plan(cases: frozenset[str]) -> Plan:
        calls = {case: suite.config.gate.fewest_trials - kept[case] for case in cases}
        resume = resumed.run.header.id if resumed and any(kept[case] for case in cases) else None
        return Plan(tuple(sorted(cases)), sum(calls.values()), _total(calls, costs), _total(calls, seconds), resume)

    combinations = islice(product(*choices), _MOST_COMBINATIONS)
    plans = (plan(frozenset().union(*combination)) for combination in combinations)
    return min(plans, key=lambda each: (each.cost or 0, each.calls, each.seconds or 0))


def _best_to_resume(
    wanted: Collection[str],
    suite: Suite,
    agent: AgentIdentity,
    history: Sequence[SupportingRun],
    supposed: Collection[str],
) -> SupportingRun | None:
    """The run that would save the most agent calls. Trials outlive a change to the grading, and no other."""
    if not set(supposed) <= grading_files(suite).keys():
        return None
    resumable = (past for past in history if _can_resume(past, agent))
    return max(resumable, key=lambda past: sum(_kept(past, case, suite) for case in wanted), default=None)


def _can_resume(past: SupportingRun, agent: AgentIdentity) -> bool:
    """A resumed run brings its baseline along, which would have to run as well."""
    same = (past.agent.spec, past.agent.default) == (agent.spec, agent.default)
    return same and AGENT not in past.changed and "baseline" not in past.run.header.agents


def _kept(past: SupportingRun, case: str, suite: Suite) -> int:
    still_valid = sum(trial.faced == suite.faced[case] for trial in past.trials.get(case, ()))
    return min(suite.config.gate.fewest_trials, still_valid)


def _means(
    cases: Collection[str], history: Sequence[SupportingRun], measure: Callable[[SupportingTrial], float | None]
) -> dict[str, float]:
    """What one trial of each case takes, or nothing if no trial says. A case with no figure gets the others' mean."""

    def figures(trials: Iterable[SupportingTrial]) -> list[float]:
        return [figure for figure in map(measure, trials) if figure is not None]

    def latest_trials(case: str) -> list[SupportingTrial]:
        return next((past.trials[case] for past in history if case in past.trials), [])

    by_case = {case: figures(latest_trials(case)) for case in cases}
    newest_run = next((past.trials for past in history if past.trials), {})
    known = figures(chain.from_iterable(newest_run.values()))
    known += chain.from_iterable(by_case.values())
    if not known:
        return {}
    usual = sum(known) / len(known)
    return {case: sum(own) / len(own) if own else usual for case, own in by_case.items()}


def _total(calls: dict[str, int], means: dict[str, float]) -> float | None:
    return sum(number * means[case] for case, number in calls.items()) if means else None


def command(plan: Plan, suite: Suite, agent: AgentIdentity, store: Store) -> str:
    """The command line for the plan. A long list of cases that no tags stand for goes to a file in the store."""
    words = ["pytest", "--sealed", *_selection(plan, suite, store)]
    if not agent.default:
        words.append(f"--sealed-agent={agent.spec}")
    if plan.resume:
        words.append(f"--sealed-resume={plan.resume}")
    return shlex.join(words)


def _selection(plan: Plan, suite: Suite, store: Store) -> list[str]:
    path = relative(suite.folder)
    if len(plan.cases) == len(suite.cases):
        # Left to itself, the gate would go on to more rounds.
        return [path, f"--sealed-budget={plan.calls}"] if suite.config.gate.trials == "auto" else [path]
    nodes = [f"{path}/{MARKER}::{item_name(case)}" for case in plan.cases]
    if len(nodes) <= _MOST_NAMES:
        return nodes
    # pytest looks through all the cases for each one that is named, so tags are much quicker.
    if tags := _tags(set(plan.cases), suite):
        return [path, "-k", " or ".join(tags)]
    listing = store.prepare() / f"cases-{fingerprint(nodes)}.txt"
    write_atomically(listing, "".join(f"{node}\n" for node in nodes).encode())
    return [f"@{relative(listing)}"]


def _tags(wanted: set[str], suite: Suite) -> list[str]:
    """A few tags by which `-k` selects just these cases, or none. It also matches parts of ids, tags and folders."""
    folders = str(suite.folder.resolve() / MARKER)
    names = {case.id: " ".join((item_name(case.id), *case.tags)).lower() for case in suite.cases}
    unwanted = [text for case, text in names.items() if case not in wanted]
    elsewhere = " ".join([folders.lower(), *unwanted])
    sizes = Counter(tag for case in suite.cases if case.id in wanted for tag in case.tags)
    chosen, rest = [], wanted
    for tag, _ in sizes.most_common(_MOST_NAMES):
        if rest and _KEYWORD.fullmatch(tag) and tag.lower() not in elsewhere:
            chosen.append(tag)
            rest = {case for case in rest if tag.lower() not in names[case]}
    return [] if rest else chosen
