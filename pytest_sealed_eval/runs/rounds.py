"""Getting trials for as long as the gate wants them."""

import random
from collections.abc import Mapping
from datetime import date

from msgspec.structs import replace

from ..agents.types import Agent
from ..calibration.types import CalibrationResult
from ..core.errors import Finding
from ..core.progress import Progress
from ..core.record import Arm, Outcomes
from ..core.secrets import Secrets
from ..core.text import count, one_line
from ..gate.decision import Decision
from ..gate.gate import Gate, recording_depth
from ..suite.types import Suite
from ..workers.grader import Grader
from ..workers.wire import Sources
from .agent_files import updated_files
from .report import ArmTotals
from .request import Request
from .resolve import ResolvedAgent
from .runner import Order, Runner
from .store import Run
from .stored_trials import StoredTrials, applicable
from .trials import Trials

Wanted = Mapping[Arm, Mapping[str, int]]


class Comparison:
    """One run's candidate against its floors and baseline. It can only be made for a suite that has qualified."""

    def __init__(
        self,
        suite: Suite,
        calibrated: CalibrationResult,
        grader: Grader,
        resolved_agents: Mapping[Arm, ResolvedAgent],
        request: Request,
        progress: Progress,
    ) -> None:
        if calibrated.problems:
            raise ValueError("no agent may run on a suite that failed calibration")
        self._suite, self._grader, self._resolved_agents = suite, grader, resolved_agents
        self._request, self._progress = request, progress
        self._cases = {case.id: case for case in calibrated.cases}
        self._live = {arm: each.origin for arm, each in resolved_agents.items() if isinstance(each.origin, Agent)}
        self._stored = {
            arm: each.origin for arm, each in resolved_agents.items() if isinstance(each.origin, StoredTrials)
        }
        depths = {arm: stored.depth for arm, stored in self._stored.items()}
        policy, paired = suite.config.gate, "baseline" in resolved_agents
        self._gate = Gate(calibrated.cases, policy, baseline=paired, today=date.today(), stored=depths)
        self._sources: dict[Arm, Sources] = {}
        self._outages: dict[Arm, int] = {}
        self.evidence: dict[Arm, Trials] = {}
        self.cut_short: str | None = None
        """Why trials that the gate wanted were not run."""

    def outcomes(self, arm: Arm) -> Outcomes | None:
        return self.evidence[arm].outcomes if arm in self.evidence else None

    def totals(self) -> dict[Arm, ArmTotals]:
        return {
            arm: ArmTotals(self._resolved_agents[arm].identity.spec, each.calls, each.reused, self._outages.get(arm, 0))
            for arm, each in self.evidence.items()
        }

    def decide(self, run: Run, resumed: Run | None, secrets: Secrets) -> Decision:
        """Run the trials, keeping each in `run`. Raises `Invalid` if the world or the verifier breaks."""
        request, policy = self._request, self._suite.config.gate
        self._run, self._secrets = run, secrets
        for arm, resolved in self._resolved_agents.items():
            earlier = resumed.header.agents.get(arm) if resumed else None
            files = resolved.identity.files | (earlier.files if earlier else {})
            run.set_source(arm, secrets.hide(replace(resolved.identity, files=files)))
            self.evidence[arm] = Trials(run, arm, secrets)
            if resumed and arm in self._live:
                kept = filter(secrets.can_reveal, applicable(resumed, arm, self._suite))
                self.evidence[arm].reuse(each for each in kept if policy.trials == "auto" or each.trial < policy.trials)
        self._grade()
        if resumed:
            self._gate.resume(self.evidence["candidate"].outcomes)
        self._announce(resumed)
        with Runner(self._suite, self._live, request) as self._runner:
            if request.selected is not None:
                return self._sample(request.selected)
            while (wanted := self._gate.wanted()) and not self.cut_short:
                self._obtain(wanted)
                measured = {arm: each.measurements for arm, each in self.evidence.items()}
                self._gate.advance(measured["candidate"], measured.get("baseline", {}))
            while request.record and not self.cut_short:
                depth = recording_depth(list(self._cases.values()), policy, self.evidence["candidate"].outcomes)
                if not self._obtain({"candidate": depth}):
                    break
        return self._vetted(self._gate.decision())

    def _sample(self, selected: frozenset[str]) -> Decision:
        trials = self._suite.config.gate.trials
        each = {case: 1 if trials == "auto" else trials for case in self._cases if case in selected}
        self._obtain(dict.fromkeys(self._resolved_agents, each))
        reason = f"Only {len(each):,} of {count(len(self._cases), 'case')} ran, and a partial run decides nothing."
        failed = tuple(case for case, trials in self.evidence["candidate"].outcomes.items() if not all(trials))
        return Decision("undecided", (reason,), blamed=tuple(case for case in failed if case in selected))

    def _vetted(self, decision: Decision) -> Decision:
        candidate, baseline = self.evidence["candidate"], self.evidence.get("baseline")
        share = baseline.unfinished_share() if baseline else 0
        if baseline and baseline.first_error and (share == 1 or share > candidate.unfinished_share()):
            trials = f"{baseline.unfinished.total():,} of {count(sum(map(len, baseline.outcomes.values())), 'trial')}"
            crashes = f"The baseline did not finish {trials}: it {one_line(baseline.first_error)}."
            advice = "They count as failures, which flatters the candidate. Repair the baseline, or name another."
            broken = share == 1 or (share > 1 / 2 and not all(map(all, candidate.outcomes.values())))
            if decision.verdict == "released" and broken:
                return replace(decision, verdict="undecided", reasons=(crashes, advice), improved=False)
            decision = replace(decision, findings=(Finding("baseline-errors", crashes, advice), *decision.findings))
        if decision.verdict == "undecided" and self.cut_short:
            return replace(decision, reasons=(self.cut_short, *decision.reasons))
        return decision

    def _announce(self, resumed: Run | None) -> None:
        if resumed:
            kept = count(sum(each.reused for each in self.evidence.values()), "trial")
            spec_of = {arm: each.identity.spec for arm, each in self._resolved_agents.items()}
            specs = f"{spec_of['candidate']} against {spec_of.get('baseline', 'no baseline')}"
            self._progress.say(f"resuming {resumed.header.id} ({specs}), keeping {kept}")
        if self._request.selected is not None:
            return
        fewest, most = self._gate.bounds()
        span = count(most, "trial") if fewest == most else f"{fewest:,} to {count(most, 'trial')}"
        parts = [f"this run takes {span}" if self._live else "stored trials only, no agent call"]
        if fewest != most:
            parts.append("it stops once the evidence decides, or at --sealed-budget")
        if self._request.record:
            parts.append("more to record a baseline")
        if judges := sum(bool(check.judge) for check in self._grader.checks):
            parts.append(f"{count(judges, 'judge call')} for each trial")
        for line in ("; ".join(parts), *self._gate.warnings()):
            self._progress.say(line)

    def _obtain(self, wanted: Wanted) -> bool:
        """Fetch or run what is missing, and grade it. Returns whether any live trial was missing."""
        orders: list[Order] = []
        for arm, totals in wanted.items():
            missing = self.evidence[arm].missing(totals)
            if arm in self._live:
                orders += [(arm, self._cases[case], trial) for case, trial in missing]
            else:
                self.evidence[arm].reuse(self._stored[arm].fetch(set(missing)))
        if len(self._live) > 1:
            # Neither arm may get the better minutes of a provider.
            random.Random(len(orders)).shuffle(orders)
        orders.sort(key=lambda order: order[2])
        budget = self._request.budget
        if budget is not None and len(orders) > (left := budget - sum(each.calls for each in self.evidence.values())):
            del orders[left:]
            self.cut_short = f"The budget of {count(budget, 'trial')} is spent."
        self._perform(orders)
        self._grade()
        return bool(orders)

    def _perform(self, orders: list[Order]) -> None:
        spent = sum(each.calls for each in self.evidence.values())
        done = 0
        for records in self._runner.run(orders):
            for arm in self._live:
                self._note_sources(arm, self._runner.executor.sources(arm))
                self._outages[arm] = self._runner.executor.outages(arm)
                if its := [record for owner, record in records if owner == arm]:
                    self.evidence[arm].keep(its)
                    self.evidence[arm].calls += len(its)
            done += len(records)
            self._progress.count("trials", spent + done, spent + len(orders))
        if self._runner.outage is not None:
            self.cut_short = f"An outage did not end, so trials are missing ({one_line(self._runner.outage, 200)})."

    def _grade(self) -> None:
        for evidence in self.evidence.values():
            evidence.grade(self._grader)

    def _note_sources(self, arm: Arm, sources: Sources) -> None:
        seen = self._sources.get(arm, Sources())
        if sources is seen:
            return
        self._sources[arm] = sources
        self._secrets.learn(sources.variables - seen.variables)
        known = self._run.header.agents[arm]
        files = updated_files(known.files, seen, sources, self._request.root, self._suite.folder)
        if files != known.files and not known.commit:
            self._run.set_source(arm, replace(known, files=files))
