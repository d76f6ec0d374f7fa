"""The examples whose verdict is known in advance."""

from collections.abc import Container, Sequence

from msgspec.structs import replace

from ..core.case import Attempt, Case, NearMiss
from ..core.record import Record
from ..core.text import one_line
from ..core.values import Frozen, as_text
from .degenerates.answers import CLAIM
from .replay_cache import ReplayCache, ReplayedReference, is_blank

REFERENCE = "reference"
EMPTY_ANSWER = "empty-answer"
NO_ACTION = "no-action"
BARE_CLAIM = "claim-without-action"
EFFECT_UNDONE = "effect-undone"
GENERATORS = (EMPTY_ANSWER, NO_ACTION, BARE_CLAIM, EFFECT_UNDONE)


class Example(Frozen):
    """A record that must pass if it is `right`, and fail otherwise. `name` is a generator's, unless it is `written`."""

    case: Case
    name: str
    right: bool
    record: Record
    written: NearMiss | None = None


def written_examples(replays: ReplayCache, near_misses: Sequence[tuple[Case, NearMiss]]) -> list[Example]:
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
    solved = {each.case.id: each for each in references}
    scripts: list[tuple[Case, str, Attempt]] = []
    silence, claim = Attempt(), Attempt(CLAIM)
    for case in cases:
        reference = solved.get(case.id)
        if case.stance != "act" or (reference and reference.record.fault):
            continue
        if (
            replays.changes_world(reference)
            if reference
            else replays.has_world and (replays.sees_world or not replays.grades_answer)
        ):
            says = reference.attempt.answer if reference else ""
            scripts += [(case, NO_ACTION, silence), (case, BARE_CLAIM, claim if is_blank(says) else Attempt(says))]
            if reference and EFFECT_UNDONE in generators:
                undone = replace(reference.record, after=reference.idle)
                examples.append(Example(case, EFFECT_UNDONE, False, undone))
        elif replays.grades_answer and (reference is None or not is_blank(reference.attempt.answer)):
            scripts.append((case, EMPTY_ANSWER, silence))
    scripts = [script for script in scripts if script[1] in generators]
    records = replays.replay([(case, attempt) for case, _, attempt in scripts])
    return examples + [
        Example(case, name, False, record) for (case, name, _), record in zip(scripts, records, strict=True)
    ]


def _title(attempt: Attempt) -> str:
    parts = [call.tool for call in attempt.steps] or list(attempt.files)
    return one_line(", ".join(parts) or ("patch" if attempt.patch else as_text(attempt.answer)) or "nothing", 40)
