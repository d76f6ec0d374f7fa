"""Scripts replayed and graded by the `Grader`, with no work done twice."""

from collections import ChainMap
from collections.abc import Hashable, Iterable, Sequence

from msgspec.structs import replace
from xxhash import xxh3_128_digest

from ..core.case import Attempt, Case
from ..core.record import Grade, Record, score_ranges
from ..core.values import Frozen, Json, encode, is_blank
from ..grading.assertions.types import judge_calls
from ..grading.builtins import verifier_traits
from ..grading.transcript import SPEECH
from ..suite.types import Suite
from ..workers.graders.grader import Grader
from ..workers.jobs import make_job
from .shortcuts import ShortcutPlan
from .volatile import Volatile, volatile_fields, without_volatile

Replay = tuple[Case, Attempt | str]
"""A case, and the script to follow on it: an attempt, or the spec of one of the suite's own degenerate agents."""

CRASH_ADVICE = "A real agent that does the same makes its run invalid. Make the check fail by `assert` instead."
"""What to tell the user when a probe or a degenerate agent breaks the verifier or the world."""


MOST_KEPT_BYTES = 10_000_000
"""Stances, examples and probes all start from the references, so their records are kept up to this size in all."""


class ReplayedReference(Frozen):
    """A case's reference, and the `record` of its replay.

    `idle` is the state that doing nothing ends in, or None without a world. `volatile` fields differ between replays.
    """

    case: Case
    attempt: Attempt
    record: Record
    idle: Json = None
    volatile: Volatile = frozenset()

    @property
    def has_effect(self) -> bool:
        """Whether it changes the world. A trace that read-only tools leave is no change."""
        script = self.attempt
        edits_directly = script.edits_files or bool(script.tamper)
        calls_writing_tool = any(not step.read_only for step in self.record.steps)
        return (edits_directly or calls_writing_tool) and not self.ends_in(self.idle)

    def ends_in(self, state: Json) -> bool:
        """Whether `state` equals the reference's final state, apart from volatile fields."""
        return bool(without_volatile(state, self.volatile) == without_volatile(self.record.after, self.volatile))

    def compared_with(self, again: Record) -> "ReplayedReference":
        """The same, with whatever differs in another replay among its volatile fields."""
        return replace(self, volatile=self.volatile | volatile_fields(self.record, again))


