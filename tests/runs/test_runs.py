"""Stored runs: regrading, baselines, resuming, and what happens to them when things go wrong."""

import functools
import json
import random
import shutil
import signal
import sys
import time

import pytest

from support.project import LOGGING_AGENT, doubles, is_running, wait_until

VERIFIER = "def check_answer(case, answer):\n    assert answer == case.expected"
NOISY = """
    import random

    def agent(input, trial):
        answers = [str(2 * input)] * 6 + [2 * input, "", None, {"a": (1, 2.5)}, "\\ud800"]
        return random.Random(trial.seed).choice(answers)
"""


def test_resuming_after_a_verifier_edit_makes_no_agent_call(project):
    project.suite(agent=LOGGING_AGENT, verifier="verifier.py", files={"verifier.py": VERIFIER})
    assert project.pytest().code == 0
    project.write({"verifier.py": VERIFIER + "\n    assert type(answer) is str"}, "suite")
    project.seal()
    result = project.pytest("--sealed-resume=last")
    assert result.code == 0, result
    assert result.report["trials"] == {"candidate": 0, "baseline": 0, "reused": 4}
    assert len(project.lines("calls.log")) == 4


@pytest.mark.extended
def test_resuming_after_one_input_of_a_thousand_changed_runs_that_case_alone(project):
    cases = doubles(1000)
    project.suite(cases, agent=LOGGING_AGENT)
    first = project.pytest()
    cases[500] |= {"input": 5000, "expected": "10000"}
    project.write({"cases.jsonl": cases}, "suite")
    project.seal("suite", "--loosen")
    stored = project.pytest("--sealed-baseline=run:last", "--sealed-budget=0")
    assert stored.code == 12
    assert "c501" in " ".join(stored.report["reasons"])
    result = project.pytest(f"--sealed-resume={first.report['run']}")
    assert result.code == 0, result
    assert project.lines("calls.log")[1000:] == ["5000"]


def test_nothing_is_reused_unless_named_and_a_changed_agent_cannot_resume(project):
    agent = "import helper\ndef agent(input):\n    return str(helper.FACTOR * input) + open('suffix.txt').read()"
    project.suite(agent=agent)
    originals = {"helper.py": "FACTOR = 2", "suffix.txt": ""}
    project.write(originals)
    run = project.pytest().report["run"]
    for name, edited in {"helper.py": "FACTOR = 30", "suffix.txt": "0"}.items():
        project.write(originals | {name: edited})
        result = project.pytest(f"--sealed-resume={run}")
        assert result.code == 4, result
        assert name in result.out
    assert project.pytest().code == 10
    project.write(originals | {"other.py": agent})
    assert project.pytest(f"--sealed-resume={run}", "--sealed-agent=other.py:agent").code == 4


def test_a_regraded_trial_gets_the_verdict_that_it_got_live(project):
    gate = {"floors": {"all": 0.3}, "trials": 5}
    project.suite(doubles(40), agent=NOISY, verifier="verifier.py", files={"verifier.py": VERIFIER}, gate=gate)
    live = project.pytest()
    shutil.move(project.root / ".sealed/runs" / live.report["run"], project.root / "artifact")
    regraded = project.pytest("--sealed-agent=run:artifact")
    assert regraded.report["cases"] == live.report["cases"]
    assert {outcome for case in live.report["cases"].values() for outcome in case["candidate"]} == {True, False}
    assert regraded.report["trials"] == {"candidate": 0, "baseline": 0, "reused": 200}


def test_the_verdict_depends_on_neither_order_nor_concurrency_nor_budget(project):
    cases = doubles(12)
    project.suite(cases, agent=NOISY, gate={"floors": {"all": 0.5}})
    whole = project.pytest("--sealed-baseline=agent.py:agent", "--sealed-concurrency=1")
    assert whole.code == 0, whole
    random.Random(0).shuffle(cases)
    project.write({"cases.jsonl": cases}, "suite")
    project.seal()
    spent = project.pytest("--sealed-baseline=agent.py:agent", "--sealed-concurrency=8", "--sealed-budget=37")
    assert spent.code == 12
    assert spent.report["trials"]["candidate"] + spent.report["trials"]["baseline"] == 37
    assert f"--sealed-resume={spent.report['run']}" in spent.out
    resumed = project.pytest("--sealed-resume=last")
    assert (resumed.code, resumed.report["trials"]["reused"]) == (0, 37)
    assert resumed.report["cases"] == whole.report["cases"]


def test_a_recorded_run_serves_as_the_baseline(project):
    cases = doubles(12)
    cases[0]["risk"] = "high"
    project.suite(cases, gate={})
    recorded = project.pytest("--sealed-record")
    baseline = f"--sealed-baseline=run:{recorded.report['run']}"
    assert recorded.code == 12
    assert baseline in recorded.out
    same = project.pytest(baseline)
    assert (same.code, same.report["trials"]["baseline"]) == (0, 0)
    project.write({"agent.py": "def agent(input):\n    return str(2 * input) if input > 1 else ''"})
    assert (
        project.pytest("--sealed-baseline=run:last").report["agents"]["baseline"]["spec"] == baseline.partition("=")[2]
    )
    assert project.pytest(baseline).code == 10


