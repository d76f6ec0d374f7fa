"""Assertions on what a trial did and consumed."""

from collections.abc import Sequence
from contextlib import suppress

from ...core.case import Assertion
from ...core.other_calls import calls_beyond
from ...core.record import UNREAD_REPLY, UNREADABLE, ModelCall, Step, Usage
from ...core.text import some
from ...core.values import Json, listed
from ..verifier import quoted, same, spelled
from .types import Observation, Undecided

_TRUTH_VALUES = {
    **dict.fromkeys(("true", "t", "yes", "y", "on", "1", "1.0"), True),
    **dict.fromkeys(("false", "f", "no", "n", "off", "0", "0.0"), False),
}


def calls(
    assertion: Assertion, steps: Sequence[Step], model_calls: Sequence[ModelCall] = (), unread_tools: Sequence[str] = ()
) -> Observation:
    """The tool was called, even in vain, with at least the arguments in `args`. Of a list, each; under `not-`, any.

    What is required must be sent as it is written. What is forbidden counts in any form that amounts to it, and also
    among the calls that a provider ran or a model asked for, which the steps may lack.
    """
    wanted = assertion.options.get("args", {})
    quantifier, has = (any, _acts_on) if assertion.negated else (all, _was_sent)
    beyond = list(calls_beyond(steps, model_calls)) if assertion.negated else []
    called = {step.tool for step in (*steps, *beyond) if all(has(step, name, value) for name, value in wanted.items())}
    if assertion.negated and called.isdisjoint(listed(assertion.value)):
        _require_replies(model_calls)
        _require_read(set(unread_tools).intersection(listed(assertion.value)) - {step.tool for step in steps})
        if wanted:
            _require_arguments(listed(assertion.value), steps, model_calls)

    def shown(step: Step) -> str:
        arguments = step.args | step.received if assertion.negated else step.args
        return f"{step.tool} {quoted(arguments)}" if wanted else step.tool

    found = f"the calls were: {some(list(map(shown, steps)), 8) or 'none'}"
    if beyond:
        found += f"; the model also asked for {some(list(map(shown, beyond)), 8)}"
    return quantifier(tool in called for tool in listed(assertion.value)), found


def _require_replies(model_calls: Sequence[ModelCall]) -> None:
    if any(call.error == UNREADABLE and not call.only_embeds for call in model_calls):
        raise Undecided(f"{UNREAD_REPLY}, so its tool calls are unknown. Stream it, or do without `background`")


def _require_read(offered: set[str]) -> None:
    if offered:
        raise Undecided(
            f"a model was offered {some(sorted(offered))} through a client or an API that is not read, "
            "so it may have been called. Make it a tool of the world"
        )


def _require_arguments(tools: Sequence[str], steps: Sequence[Step], model_calls: Sequence[ModelCall]) -> None:
    only_named = {name for call in model_calls if not (call.asked or call.is_finished) for name in call.tools}
    if names := sorted(only_named.intersection(tools) - {step.tool for step in steps}):
        raise Undecided(f"the stored trial asked for {some(names)} with unknown arguments. Run the agent afresh")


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
