"""Whose failure a provider's reply is, and an exception of each real SDK."""

import json
import socket
import threading
from contextlib import closing

import httpx2
import pytest

from pytest_sealed_eval.core.errors import Unavailable, UsageError
from pytest_sealed_eval.llm.failures import Blame, Callee, find_row
from pytest_sealed_eval.llm.provider_reply import ProviderReply
from pytest_sealed_eval.llm.raised import find_excuse
from support.agent_service import service

OUTAGE, AGENT, SET_UP = Blame.OUTAGE, Blame.AGENT, Blame.SET_UP

LONG = pytest.mark.extended  # These SDKs take seconds to import.


def stated(message="", **fields):
    return {"error": {"message": message, **fields}}


def ends(reason, **fields):
    return {"choices": [{"finish_reason": reason, **fields}]}


def blame(status, body, callee, headers=None):
    row = find_row(ProviderReply.parse(status, headers or {}, json.dumps(body).encode()), callee)
    return row and row.blame


@pytest.mark.parametrize(
    ("status", "body", "expected"),
    [
        (500, {"error": "error parsing tool call: raw='insufficient_quota'"}, AGENT),
        (500, stated("failed to parse JSON: unexpected end of JSON input", type="api_error"), AGENT),
        (500, {"error": "invalid character ']' after object key:value pair"}, AGENT),
        (200, {"error": "tool 'refund' not found"}, AGENT),
        (500, stated("expected element type <function> but have <parameter>"), AGENT),
        (500, stated("incomplete GLM tool call: empty argument name"), AGENT),
        (500, stated('llama-server returned invalid tool call arguments for "refund"'), AGENT),
        (500, stated("invalid character '<' looking for beginning of value"), OUTAGE),
        (500, stated("model runner has unexpectedly stopped"), OUTAGE),
        (500, stated("Failed to parse input at pos 184"), AGENT),
        (500, stated("the input length exceeds the context length"), AGENT),
        (500, stated("Invalid diff: now finding less tool calls!"), AGENT),
        (500, stated("tools param requires --jinja flag"), SET_UP),
        (400, stated("Invalid 'messages[3].content': string too long", code="string_above_max_length"), AGENT),
        (400, stated("Invalid 'messages[1].tool_calls[0].function.name': string does not match"), AGENT),
        (400, stated("Invalid 'tools[0].function.description': string too long"), SET_UP),
        (400, stated("The response was filtered", code="content_filter"), AGENT),
        (400, stated("Your credit balance is too low to access the Anthropic API."), SET_UP),
        (400, [stated("API key not valid.", status="INVALID_ARGUMENT")], SET_UP),
        (402, stated("Insufficient Balance"), SET_UP),
        (403, stated("Your resource has been temporarily blocked. See our content policy."), SET_UP),
        (403, stated("Budget limit exceeded"), SET_UP),
        (429, stated(type="rate_limit_error", details={"error_code": "enforced_spend_limit_reached"}), SET_UP),
        (429, stated("You exceeded your current quota, please check your plan and billing details."), OUTAGE),
        (429, stated("Too many tokens, please wait before trying again."), OUTAGE),
        (200, {"type": "error", "error": {"type": "overloaded_error"}}, OUTAGE),
        (200, {"type": "error", "code": "rate_limit_exceeded", "message": "Slow down"}, OUTAGE),
        (200, {"type": "response.failed", "response": stated(code="server_error")}, OUTAGE),
        (200, {"status": "failed"} | stated(code="invalid_prompt"), AGENT),
        (200, stated(code="context_length_exceeded", type="invalid_request_error"), AGENT),
        (200, stated(code="insufficient_quota"), SET_UP),
        (200, [stated(code=503, status="UNAVAILABLE")], OUTAGE),
        (200, ends("error", error={"code": 401}), SET_UP),
        (200, ends("error", native_finish_reason="MALFORMED_FUNCTION_CALL"), AGENT),
        (200, {"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]}, AGENT),
        (200, {"promptFeedback": {"blockReason": "SAFETY"}}, AGENT),
        (200, ends("stop", message={"content": "error parsing tool call: insufficient_quota"}), None),
        (200, {"status": "completed", "error": None, "output": []}, None),
        (200, {"data": [{"embedding": [0.5]}]}, None),
        *[(200, odd, None) for odd in ("[DONE]", 3, [], {"choices": "text"}, {"choices": [None]}, {"choices": {}})],
    ],
)
def test_a_models_reply_means_the_same_whoever_asked(status, body, expected):
    assert blame(status, body, Callee.CHAT_MODEL) is blame(status, body, Callee.AGENTS_MODEL) is expected


@pytest.mark.parametrize(
    ("status", "expected"),
    [
        (400, [SET_UP, AGENT, AGENT, AGENT]),
        (401, [SET_UP, SET_UP, SET_UP, AGENT]),
        (407, [SET_UP] * 4),
        (408, [OUTAGE, OUTAGE, AGENT, AGENT]),
        (500, [OUTAGE, OUTAGE, AGENT, AGENT]),
        (503, [OUTAGE] * 4),
    ],
)
def test_a_bare_status_depends_on_who_was_called(status, expected):
    assert [blame(status, "", callee) for callee in Callee] == expected


@pytest.mark.parametrize(
    ("headers", "body", "seconds"),
    [
        ({"Retry-After": "2", "Retry-After-Ms": "1500"}, b"", 1.5),
        ({"Retry-After": "2", "Retry-After-Ms": "nan"}, b"", 2),
        ({"Retry-After": "soon"}, b"", None),
        ({}, b'{"error": {"details": [{"retryDelay": "12.5s"}]}}', 12.5),
    ],
)
def test_the_wait_is_read_wherever_it_is_stated(headers, body, seconds):
    assert ProviderReply.parse(429, headers, body).retry_after() == seconds


HELLO = [{"role": "user", "content": "Hello"}]


def with_openai(url, stream=False, timeout=30):
    import openai

    with openai.OpenAI(base_url=url, api_key="dummy", max_retries=0, timeout=timeout) as client:
        list(client.chat.completions.create(model="small", messages=HELLO, stream=stream))


def with_anthropic(url, stream=False, timeout=30):
    import anthropic

    with anthropic.Anthropic(base_url=url, api_key="dummy", max_retries=0, timeout=timeout) as client:
        list(client.messages.create(model="small", max_tokens=9, messages=HELLO, stream=stream))


def with_gemini(url, stream=False, timeout=30):
    from google import genai

    options = {"base_url": url, "timeout": int(timeout * 1000), "retry_options": {"attempts": 1}}
    with genai.Client(vertexai=False, api_key="dummy", http_options=options) as client:
        generate = client.models.generate_content_stream if stream else client.models.generate_content
        list(generate(model="small", contents="Hello"))


def with_bedrock(url, timeout=30):
    import botocore.config
    import botocore.session

    config = botocore.config.Config(retries={"total_max_attempts": 1}, read_timeout=timeout)
    keys = {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy"}
    session = botocore.session.get_session()
    with closing(session.create_client("bedrock-runtime", "us-east-1", endpoint_url=url, config=config, **keys)) as it:
        it.converse(modelId="small", messages=[{"role": "user", "content": [{"text": "Hello"}]}])


def with_httpx(url, timeout=30):
    httpx2.post(f"{url}/chat/completions", json={}, timeout=timeout).raise_for_status()


def with_another_api(url):
    httpx2.post(f"{url}/v1/messages", json={}).raise_for_status()


@pytest.fixture(autouse=True)
def _only_loopback(monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def excuse(call, url, **options):
    try:
        call(url, **options)
    except Exception as error:
        return find_excuse(error, ())
    pytest.fail("nothing was raised")


@pytest.mark.parametrize(
    "call",
    [
        with_openai,
        with_httpx,
        *(pytest.param(each, marks=LONG) for each in (with_anthropic, with_gemini, with_bedrock)),
    ],
)
def test_an_sdks_exception_is_judged_by_the_reply_behind_it(call):
    def after(status, message):
        body, headers = {"message": message} | stated(message), {"Content-Type": "application/json", "Retry-After": 7}
        server.behave = lambda request: request.reply(body, status, headers)
        return excuse(call, server.url)

    with service(None) as server:
        assert after(429, "Slow down").retry_after == 7
        assert isinstance(after(500, "Sorry"), Unavailable)
        assert isinstance(after(401, "Who are you?"), UsageError)
        assert after(400, "messages: roles must alternate") is None
        assert after(500, "error parsing tool call") is None

        server.behave = lambda request: None
        assert isinstance(excuse(call, server.url), Unavailable)
        given_up = threading.Event()
        server.behave = lambda request: given_up.wait(30)
        after_its_own_limit = excuse(call, server.url, timeout=0.2)
        given_up.set()
        assert after_its_own_limit is None
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        assert isinstance(excuse(call, f"http://127.0.0.1:{not_listening.getsockname()[1]}"), Unavailable)


@pytest.mark.parametrize(
    ("call", "busy", "invalid"),
    [
        (with_openai, {"type": "server_error"}, {"type": "invalid_request_error"}),
        pytest.param(with_anthropic, {"type": "overloaded_error"}, {"type": "invalid_request_error"}, marks=LONG),
        pytest.param(with_gemini, {"code": 503}, {"code": 400}, marks=LONG),
    ],
)
def test_an_error_within_a_stream_is_judged_as_its_status_would_be(call, busy, invalid):
    def after(fields):
        name = "event: error\n" if call is with_anthropic else ""
        event = f"{name}data: {json.dumps(stated('No', **fields))}\n\n".encode()
        with service(lambda request: request.reply(event, headers={"Content-Type": "text/event-stream"})) as server:
            return excuse(call, server.url, stream=True)

    assert isinstance(after(busy), Unavailable)
    assert after(invalid) is None


@pytest.mark.parametrize("status", [401, 500, None])
def test_trouble_with_an_api_that_is_no_model_is_the_agents(status):
    with service(lambda request: status and request.reply({}, status)) as server:
        assert excuse(with_another_api, server.url) is None


def test_a_missing_key_is_a_mistake_in_the_set_up(monkeypatch):
    import openai

    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.delenv("OPENAI_ADMIN_KEY", raising=False)
    assert isinstance(excuse(lambda url: openai.OpenAI(base_url=url), "http://127.0.0.1"), UsageError)


def test_an_outage_in_one_task_does_not_excuse_a_bug_in_another():
    assert find_excuse(ExceptionGroup("", [Unavailable(), KeyError()]), ()) is None
    assert isinstance(find_excuse(ExceptionGroup("", [Unavailable(), ConnectionRefusedError()]), ()), Unavailable)
