import json
import threading

import pytest

from pytest_sealed_eval.agents.external import http_stream
from pytest_sealed_eval.core.errors import NoAnswer, Unavailable, UsageError
from pytest_sealed_eval.core.record import Usage
from pytest_sealed_eval.workers.trials.agent_arguments import Trial
from support.agent_calls import call
from support.agent_service import service

CHAT = "choices.0.delta.content"
PARTS = "candidates.0.content.parts.0.text"
DONE = "data: [DONE]\n\n"


def event(document=None, name=None, **fields):
    return (f"event: {name}\n" if name else "") + f"data: {json.dumps(document or fields)}\n\n"


def chunk(text=None, finish=None):
    return event(choices=[{"delta": {"content": text}, "finish_reason": finish}])


def ask(folder, stream, events, ending="whole", trial=None, content_type="text/event-stream", **options):
    """`ending` is whole, dropped (within a chunked body), unmarked (closing is the only sign) or never."""
    finished = threading.Event()

    def behave(request):
        request.send_response(200)
        request.send_header("Content-Type", content_type)
        if ending != "unmarked":
            request.send_header("Transfer-Encoding", "chunked")
        request.end_headers()
        for data in map(str.encode, events):
            request.wfile.write(data if ending == "unmarked" else b"%x\r\n%s\r\n" % (len(data), data))
        if ending == "whole":
            request.wfile.write(b"0\r\n\r\n")
        if ending == "never":
            finished.wait()

    with service(behave) as server:
        try:
            return call(folder, {"url": server.url, **options} | ({"stream": stream} if stream else {}), trial=trial)
        finally:
            finished.set()


VERCEL = [
    event(type="start"),
    event(type="reasoning-delta", id="r", delta="Hmm."),
    event(type="text-delta", id="a", delta="Let me look."),
    event(type="tool-output-error", errorText="no such order"),
    event(type="text-delta", id="b", delta="4"),
    event(type="text-delta", id="b", delta="2"),
    event(type="finish"),
]
AG_UI = [
    event(type="RUN_STARTED"),
    event(type="TOOL_CALL_ARGS", delta='{"order": 17}'),
    event(type="STATE_DELTA", delta=[{"op": "add"}]),
    event(type="TEXT_MESSAGE_CONTENT", messageId="m", delta="42"),
    event(type="RUN_FINISHED"),
]
RESPONSES = [
    event(type="response.created", response={"status": "in_progress", "error": None}),
    event(type="response.reasoning_summary_text.delta", item_id="r", delta="Hmm."),
    event(type="response.output_text.delta", item_id="a", delta="Let me look."),
    event(type="response.function_call_arguments.delta", item_id="f", delta='{"order": 17}'),
    event(type="response.output_text.delta", item_id="b", delta="42"),
    event(type="response.output_text.done", item_id="b", text="42"),
    event(type="response.completed", response={"status": "completed", "error": None}),
]
ANTHROPIC = [
    event(type="message_start", message={"id": "a"}),
    event(type="content_block_delta", delta={"type": "thinking_delta", "thinking": "Hmm."}),
    event(type="content_block_delta", delta={"type": "text_delta", "text": "Let me look."}),
    event(type="content_block_delta", delta={"type": "input_json_delta", "partial_json": '{"order": 17}'}),
    event(type="message_stop"),
    event(type="message_start", message={"id": "b"}),
    event(type="ping"),
    event(type="content_block_delta", delta={"type": "text_delta", "text": "4"}),
    event(type="content_block_delta", delta={"type": "text_delta", "text": "2"}),
    event(type="message_stop"),
]
GEMINI = [
    event(candidates=[{"content": {"parts": [{"text": "Hmm.", "thought": True}, {"text": "4"}]}}]),
    event(candidates=[{"content": {"parts": [{"functionCall": {"name": "find"}}, {"text": "2"}]}}]),
    event(candidates=[{"content": {"parts": [{"text": ""}]}, "finishReason": "STOP"}]),
]
NAMED = [event(name="thought", text="Hmm."), event(name="token", text="4"), event(name="token", text="2")]


@pytest.mark.parametrize(
    ("stream", "events", "answer"),
    [
        (CHAT, [": ping\n\n", chunk(), chunk("4"), "retry: 5\n\n", chunk("2"), chunk(finish="stop")], "42"),
        (CHAT, [chunk("\ud83d"), chunk("\ude00"), DONE], "😀"),
        ("delta", VERCEL, "Let me look.\n\n42"),
        ("delta", AG_UI, "42"),
        ("delta", RESPONSES, "Let me look.\n\n42"),
        ("delta.text", ANTHROPIC, "Let me look.\n\n42"),
        (PARTS, GEMINI, "42"),
        ({"text": "text", "event": "token"}, NAMED, "42"),
        ("text", [event(type="tool", error="not found"), "data: ping\n\n", event(text="42")], "42"),
        ({"text": None, "end": "END"}, ["data: 1.50\r\n\r\n", "data:  a\ndata: b\n\n", "data: END\n\n"], "1.50 a\nb"),
        ({"text": "so_far", "join": False}, [event(so_far="4"), event(so_far="42")], "42"),
        ("result", [event(progress=1), event(result={"total": 42})], {"total": 42}),
    ],
)
def test_the_answer_is_the_text_of_the_events(tmp_path, stream, events, answer):
    assert ask(tmp_path, stream, events) == answer


