"""Tool calls that a trial's steps lack, since they did not go to its world."""

from collections.abc import Collection, Iterator, Sequence

from .record import ModelCall, Record, Step

FRAMEWORKS_OWN = ("final_result", "final_answer", "transfer_to_", "transfer_back_to_", "tool_search")
"""How the names start by which frameworks take a structured answer, hand over to another agent or find tools."""


class TrialSteps(tuple[Step, ...]):
    """A trial's steps, which also know of its calls of other tools."""

    others: Sequence[Step] = ()


def steps_with_others(record: Record) -> Sequence[Step]:
    """The record's steps, from which `all_calls` can tell the rest."""
    if not record.calls:
        return record.steps
    steps = TrialSteps(record.steps)
    last_asked = record.calls[-1].tools
    steps.others = [each for each in calls_beyond(record.steps, record.calls) if not _is_frameworks(each, last_asked)]
    return steps


def _is_frameworks(call: Step, last_asked: Collection[str]) -> bool:
    """A handover has no arguments. LangChain takes an answer through a tool with its class's name."""
    if call.tool.startswith("transfer_"):
        return call.tool.startswith(FRAMEWORKS_OWN) and not call.args
    return call.tool.startswith(FRAMEWORKS_OWN) or (call.tool[:1].isupper() and call.tool in last_asked)


def all_calls(steps: Sequence[Step]) -> list[Step]:
    """The steps and, if they are a whole trial's, its calls of other tools, which may have run for real."""
    return [*steps, *(steps.others if isinstance(steps, TrialSteps) else ())]


def calls_beyond(steps: Sequence[Step], model_calls: Sequence[ModelCall]) -> Iterator[Step]:
    """The calls in models' replies that are no steps.

    Where a tool leads to the world, the agent has itself held back or changed a call that did not arrive.
    """
    made, reached = [(step.tool, step.args) for step in steps], {step.tool for step in steps}
    for call in model_calls:
        asked = call.asked or map(Step, call.tools)
        missing = [step for step in asked if step.tool in set(call.unlisted) - reached or not call.is_finished]
        yield from (step for step in (*call.hosted, *missing) if (step.tool, step.args) not in made)
