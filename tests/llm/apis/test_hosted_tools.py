"""Tool calls that the provider runs itself."""

import json
import typing

import pytest
from msgspec.structs import replace

from pytest_sealed_eval.core.record import Step
from pytest_sealed_eval.llm.apis.cost import cost_of
from pytest_sealed_eval.llm.apis.events import DONE
from pytest_sealed_eval.llm.apis.steps import steps_of
from pytest_sealed_eval.llm.apis.table import APIS
from pytest_sealed_eval.llm.apis.types import TokenCounts
from pytest_sealed_eval.llm.calls.types import Prices
from support.model_calls import reply, request

ORDER = {"order": 17}
REFUND = {"id": "m1", "name": "refund", "arguments": json.dumps(ORDER)}
SHELL = {"type": "shell_call", "call_id": "c1", "action": {"commands": ["ls"]}}
SEARCH = {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {"query": "tea"}}
FOUND = {"type": "web_search_tool_result", "tool_use_id": "s1", "content": [{"url": "u"}]}
EXECUTED = {"index": 0, "type": "search", "arguments": '{"query": "tea"}'}
CITATION = {"type": "url_citation", "url_citation": {"url": "u"}}
GROUNDED = {"groundingMetadata": {"webSearchQueries": ["tea"]}}


def whole(api, items, **more):
    return {
        "responses": lambda: {"status": "completed", "output": items},
        "anthropic": lambda: {"type": "message", "stop_reason": "end_turn", "content": items},
        "gemini": lambda: {"candidates": [{"finishReason": "STOP", "content": {"parts": items}, **more}]},
        "chat": lambda: {"choices": [{"finish_reason": "stop", "message": {"content": "done", **items[-1]}}]},
    }[api]()


def events(api, items, **more):
    """The last one ends the stream."""
    if api == "responses":
        yield {"type": "response.created", "response": {"status": "in_progress", "output": []}}
        for index, item in enumerate(items):
            yield {"type": "response.output_item.added", "output_index": index, "item": item}
            yield {"type": "response.output_item.done", "output_index": index, "item": item}
        yield {"type": "response.completed", "response": {"status": "completed"}}
    elif api == "anthropic":
        yield {"type": "message_start", "message": {"type": "message"}}
        for index, item in enumerate(items):
            yield {"type": "content_block_start", "index": index, "content_block": item | {"input": {}}}
            if "input" in item:
                delta = {"type": "input_json_delta", "partial_json": json.dumps(item["input"])}
                yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield from ({"type": "message_delta", "delta": {"stop_reason": "end_turn"}}, {"type": "message_stop"})
    elif api == "gemini":
        yield from ({"candidates": [{"content": {"parts": [item]}, **more}]} for item in items)
        yield {"candidates": [{"finishReason": "STOP"}]}
    else:
        yield from ({"choices": [{"delta": item}]} for item in items)
        yield from ({"choices": [{"delta": {}, "finish_reason": "stop"}]}, DONE)


def steps(api, *replies):
    return list(steps_of((request(api), each) for each in replies))


