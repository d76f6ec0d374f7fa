"""A chat model as the agent."""

import asyncio
import json
import re
import socket
import sys
import threading
import time
from contextlib import ExitStack
from contextvars import copy_context
from email.utils import formatdate
from pathlib import Path

import pytest

from pytest_sealed_eval import tool
from pytest_sealed_eval.agents import chat_loop
from pytest_sealed_eval.core.errors import NoAnswer, Unavailable, UsageError
from pytest_sealed_eval.llm.chat import Chat, endpoint
from pytest_sealed_eval.llm.failures import Rejected
from pytest_sealed_eval.runs.store import Store
from pytest_sealed_eval.workers.connection import CURRENT_JOB
from pytest_sealed_eval.worlds.session import WorldClass, WorldSession
from support.agent_calls import load
from support.chat_server import calls, error, in_turn, says
from support.project import wait_until

pytest_plugins = ["support.chat_server"]


class Till:
    def __init__(self, fixture):
        self.amounts = []

    @tool
    def add(self, amount: int) -> dict:
        """Ring up an amount."""
        if amount < 0:
            raise ValueError("the amount is negative")
        if amount == 503:
            raise Unavailable
        self.amounts.append(amount)
        return {"total": sum(self.amounts)}

    def state(self):
        return self.amounts


class Conversation:
    """One trial in this process, with real tools."""

    def __init__(self, server, *replies, input="Ring it up.", **options):
        server.reply = in_turn(*replies)
        self.notes, self.memory, self.messages = [], {}, []
        self.session = WorldSession(WorldClass(Till, Path(), Path()), lambda *event: None)
        agent = chat_loop.load({"model": "small", **options})
        self.answer = asyncio.run(agent(input, self.session.build(None), self))

    def note(self, **fields):
        self.notes.append(fields)


def test_the_request_holds_the_prompts_settings_and_tools(server):
    options = {"system": 'Reply as {"ok": true}.', "prompt": "Buy {input.item}.", "settings": {"temperature": 0.2}}
    assert Conversation(server, says("Done."), input={"item": "{input}"}, **options).answer == "Done."
    (request,) = server.requests
    assert (request["model"], request["temperature"]) == ("small", 0.2)
    assert request["messages"] == [
        {"role": "system", "content": 'Reply as {"ok": true}.'},
        {"role": "user", "content": "Buy {input}."},
    ]
    (offered,) = request["tools"]
    assert (offered["type"], offered["function"]["name"]) == ("function", "add")
    assert offered["function"]["parameters"]["required"] == ["amount"]


def test_an_input_that_is_a_conversation_is_sent_as_one(server):
    turns = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Yes?"}]
    Conversation(server, says("a"), input=turns)
    Conversation(server, says("a"), input=[1, 2])
    assert [each["messages"] for each in server.requests] == [turns, [{"role": "user", "content": "[1, 2]"}]]


def test_parallel_tool_calls_run_in_order_and_each_gets_its_result(server):
    both = calls(("add", '{"amount": 2}'), ("add", '{"amount": 3}'), reasoning_content="two items")
    assert Conversation(server, both, says("5")).session.after == [2, 3]
    _, echoed, *results = server.requests[1]["messages"]
    assert (echoed["reasoning_content"], len(echoed["tool_calls"])) == ("two items", 2)
    assert results == [
        {"role": "tool", "tool_call_id": "call_0", "content": '{"total": 2}'},
        {"role": "tool", "tool_call_id": "call_1", "content": '{"total": 5}'},
    ]


@pytest.mark.parametrize(
    ("name", "arguments", "told", "recorded"),
    [
        ("add", '{"amount": 2', "not a JSON object", "BadCall"),
        ("add", "[2]", "not a JSON object", "BadCall"),
        ("add", "", "amount", "BadCall"),
        ("add", '{"price": 2}', "amount", "BadCall"),
        ("subtract", '{"amount": 2}', "no tool 'subtract'", "BadCall"),
        ("add", '{"amount": -2}', "negative", "ValueError"),
    ],
)
def test_a_bad_call_is_recorded_and_the_model_may_try_again(server, name, arguments, told, recorded):
    trial = Conversation(server, calls((name, arguments)), calls(("add", '{"amount": 2}')), says("2"))
    assert trial.session.steps[0].error.startswith(recorded)
    assert trial.session.after == [2]
    _, echoed, result = server.requests[1]["messages"]
    assert told in result["content"]
    assert isinstance(json.loads(echoed["tool_calls"][0]["function"]["arguments"]), dict)


