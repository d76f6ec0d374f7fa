"""Findings that tell a broken case from a hard one, as the suite's verifier and world see them."""

from collections.abc import Iterator

from ...core.errors import Finding
from ...core.record import Grade, Grades, Record
from ...grading.builtins import BUILTIN_VERIFIERS
from ...suite.types import Suite
from ..store import Run
from .breakdown import split

_SPLIT_ADVICE = (
    "Where the agent had every deciding fact and failed, it reasoned badly. Where it lacked one, read its questions. "
    "If it passed without a fact, it guessed, or that fact should not be marked `deciding`."
)


def case_findings(suite: Suite, run: Run, grades: Grades) -> Iterator[Finding]:
    """What the candidate's finished trials, whose grades are given, say about the cases themselves."""
    case_ids = [case.id for case in suite.cases]
    if any(grade.remarks for of_case in grades.values() for grade in of_case):
        # A verifier's file may call any of the built-in ones.
        for verifier in BUILTIN_VERIFIERS.values():
            yield from verifier.findings(case_ids, _finished(run, grades))
    state = suite.world.state
    if state.findings:
        yield from state.findings(case_ids, (record for record, _ in _finished(run, grades)))
    if state.had_evidence:
        sides = split(
            (record.case, arrived, grade.passed)
            for record, grade in _finished(run, grades)
            if (arrived := state.had_evidence(record)) is not None
        )
        if sides and sides.missing.trials:
            yield Finding("evidence-split", f"The agent passed {sides}.", _SPLIT_ADVICE)


def _finished(run: Run, grades: Grades) -> Iterator[tuple[Record, Grade]]:
    for record in run.records("candidate"):
        of_case = grades.get(record.case, ())
        if record.trial < len(of_case) and not (record.error or record.fault or of_case[record.trial].error):
            yield record, of_case[record.trial]
