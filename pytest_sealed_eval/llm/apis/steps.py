"""A trial's steps, from its model calls: what the model asked for, and what the agent then told it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile

from msgspec.structs import replace

from ...core.record import Step
from ...core.values import as_text
from .table import APIS
from .types import ModelReply, ModelRequest, RequestedTool, SentResult


@dataclass
class _TrackedCall:
    call: RequestedTool
    from_complete_reply: bool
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

    A call whose result was never sent back has neither result nor error, and is left out if its reply was cut. Calls
    that only stand in a prompt, such as examples, are no steps. Arguments that are no JSON object stand under `input`.
    """
    tracked: list[_TrackedCall] = []
    waiting: list[_TrackedCall] = []
    for request, reply in calls:
        results = _tool_results(request)
        _assign(results, waiting)
        asked = [
            _TrackedCall(call, bool(reply and reply.complete), [each for each in results if _answers(each, call)])
            for call in (reply.tool_calls if reply else ())
        ]
        tracked += asked
        # When a request was sent twice, the agent acted on the later reply.
        waiting = asked + [each for each in waiting if each.result is None]
    return tuple(_step(each.call, each.result) for each in tracked if each.result or each.from_complete_reply)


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


def _step(call: RequestedTool, result: SentResult | None) -> Step:
    arguments = call.arguments if isinstance(call.arguments, dict) else {"input": call.arguments}
    if result is None:
        return Step(call.name, arguments)
    if result.is_error:
        return Step(call.name, arguments, error=as_text(result.content))
    return Step(call.name, arguments, result.content)
