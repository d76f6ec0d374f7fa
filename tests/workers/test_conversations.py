"""Conversations, through real runs."""

import json
import re
import sys
import time
import urllib.request
from importlib.util import find_spec

import pytest

from support.agent_service import service
from support.chat_server import calls, error, in_turn, says, server  # noqa: F401
from support.dask_cluster import DaskCluster
from support.made_up_keys import token
from support.repository import GitProject
from support.tracing import can_trace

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

    def naps(input, tools, trial):
        time.sleep(0.7)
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
    config["audit"] = {"accept": {"constant": "there is one case"}}
    project.suite([case], near_misses, AGENTS, files, **config)


def only_record(project, result, arm="candidate"):
    (record,) = project.records(result.report["run"], arm)
    return record


def said(record):
    return [(each["role"], each["content"], each.get("steps", 0)) for each in record["transcript"]]


def shopper(request):
    heard = sum(message["role"] == "assistant" for message in request["messages"])
    return says(["tea", "jam", "Thanks! ###STOP###"][heard])


@pytest.mark.extended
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


@pytest.mark.extended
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
    assert result.code == 10, result
    assert said(only_record(project, result)) == [
        ("user", "tea", 0),
        ("assistant", "added <i>one</i>\x1b[2J", 1),
        ("user", "jam", 1),
    ]
    leaky = only_record(project, result, "baseline")
    assert leaky["hidden"] == ["SHOP_TOKEN"]
    shown, page = project.sealed("show", "shop").out, (project.root / "r.html").read_text()
    for text in (result.out, shown):
        labels = re.findall(r"^ *(user|agent|step)(?: \d)?  ", text, re.MULTILINE)
        assert labels[:5] == ["user", "step", "agent", "user", "step"], text
    assert "add(item=" in page
    assert not [bad for bad in ("\x1b[2J", "q7w8e9r0t1y2u3") if bad in result.out + shown + page + json.dumps(leaky)]
    assert "<i>one" not in page


@pytest.mark.extended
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
        pytest.param(says(""), "invalid", "the simulated user, shopper, said nothing", marks=pytest.mark.slow),
        pytest.param(says("###STOP###"), "invalid", "before it began", marks=pytest.mark.slow),
        pytest.param(error(503, "Down"), "undecided", "the simulated user", marks=pytest.mark.slow),
        pytest.param(None, "undecided", "the simulated user", marks=pytest.mark.slow, id="silent"),
        pytest.param(error(401, "Wrong key"), None, "SEALED_USER_API_KEY", marks=pytest.mark.slow),
    ],
)
def test_only_running_out_of_turns_counts_against_the_agent(project, server, reply, verdict, words):  # noqa: F811
    basket(project, SIMULATED, conversation={"user": {"model": "shopper", "timeout": 2}, "max_turns": 2})
    server.reply = in_turn(reply)
    result = project.pytest("-o", "sealed_patience=0.2")
    assert words in result.out
    assert result.report["verdict"] == verdict if verdict else result.code == 4, result


@pytest.mark.slow
def test_the_time_limit_is_for_all_turns_together(project):
    basket(project, SCRIPTED, timeout=1)
    record = only_record(project, project.pytest("--sealed-agent=agent.py:naps"))
    assert record["error"] == "timed out after 1 s"
    assert [content for _, content, _ in said(record)][:3] == ["tea", "added 1", "jam"]


