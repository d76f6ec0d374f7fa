"""Comparisons and limits that would clear without showing anything."""

import json
import sys
import threading

import pytest

from pytest_sealed_eval.core.record import ModelCall, Record, Usage
from pytest_sealed_eval.core.usage import graded_usage
from support.loopback import LoopbackServer, QuietHandler, openai_environment
from support.model_server import Counts, Fails, Says, Sends, serving_models
from support.project import doubles

HALF = {"floors": {"all": 0.5}, "trials": 1}
WORSE = "def agent(input):\n    return str(2 * input) if input > 3 else 'sorry'\n"
CALLERS = """
    import os
    import httpx2

    def ask(model, input):
        body = {"model": model, "messages": [{"role": "user", "content": str(input)}]}
        reply = httpx2.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=body, verify=False)
        return reply.json()["choices"][0]["message"]["content"] if reply.is_success else "sorry"

    def old(input):
        return ask("old", input)

    def agent(input):
        return ask("new", input)

    def reports(input, tools, trial):
        trial.usage(cost=0.01)
        return ask("new", input)

    def reports_and_adds_a_model(input, tools, trial):
        ask("further", input)
        return reports(input, tools, trial)

    def reports_a_fee(input, tools, trial):
        trial.usage(cost=0.0025)
        return ask("new", input)

    def reports_one_call(input, tools, trial):
        trial.usage(tokens=20, cost=0.01)
        return [ask("new", input) for _ in range(3)][-1]
"""


def doubled(conversation):
    return Says(str(2 * int(conversation.said_by("user")[0])), counts=Counts(10, 10), cost=0.01)


def test_a_protected_slice_or_a_ratio_needs_a_baseline_unless_something_else_holds_it(project):
    cases = [case | {"tags": ["low" if case["input"] <= 3 else "high"]} for case in doubles(10)]
    limits = {"seconds": {"ratio": 2}}
    project.suite(cases, agent=WORSE, gate=HALF | {"protect": ["tag:low", "tag:high"], "limits": limits})
    result = project.pytest()
    assert result.code == 12
    low, ratio = result.report["reasons"]
    assert "fell short in tag:low" in low
    assert "limit on seconds is a `ratio`" in ratio
    assert project.pytest("--sealed-record").code == 0

    gate = HALF | {"protect": ["tag:high", "all"], "limits": {"seconds": {"ratio": 2, "mean": 60}}}
    project.suite(cases, agent=WORSE, gate=gate, folder="held")
    assert project.pytest("held").code == 0


def test_a_baseline_that_passes_nothing_is_beaten_only_by_a_perfect_candidate(project):
    project.suite(doubles(10), agent=WORSE, gate=HALF)
    project.write({"others.py": "def broken(input): return 'sorry'\ndef perfect(input): return str(2 * input)"})
    result = project.pytest("--sealed-baseline=others.py:broken")
    assert result.code == 12
    assert "The baseline passed no trial" in result.out
    assert project.pytest("--sealed-baseline=others.py:broken", "--sealed-agent=others.py:perfect").code == 0


@pytest.mark.extended
@pytest.mark.parametrize(
    ("new_reply", "code"), [("wrong", 12), (Fails(400), 0), (None, 0)], ids=["hidden loss", "same error", "repaired"]
)
def test_a_models_error_that_the_baseline_catches_counts_as_its_crash(project, new_reply, code):
    def script(conversation):
        if int(conversation.said_by("user")[0]) > 3:
            return doubled(conversation)
        return Fails(400) if conversation.model == "old" else new_reply or doubled(conversation)

    project.suite(doubles(10), agent=CALLERS, gate=HALF)
    with serving_models(script) as server:
        result = project.pytest("--sealed-baseline=agent.py:old", env=server.environment)
    assert result.code == code, result
    assert ("could hide a loss: it failed after a model call that got HTTP 400" in result.out) == (code == 12)


@pytest.mark.extended
def test_calls_that_an_agent_leaves_out_of_its_own_usage_count(project):
    project.suite(agent=CALLERS, gate=HALF | {"limits": {"cost": {"mean": 0.02}, "tokens": {"mean": 40}}})
    with serving_models(doubled) as server:
        result = project.pytest("--sealed-agent=agent.py:reports_one_call", env=server.environment)
    assert result.code == 10
    assert "$0.03" in result.out
    assert "60 tokens" in result.out


