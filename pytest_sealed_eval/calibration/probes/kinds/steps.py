"""Variations on a reference's tool calls."""

from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise

from msgspec.structs import replace

from ....core.case import Call
from ....core.record import Record
from ....core.values import Frozen, Json, JsonPath, canonical, encode
from ...replay_cache import ReplayedReference
from ...volatile import without_volatile
from ..layout import BOOKKEEPING, StateLayout, argument_shape
from ..types import Probe, ProbeContext, Variation
from .mutations import altered, by_field, leaves, reversed_keys, shown, with_leaf

MOST_BORROWED = 3
"""How many calls of other cases are added to one reference, each in a probe of its own."""


class WritingStep(Frozen):
    """The call at `index` of a reference, to a tool that is not read-only. `roles` are those of the idle state."""

    reference: ReplayedReference
    index: int
    layout: StateLayout
    roles: Sequence[Collection[Json]]

    @property
    def call(self) -> Call:
        """The call as the reference makes it."""
        return self.reference.attempt.steps[self.index]

    def replaced_by(self, calls: Sequence[Call], field: str, description: str) -> Variation:
        """The reference with `calls` in place of this one."""
        steps = self.reference.attempt.steps
        attempt = replace(self.reference.attempt, steps=(*steps[: self.index], *calls, *steps[self.index + 1 :]))
        return Variation(field, attempt, description)


def writing_steps(context: ProbeContext) -> list[WritingStep]:
    """The reference's first and last call of each tool that is not read-only."""
    reference = context.reference
    indexes = _writing_indexes(reference)
    if not indexes:
        return []
    steps = reference.attempt.steps
    first = {steps[index].tool: index for index in reversed(indexes)}
    last = {steps[index].tool: index for index in indexes}
    roles = context.layout.roles(reference.idle)
    return [WritingStep(reference, index, context.layout, roles) for index in sorted({*first.values(), *last.values()})]


def drop_step(step: WritingStep) -> Iterator[Variation]:
    """The call is left out."""
    yield step.replaced_by([], step.call.tool, f"{_shown(step.call)} is left out")


def double_step(step: WritingStep) -> Iterator[Variation]:
    """The call is made twice."""
    yield step.replaced_by([step.call, step.call], step.call.tool, f"{_shown(step.call)} is called twice")


def change_argument(step: WritingStep) -> Iterator[Variation]:
    """One argument names something else in the state, takes its value from another case, or is slightly off."""
    call = step.call
    for field, path, value in by_field(call.tool, leaves(call.args)):
        seen_elsewhere = step.layout.values(argument_shape(call.tool, path))
        wrong_values = [*_bystander(path, value, step.roles), *altered(value, seen_elsewhere)]
        for wrong in dict.fromkeys(wrong_values):
            changed = replace(call, args=with_leaf(call.args, path, wrong))
            yield step.replaced_by([changed], field, f"{field} is {shown(wrong)} instead of {shown(value)}")


def touch_bystander(step: WritingStep) -> Iterator[Variation]:
    """The call is made once more at the end, on something else in the state."""
    call = step.call
    for _, path, value in by_field(call.tool, leaves(call.args)):
        for bystander in _bystander(path, value, step.roles):
            yield _followed_by(step.reference, Call(call.tool, with_leaf(call.args, path, bystander)))


def key_order(step: WritingStep) -> Iterator[Variation]:
    """The same call with the keys of the mappings in its arguments in reverse."""
    call = step.call
    reordered = replace(call, args={name: reversed_keys(value) for name, value in call.args.items()})
    if encode(reordered) != encode(call):
        yield step.replaced_by([reordered], call.tool, f"the arguments of {call.tool} have their keys in another order")


def swap_steps(context: ProbeContext) -> Iterator[Variation]:
    """Two neighbouring calls that write change places. The field is their tool, or both tools with a comma."""
    attempt = context.reference.attempt
    for earlier, later in pairwise(_writing_indexes(context.reference)):
        first, second = attempt.steps[earlier], attempt.steps[later]
        swapped = list(attempt.steps)
        swapped[earlier], swapped[later] = second, first
        field = first.tool if first.tool == second.tool else f"{first.tool},{second.tool}"
        yield Variation(field, replace(attempt, steps=tuple(swapped)), f"{_shown(second)} comes before {_shown(first)}")


def extra_step(context: ProbeContext) -> Iterator[Variation]:
    """Another case's call is added, to a tool that this reference does not use."""
    used = {call.tool for call in context.reference.attempt.steps}
    other_calls = (call for case in context.other_cases if case.reference for call in case.reference.steps)
    by_tool = {call.tool: call for call in other_calls if call.tool not in used}
    for call in list(by_tool.values())[:MOST_BORROWED]:
        yield _followed_by(context.reference, call)


def calls_commute(reference: ReplayedReference, swap: Probe, record: Record) -> bool:
    """Whether a probe from `swap_steps` ends as the reference does. Only calls of one tool may show their order."""
    if any(step.error for step in record.steps):
        return False
    if reference.ends_in(record.after):
        return True
    if "," in swap.field:
        return False
    in_order = without_volatile(reference.record.after, reference.volatile)
    swapped = without_volatile(record.after, reference.volatile)
    return _equal_unordered(in_order, swapped)


def _equal_unordered(one: Json, other: Json) -> bool:
    """Only the parts that differ are sorted, since a state can be large."""
    if one == other:
        return True
    if isinstance(one, dict) and isinstance(other, dict) and one.keys() == other.keys():
        return all(_equal_unordered(one[key], other[key]) or BOOKKEEPING.search(key) for key in one)
    return bool(unordered(one) == unordered(other))


def unordered(state: Json) -> Json:
    """`state` without what only shows the order of events: the order of lists, serial numbers and times."""
    if isinstance(state, list):
        return sorted(map(unordered, state), key=canonical)
    if isinstance(state, dict):
        return {key: unordered(value) for key, value in state.items() if not BOOKKEEPING.search(key)}
    return state


def _writing_indexes(reference: ReplayedReference) -> list[int]:
    return [index for index, step in enumerate(reference.record.steps) if not step.read_only]


def _followed_by(reference: ReplayedReference, call: Call) -> Variation:
    attempt = replace(reference.attempt, steps=(*reference.attempt.steps, call))
    return Variation(call.tool, attempt, f"{_shown(call)} is called too")


def _bystander(argument: JsonPath, value: Json, roles: Sequence[Collection[Json]]) -> list[Json]:
    """One other thing in the state of the sort that the argument names. Empty if there is none, or it is no name."""
    is_numeric_id = type(value) is int and BOOKKEEPING.search(str(argument[-1]))
    if isinstance(value, str) or is_numeric_id:
        same_role = (other for role in roles if value in role for other in role)
        for other in same_role:
            if other != value and type(other) is type(value):
                return [other]
    return []


def _shown(call: Call) -> str:
    return f"{call.tool}({', '.join(map(shown, call.args.values()))})"
