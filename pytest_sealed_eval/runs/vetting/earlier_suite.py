"""The suite that a baseline was written for: which cases were edited since, and how the baseline did on it."""

from collections.abc import Mapping
from typing import NamedTuple

from ...core.record import Exact
from ...core.scores import Ranges
from ...seal.lock import parse_lock
from ...seal.types import Lock, SealedCase
from ..recordings.commit_recordings import CommitRecordings
from ..recordings.regrading import sealed_as, todays_ids
from ..recordings.types import RecordedCase
from ..resolve import ResolvedAgent

CaseValues = dict[str, list[Exact]]
"""One case's trials, by the name of a measurement."""


class EarlierSuite(NamedTuple):
    """All by today's ids. `relabelled` are the `edited` cases that ask for another answer now."""

    edited: set[str]
    relabelled: set[str]
    results: dict[str, CaseValues]


def earlier_suite(
    baseline: ResolvedAgent, lock: Lock, scores: Ranges, recordings: CommitRecordings, spec: str | None
) -> EarlierSuite | None:
    """None if it is today's suite, or is not known. `spec` names the agent in a commit's recordings."""
    if baseline.run and baseline.run.header.digest != lock.digest:
        grades = baseline.run.grades().get("candidate", {})
        cases = {id: RecordedCase("", grades[id]) for id in grades.keys() & lock.cases.keys()}
        return EarlierSuite(set(lock.cases), set(), _results(cases, scores))
    if not (baseline.checkout and baseline.lock) or (then := parse_lock(baseline.lock)).digest == lock.digest:
        return None
    ids = todays_ids(then, lock)
    edited = {now for was, now in ids.items() if sealed_as(then, was) != sealed_as(lock, now)}
    relabelled = {now for was, now in ids.items() if _is_relabelled(then.cases[was], lock.cases[now], lock)}
    recorded = {
        ids[was]: case
        for recording in reversed(recordings.of_commit(baseline.checkout.commit))
        if recording.spec == spec and recording.is_sound
        for was, case in recording.cases.items()
        if was in ids and case.sealed == sealed_as(then, was)  # A commit can be recorded with an edited suite.
    }
    return EarlierSuite(edited, relabelled, _results(recorded, scores))


def _is_relabelled(was: SealedCase, now: SealedCase, lock: Lock) -> bool:
    """A further assertion only makes a case stricter."""
    reference_may_count = lock.reads_reference or not (was.expected and now.expected)
    has_other_answer = was.graded != now.graded if reference_may_count else was.expected != now.expected
    return has_other_answer or not set(was.assertions) <= set(now.assertions)


def _results(cases: Mapping[str, RecordedCase], scores: Ranges) -> dict[str, CaseValues]:
    measured = ((id, case.measurements(scores)) for id, case in cases.items() if case.grades)
    return {id: {name: [trial[name] for trial in trials] for name in trials[0]} for id, trials in measured}
