"""What a provider's trouble does to a whole run."""

import gzip
from collections import Counter

import pytest

from pytest_sealed_eval import Interview, judge
from pytest_sealed_eval.core.case import Case
from support.agent_service import Request, service
from support.chat_server import error, in_turn, says
from support.project import doubles

pytest_plugins = ["support.chat_server"]


def cut_off(reason):
    return says("half an ans", reason)


def without_message(reason):
    return 200, {"choices": [{"index": 0, "finish_reason": reason}]}, {}


def once_each(server, troubles):
    """Case n first gets the nth trouble, and the right answer if it asks again."""
    asked = Counter()

    def reply(request):
        number = int(request["messages"][-1]["content"])
        asked[number] += 1
        return troubles[number - 1] if asked[number] == 1 else says(str(2 * number))

    server.reply = reply


def passed(result):
    return [case["candidate"][0] for case in result.report["cases"].values()]


def run_chat_agent(project, server, troubles, options=""):
    project.suite(doubles(len(troubles)))
    project.write({"agent.yaml": f"model: small\n{options}"})
    once_each(server, troubles)
    return project.pytest("--sealed-agent=agent.yaml")


def test_what_the_conversation_caused_is_never_retried_into_a_pass(project, server):
    troubles = [
        error(500, "error parsing tool call: raw='{', err=unexpected end of JSON input"),
        error(500, "Failed to parse tool call arguments as JSON"),
        error(500, "the input length exceeds the context length"),
        error(200, "This endpoint's maximum context length is 8192 tokens", 400),
        None,
    ]
    result = run_chat_agent(project, server, troubles, "timeout: 1")
    assert result.code == 10, result
    assert passed(result) == [False] * 5


def test_a_filtered_conversation_fails_one_trial_and_the_run_goes_on(project, server):
    troubles = [
        without_message("content_filter: PROHIBITED_CONTENT"),
        without_message("function_call_filter: MALFORMED_FUNCTION_CALL"),
        error(403, 'small requires moderation. Your input was flagged for "violence"', 403),
        says("8"),
    ]
    result = run_chat_agent(project, server, troubles)
    assert result.code == 10, result
    assert passed(result) == [False, False, False, True]


@pytest.mark.parametrize(
    "troubles",
    [
        list(map(cut_off, ["error", "network_error", "insufficient_system_resource", "aborted"])),
        [error(402, "In-flight budget exhausted", 402, {"Retry-After": "0"})] * 4,
    ],
    ids=["broken off", "402"],
)
def test_a_providers_passing_trouble_is_no_trial(project, server, troubles):
    result = run_chat_agent(project, server, troubles)
    assert result.code == 0, result
    assert (passed(result), len(server.requests)) == ([True] * 4, 8)


@pytest.mark.parametrize(
    ("trouble", "advice"),
    [
        pytest.param(
            (429, {"error": {"type": "insufficient_quota", "code": "credit_balance_exhausted"}}, {}),
            "Add credit",
            marks=pytest.mark.slow,
        ),
        (error(400, "Invalid 'tools': array too long.", "array_above_max_length"), "settings and tools"),
    ],
)
def test_what_no_request_can_get_past_stops_the_run(project, server, trouble, advice):
    result = run_chat_agent(project, server, [trouble, says("4")])
    assert result.code == 4, result
    assert advice in result.out


