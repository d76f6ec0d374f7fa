"""Which stored runs can be deleted without changing what a later run or `sealed claims` would say."""

import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from ..core.errors import Invalid
from ..core.values import Frozen
from ..pipeline import open_suite
from ..runs.agent_files import AgentChanges
from ..runs.baseline_runs import agent_of, ahead_on_some_case, can_be_baseline, runs_since_compared, well_ahead
from ..runs.store import HEADER_FILE, Run, Store
from ..seal.types import Lock
from ..suite.discovery import is_suite
from ..suite.types import Suite
from .claims.history import as_evidence
from .claims.review import with_stances
from .claims.status import counts_for_a_claim

_PRESUMED_DEAD = timedelta(days=7)
"""A run may be going on in another container or on another machine, so only its files can tell."""

Reasons = Iterator[tuple[Run, str]]
"""Runs, each with why it is needed."""


class Pruning(Frozen):
    """Of the old runs, those that can go, and those that are `needed`, with the reason."""

    unneeded: tuple[Run, ...]
    needed: dict[Run, str]


def plan(store: Store, suite: str | None, keep: int, days: int, *, force: bool = False) -> Pruning:
    """A run is old unless it is among its suite's newest `keep`, or started in the last `days`.

    With `force`, only what a run under way may use is needed. A run that cannot be read is never old.
    """
    everything = list(store.readable_runs())
    by_suite: dict[tuple[str, str], list[Run]] = defaultdict(list)
    for run in everything:
        if suite in (None, run.header.suite):
            by_suite[run.header.suite, run.header.path].append(run)
    now = datetime.now(UTC)
    old = {run for runs in by_suite.values() for run in runs[keep:] if (now - _started(run)).days >= days}

    running = [run for run in everything if _may_be_running(run, now)]
    reasons = [(run, "unfinished, so it may still be running or be resumed") for run in running]
    reasons += _used_by(running, old)
    if not force:
        for runs in by_suite.values():
            if not old.isdisjoint(runs):
                reasons += _needed_by_suite(store, runs)
        reasons += _used_by([run for run in everything if run not in old], old)
    first_reason = dict(reversed(reasons))
    needed = {run: first_reason[run] for run in everything if run in old and run in first_reason}
    return Pruning(tuple(run for run in everything if run in old and run not in needed), needed)


def size_of(run: Run) -> int:
    """The bytes in a run's files."""
    return sum(file.lstat().st_size for file in run.folder.rglob("*") if file.is_file())


def delete(run: Run) -> None:
    """Delete a run, or only the link if its folder is one. The ledger, which is elsewhere, keeps its verdict."""
    if run.folder.is_symlink():
        run.folder.unlink()
        return
    (run.folder / HEADER_FILE).unlink()  # From here on no reader takes the folder for a run, whole or damaged.
    shutil.rmtree(run.folder)


def _started(run: Run) -> datetime:
    return datetime.fromisoformat(run.header.started)


def _may_be_running(run: Run, now: datetime) -> bool:
    if run.is_finished():
        return False
    written = []
    for path in (run.folder, *run.folder.iterdir()):
        with suppress(FileNotFoundError):
            written.append(path.stat().st_mtime)
    return now - datetime.fromtimestamp(max(written), UTC) < _PRESUMED_DEAD


def _used_by(users: Sequence[Run], runs: set[Run]) -> Reasons:
    """A run that was named as an agent is likely to be named again, as by a CI script."""
    specs = {agent.spec for user in users for agent in user.header.agents.values()}
    used = (run for run in runs if any(spec.endswith(run.folder.name) for spec in specs))
    return ((run, "a recent run used its trials") for run in used)


def _needed_by_suite(store: Store, runs: Sequence[Run]) -> Reasons:
    """`runs` are those of one suite, newest first."""
    folder = store.root / runs[0].header.path
    loaded = open_suite(folder) if is_suite(folder) else None
    if not (loaded and loaded.suite and (loaded.lock or not loaded.report.history)):
        # It may be on another branch. Its runs are also what shows `run:last` that a suite has gone missing.
        yield from ((run, "its suite is missing or was edited after sealing, so it may be needed") for run in runs)
        return
    with_trials = [run for run in runs if run.has_trials()]
    baselines = list(_baselines(with_trials, loaded.suite))
    yield from ((run, "it is the baseline for run:last") for run in baselines)
    yield from ((run, "it has the newest trials") for run in with_trials[:1])
    if loaded.lock and loaded.suite.claims:
        yield from _evidence(store, with_trials, baselines, with_stances(loaded.suite, loaded.lock), loaded.lock)


def _baselines(runs: Sequence[Run], suite: Suite) -> Iterator[Run]:
    """Each agent's newest good run and newest good recording, since `gate.trials` decides which is used."""
    by_agent: dict[tuple[str, bool], list[Run]] = defaultdict(list)
    for run in sorted(runs, key=lambda run: run.header.made_in, reverse=True):
        agent = agent_of(run)
        by_agent[agent.spec, agent.default].append(run)
    for by_age in by_agent.values():
        for choice in (by_age, [run for run in by_age if run.header.recorded]):
            folders = _best_folders(choice, suite)
            yield from (run for run in runs if run.folder in folders)


def _best_folders(by_age: Sequence[Run], suite: Suite) -> set[Path]:
    """Where the newest good run leads, among these runs and among all, and the runs that speak against that."""
    folders = {run.folder for run in by_age}
    for run in by_age:
        with suppress(Invalid):
            if can_be_baseline(run, suite):
                own = runs_since_compared(run, suite, lambda each: each.folder in folders)
                rankings = (own, runs_since_compared(run, suite))
                return {
                    each.folder
                    for best, *rest in rankings
                    for each in (best, *ahead_on_some_case(best, rest), *well_ahead(best, rest))
                }
    return set()


def _evidence(store: Store, runs: Sequence[Run], baselines: Sequence[Run], suite: Suite, lock: Lock) -> Reasons:
    """Failures count too: deleting one could bring back a claim that it withdrew."""
    changes = AgentChanges(store.root)
    # The agent may have an edit that is about to be undone.
    released = [run.header.agents["candidate"].files for run in baselines]
    for run in runs:
        if run.header.version is None or "candidate" not in run.header.agents:
            continue
        agent = run.header.agents["candidate"]
        has_changed = agent.files not in released and bool(changes.since(agent))
        if counts_for_a_claim(as_evidence(run, suite, lock, agent_changed=has_changed), suite):
            yield run, "it is evidence for or against a claim"
