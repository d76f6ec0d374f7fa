"""A Python agent's model calls, seen through `pytest --sealed`."""

from math import fsum

import pytest

from support.model_replies import Counts
from support.model_server import Says, serving_models
from support.project import doubles

TOOL_USER = """
    import json, openai

    client = openai.AsyncOpenAI()

    async def agent(input):
        messages = [{"role": "user", "content": str(input)}]
        while True:
            reply = (await client.chat.completions.create(model="gpt-4o", messages=messages)).choices[0].message
            if not reply.tool_calls:
                return reply.content
            (call,) = reply.tool_calls
            result = str(2 * json.loads(call.function.arguments)["number"])
            messages += [reply.to_dict(), {"role": "tool", "tool_call_id": call.id, "content": result}]
"""


def doubling(conversation):
    """Asks for the tool, repeats its result, and charges each call as many tokens and cents as the case's number."""
    number = int(conversation.said_by("user")[0])
    charge = {"counts": Counts(number, 1), "cost": number / 100, "delay": 0.05}
    if results := conversation.said_by("tool"):
        return Says(results[0], **charge)
    return Says(calls=[("double", {"number": number})], **charge)


def test_async_trials_beyond_a_servers_limit_keep_their_own_calls_and_never_restart(project):
    project.suite(doubles(48), agent=TOOL_USER)
    with serving_models(doubling, most_at_once=8) as server:
        result = project.pytest("--sealed-concurrency=32", env=server.environment)
    assert result.code == 0, result
    records = project.records(result.report["run"])
    for record in records:
        number = record["input"]
        assert record["steps"] == [{"tool": "double", "args": {"number": number}, "result": str(2 * number)}]
        assert record["usage"] == {
            "input_tokens": 2 * number,
            "output_tokens": 2,
            "cost": pytest.approx(number / 50),
            "model": "gpt-4o",
        }
        assert [(call.get("tools"), call.get("text")) for call in record["calls"]] == [
            (["double"], None),
            (None, str(2 * number)),
        ]
    assert server.totals["answered"] == 2 * len(records)
    assert sum(call.get("retries", 0) for record in records for call in record["calls"]) == server.totals["refused"] > 0
    assert fsum(record["usage"]["cost"] for record in records) == pytest.approx(server.totals["cost"])
