"""Rounds of trials, for as long as the gate wants them."""

from ..calibration.types import CalibrationResult
from ..core.dates import utc_today
from ..core.progress import Progress
from ..core.text import count
from ..gate.decision import Decision
from ..gate.gate import Gate, recording_depth
from ..gate.policy import Policy
from .collector import TrialCollector
from .request import Request
from .store import Run
from .vetting import vet


class Rounds:
    """Goes between a gate and a collector. Raises `Invalid`, before any trial, if the policy does not fit the cases."""

    def __init__(
        self,
        policy: Policy,
        calibrated: CalibrationResult,
        collector: TrialCollector,
        request: Request,
        progress: Progress,
    ) -> None:
        self._policy, self._collector, self._request, self._progress = policy, collector, request, progress
        self._cases, self._checks = calibrated.cases, calibrated.checks
        depths = {arm: stored.depth for arm, stored in collector.stored.items()}
        has_baseline = "baseline" in collector.agents
        self._gate = Gate(self._cases, policy, baseline=has_baseline, today=utc_today(), stored=depths)

    def decide(self, resumed: Run | None) -> Decision:
        """Get trials from the started collector until the gate decides, or until no more can be had.

        Raises `Invalid` if the world or the verifier breaks.
        """
        collector, gate = self._collector, self._gate
        if resumed:
            gate.resume(collector.outcomes("candidate"))
            self._say_resuming(resumed)
        if self._request.selected is not None:
            with collector.running():
                return self._try_selected(self._request.selected)
        self._say_cost()
        with collector.running():
            while (wanted := gate.wanted()) and not collector.cut_short:
                collector.collect(wanted)
                gate.advance(collector.measurements("candidate"), collector.measurements("baseline"))
            if self._request.record:
                self._record_baseline()
        return vet(gate.decision(), collector.trials, collector.cut_short)

    def _record_baseline(self) -> None:
        """Run the candidate on until the run is deep enough to be a stored baseline."""
        while not self._collector.cut_short:
            depths = recording_depth(self._cases, self._policy, self._collector.outcomes("candidate"))
            if not self._collector.collect({"candidate": depths}):
                return

    def _try_selected(self, selected: frozenset[str]) -> Decision:
        trials = 1 if self._policy.trials == "auto" else self._policy.trials
        totals = {case.id: trials for case in self._cases if case.id in selected}
        self._collector.collect(dict.fromkeys(self._collector.agents, totals))
        reason = f"Only {len(totals):,} of {count(len(self._cases), 'case')} ran, and a partial run decides nothing."
        outcomes = self._collector.outcomes("candidate")
        failed = tuple(case for case, passes in outcomes.items() if case in selected and not all(passes))
        return Decision("undecided", (reason,), blamed=failed)

    def _say_resuming(self, resumed: Run) -> None:
        arms = self._collector.totals()
        kept = count(sum(each.reused for each in arms.values()), "trial")
        baseline = arms["baseline"].spec if "baseline" in arms else "no baseline"
        specs = f"{arms['candidate'].spec} against {baseline}"
        self._progress.say(f"resuming {resumed.header.id} ({specs}), keeping {kept}")

    def _say_cost(self) -> None:
        fewest, most = self._gate.bounds()
        span = count(most, "trial") if fewest == most else f"{fewest:,} to {count(most, 'trial')}"
        parts = [f"this run takes {span}" if self._collector.live else "stored trials only, no agent call"]
        if fewest != most:
            parts.append("it stops once the gate decides, or at --sealed-budget")
        if self._request.record:
            parts.append("more to record a baseline")
        if judges := sum(bool(check.judge) for check in self._checks):
            parts.append(f"{count(judges, 'judge call')} for each trial")
        for line in ("; ".join(parts), *self._gate.warnings()):
            self._progress.say(line)
