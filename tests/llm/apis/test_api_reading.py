import json
import random
from types import SimpleNamespace

import httpx2
import pytest
from msgspec.structs import replace

from pytest_sealed_eval.core.record import Step
from pytest_sealed_eval.llm.apis.anthropic_messages import AnthropicMessagesApi
from pytest_sealed_eval.llm.apis.cost import cost_of
from pytest_sealed_eval.llm.apis.difference import first_difference
from pytest_sealed_eval.llm.apis.events import EventParser, ServerEvent
from pytest_sealed_eval.llm.apis.keys import request_key, sharing_limit
from pytest_sealed_eval.llm.apis.steps import steps_of
from pytest_sealed_eval.llm.apis.table import read_reply, read_request
from pytest_sealed_eval.llm.apis.types import ModelReply, RequestedTool, TokenCounts
from support.model_calls import URLS, history, key, reply, request, streamed_reply
from support.model_replies import STREAMED, WHOLE, Answer, Counts, event

ANSWER = Answer(
    1, "small-1", "Voilà 🙂 one moment", [("c1", "lookup", {"order": 17})], Counts(100, 30, 40, 10, 7), None
)
WITH_USAGE = {"stream_options": {"include_usage": True}}
MESSAGES = {"model": "small", "messages": []}
VERTEX = "/v1/projects/p/locations/l/publishers"
each_api = pytest.mark.parametrize("api", STREAMED)


@pytest.mark.parametrize(
    ("path", "body", "expected"),
    [
        ("/chat/completions/", MESSAGES | {"stream": True}, ("chat", "small", True)),
        ("/api/v1/chat/completions", {"messages": []}, ("chat", None, False)),
        ("/openai/deployments/mine/chat/completions?api-version=1", {"messages": []}, ("chat", "mine", False)),
        ("/openai/v1/responses", {"prompt": {"id": "p"}}, ("responses", None, False)),
        ("/v1/messages?beta=true", MESSAGES, ("anthropic", "small", False)),
        (
            f"{VERTEX}/anthropic/models/claude@1:streamRawPredict",
            {"anthropic_version": "v", "messages": [], "stream": True},
            ("anthropic", "claude@1", True),
        ),
        (f"{VERTEX}/google/models/g-2.5%3AstreamGenerateContent", {"contents": []}, ("gemini", "g-2.5", True)),
        ("/v1beta/models/e:embedContent", {"content": {"parts": [{}]}}, ("embeddings", "e", False)),
        (f"{VERTEX}/google/models/embedding:predict", {"instances": [{"a": 1}]}, ("embeddings", "embedding", False)),
        (f"{VERTEX}/google/models/imagen:predict", {"instances": [{"prompt": "a"}]}, None),
        (f"{VERTEX}/anthropic/models/count-tokens:rawPredict", MESSAGES, None),
        ("/v1/messages/count_tokens", MESSAGES, None),
        ("/v1/messages/batches", MESSAGES, None),
        ("/v1/responses/input_tokens", {"model": "small", "input": "a"}, None),
        ("/v1/chat/completions/chatcmpl-1", MESSAGES, None),
        ("/v1beta/models/g:countTokens", {"contents": []}, None),
        ("/v1beta/models/g:batchGenerateContent", {"contents": []}, None),
        ("/v1/threads/t/messages", {"role": "user", "content": "a"}, None),
        ("/sms/messages", {"messages": [{"to": "1"}]}, None),
        ("/surveys/1/responses", {"input": "yes"}, None),
        ("/search?next=/v1/messages", MESSAGES, None),
    ],
)
def test_what_is_a_model_call(path, body, expected):
    url, data = f"https://models.test{path}", json.dumps(body).encode()
    found = read_request("POST", url, data)
    assert (found and (found.api, found.model, found.streams)) == expected
    assert read_request("GET", url, data) is None


@each_api
def test_a_stream_reads_as_the_whole_reply_and_is_incomplete_wherever_it_is_cut(api):
    asked, data = request(api), b"".join(STREAMED[api](ANSWER, WITH_USAGE))
    assert read_reply(asked, 200, data) == reply(api, WHOLE[api](ANSWER, {}))
    assert read_reply(asked, 200, data).complete
    last_needed = len(data) - data.endswith(b"\r\n")
    ends = [end for end in range(last_needed) if end % 29 == 0 or b"\n" in data[max(end - 1, 0) : end + 1]]
    for end in ends:
        cut = read_reply(asked, 200, data[:end])
        assert cut is None or (not cut.complete and ANSWER.text.startswith(cut.text) and cut.tokens.output != 1)


@each_api
@pytest.mark.parametrize("damage", [event({"type": "error", "error": {"message": "overloaded"}}), event('{"half')])
def test_a_stream_with_an_error_or_an_unreadable_event_is_incomplete(api, damage):
    *events, last = STREAMED[api](ANSWER, WITH_USAGE)
    assert not read_reply(request(api), 200, b"".join([*events, damage, last])).complete