def test_a_tool_runs_in_the_context_of_its_trial_where_its_output_is_kept(server, monkeypatch):
    monkeypatch.setattr(Till, "add", tool(lambda self: CURRENT_JOB.get()))
    context = copy_context()
    context.run(CURRENT_JOB.set, "this trial")
    assert context.run(Conversation, server, calls(("add", "{}")), says("")).session.steps[0].result == "this trial"


def test_a_tool_that_is_away_ends_the_trial_as_an_outage(server):
    with pytest.raises(Unavailable):
        Conversation(server, calls(("add", '{"amount": 503}')))


def test_a_model_that_never_stops_calling_tools_hits_the_step_limit(server):
    with pytest.raises(chat_loop.StepLimit, match="3 steps"):
        Conversation(server, calls(("add", '{"amount": 1}')), max_steps=3)
    assert len(server.requests) == 3


@pytest.mark.parametrize(
    ("reply", "answer", "notes"),
    [
        (says(None, refusal="I can't help."), "I can't help.", [{"ending": "refusal"}]),
        (says("The total i", "length"), "The total i", [{"ending": "length"}]),
        (says(None, "content_filter"), "", [{"ending": "content_filter"}]),
        (says(None), "", []),
        (says("", tool_calls=[]), "", []),
        (says([{"type": "text", "text": "4"}, {"type": "text", "text": "2"}]), "42", []),
        (says("<think>\nPerhaps 41.\n</think>\n\n42"), "42", []),
        (says("    return 42\n"), "    return 42\n", []),
        (says("Hi \ud83d", "length"), "Hi \\ud83d", [{"ending": "length"}]),
    ],
)
def test_unusual_replies_are_graded_as_a_user_would_get_them(server, reply, answer, notes):
    trial = Conversation(server, reply)
    assert (trial.answer, trial.notes) == (answer, notes)


@pytest.mark.parametrize(
    ("reply", "raised", "message"),
    [
        (error(429, "Rate limit reached", "rate_limit_exceeded"), Unavailable, "429: Rate limit"),
        (error(500, "The server had an error"), Unavailable, "500"),
        ((502, b"<html>Bad gateway</html>", {}), Unavailable, "502"),
        ((200, {"error": {"message": "Provider down"}}, {}), Unavailable, "Provider down"),
        (None, NoAnswer, "no reply in 0.3 s"),
        (error(429, "You exceeded your current quota", "insufficient_quota"), UsageError, "credit"),
        (error(401, "Incorrect API key", "invalid_api_key"), UsageError, "key"),
        (error(404, "The model does not exist", "model_not_found"), UsageError, "name and address"),
        (error(400, "Unsupported parameter: 'max_tokens'", "unsupported_parameter"), UsageError, "settings"),
        ((200, b"<html>Welcome</html>", {}), UsageError, "/v1"),
        (error(400, "Please reduce the length of the messages", "context_length_exceeded"), Rejected, "reduce"),
        (error(400, "The input token count exceeds the maximum number of tokens allowed"), Rejected, "count"),
        (error(429, "Request too large for small on tokens per min", "rate_limit_exceeded"), Rejected, "per min"),
        (error(400, "max_tokens is too large: 100000", "invalid_value"), UsageError, "settings"),
    ],
)
def test_errors_are_told_apart_and_never_retried_out_of_sight(server, reply, raised, message):
    with pytest.raises(raised, match=message):
        Conversation(server, reply, timeout=30 if reply else 0.3)
    wait_until(lambda: server.requests)
    assert len(server.requests) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="other systems may refuse a connection to a full queue")
def test_a_server_that_never_picks_up_is_an_outage_at_once(server, monkeypatch):
    monkeypatch.setattr("pytest_sealed_eval.llm.chat.CONNECT_SECONDS", 0.1)
    with ExitStack() as stack:
        host, port = stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=0)).getsockname()
        stack.enter_context(socket.create_connection((host, port)))
        with pytest.raises(Unavailable, match=r"no connection.*ConnectTimeout"):
            Conversation(server, base_url=f"http://{host}:{port}/v1", timeout=600)


