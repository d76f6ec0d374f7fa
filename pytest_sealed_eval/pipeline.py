"""The steps that every front end takes: open a suite, audit it, seal it, and evaluate an agent on it."""

import shlex
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import date
from pathlib import Path

from msgspec.structs import replace

from .calibration.audit import audit
from .calibration.calibrate import calibrate
from .calibration.types import CalibrationResult, Extensions
from .core.errors import Invalid, Problem, UsageError
from .core.files import LOCK, relative
from .core.progress import Progress
from .core.record import Outcomes
from .core.values import Frozen
from .runs.collector import TrialCollector
from .runs.recorder import RunRecorder
from .runs.report import Report, invalid, seal_command
from .runs.request import Request
from .runs.resolve import find_resumed, resolve_agents
from .runs.rounds import Rounds
from .runs.summary.summarize import outline
from .seal.lock import read_lock, read_parents, write_lock
from .seal.types import Lock
from .suite.load import load_suite
from .suite.snapshot import take
from .suite.types import Suite, secrets_of
from .workers.grader import Grader


class LoadedSuite(Frozen):
    """`lock` is given only if the bytes match it. `report` is what is known so far, and may already be invalid."""

    report: Report
    suite: Suite | None = None
    lock: Lock | None = None


def open_suite(folder: Path, *, draft: bool = False) -> LoadedSuite:
    """Hash and read a suite, running none of its code. A `draft` need not match its lock, or have one."""
    path = relative(folder)
    report = Report(folder.resolve().name, path, None)
    try:
        snapshot = take(folder)
    except Invalid as error:
        return LoadedSuite(invalid(report, error.problems))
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
        report = replace(report, name=suite.config.name, known_gaps=suite.config.known_gaps, findings=suite.findings)
    except Invalid as error:
        problems += error.problems
    for inner in [name for name in snapshot.files if name.endswith(f"/{LOCK}")]:
        problems.append(Problem("a suite inside a suite would never run", inner, advice="Move it beside this one."))
    if lock and intact:
        report = replace(report, version=lock.version)
    elif lock and not draft:
        from .seal.drift import drift

        problems += drift(lock, snapshot, suite, path)
    elif not draft and not problems:
        problems.append(Problem("the suite has never been sealed", LOCK, advice="To try it first: --sealed-draft"))
    if problems:
        loosen = any("--loosen" in problem.advice for problem in problems)
        report = invalid(report, tuple(problems), seal_command(report, loosen=loosen) if suite else "")
    return LoadedSuite(report, suite, lock if intact else None)


def require_unedited(suite: Suite) -> None:
    """Worlds and verifiers read data files from the disk, so the bytes must be the same at the end as at the start."""
    files = take(suite.folder).files
    edited = sorted(path for path in files.keys() | suite.files.keys() if files.get(path) != suite.files.get(path))
    advice = "Undo the edit or seal it. Worlds, verifiers and agents must not write in the suite's folder."
    if edited:
        raise Invalid(*(Problem("it changed during the run", path, advice=advice) for path in edited[:10]))


def with_audit(report: Report, suite: Suite, calibrated: CalibrationResult, baseline: Outcomes | None = None) -> Report:
    """Add calibration and the degenerate agents to a report. It comes back invalid if either blocks."""
    report = replace(report, calibration=calibrated.calibration)
    report = replace(report, summary=report.summary or outline(suite, calibrated.cases))
    try:
        audited = audit(suite, calibrated, baseline, date.today())
    except Invalid as error:
        return invalid(report, calibrated.problems + error.problems)
    findings = tuple(dict.fromkeys(report.findings + calibrated.findings + audited.findings))
    report = replace(report, degenerates=audited.degenerates, findings=findings)
    problems = calibrated.problems + audited.problems
    return invalid(report, problems) if problems else report


