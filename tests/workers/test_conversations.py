"""Conversations, through real runs."""

import json
import sys
import time
import urllib.request

import pytest

from support.agent_service import service
from support.chat_server import calls, error, in_turn, says, server  # noqa: F401

WORLD = """
    from pytest_sealed_eval import tool

    class Basket:
        def __init__(self, fixture):
            self.items = []

        @tool
        def add(self, item: str):
            self.items.append(item)
            return len(self.items)

        def state(self):
            return self.items
"""
VERIFIER = """
    def check_items(case, after):
        assert after == case.expected

    def check_said(transcript):
        assert transcript[-1]["role"] == "assistant"
        assert any("added" in each["content"] for each in transcript if each["role"] == "assistant")
"""
REFERENCE = {"steps": [{"add": {"item": "tea"}}, {"add": {"item": "jam"}}], "answer": "added"}
SCRIPTED = {"id": "shop", "input": "tea", "turns": ["jam"], "expected": ["tea", "jam"], "reference": REFERENCE}
SIMULATED = {"id": "shop", "persona": "a hidden wish", "expected": ["tea", "jam"], "reference": REFERENCE}
AGENTS = """
    import json, os, time

    def agent(input, tools, trial):
        trial.note(messages=trial.messages, session=trial.session)
        assert "hidden wish" not in repr((input, vars(trial), os.environ))
        trial.messages.append("mine to spoil")
        return f"added {tools.add(input)}"

    async def later(input, tools, trial):
        return agent(input, tools, trial)

    def leaky(input, tools, trial):
        tools.add(input)
        return "<b>added</b>\\x1b[2J " + os.environ["SHOP_TOKEN"] if input == "tea" else "bye"

    def dies(input, tools, trial):
        tools.add(input)
        return os._exit(3) if trial.messages else "added <i>one</i>\\x1b[2J"
"""


def basket(project, case, **config):
    near_misses = [{"case": "shop", "answer": "added"}, {"case": "shop", **REFERENCE, "answer": "no"}]
    files = {"world.py": WORLD, "verifier.py": VERIFIER}
    config = {"world": "world.py:Basket", "verifier": "verifier.py", "grade_answer": True} | config
    project.suite([case], near_misses, AGENTS, files, **config)


def only_record(project, result, arm="candidate"):
    (record,) = project.records(result.report["run"], arm)
    return record


def said(record):
    return [(each["role"], each["content"], each.get("steps", 0)) for each in record["transcript"]]


def shopper(request):
    heard = sum(message["role"] == "assistant" for message in request["messages"])
    return says(["tea", "jam", "Thanks! ###STOP###"][heard])


def test_a_service_and_a_command_get_the_history_a_session_and_one_tools_url(project):
    basket(project, SCRIPTED)
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def behave(request):
        first = next(each.json for each in shop.requests if each.json["session"] == request.json["session"])
        body = json.dumps({"item": request.json["input"]}).encode()
        with direct.open(f"{first['tools_url']}/add", body) as reply:
            request.reply({"answer": f"added {json.load(reply)['result']}"})

    project.write({"echo.py": "import sys; print(sys.stdin.read())"})
    template = {"messages": ["{{messages}}", {"role": "user", "content": "{{input}}"}], "id": "{{session}}"}
    project.write({"echo.yaml": {"command": [sys.executable, "echo.py"], "request": template, "answer": "."}})
    with service(behave) as shop:
        result = project.pytest(f"--sealed-agent={shop.url}", "--sealed-baseline=echo.yaml")
    assert result.code == 0, result
    first, second = (each.json for each in shop.requests)
    assert first["messages"] == []
    assert second["messages"] == [{"role": "user", "content": "tea"}, {"role": "assistant", "content": "added 1"}]
    assert (first["session"], first["tools_url"]) == (second["session"], second["tools_url"])
    echoed = only_record(project, result, "baseline")["answer"]
    assert [each["role"] for each in echoed["messages"]] == ["user", "assistant", "user"]
    assert echoed["id"] == echoed["messages"][1]["content"]["id"] != first["session"]


