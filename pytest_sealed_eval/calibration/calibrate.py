"""Calibrate a suite's verifier and replay its degenerate agents, without calling any real agent."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ..core.case import Case, NearMiss
from ..core.errors import Finding, Problem
from ..core.progress import Progress
from ..core.text import count, some
from ..seal.types import SAMPLE, SAMPLE_WITH_JUDGE, Lock
from ..suite.types import Suite
from ..workers.grader import Grader
from . import examples, stances
from .degenerates.context import DegenerateContext
from .degenerates.results import DegenerateResults
from .degenerates.table import degenerate_agents
from .examples import generated_examples, written_examples
from .final_answer import with_final_answers
from .flaws import flaws
from .judge import calibrate_judge
from .probes.probing import Probing
from .probes.table import GENERATORS as PROBE_GENERATORS
from .replay_cache import ReplayCache
from .sample import batches, sample
from .types import CalibrationResult, Extensions, Survivor
from .verdicts import Verdicts

ANSWER_BATCH = 500
WORLD_BATCH = 25
LIVE_FILE_PROBES = 5
LIVE_PROBES = 25
"""So many cases of the sample are probed in a run. Survivors never block, and sealing has probed every case."""


def calibrate(
    suite: Suite, grader: Grader, lock: Lock | None, extensions: Extensions, progress: Progress
) -> CalibrationResult:
    """Find out whether the suite can be trusted.

    `lock` must match the suite's bytes. With it, generated examples cover only the sample, and only the generators and
    degenerate agents that it names are run. Without it, everything runs on every case.
    """
    return _Calibrator(suite, grader, lock, progress).run(extensions)


class _Calibrator:
    def __init__(self, suite: Suite, grader: Grader, lock: Lock | None, progress: Progress) -> None:
        self.suite, self.grader, self.lock, self.progress = suite, grader, lock, progress
        self.replays = ReplayCache(suite, grader)
        self.judges = self.replays.judges
        self.batch = WORLD_BATCH if suite.config.world else ANSWER_BATCH
        self.findings: list[Finding] = []
        self.holds: set[str] = set()
        self.verdicts = Verdicts(suite.config, grader.checks)
        if lock:
            self.cases = stances.sealed(lock, suite.cases)
        else:
            self.cases = [
                case for batch in batches(suite.cases, self.batch) for case in stances.derived(self.replays, batch)
            ]
        size = suite.config.calibration.sample
        self.sample = sample(self.cases, (SAMPLE_WITH_JUDGE if self.judges else SAMPLE) if size is None else size)
        self.covered = self.sample if lock else self.cases
        self.generators = lock.generators if lock else examples.GENERATORS + (() if self.judges else PROBE_GENERATORS)
        context = DegenerateContext(suite, with_final_answers(self.cases, suite.config), grader)
        agents, self.problems = degenerate_agents(context, lock)
        self.degenerate_results = DegenerateResults(agents)

    def run(self, extensions: Extensions) -> CalibrationResult:
        finished = self._calibrate()
        passes: dict[str, frozenset[str]] = {}
        advisory: dict[str, frozenset[str]] = {}
        survivors: tuple[Survivor, ...] = ()
        if finished:
            passes = self._passes()
            survivors = self._probe(Probing(self.replays, self.generators, {}), stale=not self.lock)
            self.findings += flaws(self.suite, self.cases, passes, complete=len(self.covered) == len(self.cases))
            self.problems += self._departures_from_lock()
        imported, loaded = self.grader.unsealed_imports(), self.grader.unsealed_reads()
        if finished and (extensions.degenerates or extensions.probes):
            advisory, extra = self._extend(extensions)
            survivors += extra
        return CalibrationResult(
            cases=tuple(self.cases),
            checks=self.grader.checks,
            calibration=replace(self.verdicts.calibration(len(self.covered)), survivors=survivors),
            generators=self.generators,
            passes=passes,
            findings=(*_opened_outside(loaded), *self.degenerate_results.findings(), *self.findings),
            problems=(
                *imported,
                *self.verdicts.problems({case.id for case in self.sample}),
                *self.problems,
                *self.degenerate_results.problems(),
            ),
            advisory_passes=advisory,
        )

    def _calibrate(self) -> bool:
        """Grade the known examples and the degenerate agents. False if there was no point in going on to the end."""
        near_misses: dict[str, list[NearMiss]] = defaultdict(list)
        for near_miss in self.suite.near_misses:
            near_misses[near_miss.case].append(near_miss)
        ids = {case.id for case in self.covered}
        wanted = ids.union(near_misses)
        involved = [case for case in self.cases if case.id in wanted]
        # A judge gets one batch, so that its cost is known before the first call.
        for batch in self._batches("calibrating", involved, len(involved) if self.judges else self.batch):
            cases = [case for case in batch if case.id in ids]
            written = written_examples(
                self.replays, [(case, each) for case in batch for each in near_misses.get(case.id, ())]
            )
            references = self.replays.references(cases)
            self.holds.update(each.case.id for each in references if self.replays.holds(each))
            generated = generated_examples(self.replays, cases, references, self.generators)
            trials = self.degenerate_results.replay(self.replays, cases)
            if self.judges:
                others = [record for _, _, record in trials]
                self.problems += calibrate_judge(
                    self.replays, self.verdicts, written + generated, others, self.progress
                )
            else:
                self.verdicts.grade_twice(self.replays, written)
                self.verdicts.grade(self.replays, generated)
            if self.verdicts.broken or self.verdicts.written_excess():
                return False
            self.degenerate_results.grade(self.replays, trials)
        if score := self.verdicts.judge:
            self.verdicts.judge = replace(score, calls=(self.replays.graded + score.repeated) * len(self.judges))
        return True

    def _probe(self, probes: Probing, *, stale: bool) -> tuple[Survivor, ...]:
        if self.judges:
            return ()
        live = LIVE_FILE_PROBES if self.grader.has_workdir else LIVE_PROBES
        # The sample's order comes first, so that a run sees each of its cases as sealing did.
        ordered = with_final_answers(
            self.sample[:live] if self.lock else sample(self.cases, len(self.cases)), self.suite.config
        )
        other_cases, rejected = ordered[:LIVE_PROBES], self.verdicts.rejected_references()
        for batch in self._batches("probing", [case for case in ordered if case.id not in rejected], self.batch):
            probes.probe(batch, other_cases, brief=self.lock is not None)
        self.findings += probes.findings(complete=stale and not rejected)
        return probes.survivors()

    def _extend(self, extensions: Extensions) -> tuple[dict[str, frozenset[str]], tuple[Survivor, ...]]:
        from .hooks import Hooked

        hooked = Hooked(extensions, {*self.degenerate_results.passes, *PROBE_GENERATORS})
        degenerate_results = DegenerateResults(hooked.degenerates)
        if self.judges and hooked.degenerates:
            calls = len(self.cases) * len(hooked.degenerates) * len(self.judges)
            self.progress.say(f"degenerate agents from hooks will make up to {count(calls, 'more judge call')}")
        for batch in self._batches("auditing", self.cases if hooked.degenerates else (), self.batch):
            degenerate_results.grade(self.replays, degenerate_results.replay(self.replays, batch))
        survivors = self._probe(Probing(self.replays, (), hooked.probes), stale=False) if hooked.probes else ()
        self.findings += (*degenerate_results.findings(), *hooked.findings())
        return degenerate_results.passes, survivors

    def _batches(self, activity: str, cases: Sequence[Case], size: int) -> Iterator[Sequence[Case]]:
        done = 0
        for batch in batches(cases, max(size, 1)):
            self.replays.clear_grades()
            yield batch
            done += len(batch)
            self.progress.count(activity, done, len(cases))

    def _departures_from_lock(self) -> Iterator[Problem]:
        if not self.lock:
            return
        tolerance = self.suite.config.calibration.max_wrong if self.judges else 0
        yield from self.degenerate_results.differences(self.lock, self.sample, tolerance)
        sampled = {case.id for case in self.sample}
        cases = [case for case in self.suite.cases if case.id in sampled]
        yield from stances.differences(self.lock, cases, self.holds, state_is_log=self.suite.world.state.is_log)

    def _passes(self) -> dict[str, frozenset[str]]:
        """A run replays only the sample, so it takes the rest on the word of the lock."""
        if not self.lock:
            return self.degenerate_results.passes
        passes: dict[str, list[str]] = {name: [] for name in (*self.degenerate_results.passes, *self.lock.degenerates)}
        for case, sealed in self.lock.cases.items():
            for name in sealed.passes:
                passes[name].append(case)
        return {name: frozenset(ids) for name, ids in passes.items()}


def _opened_outside(paths: Sequence[str]) -> Iterator[Finding]:
    if paths:
        yield Finding(
            "unsealed-file",
            f"The verifier or the world opens {some(paths)}, which the seal does not cover.",
            "Move whatever can change a verdict into the suite's folder.",
        )
