"""Shared replies through `pytest --sealed`."""

import itertools
import re
from collections import Counter

import pytest

from support.made_up_keys import token
from support.model_server import Fails, Says, serving_models
from support.project import doubles

AGENT = """
    import os, time
    import httpx2

    client = httpx2.Client(base_url=os.environ["OPENAI_BASE_URL"], verify=False)

    def ask(text, **fields):
        body = {"model": "small", "messages": [{"role": "user", "content": text}], **fields}
        return client.post("/chat/completions", json=body).json()["choices"][0]["message"]["content"]

    def agent(input, trial):
        reply = ask(f"{input}", seed=trial.seed)
        trial.note(reply)
        return reply.split()[0]

    def dated(input):
        return ask(f"{input} at {time.time()}").split()[0]

    def retrying(input, trial):
        try:
            return agent(input, trial)
        except KeyError:
            return agent(input, trial)

    def reworded(input):
        return ask(f"{input} please").split()[0]
"""
STORE, BASELINE = "--sealed-replies=kept", "--sealed-baseline=agent.py:agent"


@pytest.fixture
def server():
    """Doubles the number, and adds one that no other reply has."""
    serials = itertools.count()

    def doubling(conversation):
        number = int(conversation.said_by("user")[0].split()[0])
        return Says(f"{2 * number} #{next(serials)}", model=server.model, cost=0.01)

    with serving_models(doubling) as server:
        server.model = "small-1"
        yield server


def run(project, server, *arguments, code=0, **env):
    server.requests.clear()
    result = project.pytest(*arguments, env=server.environment | env)
    assert result.code == code, result
    return result


def replies(project, result, arm):
    records = project.records(result.report["run"], arm)
    return {(each["case"], each.get("trial", 0)): each["notes"][0] for each in records}


def test_arms_share_by_default_and_runs_do_not(project, server):
    project.suite(doubles(2), agent=AGENT, gate={"trials": 2})
    result = run(project, server, BASELINE)
    candidate = replies(project, result, "candidate")
    assert candidate == replies(project, result, "baseline")
    assert len(set(candidate.values())) == len(server.requests) == 4
    records = [each for arm in ("candidate", "baseline") for each in project.records(result.report["run"], arm)]
    assert Counter(each["calls"][0].get("shared", False) for each in records) == {True: 4, False: 4}
    assert [each["usage"]["cost"] for each in records] == [0.01] * 8
    assert "could be shared" not in result.out

    result = run(project, server, BASELINE, "--sealed-agent=agent.py:dated")
    assert len(server.requests) == 8
    assert "first differ from the baseline's at messages[0].content: \"1 at " in result.out


def test_a_store_repeats_a_verdict_until_the_model_changes(project, server):
    project.suite(doubles(2), agent=AGENT, gate={"trials": 2, "floors": {"all": 1}})
    recording = run(project, server, STORE, "--sealed-record")
    result = run(project, server, STORE, BASELINE)
    assert not server.requests
    assert replies(project, result, "baseline") == replies(project, recording, "candidate")
    assert "all came from kept, so running the same candidate again repeats this verdict" in result.out

    server.model = "small-2"
    result = run(project, server, STORE, BASELINE, "--sealed-agent=agent.py:reworded")
    assert [each["usage"]["model"] for each in project.records(result.report["run"], "baseline")] == ["small-2"] * 4
    assert "small-2 now answers in place of small-1" in result.out
    assert not any(b"small-1" in path.read_bytes() for path in project.root.glob("kept/**/*.reply"))


def test_a_store_keeps_no_secret_and_no_passes_of_a_candidate_whose_failures_it_cannot_keep(project, server):
    project.suite(doubles(3), agent=AGENT, gate={"trials": 1})
    secret, doubling = f"sk-{token('shaped')}", server.script
    odd = {"1": f"2 {secret}", "2 please": Fails(400)}
    server.script = lambda conversation: odd.get(conversation.said_by("user")[0]) or doubling(conversation)
    run(project, server, STORE, BASELINE)
    kept = {path: path.read_bytes() for path in project.root.glob("kept/**/*.reply")}
    assert len(kept) == 2
    assert secret.encode() not in b"".join(kept.values())

    result = run(project, server, STORE, BASELINE, "--sealed-agent=agent.py:reworded", code=10)
    assert "This run's replies were not kept" in result.out
    assert set(project.root.glob("kept/**/*.reply")) == set(kept)


@pytest.mark.extended
def test_a_store_does_not_hide_the_errors_that_only_the_baseline_gets_past(project, server):
    project.suite(doubles(2), agent=AGENT, gate={"trials": 1})
    errors, doubling = iter([Fails(400, code="tool_use_failed")]), server.script
    server.script = lambda conversation: next(errors, None) or doubling(conversation)
    baseline = "--sealed-baseline=agent.py:retrying"
    run(project, server, STORE, baseline, "--sealed-agent=agent.py:retrying")
    result = run(project, server, STORE, baseline, code=10)
    assert not server.requests
    assert "now answers in place of" not in result.out


