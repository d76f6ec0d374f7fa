"""Real clients and SDKs whose calls go through the handler, against a server on loopback."""

import asyncio
import gzip
import json
import socket
import threading
import time
from itertools import pairwise
from types import SimpleNamespace

import httpx2
import pytest
from msgspec.structs import replace

from pytest_sealed_eval.core.record import Usage
from pytest_sealed_eval.core.values import encode
from pytest_sealed_eval.llm.calls.clients import patch_clients
from pytest_sealed_eval.llm.calls.log import CURRENT_LOG, CallLog, calls_of, usage_of
from pytest_sealed_eval.llm.calls.pacing import Pacer
from pytest_sealed_eval.llm.calls.relay import Relay
from pytest_sealed_eval.llm.calls.types import CallSettings, Prices, Recalled
from support.model_replies import Counts
from support.model_server import Fails, Says, Sends, serving_models

MESSAGES = [{"role": "user", "content": "Hi."}]
QUESTION = {"model": "small", "messages": MESSAGES}
STREAMED = QUESTION | {"stream": True, "stream_options": {"include_usage": True}}
HELLO = Says("Hello there.", counts=Counts(100, 10))
COMPLETION = {
    "choices": [{"message": {"role": "assistant", "content": "Hello there."}, "finish_reason": "stop"}],
    "usage": {"prompt_tokens": 100, "completion_tokens": 10},
}


@pytest.fixture
def log(monkeypatch, tmp_path):
    """The log of all calls that the test makes."""
    for client in (httpx2.Client, httpx2.AsyncClient):
        monkeypatch.setattr(client, "send", client.send)
    patch_clients(httpx2, lambda: CURRENT_LOG.get(None))
    log = CallLog(CallSettings(str(tmp_path), patience=30), Prices(2, 10), keeps_steps=True)
    with calls_of(log):
        yield log


@pytest.fixture
def server(monkeypatch):
    with serving_models(lambda conversation: HELLO) as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        server.chat = f"{server.url}/chat/completions"
        yield server


@pytest.fixture
def client(server):
    with httpx2.Client(verify=False) as client:
        yield client


def in_turn(*replies):
    """The last one is repeated."""
    rest = iter(replies)
    return lambda conversation: next(rest, replies[-1])


def summed(log):
    usage = usage_of(log.calls)
    return usage.input_tokens, usage.output_tokens, usage.cost


@pytest.mark.extended
def test_the_three_sdks_are_seen_whole_and_streamed(log, server):
    import anthropic
    import openai
    from google import genai

    with openai.OpenAI() as sdk:
        said = [sdk.chat.completions.create(**QUESTION).choices[0].message.content]
        chunks = sdk.chat.completions.create(**STREAMED)
        said.append("".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices))
        said.append(sdk.responses.create(model="small", input="Hi.").output_text)
        events = sdk.responses.create(model="small", input="Hi.", stream=True)
        said.append("".join(event.delta for event in events if event.type == "response.output_text.delta"))
    with anthropic.Anthropic() as sdk:
        said.append(sdk.messages.create(**QUESTION, max_tokens=9).content[0].text)
        with sdk.messages.stream(**QUESTION, max_tokens=9) as stream:
            said.append("".join(stream.text_stream))
    with genai.Client() as sdk:
        said.append(sdk.models.generate_content(model="small", contents="Hi.").text)
        said.append(
            "".join(each.text or "" for each in sdk.models.generate_content_stream(model="small", contents="Hi."))
        )

    assert said == [call.text for call in log.calls] == ["Hello there."] * 8
    assert [call.api for call in log.calls[::2]] == ["chat", "responses", "anthropic", "gemini"]
    assert [call.error for call in log.calls] == [None] * 8
    assert summed(log) == (800, 80, pytest.approx(8 * 0.0003))


def test_compressed_and_redirected_replies_are_read_and_arrive_as_they_were_sent(log, server, client):
    packed = gzip.compress(json.dumps(COMPLETION).encode())
    moved = Sends(b"", 307, {"location": "/v2/chat/completions"})
    server.script = in_turn(moved, Sends(packed, headers={"content-encoding": "gzip"}))
    response = client.post(server.chat, json=QUESTION, follow_redirects=True)
    assert (response.json(), response.url.path, len(response.history)) == (COMPLETION, "/v2/chat/completions", 1)
    assert response.elapsed.total_seconds() > 0
    with client.stream("POST", server.chat, json=QUESTION) as response:
        assert b"".join(response.iter_raw()) == packed
    assert summed(log)[:2] == (200, 20)