def test_what_ends_a_reply():
    def chat(ending):
        return reply("chat", {"choices": [{"message": {"content": "a\ud83d"}, "finish_reason": ending}]})

    assert [chat(ending).complete for ending in ("length", "error", "network_error")] == [True, False, False]
    states = ("incomplete", "queued", "failed")
    assert [reply("responses", {"output": [], "status": each}).complete for each in states] == [True, False, False]
    assert reply("gemini", {"promptFeedback": {"blockReason": "SAFETY"}}).complete
    assert reply("gemini", [WHOLE["gemini"](ANSWER, {})]).text == ANSWER.text
    assert [reply(api, {"error": {"message": "down"}}) for api in URLS] == [None] * 5
    assert read_reply(request("chat"), 200, b"".join(STREAMED["chat"](ANSWER, {}))).tokens == TokenCounts()


def test_tokens_that_are_only_in_a_total():
    def tokens(**usage):
        return reply("chat", {"choices": [{"message": {"content": "a"}}], "usage": usage}).tokens

    assert tokens(prompt_tokens=10, completion_tokens=5, total_tokens=40) == TokenCounts(10, 30, 40, thinking=25)
    assert tokens(total_tokens=40) == TokenCounts(total=40)
    assert tokens(prompt_tokens=True, completion_tokens=-1) == TokenCounts()


@pytest.mark.parametrize(
    "pieces",
    [
        [(0, "a", "f", "{"), (1, "b", "g", "{}"), (0, None, None, "}")],
        [(0, "a", "f", "{}"), (0, "b", "g", "{}")],
        [(None, "a", "f", "{"), (None, "a", "f", "}"), (None, "b", "g", "")],
        [(None, None, "f", {}), (None, None, "g", "{}")],
    ],
    ids=["interleaved", "one index", "repeated head", "bare"],
)
def test_streamed_calls_as_compatible_servers_send_them(pieces):
    calls = [{"index": at, "id": id, "function": {"name": name, "arguments": text}} for at, id, name, text in pieces]
    read = streamed_reply("chat", *({"choices": [{"delta": {"tool_calls": [call]}}]} for call in calls))
    assert [(call.name, call.arguments) for call in read.tool_calls] == [("f", {}), ("g", {})]


def test_any_split_of_a_stream_gives_the_events_that_httpx2_finds():
    generator = random.Random(0)
    lines = ["data: é🙂\u2028", "data:a: b", "data:  c", "event: e\ndata", ": note", "other", "", ""]
    for _ in range(200):
        text = "".join(f"{line}\n" for line in [*generator.choices(lines, k=10), ""])
        data = text.replace("\n", generator.choice(["\n", "\r", "\r\n"])).encode()
        headers, asked = {"content-type": "text/event-stream"}, httpx2.Request("GET", URLS["chat"])
        source = httpx2.EventSource(httpx2.Response(200, headers=headers, content=data, request=asked))
        data = generator.choice([b"", b"\xef\xbb\xbf"]) + data
        cuts = sorted(generator.choices(range(len(data)), k=generator.randrange(40)))
        parser = EventParser()
        events = [
            each for span in zip([0, *cuts], [*cuts, None], strict=True) for each in parser.feed(data[slice(*span)])
        ]
        assert events + parser.feed(b"", final=True) == [ServerEvent(each.data, each.event) for each in source]


def damaged(value, generator):
    if generator.random() < 0.06:
        return generator.choice([None, True, -1, 10**30, 1.5, "", "text", [], [None, {}], {}, {"type": []}])
    if isinstance(value, dict):
        return {name: damaged(each, generator) for name, each in value.items() if generator.random() > 0.03}
    return [damaged(each, generator) for each in value] if isinstance(value, list) else value


@pytest.mark.parametrize("api", URLS)
def test_garbage_never_raises(api):
    generator = random.Random(api)
    fields = history(api, ("pyd_ai_" + "0" * 32, "f", {"a": 1}, "ok")) if api in STREAMED else {}
    sound = request(api, tools=[{"type": "shell"}], **fields)
    stream = STREAMED[api](ANSWER, WITH_USAGE) if api in STREAMED else ()
    events = [json.loads(each.partition(b"data: ")[2]) for each in stream if b"[DONE]" not in each]
    for data in (b"", b"\xff\xfe", b"[" * 5000, b"null", b"<html>", b'{"a":NaN}', b'{"a":"\xff"}', b"data: 1e999\n\n"):
        assert (read_request("POST", sound.url, data), read_reply(sound, 200, data)) == (None, None)
    assert read_request("POST", "http://[/v1/messages", b"{}") is None
    for _ in range(150):
        asked = read_request("POST", sound.url, json.dumps(damaged(sound.body, generator)).encode()) or sound
        whole = reply(api, damaged(WHOLE[api](ANSWER, sound.body), generator))
        streamed = streamed_reply(api, *(damaged(each, generator) for each in events))
        steps = steps_of([(sound, whole), (asked, streamed), (asked, None)])
        assert all(isinstance(step.tool, str) and isinstance(step.args, dict) for step in steps)
        sharing_limit(asked)
        assert "\n" not in (first_difference(request_key(asked, ()), key(api)) or "")


