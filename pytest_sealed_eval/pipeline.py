"""The steps that every front end takes. Start reading here.

- `open_suite` reads a suite and compares it with its lock. It runs none of the suite's code.
- `audit_suite` shows that the verifier tells right from wrong, and that no degenerate agent would be released.
- `seal_suite` does both, and then writes the lock.
- `evaluate` calibrates and audits an opened suite, runs the agents, and lets the gate decide.

Each step imports its own parts when it is called. Many commands only open a suite, and an evaluation's imports
overlap with the start of its first worker.
"""

import shlex
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from .calibration.types import CalibrationResult, Extensions
from .core.commands import seal_command
from .core.dates import utc_today
from .core.errors import Invalid, NotRegradable, Problem, Unproven, UsageError
from .core.files import LOCK, relative, temporary_folder
from .core.progress import Progress
from .core.record import Measurements
from .core.values import Frozen
from .llm.calls.types import DEFAULT_PATIENCE, CallSettings
from .runs.report import Report, invalid
from .runs.request import Request
from .seal.lock import read_lock, read_parents, write_lock
from .seal.types import Lock
from .suite.load import load_suite
from .suite.snapshot import Snapshot, take
from .suite.types import Suite, secrets_of

if TYPE_CHECKING:
    from .runs.recorder import RunRecorder
    from .workers.process import WorkerProcess

_MOST_EDITS_NAMED = 10


class LoadedSuite(Frozen):
    """A suite as it was found. `report` is what is known so far, and may already be invalid.

    `suite` is None if it could not be read, and `lock` is given only if the suite's bytes match it.
    """

    report: Report
    suite: Suite | None = None
    lock: Lock | None = None