def test_a_chat_agent_keeps_its_tool_messages_and_a_forgetful_request_is_a_mistake(project, server):  # noqa: F811
    basket(project, SCRIPTED)
    project.write({"chat.yaml": {"model": "small"}, "forgets.yaml": {"url": server.url, "request": "{{input}}"}})
    server.reply = in_turn(
        calls(("add", '{"item": "tea"}')), says("added"), calls(("add", '{"item": "jam"}')), says("bye")
    )
    result = project.pytest("--sealed-agent=chat.yaml")
    assert result.code == 0, result
    roles = [message["role"] for message in server.requests[-1]["messages"]]
    assert roles == ["user", "assistant", "tool", "assistant", "user", "assistant", "tool"]
    assert only_record(project, result)["answer"] == "bye"

    result = project.pytest("--sealed-agent=forgets.yaml")
    assert (result.code, len(server.requests)) == (4, 4), result
    assert "{{messages}}" in result.out


def test_a_killed_trial_keeps_its_transcript_and_reports_show_it_as_text(project):
    basket(project, SCRIPTED)
    project.env["SHOP_TOKEN"] = "q7w8e9r0t1y2u3"
    result = project.pytest("--sealed-agent=agent.py:dies", "--sealed-baseline=agent.py:leaky", "--sealed-html=r.html")
    assert result.code == 1, result
    assert said(only_record(project, result)) == [
        ("user", "tea", 0),
        ("assistant", "added <i>one</i>\x1b[2J", 1),
        ("user", "jam", 1),
    ]
    leaky = only_record(project, result, "baseline")
    assert leaky["hidden"] == ["SHOP_TOKEN"]
    shown, page = project.sealed("show", "shop").out, (project.root / "r.html").read_text()
    for text in (result.out, shown):
        labels = [line.split()[0] for line in text.splitlines() if line.strip().startswith(("user ", "agent ", "step "))]
        assert labels[:5] == ["user", "step", "agent", "user", "step"], text
    assert "add(item=" in page
    assert not [bad for bad in ("\x1b[2J", "q7w8e9r0t1y2u3") if bad in result.out + shown + page + json.dumps(leaky)]
    assert "<i>one" not in page


def test_a_simulated_user_is_shared_retried_and_off_the_agents_clock(project, server):  # noqa: F811
    settings = dict(project.env)
    project.env = {name: value for name, value in settings.items() if not name.endswith("_API_KEY")}
    basket(project, SIMULATED, conversation={"user": {"model": "shopper"}}, timeout=2)
    assert server.requests == []

    def slow_at_first(request):
        if len(server.requests) == 1:
            time.sleep(2.2)
            return error(429, "Slow down", headers={"retry-after-ms": "10"})
        return shopper(request)

    server.reply = slow_at_first
    result = project.pytest("--sealed-agent=agent.py:later", "--sealed-baseline=agent.py:agent")
    assert result.code == 0, result
    sessions = set()
    for arm in ("candidate", "baseline"):
        record = only_record(project, result, arm)
        assert [content for _, content, _ in said(record)] == ["tea", "added 1", "jam", "added 2", "Thanks! ###STOP###"]
        assert record["answer"] == "added 2"
        assert not {"usage", "calls", "error"} & record.keys()
        assert record["notes"][0]["session"] == record["notes"][1]["session"]
        assert [each["content"] for each in record["notes"][1]["messages"]] == ["tea", "added 1"]
        sessions.add(record["notes"][0]["session"])
    assert len(sessions) == 2
    assert "a hidden wish" in server.requests[0]["messages"][0]["content"]
    assert len(server.requests) == 1 + 3


@pytest.mark.parametrize(
    ("reply", "verdict", "words"),
    [
        (says("more tea"), "refused", "ran out of turns"),
        pytest.param(says(""), "invalid", "the simulated user, shopper, said nothing"),
        pytest.param(says("###STOP###"), "invalid", "before it began", marks=pytest.mark.slow),
        pytest.param(error(503, "Down"), "undecided", "the simulated user", marks=pytest.mark.slow),
        pytest.param(error(401, "Wrong key"), None, "SEALED_USER_API_KEY", marks=pytest.mark.slow),
    ],
)
def test_only_running_out_of_turns_counts_against_the_agent(project, server, reply, verdict, words):  # noqa: F811
    basket(project, SIMULATED, conversation={"user": {"model": "shopper"}, "max_turns": 2})
    server.reply = in_turn(reply)
    result = project.pytest("-o", "sealed_patience=0.2")
    assert words in result.out
    assert result.report["verdict"] == verdict if verdict else result.code == 4, result