def asks(*calls, complete=True):
    return ModelReply(
        complete, tool_calls=tuple(RequestedTool(name, arguments, id) for id, name, arguments, _ in calls)
    )


@each_api
@pytest.mark.parametrize("ids", ["distinct", "repeated", "none", "made in the client"])
@pytest.mark.parametrize("window", [9, 1], ids=["whole history", "trimmed history"])
def test_each_call_is_one_step_with_its_own_result(api, ids, window):
    def call(number, result, by_server):
        made = None if by_server else f"client_{number}"
        return {"distinct": f"c{number}", "repeated": "c", "none": None}.get(ids, made), "poll", {"job": 1}, result

    results = ["example", "waiting", "busy", "done"]
    sent = [call(number, result, False) for number, result in enumerate(results)]
    requests = [request(api, **history(api, *sent[:end][-window:])) for end in range(1, 5)]
    replies = [*(asks(call(number, None, True)) for number in (1, 2, 3)), asks()]
    assert steps_of(zip(requests, replies, strict=True)) == tuple(
        Step("poll", {"job": 1}, each) for each in results[1:]
    )


def test_steps_of_calls_that_were_dropped_cut_or_failed():
    call = (None, "f", {"a": 1}, "ok")
    first, second = request("gemini"), request("gemini", **history("gemini", call))
    done = [(second, asks()), (second, asks())]
    assert steps_of([(first, asks(call)), (first, asks(call)), *done]) == (
        Step("f", {"a": 1}),
        Step("f", {"a": 1}, "ok"),
    )
    assert steps_of([(first, asks(call, complete=False)), (first, asks(call)), *done]) == (Step("f", {"a": 1}, "ok"),)
    failed = request("gemini", **history("gemini", (None, "f", "{bad", {"error": "no"})))
    assert steps_of([(first, asks((None, "f", "{bad", None))), (failed, None)]) == (
        Step("f", {"input": "{bad"}, error="no"),
    )


def test_steps_of_conversations_that_run_side_by_side():
    one, other = (None, "f", {"a": 1}, "one"), (None, "f", {"a": 2}, "other")
    calls = [(request("gemini"), asks(one)), (request("gemini"), asks(other))]
    calls += [(request("gemini", **history("gemini", call)), asks()) for call in (one, other)]
    assert [step.result for step in steps_of(calls)] == ["one", "other"]


def test_cost():
    used = ModelReply(True, "gpt-4o-2024-08-06", tokens=TokenCounts(1000, 100, cached=400))
    prices, local = SimpleNamespace(input=2, output=10, cached_input=1), "http://127.0.0.1/v1/chat/completions"
    assert cost_of(used, local, None, prices) == pytest.approx(0.0026)
    assert cost_of(used, "https://api.openai.com/v1", None) == cost_of(used, local, None) == pytest.approx(0.003)
    claude = ModelReply(True, tokens=TokenCounts(3000, 0, cache_writes=2000, hour_cache_writes=1000))
    assert cost_of(claude, "https://api.anthropic.com/v1", "claude-sonnet-4-5") == pytest.approx(
        0.003 + 0.00375 + 0.006
    )
    for model in ("mine", "mistral-7b", "gpt-oss-20b"):
        assert cost_of(replace(used, model=model), local, "gpt-4o") is None
    assert cost_of(replace(used, tokens=TokenCounts(total=5)), local, None, prices) is None
    assert cost_of(replace(used, tokens=TokenCounts(1, 1, cached=5)), local, None) is None
    for usage, expected in [
        ({"cost": 0}, 0),
        ({"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 1}}, 1.25),
        ({"cost": {"total_cost": 0.5}}, 0.5),
        ({"cost_in_usd_ticks": 10**9}, 0.1),
    ]:
        reported = reply("chat", {"choices": [{"message": {"content": "a"}}], "usage": usage})
        assert cost_of(reported, local, "gpt-4o", prices) == expected


@pytest.mark.parametrize(
    ("more", "times_the_tokens", "times_the_cost"),
    [
        ({"speed": "standard"}, 1, 1),
        ({"speed": "fast"}, 1, 2),
        ({"iterations": [{"type": "message", "input_tokens": 1000, "output_tokens": 100}]}, 1, 1),
        ({"iterations": [{"type": "compaction", "input_tokens": 2000, "output_tokens": 200}]}, 3, 3),
    ],
)
def test_anthropics_fast_mode_and_compaction_count(more, times_the_tokens, times_the_cost):
    message = {"type": "message", "model": "claude-opus-4-8", "stop_reason": "end_turn", "content": []}
    usage = {"input_tokens": 1000, "output_tokens": 100}
    plain, other = (AnthropicMessagesApi().read(message | {"usage": each}) for each in (usage, usage | more))
    plain_cost, cost = (cost_of(each, "https://api.anthropic.com/v1/messages", None) for each in (plain, other))
    assert (other.tokens.total, cost) == (1100 * times_the_tokens, pytest.approx(plain_cost * times_the_cost))
