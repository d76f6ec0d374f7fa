"""Which stored run `run:last` takes as a baseline."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from math import fsum
from pathlib import Path

from ..agents.kinds import parse_spec
from ..core.errors import Invalid, Problem, UsageError
from ..core.files import MARKER
from ..core.text import one_line, some
from ..gate.decision import change
from ..gate.gate import recording_depth
from ..gate.limits import stated_limits
from ..suite.types import Suite
from .agent_files import AgentChanges
from .header import AgentIdentity, Header
from .history import figures_of
from .report import CaseResult
from .store import Run, readable_runs_in

_MOST_COMPARED = 30
_CLEAR_LEAD = 0.05

Fits = Callable[[Run], bool]


def choose_baseline(
    newest: Callable[[Fits], Run | None], candidate: AgentIdentity, suite: Suite, root: Path
) -> Run | None:
    """The best of the `candidate`'s own run and other agents' since. `newest` finds the newest run that fits."""

    def is_own(run: Run) -> bool:
        return is_same_agent(agent_of(run), candidate, suite.folder.resolve(), root)

    def best(of_agent: Fits, recorded: bool) -> Run | None:
        run = newest(
            lambda run: (run.header.recorded or not recorded) and of_agent(run) and can_be_baseline(run, suite)
        )
        return run and _best_version(runs_since_compared(run, suite, of_agent), root)

    # Only a recording is deep enough for adaptive trials.
    for recorded in (True, False) if suite.config.gate.trials == "auto" else (False,):
        own = best(is_own, recorded)
        # An agent that takes the suite's over must match the one that it replaces, even if it was tried before.
        of_suite = best(lambda run: agent_of(run).default, recorded) if candidate.default else None
        others = _since(own or of_suite, partial(best, recorded=recorded))
        if runs := list(filter(None, (own, of_suite, *others))):
            return _best_on_every_case(runs)
    return None


def _since(own: Run | None, newest: Callable[[Fits], Run | None]) -> Iterator[Run]:
    """The newest run, and that of each other agent which has run since `own`."""
    seen: set[str] = set()
    while run := newest(lambda run: agent_of(run).spec not in seen):
        if seen and (own is None or run.header.made_in <= own.header.made_in):
            return
        yield run
        if agent_of(run).spec in seen:
            return
        seen.add(agent_of(run).spec)


def _best_version(best_first: list[Run], root: Path) -> Run:
    """If the best run is a try of today's very agent, it must also have kept each case of the versions before it."""
    best, *others = best_first

    def is_another_version(run: Run) -> bool:
        return bool(AgentChanges(root, run).since(agent_of(run)))

    if _is_vouched_for(best):
        ahead = dict.fromkeys([*well_ahead(best, others), *ahead_on_some_case(best, others)])
        return _unless_behind(best, list(filter(is_another_version, ahead)))
    if not others or is_another_version(best):
        return best
    return _unless_behind(best, list(filter(is_another_version, ahead_on_some_case(best, others))))


def _best_on_every_case(runs: list[Run]) -> Run:
    runs = list({run.folder: run for run in runs}.values())
    best = max(runs, key=_result)
    return _unless_behind(best, ahead_on_some_case(best, [run for run in runs if run is not best]))


def ahead_on_some_case(best: Run, others: list[Run]) -> list[Run]:
    """Those that always passed a case which `best` never did. A better average may hide that."""
    results = _case_results(best) if others else {}
    return [run for run in others if _has_lost(results, _case_results(run))]


def _unless_behind(best: Run, ahead: list[Run]) -> Run:
    """Raises `UsageError` if any run is `ahead` in some way."""
    if not ahead:
        return best
    named = some([f"run:{run.header.id} ({one_line(agent_of(run).spec, 80)})" for run in (best, *ahead)])
    message = "several runs could be the baseline, and each does better than another in some way"
    raise UsageError(Problem(message, advice=f"Name the one to compare with: {named}."))


def _has_lost(ours: Mapping[str, CaseResult], theirs: Mapping[str, CaseResult]) -> bool:
    """Whether one run never passed a case that the other always did."""
    return any(change(case.candidate, theirs[id].candidate) == "lost" for id, case in ours.items() if id in theirs)


def _case_results(run: Run) -> Mapping[str, CaseResult]:
    report = run.report()
    return report.summary.cases if report and report.summary else {}


def agent_of(run: Run) -> AgentIdentity:
    """The agent that made a run's trials. For a regraded run it is known only while the first run is beside it."""
    if run.header.made_in != run.header.id:
        with suppress(Invalid):
            run = Run(run.folder.with_name(run.header.made_in))
    return run.header.agents.get("candidate", AgentIdentity(""))


def is_same_agent(candidate: AgentIdentity, agent: AgentIdentity, folder: Path, root: Path) -> bool:
    """Whether a stored `candidate` is `agent`, in whatever version. `folder` is the suite's, resolved.

    One file has many spellings, and one spelling means other files from other folders.
    """
    stored = parse_spec(candidate.spec, folder)
    wanted = parse_spec(agent.spec, folder if agent.default else Path.cwd())
    if stored.file is None or wanted.file is None:
        has_same_base = candidate.default == agent.default
        return candidate.spec == agent.spec and (has_same_base or not wanted.runs_in_base)
    file = (wanted.base / wanted.file).resolve()
    possible_bases = (folder,) if candidate.default else (root, Path.cwd())
    return (
        stored.text.removeprefix(stored.file) == wanted.text.removeprefix(wanted.file)
        and any((base / stored.file).resolve() == file for base in possible_bases)
        and any((root / path).resolve() == file for path in candidate.files)
    )


