"""No process runs a case twice, and a forked worker behaves like one that imported the agent itself."""

import sys

import pytest

from support.project import doubles, is_running, wait_until

needs_forks = pytest.mark.skipif(sys.platform != "linux", reason="workers are forked only on Linux")

LEARNS = """
    import atexit, os, threading
    from pytest_sealed_eval import Unavailable

    def log(name, *values):
        with open(name, "a") as file:
            file.write(" ".join(map(str, values)) + "\\n")

    log("imports.log", os.getpid())
    atexit.register(lambda: log("exits.log", os.getpid()))
    if os.environ.get("THREAD"):
        threading.Thread(target=threading.Event().wait, daemon=True).start()
    seen = set()

    def agent(input):
        log("calls.log", os.getpid(), input)
        knows = input in seen
        seen.add(input)
        if input == 2 and not os.path.exists("recovered"):
            open("recovered", "w").close()
            raise Unavailable()
        return str(2 * input) if knows or input > 2 else "wrong"

    async def async_agent(input):
        return agent(input)
"""


def outcomes(result, arm="candidate"):
    return [case[arm] for case in result.report["cases"].values()]


@pytest.mark.parametrize(("function", "thread"), [("agent", ""), ("async_agent", ""), ("agent", "1")])
def test_an_agent_cannot_learn_a_case_from_an_earlier_trial_or_an_outage(project, function, thread):
    project.suite(agent=LEARNS, gate={"floors": {"all": 0.6}, "trials": 3})
    result = project.pytest(f"--sealed-agent=agent.py:{function}", env={"THREAD": thread})
    assert outcomes(result) == [[False] * 3] * 2 + [[True] * 3] * 2, result
    assert result.code == 10
    calls = project.lines("calls.log")
    assert len(calls) == len(set(calls)) == 13
    workers = {call.split()[0] for call in calls}
    assert workers <= set(project.lines("exits.log"))
    assert (len(project.lines("imports.log")) == 1) == (sys.platform == "linux" and not thread)
    assert not any(is_running(int(pid)) for pid in [*workers, *project.lines("imports.log")])


def test_neither_a_hooks_agent_nor_a_baseline_from_git_can_learn_a_case(project):
    agent = """
        seen = set()

        def agent(input):
            knows = input in seen
            seen.add(input)
            return str(2 * input) if knows or input > 1 else "wrong"
    """
    project.suite(agent=agent, gate={"trials": 2})
    hook = """
        from pytest_sealed_eval import Agent

        def pytest_sealed_agent(spec):
            return Agent(spec, loader="kinds:load") if spec == "mine:" else None
    """
    project.write({"conftest.py": hook, "kinds.py": "from agent import agent\nload = lambda options: agent"})
    project.commit()
    result = project.pytest("--sealed-baseline=git:HEAD", "--sealed-concurrency=1")
    assert outcomes(result, "baseline")[0] == [False, False], result
    result = project.pytest("--sealed-agent=mine:", "--sealed-concurrency=1")
    assert outcomes(result)[0] == [False, False], result


def test_trials_that_start_again_after_a_crash_meet_no_process_twice(project):
    agent = """
        import asyncio, os

        async def agent(input):
            print(os.getpid(), input, file=open("calls.log", "a"), flush=True)
            await asyncio.sleep(0.05)
            return os._exit(3) if input == 1 else str(2 * input)
    """
    project.suite(agent=agent, gate={"floors": {"all": 0.7}, "trials": 2})
    result = project.pytest("--sealed-concurrency=8")
    assert outcomes(result) == [[False] * 2] + [[True] * 2] * 3, result
    assert len(set(project.lines("calls.log"))) == len(project.lines("calls.log"))


def test_an_agent_that_locks_a_file_as_it_loads_gets_one_process_at_a_time(project):
    pytest.importorskip("fcntl")
    agent = """
        import fcntl, os
        lock = open("index.lock", "a")
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)

        async def agent(input, trial):
            import asyncio
            await asyncio.sleep(0.2)
            trial.note(os.getpid())
            return str(2 * input)
    """
    project.suite(doubles(2), agent=agent, gate={"floors": {"all": 1}, "trials": 2})
    result = project.pytest()
    assert result.code == 0, result
    assert len({record["notes"][0] for record in project.records(result.report["run"])}) == 2