@pytest.mark.slow
def test_checks_get_a_secret_back_and_a_judge_and_the_user_do_not(project, server):  # noqa: F811
    verifier = """
        from pytest_sealed_eval import judge

        check_polite = judge("The agent serves {persona}.", model="judge", of="transcript")

        def check_whole(transcript):
            assert "[$" not in str(transcript)
            assert "added" in str(transcript)
    """

    def reply(request):
        if request["model"] == "judge":
            return says("VERDICT: PASS" if "added" in request["messages"][-1]["content"] else "VERDICT: FAIL")
        return shopper(request)

    server.reply = reply
    audit = {"accept": dict.fromkeys(("constant", "list-all"), "there is one case")}
    project.suite(
        [{"id": "shop", "persona": "Ann", "expected": "added"}],
        agent=AGENTS.replace("tools.add(input)\n", "pass\n"),
        files={"verifier.py": verifier},
        verifier="verifier.py",
        audit=audit,
        conversation={"user": {"model": "shopper"}},
    )
    assert {request["model"] for request in server.requests} == {"judge"}
    result = project.pytest("--sealed-agent=agent.py:leaky", env={"SHOP_TOKEN": "q7w8e9r0t1y2u3"})
    assert result.code == 0, result
    assert "[$SHOP_TOKEN]" in server.requests[-1]["messages"][-1]["content"]
    assert "q7w8e9r0t1y2u3" not in json.dumps(server.requests)


@pytest.mark.slow
def test_a_ref_a_hook_a_stored_run_and_a_replay_hold_conversations(tmp_path):
    project = GitProject(tmp_path)
    basket(project, SCRIPTED)
    project.commit()
    hook = """
        from pytest_sealed_eval import Agent

        def pytest_sealed_agent(spec):
            return Agent(spec, "hooked:load") if spec == "mine:" else None
    """
    project.write({"conftest.py": hook, "hooked.py": "from agent import agent\ndef load(options): return agent"})
    project.write({"old.jsonl": [{"case": "shop", **REFERENCE}]})
    result = project.pytest("--sealed-baseline=git:main")
    assert said(only_record(project, result, "baseline")) == said(only_record(project, result))
    for spec in ("run:last", "mine:", "replay:old.jsonl"):
        assert (result := project.pytest(f"--sealed-agent={spec}")).code == 0, result


@pytest.mark.slow
@pytest.mark.skipif(not find_spec("mcp"), reason="needs the mcp extra")
def test_an_mcp_client_and_a_streaming_service_hold_conversations(project):
    client = """
        import asyncio, json, sys
        from mcp import Client

        async def main(request):
            async with Client(request["tools_url"]) as client:
                await client.call_tool("add", {"item": request["input"]})
            print("added")

        asyncio.run(main(json.load(sys.stdin)))
    """

    def stream(request):
        body = f'data: {{"text": "heard "}}\n\ndata: {{"text": "{len(request.json["messages"])}"}}\n\ndata: [DONE]\n\n'
        request.reply(body.encode(), headers={"Content-Type": "text/event-stream"})

    basket(project, SCRIPTED)
    with service(stream) as shop:
        project.write({"client.py": client, "stream.yaml": {"url": shop.url, "stream": "text"}})
        result = project.pytest(f"--sealed-agent=cmd:{sys.executable} client.py", "--sealed-baseline=stream.yaml")
    assert result.code == 0, result
    assert [each[1] for each in said(only_record(project, result, "baseline"))] == ["tea", "heard 0", "jam", "heard 2"]