@pytest.mark.extended
@pytest.mark.parametrize(
    "settings", [{"gate": HALF | {"limits": {"cost": {"ratio": 1.2}}}}, {"gate": HALF, "assert": [{"max-cost": 1}]}]
)
def test_a_dearer_model_at_the_old_prices_clears_no_limit_on_cost(project, settings):
    project.suite(**settings)
    prices = {"input": 0.15, "output": 0.6}
    project.write({f"{model}.yaml": {"model": model, "prices": prices} for model in ("gpt-4o", "gpt-4o-mini")})
    with serving_models(lambda conversation: doubled(conversation).text) as server:
        dearer, cheaper = (
            project.pytest(f"--sealed-agent={new}.yaml", f"--sealed-baseline={old}.yaml", env=server.environment)
            for new, old in (("gpt-4o", "gpt-4o-mini"), ("gpt-4o-mini", "gpt-4o"))
        )
    assert dearer.code == 12
    assert "Update `prices`" in dearer.out
    assert cheaper.code == 0


@pytest.mark.extended
@pytest.mark.parametrize(("tier", "code"), [("priority", 12), ("default", 0)])
def test_nor_does_a_dearer_tier(project, tier, code):
    def reply(conversation):
        usage = {"prompt_tokens": 9, "completion_tokens": 1}
        choice = {"message": {"content": doubled(conversation).text}, "finish_reason": "stop"}
        served = {"model": "gpt-4o", "service_tier": conversation.body["service_tier"]}
        return Sends(json.dumps(served | {"choices": [choice], "usage": usage}).encode())

    project.suite(gate={"trials": 1, "limits": {"cost": {"ratio": 1.25}}})
    agent = {"model": "gpt-4o", "prices": {"input": 2, "output": 8}}
    project.write({f"{name}.yaml": agent | {"settings": {"service_tier": name}} for name in (tier, "auto")})
    with serving_models(reply) as server:
        result = project.pytest(f"--sealed-agent={tier}.yaml", "--sealed-baseline=auto.yaml", env=server.environment)
    assert (result.code, "gpt-4o priority" in result.out) == (code, code == 12), result


def test_a_change_that_was_tried_on_floors_alone_does_not_become_the_baseline(project):
    project.suite(doubles(10), gate=HALF)
    assert project.pytest().code == 0
    project.write({"agent.py": WORSE})
    assert project.pytest().code == 0
    assert project.sealed_in_process("prune", "--keep=1").code == 0
    assert project.pytest("--sealed-baseline=run:last").code == 10
    assert project.pytest("--sealed-record").code == 0
    assert project.pytest("--sealed-baseline=run:last").code == 0


@pytest.mark.extended
@pytest.mark.skipif(sys.platform != "linux", reason="commands are traced on Linux")
@pytest.mark.parametrize("is_stored", [False, True])
def test_a_commands_calls_to_a_new_provider_are_not_free(project, is_stored):
    program = """
        import json, os, sys, urllib.request

        body = {"model": "small", "messages": [{"role": "user", "content": str(json.load(sys.stdin)["input"])}]}
        for name in sys.argv[1:]:
            reply = urllib.request.urlopen(os.environ[name] + "/chat/completions", json.dumps(body).encode())
        print(json.load(reply)["choices"][0]["message"]["content"])
    """
    project.suite(doubles(3), gate=HALF | {"limits": {"cost": {"ratio": 1.2}}})
    with serving_models(doubled) as first, serving_models(doubled) as second:
        old = {"command": [sys.executable, "-S", "program.py", "FIRST"], "models": {"FIRST": first.url}}
        new = old | {"command": [*old["command"], "SECOND"]}
        named = new | {"models": {"FIRST": first.url, "SECOND": second.url}}
        project.write({"program.py": program, "old.yaml": old, "new.yaml": new, "named.yaml": named})

        def run(agent, *flags):
            return project.pytest(f"--sealed-agent={agent}.yaml", *flags, env={"SECOND": second.url, "no_proxy": "*"})

        def against(agent):
            spec = f"run:{run(agent, '--sealed-record').report['run']}" if is_stored else f"{agent}.yaml"
            return f"--sealed-baseline={spec}"

        unread = run("new", flag := against("old"))
        assert (unread.code, "No model call there counts" in " ".join(unread.out.split())) == (12, True), unread
        assert run("named", flag).code == 10
        assert run("new", against("new")).code == 0


