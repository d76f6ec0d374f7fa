"""A suite on its own, before any agent: open it against its lock, examine it, seal it."""

import os
import shlex
from collections.abc import Iterable
from datetime import date
from pathlib import Path

from msgspec.structs import replace

from .analysis.readings import outline
from .calibration.audit import audit
from .calibration.qualify import qualify
from .instrument.instrument import Instrument
from .model.calibration import Extensions, Qualification
from .model.errors import Invalid, Problem
from .model.lock import Lock
from .model.progress import Progress
from .model.record import Outcomes
from .model.report import Report
from .model.secrets import Secrets
from .model.suite import LOCK, Suite
from .model.text import count
from .model.values import Frozen
from .seal.lock import read_lock, write_lock
from .seal.snapshot import take
from .suite.load import load_suite


class Opened(Frozen):
    """`lock` is given only if the bytes match it. `report` is what is known so far, and may already be invalid."""

    report: Report
    suite: Suite | None = None
    lock: Lock | None = None


def open_suite(folder: Path, *, draft: bool = False) -> Opened:
    """Hash and read a suite, running none of its code. A `draft` need not match its lock, or have one."""
    path = Path(os.path.relpath(folder)).as_posix()
    report = Report(folder.resolve().name, path, None)
    try:
        snapshot = take(folder)
    except Invalid as error:
        return Opened(invalid(report, error.problems))
    lock = suite = None
    problems: list[Problem] = []
    try:
        lock = read_lock(folder)
    except Invalid as error:
        problems += () if draft else error.problems
    intact = lock is not None and lock.digest == snapshot.digest
    report = replace(report, digest=snapshot.digest, history=lock.history if lock else ())
    try:
        suite = load_suite(snapshot, sealed=intact)
        report = replace(report, name=suite.config.name, known_gaps=suite.config.known_gaps)
    except Invalid as error:
        problems += error.problems
    if lock and intact:
        report = replace(report, version=lock.version)
    elif lock and not draft:
        from .seal.drift import drift

        problems += drift(lock, snapshot, suite, path)
    elif not draft and not problems:
        problems.append(Problem("the suite has never been sealed", LOCK, advice="To try it first: --sealed-draft"))
    if problems:
        report = invalid(report, tuple(problems), seal_command(report) if suite else "")
    return Opened(report, suite, lock if intact else None)


def invalid(report: Report, problems: tuple[Problem, ...], command: str = "") -> Report:
    more = f" (and {count(len(problems) - 1, 'more problem')})" if len(problems) > 1 else ""
    reason = str(replace(problems[0], advice="")) + more
    command = command or f"sealed audit {shlex.quote(report.path)}"
    return replace(report, verdict="invalid", reasons=(reason,), problems=problems, next=command)


def seal_command(report: Report) -> str:
    return f'sealed seal {shlex.quote(report.path)} -m "why"'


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


def require_unedited(suite: Suite) -> None:
    """Worlds and verifiers read data files from the disk, so the bytes must be the same at the end as at the start."""
    files = take(suite.folder).files
    edited = sorted(path for path in files.keys() | suite.files.keys() if files.get(path) != suite.files.get(path))
    advice = "Undo the edit or seal it. Worlds, verifiers and agents must not write in the suite's folder."
    if edited:
        raise Invalid(*(Problem("it changed during the run", path, advice=advice) for path in edited[:10]))


def secrets_of(suite: Suite, named: Iterable[str] = ()) -> Secrets:
    def is_public(value: bytes) -> bool:
        data = (suite.folder / path for path, role in suite.roles.items() if role == "data")
        return any(value in code for code in suite.code.values()) or any(value in each.read_bytes() for each in data)

    return Secrets(named, is_public)


def examine(opened: Opened, concurrency: int, progress: Progress) -> tuple[Report, Qualification | None]:
    """Calibrate and audit every case, writing nothing. The qualification is None if the suite is invalid."""
    report, suite = opened.report, opened.suite
    if suite is None:
        return report, None
    try:
        with Instrument(suite, concurrency, progress) as instrument:
            qualification = qualify(suite, instrument, None, Extensions(), progress, full=True)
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
        return Sealed(invalid(report, error.problems, f"{seal_command(report)} --loosen"))
    write_lock(folder, lock)
    command = f"pytest --sealed {shlex.quote(report.path)}"
    return Sealed(replace(report, version=lock.version, history=lock.history, next=command), parents, lock)
