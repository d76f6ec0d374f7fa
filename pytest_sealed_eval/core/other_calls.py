"""Tool calls that a trial's steps lack, since they did not go to its world."""

from collections.abc import Iterator, Sequence

from .record import ModelCall, Record, Step
from .values import Json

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
    steps.others = [each for each in calls_beyond(record.steps, record.calls) if not _is_frameworks(each, record)]
    return steps


def _is_frameworks(call: Step, record: Record) -> bool:
    """Whether it hands over, or gives a reply. LangChain takes that through a tool with its class's name."""
    if call.tool.startswith("transfer_"):
        return call.tool == "transfer_to_agent" or (call.tool.startswith(FRAMEWORKS_OWN) and not call.args)
    replies = (record.answer, *(message.content for message in record.transcript if message.role == "assistant"))
    may_be_reply = call.tool[:1].isupper() and call.tool in record.calls[-1].tools
    is_reply = may_be_reply and any(_is_made_of(each, call.args) for each in replies if each)
    return is_reply or call.tool.startswith(FRAMEWORKS_OWN)


def _is_made_of(reply: Json, arguments: dict[str, Json]) -> bool:
    """A class may add fields that have a default, and rewrite a text, as by adding seconds to a time."""
    if not isinstance(reply, dict):
        return reply in arguments.values()
    if not arguments or not arguments.keys() <= reply.keys():
        return False
    pairs = [
        (sent, reply[name]) for name, sent in arguments.items() if isinstance(sent, str | int | float) and sent != ""
    ]
    if not all(_is_kept(sent, kept) for sent, kept in pairs if not isinstance(sent, str)):
        return False
    return not pairs or any(_is_kept(sent, kept) for sent, kept in pairs)


def _is_kept(sent: str | float, kept: Json) -> bool:
    if isinstance(sent, str):
        return str(kept).startswith(sent)
    try:
        return float(kept) == sent  # A decimal is kept as a text.
    except (TypeError, ValueError, OverflowError):
        return False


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