RUNAWAYS = """
    import os, time
    import httpx2

    def ask(input):
        body = {"model": "m", "messages": [{"role": "user", "content": str(input)}]}
        return httpx2.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=body, verify=False)

    def calls(input):
        for _ in range(5 if input == 1 else 1):
            ask(input)
        return ask(0) if input == 1 else str(2 * input)

    def reports(input, trial):
        trial.usage(cost=0.05 if input == 1 else 0.01)
        return time.sleep(60) if input == 1 else str(2 * input)

    def raises(input, trial):
        if input == 1:
            raise RecursionError("too many steps")
        trial.usage(cost=0.01)
        return str(2 * input)

    def reports_at_the_end(input, trial):
        time.sleep(60 if input == 1 else 0)
        trial.usage(cost=0.01)
        return str(2 * input)
"""


@pytest.mark.extended
@pytest.mark.parametrize(
    ("agent", "code"), [("calls", 10), ("reports", 10), ("reports_at_the_end", 12), ("raises", 12)]
)
def test_a_trial_that_does_not_finish_is_not_free(project, agent, code):
    has_ended = threading.Event()

    def script(conversation):
        if conversation.said_by("user") == ["0"]:
            has_ended.wait()
        return doubled(conversation)

    project.suite(doubles(4), agent=RUNAWAYS, timeout=3, gate=HALF | {"limits": {"cost": {"mean": 0.015}}})
    with serving_models(script) as server:
        result = project.pytest(f"--sealed-agent=agent.py:{agent}", env=server.environment)
        has_ended.set()
    assert result.code == code, result


@pytest.mark.parametrize(("reported", "counted"), [(1, 4), (2, 5), (3.99, 6.99), (4, 4)])
def test_the_discount_is_added_back_unless_the_agent_reports_the_list_price(reported, counted):
    record = Record("c", usage=Usage(cost=reported), calls=(ModelCall("chat", cost=1, cache_discount=3),))
    assert graded_usage(record).cost == counted


@pytest.mark.extended
def test_a_reported_cost_does_not_cover_a_further_model_with_no_price(project):
    project.suite(agent=CALLERS, gate=HALF | {"limits": {"cost": {"ratio": 1.2}}})
    with serving_models(lambda conversation: doubled(conversation).text) as server:
        agents = ("--sealed-agent=agent.py:reports_and_adds_a_model", "--sealed-baseline=agent.py:reports")
        result = project.pytest(*agents, env=server.environment)
    assert (result.code, "also calls further" in result.out) == (12, True), result


@pytest.mark.extended
@pytest.mark.parametrize(
    "settings",
    [{"gate": HALF | {"limits": {"cost": {"mean": 0.003}}}}, {"gate": HALF, "assert": [{"max-cost": 0.003}]}],
)
@pytest.mark.parametrize(("agent", "cost"), [("agent", 0.000491), ("reports_a_fee", 0.0025)])
def test_a_discount_for_repeated_prompts_meets_no_limit_on_cost(project, settings, agent, cost):
    class Provider(QuietHandler):
        def do_POST(self):
            said = json.loads(self.read_body())["messages"][0]["content"]
            usage = {"prompt_tokens": 4000, "completion_tokens": 1, "prompt_tokens_details": {"cached_tokens": 3900}}
            self.reply({"choices": [{"message": {"content": str(2 * int(said))}}], "usage": usage})

    project.suite(agent=CALLERS, **settings)
    prices = {"input": 1 if agent == "agent" else 0.5, "output": 1, "cached_input": 0.1}
    project.write({"bot.yaml": {"python": f"agent.py:{agent}", "prices": prices}})
    with LoopbackServer(Provider).running() as server:
        result = project.pytest("--sealed-agent=bot.yaml", env=openai_environment(f"{server.root}/v1"))
    assert result.code == 10, result
    assert project.records(result.report["run"])[0]["usage"]["cost"] == pytest.approx(cost)
