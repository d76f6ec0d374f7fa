"""A recording in terms of today's suite, whose cases may have been renamed, or be graded in another way."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence

from msgspec.structs import replace

from ...core.record import Grade, Record
from ...core.values import fingerprint
from ...seal.types import Lock
from ..store import Run
from .types import CommitRecording, RecordedCase

GradeRecords = Callable[[Sequence[Record]], list[Grade]]


def sealed_as(lock: Lock, id: str) -> str:
    """A fingerprint of what the agent is given in a case, and of what grades it."""
    case = lock.cases[id]
    return fingerprint((case.faced, case.graded, case.assertions, lock.verifier, lock.grading))


def todays_ids(earlier: CommitRecording | Lock, lock: Lock) -> dict[str, str]:
    """Today's id of each earlier case that is still there. A case is followed by what the agent is given in it."""
    ids = {id: id for id, case in earlier.cases.items() if id in lock.cases and lock.cases[id].faced == case.faced}
    unclaimed: dict[str, list[str]] = defaultdict(list)
    for id, sealed in lock.cases.items():
        if id not in ids:
            unclaimed[sealed.faced].append(id)
    for id, case in earlier.cases.items():
        if id not in ids and unclaimed[case.faced]:
            ids[id] = unclaimed[case.faced].pop(0)
    edited = (earlier.cases.keys() - ids.keys()) & (lock.cases.keys() - ids.values())
    return ids | {id: id for id in edited}


def as_graded_today(
    recording: CommitRecording,
    lock: Lock,
    run: Run | None,
    needed: Collection[str],
    grade: GradeRecords,
    *,
    keeps_edited: bool,
) -> dict[str, RecordedCase]:
    """The recorded cases by today's ids. Of those that are graded differently now, the `needed` are graded anew.

    That takes the trials of `run`, and the same task for the agent. Otherwise a case is left out or, if
    `keeps_edited`, keeps its old grades.
    """
    ids = todays_ids(recording, lock)
    cases = {now: recording.cases[then] for then, now in ids.items()}
    edited = {id for id, case in cases.items() if case.sealed != sealed_as(lock, id)}
    regradable = {id for id in edited if run and cases[id].faced == lock.cases[id].faced}
    wanted = {then: now for then, now in ids.items() if now in regradable and now in needed}
    grades = _regrade(run, wanted, grade) if run and wanted else {}
    for id in edited:
        numbers = range(len(cases[id].grades))
        if all((id, number) in grades for number in numbers):
            cases[id] = replace(cases[id], grades=[grades[id, number] for number in numbers])
        elif not keeps_edited or (id in regradable and id not in needed):
            del cases[id]
    return cases


def _regrade(run: Run, ids: dict[str, str], grade: GradeRecords) -> dict[tuple[str, int], Grade]:
    """By today's id and the trial's number. A trial to which today's verifier can give no verdict is left out."""
    grades: dict[tuple[str, int], Grade] = {}
    for chunk in run.chunks("candidate", 0):
        if records := [replace(each, case=ids[each.case]) for each in chunk if each.case in ids]:
            graded = zip(records, grade(records), strict=True)
            grades |= {(record.case, record.trial): given for record, given in graded if not given.error}
    return grades