def audit_suite(loaded: LoadedSuite, concurrency: int, progress: Progress) -> tuple[Report, CalibrationResult | None]:
    """Calibrate and audit every case, writing nothing. The qualification is None if the suite is invalid."""
    report, suite = loaded.report, loaded.suite
    if suite is None:
        return report, None
    try:
        with Grader(suite, concurrency, progress) as grader:
            calibrated = calibrate(suite, grader, None, Extensions(), progress)
        report = secrets_of(suite).hide(with_audit(report, suite, calibrated))
        require_unedited(suite)
    except Invalid as error:
        return secrets_of(suite).hide(invalid(report, error.problems)), None
    finally:
        progress.finish()
    command = f"pytest --sealed {shlex.quote(report.path)}" if loaded.lock else seal_command(report)
    return (report, None) if report.verdict else (replace(report, next=command), calibrated)


class SealResult(Frozen):
    """The report of a sealing, the locks that it started from, and the one that stands now unless it is invalid."""

    report: Report
    parents: tuple[Lock, ...] = ()
    lock: Lock | None = None


def seal_suite(folder: Path, reason: str, loosen: bool, concurrency: int, progress: Progress) -> SealResult:
    """Examine a suite and, only if it is sound, write its lock."""
    from .seal.reseal import next_lock, protect_line_endings

    parents = read_parents(folder)
    protect_line_endings(folder)
    loaded = open_suite(folder, draft=True)
    report, calibrated = audit_suite(loaded, concurrency, progress)
    if loaded.suite is None or calibrated is None:
        return SealResult(report)
    try:
        lock = next_lock(
            parents,
            loaded.suite,
            cases=calibrated.cases,
            checks=calibrated.checks,
            generators=calibrated.generators,
            passes=calibrated.passes,
            reason=reason,
            loosen=loosen,
            today=date.today(),
        )
    except Invalid as error:
        return SealResult(invalid(report, error.problems, seal_command(report, reason, loosen=True)))
    write_lock(folder, lock)
    command = f"pytest --sealed {shlex.quote(report.path)}"
    return SealResult(replace(report, version=lock.version, history=lock.history, next=command), parents, lock)


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, with a report that says how to go on."""

    def __init__(self, report: Report) -> None:
        super().__init__()
        self.report = report


def evaluate(loaded: LoadedSuite, request: Request, progress: Progress) -> Report:
    """One suite's verdict. Only a request that cannot be carried out raises, with `UsageError`."""
    report, suite = loaded.report, loaded.suite
    if suite is None or report.verdict == "invalid":
        return report
    recorder = RunRecorder(suite, request)
    try:
        with ExitStack() as stack:
            for report in _stages(loaded, suite, request, recorder, progress, stack):
                if report.verdict == "invalid":
                    break
        return recorder.close(report)
    except Invalid as error:
        return recorder.close(invalid(report, error.problems))
    except UsageError as error:
        raise UsageError(*recorder.secrets.hide(error.problems)) from None
    except OSError as error:
        return recorder.unstored(report, error)
    except KeyboardInterrupt as interrupt:
        raise Interrupted(recorder.unfinished(report, "The run was interrupted.")) from interrupt
    finally:
        progress.finish()


def _stages(
    loaded: LoadedSuite, suite: Suite, request: Request, recorder: RunRecorder, progress: Progress, stack: ExitStack
) -> Iterator[Report]:
    """The report after each stage. No stage follows an invalid one, so no agent is imported before the audit."""
    grader = stack.enter_context(Grader(suite, request.concurrency, progress))
    resumed = find_resumed(suite, request)
    # Specs are only read, and a typo in one should not cost a judge's calls.
    resolved_agents = resolve_agents(suite, grader, request, stack, resumed)
    calibrated = calibrate(suite, grader, loaded.lock, request.extensions, progress)
    yield (report := with_audit(loaded.report, suite, calibrated))

    collector = TrialCollector(suite, calibrated, grader, resolved_agents, request, progress)
    rounds = Rounds(suite.config.gate, calibrated, collector, request, progress)
    yield (report := recorder.open(report, collector))

    collector.start(recorder.run, resumed, recorder.secrets)
    decision = rounds.decide(resumed)
    yield (report := recorder.conclude(report, decision, calibrated))

    require_unedited(suite)
    if late_imports := grader.unsealed_imports():
        raise Invalid(*late_imports)
    if "baseline" in resolved_agents and request.selected is None:
        yield with_audit(report, suite, calibrated, collector.outcomes("baseline"))
