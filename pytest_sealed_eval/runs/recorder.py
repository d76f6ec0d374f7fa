"""What one evaluation leaves on record: its stored run, its report and its ledger entries."""

import errno
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ..calibration.types import CalibrationResult
from ..core.env_files import env_files_around
from ..core.errors import Finding, Invalid, Problem, UsageError
from ..core.secrets.markers import has_marker
from ..core.spend import Spend
from ..gate.decision import Decision
from ..llm.calls.meter import Meter
from ..suite.types import Suite, secrets_of
from . import next_command
from .collector import TrialCollector
from .ledger.chain import default_path, record_decision
from .metering import unmetered_agents
from .originals import store_originals
from .report import Report, invalid
from .request import Request
from .store import Run, Store
from .summary.case_findings import case_findings
from .summary.summarize import summarize
from .summary.unseen_tools import unseen_tools
from .vetting.candidate import vet_candidate
from .vetting.comparison import versions_since
from .vetting.confinement import with_confinement
from .vetting.missing_baseline import vet_missing_baseline

if TYPE_CHECKING:
    from .expectations import Announced


class RunRecorder:
    """Records one evaluation: `open`, `conclude`, then `close`. Nothing is written until agents are about to run.

    `secrets` are those to keep out of whatever is stored or shown. `run` exists once `open` has returned.
    """

    run: Run

    def __init__(self, suite: Suite, request: Request, meter: Meter) -> None:
        self._suite, self._request = suite, request
        self._meter, self._spent_before = meter, meter.total()
        self._store = Store(request.root)
        self._ledger = request.ledger or default_path(self._store)
        self._collector: TrialCollector | None = None
        self._announced: Announced | None = None
        self.secrets = secrets_of(suite, root=request.root)

    def spent(self) -> Spend:
        """What this evaluation has spent so far."""
        return self._meter.total() - self._spent_before

    def open(self, report: Report, collector: TrialCollector) -> Report:
        """Create the stored run for the collector's trials, and write any predictions about it to the ledger.

        Raises `Invalid` if a git ref has an unrelated suite, and `UsageError` for a prediction that cannot be made.
        """
        suite, request = self._suite, self._request
        if named := [name for agent in collector.live.values() for name in agent.secrets]:
            self.secrets = secrets_of(suite, named, request.root)
        agents_folders = {Path(file).parent for agent in collector.live.values() for file in agent.files}
        self.secrets.learn_files(env_files_around(agents_folders))
        if request.resume and any(has_marker(agent.spec) for agent in collector.live.values()):
            message = "the run cannot be resumed, since its agent's spec held a secret, which was not stored"
            raise UsageError(Problem(message, advice="Give the agent that secret in a variable, and run it afresh."))
        since = [version for agent in collector.agents.values() for version in versions_since(agent, report)]
        if request.expect and "baseline" not in collector.agents:
            raise UsageError("--sealed-expect predicts against a baseline: add --sealed-baseline=SPEC")
        if request.expect and (request.resume or collector.agents["candidate"].stored_run):
            raise UsageError("--sealed-expect cannot predict trials that are already stored: use it on a fresh run")
        self.run = self._store.start(
            report.name, suite.folder, report.version, suite.digest, suite.files, request.record
        )
        self._collector = collector
        if request.expect:
            from .expectations import announce, parse_expectations

            self._announced = announce(self._ledger, parse_expectations(request.expect), suite, self.run.header.id)
        return replace(report, run=self.run.header.id, since_baseline=tuple(dict.fromkeys(since)))

    def conclude(self, report: Report, decision: Decision, calibrated: CalibrationResult) -> Report:
        """Make the gate's decision the report's verdict, add what the trials show, and settle the predictions."""
        request, collector = self._request, self._collector
        assert collector is not None
        decision = vet_candidate(decision, collector, calibrated.checks, self.run, request.root)
        if "baseline" not in collector.agents and not request.record:
            measured = collector.measurements("candidate")
            decision = vet_missing_baseline(decision, self._suite.config.gate, calibrated.cases, measured)
        grades = collector.grades()
        summary, findings = summarize(self._suite, calibrated.cases, calibrated.checks, grades, self.run, decision)
        store_originals(self._suite, self.run, self.secrets)
        findings += tuple(unmetered_agents(request, self.run, collector.live))
        findings += tuple(unseen_tools(self._suite, self.run, collector.world_tools()))
        findings += tuple(collector.denials.in_trials(self.run, grades))
        findings += tuple(case_findings(self._suite, self.run, grades["candidate"]))
        findings += self._settle_predictions(calibrated, collector)
        findings += collector.sharing.conclude(decision.verdict, grades["candidate"])
        doubled = summary.doubled if decision.verdict == "released" else ()
        reasons = (*decision.reasons[:1], *doubled, *decision.reasons[1:])
        report = replace(report, decision=decision, verdict=decision.verdict, reasons=reasons, summary=summary)
        if request.draft or request.debug:
            kind = "A draft" if request.draft else "A debugging run"
            report = replace(report, verdict="undecided", reasons=(f"{kind} cannot release.", *decision.reasons))
        can_resume = not any(agent.is_unsound for agent in self.run.header.agents.values())
        command = next_command.after_decision(
            report, request, collector.agents, cut_short=bool(collector.cut_short), can_resume=can_resume
        )
        return replace(report, findings=report.findings + findings, next=command)

    def close(self, report: Report, *, can_resume: bool = True) -> Report:
        """Store the report and return it, without secrets. A verdict that cannot be put on record does not stand."""
        report = replace(report, model_calls=self.spent())
        if self._collector is None:
            return self.secrets.hide(report)
        report = with_confinement(report, self._suite, self._collector.live.values(), self._collector.mechanism)
        problems = "\n".join(map(str, report.problems))
        if denial := self._collector.denials.explain(problems, "The agent's process, in which the world runs,"):
            report = replace(report, findings=(*report.findings, denial))
        if not can_resume:
            report = replace(report, next=next_command.afresh(report, self._collector.agents))
        elif report.verdict == "invalid" and report.decision is None:
            report = replace(report, next=next_command.resume(report, self._request))
        report = self.secrets.hide(replace(report, arms=self._collector.totals()))
        try:
            record_decision(self._ledger, report, self.run.header.agents)
        except Invalid as error:
            report = invalid(report, report.problems + error.problems, "sealed ledger verify")
        self.run.note_outputs(filter(None, (self._ledger, self._request.replies)), self._request.root)
        try:
            self.run.finish(report, self.secrets.hide(self._collector.grades()))
        except OSError as error:
            return self.unstored(report, error)
        return report

    def unstored(self, report: Report, error: OSError) -> Report:
        """The report of a run that the system stopped, as by a full disk. It is never a release."""
        if error.errno == errno.EMFILE:
            return self.unfinished(report, f"{error}. Lower --sealed-concurrency, or raise the limit (ulimit -n).")
        if error.errno is None:
            return self.unfinished(report, f"{error}. Make room, or raise the limit.")
        reason = f"The run could not be stored in {self._store.folder}: {error}. Make room, or make it writable."
        return self.unfinished(report, reason)

    def unfinished(self, report: Report, reason: str) -> Report:
        """The report of a run that was stopped from outside. The trials that it stored can be resumed."""
        request, report = self._request, replace(report, model_calls=self.spent())
        command = next_command.resume(report, request) if report.run else next_command.rerun(report, request)
        verdict = report.verdict if report.verdict in ("invalid", "refused") else "undecided"
        return self.secrets.hide(replace(report, verdict=verdict, reasons=(reason, *report.reasons), next=command))

    def _settle_predictions(self, calibrated: CalibrationResult, collector: TrialCollector) -> tuple[Finding, ...]:
        if self._announced is None:
            return ()
        from .expectations import score

        candidate, baseline = collector.outcomes("candidate"), collector.outcomes("baseline")
        return score(self._ledger, self._announced, calibrated.cases, candidate, baseline)
