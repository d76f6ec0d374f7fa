"""What a run says that it spent, against what a server counted, and the limits on it."""

import os
import re
import signal
from unittest.mock import patch

import pytest

from pytest_sealed_eval.plugin.evaluating import _dollars as dollars
from support.dask_cluster import DaskCluster
from support.model_server import Fails, Says, serving_models
from support.project import doubles, wait_until

CENT = 0.01
ASK = """
    import os
    import httpx2
    from pytest_sealed_eval import Unavailable

    client = httpx2.Client(verify=False)  # Loading certificates takes longer than the trials.

    def ask(text):
        body = {"model": "own", "messages": [{"role": "user", "content": str(text)}]}
        return client.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=body)

    def is_first(name):
        return not os.path.exists(name) and not open(name, "w").close()
"""
TROUBLED = (
    ASK
    + """
    def agent(input):
        ask(input)
        if input == 2 and is_first("restarted"):
            raise Unavailable()
        if input == 3 and is_first("killed"):
            os._exit(1)
        ask(input)
        return str(2 * input)
"""
)
RUNAWAY = (
    ASK
    + """
    def agent(input):
        while ask(input).is_success and input == 2 and os.path.exists(os.environ["LOOP"]):
            pass
        return str(2 * input)
"""
)
JUDGED = {
    "verifier": "verifier.py",
    "files": {"verifier.py": "from pytest_sealed_eval import judge\ncheck_right = judge('{expected}', model='judge')"},
}


@pytest.fixture
def server(project):
    with serving_models(lambda conversation: Says("Done.", cost=CENT)) as server:
        project.env |= server.environment
        yield server


@pytest.fixture
def loop(project, tmp_path_factory):
    """RUNAWAY loops while this file is there. It is outside the project, so it is no part of the agent."""
    (file := tmp_path_factory.mktemp("switch") / "loop").touch()
    project.env["LOOP"] = str(file)
    return file


def counted_by(server):
    return {"paid": server.totals["answered"], "shared": 0, "cost": pytest.approx(server.totals["cost"]), "unpriced": 0}


def with_judge_and_outages(server):
    def script(conversation):
        if len(server.requests) % 5 == 0:
            return Fails(503)
        if conversation.model == "user":
            return Says("###STOP###", cost=CENT / 100)
        if conversation.model != "judge":
            return Says("Done.", cost=CENT)
        task, answer = re.findall(r"<\w+-\w+>\n(.*?)\n</", conversation.body["messages"][1]["content"], re.DOTALL)
        return Says("PASS" if answer == str(2 * int(task)) else "FAIL", cost=CENT / 10)

    return script


@pytest.mark.extended
def test_the_report_counts_what_the_server_did_through_outages_restarts_a_kill_a_judge_and_a_user(project, server):
    server.script = with_judge_and_outages(server)
    cases = doubles(3)
    cases[0]["persona"] = "You are brief."
    project.suite(cases, agent=TROUBLED, seal=False, conversation={"user": {"model": "user"}}, **JUDGED)
    sealing = project.seal("suite", "--concurrency=1")
    assert f"Model calls: {server.totals['answered']} paid, $0.0" in sealing.out

    server.totals.clear()
    result = project.pytest("--sealed-concurrency=1", "--sealed-markdown=report.md", "--sealed-html=report.html")
    assert result.report["model_calls"] == counted_by(server), result
    assert {request.model for request in server.requests} == {"own", "judge", "user"}
    assert [case["candidate"] for case in result.report["cases"].values()] == [[True], [True], [False]]
    assert result.report["agents"]["candidate"]["outages"] >= 1
    assert result.report["model_calls"]["cost"] > result.report["effort"]["candidate"]["cost"] + CENT
    line = f"Model calls: {server.totals['answered']} paid, "
    assert all(line in text for text in (result.out, *(" ".join(project.lines(f"report.{x}")) for x in ("md", "html"))))


@pytest.mark.slow
def test_shared_replies_and_the_check_of_outages_are_counted_and_the_limit_stops_a_judge(project, server):
    server.script = with_judge_and_outages(server)
    project.suite(doubles(3), agent=TROUBLED, gate={"floors": {"all": 0.5}, "trials": 2}, **JUDGED)
    project.write({"killed": ""})
    server.totals.clear()
    result = project.pytest("--sealed-concurrency=1", "--sealed-baseline=agent.py:agent")
    spent = result.report["model_calls"]
    assert spent | {"shared": 0} == counted_by(server), result
    assert spent["shared"] >= 12
    assert result.report["trials"]["candidate"] > 6

    server.totals.clear()
    stopped = project.pytest("--sealed-concurrency=1", "--sealed-agent=run:last", "--sealed-max-cost=0.0025")
    assert (stopped.code, stopped.report["model_calls"]) == (12, counted_by(server)), stopped
    assert server.totals["answered"] == 3


