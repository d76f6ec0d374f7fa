"""Getting the trials that are asked for: live or from a store, within the budget."""

import math
import random
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import compress

from msgspec.structs import replace

from ..calibration.types import CalibrationResult
from ..core.case import Attempt, Case
from ..core.confinement.types import Confinement, Mechanism
from ..core.progress import Progress
from ..core.record import Arm, Grade, Grades, Measurements, Outcomes, Record, score_ranges
from ..core.secrets.hiding import Secrets
from ..core.text import count, one_line
from ..core.usage import Consumed
from ..suite.types import Suite
from ..workers.executor import EndedTrials
from ..workers.graders.grader import Grader
from ..workers.graders.jobs import ToolSchemas
from ..workers.process import WorkerProcess
from .header import AgentIdentity
from .report import ArmTotals
from .request import Request
from .resolve import ResolvedAgent, live_agents, stored_agents
from .round_numbers import RoundOf, in_step
from .runner import Runner, WantedTrial
from .sharing import ReplySharing
from .store import InterruptedTrial, Run
from .stored_trials import applicable
from .trials import Trials
from .use_recorder import UseRecorder
from .vetting.confinement import Denials
from .vetting.disk_caches import note_caches


class TrialCollector:
    """The trials of one run's arms. It can only be made for a suite that passed calibration.

    Call `start`, and then `collect` inside `running`. `live` and `stored` are the arms of either sort.
    `first_process` is as for a `Runner`.
    """

    def __init__(
        self,
        suite: Suite,
        calibrated: CalibrationResult,
        grader: Grader,
        agents: Mapping[Arm, ResolvedAgent],
        request: Request,
        progress: Progress,
        first_process: WorkerProcess | None = None,
    ) -> None:
        if calibrated.problems:
            raise ValueError("no agent may run on a suite that failed calibration")
        self._suite, self._grader, self._request, self._progress = suite, grader, request, progress
        self._first_process = first_process
        self._cases = {case.id: case for case in calibrated.cases}
        self.agents = agents
        self.scores = score_ranges(calibrated.checks)
        self.live = live_agents(agents)
        self.stored = stored_agents(agents)
        self.sharing = ReplySharing(suite, agents, request)
        self.trials: dict[Arm, Trials] = {}
        self.denials = Denials(Confinement(), [])
        self.mechanism: Mechanism | None = None
        """By which the live agents were confined, once they have run."""
        self.stores: list[str] = []
        """As for a `Runner`."""
        self.cut_short: str | None = None
        """Why trials that were asked for did not run."""

    def start(self, run: Run, resumed: Run | None, secrets: Secrets) -> None:
        """Keep trials in `run` from now on, beginning with those of `resumed` that still apply, graded anew."""
        self._run, self._secrets = run, secrets
        self._uses = UseRecorder(run, self.live, secrets, self._request.root, self._suite.folder)
        for arm, agent in self.agents.items():
            earlier = resumed.header.agents.get(arm) if resumed else None
            now = secrets.hide(agent.identity)
            if earlier:
                now = replace(earlier, spec=now.spec, default=now.default, files=now.files | earlier.files)
            run.set_agent(arm, now)
            used = agent.recorded or now  # Stored trials need their secrets back to be graded.
            secrets.learn_files(self._request.root / path for path in (*used.files, *used.service_files))
            self.trials[arm] = Trials(run, arm, secrets, self._suite.config, self.scores)
            if arm in self.stored:
                self._inherit_outages(arm, self.stored[arm].interrupted)
            elif resumed:
                self._inherit_outages(arm, resumed.interrupted(arm))
                self._reuse(resumed, arm)
        self.sharing.start(run, secrets)
        for trials in self.trials.values():
            trials.accept(trials.new_grades(self._grader))

    @contextmanager
    def running(self, known_stores: Sequence[str] = ()) -> Iterator[None]:
        """Import the live agents, in worker processes that last as long as the block. `known_stores`: see `Runner`."""
        started = time.time()
        with (
            self.sharing.running() as replies,
            Runner(
                self._suite,
                self.live,
                self._request,
                self._first_process,
                self._progress,
                replies,
                secrets=self._secrets,
                known_stores=known_stores,
            ) as self._runner,
        ):
            self.denials, self.stores = self._runner.denials, self._runner.stores
            if stores := self._secrets.hide(tuple(self._runner.stores_of_candidate)):
                self._run.set_agent("candidate", replace(self._run.header.agents["candidate"], stores=stores))
            try:
                yield
            finally:
                self.mechanism = self._runner.executor.mechanism if self.live else None
                self._uses.note_denied_and_outside_files(self._runner)
                self._runner.end_workers()  # An agent may write its files as it exits.
                self._uses.note_new(self._runner)  # Workers report late calls until they exit.
                self._uses.note_files_left()
            note_caches(self._run, self._uses.sources, self._request.root, started)

    def collect(self, wanted: Mapping[Arm, Mapping[str, int]], round_of: RoundOf | None = in_step) -> bool:
        """Fetch or run, and grade, until each case has the wanted total or `cut_short` says why not.

        `round_of` says which trials are compared, and so share replies. With None, each call reaches the model.
        Returns whether any live trial was wanted. Raises `Invalid` if the world or the verifier breaks.
        """
        to_run: list[WantedTrial] = []
        for arm, totals in wanted.items():
            missing = self.trials[arm].missing(totals)
            if arm in self.live:
                to_run += [(arm, self._cases[case], trial) for case, trial in missing]
            else:
                self.trials[arm].reuse(self.stored[arm].fetch(set(missing)), self._grader.states)
        if len(self.live) > 1:
            # Neither arm may get the better minutes of a provider.
            random.Random(len(to_run)).shuffle(to_run)
        to_run.sort(key=_trial_number)
        self.sharing.prepare(to_run, round_of)
        self._run_live(to_run)
        self._grade()
        return bool(to_run)

    def regrade(self, records: Sequence[Record], grader: Grader | None = None) -> list[Grade]:
        """Grade trials apart from the run, by default on its suite. One whose secrets are unknown gets an error."""
        is_whole = [self._secrets.can_restore(each) for each in records]
        grades = iter((grader or self._grader).grade(list(compress(records, is_whole)), self._secrets, explain=False))
        return [next(grades) if each else Grade(False, error="a secret in it is not known") for each in is_whole]

    def grades_of_doing_nothing(self, cases: Sequence[Case]) -> list[Grade]:
        """One for each case."""
        return self.regrade(self._grader.replay([(case, Attempt()) for case in cases])) if cases else []

    def stores_of_baseline_alone(self) -> list[str]:
        """As for a `Runner`."""
        return self._runner.stores_of_baseline_alone()

    def short_of_perfect(self, arm: Arm = "candidate") -> set[str]:
        """The cases in which an agent has failed a trial, or got less than the highest score."""
        measured = (pair for cases in self.measurements(arm).values() for pair in cases.items())
        return {id for id, values in measured if min(values, default=1) < 1}

    def may_mix_data(self) -> bool:
        """As for a `Runner`."""
        return self._runner.may_mix_data()

    def world_tools(self) -> tuple[str, ...]:
        """The names of the tools that the suite's world has."""
        return tuple(self._grader.tools)

    def tool_schemas(self) -> ToolSchemas:
        """As for a `Grader`."""
        return self._grader.tool_schemas()

    def makers(self) -> dict[Arm, AgentIdentity]:
        """The agent that made each arm's trials, in this run or a stored one."""
        return {arm: agent.made_by or self._run.header.agents[arm] for arm, agent in self.agents.items()}

    def available(self, arm: Arm, case: str, total: int) -> int:
        """How many of a `total` of trials of a case an arm can have."""
        return min(total, self.stored[arm].depth.get(case, 0)) if arm in self.stored else total

    def live_trials(self) -> int:
        """How many trials have been run and kept, over all arms."""
        return sum(trials.calls for trials in self.trials.values())

    def outcomes(self, arm: Arm) -> Outcomes:
        """Whether an arm's trials so far passed. Empty for an arm that the run lacks."""
        return self.trials[arm].outcomes if arm in self.trials else {}

    def measurements(self, arm: Arm) -> Measurements:
        """What was measured of an arm's trials so far. Empty for an arm that the run lacks."""
        return self.trials[arm].measurements if arm in self.trials else {}

    def consumed(self) -> dict[Arm, Consumed]:
        """What each arm's trials so far consumed, of the quantities that have a limit."""
        return {arm: trials.consumed for arm, trials in self.trials.items()}

    def grades(self) -> dict[Arm, Grades]:
        """The grades of each arm's trials so far."""
        return {arm: trials.grades for arm, trials in self.trials.items()}

    def totals(self) -> dict[Arm, ArmTotals]:
        """How many calls, stored trials and outages each arm has had so far."""
        return {
            arm: ArmTotals(self.agents[arm].identity.spec, trials.calls, trials.reused, trials.outages)
            for arm, trials in self.trials.items()
        }

    def _reuse(self, resumed: Run, arm: Arm) -> None:
        fixed = self._suite.config.gate.trials
        usable = applicable(resumed, arm, self._suite)
        # Trials beyond a fixed number are those of the outage check, which must come to the same result again.
        keep_all = fixed == "auto" or any(resumed.interrupted(each) for each in self.agents)
        kept = (record for record in usable if keep_all or record.trial < int(fixed))
        self.trials[arm].reuse(kept, self._grader.states)

    def _inherit_outages(self, arm: Arm, earlier: Iterable[InterruptedTrial]) -> None:
        self.trials[arm].note_interrupted(each for each in earlier if self._suite.faced.get(each.case) == each.faced)

    def _run_live(self, to_run: list[WantedTrial]) -> None:
        runner = self._runner
        done = self.live_trials()
        calls_at_end = done + len(to_run)
        budget = self._request.budget
        starts_left = math.inf if budget is None else budget - runner.executor.starts
        for ended in runner.run(to_run[: int(min(starts_left, len(to_run)))], starts_left, self.sharing.numbers):
            self._uses.note_new(runner)
            for arm in self.live:
                trials = self.trials[arm]
                trials.outages = runner.executor.outages(arm)
                jobs = (job for owner, job in runner.executor.interrupted if owner == arm)
                trials.note_interrupted(InterruptedTrial(job.case, job.trial, job.faced) for job in jobs)
            runner.executor.interrupted.clear()
            self._keep(self.sharing.admit(ended))
            done += len(ended)
            self._progress.count("trials", done, calls_at_end)
        admitted, stale = self.sharing.settle()
        self._keep(admitted)
        is_short = self.live_trials() < calls_at_end
        if is_short and (reason := runner.meter.stop_reason()):
            self.cut_short = reason
        elif runner.outage is not None:
            outage = one_line(self._secrets.hide(runner.outage), 200)
            self.cut_short = (
                f"An outage did not end, so trials are missing ({outage}). "
                "Resume once the provider is back, or wait longer: `-o sealed_patience=SECONDS`."
            )
        elif is_short and budget is not None and runner.executor.starts >= budget:
            self.cut_short = f"The budget of {count(budget, 'trial')} is spent. Resume, or raise --sealed-budget."
        elif stale:
            self._run_live([(arm, case, trial) for arm, case, trial in to_run if (arm, case.id, trial) in stale])

    def _keep(self, ended: EndedTrials) -> None:
        for arm in self.live:
            if records := [record for owner, record in ended if owner == arm]:
                self.trials[arm].keep(records, self._runner.executor.states)
                self.trials[arm].calls += len(records)

    def _grade(self) -> None:
        # A stored reply of a judge's may turn out to be from a model that has been replaced.
        grade = Trials.draft_grades if self.sharing.has_store else Trials.new_grades
        while True:
            graded = [
                (each, grade(each, self._grader, self.sharing.for_judges(arm))) for arm, each in self.trials.items()
            ]
            if self.sharing.settle_judges():
                break
        for trials, grades in graded:
            trials.accept(grades)


def _trial_number(wanted: WantedTrial) -> int:
    _, _, trial = wanted
    return trial
