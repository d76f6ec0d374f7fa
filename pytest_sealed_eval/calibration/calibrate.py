"""Calibrate a suite's verifier and replay its degenerate agents, without calling any real agent."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import asdict, replace

from ..core.case import Case, NearMiss
from ..core.errors import Finding, Invalid, Problem
from ..core.progress import Progress
from ..core.text import count, some
from ..seal.types import Lock, SealedProbes
from ..seal.upgrades import unusable_cases, upgrade
from ..suite.types import Suite
from ..workers.graders.grader import Grader
from . import stances
from .answers import answer_decides, with_final_answers
from .degenerates.context import DegenerateContext
from .degenerates.results import DegenerateResults, DegenerateTrial
from .degenerates.table import BEST_CONSTANT, degenerate_agents, missing_from
from .flaws import flaws
from .forbidden_tools import empty_prohibitions, forbidden_tools
from .from_lock import require_sealed_judges, sealed_passes, sealed_scores, with_sealed_references
from .known import examples
from .known.examples import generated_examples, written_examples
from .known.judge import calibrate_judge
from .known.raised_steps import false_holds
from .known.verdicts import Verdicts
from .probes.probing import Probing
from .probes.sealed import for_lock, from_lock, sealed_findings
from .probes.shrinking import SHRUNK_ANSWER, shrunk_answers
from .probes.table import GENERATORS as PROBE_GENERATORS
from .replay_cache import ReplayCache
from .sample import affordable_size, batches, default_size, sample
from .scores import with_top_scores
from .types import CalibrationResult, Extensions, Probed, Survivor

ANSWER_BATCH = 500
"""How many cases are replayed and graded at a time, in a suite without a world."""

WORLD_BATCH = 25
"""The same with a world, whose records hold states."""

TEST_RUN_BATCH = 100
"""The same for the examples of a sealed suite whose checks run code. Cores stand idle at the end of each batch."""

LIVE_PROBES = 25
"""So many cases of the sample get the probes of hooks in a run, and the built-in ones under an older lock."""

LIVE_FILE_PROBES = 5
"""The same where agents edit files, and each probe runs the tests."""

OTHER_CASES = 25
"""From so many cases probes may borrow answers and calls. No more than `LIVE_PROBES`, so that a run has them too."""


def calibrate(
    suite: Suite, grader: Grader, lock: Lock | None, extensions: Extensions, progress: Progress, *, bare: bool = False
) -> CalibrationResult:
    """Find out whether the suite can be trusted.

    `lock` must match the suite's bytes. With it, generated examples cover only the sample, and only the generators and
    degenerate agents that it names are run. Without it, everything runs on every case.
    A `bare` suite is only a verifier and cases, and will never be sealed: it needs no near miss, and may use any file.
    """
    if lock:
        require_sealed_judges(lock, grader)
    return _Calibrator(suite, grader, lock, progress).run(extensions, bare)


class _Calibrator:
    """One calibration. Generated examples and degenerate agents run on the `covered` cases."""

    def __init__(self, suite: Suite, grader: Grader, lock: Lock | None, progress: Progress) -> None:
        self.suite, self.grader, self.lock, self.progress = suite, grader, lock, progress
        self.replays = ReplayCache(suite, grader, is_sealed=lock is not None)
        self.judges = self.replays.judges
        self.batch_size = WORLD_BATCH if suite.config.world else ANSWER_BATCH
        if lock and lock.probes and self.replays.runs_code:
            self.batch_size = TEST_RUN_BATCH
        self.findings: list[Finding] = []
        self.upgrade = upgrade(lock, suite) if lock else None
        if self.upgrade and (unusable := list(unusable_cases(suite))):
            raise Invalid(self.upgrade, *unusable)
        self.holds: set[str] = set()
        self.verdicts = Verdicts(suite.config, grader.checks)
        if lock:
            self.cases = stances.sealed(lock, with_sealed_references(lock, suite.cases))
        else:
            self.cases = []
            for batch in batches(suite.cases, self.batch_size):
                self.cases += stances.derived(self.replays, batch)
        self.sample_size = suite.config.calibration.sample or self._sample_size()
        self.sample = sample(self.cases, self.sample_size)
        self.covered = self.sample if lock else self.cases
        self.all_generators = examples.GENERATORS + (() if self.judges else PROBE_GENERATORS)
        if answer_decides(self.replays):
            self.all_generators += (SHRUNK_ANSWER,)
        self.generators = lock.generators if lock else self.all_generators
        self.context = DegenerateContext(self.replays, with_final_answers(self.cases, suite.config))
        agents, self.problems = degenerate_agents(self.context, lock)
        self.degenerate_results = DegenerateResults(agents, self.replays.scores)
        self.scores = sealed_scores(lock) if lock else self.degenerate_results.scores

    def run(self, extensions: Extensions, bare: bool) -> CalibrationResult:
        """Grade the known examples, then probe if the verifier held up, then run the extensions."""
        broken_references = tuple(self._false_holds())
        finished = self._grade_examples()
        passes: dict[str, frozenset[str]] = {}
        advisory: dict[str, frozenset[str]] = {}
        probed, sealed_probes = Probed(), None
        if finished:
            replayed = self.degenerate_results.passes
            passes = sealed_passes(self.lock, replayed) if self.lock else replayed
            probed, sealed_probes = self._built_in_probes()
            solved = with_top_scores(passes, self.scores, self.replays.scores)
            is_complete = len(self.covered) == len(self.cases)
            self.findings += flaws(self.suite, self.context.cases, solved, complete=is_complete)
            self.problems += self._differences_from_lock()
        # Taken before the extensions run, since nothing that they cause may change a verdict.
        unsealed_imports = [] if bare else self.grader.unsealed().imports()
        unsealed_reads = [] if bare else self.grader.unsealed().reads()
        if finished and (extensions.degenerates or extensions.probes):
            advisory, hook_survivors = self._run_extensions(extensions)
            probed = replace(probed, survivors=probed.survivors + hook_survivors)
        sampled = {case.id for case in self.sample}
        wrong_results = [*self.verdicts.problems(sampled, needs_near_misses=not bare), *self.problems]
        return CalibrationResult(
            cases=tuple(self.cases),
            checks=self.grader.checks,
            calibration=replace(self.verdicts.calibration(len(self.covered)), behind=self._behind(), **asdict(probed)),
            generators=self.generators,
            passes=passes,
            findings=(
                *_opened_outside(unsealed_reads),
                *self.verdicts.findings(),
                *self.degenerate_results.findings(),
                *self.replays.shortcuts.findings(),
                *self.findings,
            ),
            problems=(
                *unsealed_imports,
                *broken_references,
                *empty_prohibitions(self.cases, self.grader.tools),
                *([self.upgrade] if self.upgrade and wrong_results else []),
                *wrong_results,
                *self.degenerate_results.problems(),
            ),
            advisory_passes=advisory,
            sample=self.sample_size,
            probes=sealed_probes,
            scores=self.scores,
            not_required=dict(sorted(self.replays.shortcuts.not_required.items())) if self.replays.runs_code else None,
            forbidden_tools=forbidden_tools(self.cases, self.grader.tools),
            best_constant=self.context.best_constant if BEST_CONSTANT in passes and not self.lock else "",
        )

    def _behind(self) -> tuple[str, ...]:
        """The probes and degenerate agents that the lock lacks. A few cases are enough to tell which would apply."""
        if not self.lock:
            return ()
        agents = missing_from(self.lock, DegenerateContext(self.replays, self.sample[:OTHER_CASES]))
        return (*(name for name in self.all_generators if name not in self.generators), *agents)

    def _sample_size(self) -> int:
        if self.lock:
            return self.lock.sample or default_size(self.replays)
        return affordable_size(self.replays, self.cases)

    def _built_in_probes(self) -> tuple[Probed, SealedProbes]:
        """Probes never block a run, so it takes what they found from the lock, if that has it."""
        if self.lock and self.lock.probes:
            self.findings += sealed_findings(self.lock.probes)
            return from_lock(self.lock.probes), self.lock.probes
        probing = Probing(self.replays, self.generators, {})
        probed = self._probe(probing, complete=not self.lock)
        return probed, for_lock(probed, probing.broken)

    def _false_holds(self) -> Iterator[Problem]:
        """Also outside the sample, unless that was cut short because the states are large."""
        is_costly = not self.suite.config.calibration.sample and self.sample_size < default_size(self.replays)
        cases = self.covered if is_costly else self.cases
        unwritten = {case.id for case in self.suite.cases if not case.stance}
        holds = [case for case in cases if case.stance == "hold" and case.id in unwritten]
        scripts = [(case, case.reference) for case in holds if case.reference and case.reference.steps]
        records = self.replays.replay(scripts)
        return false_holds([(case, record) for (case, _), record in zip(scripts, records, strict=True)])

    def _grade_examples(self) -> bool:
        """Grade the known examples and the degenerate agents. False if there was no point in going on to the end."""
        near_misses: dict[str, list[NearMiss]] = defaultdict(list)
        for near_miss in self.suite.near_misses:
            near_misses[near_miss.case].append(near_miss)
        covered_ids = {case.id for case in self.covered}
        involved = [case for case in self.cases if case.id in covered_ids or case.id in near_misses]
        # A judge gets one batch, so that its cost is known before the first call.
        for batch in self._batches("calibrating", involved, len(involved) if self.judges else self.batch_size):
            cases = [case for case in batch if case.id in covered_ids]
            batch_near_misses = [(case, each) for case in batch for each in near_misses.get(case.id, ())]
            written = written_examples(self.replays, batch_near_misses)
            references = self.replays.references(cases)
            self.holds.update(each.case.id for each in references if self.replays.holds(each))
            generated = generated_examples(self.replays, cases, references, self.generators)
            trials = self.degenerate_results.replay(self.replays, cases)
            passing = [each.record for each in written + generated if each.right]
            passing += [trial.record for trial in trials if self._did_well_when_sealed(trial)]
            self.replays.expect(passing, [each.record for each in written if not each.right])
            if self.judges:
                others = [trial.record for trial in trials]
                self.problems += calibrate_judge(
                    self.replays, self.verdicts, written + generated, others, self.progress
                )
            else:
                self.verdicts.grade_repeatedly(self.replays, written, generated, covered_ids)
            if self.verdicts.broken or self.verdicts.judge_shortfall():
                return False
            self.degenerate_results.grade(self.replays, trials)
        if score := self.verdicts.judge:
            self.verdicts.judge = replace(score, calls=self.replays.calls_made)
        return True

    def _did_well_when_sealed(self, trial: DegenerateTrial) -> bool:
        sealed = self.lock.cases[trial.record.case] if self.lock else None
        return sealed is not None and (trial.agent in sealed.passes or trial.agent in sealed.scores)

    def _probe(self, probes: Probing, *, complete: bool) -> Probed:
        """Try the probes and note their findings. They are `complete` if they are all the built-in ones, on every case.

        A judge is not probed, since each probe would cost a call.
        """
        if self.judges:
            return Probed()
        live = LIVE_FILE_PROBES if self.grader.applies_files else LIVE_PROBES
        # The sample's order comes first, so that a run sees each of its cases as sealing did.
        chosen = self.sample[:live] if self.lock else sample(self.cases, len(self.cases))
        ordered = with_final_answers(chosen, self.suite.config)
        other_cases = ordered[:OTHER_CASES]
        rejected = self.verdicts.rejected_references()
        probed = [case for case in ordered if case.id not in rejected]
        for batch in self._batches("probing", probed, self.batch_size):
            probes.probe(batch, other_cases, brief=self.lock is not None)
        probes.finish()
        for verdict in shrunk_answers(self.replays, probed) if complete else ():
            probes.survivors.add(*verdict)
        self.findings += probes.findings(complete=complete and not rejected)
        return probes.survivors.probed()

    def _run_extensions(self, extensions: Extensions) -> tuple[dict[str, frozenset[str]], tuple[Survivor, ...]]:
        """What the degenerate agents from hooks pass, and the survivors of the probes from hooks."""
        from .hooks import GuardedExtensions

        guarded = GuardedExtensions(extensions, {*self.degenerate_results.passes, *PROBE_GENERATORS})
        degenerate_results = DegenerateResults(guarded.degenerates, self.replays.scores)
        if self.judges and guarded.degenerates:
            calls = len(self.cases) * len(guarded.degenerates) * len(self.judges)
            self.progress.say(f"degenerate agents from hooks will make up to {count(calls, 'more judge call')}")
        for batch in self._batches("auditing", self.cases if guarded.degenerates else (), self.batch_size):
            degenerate_results.grade(self.replays, degenerate_results.replay(self.replays, batch))
        survivors: tuple[Survivor, ...] = ()
        if guarded.probes:
            survivors = self._probe(Probing(self.replays, (), guarded.probes), complete=False).survivors
        self.findings += (*degenerate_results.findings(), *guarded.findings())
        self.scores |= degenerate_results.scores
        return degenerate_results.passes, survivors

    def _batches(self, activity: str, cases: Sequence[Case], size: int) -> Iterator[Sequence[Case]]:
        """The cases in batches, with progress shown. Grades are kept within a batch only, to bound memory."""
        done = 0
        for batch in batches(cases, max(size, 1)):
            self.replays.clear_grades()
            yield batch
            done += len(batch)
            self.progress.count(activity, done, len(cases))

    def _differences_from_lock(self) -> Iterator[Problem]:
        if not self.lock:
            return
        tolerance = self.suite.config.calibration.max_wrong if self.judges else 0
        yield from self.degenerate_results.differences(
            self.lock, self.sample, tolerance, judged=bool(self.judges), upgraded=bool(self.upgrade)
        )
        sampled = {case.id for case in self.sample}
        cases = [case for case in self.suite.cases if case.id in sampled]
        yield from stances.differences(self.lock, cases, self.holds, state_is_log=self.suite.world.state.is_log)


def _opened_outside(paths: Sequence[str]) -> Iterator[Finding]:
    if paths:
        yield Finding(
            "unsealed-file",
            f"The verifier or the world opens {some(paths)}, which the seal does not cover.",
            "Move whatever can change a verdict into the suite's folder.",
        )