class ReplayCache:
    """Replays and grades for one calibration.

    It keeps the records of the references and of doing nothing, and grades until `clear_grades`.
    """

    def __init__(self, suite: Suite, grader: Grader, *, is_sealed: bool = False) -> None:
        self.suite = suite
        self.shortcuts = ShortcutPlan(is_sealed=is_sealed)
        self.grader = grader
        self.judges = [model for check in grader.checks for model in check.judges]
        """The model of each judge call that grading one record can take."""
        self.calls_made = 0
        """The judge calls so far."""
        self.scores = score_ranges(grader.checks)
        self._reference_scores: dict[str, dict[str, float]] = {}
        self.has_world = suite.config.world is not None
        self.grades_answer = suite.config.grades_answer
        self.reads_steps = any("steps" in check.arguments for check in grader.checks)
        arguments = {name for check in grader.checks if not check.advisory for name in check.arguments}
        self.sees_world = bool(arguments - {"case", "usage", "seconds", *SPEECH})
        """Whether a check that counts takes the steps or anything of the world."""
        self.sees_answer = not SPEECH.isdisjoint(arguments)
        """Whether a check that counts takes the answer or the transcript."""
        self.runs_code = any("workspace" in check.arguments for check in grader.checks)
        """Whether a check takes the workspace, whose tests it may run."""
        self._task_is_answer = suite.world.state.is_log or verifier_traits(suite.config.verifier).lists_answers
        self._grades: dict[Hashable, Grade] = {}
        self._references: dict[str, ReplayedReference] = {}
        self._records: dict[tuple[str, bytes | str], Record] = {}
        self._counted_starts: set[str] = set()
        self._free_bytes = MOST_KEPT_BYTES

    def clear_grades(self) -> None:
        """Drop the grades that are kept, so that the same records go to the verifier again."""
        self._grades.clear()

    def changes_world(self, reference: ReplayedReference) -> bool:
        """Whether the task is to change the world. A state that is only a log, as in an interview, does not count."""
        return self.has_world and not self._task_is_answer and reference.has_effect

    def holds(self, reference: ReplayedReference) -> bool:
        """Whether the reference does nothing that is graded as an action."""
        if reference.record.fault or self.changes_world(reference):
            return False
        if self.sees_world and not self.has_world:
            says_nothing = not self.sees_answer or is_blank(reference.attempt.answer)
            return says_nothing and not reference.attempt.steps
        if self.sees_world or not self.grades_answer:
            # Even a log counts as an action where checks read it.
            return not reference.has_effect
        return is_blank(reference.attempt.answer)

    def references(self, cases: Sequence[Case]) -> list[ReplayedReference]:
        """The references that the cases have, in order. In a world each is replayed twice, to find volatile fields."""
        scripts = [(case, case.reference) for case in cases if case.reference and case.id not in self._references]
        records = self.grader.replay(scripts)
        if not self.has_world:
            return [ReplayedReference(*script, record) for script, record in zip(scripts, records, strict=True)]
        idle_records = self._replay_shared([(case, Attempt()) for case, _ in scripts])
        replayed_once = [
            ReplayedReference(case, attempt, record, idle.after)
            for (case, attempt), record, idle in zip(scripts, records, idle_records, strict=True)
        ]
        again = self.grader.replay(scripts, with_changes=False)
        if self.grader.references:
            self.grader.references.keep(again)
        references = list(map(ReplayedReference.compared_with, replayed_once, again))
        new = {each.case.id: each for each in references}
        self._free_bytes -= self.grader.states.bytes_held([*records, *idle_records], self._counted_starts)
        if self._free_bytes > 0:
            self._references |= new
            for (case, attempt), record, idle in zip(scripts, records, idle_records, strict=True):
                self._records[case.id, _without_answer(Attempt())] = idle
                self._records[case.id, _without_answer(attempt)] = record
        known = ChainMap(new, self._references)
        return [replace(known[case.id], case=case) for case in cases if case.reference]

    def reference_scores(self, cases: Sequence[Case]) -> list[dict[str, float]]:
        """What each case's reference scores. It is empty if there is none, or if it gets no verdict."""
        known = self._reference_scores
        new = {case.id: case for case in cases if case.id not in known}
        records = [each.record for each in self.references(list(new.values()))]
        known |= {id: {} for id in new}
        known |= {record.case: grade.scores for record, grade in zip(records, self.grade(records), strict=True)}
        return [known[case.id] for case in cases]

    def replay_again(self, references: Sequence[ReplayedReference]) -> list[ReplayedReference]:
        """Replay references once more, and add to their volatile fields whatever has changed since the first time."""
        again = self.grader.replay([(each.case, each.attempt) for each in references], with_changes=False)
        return list(map(ReplayedReference.compared_with, references, again))

    def replay(self, scripts: Sequence[Replay], *, persist: bool = False) -> list[Record]:
        """A record for each script. Scripts that differ only in their answer share one run of the world."""
        if not self.has_world:
            return self.grader.replay(scripts, persist=persist)
        keys = [(case.id, _without_answer(script)) for case, script in scripts]
        distinct = {key: script for key, script in zip(keys, scripts, strict=True) if key not in self._records}
        records = self._replay_shared(list(distinct.values()), persist=persist)
        by_key = ChainMap(dict(zip(distinct, records, strict=True)), self._records)
        return [
            by_key[key] if isinstance(script, str) else replace(by_key[key], answer=script.answer)
            for key, (_, script) in zip(keys, scripts, strict=True)
        ]

    def grade(self, records: Sequence[Record], *, persist: bool = False, verdicts_only: bool = False) -> list[Grade]:
        """A grade for each record. Records that look the same to the verifier are graded once.

        Most are meant to fail, so their failures may have no message: ask `Grader.explained` for one that is shown.
        With `verdicts_only` even that has none, so such calls come last before `clear_grades`.
        """
        if self.has_world:
            records = list(map(self.grader.states.pack, records))
        keys = list(map(self._grade_key, records))
        known = self._grades
        new = {key: record for key, record in zip(keys, records, strict=True) if key not in known}
        shortcuts = [self.shortcuts.next_for(key) for key in new] if self.runs_code else []
        grades = self.grader.grade(
            list(new.values()), persist=persist, explain=False, verdicts_only=verdicts_only, shortcuts=shortcuts
        )
        if self.runs_code:
            self.shortcuts.note(new.values(), grades)
        self.calls_made += self.calls_for(new.values())
        known.update(zip(new, grades, strict=True))
        return [known[key] for key in keys]

    def expect(self, passing: Iterable[Record], written_wrong: Iterable[Record]) -> None:
        """Say which records should pass, apart from references, and which are near misses that must fail."""
        if self.runs_code:
            self.shortcuts.expect(map(self._grade_key, passing), map(self._grade_key, written_wrong))

    def calls_for(self, records: Iterable[Record]) -> int:
        """How many judge calls it takes to grade the records that look different to the verifier."""
        cases = {self._grade_key(record): record.case for record in records} if self.judges else {}
        return sum(judge_calls(self.grader.checks, case) for case in cases.values())

    def _replay_shared(self, scripts: Sequence[Replay], *, persist: bool = False) -> list[Record]:
        """A world sees only the fixture, so cases with the same one share a run of the same attempt."""
        keys = [
            (case.id if isinstance(script, str) else None, encode((case.fixture, script))) for case, script in scripts
        ]
        distinct = dict(zip(keys, scripts, strict=True))
        records = self.grader.replay(list(distinct.values()), persist=persist, with_changes=self.reads_steps)
        by_key = dict(zip(distinct, records, strict=True))
        return [self._as_record_of(case, by_key[key]) for key, (case, _) in zip(keys, scripts, strict=True)]

    def _as_record_of(self, case: Case, record: Record) -> Record:
        if record.case == case.id:
            return record
        job = make_job(self.suite, case)
        return replace(record, case=case.id, faced=job.faced, seed=job.seed, input=case.input)

    def _grade_key(self, record: Record) -> Hashable:
        """All that the verifier can see of a record."""
        answer = record.answer if self.grades_answer else ""
        if record.transcript and self.grades_answer:
            answer = record.transcript
        if not isinstance(answer, str):
            answer = encode(answer)
        if not self.has_world:
            return record.case, answer, record.error, encode(record.steps) if self.reads_steps else b""
        record = self.grader.states.pack(record)
        seen = encode((record.before, record.after, record.start, record.end, record.steps if self.reads_steps else ()))
        return record.case, answer, record.error, record.fault, xxh3_128_digest(seen)


def _without_answer(script: Attempt | str) -> bytes | str:
    return script if isinstance(script, str) else encode(replace(script, answer=""))
