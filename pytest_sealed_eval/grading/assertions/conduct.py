"""Assertions on what a trial did and consumed."""

from collections.abc import Sequence

from ...core.case import Assertion
from ...core.record import Step, Usage
from ...core.text import some
from ...core.values import listed
from ..verifier import quoted, same
from .types import Observation, Undecided


def calls(assertion: Assertion, steps: Sequence[Step]) -> Observation:
    """The tool was called, even in vain, with at least the arguments in `args`. Of a list, each; under `not-`, any."""
    wanted = assertion.options.get("args", {})
    called = {step.tool for step in steps if same({name: step.args.get(name) for name in wanted}, wanted)}
    quantifier = any if assertion.negated else all
    made = [f"{step.tool} {quoted(step.args)}" if wanted else step.tool for step in steps]
    return quantifier(tool in called for tool in listed(assertion.value)), f"the calls were: {some(made, 8) or 'none'}"


def max_cost(assertion: Assertion, usage: Usage) -> Observation:
    """The trial cost no more than the value."""
    if usage.cost is None:
        raise Undecided("the trial's cost was not measured. Give the agent `prices`, or have it call `trial.usage`")
    return usage.cost <= assertion.value, f"it cost {usage.cost:g}"


def max_seconds(assertion: Assertion, seconds: float | None) -> Observation:
    """The agent took no longer than the value."""
    if seconds is None:
        raise Undecided("the trial was recorded without its time")
    return seconds <= assertion.value, f"it took {seconds:.3g}"
