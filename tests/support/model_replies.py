"""A scripted reply in the wire format of each API. It shares no code with the readers that it is used to test."""

import base64
import json
import struct
import zlib
from dataclasses import dataclass


@dataclass(frozen=True)
class Counts:
    """`input` includes `cached` and `cache_writes`, and `output` includes `thinking`."""

    input: int
    output: int
    cached: int = 0
    cache_writes: int = 0
    thinking: int = 0


@dataclass(frozen=True)
class Answer:
    """A reply with everything decided. `calls` are (id, name, arguments), and `number` makes its other ids."""

    number: int
    model: str
    text: str
    calls: list
    counts: Counts
    cost: float | None


def pieces(text, size=8):
    return [text[start : start + size] for start in range(0, len(text), size)]


def event(data, name=None, newline="\n"):
    text = data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)
    return ((f"event: {name}{newline}" if name else "") + f"data: {text}{newline}{newline}").encode()


def _openai_usage(answer, sent, received):
    counts = answer.counts
    usage = {
        sent: counts.input,
        received: counts.output,
        "total_tokens": counts.input + counts.output,
        f"{sent}_details": {"cached_tokens": counts.cached, "cache_write_tokens": counts.cache_writes},
        f"{received}_details": {"reasoning_tokens": counts.thinking},
    }
    return usage | ({} if answer.cost is None else {"cost": answer.cost})


def chat(answer, request):
    calls = [
        {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        for call_id, name, arguments in answer.calls
    ]
    message = {"role": "assistant", "content": answer.text or None, "refusal": None}
    message |= {"tool_calls": calls} if calls else {}
    return {
        "id": f"chatcmpl-{answer.number}",
        "object": "chat.completion",
        "created": 1,
        "model": answer.model,
        "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}],
        "usage": _openai_usage(answer, "prompt_tokens", "completion_tokens"),
    }


def chat_stream(answer, request):
    whole = chat(answer, request)
    usage, [choice] = whole.pop("usage"), whole.pop("choices")
    head = whole | {"object": "chat.completion.chunk"}
    deltas = [{"role": "assistant", "content": ""}, *({"content": piece} for piece in pieces(answer.text))]
    for index, call in enumerate(choice["message"].get("tool_calls", ())):
        function = call["function"]
        deltas.append({"tool_calls": [call | {"index": index, "function": function | {"arguments": ""}}]})
        for piece in pieces(function["arguments"]):
            deltas.append({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    for delta in deltas:
        yield event(head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]})
    yield event(head | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]})
    if (request.get("stream_options") or {}).get("include_usage"):
        yield event(head | {"choices": [], "usage": usage})
    yield event("[DONE]")


def responses(answer, request):
    output = []
    if answer.text:
        part = {"type": "output_text", "text": answer.text, "annotations": [], "logprobs": []}
        output.append({"type": "message", "id": f"msg_{answer.number}", "role": "assistant", "content": [part]})
    for call_id, name, arguments in answer.calls:
        call = {"id": f"fc_{call_id}", "call_id": call_id, "name": name, "arguments": json.dumps(arguments)}
        output.append({"type": "function_call"} | call)
    return {
        "id": f"resp_{answer.number}",
        "object": "response",
        "created_at": 1,
        "status": "completed",
        "model": answer.model,
        "output": [item | {"status": "completed"} for item in output],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": _openai_usage(answer, "input_tokens", "output_tokens"),
    }


def _response_events(whole):
    yield "created", {"response": whole | {"status": "in_progress", "output": [], "usage": None}}
    for index, item in enumerate(whole["output"]):
        place = {"output_index": index, "item_id": item["id"]}
        empty = {"content": []} if item["type"] == "message" else {"arguments": ""}
        yield "output_item.added", {"output_index": index, "item": item | empty | {"status": "in_progress"}}
        if item["type"] == "message":
            [part] = item["content"]
            place |= {"content_index": 0}
            yield "content_part.added", place | {"part": part | {"text": ""}}
            for piece in pieces(part["text"]):
                yield "output_text.delta", place | {"delta": piece, "logprobs": []}
            yield "output_text.done", place | {"text": part["text"], "logprobs": []}
            yield "content_part.done", place | {"part": part}
        else:
            for piece in pieces(item["arguments"]):
                yield "function_call_arguments.delta", place | {"delta": piece}
            yield "function_call_arguments.done", place | {"name": item["name"], "arguments": item["arguments"]}
        yield "output_item.done", {"output_index": index, "item": item}
    yield "completed", {"response": whole}


def responses_stream(answer, request):
    for number, (kind, fields) in enumerate(_response_events(responses(answer, request))):
        yield event({"type": f"response.{kind}", "sequence_number": number} | fields, f"response.{kind}")


