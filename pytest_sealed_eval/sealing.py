"""A suite on its own, before any agent: examine it, and seal it."""

import shlex
from datetime import date
from pathlib import Path

from msgspec.structs import replace

from .calibration.audit import audit
from .calibration.calibrate import qualify
from .calibration.types import Extensions, Qualification
from .core.errors import Invalid
from .core.progress import Progress
from .core.record import Outcomes
from .core.values import Frozen
from .opening import Opened, invalid, open_suite, require_unedited, seal_command, secrets_of
from .runs.report import Report
from .runs.summary.summarize import outline
from .seal.lock import write_lock
from .seal.types import Lock
from .suite.types import Suite
from .workers.grader import Instrument


def with_audit(report: Report, suite: Suite, qualification: Qualification, baseline: Outcomes | None = None) -> Report:
    """Add calibration and the degenerate agents to a report. It comes back invalid if either blocks."""
    report = replace(report, calibration=qualification.calibration)
    report = replace(report, readings=report.readings or outline(suite, qualification.cases))
    try:
        audited = audit(suite, qualification, baseline, date.today())
    except Invalid as error:
        return invalid(report, qualification.problems + error.problems)
    findings = tuple(dict.fromkeys(report.findings + qualification.findings + audited.findings))
    report = replace(report, degenerates=audited.degenerates, findings=findings)
    problems = qualification.problems + audited.problems
    return invalid(report, problems) if problems else report


def examine(opened: Opened, concurrency: int, progress: Progress) -> tuple[Report, Qualification | None]:
    """Calibrate and audit every case, writing nothing. The qualification is None if the suite is invalid."""
    report, suite = opened.report, opened.suite
    if suite is None:
        return report, None
    try:
        with Instrument(suite, concurrency, progress) as instrument:
            qualification = qualify(suite, instrument, None, Extensions(), progress)
        report = secrets_of(suite).hide(with_audit(report, suite, qualification))
        require_unedited(suite)
    except Invalid as error:
        return secrets_of(suite).hide(invalid(report, error.problems)), None
    finally:
        progress.finish()
    command = f"pytest --sealed {shlex.quote(report.path)}" if opened.lock else seal_command(report)
    return (report, None) if report.verdict else (replace(report, next=command), qualification)


class Sealed(Frozen):
    """The report of a sealing, the locks that it started from, and the one that stands now unless it is invalid."""

    report: Report
    parents: tuple[Lock, ...] = ()
    lock: Lock | None = None


def seal_suite(folder: Path, reason: str, loosen: bool, concurrency: int, progress: Progress) -> Sealed:
    """Examine a suite and, only if it is sound, write its lock."""
    from .seal.reseal import next_lock, protect_line_endings, read_parents

    parents = read_parents(folder)
    protect_line_endings(folder)
    opened = open_suite(folder, draft=True)
    report, qualification = examine(opened, concurrency, progress)
    if opened.suite is None or qualification is None:
        return Sealed(report)
    try:
        lock = next_lock(parents, opened.suite, qualification, reason, loosen, date.today())
    except Invalid as error:
        return Sealed(invalid(report, error.problems, seal_command(report, reason, loosen=True)))
    write_lock(folder, lock)
    command = f"pytest --sealed {shlex.quote(report.path)}"
    return Sealed(replace(report, version=lock.version, history=lock.history, next=command), parents, lock)