def test_the_limit_stops_a_runaway_trial_and_later_suites_and_the_run_resumes(project, server, loop):
    for folder in ("first", "second"):
        project.suite(doubles(3), agent=RUNAWAY, folder=folder)
    result = project.pytest("--sealed-max-cost=$0.10", "--sealed-concurrency=1")
    first, second = result.suites
    assert (result.code, server.totals["answered"], first["model_calls"]) == (12, 10, counted_by(server)), result
    assert first["reasons"][0] == second["reasons"][0] == "The limit of --sealed-max-cost=0.1 is spent."
    assert second["model_calls"]["paid"] == 0
    assert [(record["case"], record.get("error")) for record in project.records(first["run"])] == [("c1", None)]

    loop.unlink()
    server.totals.clear()
    resumed = project.pytest("first", f"--sealed-resume={first['run']}", "--sealed-max-cost=5")
    assert (resumed.code, resumed.report["model_calls"]) == (0, counted_by(server)), resumed
    assert resumed.report["trials"]["reused"] == 1


def test_a_call_without_a_price_is_not_free_and_stops_a_limited_run(project, server):
    server.script = lambda conversation: "Done."
    project.suite(agent=RUNAWAY)
    result = project.pytest("--sealed-max-cost=5", "--sealed-concurrency=1")
    assert (result.code, result.report["model_calls"]) == (12, {"paid": 1, "shared": 0, "cost": None, "unpriced": 1})
    assert "1 model call had no known price" in result.report["reasons"][0]
    assert "Model calls: 1 paid, cost unknown." in result.out


def test_an_interrupted_run_counts_the_call_that_was_under_way(project, server):
    server.script = lambda conversation: Says("Done.", cost=CENT) if len(server.requests) < 3 else None
    project.suite(agent=RUNAWAY)
    process = project.start("--sealed-concurrency=1", "--sealed-json=stopped.json")
    wait_until(lambda: len(server.requests) == 3)
    process.send_signal(signal.SIGTERM)
    process.wait(30)
    assert '"model_calls":{"paid":3,"shared":0,"cost":0.02,"unpriced":1}' in project.lines("stopped.json")[0]


RESTARTING = """
    import os
    from pytest_sealed_eval import Unavailable

    def agent(input, trial):
        with open("starts.log", "a") as file:
            file.write(f"{input}\\n")
        trial.usage(cost=0.5)
        if open("starts.log").read().split().count(str(input)) < 3:
            raise Unavailable()
        return str(2 * input)
"""


def test_the_budget_counts_restarts_and_their_reported_usage_is_spent(project):
    project.suite(agent=RESTARTING)
    project.write({"starts.log": ""})  # Landlock lets no new file beside a suite be read.
    result = project.pytest("--sealed-budget=7")
    assert (result.code, len(project.lines("starts.log"))) == (12, 7), result
    assert result.report["reasons"][0] == "The budget of 7 trials is spent. Resume, or raise --sealed-budget."
    assert result.report["model_calls"] == {"paid": 7, "shared": 0, "cost": 3.5, "unpriced": 0}


@pytest.mark.slow
def test_a_cluster_is_counted_and_keeps_both_limits(project, server, loop, tmp_path_factory):
    pytest.importorskip("distributed")
    project.write({"restarting.py": RESTARTING, "runaway.py": RUNAWAY, "starts.log": ""})
    project.suite(doubles(4), agent=TROUBLED)
    with DaskCluster(tmp_path_factory.mktemp("dask")) as cluster:
        with patch.dict(os.environ, server.environment, LOOP=str(loop)):
            cluster.add_workers(2, threads=1)
        address = f"--sealed-cluster={cluster.address}"
        troubled = project.pytest(address)
        assert (troubled.report["model_calls"], server.totals["answered"]) == (counted_by(server), 8), troubled

        restarting = project.pytest(address, "--sealed-agent=restarting.py:agent", "--sealed-budget=7")
        assert (restarting.code, len(project.lines("starts.log"))) == (12, 7), restarting
        assert restarting.report["model_calls"]["cost"] == 3.5

        server.totals.clear()
        runaway = project.pytest(address, "--sealed-agent=runaway.py:agent", "--sealed-max-cost=0.2")
        assert (runaway.code, runaway.report["model_calls"]) == (12, counted_by(server)), runaway
        assert 20 <= server.totals["answered"] <= 23


@pytest.mark.parametrize("amount", ["", "0", "-1", "five", "nan", "inf", "1,50", "5$", "1e3", "\N{EURO SIGN}5"])
def test_an_amount_that_is_not_plain_dollars_is_refused(amount):
    with pytest.raises(pytest.UsageError, match="give dollars above 0"):
        dollars(amount)


def test_a_run_is_estimated_from_its_first_round_and_then_from_the_last_run(project):
    agent = "def agent(input, trial):\n    trial.usage(cost=0.01)\n    return str(2 * input)\n"
    project.suite(doubles(20), agent=agent + "def blind(input):\n    return str(2 * input)", gate={})
    arguments = "--sealed-baseline=agent.py:blind", "--sealed-max-cost=100"
    first = project.pytest(*arguments)
    trials = first.report["trials"]["candidate"] + first.report["trials"]["baseline"]
    said = re.search(r"going by the first round, this run takes about (\d+) trials\D+\$([\d.]+)", first.out)
    assert (int(said[1]), float(said[2])) == pytest.approx((trials, first.report["model_calls"]["cost"]), rel=0.05)
    unseen = [each["message"] for each in first.report["findings"] if each["kind"] == "cost-not-seen"]
    assert len(unseen) == 1
    assert "does not limit the baseline" in unseen[0]
    assert (
        f"going by the last run, this run takes about {said[1]} trials"
        in project.pytest(*arguments, "--sealed-budget=0").out
    )