def can_be_baseline(run: Run, suite: Suite) -> bool:
    """Whether a run was released, or is a recording of one agent alone that was not refused. It must be complete."""
    report = run.report()
    if report is None or report.summary is None or report.verdict not in ("released", "undecided"):
        return False
    agent = run.header.agents["candidate"]
    if agent.is_unsound or (agent.needs_baseline and report.verdict != "released"):
        return False
    if not run.header.recorded:
        return report.verdict == "released"
    if report.verdict == "undecided" and "baseline" in run.header.agents:
        return False
    outcomes = {case: result.candidate for case, result in report.summary.cases.items()}
    cases = [case for case in suite.cases if case.id in outcomes]
    depths = recording_depth(cases, suite.config.gate, outcomes) if cases else {}
    return all(len(outcomes[case]) >= depth for case, depth in depths.items())


def runs_since_compared(newest: Run, suite: Suite, of_agent: Fits = bool) -> list[Run]:
    """`newest` and, if it was released on floors alone, the runs `of_agent` before it. The best comes first.

    Trying a change without a baseline must not make it the baseline. The search ends at a recording or a run that
    had a baseline. Runs on a version of the suite that differs in more than its settings come last.
    """
    runs = [newest]
    for run in readable_runs_in(newest.folder.parent):
        if _is_vouched_for(runs[-1]) or len(runs) == _MOST_COMPARED:
            break
        if run.header.id < newest.header.id and run.header.path == newest.header.path:
            with suppress(Invalid):
                runs += [run] if of_agent(run) and can_be_baseline(run, suite) else []
    if len(runs) == 1:
        return runs
    has_ratio = any(statistic == "ratio" for _, statistic in stated_limits(suite.config.gate))
    unproven: list[Run] = []
    if _is_vouched_for(vouched := runs[-1]):
        vouched_results, kept = _case_results(vouched), []
        for run in runs[:-1]:
            if not _is_behind(results := _case_results(run), vouched_results):
                kept.append(run)
                if has_ratio or _scored_less(results, vouched_results) or _outages(run) > _outages(vouched):
                    unproven.append(run)
        runs = [*kept, vouched]
    elif has_ratio:
        runs.reverse()  # So that of equals the oldest comes first.
    cases = _cases_of(newest.header)
    return sorted(
        runs, key=lambda run: (run not in unproven, _cases_of(run.header) == cases, _result(run)), reverse=True
    )


def _is_behind(ours: Mapping[str, CaseResult], theirs: Mapping[str, CaseResult]) -> bool:
    """Whether a run has lost a case, or passed less on the cases that both have."""
    (our_rate, _), (their_rate, _) = _on_shared_cases(ours, theirs)
    return _has_lost(ours, theirs) or our_rate < their_rate


def _scored_less(ours: Mapping[str, CaseResult], theirs: Mapping[str, CaseResult]) -> bool:
    """Whether a run did so on any case. Only the gate could tell if that matters."""
    pairs = ((ours[id].scores, theirs[id].scores) for id in ours.keys() & theirs.keys())
    means = ((now[name], then[name]) for now, then in pairs for name in now.keys() & then.keys())
    return any(now.get("candidate", 0) < then.get("candidate", 0) for now, then in means)


def _outages(run: Run) -> int:
    return len(run.interrupted("candidate"))


def well_ahead(best: Run, others: list[Run]) -> list[Run]:
    """Those that did clearly better than `best`, on average over the cases of both."""
    theirs = _case_results(best) if others else {}

    def is_well_ahead(run: Run) -> bool:
        (our_rate, our_score), (rate, score) = _on_shared_cases(_case_results(run), theirs)
        return our_rate > rate + _CLEAR_LEAD or our_score > score + _CLEAR_LEAD * abs(score)

    return list(filter(is_well_ahead, others))


def _on_shared_cases(*results: Mapping[str, CaseResult]) -> Iterator[tuple[float, float]]:
    """Each run's pass rate and sum of scores, on the cases and scores that all have."""
    shared = [id for id in results[0] if all(id in cases and cases[id].candidate for cases in results)]
    scored = [(id, name) for id in shared for name in results[0][id].scores]
    scored = [(id, name) for id, name in scored if all(name in cases[id].scores for cases in results)]
    for cases in results:
        passes = fsum(sum(cases[id].candidate) / len(cases[id].candidate) for id in shared)
        yield passes / max(len(shared), 1), fsum(cases[id].scores[name].get("candidate", 0) for id, name in scored)


def _cases_of(header: Header) -> object:
    return {path: digest for path, digest in header.files.items() if path != MARKER}


def _is_vouched_for(run: Run) -> bool:
    return run.header.recorded or "baseline" in run.header.agents


def _result(run: Run) -> tuple[float, float]:
    figures = figures_of(run)
    return figures.pass_rate() or 0, sum(means.get("candidate", 0) for means in figures.scores.values())
