"""Scripts played and graded through the instrument, with no work done twice."""

from collections import ChainMap
from collections.abc import Hashable, Sequence

from msgspec.structs import replace
from xxhash import xxh3_128_digest

from ..core.case import Attempt, Case
from ..core.record import Grade, Record
from ..core.values import Frozen, Json, encode
from ..grading.builtins import verifier_traits
from ..suite.types import Suite
from ..workers.grader import Grader
from .volatile import Volatile, volatile_fields, without_volatile

Replay = tuple[Case, Attempt | str]

CRASH_ADVICE = "A real agent that does the same makes its run invalid. Make the check fail by `assert` instead."

MOST_KEPT_BYTES = 10_000_000
"""Stances, examples and probes all start from the references, so their records are kept up to this size in all."""


class ReplayedReference(Frozen):
    """A case's reference, as it played out. `idle` is the state that doing nothing ends in."""

    case: Case
    attempt: Attempt
    record: Record
    idle: Json = None
    volatile: Volatile = frozenset()

    @property
    def has_effect(self) -> bool:
        """Whether it changes the world. A trace that read-only tools leave is no change."""
        script = self.attempt
        writes = script.files or script.patch or script.tamper or any(not step.read_only for step in self.record.steps)
        return bool(writes) and not self.ends_in(self.idle)

    def ends_in(self, state: Json) -> bool:
        return bool(without_volatile(state, self.volatile) == without_volatile(self.record.after, self.volatile))


def is_blank(answer: Json) -> bool:
    return answer is None or (isinstance(answer, str) and not answer.strip())


class ReplayCache:
    """It remembers how the references played out, and every grade until told to forget."""

    def __init__(self, suite: Suite, grader: Grader) -> None:
        self.suite = suite
        self.grader = grader
        self.judges = [check.judge for check in grader.checks if check.judge]
        self.has_world = suite.config.world is not None
        self.grades_answer = suite.config.grades_answer
        self.grades_steps = any("steps" in check.arguments for check in grader.checks)
        asked = {name for check in grader.checks if not check.advisory for name in check.arguments}
        self.sees_world = bool(asked - {"case", "answer"})
        self.sees_answer = "answer" in asked
        self._task_is_answer = suite.world.state.is_log or verifier_traits(suite.config.verifier).lists_answers
        self._grades: dict[Hashable, Grade] = {}
        self._references: dict[str, ReplayedReference] = {}
        self._room = MOST_KEPT_BYTES

    def clear_grades(self) -> None:
        self._grades.clear()

    def changes_world(self, reference: ReplayedReference) -> bool:
        """Whether the task is to change the world. An interview's state only records what was asked."""
        return self.has_world and not self._task_is_answer and reference.has_effect

    def holds(self, reference: ReplayedReference) -> bool:
        """Whether the reference does nothing that is graded as an action."""
        if reference.record.fault or self.changes_world(reference):
            return False
        return self.sees_world or not self.grades_answer or is_blank(reference.attempt.answer)

    def references(self, cases: Sequence[Case]) -> list[ReplayedReference]:
        """Play the references that there are. In a world each is played twice, to find its volatile fields."""
        scripts = [(case, case.reference) for case in cases if case.reference and case.id not in self._references]
        records = self.grader.play(scripts)
        if not self.has_world:
            return [ReplayedReference(*script, record) for script, record in zip(scripts, records, strict=True)]
        idle = self.grader.play([(case, Attempt()) for case, _ in scripts])
        played = zip(scripts, records, idle, strict=True)
        references = self.replay_again(
            [ReplayedReference(*script, record, rest.after) for script, record, rest in played]
        )
        new = {each.case.id: each for each in references}
        self._room -= len(encode([(each.record, each.idle) for each in references]))
        if self._room > 0:
            self._references |= new
        known = ChainMap(new, self._references)
        return [replace(known[case.id], case=case) for case in cases if case.reference]

    def replay_again(self, references: Sequence[ReplayedReference]) -> list[ReplayedReference]:
        """Play references once more, and add to their volatile fields whatever has changed since the first time."""
        again = self.grader.play([(each.case, each.attempt) for each in references])
        return [
            replace(each, volatile=each.volatile | volatile_fields(each.record, record))
            for each, record in zip(references, again, strict=True)
        ]

    def replay(self, scripts: Sequence[Replay], *, persist: bool = False) -> list[Record]:
        """A record for each play. Scripts that differ only in their answer share one run of the world."""
        if not self.has_world:
            return self.grader.play(scripts, persist=persist)
        keys = [(case.id, how if isinstance(how, str) else encode(replace(how, answer=""))) for case, how in scripts]
        distinct = dict(zip(keys, scripts, strict=True))
        played = dict(zip(distinct, self.grader.play(list(distinct.values()), persist=persist), strict=True))
        return [
            played[key] if isinstance(how, str) else replace(played[key], answer=how.answer)
            for key, (_, how) in zip(keys, scripts, strict=True)
        ]

    def grade(self, records: Sequence[Record], *, persist: bool = False) -> list[Grade]:
        """A grade for each record. Records that look the same to the verifier are graded once."""
        keys = list(map(self._view, records))
        known = self._grades
        new = {key: record for key, record in zip(keys, records, strict=True) if key not in known}
        known.update(zip(new, self.grader.grade(list(new.values()), persist=persist), strict=True))
        return [known[key] for key in keys]

    @property
    def graded(self) -> int:
        """How many records have gone to the verifier since the bench last forgot."""
        return len(self._grades)

    def distinct(self, records: Sequence[Record]) -> int:
        """How many of the records look different to the verifier."""
        return len(set(map(self._view, records)))

    def _view(self, record: Record) -> Hashable:
        answer = record.answer if self.grades_answer else ""
        if not isinstance(answer, str):
            answer = encode(answer)
        if not self.has_world:
            return record.case, answer, record.error
        seen = encode((record.before, record.after, record.steps if self.grades_steps else ()))
        return record.case, answer, record.error, record.fault, xxh3_128_digest(seen)
