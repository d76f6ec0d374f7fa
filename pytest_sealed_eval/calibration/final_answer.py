"""The part of a reference's answer that the verifier reads."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from ..core.case import Case
from ..core.values import Json
from ..grading.builtins import verifier_traits
from ..suite.types import Config


def with_final_answers(cases: Sequence[Case], config: Config) -> Sequence[Case]:
    """The cases as probes and degenerate agents take them, with a worked solution cut to the part that is graded."""
    final_answer = verifier_traits(config.verifier).final_answer
    return [_with_final_answer(case, final_answer) for case in cases]


def _with_final_answer(case: Case, final_answer: Callable[[Json], Json]) -> Case:
    if case.reference is None or (answer := final_answer(case.reference.answer)) is case.reference.answer:
        return case
    return replace(case, reference=replace(case.reference, answer=answer))
