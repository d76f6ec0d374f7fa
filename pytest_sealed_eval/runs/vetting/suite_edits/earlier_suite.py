"""The suite that a baseline was written for: which cases were edited since, and how the baseline did on it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ....core.files import MARKER
from ....core.record import Exact
from ....core.scores import Ranges
from ....core.usage import Quantity
from ....seal.types import Lock, SealedCase
from ....suite.types import Suite
from ...recordings.commit_recordings import CommitRecordings, flagged_spec
from ...recordings.regrading import sealed_as, todays_ids
from ...recordings.types import RecordedCase
from ...resolve import ResolvedAgent
from .suite_at_ref import SuiteAtRef, suite_at_ref

CaseValues = dict[str, list[Exact]]
"""One case's trials, by the name of a measurement."""


class EarlierSuite(NamedTuple):
    """All by today's ids. `relabelled` are the `edited` cases that ask for another answer now, or may.

    `recorded` is what the baseline did on that suite. For a suite `at_ref`, `same_tasks` has its id of each edited
    case in which the agent is still given the same.
    """

    edited: set[str]
    recorded: dict[str, CaseValues]
    relabelled: frozenset[str] = frozenset()
    same_tasks: Mapping[str, str] = {}
    at_ref: SuiteAtRef | None = None
    added: frozenset[str] = frozenset()
    """The cases that it lacks."""
    consumed: Mapping[str, Mapping[Quantity, Sequence[int | None]]] = {}
    """What the baseline's recorded trials of each case consumed."""
    has_removed_cases: bool = False

    @property
    def other_tasks(self) -> set[str]:
        """The cases of a ref's suite in which the agent is given something else now."""
        return self.edited - self.same_tasks.keys() if self.at_ref else set()


def earlier_suite(
    baseline: ResolvedAgent,
    suite: Suite,
    lock: Lock,
    scores: Ranges,
    recordings: CommitRecordings,
    candidate: ResolvedAgent,
) -> EarlierSuite | None:
    """None if a ref has today's `suite`. A commit's recordings go by the `candidate`'s spec."""
    if baseline.run:
        grades = baseline.run.grades().get("candidate", {})
        cases = {id: RecordedCase("", grades[id]) for id in grades.keys() & lock.cases.keys()}
        # A run has only a digest of each file, so any row that was edited may be any case's.
        rows = (path for path, role in suite.roles.items() if role == "data" and path != MARKER)
        has_other_rows = any(baseline.run.header.files.get(path) != suite.files[path] for path in rows)
        return EarlierSuite(set(cases), _by_measurement(cases, scores), frozenset(cases if has_other_rows else ()))
    at_ref = suite_at_ref(baseline.checkout, suite.folder) if baseline.checkout else None
    if at_ref is None:
        return EarlierSuite(set(), {}, added=frozenset(lock.cases))
    if at_ref.lock.digest == lock.digest:
        return None
    then = at_ref.lock
    ids = todays_ids(then, lock)
    edited = {now: was for was, now in ids.items() if sealed_as(then, was) != sealed_as(lock, now)}
    spec = flagged_spec(candidate.recorded or candidate.identity)
    recorded = {
        ids[was]: case
        for recording in reversed(recordings.of_commit(at_ref.commit))
        if recording.spec == spec and recording.is_sound
        for was, case in recording.cases.items()
        if was in ids and case.sealed == sealed_as(then, was)  # A commit can be recorded with an edited suite.
    }
    return EarlierSuite(
        set(edited),
        _by_measurement(recorded, scores),
        frozenset(now for now, was in edited.items() if _is_relabelled(then.cases[was], lock.cases[now], lock)),
        {now: was for now, was in edited.items() if then.cases[was].faced == lock.cases[now].faced},
        at_ref,
        frozenset(lock.cases.keys() - ids.values()),
        {id: case.consumed for id, case in recorded.items()},
        has_removed_cases=len(ids) < len(then.cases),
    )


def _by_measurement(cases: Mapping[str, RecordedCase], scores: Ranges) -> dict[str, CaseValues]:
    """The passes of each case that has trials, and those of its scores that are on today's scale."""
    measured = ((id, case.measurements(scores)) for id, case in cases.items() if case.grades)
    return {id: {name: [trial[name] for trial in trials] for name in trials[0]} for id, trials in measured}


def _is_relabelled(was: SealedCase, now: SealedCase, lock: Lock) -> bool:
    """A further assertion only makes a case stricter."""
    reference_may_count = lock.reads_reference or not (was.expected and now.expected)
    has_other_answer = was.graded != now.graded if reference_may_count else was.expected != now.expected
    return has_other_answer or not set(was.assertions) <= set(now.assertions)
