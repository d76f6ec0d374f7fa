"""The paperwork around one evaluation: its stored run, its ledger entries, and what to do next."""

import errno
import shlex
from collections.abc import Mapping
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ..agents.kinds import parse_spec
from ..agents.types import Agent
from ..calibration.types import CalibrationResult
from ..core.errors import Finding, Invalid, Problem, UsageError
from ..core.files import LOCK
from ..core.record import Arm, Grades
from ..seal.lock import parse_lock
from ..seal.types import SealedVersion
from ..suite.types import Suite, secrets_of
from .ledger.chain import default_path, record_decision
from .report import Report, invalid, seal_command
from .request import Request
from .resolve import ResolvedAgent
from .rounds import Comparison
from .store import Run, Store
from .summary.case_findings import case_findings
from .summary.summarize import summarize

if TYPE_CHECKING:
    from .expectations import Announced


class RunRecorder:
    """Nothing is written until `open`, which is when agents are about to run."""

    run: Run

    def __init__(self, suite: Suite, request: Request) -> None:
        self._suite, self._request = suite, request
        self._store = Store(request.root)
        self._ledger = request.ledger or default_path(self._store)
        self._comparison: Comparison | None = None
        self._announced: Announced | None = None
        self.secrets = secrets_of(suite)

    def open(self, report: Report, resolved_agents: Mapping[Arm, ResolvedAgent], comparison: Comparison) -> Report:
        suite, request = self._suite, self._request
        agents = [each.origin for each in resolved_agents.values() if isinstance(each.origin, Agent)]
        if named := [name for agent in agents for name in agent.secrets]:
            self.secrets = secrets_of(suite, named)
        since = [version for each in resolved_agents.values() for version in _history_since(each, report)]
        if request.expect and "baseline" not in resolved_agents:
            raise UsageError("--sealed-expect predicts against a baseline: add --sealed-baseline=SPEC")
        candidate = parse_spec(resolved_agents["candidate"].identity.spec, request.root)
        if request.expect and (request.resume or candidate.stored_run):
            raise UsageError("--sealed-expect cannot predict trials that are already stored: use it on a fresh run")
        self.run = self._store.start(
            report.name, suite.folder, report.version, suite.digest, suite.files, request.record
        )
        self._comparison = comparison
        if request.expect:
            from .expectations import announce, parse_expectations

            self._announced = announce(self._ledger, parse_expectations(request.expect), suite, self.run.header.id)
        return replace(report, run=self.run.header.id, since_baseline=tuple(dict.fromkeys(since)))

    def conclude(self, report: Report, calibrated: CalibrationResult) -> Report:
        """Turn the gate's decision into the report's verdict, and add what the trials show."""
        request, decision, cases = self._request, report.decision, calibrated.cases
        assert decision is not None
        readings, findings = summarize(self._suite, cases, calibrated.checks, self._grades(), self.run, decision)
        findings += self._case_findings() + self._scored(calibrated)
        report = replace(report, verdict=decision.verdict, reasons=decision.reasons, summary=readings)
        if request.draft or request.debug:
            kind = "A draft" if request.draft else "A debugging run"
            report = replace(report, verdict="undecided", reasons=(f"{kind} cannot release.", *decision.reasons))
        return replace(report, findings=report.findings + findings, next=self._next(report))

    def close(self, report: Report) -> Report:
        """Store the report, without secrets. A verdict that cannot be put on record does not stand."""
        if self._comparison is None:
            return self.secrets.hide(report)
        if report.verdict == "invalid" and report.decision is None:
            report = replace(report, next=self._resume(report))
        report = self.secrets.hide(replace(report, arms=self._comparison.totals()))
        try:
            record_decision(self._ledger, report, self.run.header.agents)
        except Invalid as error:
            report = invalid(report, report.problems + error.problems, "sealed ledger verify")
        try:
            self.run.finish(report, self.secrets.hide(self._grades()))
        except OSError as error:
            return self.unstored(report, error)
        return report

    def unstored(self, report: Report, error: OSError) -> Report:
        if error.errno == errno.EMFILE:
            return self.unfinished(report, f"{error}. Lower --sealed-concurrency, or raise the limit (ulimit -n).")
        reason = f"The run could not be stored in {self._store.folder}: {error}. Make room, or make it writable."
        return self.unfinished(report, reason)

    def unfinished(self, report: Report, reason: str) -> Report:
        """The report of a run that was stopped from outside. The trials that it stored can be resumed."""
        command = self._resume(report) if report.run else self._command(report)
        verdict = report.verdict if report.verdict in ("invalid", "refused") else "undecided"
        return self.secrets.hide(replace(report, verdict=verdict, reasons=(reason, *report.reasons), next=command))

    def _grades(self) -> dict[Arm, Grades]:
        return {arm: each.grades for arm, each in self._comparison.evidence.items()} if self._comparison else {}

    def _case_findings(self) -> tuple[Finding, ...]:
        return tuple(case_findings(self._suite, self.run, self._grades()["candidate"]))

    def _scored(self, calibrated: CalibrationResult) -> tuple[Finding, ...]:
        if self._announced is None or self._comparison is None:
            return ()
        from .expectations import score

        candidate, baseline = self._comparison.outcomes("candidate"), self._comparison.outcomes("baseline")
        return score(self._ledger, self._announced, calibrated.cases, candidate or {}, baseline)

    def _next(self, report: Report) -> str:
        request, decision = self._request, report.decision
        assert decision is not None and self._comparison is not None  # noqa: PT018
        if decision.blamed:
            case = decision.blamed[0]
            run = [f"--run={report.run}"] if request.among_others else []
            return shlex.join(["sealed", "show", *run, *(["--"] if case.startswith("-") else []), case])
        if report.verdict != "undecided":
            return "" if report.verdict == "released" else "sealed show"
        if self._comparison.cut_short:
            return self._resume(report)
        if report.version is None:
            return seal_command(report)
        if request.selected is not None or request.draft or request.debug:
            return self._command(report)
        if not decision.criteria:
            return self._command(report, baseline=f"run:{report.run}" if request.record else "git:main")
        return self._deepen(report) or "sealed show"

    def _deepen(self, report: Report) -> str | None:
        """The command that adds to a stored run which was too shallow, or which lacks cases."""
        for source in reversed(self.run.header.agents.values()):
            if stored := parse_spec(source.spec, self._request.root).stored_run:
                return self._command(report, agent=None, baseline=None, resume=stored) + " --sealed-record"
        return None

    def _command(self, report: Report, **flags: str | None) -> str:
        flags = {"agent": self._request.agent, "baseline": self._request.baseline} | flags
        words = [f"--sealed-{name}={value}" for name, value in flags.items() if value]
        return shlex.join(["pytest", "--sealed", report.path, *words])

    def _resume(self, report: Report) -> str:
        kept = {"--sealed-record": self._request.record, "--sealed-draft": self._request.draft}
        command = self._command(report, agent=None, baseline=None, resume=report.run)
        return " ".join([command, *(flag for flag, given in kept.items() if given)])


def _history_since(resolved: ResolvedAgent, report: Report) -> list[SealedVersion]:
    """The versions sealed since a `git:` ref. Raises `Invalid` unless today's suite descends from the ref's."""
    if resolved.lock is None or report.version is None:
        return []
    then = parse_lock(resolved.lock)
    if then.digest != report.digest and then.history[-1] not in report.history:
        message = (
            f"{resolved.identity.spec} has another suite as {then.version}, and {report.version} did not rise from it"
        )
        advice = "Merge or rebase onto that ref, or restore its lock; then seal again, so that the history is whole."
        raise Invalid(Problem(message, LOCK, advice=advice))
    return [version for version in report.history if version not in then.history]