class SealResult(Frozen):
    """The report of a sealing, the locks that it started from, and the one that stands now unless it is invalid."""

    report: Report
    parents: tuple[Lock, ...] = ()
    lock: Lock | None = None


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, with a report that says how to go on."""

    def __init__(self, report: Report) -> None:
        super().__init__()
        self.report = report


def open_suite(folder: Path, *, draft: bool = False) -> LoadedSuite:
    """Hash and read a suite. All that is wrong goes into the report. A `draft` need not match its lock, or have one."""
    report = Report(folder.resolve().name, relative(folder), None)
    try:
        snapshot = take(folder)
    except Invalid as error:
        return LoadedSuite(invalid(report, error.problems))

    problems: list[Problem] = []
    lock = None
    try:
        lock = read_lock(folder)
    except Invalid as error:
        if not draft:
            problems += error.problems
    intact = lock is not None and lock.digest == snapshot.digest
    report = replace(report, digest=snapshot.digest, history=lock.history if lock else ())

    suite = None
    try:
        suite = load_suite(snapshot, sealed=intact)
        report = replace(report, name=suite.config.name, known_gaps=suite.config.known_gaps, findings=suite.findings)
    except Invalid as error:
        problems += error.problems
    problems += _nested_suites(snapshot)

    loosens = False
    lead: tuple[str, ...] = ()
    if lock and intact:
        report = replace(report, version=lock.version)
    elif lock and not draft:
        from .runs.vetting.sealed_lines import with_edited_lines
        from .seal.drift import drift

        edits = drift(lock, snapshot, suite, report.path)
        problems += with_edited_lines(edits.problems, folder, lock)
        lead = (edits.summary,)
        loosens = edits.loosens
    elif not draft and not problems:
        problems.append(Problem("the suite has never been sealed", LOCK, advice="To try it first: --sealed-draft"))

    if problems:
        next_command = seal_command(report.path, loosen=loosens) if suite else ""
        report = invalid(report, tuple(problems), next_command)
        report = replace(report, reasons=(*lead, *report.reasons))
    return LoadedSuite(report, suite, lock if intact else None)


def audit_suite(
    loaded: LoadedSuite, concurrency: int, progress: Progress, *, bare: bool = False
) -> tuple[Report, CalibrationResult | None]:
    """Calibrate and audit every case, writing nothing. The calibration's result is None if the suite is invalid.

    Survivors that bar a new seal make it invalid unless it has its lock. For `bare`, see `calibrate`.
    """
    from .llm.calls.meter import Meter

    with ExitStack() as stack:
        calls = CallSettings(temporary_folder(stack), DEFAULT_PATIENCE)
        report, calibrated = _audit(loaded, concurrency, progress, calls, bare)
        return replace(report, model_calls=Meter(calls).total()), calibrated


def _audit(
    loaded: LoadedSuite, concurrency: int, progress: Progress, calls: CallSettings, bare: bool
) -> tuple[Report, CalibrationResult | None]:
    from .calibration.calibrate import calibrate
    from .calibration.sealing import against_lock
    from .workers.graders.grader import Grader

    report, suite = loaded.report, loaded.suite
    if suite is None:
        return report, None
    secrets = secrets_of(suite)
    try:
        with Grader(suite, concurrency, progress, calls) as grader, ExitStack() as afterwards:
            afterwards.callback(grader.pass_on_secrets, secrets)
            calibrated = against_lock(calibrate(suite, grader, None, Extensions(), progress, bare=bare), loaded.lock)
        report = secrets.hide(with_audit(report, suite, calibrated))
        require_unedited(suite)
    except Invalid as error:
        return secrets.hide(invalid(report, error.problems)), None
    finally:
        progress.finish()
    if report.verdict == "invalid":
        return report, None
    next_command = _run_command(report) if loaded.lock else seal_command(report.path)
    return replace(report, next=next_command), calibrated


def seal_suite(folder: Path, reason: str, loosen: bool, concurrency: int, progress: Progress) -> SealResult:
    """Audit a suite and, unless it is invalid, write its lock. An edit that makes it easier needs `loosen`."""
    from .seal.reseal import next_lock, protect_line_endings

    parents = read_parents(folder)
    protect_line_endings(folder)
    loaded = open_suite(folder, draft=True)
    report, calibrated = audit_suite(replace(loaded, lock=None), concurrency, progress)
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
            scores=calibrated.scores,
            not_required=calibrated.not_required,
            forbidden_tools=calibrated.forbidden_tools,
            reason=reason,
            loosen=loosen,
            today=utc_today(),
            sample=calibrated.sample,
            probes=secrets_of(loaded.suite).hide(calibrated.probes),
        )
    except Invalid as error:
        return SealResult(invalid(report, error.problems, seal_command(report.path, reason, loosen=True)))
    write_lock(folder, lock)
    report = replace(report, version=lock.version, history=lock.history, next=_run_command(report))
    return SealResult(report, parents, lock)


def evaluate(loaded: LoadedSuite, request: Request, progress: Progress) -> Report:
    """One suite's verdict. Raises `UsageError` for a request that cannot be carried out, and `Interrupted`."""
    from .workers.process import WorkerProcess

    report, suite = loaded.report, loaded.suite
    if suite is None or report.verdict == "invalid":
        return report
    # Python takes a while to start, so it does that on another core now. It gets no agent until the audit has passed.
    with WorkerProcess() as first_process, ExitStack() as folders:
        from .llm.calls.meter import CostLimit, Meter
        from .runs.metering import call_settings
        from .runs.recorder import RunRecorder

        calls = call_settings(request, folders)
        request = replace(request, calls_folder=calls.folder)
        recorder = RunRecorder(suite, request, Meter(calls))
        try:
            with ExitStack() as stack:
                for report in _stages(loaded, suite, request, recorder, progress, first_process, stack):
                    if report.verdict == "invalid":
                        break
            return recorder.close(report)
        except Invalid as error:
            return recorder.close(invalid(report, error.problems), can_resume=not isinstance(error, NotRegradable))
        except CostLimit as limit:
            return recorder.close(recorder.unfinished(report, str(limit)))
        except Unproven as error:
            reasons = tuple(replace(each, advice="") for each in error.problems)
            advice = tuple(each.advice for each in error.problems)
            return recorder.close(replace(report, verdict="undecided", reasons=(*map(str, reasons), *advice)))
        except UsageError as error:
            raise UsageError(*recorder.secrets.hide(error.problems)) from None
        except OSError as error:
            return recorder.unstored(report, error)
        except KeyboardInterrupt as interrupt:
            raise Interrupted(recorder.unfinished(report, "The run was interrupted.")) from interrupt
        finally:
            progress.finish()


