"""An agent's model calls, seen through `pytest --sealed`."""

import dataclasses
import itertools
import re
import sys
import time
from math import fsum

import pytest

from support.model_replies import Counts
from support.model_server import Fails, Says, serving_models
from support.project import doubles, wait_until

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

    def once_it_is_full(conversation):
        wait_until(lambda: server.totals["refused"])
        return doubling(conversation)

    with serving_models(once_it_is_full, most_at_once=8) as server:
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


ASKING = """
    import os, httpx2

    client = httpx2.Client(base_url=os.environ["OPENAI_BASE_URL"], verify=False)

    def ask(text):
        body = {"model": "small", "messages": [{"role": "user", "content": str(text)}]}
        return client.post("/chat/completions", json=body).json()["choices"][0]["message"]["content"]
"""


def doubled(conversation):
    number = int(conversation.said_by("user")[0])
    return Says(str(2 * number), counts=Counts(number, 1), cost=0.25)


@pytest.mark.extended
def test_threads_a_killed_trial_own_usage_and_a_wait_longer_than_the_time_limit(project):
    agent = """
        import threading, time
        from concurrent.futures import ThreadPoolExecutor
        from asking import ask

        pool = ThreadPoolExecutor(1)

        def agent(input, trial):
            if input == 1:
                thread = threading.Thread(target=ask, args=(input,))
                thread.start()
                thread.join()
            answer = pool.submit(ask, input).result()
            if input == 2:
                time.sleep(60)
            if input == 3:
                trial.usage(tokens=7)
            return answer
    """
    project.write({"asking.py": ASKING})
    project.suite(agent=agent, timeout=3)
    refusals = [Fails(429, headers={"retry-after-ms": "3200"})]

    def script(conversation):
        return refusals.pop() if refusals and conversation.said_by("user") == ["4"] else doubled(conversation)

    with serving_models(script) as server:
        result = project.pytest(env=server.environment)
    records = {record["input"]: record for record in project.records(result.report["run"])}
    assert records[1]["usage"] == {"input_tokens": 2, "output_tokens": 2, "cost": 0.5, "model": "small"}
    assert (records[2]["error"], records[2]["calls"][0]["text"]) == ("timed out after 3 s", "4")
    assert records[2]["usage"]["cost"] == 0.25
    assert (records[3]["usage"], len(records[3]["calls"])) == ({"tokens": 7}, 1)
    assert (records[4]["answer"], records[4]["calls"][0]["retries"]) == ("8", 1)
    assert records[4]["seconds"] < 3
    shown = project.sealed("show", "c4").out
    assert re.search(r'model call 1 +small, .*tokens 4 in \+ 1 out, cost \$0.25, after 1 outage\n +said "8"', shown)


@pytest.mark.parametrize("afterwards", ["return str(2 * input)", "os._exit(1)"])
def test_a_call_that_is_given_up_is_an_outage_whatever_the_agent_does_next(project, afterwards):
    agent = f"""
        import os
        from asking import ask

        def agent(input):
            try:
                return ask(input)
            except Exception:
                {afterwards}
    """
    project.write({"asking.py": ASKING})
    project.suite(doubles(2), agent=agent)
    with serving_models(lambda conversation: Fails(503, "down")) as server:
        result = project.pytest("-o", "sealed_patience=0.05", "--sealed-concurrency=1", env=server.environment)
    assert result.report["verdict"] == "undecided", result
    assert "An outage did not end, so trials are missing (small answered with HTTP 503: down)" in result.out
    assert (len(server.requests), project.records(result.report["run"])) == (2, [])


def test_an_agent_that_makes_no_call_imports_nothing_for_it(project):
    agent = """
        import sys

        def agent(input):
            loaded = {"httpx", "httpx2", "genai_prices", "pytest_sealed_eval.llm.calls.handler"} & sys.modules.keys()
            return sorted(loaded) or str(2 * input)
    """
    project.suite(doubles(2), agent=agent)
    assert project.pytest().code == 0


