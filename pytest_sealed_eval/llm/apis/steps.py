"""A trial's steps, from its model calls: what the model asked for, and what the agent then told it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile

from msgspec.structs import replace

from ...core.record import Step
from ...core.values import as_text
from .defaults import schema_of, with_defaults, without_defaults
from .table import APIS
from .types import JsonObject, ModelReply, ModelRequest, RequestedTool, SentResult


@dataclass
class _TrackedCall:
    call: RequestedTool
    is_certain: bool
    """It counts even with no result."""
    schema: JsonObject
    older_results: list[SentResult]
    """Results that look like this call's, but are known to be of others."""
    result: SentResult | None = None


def _tool_results(request: ModelRequest) -> list[SentResult]:
    """Every tool result in a request, old ones too, with the name and arguments of its call if that is there."""
    unanswered: list[RequestedTool] = []
    results: list[SentResult] = []
    follows_result = False
    for entry in APIS[request.api].tool_history(request.body):
        if isinstance(entry, RequestedTool):
            # Calls of the latest turn go first: an older one without an id may have been left unanswered.
            if follows_result:
                unanswered = [call for call in unanswered if call.id]
            unanswered.append(entry)
        elif call := next((call for call in unanswered if _answers(entry, call)), None):
            unanswered.remove(call)
            results.append(replace(entry, name=call.name, arguments=call.arguments))
        else:
            results.append(entry)
        follows_result = isinstance(entry, SentResult)
    return results


def steps_of(calls: Iterable[tuple[ModelRequest, ModelReply | None]]) -> tuple[Step, ...]:
    """One step for each tool call that a model asked for, given a trial's model calls in the order they were sent.

    A call whose result was never sent back has neither result nor error, and is left out if its reply was cut, unless
    the provider runs it. Calls that only stand in a prompt, such as examples, are no steps.
    """
    tracked: list[_TrackedCall] = []
    waiting: list[_TrackedCall] = []
    for request, reply in calls:
        results = _tool_results(request)
        _assign(results, waiting)
        waiting = [each for each in waiting if each.result is None]
        if reply is None:
            continue
        # A hosted call that had to be approved shows again when it is run.
        begun = [each.call for each in tracked if each.call.hosted and each.call.id and each.result is None]
        asked = [
            _TrackedCall(
                call,
                reply.is_finished or call.hosted,
                schema_of(request.body, call.name),
                [each for each in results if _answers(each, call)],
            )
            for call in reply.tool_calls
            if call not in begun
        ]
        tracked += asked
        _assign_hosted(reply.hosted_results, [*asked, *tracked])
        # When a request was sent twice, the agent acted on the later reply.
        waiting = [each for each in asked if not each.call.hosted] + waiting
    return tuple(_step(each) for each in tracked if each.result or each.is_certain)


def asked_steps(request: ModelRequest, reply: ModelReply) -> tuple[Step, ...]:
    """The calls that one reply asks the agent to make, even if it was cut."""
    calls = (call for call in reply.tool_calls if not call.hosted)
    return tuple(_step(_TrackedCall(call, True, schema_of(request.body, call.name), [])) for call in calls)


def _assign_hosted(results: Sequence[SentResult], tracked: Sequence[_TrackedCall]) -> None:
    for result in results:
        for each in tracked:
            if each.call.hosted and not each.result and each.call.id == result.id and _answers(result, each.call):
                each.result = result
                break


def _assign(results: Sequence[SentResult], waiting: Sequence[_TrackedCall]) -> None:
    """Give each call the first result that is new. Ids cannot say which: some servers repeat them, or give none."""
    taken: set[int] = set()
    for tracked in waiting:
        alike = {index: result for index, result in enumerate(results) if _answers(result, tracked.call)}
        pairs = zip(alike.values(), tracked.older_results, strict=False)
        repeated = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
        if new := [index for index in list(alike)[repeated:] if index not in taken]:
            taken.add(new[0])
            tracked.result = results[new[0]]
        elif alike:
            tracked.older_results = list(alike.values())


def _answers(result: SentResult, call: RequestedTool) -> bool:
    if result.id and call.id:
        return result.id == call.id and result.name in (None, call.name)
    return result.name in (None, call.name) and result.arguments in (None, call.arguments)


def _step(tracked: _TrackedCall) -> Step:
    arguments, result = tracked.call.named_arguments, tracked.result
    filled = with_defaults(arguments, tracked.schema)
    received = {name: value for name, value in filled.items() if name not in arguments or value != arguments[name]}
    least = {
        name: value for name, value in without_defaults(arguments, tracked.schema).items() if value != filled[name]
    }
    step = Step(tracked.call.name, arguments, received=received, received_without_defaults=least)
    if result is None:
        return step
    return replace(step, error=as_text(result.content)) if result.is_error else replace(step, result=result.content)