def test_thinking_tokens_are_paid_for_and_an_address_keeps_its_query(project):
    _, body, _ = says("2", usage={"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 1100})
    project.suite(doubles(2))
    with service(lambda request: request.reply(body)) as server:
        options = {"model": "small", "base_url": f"{server.url}?api-version=1", "prices": {"input": 0, "output": 1000}}
        project.write({"agent.yaml": options})
        result = project.pytest("--sealed-agent=agent.yaml")
    record = project.records(result.report["run"])[0]
    found = server.requests[0].path, record["usage"]["output_tokens"], record["usage"]["cost"]
    assert found == ("/agent/chat/completions?api-version=1", 1000, 1)


SDK_AGENT = """
    import os
    import botocore.exceptions, openai

    client = openai.AsyncOpenAI(api_key=os.environ["MODEL_API_KEY"], max_retries=0)

    async def agent(input):
        messages, timeout = [{"role": "user", "content": str(input)}], openai.Timeout(60, read=1 if input == 4 else 60)
        reply = await client.chat.completions.create(model="small", messages=messages, timeout=timeout)
        if reply.choices[0].message.content == "throttle":
            stated = {"Error": {"Code": "ThrottlingException"}, "ResponseMetadata": {"HTTPStatusCode": 429}}
            raise botocore.exceptions.ClientError(stated, "Converse")
        return reply.choices[0].message.content
"""
KEY = {"MODEL_API_KEY": "correct-horse-battery-staple"}


def test_an_agents_own_sdk_is_excused_for_the_providers_trouble_alone(project, server):
    project.suite(agent=SDK_AGENT)
    once_each(server, [error(500, "Sorry"), says("throttle"), error(400, "Invalid 'messages'"), None])
    result = project.pytest(env=KEY)
    assert passed(result) == [True, True, False, False], result


def test_a_bad_key_in_an_agents_own_sdk_stops_the_run_and_stays_hidden(project, server):
    project.suite(agent=SDK_AGENT)
    server.reply = in_turn(error(401, f"Unknown key {KEY['MODEL_API_KEY']}"))
    result = project.pytest(env=KEY)
    assert result.code == 4, result
    assert "Check the model's key" in result.out
    assert "battery" not in result.out


def test_a_service_may_send_early_hints_and_compress_its_reply(project):
    def behave(request):
        request.wfile.write(b"HTTP/1.1 103 Early Hints\r\n\r\n")
        body = b'{"answer": "%d"}' % (2 * request.json["input"])
        request.reply(gzip.compress(body), headers={"Content-Encoding": "gzip"})

    project.suite(doubles(2))
    with service(behave) as server:
        result = project.pytest(f"--sealed-agent={server.url}")
    assert result.code == 0, result


@pytest.mark.parametrize("key", ["url", "base_url"])
def test_a_proxy_that_wants_a_password_stops_the_run(project, monkeypatch, key):
    monkeypatch.setattr(Request, "do_CONNECT", lambda request: request.reply(b"", 407), raising=False)
    project.suite(doubles(2))
    with service(None) as proxy:
        # Loopback by a name that is not exempt from the proxy.
        address = f"https://127.1:{proxy.server_port}/v1"
        project.write({"agent.yaml": {key: address} | ({"model": "small"} if key == "base_url" else {})})
        environment = {"https_proxy": proxy.url.removesuffix("/agent"), "no_proxy": "", "NO_PROXY": ""}
        result = project.pytest("--sealed-agent=agent.yaml", "-o", "sealed_patience=0", env=environment)
    assert result.code == 4, result
    assert "user name and password" in result.out


def refusing_temperature(answer):
    refusal = error(400, "Unsupported value: 'temperature' does not support 0 with this model.", "unsupported_value")
    return lambda request: refusal if "temperature" in request else says(answer)


DOUBLING = Case("c1", 1, expected=2)


def test_a_judge_drops_its_default_temperature_for_a_model_that_refuses_it(server):
    server.reply = refusing_temperature("VERDICT: PASS")
    check = judge("It is right.", model="small")
    check(case=DOUBLING, answer="2")
    check(case=DOUBLING, answer="2")
    assert ["temperature" in request for request in server.requests] == [True, False, False]
    with pytest.raises(Exception, match="temperature"):
        judge("It is right.", model="small", settings={"temperature": 0})(case=DOUBLING, answer="2")


def simulated_user():
    return type("Operator", (Interview,), {"model": "small"})({"facts": {"oil": "It is full."}})


def test_so_does_a_simulated_user(server):
    server.reply = refusing_temperature("1")
    assert simulated_user().ask("Any oil?") == "It is full."


def test_facts_that_the_simulated_users_model_will_not_read_break_the_world(server):
    too_long = error(400, "Too much", "context_length_exceeded")
    server.reply = in_turn(too_long, says("NONE"), too_long)
    user = simulated_user()
    user.ask("A question that is too long")
    assert user.state()["unscripted"] == ["A question that is too long"]
    user.ask("Any oil?")
    with pytest.raises(RuntimeError, match="simulated user is broken"):
        user.state()