def _stages(
    loaded: LoadedSuite,
    suite: Suite,
    request: Request,
    recorder: "RunRecorder",
    progress: Progress,
    first_process: "WorkerProcess",
    stack: ExitStack,
) -> Iterator[Report]:
    """The report after each stage. No stage follows an invalid one, so no agent is imported before the audit."""
    from .calibration.calibrate import calibrate
    from .runs.collector import TrialCollector
    from .runs.metering import call_settings
    from .runs.recordings.commit_recordings import CommitRecordings
    from .runs.resolve import find_resumed, resolve_agents
    from .runs.rounds import Rounds
    from .runs.vetting.provenance import with_provenance
    from .runs.vetting.suite_edits.check import SuiteEditCheck
    from .workers.graders.grader import Grader

    grader = stack.enter_context(Grader(suite, request.concurrency, progress, call_settings(request, stack)))
    grader.empty_passes.not_required = loaded.lock.not_required if loaded.lock else None
    stack.callback(lambda: grader.pass_on_secrets(recorder.secrets))  # `open` may replace them.
    resumed = find_resumed(suite, request)
    recordings = CommitRecordings(suite.folder, loaded.lock, request)
    # Specs are only read, and a typo in one should not cost a judge's calls.
    resolved_agents = resolve_agents(suite, grader, request, stack, resumed, recordings.has)
    calibrated = calibrate(suite, grader, loaded.lock, request.extensions, progress)
    report = with_audit(loaded.report, suite, calibrated)
    yield report

    collector = TrialCollector(suite, calibrated, grader, resolved_agents, request, progress, first_process)
    edits = SuiteEditCheck(suite, loaded.lock, collector, recordings, request, progress)
    rounds = Rounds(suite.config.gate, calibrated, collector, request, progress, recordings, edits)
    report = recorder.open(report, collector)
    yield report

    collector.start(recorder.run, resumed, recorder.secrets)
    decision = rounds.decide(recorder.run, resumed, recorder.spent)
    decision = with_provenance(decision, resolved_agents, recorder.run, request.root)
    report = recorder.conclude(report, decision, calibrated)
    yield report

    require_unedited(suite)
    if late_imports := grader.unsealed().imports():
        raise Invalid(*late_imports)
    if rounds.has_recorded_todays_agent:
        remarks = recordings.keep(recorder.run, collector.trials["candidate"], decision, edits.baseline_outcomes())
        report = replace(report, findings=report.findings + remarks)
        yield report
    if "baseline" in resolved_agents and request.selected is None:
        # Only now is it known whether a degenerate agent would be released against this baseline.
        yield with_audit(report, suite, calibrated, edits.baseline_measurements())


def with_audit(
    report: Report, suite: Suite, calibrated: CalibrationResult, baseline: Measurements | None = None
) -> Report:
    """Add calibration and the degenerate agents to a report. It comes back invalid if either blocks."""
    from .calibration.audit import audit
    from .runs.summary.summarize import outline

    report = replace(report, calibration=calibrated.calibration)
    report = replace(report, summary=report.summary or outline(suite, calibrated.cases))
    try:
        audited = audit(suite, calibrated, baseline, utc_today())
    except Invalid as error:
        return invalid(report, calibrated.problems + error.problems)
    findings = tuple(dict.fromkeys(report.findings + calibrated.findings + audited.findings))
    report = replace(report, degenerates=audited.degenerates, findings=findings)
    problems = calibrated.problems + audited.problems
    return invalid(report, problems) if problems else report


def require_unedited(suite: Suite) -> None:
    """Raise `Invalid` if a file differs from when the suite was read, since worlds and verifiers read from the disk."""
    files = take(suite.folder).files
    paths = files.keys() | suite.files.keys()
    edited = sorted(path for path in paths if files.get(path) != suite.files.get(path))
    if edited:
        advice = "Undo the edit or seal it. Worlds, verifiers and agents must not write in the suite's folder."
        named = edited[:_MOST_EDITS_NAMED]
        raise Invalid(*(Problem("it changed during the run", path, advice=advice) for path in named))


def _nested_suites(snapshot: Snapshot) -> list[Problem]:
    locks = [name for name in snapshot.files if name.endswith(f"/{LOCK}")]
    advice = "Move it beside this one."
    return [Problem("a suite inside a suite would never run", lock, advice=advice) for lock in locks]


def _run_command(report: Report) -> str:
    return f"pytest --sealed {shlex.quote(report.path)}"