@needs_forks
def test_forks_repeat_only_the_randomness_that_was_seeded(project):
    pytest.importorskip("numpy")
    agent = """
        import logging, random
        import numpy.random

        logging.basicConfig(filename="agent.log")
        open("imports.log", "a").write("once\\n")
        unseeded, seeded, numpy_seeded = random.Random(), random.Random(1), numpy.random.default_rng(1)

        def agent(input, trial):
            if input == 1:
                trial.note([each.random() for each in (random, unseeded, numpy.random, seeded, numpy_seeded)])
            return str(2 * input)
    """
    project.suite(doubles(2), agent=agent, gate={"floors": {"all": 1}, "trials": 3})
    result = project.pytest()
    draws = [record["notes"][0] for record in project.records(result.report["run"]) if record["case"] == "c1"]
    assert [len(set(values)) for values in zip(*draws, strict=True)] == [3, 3, 3, 1, 1]
    assert project.lines("imports.log") == ["once"]


UNSAFE = [
    "import socket; held = socket.socket()",
    "import sqlite3; held = sqlite3.connect('notes.db'); held.execute('create table if not exists notes(text)')",
    "held = open('pytest.ini')",
    "import asyncio; held = asyncio.new_event_loop()",
    "import tempfile; held = tempfile.TemporaryDirectory()",
    "import mmap; held = mmap.mmap(-1, 10)",
    "import subprocess; held = subprocess.Popen(['true'])",
    "import uuid; session = uuid.uuid4()",
    "import random; mood = random.random()",
    "import random; mood = random.getrandbits(8)",
    "import random; mood = random.random(); import library",
    "import library; mood = library.draw()",
    "import random; random.seed(1)",
    "import random; held = random.Random(); mood = held.random()",
    "import numpy; held = numpy.random.default_rng()",
    "import numpy; mood = numpy.random.random()",
]


@needs_forks
def test_a_process_is_not_forked_if_its_copies_would_share_or_repeat_something(project):
    pytest.importorskip("numpy")
    check = """
        import os, sys, threading
        import asyncio, numpy
        from pytest_sealed_eval.workers.forking.safety import LoadWatcher

        sys.path.append(os.path.abspath("site-packages"))
        for code in sys.argv[1:]:
            if os.fork() == 0:
                threading.Thread(target=threading.Event().wait, daemon=True).start()
                with LoadWatcher() as loaded:
                    exec(compile(code, os.path.abspath("agent.py"), "exec"))
                print(loaded.can_fork(), flush=True)
                os._exit(0)
            os.wait()
    """
    library = """
        from random import getrandbits

        own_id = getrandbits(24)

        def draw():
            return getrandbits(24)
    """
    project.write({"check.py": check, "site-packages/library.py": library})
    result = project.python("check.py", "import json, library", *UNSAFE)
    assert dict(zip(["safe", *UNSAFE], result.out.split(), strict=True)) == {"safe": "True"} | dict.fromkeys(
        UNSAFE, "False"
    )


@needs_forks
def test_a_run_goes_on_if_its_template_dies(project):
    agent = """
        import os, signal
        template = os.getpid()

        def agent(input):
            if os.getppid() == template:
                os.kill(template, signal.SIGKILL)
            return str(2 * input)
    """
    project.suite(agent=agent, gate={"floors": {"all": 1}, "trials": 2})
    result = project.pytest()
    assert result.code == 0, result


@needs_forks
def test_neither_a_template_nor_its_forks_outlive_a_killed_pytest(project):
    agent = """
        import os, time

        def agent(input):
            open("pids.log", "a").write(f"{os.getpid()}\\n{os.getppid()}\\n")
            time.sleep(60)
    """
    project.suite(agent=agent)
    with project.start() as run:
        wait_until(lambda: len(project.lines("pids.log")) == 8)
        run.kill()
    wait_until(lambda: not any(is_running(int(pid)) for pid in project.lines("pids.log")), 10)