def test_a_damaged_or_newer_run_is_refused(project):
    project.suite()
    folder = project.root / ".sealed/runs" / project.pytest().report["run"]
    trials = folder / "candidate.jsonl"
    whole = trials.read_bytes()
    trials.write_bytes(whole[:-5])
    assert project.pytest(f"--sealed-resume={folder}").report["trials"] == {"candidate": 1, "baseline": 0, "reused": 3}
    trials.write_bytes(b"{oops}\n" + whole)
    result = project.pytest(f"--sealed-resume={folder}")
    assert result.code == 11
    assert "candidate.jsonl:1" in result.report["reasons"][0]
    (folder / "run.json").write_text(json.dumps({"format": 3}))
    result = project.pytest(f"--sealed-agent=run:{folder}")
    assert result.code == 11
    assert "format 3" in result.out


def test_a_store_that_cannot_be_written_is_never_green(project):
    project.suite(agent=LOGGING_AGENT)
    project.write({".sealed": "a file in the way"})
    result = project.pytest()
    assert result.code == 12, result
    assert "could not be stored" in result.out
    assert not project.lines("calls.log")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_a_disk_that_fills_up_loses_no_stored_trial(project):
    import resource

    project.suite(doubles(50), agent="def agent(input):\n    print('x ' * 1000)\n    return str(2 * input)")
    full = project.start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)))
    assert full.wait(60) == 12
    result = project.pytest("--sealed-resume=last")
    assert result.code == 0, result
    assert 15 < result.report["trials"]["reused"] < 50


def test_two_runs_at_once_keep_apart(project):
    project.suite()
    assert [process.wait(60) for process in [project.start(), project.start()]] == [0, 0]
    assert [len(project.records(run.name)) for run in (project.root / ".sealed/runs").iterdir()] == [4, 4]
    assert project.sealed("ledger", "verify").code == 0


SLOW = """
    import os, random, time

    def agent(input, trial):
        with open("workers.log", "a") as file:
            file.write(f"{os.getpid()}\\n")
        time.sleep(0.02)
        with open("finished.log", "a") as file:
            file.write(f"{input}\\n")
        return str(2 * input) if random.Random(trial.seed).random() < 0.9 else ""
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize("kills", [2, pytest.param(100, marks=pytest.mark.slow)])
def test_a_killed_run_resumes_to_the_uninterrupted_verdict(project, kills):
    project.suite(doubles(30), agent=SLOW, gate={"floors": {"all": 0.5}, "trials": 1})
    uninterrupted = project.pytest()
    chance = random.Random(0)
    for number in range(kills):
        shutil.rmtree(project.root / ".sealed")
        project.write({"finished.log": "", "workers.log": "", "cut.json": "an earlier release"})
        # A shell's background job ignores Ctrl-C, and so would the run that inherits from it.
        listen = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        process = project.start("--sealed-concurrency=2", "--sealed-json=cut.json", preexec_fn=listen)
        point = chance.randrange(4, 18)
        wait_until(lambda point=point: len(project.lines("finished.log")) >= point)
        time.sleep(chance.uniform(0, 0.02))
        process.send_signal([signal.SIGKILL, signal.SIGTERM, signal.SIGKILL, signal.SIGINT][number % 4])
        assert process.wait(30) != 0
        wait_until(lambda: not any(is_running(int(pid)) for pid in set(project.lines("workers.log"))), 5)
        (run,) = (project.root / ".sealed/runs").iterdir()
        left = (project.root / "cut.json").read_text()
        assert f"--sealed-resume={run.name}" in left if number % 2 else left == ""
        stored, finished = len(project.records(run.name)), len(project.lines("finished.log"))
        assert finished - stored <= 2, "only the trials under way may be missing"
        resumed = project.pytest("--sealed-resume=last")
        assert (resumed.code, resumed.report["cases"]) == (0, uninterrupted.report["cases"])
        assert len(project.lines("finished.log")) - finished == 30 - stored


def test_a_retried_job_does_not_compare_a_refused_agent_with_itself(project):
    project.suite(gate={"floors": {"all": 0.5}, "trials": 1})
    assert project.pytest().code == 0
    assert project.pytest("--sealed-agent=run:last", "--sealed-baseline=run:last").code == 4
    project.write({"agent.py": "def agent(input):\n    return str(2 * input) if input > 1 else ''"})
    assert project.pytest("--sealed-baseline=run:last").code == 10
    assert project.pytest("-k", "c1").code == 12
    assert project.pytest("--sealed-baseline=run:last").code == 10
    assert project.pytest("--sealed-resume=last", "--sealed-expect=all=down").code == 4


def test_suites_of_one_name_do_not_share_trials(project):
    project.suite(folder="x/evals")
    shutil.copytree(project.root / "x", project.root / "y")
    project.write({"x/agent.py": LOGGING_AGENT, "y/agent.py": "def agent(input):\n    return ''"})
    run = project.pytest("x/evals").report["run"]
    assert [project.pytest("y/evals", f"--sealed-resume={name}").code for name in ("last", run)] == [4, 4]


def test_resuming_notices_a_change_in_what_a_command_imports(project):
    project.suite()
    script = "import json, sys, rules\nprint(rules.FACTOR * json.load(sys.stdin)['input'])"
    project.write({"bot/main.py": script, "bot/rules.py": "FACTOR = 2"})
    assert project.pytest(f"--sealed-agent=cmd:{sys.executable} bot/main.py").code == 0
    project.write({"bot/rules.py": "FACTOR = 30"})
    result = project.pytest("--sealed-resume=last")
    assert result.code == 4, result
    assert "bot/rules.py" in result.out
