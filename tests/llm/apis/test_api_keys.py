import copy

import pytest

from pytest_sealed_eval.llm.apis.difference import first_difference
from pytest_sealed_eval.llm.apis.keys import request_key, sharing_limit
from support.model_calls import URLS, history, key, request

ONE, TWO, THREE = (f"pyd_ai_{digit * 32}" for digit in "123")
UUID = "0b0e7a52-3c1d-4f6e-9a77-5d1c2e3f4a5b"
each_api = pytest.mark.parametrize("api", ["chat", "responses", "anthropic", "gemini"])


def digest(api, *ids, arguments=None, result="ok"):
    return key(api, **history(api, *((id, "f", arguments or {}, result) for id in ids))).digest


@each_api
def test_ids_made_in_the_client_are_numbered(api):
    assert digest(api, ONE, TWO) == digest(api, THREE, ONE) == digest(api, UUID, f"adk-{UUID}")
    assert digest(api, ONE, TWO) != digest(api, ONE, ONE)
    asked = request(api, **history(api, (UUID, "f", {}, "ok")))
    before = copy.deepcopy(asked.body)
    assert request_key(asked, (), issued_ids={UUID}).digest != request_key(asked, ()).digest
    assert asked.body == before


@each_api
def test_other_ids_are_data(api):
    assert digest(api, "call_1") != digest(api, "call_2")
    assert digest(api, ONE, result=TWO) != digest(api, ONE, result=THREE)
    assert digest(api, ONE, arguments={"id": TWO}) != digest(api, ONE, arguments={"id": THREE})
    for quoted in (ONE, UUID, f"agents-sdk:run:{'1' * 32}"):
        assert digest(api, quoted, result=f"see {quoted}") != digest(api, TWO, result=f"see {quoted}")
    assert digest(api, ONE, result=f"see {ONE}") != digest(api, TWO, result=f"see {TWO}")


def test_ids_that_name_what_the_provider_holds_are_data():
    for item in (lambda id: {"id": id}, lambda id: {"type": "function_call_output", "call_id": id, "output": "ok"}):
        assert key("responses", input=[item(ONE)]).digest != key("responses", input=[item(TWO)]).digest


def test_the_key_holds_no_credential():
    url = URLS["gemini"].replace("//", "//me:SECRET@") + "?key=SECRET&alt=sse&unknown=SECRET"
    headers = dict.fromkeys(["Authorization", "x-api-key", "x-goog-api-key", "cookie", "x-portkey-config"], "SECRET")
    assert "SECRET" not in repr(key("gemini", url, headers, api_key="SECRET"))
    assert len(key("chat", headers={"Authorization": "SECRET"}).headers["authorization"]) == len("sha256-ffff")


def test_headers_that_are_new_in_each_request_or_process_do_not_change_the_key():
    names = ["x-stainless-retry-count", "traceparent", "sentry-trace", "X-Request-ID", "Cookie", "Idempotency-Key"]
    one, other = (dict.fromkeys(names, value) | {"Authorization": f"Bearer eyJ{value}"} for value in "12")
    assert key("chat", headers=one) == key("chat", headers=other)


def test_whatever_can_change_a_reply_changes_the_key():
    keys = [
        key("chat"),
        key("chat", URLS["chat"].replace("models.", "other.")),
        *(key("chat", f"{URLS['chat']}?{name}={value}") for name in ("api-version", "routing_key") for value in "12"),
        *(key("chat", headers={"Anthropic-Beta": value}) for value in "12"),
        *(key("chat", headers={name: value}) for name in ("x-prompt-version", "Authorization") for value in "12"),
        *(key("chat", f"{URLS['chat']}?key={value}") for value in "12"),
        *(key("chat", URLS["chat"].replace("//", f"//me:{value}@")) for value in "12"),
        *(key("chat", api_key=value) for value in "12"),
        *(key("chat", seed=value) for value in (1, True, "1", None)),
        key("chat", schema={"a": 1, "b": 2}),
        key("chat", schema={"b": 2, "a": 1}),
        key("chat", stream=True),
    ]
    assert len({each.digest for each in keys}) == len(keys)
    assert key("chat", seed=1, n=1).digest == key("chat", n=1, seed=1).digest


def test_the_first_difference():
    def prompts(one, other, **options):
        return first_difference(*(key("chat", messages=[{"content": text}]) for text in (one, other)), **options)

    assert prompts("a", "a") is None
    assert prompts(*(f"You are a helpful agent. It is 12:0{minute}.\n" + "x" * 30 for minute in "12")) == (
        r'messages[0].content: "...ul agent. It is 12:01.\nxxxxxxxxxxxxxxxxx..." against '
        r'"...ul agent. It is 12:02.\nxxxxxxxxxxxxxxxxx..."'
    )
    hidden = prompts("s" * 40 + "1", "s" * 40 + "2", hide=lambda text: text.replace("s" * 40, "[key]"))
    assert hidden == 'messages[0].content: "[key]1" against "[key]2"'
    assert prompts({"a": 1, "b": 2}, {"b": 2, "a": 1}) == "messages[0].content: the same fields in another order"
    assert prompts({"api_key": "a"}, {"api_key": "b"}) == "messages[0].content.api_key: the values differ"
    assert first_difference(key("chat"), key("chat", seed=1)) == "seed: nothing against 1"
    beta = key("chat", headers={"anthropic-beta": "x"})
    assert first_difference(beta, key("chat")) == 'headers.anthropic-beta: "x" against nothing'
    assert first_difference(key("chat", headers={"x-route": "a"}), key("chat")) == "headers.x-route: the values differ"


def image(url):
    return [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]}]


@pytest.mark.parametrize(
    ("api", "fields", "scope"),
    [
        ("chat", {"tools": [{"type": "function"}], "messages": image("data:image/png;base64,AA")}, None),
        ("chat", {"messages": image("https://images.test/a.png")}, "within_run"),
        ("chat", {"web_search_options": {}}, "within_run"),
        ("responses", {"background": False, "previous_response_id": None, "tools": [{"type": "function"}]}, None),
        ("responses", {"previous_response_id": "r"}, "within_run"),
        ("responses", {"input": [{"type": "reasoning", "id": "r"}]}, "within_run"),
        ("responses", {"input": [{"type": "reasoning", "id": "r", "encrypted_content": "x"}]}, None),
        ("responses", {"conversation": "c"}, "never"),
        ("responses", {"background": True}, "never"),
        ("responses", {"tools": [{"type": "file_search"}]}, "within_run"),
        ("responses", {"tools": [{"type": "web_search"}, {"type": "mcp"}]}, "never"),
        ("responses", {"tools": [{"type": "not_invented_yet"}]}, "never"),
        ("anthropic", {"tools": [{"name": "f"}, {"type": "bash_20250124"}]}, None),
        ("anthropic", {"tools": [{"type": "web_search_20250305"}]}, "within_run"),
        ("anthropic", {"tools": [{"type": "code_execution_20250825"}]}, "never"),
        ("anthropic", {"mcp_servers": [{}]}, "never"),
        ("gemini", {"tools": [{"functionDeclarations": []}]}, None),
        ("gemini", {"tools": [{"googleSearch": {}}]}, "within_run"),
        ("gemini", {"cachedContent": "c"}, "within_run"),
        ("gemini", {"tools": [{"mcpServers": [{}]}]}, "never"),
    ],
)
def test_limits_on_sharing(api, fields, scope):
    limit = sharing_limit(request(api, **fields))
    assert (limit and limit.scope) == scope
