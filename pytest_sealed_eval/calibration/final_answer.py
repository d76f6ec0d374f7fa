"""The part of a reference's answer that the verifier reads."""

from collections.abc import Sequence

from msgspec.structs import replace

from ..core.case import Case
from ..grading.numbers import last_number
from ..suite.types import Config


def with_final_answers(cases: Sequence[Case], config: Config) -> Sequence[Case]:
    """The cases as probes and degenerate agents take them: under `number`, a worked solution is just its result."""
    return list(map(_with_result, cases)) if config.verifier == "number" else cases


def _with_result(case: Case) -> Case:
    reference = case.reference
    if reference is None or not isinstance(reference.answer, str) or " " not in reference.answer:
        return case
    result = last_number(reference.answer)
    return case if result is None else replace(case, reference=replace(reference, answer=str(result)))