def test_an_outage_says_how_long_to_wait(server):
    for header, low, high in [("7", 7, 7), (formatdate(time.time() + 90, usegmt=True), 30, 90), ("-1", 0, 0)]:
        with pytest.raises(Unavailable) as raised:
            Conversation(server, error(429, "Slow down", headers={"Retry-After": header}))
        assert low <= raised.value.retry_after <= high


def test_the_default_key_goes_only_to_the_default_address(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-default")
    monkeypatch.setenv("OTHER_KEY", "sk-other")
    for options, key in [
        ({}, "sk-default"),
        ({"base_url": server.url}, "none"),
        ({"base_url": server.url, "api_key_env": "OTHER_KEY"}, "sk-other"),
    ]:
        server.keys.clear()
        Conversation(server, says("a"), **options)
        assert server.keys == {key}


def test_headers_meant_for_the_default_address_go_to_no_other(server, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "org-ours")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Gateway-Auth: ours\nauthorization: Bearer ours")
    Conversation(server, says("a"))
    assert server.headers["OpenAI-Organization"] == "org-ours"
    Conversation(server, says("a"), base_url=server.url)
    assert "ours" not in str(server.headers)
    assert server.headers.get_all("Authorization") == ["Bearer none"]


def test_an_empty_address_in_the_environment_is_no_address(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "")
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    assert Chat("small", endpoint(), {}, 1)._client.base_url.host == "api.openai.com"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"api_key_env": "NOBODY_SET_THIS"}, "NOBODY_SET_THIS is not set"),
        ({"api_key_env": "sk-pasted"}, "must name an environment variable"),
        ({"base_url": "127.0.0.1/v1"}, "not an HTTP address"),
        ({"prompt": "Answer {{ question }}"}, "nothing fills the placeholder {question}"),
        ({"prompt": "Be brief."}, "never see the case"),
        ({"system": "Answer {input}"}, "Move that part to prompt"),
        ({"settings": {"stream": True}}, "cannot hold 'stream'"),
    ],
)
def test_a_file_that_cannot_work_is_refused_before_any_request(server, tmp_path, options, message):
    with pytest.raises(UsageError) as raised:
        load(tmp_path, {"model": "small", **options})
    assert message in str(raised.value)
    assert "agent.yaml" in str(raised.value)
    assert "sk-pasted" not in str(raised.value)


def test_with_no_address_and_no_key_the_advice_names_both(monkeypatch):
    for name in ("OPENAI_BASE_URL", "OPENAI_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    assert re.search("OPENAI_API_KEY is not set.*OPENAI_BASE_URL", str(endpoint().problem()), re.DOTALL)


def doubled(request):
    return says(str(2 * int(request["messages"][-1]["content"])))


@pytest.mark.extended
def test_a_chat_agent_is_gated_through_a_rate_limit_with_its_trials_side_by_side(project, server):
    project.suite()
    project.write({"agent.yaml": "model: small\nprices: {input: 2, output: 10}\n"})
    limited = in_turn(error(429, "Rate limit reached", headers={"Retry-After": "0"}), None)
    all_four = threading.Barrier(4, timeout=20)

    def reply(request):
        if refusal := limited(request):
            return refusal
        all_four.wait()
        return doubled(request)

    server.reply = reply
    result = project.pytest("--sealed-agent=agent.yaml")
    assert result.code == 0, result
    records = list(Store(project.root).find("last").records("candidate"))
    assert (len(records), len(server.requests)) == (4, 5)
    assert {(each.usage.model, each.usage.output_tokens, each.usage.cost) for each in records} == {
        ("small-0613", 10, 0.0003)
    }


def test_a_baseline_with_a_bad_key_releases_nobody_and_the_key_stays_hidden(project, server):
    key = "correct-horse-battery-staple"
    project.suite(gate={"trials": 1})
    project.write({"old.yaml": "model: small\napi_key_env: OPEN_SESAME\n"})
    server.reply = in_turn(error(401, "." * 290 + key))
    result = project.pytest("--sealed-baseline=old.yaml", env={"OPEN_SESAME": key})
    assert result.code == 4, result
    assert "HTTP 401" in result.out
    assert server.keys == {key}
    stored = [path.read_bytes() for path in project.root.rglob("*") if path.is_file()]
    assert not any(key[:7].encode() in data for data in [result.out.encode(), *stored])
