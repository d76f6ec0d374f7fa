"""The samples of an Inspect log, as the rows of a replay."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..core.case import Case
from ..core.errors import Invalid, Problem, describe, import_extra
from ..core.text import one_line
from ..core.values import Json, plain
from ..suite.formats.limits import capped
from ..suite.rows.inputs import Inputs


def read_samples(path: Path, cases: Sequence[Case]) -> list[tuple[int, dict[str, Json]]]:
    """One row for each epoch of each sample, with 0 as its line. Inspect's scores are ignored. Raises `Invalid`."""
    path.stat()
    inspect = import_extra("inspect_ai.log", "inspect")
    try:
        # Events, which repeat the whole conversation for each call, are most of a log.
        log = inspect.read_eval_log(path, resolve_attachments=True, exclude_fields={"events"})
    except Exception as error:
        advice = "Check that `inspect log dump` reads it. A log from a newer Inspect needs that version."
        raise Invalid(Problem(f"Inspect cannot read it: {one_line(describe(error))}", str(path), 0, advice)) from None
    ids, inputs = {case.id for case in cases}, Inputs(cases)
    rows, problems = [], []
    for sample in log.samples or ():
        if sample.invalidation or _was_cancelled(sample):
            continue
        case_id = _case_id(sample, inputs)
        if case_id in ids:
            rows.append((0, plain({"case": case_id, **_row(sample, log.eval.model)})))
        else:
            message = f"no case has the id of sample {one_line(str(sample.id))!r}, and not exactly one has its input"
            problems.append(Problem(message, str(path), advice="Give the samples and the cases the same ids."))
    if problems:
        raise capped(problems)
    return rows


def _was_cancelled(sample: Any) -> bool:
    """Cancelling an evaluation marks the samples under way as errors, which says nothing about the agent."""
    return bool(sample.error and sample.error.message.startswith(("CancelledError(", "Cancelled(")))


def _case_id(sample: Any, inputs: Inputs) -> str | None:
    """The input counts for more than the id, because Inspect numbers samples that have none in the order it read."""
    if isinstance(sample.input, str):
        asked = [sample.input]
    else:
        asked = [message.text for message in sample.input if message.role == "user"]
    alike = inputs.ids(asked[-1]) if asked else []
    if not alike or str(sample.id) in alike:
        return str(sample.id)
    return alike[0] if len(alike) == 1 else None


def _executed_calls(sample: Any) -> list[Any]:
    """The tool calls that the model made and Inspect carried out. Those in the sample's input are only examples."""
    examples = set() if isinstance(sample.input, str) else {message.id for message in sample.input}
    refused = {
        message.tool_call_id
        for message in sample.messages
        if message.role == "tool" and message.error and message.error.type in ("parsing", "approval")
    }
    answered = {message.tool_call_id for message in sample.messages if message.role == "tool"} - refused
    own_messages = [each for each in sample.messages if each.role == "assistant" and each.id not in examples]
    calls = [call for message in own_messages for call in message.tool_calls or ()]
    return [call for call in calls if call.id in answered]


def _row(sample: Any, model: str) -> dict[str, Json]:
    row = {
        "trial": sample.epoch,
        "answer": sample.output.completion,
        "steps": [{"tool": call.function, "args": call.arguments} for call in _executed_calls(sample)],
        "error": sample.error and (sample.error.message or "the sample ended with an error"),
    }
    if used := sample.model_usage.get(model):
        cached = (used.input_tokens_cache_read or 0) + (used.input_tokens_cache_write or 0)
        row |= {"input_tokens": used.input_tokens + cached, "output_tokens": used.output_tokens}
        row |= {"cost": used.total_cost, "model": model}
    return row
