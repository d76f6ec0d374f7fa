"""Variations on a reference's tool calls."""

from collections.abc import Collection, Iterator, Sequence
from itertools import islice, pairwise

from msgspec.structs import replace

from ...core.case import Call, Case
from ...core.values import Json, canonical, encode
from ..replay_cache import ReplayedReference
from .layout import BOOKKEEPING, StateLayout, argument_shape
from .mutations import altered, by_field, leaves, reversed_keys, shown, with_leaf
from .probe import Probe

SWAP = "swap-steps"
REORDER = "reorder-steps"
CHANGE_ARGUMENT = "change-argument"
KINDS = ("drop-step", "double-step", SWAP, REORDER, CHANGE_ARGUMENT, "touch-bystander", "extra-step", "key-order")
MOST_BORROWED = 3


def step_probes(reference: ReplayedReference, layout: StateLayout, other_cases: Sequence[Case]) -> Iterator[Probe]:
    """`other_cases` are cases whose calls may be borrowed."""
    steps = reference.attempt.steps
    writes = [index for index, step in enumerate(reference.record.steps) if not step.read_only]
    roles = layout.roles(reference.idle) if writes else []

    def probe(kind: str, field: str, description: str, calls: Sequence[Call], harmless: bool = False) -> Probe:
        return Probe(kind, field, replace(reference.attempt, steps=tuple(calls)), description, harmless)

    for index in _ends_of_each_tool(steps, writes):
        call, head, tail = steps[index], steps[:index], steps[index + 1 :]
        yield probe("drop-step", call.tool, f"{_shown(call)} is left out", head + tail)
        yield probe("double-step", call.tool, f"{_shown(call)} is called twice", (*head, call, call, *tail))
        for field, path, value in by_field(call.tool, leaves(call.args)):
            peers = _peer(value, roles) if _is_name(path[-1], value) else []
            for wrong in dict.fromkeys([*peers, *altered(value, layout.values(argument_shape(call.tool, path)))]):
                changed = Call(call.tool, with_leaf(call.args, path, wrong))
                description = f"{field} is {shown(wrong)} instead of {shown(value)}"
                yield probe(CHANGE_ARGUMENT, field, description, (*head, changed, *tail))
                if wrong in peers:
                    yield probe("touch-bystander", call.tool, f"{_shown(changed)} is called too", (*steps, changed))
        reordered = Call(call.tool, {name: reversed_keys(value) for name, value in call.args.items()})
        if encode(reordered) != encode(call):
            description = f"the arguments of {call.tool} have their keys in another order"
            yield probe("key-order", call.tool, description, (*head, reordered, *tail), harmless=True)
    for one, other in pairwise(writes):
        swapped = list(steps)
        swapped[one], swapped[other] = steps[other], steps[one]
        field = ",".join(dict.fromkeys((steps[one].tool, steps[other].tool)))
        yield probe(SWAP, field, f"{_shown(steps[other])} comes before {_shown(steps[one])}", swapped)
    used = {call.tool for call in steps}
    borrowed = {
        call.tool: call
        for donor in other_cases
        if donor.reference
        for call in donor.reference.steps
        if call.tool not in used
    }
    for call in list(borrowed.values())[:MOST_BORROWED]:
        yield probe("extra-step", call.tool, f"{_shown(call)} is called too", (*steps, call))


def unordered(state: Json) -> Json:
    """`state` without what only shows the order of events: the order of lists, serial numbers and times."""
    if isinstance(state, list):
        return sorted(map(unordered, state), key=canonical)
    if isinstance(state, dict):
        return {key: unordered(value) for key, value in state.items() if not BOOKKEEPING.search(key)}
    return state


def _ends_of_each_tool(steps: Sequence[Call], indexes: Sequence[int]) -> list[int]:
    first = {steps[index].tool: index for index in reversed(indexes)}
    last = {steps[index].tool: index for index in indexes}
    return sorted({*first.values(), *last.values()})


def _peer(value: Json, roles: Sequence[Collection[Json]]) -> list[Json]:
    """Something else in the state that is of the same sort as `value`, if there is any."""
    alike = (each for role in roles if value in role for each in role)
    return list(islice((each for each in alike if each != value and type(each) is type(value)), 1))


def _is_name(argument: str | int, value: Json) -> bool:
    return isinstance(value, str) or (type(value) is int and bool(BOOKKEEPING.search(str(argument))))


def _shown(call: Call) -> str:
    return f"{call.tool}({', '.join(map(shown, call.args.values()))})"