@pytest.mark.extended
def test_a_command_is_relayed_by_the_named_variable_alone_at_the_given_rate_and_prices(project):
    program = """
        import http.client, json, os, sys, urllib.parse

        assert os.environ["ANTHROPIC_BASE_URL"] == os.environ["OPENAI_BASE_URL"].removesuffix("/v1")
        address = urllib.parse.urlsplit(os.environ["MY_MODEL"])
        body = {"model": "small", "messages": [{"role": "user", "content": str(json.load(sys.stdin)["input"])}]}
        connection = http.client.HTTPConnection(address.netloc)
        connection.request("POST", f"{address.path}/chat/completions", json.dumps(body))
        print(json.load(connection.getresponse())["choices"][0]["message"]["content"])
    """
    project.suite(doubles(3))
    arrivals = []

    def script(conversation):
        arrivals.append(time.monotonic())
        return dataclasses.replace(doubled(conversation), cost=None)

    with serving_models(script) as server:
        options = {"command": [sys.executable, "-S", "program.py"], "models": {"MY_MODEL": server.url}}
        project.write({"program.py": program, "agent.yaml": options | {"prices": {"input": 1e6, "output": 0}}})
        began = time.monotonic()
        result = project.pytest("--sealed-agent=agent.yaml", "--sealed-rate=150/min", env=server.environment)
        assert result.code == 0, result
        assert max(arrivals) - began >= 0.8
        costs = {record["input"]: record["usage"]["cost"] for record in project.records(result.report["run"])}
        assert costs == {1: 1, 2: 2, 3: 3}

        server.script = lambda conversation: Fails(401, "Incorrect API key")
        result = project.pytest("--sealed-agent=agent.yaml", env=server.environment)
        assert (result.code, "Check the model's key." in result.out) == (4, True)


def test_checks_take_steps_usage_and_seconds_in_a_suite_with_no_world(project):
    verifier = """
        def check_answer(case, answer):
            assert answer == case.expected

        def check_uses_the_tool(case, steps):
            assert [(step.tool, step.result) for step in steps[:1]] == [("double", case.expected)]

        def check_is_cheap(usage, seconds):
            assert usage.cost < 0.07 and seconds < 600
    """

    def reference(case):
        step = {"tool": "double", "args": {"number": case["input"]}, "result": case["expected"]}
        return {"answer": case["expected"], "steps": [step]}

    cases = [case | {"reference": reference(case)} for case in doubles(4)]
    near_misses = [
        {"case": "c1", "answer": "2", "fails": "check_uses_the_tool"},
        {"case": "c1", **reference(cases[0]), "answer": "3"},
    ]
    project.suite(cases, near_misses, TOOL_USER, {"verifier.py": verifier}, verifier="verifier.py", seal=False)
    assert "change-argument" in project.seal().out
    with serving_models(doubling) as server:
        result = project.pytest(env=server.environment)
    passed = {id: case["candidate"] for id, case in result.report["cases"].items()}
    assert passed == {"c1": [True], "c2": [True], "c3": [True], "c4": [False]}, result
    assert "check_is_cheap" in result.out


def test_a_model_that_the_world_asks_is_not_the_agents(project):
    world = """
        import threading
        from pytest_sealed_eval import tool
        from asking import ask

        class World:
            total = None

            @tool
            def double(self, number: int):
                thread = threading.Thread(target=ask, args=(number,))
                thread.start()
                thread.join()
                self.total = ask(number)

            def state(self):
                return self.total
    """
    agent = "def agent(input, tools):\n    tools.double(input)"
    verifier = "def check_total(case, after):\n    assert after == case.expected"
    cases = [case | {"reference": {"steps": [{"double": {"number": case["input"]}}]}} for case in doubles(2)]
    files = {"world.py": world, "verifier.py": verifier, "asking.py": ASKING}
    with serving_models(doubled) as server:
        project.env |= server.environment
        config = {"world": "world.py:World", "verifier": "verifier.py"}
        project.suite(cases, [{"case": "c1", "steps": []}], agent, files, **config)
        result = project.pytest()
    assert result.code == 0, result
    assert [record.keys() & {"calls", "usage"} for record in project.records(result.report["run"])] == [set(), set()]


@pytest.mark.slow
def test_retried_calls_that_cluster_in_one_case_release_nothing_but_more_calls_are_no_cluster(project):
    agent = """
        from asking import ask

        def agent(input):
            return ask(input)

        def talkative(input):
            return [ask(input) for _ in range(8)][-1]
    """
    project.write({"asking.py": ASKING})
    project.suite(doubles(8), agent=agent, gate={"floors": {"all": 1}, "trials": 4})
    requests = itertools.count()

    def hard_on_case_1(conversation):
        is_refused = conversation.said_by("user") == ["1"] and next(requests) % 2 == 0
        return Fails(504) if is_refused else doubled(conversation)

    with serving_models(hard_on_case_1) as server:
        result = project.pytest("--sealed-concurrency=1", env=server.environment)
        assert (result.code, result.report["agents"]["candidate"]["outages"]) == (12, 0), result
        assert "Outages cluster in the candidate's trials of c1" in result.out

        server.script = lambda conversation: Fails(504) if next(requests) % 19 == 0 else doubled(conversation)
        result = project.pytest(
            "--sealed-agent=agent.py:talkative", "--sealed-baseline=agent.py:agent", env=server.environment
        )
        assert result.code == 0, result