@pytest.mark.parametrize("total", [[], [event(type="done", usage={"input_tokens": 13})]])
def test_usage_is_summed_over_the_replies_that_a_service_passes_on(tmp_path, total):
    trial, replies = Trial(0), (("a", 3), ("a", 4), ("b", 9))
    counts = [event(id=id, choices=[], usage={"input_tokens": tokens}) for id, tokens in replies]
    assert ask(tmp_path, CHAT, [chunk("ok"), *counts, *total, DONE], "never", trial) == "ok"
    assert trial._usage == Usage(input_tokens=13)


def test_so_it_is_if_the_service_gives_each_in_an_event_of_its_own(tmp_path):
    trial, used = Trial(0), event(type="usage", usage={"input_tokens": 5})
    events = [chunk("ok"), event(id="a", choices=[], model="m"), used, event(id="b", choices=[], model="m"), used, DONE]
    assert ask(tmp_path, CHAT, events, "never", trial, usage={"model": "model"}) == "ok"
    assert trial._usage == Usage(input_tokens=10, model="m")


def test_usage_comes_from_the_last_event_with_it_and_done_ends_an_open_stream(tmp_path):
    trial, paths = Trial(0), {"input_tokens": "usage.prompt_tokens", "model": "model"}
    counts = [event(choices=[], model="m", usage={"prompt_tokens": tokens}) for tokens in (3, 9)]
    assert ask(tmp_path, CHAT, [chunk("ok"), *counts, DONE], "never", trial, usage=paths) == "ok"
    assert trial._usage == Usage(input_tokens=9, model="m")


@pytest.mark.parametrize(
    ("stream", "events", "ending", "message"),
    [
        ("text", [event(text="4")], "dropped", "broke off"),
        ("text", [event(text="4")], "unmarked", "name its last event in `stream.end`"),
        ("text", [event(text="4"), 'data: {"text": "2"}\n'], "whole", "cut off within an event"),
        ({"text": "text", "end": "done"}, [event(text="4"), DONE], "whole", "cut off before done"),
        (CHAT, [chunk("4")], "whole", "cut off before its last event"),
        ("delta", VERCEL[:-1], "whole", "cut off"),
        ("delta", AG_UI[:-1], "whole", "cut off"),
        ("delta", RESPONSES[:-1], "whole", "cut off"),
        ("delta.text", ANTHROPIC[:-2], "whole", "cut off"),
        (PARTS, GEMINI[:-1], "whole", "cut off"),
        ("txet", [event(text="4")], "whole", "no event has text at `txet`"),
        ({"text": "text", "event": "tokens"}, NAMED, "whole", "Did you mean 'token'"),
    ],
)
def test_a_stream_without_a_whole_answer_fails_the_trial(tmp_path, stream, events, ending, message):
    with pytest.raises(NoAnswer, match=message):
        ask(tmp_path, stream, events, ending)


@pytest.mark.parametrize(
    ("error", "raised"),
    [
        (event(error={"type": "rate_limit_error"}), Unavailable),
        (event(name="error", type="error", error={"type": "overloaded_error"}), Unavailable),
        (event(type="RUN_ERROR", message="busy", code="503"), Unavailable),
        (event(name="error", code=429, message="insufficient_quota"), UsageError),
        (event(type="error", errorText="KeyError"), NoAnswer),
        (event(type="abort"), NoAnswer),
        (chunk(finish="error"), NoAnswer),
        ("event: error\ndata: it broke\n\n", NoAnswer),
    ],
)
def test_an_error_event_counts_as_the_status_that_it_names(tmp_path, error, raised):
    with pytest.raises(raised, match="reports an error"):
        ask(tmp_path, CHAT, [chunk("42"), error, DONE])


def test_the_size_limit_holds_for_the_answer_and_for_each_event(tmp_path, monkeypatch):
    monkeypatch.setattr(http_stream, "MAX_REPLY", 1000)
    assert ask(tmp_path, CHAT, [*[chunk("x")] * 100, DONE]) == "x" * 100
    for events in ([chunk("x" * 100)] * 11, ["data: " + "x" * 1001]):
        with pytest.raises(NoAnswer, match="longer than the limit"):
            ask(tmp_path, CHAT, events, "never")


def test_a_stream_that_the_agent_file_does_not_describe_says_what_to_write(tmp_path):
    with pytest.raises(UsageError, match=f"`stream: {CHAT}`"):
        ask(tmp_path, None, [chunk("42"), DONE])
    with pytest.raises(UsageError, match=r'`stream: PATH`.*One event was: {"text": "4"}'):
        ask(tmp_path, None, NAMED)
    with pytest.raises(UsageError, match=r"(?s)several kinds of event: .*thought.*event: NAME"):
        ask(tmp_path, "text", NAMED)


def test_a_reply_that_is_no_stream_of_events_is_read_as_any_other(tmp_path):
    assert ask(tmp_path, CHAT, ['{"answer": 42}'], content_type="application/json") == 42
    assert ask(tmp_path, None, ["bare ", "text"], answer=None) == "bare text"