def anthropic(answer, request):
    counts = answer.counts
    content = [{"type": "text", "text": answer.text}] if answer.text else []
    for call_id, name, arguments in answer.calls:
        content.append({"type": "tool_use", "id": call_id, "name": name, "input": arguments})
    usage = {
        "input_tokens": counts.input - counts.cached - counts.cache_writes,
        "cache_read_input_tokens": counts.cached,
        "cache_creation_input_tokens": counts.cache_writes,
        "output_tokens": counts.output,
        "output_tokens_details": {"thinking_tokens": counts.thinking},
    }
    return {
        "id": f"msg_{answer.number}",
        "type": "message",
        "role": "assistant",
        "model": answer.model,
        "content": content,
        "stop_reason": "tool_use" if answer.calls else "end_turn",
        "stop_sequence": None,
        "usage": usage | ({} if answer.cost is None else {"cost": answer.cost}),
    }


def _anthropic_events(whole):
    usage = whole["usage"]
    first_usage = usage | {"output_tokens": 1, "output_tokens_details": None}
    yield "message_start", {"message": whole | {"content": [], "stop_reason": None, "usage": first_usage}}
    yield "ping", {}
    for index, block in enumerate(whole["content"]):
        if block["type"] == "text":
            empty, deltas = {"text": ""}, [{"type": "text_delta", "text": piece} for piece in pieces(block["text"])]
        else:
            written = pieces(json.dumps(block["input"])) if block["input"] else [""]
            empty, deltas = {"input": {}}, [{"type": "input_json_delta", "partial_json": piece} for piece in written]
        yield "content_block_start", {"index": index, "content_block": block | empty}
        for delta in deltas:
            yield "content_block_delta", {"index": index, "delta": delta}
        yield "content_block_stop", {"index": index}
    last_usage = {key: usage[key] for key in ("output_tokens", "output_tokens_details")}
    yield "message_delta", {"delta": {"stop_reason": whole["stop_reason"], "stop_sequence": None}, "usage": last_usage}
    yield "message_stop", {}


def anthropic_stream(answer, request):
    for kind, fields in _anthropic_events(anthropic(answer, request)):
        yield event({"type": kind} | fields, kind)


def gemini(answer, request):
    """Its tool calls have no ids, as with most of Google's models."""
    counts = answer.counts
    parts = [{"text": answer.text}] if answer.text else []
    parts += [{"functionCall": {"name": name, "args": arguments}} for _, name, arguments in answer.calls]
    usage = {
        "promptTokenCount": counts.input,
        "cachedContentTokenCount": counts.cached,
        "candidatesTokenCount": counts.output - counts.thinking,
        "thoughtsTokenCount": counts.thinking,
        "totalTokenCount": counts.input + counts.output,
    }
    return {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP", "index": 0}],
        "usageMetadata": {key: value for key, value in usage.items() if value},
        "modelVersion": answer.model,
        "responseId": f"response-{answer.number}",
    }


def gemini_stream(answer, request):
    whole = gemini(answer, request)
    [candidate] = whole["candidates"]
    calls = [part for part in candidate["content"]["parts"] if "functionCall" in part]
    head = {key: whole[key] for key in ("modelVersion", "responseId")}
    for piece in pieces(answer.text):
        content = {"role": "model", "parts": [{"text": piece}]}
        yield event(head | {"candidates": [{"content": content, "index": 0}]}, newline="\r\n")
    last = candidate | {"content": {"role": "model", "parts": calls or [{"text": ""}]}}
    yield event(whole | {"candidates": [last]}, newline="\r\n")


def vector(text):
    """The same four numbers for the same text."""
    return [byte / 256 for byte in zlib.crc32(text.encode()).to_bytes(4)]


def embeddings(answer, request):
    sent = answer.counts.input
    if "input" not in request:
        texts = [each["content"]["parts"][0]["text"] for each in request.get("requests", [request])]
        vectors = [{"values": vector(text)} for text in texts]
        found = {"embeddings": vectors} if "requests" in request else {"embedding": vectors[0]}
        return found | {"usageMetadata": {"promptTokenCount": sent}}
    texts = request["input"] if isinstance(request["input"], list) else [request["input"]]
    vectors = [vector(str(text)) for text in texts]
    if request.get("encoding_format") == "base64":
        vectors = [base64.b64encode(struct.pack("<4f", *each)).decode() for each in vectors]
    data = [{"object": "embedding", "index": index, "embedding": each} for index, each in enumerate(vectors)]
    usage = {"prompt_tokens": sent, "total_tokens": sent}
    return {"object": "list", "model": answer.model, "data": data, "usage": usage}


def error(api, status, message, code):
    if api == "anthropic":
        kind = code or {429: "rate_limit_error", 529: "overloaded_error"}.get(status, "api_error")
        return {"type": "error", "error": {"type": kind, "message": message}}
    if api == "gemini":
        kind = code or {429: "RESOURCE_EXHAUSTED", 503: "UNAVAILABLE"}.get(status, "UNKNOWN")
        return {"error": {"code": status, "message": message, "status": kind}}
    return {"error": {"message": message, "type": "error", "param": None, "code": code}}


WHOLE = {"chat": chat, "responses": responses, "anthropic": anthropic, "gemini": gemini, "embeddings": embeddings}
STREAMED = {"chat": chat_stream, "responses": responses_stream, "anthropic": anthropic_stream, "gemini": gemini_stream}
