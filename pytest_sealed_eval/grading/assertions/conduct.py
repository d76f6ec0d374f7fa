"""Assertions on what a trial did and consumed."""

from collections.abc import Sequence
from contextlib import suppress

from ...core.case import Assertion
from ...core.record import Step, Usage
from ...core.text import some
from ...core.values import Json, listed
from ..verifier import quoted, same, spelled
from .types import Observation, Undecided

_TRUTH_VALUES = {
    **dict.fromkeys(("true", "t", "yes", "y", "on", "1", "1.0"), True),
    **dict.fromkeys(("false", "f", "no", "n", "off", "0", "0.0"), False),
}


def calls(assertion: Assertion, steps: Sequence[Step], hosted_steps: Sequence[Step] = ()) -> Observation:
    """The tool was called, even in vain, with at least the arguments in `args`. Of a list, each; under `not-`, any.

    What is required must be sent as it is written. What is forbidden counts in any form that amounts to it, and also
    among the calls that a provider ran, which a world's steps lack.
    """
    wanted = assertion.options.get("args", {})
    quantifier, has = (any, _acts_on) if assertion.negated else (all, _was_sent)
    if assertion.negated and hosted_steps:
        listed_already = [(step.tool, step.args) for step in steps]
        steps = [*steps, *(step for step in hosted_steps if (step.tool, step.args) not in listed_already)]
    called = {step.tool for step in steps if all(has(step, name, value) for name, value in wanted.items())}
    made = [
        f"{step.tool} {quoted(step.args | step.received if assertion.negated else step.args)}" if wanted else step.tool
        for step in steps
    ]
    return quantifier(tool in called for tool in listed(assertion.value)), f"the calls were: {some(made, 8) or 'none'}"


def _was_sent(step: Step, name: str, wanted: Json) -> bool:
    if name in step.args:
        return same(step.args[name], wanted)
    return wanted is None and name not in step.received


def _acts_on(step: Step, name: str, wanted: Json) -> bool:
    sent = step.args.get(name)
    received = step.received.get(name, sent)
    least = step.received_without_defaults.get(name, received)
    return _amounts_to(wanted, sent, sent) or _amounts_to(wanted, received, least)


def _amounts_to(wanted: Json, value: Json, least: Json) -> bool:
    """`least` is `value` without the fields that have their default, which `wanted` need not name."""
    if isinstance(value, str) and isinstance(wanted, dict | list):
        value = least = spelled(value)
    if isinstance(wanted, dict) and isinstance(value, dict):
        least = least if isinstance(least, dict) else {}
        return least.keys() <= wanted.keys() <= value.keys() and all(
            _amounts_to(item, value[key], least.get(key, value[key])) for key, item in wanted.items()
        )
    if isinstance(wanted, list) and isinstance(value, list):
        least = least if isinstance(least, list) and len(least) == len(value) else value
        return len(wanted) == len(value) and all(map(_amounts_to, wanted, value, least))
    if isinstance(wanted, bool):
        return _TRUTH_VALUES.get(str(value).strip().lower()) is wanted
    if isinstance(wanted, str) != isinstance(value, str):
        return same(_unquoted(wanted), _unquoted(value))
    return same(wanted, value)


def _unquoted(value: Json) -> Json:
    """Python reads more numbers than JSON does, such as `018` and `+18`."""
    if isinstance(value, str):
        for number in (int, float):
            with suppress(ValueError):
                return number(value)
    return spelled(value)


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
