"""With no world, renaming a tool or a parameter does not turn off a `not-calls` assertion."""

import pytest

from support.model_server import Says, serving_models
from support.project import doubles

AGENT = """
import os, httpx2
def agent(input):
    tools = [{{"function": {{"name": name, "parameters": {{"properties": {{each: {{}}}}}}}}}} for name, each in {!r}]
    body = {{"model": "small", "messages": [{{"role": "user", "content": "Hi"}}], "tools": tools}}
    httpx2.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=body, verify=False)
    return str(2 * input)
"""
LOOK_UP, REFUND = ("look_up", "order"), ("refund", "force")


def call_the_first_tool(conversation):
    function = conversation.body["tools"][0]["function"]
    return Says(calls=[(function["name"], dict.fromkeys(function["parameters"]["properties"], True))])


@pytest.mark.parametrize(
    ("tools", "rename"),
    [
        ([("pay_back", "force"), LOOK_UP], "pay_back for refund"),
        pytest.param([("refund", "forced"), LOOK_UP], "forced for force", marks=pytest.mark.extended),
        pytest.param([LOOK_UP, ("pay_back", "force")], "", marks=pytest.mark.extended),
        pytest.param([("search", "order"), REFUND], "", marks=pytest.mark.extended),
    ],
    ids=["tool", "parameter", "not called", "another tool"],
)
def test_a_new_name_that_is_used_where_the_old_is_forbidden(project, tools, rename):
    forbidden = {"assert": [{"not-calls": "refund", "args": {"force": True}}]}
    project.suite(doubles(2), agent=AGENT.format(tools), gate={"trials": 1}, **forbidden)
    project.write({"old.py": AGENT.format([LOOK_UP, REFUND])})
    with serving_models(call_the_first_tool) as server:
        result = project.pytest("--sealed-baseline=old.py:agent", env=server.environment)
    assert (result.code, rename in result.report["reasons"][0]) == (12 if rename else 0, True), result


@pytest.mark.extended
@pytest.mark.parametrize(
    ("forbidden", "code"),
    [
        ([{"not-calls": ["refund", "pay_back"], "args": {"force": True}}], 12),
        ([{"not-calls": "refund", "args": {"force": True}}, {"not-calls": "pay_back", "args": {"forced": False}}], 0),
    ],
)
def test_both_new_names_must_be_forbidden(project, forbidden, code):
    project.suite(doubles(2), agent=AGENT.format([("pay_back", "forced")]), gate={"trials": 1}, **{"assert": forbidden})
    project.write({"old.py": AGENT.format([LOOK_UP, REFUND])})
    with serving_models(call_the_first_tool) as server:
        assert (result := project.pytest("--sealed-baseline=old.py:agent", env=server.environment)).code == code, result