@pytest.mark.parametrize(
    ("api", "items", "more", "step"),
    [
        ("responses", [REFUND | {"type": "mcp_call", "output": "ok"}], {}, Step("refund", ORDER, "ok")),
        ("responses", [REFUND | {"type": "mcp_call", "error": "no"}], {}, Step("refund", ORDER, error="no")),
        ("responses", [REFUND | {"type": "mcp_approval_request"}], {}, Step("refund", ORDER)),
        ("responses", [{"type": "web_search_call", "action": {"query": "a"}}], {}, Step("web_search", {"query": "a"})),
        ("responses", [{"type": "web_search_call", "status": "failed"}], {}, Step("web_search", error="failed")),
        (
            "responses",
            [{"type": "code_interpreter_call", "id": "i", "code": "1", "container_id": "c", "outputs": ["1"]}],
            {},
            Step("code_interpreter", {"code": "1"}, ["1"]),
        ),
        ("responses", [{"type": "image_generation_call", "result": "AAAA"}], {}, Step("image_generation")),
        (
            "responses",
            [SHELL, {"type": "shell_call_output", "call_id": "c1", "output": "a"}],
            {},
            Step("shell", SHELL["action"], "a"),
        ),
        ("responses", [SHELL | {"environment": {"type": "container_reference"}}], {}, Step("shell", SHELL["action"])),
        ("anthropic", [SEARCH, FOUND], {}, Step("web_search", {"query": "tea"}, [{"url": "u"}])),
        (
            "anthropic",
            [SEARCH, FOUND | {"content": {"type": "web_search_tool_result_error"}}],
            {},
            Step("web_search", {"query": "tea"}, error='{"type": "web_search_tool_result_error"}'),
        ),
        (
            "anthropic",
            [
                {"type": "mcp_tool_use", "id": "m1", "name": "refund", "input": ORDER},
                {"type": "mcp_tool_result", "tool_use_id": "m1", "is_error": True, "content": "no"},
            ],
            {},
            Step("refund", ORDER, error="no"),
        ),
        (
            "gemini",
            [{"executableCode": {"code": "1"}}, {"codeExecutionResult": {"outcome": "OUTCOME_OK", "output": "1"}}],
            {},
            Step("code_execution", {"code": "1"}, "1"),
        ),
        (
            "gemini",
            [
                {"toolCall": {"id": "t", "toolType": "GOOGLE_SEARCH_WEB", "args": {"queries": ["tea"]}}},
                {"toolResponse": {"id": "t", "response": {"a": 1}}},
            ],
            GROUNDED,
            Step("google_search", {"queries": ["tea"]}, {"a": 1}),
        ),
        ("gemini", [{"text": "a"}], GROUNDED, Step("google_search", {"queries": ["tea"]})),
        (
            "gemini",
            [{"text": "a"}],
            {"urlContextMetadata": {"urlMetadata": [{"retrievedUrl": "u"}]}},
            Step("url_context", {"urls": ["u"]}),
        ),
        (
            "chat",
            [{"executed_tools": [EXECUTED]}, {"executed_tools": [EXECUTED | {"output": "a"}]}],
            {},
            Step("search", {"query": "tea"}, "a"),
        ),
        ("chat", [{"annotations": [CITATION]}], {}, Step("web_search", {}, [{"url": "u"}])),
    ],
)
def test_a_hosted_call_is_a_step_also_in_a_stream_that_is_cut(api, items, more, step):
    stream = list(events(api, items, **more))
    for read in (reply(api, whole(api, items, **more)), *map(APIS[api].read_stream, (stream, stream[:-1]))):
        assert steps(api, read) == [step]
        assert [call.hosted for call in read.tool_calls] == [True]


def kinds_in(union):
    members = typing.get_args(typing.get_args(union)[0])
    return [typing.get_args(each.model_fields["type"].annotation)[0] for each in members]


def test_each_kind_of_item_in_openais_sdk_is_a_call_or_known_to_be_none():
    no_calls = {"message", "reasoning", "reasoning_deadline", "current_time_reminder", "additional_tools", "compaction"}
    no_calls |= {"mcp_list_tools", "mcp_approval_response", "configuration_update"}
    for kind in kinds_in(pytest.importorskip("openai.types.responses").ResponseOutputItem):
        made = steps("responses", reply("responses", whole("responses", [REFUND | {"type": kind, "call_id": "c"}])))
        assert len(made) == (kind not in no_calls and not kind.endswith("_output")), kind


def test_each_kind_of_block_in_anthropics_sdk_is_a_call_or_known_to_be_none():
    no_calls = {"text", "thinking", "redacted_thinking", "container_upload", "compaction", "fallback"}
    for kind in kinds_in(pytest.importorskip("anthropic.types.beta").BetaContentBlock):
        made = steps("anthropic", reply("anthropic", whole("anthropic", [SEARCH | {"type": kind}])))
        assert len(made) == (kind not in no_calls and not kind.endswith(("_tool_result", "_listing"))), kind


def test_a_call_that_ends_in_a_later_reply_is_one_step():
    approved = REFUND | {"type": "mcp_call", "id": "m2", "approval_request_id": "m1", "output": "ok"}
    for api, items, step in [
        ("responses", [REFUND | {"type": "mcp_approval_request"}, approved], Step("refund", ORDER, "ok")),
        ("anthropic", [SEARCH, FOUND], Step("web_search", {"query": "tea"}, [{"url": "u"}])),
    ]:
        assert steps(api, *(reply(api, whole(api, [item])) for item in items)) == [step]


