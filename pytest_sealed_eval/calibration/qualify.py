"""Calibrate a suite's verifier and replay its degenerate agents, without calling any real agent."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ..instrument.instrument import Instrument
from ..model.calibration import Extensions, JudgeScore, Qualification
from ..model.case import Case, NearMiss
from ..model.errors import Problem, did_you_mean
from ..model.finding import Finding
from ..model.lock import Lock
from ..model.progress import Progress
from ..model.record import Grade
from ..model.suite import LOCK, MARKER, Suite
from ..model.text import count, some
from . import degenerates
from .bench import Bench
from .examples import GENERATORS, Example, generated_examples, written_examples
from .rehearsal import Rehearsal
from .sample import SAMPLE, batches, sample, with_stances
from .verdicts import Verdicts

ANSWER_BATCH = 500
WORLD_BATCH = 50
MOST_REPEATS = 100


def qualify(
    suite: Suite,
    instrument: Instrument,
    lock: Lock | None,
    extensions: Extensions,
    progress: Progress,
    *,
    full: bool = False,
) -> Qualification:
    """Find out whether the suite can be trusted.

    `lock` must match the suite's bytes. With it, generated examples cover only the sample, and only the generators and
    degenerate agents that it names are run. Without it, or with `full`, everything runs on every case.
    """
    return _Qualifier(suite, instrument, None if full else lock, progress).run(extensions)


class _Qualifier:
    def __init__(self, suite: Suite, instrument: Instrument, lock: Lock | None, progress: Progress) -> None:
        self.suite, self.instrument, self.lock, self.progress = suite, instrument, lock, progress
        self.judges = sum(1 for check in instrument.checks if check.judge)
        self.batch = WORLD_BATCH if suite.config.world else ANSWER_BATCH
        self.problems: list[Problem] = []
        self.judge_score: JudgeScore | None = None
        self.verdicts = Verdicts(suite.config, instrument.checks)
        self.cases = self._sealed_cases(lock) if lock else self._with_stances(suite.cases)
        self.sample = sample(self.cases, self._sample_size())
        self.generators = lock.generators if lock else GENERATORS
        self.rehearsal = Rehearsal(self._degenerates())

    def run(self, extensions: Extensions) -> Qualification:
        covered = self.sample if self.lock else self.cases
        self._calibrate(covered)
        if self.lock and not self.verdicts.broken:
            self.problems += self._changed_stances()
            self.problems += self.rehearsal.differences(self.lock, covered)
        return Qualification(
            cases=tuple(self.cases),
            checks=self.instrument.checks,
            calibration=replace(self.verdicts.calibration(len(covered)), judge=self.judge_score),
            generators=self.generators,
            passes=self._passes(),
            findings=(*_opened_outside(self.instrument.unsealed_reads()), *self.rehearsal.findings()),
            problems=(
                *self.instrument.unsealed_imports(),
                *self.verdicts.problems({case.id for case in self.sample}),
                *self.problems,
                *self.rehearsal.problems(),
            ),
        )

    def _calibrate(self, covered: Sequence[Case]) -> None:
        near_misses: dict[str, list[NearMiss]] = defaultdict(list)
        for near_miss in self.suite.near_misses:
            near_misses[near_miss.case].append(near_miss)
        ids = {case.id for case in covered}
        involved = [case for case in self.cases if case.id in ids or case.id in near_misses]
        done = 0
        # A judge gets one batch, so that its cost is known before the first call.
        for batch in batches(involved, len(involved) + 1 if self.judges else self.batch):
            self.progress.count("calibrating", done, len(involved))
            written = [(case, near_miss) for case in batch for near_miss in near_misses.get(case.id, ())]
            self._calibrate_batch([case for case in batch if case.id in ids], written)
            done += len(batch)
            if self.verdicts.broken:
                break
        self.progress.count("calibrating", done, len(involved))

    def _calibrate_batch(self, cases: Sequence[Case], near_misses: Sequence[tuple[Case, NearMiss]]) -> None:
        bench = Bench(self.suite, self.instrument)
        solutions = bench.solve(cases)
        written = written_examples(bench, near_misses)
        examples = written + generated_examples(bench, cases, solutions, self.generators)
        records = [example.record for example in examples]
        turns = self.rehearsal.play(bench, cases)
        if self.judges:
            calls = bench.distinct(records + [record for _, _, record in turns]) + min(len(records), MOST_REPEATS)
            self.progress.say(f"calibration will make up to {count(calls * self.judges, 'judge call')}")
        grades = bench.grade(records)
        for example, grade in zip(examples, grades, strict=True):
            self.verdicts.add(example, grade)
        if not self.verdicts.broken:
            self._repeat(examples if self.judges else written, grades)
            self.rehearsal.grade(bench, turns)

    def _repeat(self, examples: Sequence[Example], grades: Sequence[Grade]) -> None:
        graded = list(zip(examples, grades, strict=False))
        if self.judges:
            from .judge import qualify_judge

            known = [(example.record, example.right, grade) for example, grade in graded]
            self.judge_score, problems = qualify_judge(self.instrument, known)
            self.problems += problems
            return
        again = Bench(self.suite, self.instrument).grade([example.record for example in examples])
        for (example, first), second in zip(graded, again, strict=True):
            self.verdicts.add_repeat(example, first, second)

    def _sample_size(self) -> int:
        size = self.suite.config.calibration.sample
        if size is None and self.judges:
            from . import judge

            return judge.SAMPLE
        return SAMPLE if size is None else size

    def _sealed_cases(self, lock: Lock) -> list[Case]:
        sealed = lock.cases
        return [replace(case, stance=case.stance or sealed[case.id].stance) for case in self.suite.cases]

    def _with_stances(self, cases: Sequence[Case]) -> list[Case]:
        bench = Bench(self.suite, self.instrument)
        return [case for batch in batches(cases, self.batch) for case in with_stances(bench, batch)]

    def _changed_stances(self) -> Iterator[Problem]:
        sealed = {case.id: case.stance for case in self.sample}
        now = self._with_stances([case for case in self.suite.cases if case.id in sealed])
        if changed := [case.id for case in now if case.stance != sealed[case.id]]:
            message = (
                f"the reference does not have the effect that it had when the suite was sealed, on {some(changed)}"
            )
            yield Problem(message, LOCK, advice="Look for what the world depends on besides the sealed files.")

    def _degenerates(self) -> dict[str, degenerates.Script]:
        agents = degenerates.built_in(self.suite, self.cases, self.instrument)
        policy = self.suite.config.audit
        own = {name: _always(spec) for name, spec in policy.agents.items()}
        if self.lock:
            return {name: script for name, script in (agents | own).items() if name in self.lock.degenerates}
        for name in sorted(own.keys() & agents.keys()):
            self.problems.append(Problem(f"`audit.agents` names {name!r}, which is built in", MARKER, 0, "Rename it."))
        for name in sorted(policy.accept.keys() - agents.keys() - own.keys()):
            advice = did_you_mean(name, agents | own) or f"There are {', '.join(agents | own)}."
            self.problems.append(
                Problem(f"`audit.accept` names {name!r}, which is no degenerate agent", MARKER, 0, advice)
            )
        pointless = degenerates.pointless(self.suite, self.cases)
        return {name: script for name, script in agents.items() if name not in pointless} | own

    def _passes(self) -> dict[str, frozenset[str]]:
        if self.verdicts.broken:
            return {}
        if not self.lock:
            return self.rehearsal.passes
        passes: dict[str, list[str]] = {name: [] for name in self.lock.degenerates}
        for case, sealed in self.lock.cases.items():
            for name in sealed.passes:
                passes[name].append(case)
        return {name: frozenset(ids) for name, ids in passes.items()}


def _always(spec: str) -> degenerates.Script:
    return lambda case: spec


def _opened_outside(paths: Sequence[str]) -> Iterator[Finding]:
    if paths:
        yield Finding(
            "unsealed-file",
            f"The verifier or the world opens {some(paths)}, which the seal does not cover.",
            "Move whatever can change a verdict into the suite's folder.",
        )
