"""Rounds of trials, for as long as the gate wants them."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TypeVar

from msgspec.structs import replace

from ..calibration.types import CalibrationResult
from ..core.dates import utc_today
from ..core.progress import Progress
from ..core.record import ARMS, Arm
from ..core.spend import Spend
from ..core.text import count, some
from ..gate.decision import Decision, withheld
from ..gate.forecast import likely_trials
from ..gate.gate import Gate, recording_depth
from ..gate.outages import OutageCheck
from ..gate.policy import Policy
from .collector import TrialCollector
from .estimate import Estimate, RunSize
from .metering import unmetered_agents
from .recordings.commit_recordings import CommitRecordings
from .request import Request
from .store import Run
from .vetting.comparison import vet
from .vetting.expired_waivers import vet_expired_waivers
from .vetting.head_start import HeadStart
from .vetting.new_violations import NewViolations
from .vetting.refs import RefCheck
from .vetting.renamed_tools import vet_renamed_tools
from .vetting.service_outages import vet_service_outages
from .vetting.suite_edits.check import SuiteEditCheck
from .vetting.unmeasured_cases import vet_unmeasured_cases
from .vetting.unread_models import vet_unread_models

K = TypeVar("K")
V = TypeVar("V")


class Rounds:
    """Goes between a gate and a collector. Raises `Invalid`, before any trial, if the policy does not fit the cases."""

    def __init__(
        self,
        policy: Policy,
        calibrated: CalibrationResult,
        collector: TrialCollector,
        request: Request,
        progress: Progress,
        recordings: CommitRecordings,
        edits: SuiteEditCheck,
    ) -> None:
        self._policy, self._collector, self._request, self._progress = policy, collector, request, progress
        self._edits = edits
        self._cases, self._checks = calibrated.cases, calibrated.checks
        self._depths = {arm: stored.depth for arm, stored in collector.stored.items()}
        self._replays = {arm: depth for arm, depth in self._depths.items() if not collector.agents[arm].stored_run}
        has_baseline = "baseline" in collector.agents
        self._new_gate = partial(
            Gate,
            self._cases,
            policy,
            baseline=has_baseline,
            today=utc_today(),
            stored=self._depths,
            scores=collector.scores,
        )
        self._gate = self._new_gate()
        self._refs = RefCheck(collector, recordings, self._gate_against, request.root)

    def decide(self, run: Run, resumed: Run | None, spent: Callable[[], Spend]) -> Decision:
        """Get trials from the started collector until the gate decides, or until no more can be had.

        `spent` gives what the run has spent so far. Raises `Invalid` if the world or the verifier breaks.
        """
        collector, gate = self._collector, self._gate
        if resumed:
            gate.resume(collector.outcomes("candidate"))
            self._say_resuming(resumed)
        if self._request.selected is not None:
            with collector.running():
                return self._try_selected(self._request.selected)
        estimate = Estimate(run, collector, self._request, spent)
        self._say_cost(None if resumed else estimate.last)
        with collector.running(self._refs.recorded_stores()):
            estimate.start()
            is_adaptive = self._policy.trials == "auto"
            head_start = HeadStart(collector, self._new_gate, is_adaptive=is_adaptive)
            head_start.run()
            if collector.stores:
                self._refs.run_against_recording()
            if collector.live and not resumed:
                self._run_first_round(run, estimate)
            while (wanted := gate.wanted()) and not collector.cut_short:
                collector.collect(wanted, gate.round_of)
                self._advance()
            decision = gate.decision()
            if decision.verdict == "released" and (objection := self._check_outages()):
                decision = withheld(decision, *objection)
            gated = gate.counted("candidate")
            violations = NewViolations(self._cases, self._checks, collector, run, is_adaptive=is_adaptive)
            for vet_release in (
                partial(vet_service_outages, collector=collector),
                partial(vet_unread_models, checks=self._checks, collector=collector, run=run),
                partial(vet_unmeasured_cases, run=run),
                partial(vet_renamed_tools, cases=self._cases, collector=collector, run=run),
                head_start.vet,
                partial(violations.vet, counted=gated),
                partial(vet_expired_waivers, policy=self._policy, collector=collector),
            ):
                if decision.verdict == "released":
                    decision = vet_release(decision)
            if decision.verdict == "released" and (objection := self._check_replays()):
                decision = withheld(decision, *objection)
                for arm in self._replays:
                    run.set_agent(arm, replace(run.header.agents[arm], stale_rows=True))
            decision = self._refs.vet(decision, run, resumed=resumed is not None)
            if decision.verdict == "released":
                decision = self._edits.vet(decision, run, gated, self._second_decision, is_itself=self._refs.is_itself)
            if self._request.record:
                decision = self._record_baseline(decision)
        if not resumed and not collector.cut_short and decision.verdict != "refused":
            estimate.keep()
        return vet(decision, gate.criteria, collector.trials, collector.cut_short)

    @property
    def has_recorded_todays_agent(self) -> bool:
        """After `decide`: whether the run is a whole recording of the agent in the working tree."""
        collector, request = self._collector, self._request
        is_whole = request.record and request.selected is None and not request.debug and not collector.cut_short
        return is_whole and "candidate" in collector.live and not collector.agents["candidate"].checkout

    def _gate_against(self, depths: Mapping[str, int]) -> Gate:
        return self._new_gate(stored={**self._depths, "baseline": depths})

    def _advance(self) -> None:
        collector = self._collector
        self._gate.advance(
            collector.measurements("candidate"), collector.measurements("baseline"), collector.consumed()
        )

    def _run_first_round(self, run: Run, estimate: Estimate) -> None:
        """Run it apart from the others, and say what it shows of the whole run's cost."""
        collector, gate = self._collector, self._gate
        fewest, most = gate.bounds()
        collector.collect({arm: {id: min(n, 1) for id, n in totals.items()} for arm, totals in gate.wanted().items()})
        self._advance()
        if collector.cut_short or not gate.wanted():
            return
        for finding in unmetered_agents(self._request, run, collector.live):
            self._progress.say(finding.message)
        if estimate.last or not collector.live_trials():
            return
        first = estimate.so_far()
        if fewest != most:
            measured = {arm: collector.measurements(arm) for arm in collector.agents}
            likely = first.scaled_to(likely_trials(self._new_gate, measured, list(collector.live)))
            if not likely.is_slight:
                self._progress.say(f"going by the first round, this run takes {likely.described(exact=False)}")
        elif (whole := first.scaled_to(most)).cost_and_time():
            self._progress.say(f"going by the first round, this run takes {whole.described(exact=True)}")

    def _check_outages(self) -> tuple[str, ...]:
        """Run on where outages seem to cluster, and return what speaks against a release."""
        collector = self._collector
        if not any(trials.interrupted for trials in collector.trials.values()):
            return ()
        arms = {arm: trials.outages_among(self._gate.counted(arm)) for arm, trials in collector.trials.items()}
        # Whoever asks for one trial of each case has chosen to learn nothing of how a single case varies.
        check = OutageCheck(arms, self._depths, by_case=self._policy.trials != 1)
        while (wanted := check.wanted()) and not collector.cut_short:
            collector.collect(wanted, round_of=None)  # A shared reply can meet no outage.
            if not collector.cut_short:
                check.advance({arm: trials.interrupted for arm, trials in collector.trials.items()})
        return check.objection()

    def _check_replays(self) -> tuple[str, ...]:
        """What speaks against a release on a replay's first rows. In a file that was appended to, they are stale."""
        trials = self._policy.trials
        if trials == "auto":
            return self._check_last_rows()
        for arm, depth in self._replays.items():
            if longer := [id for id in self._gate.counted(arm) if depth[id] > trials]:
                return (
                    f"The {arm}'s replay has more than {count(trials, 'row')} of {some(longer)}, which were not read.",
                    "Remove the rows of earlier agents, or set `gate.trials` to the number of rows of each case.",
                )
        return ()

    def _check_last_rows(self) -> tuple[str, ...]:
        """Adaptive trials may leave rows unread, so a replay must also be released when it is read from its end."""
        collector, replays = self._collector, self._replays
        if not any(depth[id] > read for arm, depth in replays.items() for id, read in self._gate.counted(arm).items()):
            return ()

        def from_end(arm: Arm, measured: Mapping[K, Mapping[str, Sequence[V]]]) -> dict[K, dict[str, Sequence[V]]]:
            step = -1 if arm in replays else 1
            return {name: {id: values[::step] for id, values in cases.items()} for name, cases in measured.items()}

        def advance(gate: Gate) -> None:
            candidate, baseline = (from_end(arm, collector.measurements(arm)) for arm in ARMS)
            gate.advance(candidate, baseline, {arm: from_end(arm, each) for arm, each in collector.consumed().items()})

        collector.collect(replays)
        if (decision := self._second_decision(advance)).verdict == "released":
            return ()
        return (
            f"The replay's first rows would be released, but read from its end it is {decision.verdict}.",
            "If the file was appended to, remove the rows of earlier agents.",
        )

    def _second_decision(self, advance: Callable[[Gate], None]) -> Decision:
        """The verdict of a new gate, to which `advance` shows the trials in another way. It may run more of them."""
        gate = self._new_gate()
        advance(gate)
        while (wanted := gate.wanted()) and not self._collector.cut_short:
            self._collector.collect(wanted, round_of=None)
            advance(gate)
        return gate.decision()

    def _record_baseline(self, decision: Decision) -> Decision:
        """Run the candidate on until the run is deep enough to be a stored baseline, or else withhold a release."""
        while not self._collector.cut_short:
            outcomes, scores = self._collector.outcomes("candidate"), len(self._collector.scores)
            depths = recording_depth(self._cases, self._policy, outcomes, scores)
            if not self._collector.collect({"candidate": depths}):
                break
        if self._collector.cut_short and decision.verdict != "refused":
            return withheld(decision, "The recording has too few trials to be a baseline.", *decision.reasons)
        return decision

    def _try_selected(self, selected: frozenset[str]) -> Decision:
        totals = {case.id: self._policy.fewest_trials for case in self._cases if case.id in selected}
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

    def _say_cost(self, last: RunSize | None) -> None:
        fewest, most = self._gate.bounds()
        if not self._collector.live:
            parts = ["stored trials only, no agent call"]
        elif last:
            parts = [f"going by the last run, this run takes {last.described(exact=fewest == most == last.trials)}"]
        else:
            parts = [f"this run takes {'' if fewest == most else 'at least '}{count(fewest, 'trial')}"]
        if fewest != most:
            parts.append("it stops once the gate decides, or at --sealed-budget")
        if self._request.record and not last:
            parts.append("--sealed-record adds more")
        if judges := sum(len(check.judges) for check in self._checks):
            parts.append(f"{count(judges, 'judge call')} for each trial")
        size = last or RunSize(fewest, None, 0)
        if judges or self._request.record or not self._collector.live or not size.is_slight:
            self._progress.say("; ".join(parts))
        for line in self._gate.warnings():
            self._progress.say(line)
