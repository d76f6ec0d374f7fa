"""Trials that were made earlier: in a stored run, or elsewhere and replayed."""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping

from msgspec.structs import replace

from ..agents.types import Replayed
from ..core.record import Arm, Record
from ..core.values import Frozen
from ..suite.types import Suite
from ..workers.graders.grader import Grader
from .store import InterruptedTrial, Run

TrialKey = tuple[str, int]
"""A case id and a trial number."""


class StoredTrials(Frozen):
    """Trials made earlier: how many each case has, a way to fetch some of them, and which met an outage."""

    depth: Mapping[str, int]
    fetch: Callable[[Container[TrialKey]], Iterable[Record]]
    interrupted: tuple[InterruptedTrial, ...] = ()


def applicable(run: Run, arm: Arm, suite: Suite) -> Iterator[Record]:
    """The stored trials in which the agent faced what it would face today."""
    return (each for each in run.records(arm) if suite.faced.get(each.case) == each.faced and each.fault is None)


def trials_of_run(run: Run, suite: Suite) -> StoredTrials:
    """The applicable trials of a run's candidate. A case's depth ends at the first number that is missing."""
    keys = {(record.case, record.trial) for record in applicable(run, "candidate", suite)}
    depth: Counter[str] = Counter()
    for case, trial in sorted(keys):
        if trial == depth[case]:
            depth[case] += 1
        else:
            depth.setdefault(case, 0)

    def fetch(wanted: Container[TrialKey]) -> Iterator[Record]:
        return (each for each in applicable(run, "candidate", suite) if (each.case, each.trial) in wanted)

    return StoredTrials(depth, fetch, tuple(run.interrupted("candidate")))


def trials_of_replay(replayed: Iterable[Replayed], suite: Suite, grader: Grader) -> StoredTrials:
    """Replayed trials, numbered in order for each case. Fetching one carries out its steps in a fresh world."""
    cases = {case.id: case for case in suite.cases}
    depth: Counter[str] = Counter()
    rows = {}
    for row in replayed:
        rows[row.case, depth[row.case]] = row
        depth[row.case] += 1
    lists_steps = any(row.attempt.steps or row.has_empty_steps for row in rows.values())

    def fetch(wanted: Container[TrialKey]) -> Iterator[Record]:
        chosen = {key: row for key, row in rows.items() if key in wanted}
        records = grader.replay([(cases[row.case], row.attempt) for row in chosen.values()], recorded=True)
        for ((_, trial), row), record in zip(chosen.items(), records, strict=True):
            error = row.error or record.error
            yield replace(record, trial=trial, error=error, usage=row.usage, seconds=0.0, steps_stated=lists_steps)

    return StoredTrials(depth, fetch)