def test_a_redirect_that_the_client_follows_itself_consumes_nothing(log, server, client):
    server.script = in_turn(Sends(b"", 307, {"location": "/v2/chat/completions"}), HELLO)
    client.send(client.post(server.chat, json=QUESTION).next_request)
    assert summed(log)[:2] == (100, 10)


@pytest.mark.parametrize(
    ("extra", "prices", "cost"),
    [
        ({"prompt_tokens_details": {"cached_tokens": 50}}, Prices(2, 10, 0), 0.0002),
        ({}, None, None),
        (None, Prices(2, 10), None),
    ],
)
def test_cost_is_known_only_with_prices_and_tokens(log, server, client, extra, prices, cost):
    usage = None if extra is None else COMPLETION["usage"] | extra
    server.script = in_turn(Sends(json.dumps(COMPLETION | {"model": "small-0613", "usage": usage}).encode()))
    log.prices = prices
    client.post(server.chat, json=QUESTION)
    assert usage_of(log.calls) == Usage(usage and 100, usage and 10, cost, "small-0613")


def test_what_cannot_be_read_passes_untouched(log, server, client):
    assert client.post(f"{server.url}/orders", json=QUESTION).status_code == 404
    data = json.dumps(QUESTION).encode()
    assert client.post(server.chat, content=iter([data]), headers={"content-length": str(len(data))}).is_success
    assert log.calls == []
    server.script = in_turn(Sends(b"\xff<html>"), HELLO)
    assert client.post(server.chat, json=QUESTION).content == b"\xff<html>"
    client.post(server.chat, json=QUESTION)
    assert [call.error for call in log.calls] == ["got a reply that could not be read", None]
    assert usage_of(log.calls) == Usage(model="small")


def test_a_stream_passes_as_it_comes_and_may_be_abandoned(log, server, client):
    go_on = threading.Event()
    server.script = in_turn(Says("Hello there.", before_event=lambda number: number and go_on.wait(30)))
    with client.stream("POST", server.chat, json=STREAMED) as response:
        assert next(response.iter_lines()).startswith("data:")
    never_closed = client.send(client.build_request("POST", server.chat, json=STREAMED), stream=True)
    log.close()
    go_on.set()
    assert b"[DONE]" in never_closed.read()
    assert [(call.error, call.cost) for call in log.calls] == [("was not finished", None)] * 2
    assert log.outage is None


def test_a_stream_that_the_provider_breaks_off_is_an_outage(log, server, client):
    server.script = in_turn(Says("Hello there.", cut_after=2))
    with pytest.raises(httpx2.RemoteProtocolError):
        client.post(server.chat, json=STREAMED)
    assert "no connection to small" in str(log.outage)
    assert len(server.requests) == 1


def test_a_cancelled_call_ends_at_once_and_is_an_outage_only_if_it_was_waiting(log, server):
    server.script = in_turn(None, Fails(429, headers={"retry-after": "100"}))

    outages = []

    async def cancel_two():
        async with httpx2.AsyncClient(verify=False) as client:
            for has_begun in (
                lambda: server.requests,
                lambda: log.calls[1:] and time.perf_counter() - log.clock() > 0.3,
            ):
                task = asyncio.create_task(client.post(server.chat, json=QUESTION))
                while not has_begun():
                    await asyncio.sleep(0.005)
                task.cancel()
                with pytest.raises(asyncio.CancelledError):
                    await task
                outages.append(log.outage and str(log.outage))

    asyncio.run(cancel_two())
    assert [call.error for call in log.calls] == ["was not finished"] * 2
    assert outages == [None, "the agent cancelled a model call that had to wait"]


def test_an_outage_is_waited_out_off_the_clock_and_the_agents_own_failure_is_not(log, server, client):
    overloaded = Sends(json.dumps({"error": {"code": 502, "message": "Upstream"}}).encode())
    too_long = Fails(400, "over the maximum context length")
    server.script = in_turn(Fails(429, headers={"retry-after-ms": "300"}), overloaded, HELLO, too_long)
    began, on_its_clock = time.perf_counter(), log.clock()
    assert client.post(server.chat, json=QUESTION).json()["choices"]
    assert (time.perf_counter() - began) - (log.clock() - on_its_clock) > 0.25
    assert client.post(server.chat, json=QUESTION).status_code == 400
    assert [(call.retries, call.error) for call in log.calls] == [(2, None), (0, "got HTTP 400")]
    assert summed(log) == (100, 10, pytest.approx(0.0003))


