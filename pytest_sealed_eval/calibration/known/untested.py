"""Checks and judges that no written near miss has put to the test."""

from collections.abc import Iterator, Sequence

from ...core.errors import Problem
from ...core.files import MARKER
from ...core.record import Check, Grade
from ...core.text import one_line
from ...grading.assertions.types import AssertionCheck
from ...grading.transcript import SPEECH
from .examples import Example
from .raised_steps import raised_steps


class UntestedChecks:
    """Notes what has rejected a near miss. Anything else may accept every attempt, as far as anyone can tell."""

    def __init__(self, checks: Sequence[Check], verifier_file: str) -> None:
        self._checks, self._verifier_file = checks, verifier_file
        self._tested_checks: set[str] = set()
        self._tested_models: set[str | None] = set()

    def add(self, near_miss: Example, grade: Grade) -> None:
        """Note the grade of a near miss that must fail."""
        record, rejecting = near_miss.record, {failure.check for failure in grade.failures}
        if record.after == record.before and raised_steps(record, writing=True):
            # Its steps broke and changed nothing, so the state shows none of its mistake.
            rejecting &= {check.name for check in self._checks if {"steps", *SPEECH} & set(check.arguments)}
        self._tested_checks |= rejecting
        assertions = [each for each in near_miss.case.assertions if each.name in rejecting]
        self._tested_models.update(each.options.get("model") for each in assertions)

    def problems(self, *, steps_raised: bool) -> Iterator[Problem]:
        """One for each check or model that needs a near miss. `steps_raised` says that a tool raised in an example."""
        yield from self._of_checks(steps_raised)
        yield from self._of_assertions()

    def _of_checks(self, steps_raised: bool) -> Iterator[Problem]:
        for check in (each for each in self._checks if not isinstance(each, AssertionCheck)):
            if check.advisory or check.only_limits_usage or check.name in self._tested_checks:
                continue
            advice = (
                "Add a plausible wrong attempt that it must reject to the near misses "
                "(by default in near_misses.yaml), as `- {case: ID, answer: ...}` or with `steps` or `files`, "
                f"and `fails: {check.name}`."
            )
            if steps_raised:
                advice += " One that changes nothing because a step raises does not count."
            message = f"no written near miss fails {check.name}, so it may accept anything"
            yield Problem(message, self._verifier_file, advice=advice)

    def _of_assertions(self) -> Iterator[Problem]:
        """Assertions run our code, so they need no near miss each. But the suite needs one, and so does each model."""
        advice = "Add a plausible wrong answer to near_misses.yaml, as `- {case: ID, answer: ...}`"
        assertions = [check for check in self._checks if isinstance(check, AssertionCheck)]
        first_to_ask = {model: check.name for check in reversed(assertions) for model in check.judges}
        for model, name in first_to_ask.items():
            if model not in self._tested_models:
                message = f"no written near miss is rejected by the model {one_line(model)}, so it has not qualified"
                yield Problem(message, MARKER, advice=f"{advice}, with `fails: {name}`.")
        if assertions and not self._tested_checks:
            yield Problem("no written near miss fails, so the assertions may accept anything", MARKER, 0, f"{advice}.")