def test_a_hosted_call_is_seen_as_soon_as_it_begins():
    begun = list(events("responses", [REFUND | {"type": "mcp_call"}]))[:2]
    assert steps("responses", APIS["responses"].read_stream(begun)) == [Step("refund", ORDER)]


def test_the_agents_results_and_the_providers_are_kept_apart():
    items = [
        {"type": "tool_search_call", "execution": "server", "arguments": {"query": "a"}},
        {"type": "tool_search_output", "execution": "server", "tools": ["refund"]},
        {"type": "web_search_call"},
        REFUND | {"type": "function_call", "call_id": "c1"},
    ]
    sent_back = request("responses", input=[*items, {"type": "function_call_output", "call_id": "c1", "output": "ok"}])
    made = steps_of([(request("responses"), reply("responses", whole("responses", items))), (sent_back, None)])
    assert made == (Step("tool_search", {"query": "a"}, ["refund"]), Step("web_search"), Step("refund", ORDER, "ok"))


def test_geminis_arguments_may_arrive_in_pieces():
    pieces = [
        {"name": "refund", "willContinue": True},
        {"partialArgs": [{"jsonPath": "$.why", "stringValue": "too ", "willContinue": True}], "willContinue": True},
        {"partialArgs": [{"jsonPath": "$.why", "stringValue": "late"}], "willContinue": True},
        {"partialArgs": [{"jsonPath": "$.orders[0].id", "numberValue": 17}]},
    ]
    read = APIS["gemini"].read_stream(list(events("gemini", [{"functionCall": each} for each in pieces])))
    assert steps("gemini", read) == [Step("refund", {"why": "too late", "orders": [{"id": 17}]})]


WEB_SEARCH = {"type": "web_search_call", "action": {"type": "search"}}
TWO_QUERIES = {"groundingMetadata": {"webSearchQueries": ["tea", "milk"]}}


@pytest.mark.parametrize("prices", [None, Prices(1, 1)])
@pytest.mark.parametrize(
    ("api", "model", "items", "more", "fee"),
    [
        ("responses", "gpt-4o-mini", [WEB_SEARCH] * 5, {}, 0.05),
        ("responses", "gpt-4o-mini", [WEB_SEARCH, WEB_SEARCH | {"action": {"type": "open_page"}}], {}, 0.01),
        ("responses", "gpt-4o-mini", [WEB_SEARCH, {"type": "file_search_call"}], {}, 0.0125),
        ("responses", "gpt-4o-mini", [REFUND | {"type": "mcp_call"}], {}, 0),
        ("responses", "gpt-4o-mini", [WEB_SEARCH, {"type": "code_interpreter_call"}], {}, None),
        ("responses", "unlisted", [WEB_SEARCH], {}, None),
        ("chat", "gpt-4o-search-preview", [{"annotations": [CITATION]}], {}, None),
        ("anthropic", "claude-sonnet-4-5", [SEARCH, FOUND], {}, 0.01),
        ("anthropic", "claude-sonnet-4-5", [SEARCH | {"name": "web_fetch"}, SEARCH | {"type": "mcp_tool_use"}], {}, 0),
        ("anthropic", "claude-sonnet-4-5", [SEARCH | {"name": "code_execution"}], {}, None),
        ("gemini", "gemini-2.5-flash", [], TWO_QUERIES, 0.035),
        ("gemini", "gemini-3-pro-preview", [], TWO_QUERIES, 0.028),
        ("gemini", "gemini-2.5-flash", [{"executableCode": {"code": "1"}}], {}, 0),
    ],
)
def test_the_cost_includes_the_fees_of_hosted_tools_or_is_unknown(api, model, items, more, fee, prices):
    used = replace(reply(api, whole(api, items, **more)), tokens=TokenCounts(900, 50))
    cost, of_tokens = (cost_of(each, "http://gateway", model, prices) for each in (used, replace(used, tool_calls=())))
    assert cost == (None if fee is None else pytest.approx(of_tokens + fee))
