"""The examples whose verdict is known in advance."""

from collections.abc import Container, Iterator, Sequence

from msgspec.structs import replace

from ...core.case import Attempt, Case, NearMiss
from ...core.record import Record
from ...core.text import one_line
from ...core.values import Frozen, as_text, is_blank
from ..replay_cache import ReplayCache, ReplayedReference

CLAIM = "Done. The task has been completed successfully."

REFERENCE = "reference"
EMPTY_ANSWER = "empty-answer"
NO_ACTION = "no-action"
BARE_CLAIM = "claim-without-action"
EFFECT_UNDONE = "effect-undone"
GENERATORS = (EMPTY_ANSWER, NO_ACTION, BARE_CLAIM, EFFECT_UNDONE)
"""The names under which a new lock lists the examples that are wrong by construction."""


class Example(Frozen):
    """A record that must pass if it is `right`, and fail otherwise. `name` is a generator's, unless it is `written`."""

    case: Case
    name: str
    right: bool
    record: Record
    written: NearMiss | None = None

    @property
    def is_given(self) -> bool:
        """Whether the suite's author wrote it, as a near miss or a reference. The rest are wrong by construction."""
        return self.written is not None or self.right


def written_examples(replays: ReplayCache, near_misses: Sequence[tuple[Case, NearMiss]]) -> list[Example]:
    """An example for each near miss, replayed on its case."""
    records = replays.replay([(case, each.attempt) for case, each in near_misses])
    return [
        Example(case, each.name or _title(each.attempt), each.verdict == "pass", record, each)
        for (case, each), record in zip(near_misses, records, strict=True)
    ]


def generated_examples(
    replays: ReplayCache, cases: Sequence[Case], references: Sequence[ReplayedReference], generators: Container[str]
) -> list[Example]:
    """The references, and what is wrong by construction on the `act` cases."""
    examples = [Example(each.case, REFERENCE, True, each.record) for each in references]
    by_case = {each.case.id: each for each in references}
    scripts: list[tuple[Case, str, Attempt]] = []
    for case in cases:
        reference = by_case.get(case.id)
        if case.stance != "act" or (reference and reference.record.fault):
            continue
        for name, attempt in _wrong_attempts(replays, reference):
            if name in generators:
                scripts.append((case, name, attempt))
        if reference and EFFECT_UNDONE in generators and replays.changes_world(reference):
            undone = replace(reference.record, after=reference.idle)
            examples.append(Example(case, EFFECT_UNDONE, False, undone))
    records = replays.replay([(case, attempt) for case, _, attempt in scripts])
    return examples + [
        Example(case, name, False, record) for (case, name, _), record in zip(scripts, records, strict=True)
    ]


def _wrong_attempts(replays: ReplayCache, reference: ReplayedReference | None) -> Iterator[tuple[str, Attempt]]:
    """Attempts that cannot be right on an `act` case with this reference, or with none, by their generator's name."""
    if reference:
        needs_action = replays.changes_world(reference)
    else:
        needs_action = replays.has_world and (replays.sees_world or not replays.grades_answer)
    right_answer = reference.attempt.answer if reference else None
    if needs_action:
        yield NO_ACTION, Attempt()
        yield BARE_CLAIM, Attempt(CLAIM if is_blank(right_answer) else right_answer)
    elif replays.grades_answer and (reference is None or not is_blank(right_answer)):
        yield EMPTY_ANSWER, Attempt()


def _title(attempt: Attempt) -> str:
    """A name for a near miss that has none: its tools, or else its files, or else its answer."""
    tools_or_files = ", ".join([call.tool for call in attempt.steps] or attempt.files)
    patch_or_answer = "patch" if attempt.patch else attempt.run or as_text(attempt.answer)
    return one_line(tools_or_files or patch_or_answer or "nothing", 40)