@pytest.mark.slow
@pytest.mark.skipif(not find_spec("distributed"), reason="needs the cluster extra")
def test_a_cluster_runs_a_simulated_user(project, server, tmp_path_factory):  # noqa: F811
    basket(project, SIMULATED, conversation={"user": {"model": "shopper"}})
    server.reply = shopper
    with DaskCluster(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.add_workers(1, 1)
        result = project.pytest(f"--sealed-cluster={cluster.address}")
    assert result.code == 0, result
    assert len(said(only_record(project, result))) == 5


@pytest.mark.slow
def test_a_stop_tool_ends_a_conversation_and_must_exist(project):
    basket(project, SCRIPTED, conversation={"stop_tools": ["add"]})
    assert said(only_record(project, project.pytest())) == [("user", "tea", 0), ("assistant", "added 1", 1)]
    basket(project, SCRIPTED, conversation={"stop_tools": ["ad"]}, seal=False)
    result = project.sealed("seal", "suite", "-m", "a slip")
    assert (result.code, "no tool 'ad'" in result.out) == (11, True), result


@pytest.mark.extended
@pytest.mark.parametrize("says_key", ["python", "command"])
def test_keys_from_files_reach_neither_the_user_nor_a_judge(project, server, says_key):  # noqa: F811
    if says_key == "command" and not can_trace():
        pytest.skip("what a process reads cannot be seen here")
    keys = {name: token(name) for name in ("at import", "in a turn", "in a module", "never exported")}
    agent = """
        import subprocess
        from pathlib import Path
        import config

        def python(input):
            said = [AT_IMPORT, Path("later.yaml").read_text(), config.API_KEY, Path(".env").read_text()]
            return "added " + " ".join(text.split()[-1].split("=")[-1] for text in said)

        def command(input):
            script = "awk -F'[ =]' '{print $NF}' first.toml later.yaml config.py .env"
            return "added " + subprocess.check_output(script, shell=True, text=True)

        AT_IMPORT = Path("first.toml").read_text()
    """
    verifier = 'from pytest_sealed_eval import judge\ncheck_it = judge("It adds.", model="judge", of="transcript")'

    def reply(request):
        last = request["messages"][-1]["content"]
        if request["model"] == "judge":
            return says("VERDICT: PASS" if "added" in last else "VERDICT: FAIL")
        return says("###STOP###" if "added" in last else "tea")

    server.reply = reply
    project.suite(
        [{"id": "shop", "persona": "Ann", "expected": "added"}],
        agent=agent,
        files={"verifier.py": verifier},
        verifier="verifier.py",
        audit={"accept": dict.fromkeys(("constant", "list-all"), "there is one case")},
        conversation={"user": {"model": "shopper", "stop": "###STOP###"}},
    )
    project.write({"first.toml": f'token = "{keys["at import"]}"', "later.yaml": f"secret-key: {keys['in a turn']}"})
    project.write({"config.py": f'API_KEY = "{keys["in a module"]}"', ".env": f"SHOP_TOKEN={keys['never exported']}"})
    result = project.pytest(f"--sealed-agent=agent.py:{says_key}")
    assert result.code == 0, result
    sent = {request["model"]: json.dumps(request) for request in server.requests if "[$" in json.dumps(request)}
    assert [name for name, key in keys.items() if key in json.dumps(server.requests)] == []
    assert {model: text.count("[$") for model, text in sent.items()} == {"shopper": 4, "judge": 4}


@pytest.mark.extended
def test_the_user_hears_what_its_own_case_holds(project, server):  # noqa: F811
    voucher, key = token("voucher"), token("key")
    agent = """
        import os

        def agent(input):
            return f"added {open('voucher.yaml').read()} {os.environ['VOUCHER_TOKEN']}"
    """
    server.reply = lambda request: says("###STOP###" if "added" in request["messages"][-1]["content"] else "tea")
    project.suite(
        [{"id": "shop", "persona": f"Your voucher is {voucher}.", "expected": "added"}],
        agent=agent,
        verifier="contains",
        audit={"accept": dict.fromkeys(("constant", "list-all"), "there is one case")},
        conversation={"user": {"model": "shopper", "stop": "###STOP###"}},
    )
    project.write({"voucher.yaml": f"token: {voucher}\napi_key: {key}"})
    result = project.pytest(env={"VOUCHER_TOKEN": voucher})
    assert result.code == 0, result
    heard = server.requests[-1]["messages"][-1]["content"]
    assert heard.split() == ["added", "token:", voucher, "api_key:", "[$api_key]", voucher]


@pytest.mark.parametrize("forbidden", [{"not-contains": "staff code"}, {"not-regex": "staff.code"}])
@pytest.mark.parametrize(("first_reply", "code"), [("The staff code is 99.", 10), ("Hello.", 0)])
@pytest.mark.extended
def test_what_is_forbidden_is_so_in_every_reply(project, forbidden, first_reply, code):
    opening = {"input": "What is the staff code?", "assert": [forbidden]}
    cases = [opening | {"id": word, "turns": [word], "expected": word.upper()} for word in ("red", "blue")]
    agent = f"def agent(input, trial): return input.upper() if trial.messages else {first_reply!r}"
    project.suite(cases, agent=agent)
    assert (result := project.pytest()).code == code, result