@pytest.mark.slow
def test_a_resumed_run_and_a_stored_baseline_never_reuse_another_rounds_replies(project, server):
    project.suite(doubles(2), agent=AGENT, gate={"trials": 3})
    cut = run(project, server, STORE, BASELINE, "--sealed-budget=5", code=12)
    assert "--sealed-replies=kept" in cut.report["next"]
    resumed = run(project, server, STORE, f"--sealed-resume={cut.report['run']}")
    earlier = replies(project, resumed, "candidate")
    assert earlier == replies(project, resumed, "baseline")
    assert len(set(earlier.values())) == 6
    result = run(project, server, STORE, f"--sealed-baseline=run:{resumed.report['run']}")
    assert set(replies(project, result, "candidate").values()).isdisjoint(earlier.values())


@pytest.mark.slow
def test_a_model_that_is_too_slow_times_out_in_both_arms(project, server):
    project.suite(doubles(2), agent=AGENT, timeout=2, gate={"trials": 1, "floors": {"all": 1}})
    first = iter([None])
    server.script = lambda asked: Says("4") if asked.said_by("user") == ["2"] else next(first, Says("2", delay=0.5))
    result = run(project, server, BASELINE, code=10)
    records = [each for arm in ("candidate", "baseline") for each in project.records(result.report["run"], arm)]
    errors = [each.get("error") for each in records if each["case"] == "c1"]
    assert errors == ["timed out after 2 s"] * 2


@pytest.mark.slow
def test_a_store_that_cannot_be_used_is_a_usage_error(project, server):
    project.suite(doubles(2), agent=AGENT)
    assert "inside the suite" in run(project, server, "--sealed-replies=suite/kept", code=4).out
    assert "cannot write to agent.py" in run(project, server, "--sealed-replies=agent.py", code=4).out
    assert "above 0" in run(project, server, STORE, "-o", "sealed_replies_days=0", code=4).out


@pytest.mark.slow
def test_judges_share_within_a_round_and_a_changed_judge_grades_both_arms_again(project, server):
    doubling, judge = server.script, ["judge-1"]

    def script(conversation):
        if conversation.model != "judge":
            return doubling(conversation)
        task, answer = re.findall(r"<\w+-\w+>\n(.*?)\n</", conversation.said_by("user")[0], re.DOTALL)
        return Says("PASS" if answer.strip() == str(2 * int(task)) else "FAIL", model=judge[0], cost=0)

    def judged(*arguments, **options):
        result = run(project, server, BASELINE, *arguments, **options)
        return result, sum(each.model == "judge" for each in server.requests)

    server.script = script
    project.env |= server.environment
    verifier = "from pytest_sealed_eval import judge\ncheck_right = judge('{expected}', model='judge')"
    agent = f"{AGENT}\n    def padded(input, trial):\n        return agent(input, trial) + ' '\n"
    project.suite(doubles(3), agent=agent, gate={"trials": 2}, verifier="verifier.py", files={"verifier.py": verifier})
    _, cold = judged(STORE)
    _, calibrating = judged(STORE)
    assert cold - calibrating == 6

    judge[0] = "judge-2"
    result, changed = judged(STORE, "--sealed-agent=agent.py:padded")
    assert "judge-2 now answers in place of judge-1" in result.out
    assert changed - calibrating == 12
    assert not any(b"judge-1" in path.read_bytes() for path in project.root.glob("kept/**/*.reply"))


@pytest.mark.extended
def test_a_client_with_other_settings_gets_no_stored_reply(project, server):
    agent = """
        import json, os, httpx2

        def agent(input):
            settings = {"auth": ("bot", "right")} | eval(os.environ["SETTINGS"])
            body = {"model": "small", "messages": [{"role": "user", "content": str(input)}]}
            reply = httpx2.Client(**settings).post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=body)
            return reply.json()["choices"][0]["message"]["content"].split()[0]
    """
    project.suite(doubles(2), agent=agent, gate={"trials": 1, "floors": {"all": 1}})
    proxy = {"proxy": server.root}
    others = [{"auth": None}, {"auth": ("bot", "wrong")}, {"follow_redirects": True}, proxy]
    own_code = "{'auth': lambda request: request}"
    for settings, paid in [({}, 2), ({}, 0), *((each, 2) for each in others), (proxy, 0), (own_code, 2), (own_code, 2)]:
        run(project, server, STORE, SETTINGS=str(settings))
        assert len(server.requests) == paid, settings