def test_once_a_call_is_given_up_the_sdks_own_retries_send_nothing(log, server):
    import openai

    log.settings = CallSettings(log.settings.folder, patience=0.05)
    server.script = in_turn(Fails(503, "down, for the key dummy-key"))
    with openai.OpenAI(max_retries=5) as sdk:
        for _ in range(2):
            with pytest.raises(openai.InternalServerError):
                sdk.chat.completions.create(**QUESTION)
    assert len(server.requests) == 2
    assert [call.retries for call in log.calls] == [1, 0]
    assert str(log.outage) == "small answered with HTTP 503: down, for the key [key]"


def test_a_key_in_the_address_is_kept_nowhere(log, client):
    log.settings = CallSettings(log.settings.folder, patience=0)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = (
            f"http://me:made-up@127.0.0.1:{unused.getsockname()[1]}/v1beta/models/small:generateContent?key=made-up"
        )
        assert client.post(address, json={"contents": []}).status_code == 503
    assert "no connection to small at 127.0.0.1" in str(log.outage)
    assert "made-up" not in f"{log.outage} {encode(log.calls)}"


def test_the_pause_and_the_rate_hold_for_all_who_share_a_folder(tmp_path):
    settings = CallSettings(str(tmp_path), patience=30, rate=1)
    one, other, other_model = (Pacer(settings, "host", model) for model in ("small", "small", "large"))
    one.note_outage(time.monotonic(), retry_after=100)
    other.note_answer()
    assert other.seconds_paused() > 50
    assert other_model.seconds_paused() == 0
    turns = [pacer.take_turn() for pacer in (one, other, other_model)]
    assert [later - earlier for earlier, later in pairwise(turns)] == pytest.approx([60, 60], abs=5)


def test_a_kept_reply_answers_in_place_of_the_provider(log, server, client):
    kept = []

    def reserve(request, headers):
        recalled = Recalled(kept[0].stored if kept else None)
        return SimpleNamespace(recall=lambda: recalled, settle=lambda each: each and kept.append(each))

    log.replies = SimpleNamespace(reserve=reserve)
    server.script = in_turn(Fails(401), HELLO)
    _, live, again = (client.post(server.chat, json=STREAMED) for _ in range(3))
    assert (again.content, again.headers["content-type"]) == (live.content, "text/event-stream")
    assert (len(server.requests), log.calls[2]) == (2, replace(log.calls[1], shared=True))
    assert {each.reply.text for each in kept} == {"Hello there."}


def test_the_relay_forwards_only_to_the_named_address_while_its_trial_runs(log, server, client, monkeypatch):
    monkeypatch.setenv("http_proxy", server.root)
    monkeypatch.setenv("no_proxy", "")
    go_on = threading.Event()
    held = Says("Hello there.", counts=Counts(100, 10), before_event=lambda number: number and go_on.wait(30))
    server.script = in_turn(Fails(429), Sends(b"", 307, {"location": "/v1/new/chat/completions"}), HELLO, held)
    with Relay().serving({"ADDRESS": server.url}) as relayed, calls_of(None):
        address = relayed["ADDRESS"]
        headers = {"authorization": "Bearer made-up"}
        assert client.post(
            f"{address}/chat/completions?a=1", json=QUESTION, headers=headers, follow_redirects=True
        ).json()
        with client.stream("POST", f"{address}/chat/completions", json=STREAMED) as response:
            lines = response.iter_lines()
            assert next(lines).startswith("data:")
            go_on.set()
            assert "data: [DONE]" in lines
        token = address.split("/")[3]
        for elsewhere in (f"{address}x", address.removesuffix("/v1"), f"{address}/%2e%2e", address.replace(token, "0")):
            assert client.post(f"{elsewhere}/chat/completions", json=QUESTION).status_code == 404
    with calls_of(None):
        assert client.post(f"{address}/chat/completions", json=QUESTION).status_code == 404
    log.close()
    first = server.requests[0]
    assert (first.target, first.headers["authorization"]) == ("/v1/chat/completions?a=1", "Bearer made-up")
    assert (len(server.requests), summed(log)[:2]) == (4, (200, 20))
