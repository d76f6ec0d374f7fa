"""`--sealed-cluster`, against a real scheduler and two workers."""

import importlib.util
import json
import socket
import subprocess
import sys

import pytest

from support.dask_cluster import DaskCluster
from support.mechanisms import require
from support.project import is_running, wait_until

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("distributed"), reason="needs the cluster extra")

WORLD = """
    from pytest_sealed_eval import tool

    class Counter:
        def __init__(self, fixture, folder):
            self.total = int((folder / fixture).read_text())
            self.files = sorted(path.name for path in folder.rglob("*") if path.is_file())

        @tool
        def add(self, amount):
            self.total += amount
            return self.files

        def state(self):
            return self.total
"""
AGENT = """
    import os, random, time

    def agent(input, tools, trial):
        with open("calls.log", "a") as file:
            file.write(f"{os.getpid()}\\n")
        trial.note(os.getpid())
        time.sleep(60 if input == 5 and trial.seed % 3 == 0 else float(open("pause.txt").read()))
        tools.add(input + (random.Random(trial.seed).random() < 0.3))
"""


@pytest.mark.extended
def test_a_cluster_gives_the_local_verdicts_even_when_a_worker_is_killed(project, tmp_path_factory):
    cases = [
        {"input": n, "fixture": "start.txt", "expected": 10 + n, "reference": {"steps": [{"add": {"amount": n}}]}}
        | {"id": f"c{n}"}
        for n in range(1, 9)
    ]
    files = {
        "world.py": WORLD,
        "start.txt": "10",
        "verifier.py": "def check_total(case, after):\n    return after == case.expected",
    }
    near_misses = [{"case": "c1", "steps": [{"add": {"amount": 2}}]}]
    config = {"world": "world.py:Counter", "verifier": "verifier.py", "timeout": 2}
    project.suite(cases, near_misses, AGENT, files, gate={"floors": {"all": 0.3}, "trials": 3}, **config)
    project.write({"pause.txt": "0"})
    local = project.pytest()
    assert local.code == 0, local

    project.write({"pause.txt": "0.15", "calls.log": ""})
    with DaskCluster(tmp_path_factory.mktemp("dask")) as cluster:
        doomed, _ = cluster.add_workers(2, threads=2)
        process = project.start(f"--sealed-cluster={cluster.address}", "--sealed-json=cluster.json")
        wait_until(lambda: len(set(project.lines("calls.log"))) >= 4, 60)
        doomed.kill()
        assert process.wait(90) == 0
        wait_until(lambda: not any(is_running(int(pid)) for pid in set(project.lines("calls.log"))), 10)

    (report,) = json.loads((project.root / "cluster.json").read_text())["suites"]
    assert report["cases"] == local.report["cases"]
    records = project.records(report["run"])
    assert sorted((each["case"], each.get("trial", 0)) for each in records) == [
        (case["id"], trial) for case in cases for trial in range(3)
    ]
    cases_and_processes = [(each["case"], *each["notes"]) for each in records if "error" not in each]
    assert len(set(cases_and_processes)) == len(cases_and_processes)
    assert {each["error"] for each in records if "error" in each} == {"timed out after 2 s"}
    assert {tuple(step["result"]) for each in records for step in each.get("steps", ())} == {("start.txt", "world.py")}


@pytest.mark.slow
def test_a_killed_run_leaves_no_agent_on_the_cluster(project, tmp_path_factory):
    agent = """
        import os, time

        def agent(input):
            print(os.getpid(), file=open("pids", "a"), flush=True)
            time.sleep(60)
    """
    project.suite(agent=agent)
    with DaskCluster(folder := tmp_path_factory.mktemp("dask")) as cluster:
        cluster.add_workers(1, threads=2)
        process = project.start(f"--sealed-cluster={cluster.address}")
        wait_until(lambda: len(project.lines("pids")) == 2, 60)
        process.kill()
        process.wait()
        wait_until(lambda: not any(is_running(int(pid)) for pid in project.lines("pids")), 20)
        project.write({"agent.py": "def agent(input):\n    return str(2 * input)"})
        result = project.pytest(f"--sealed-cluster={cluster.address}")
        assert result.code == 0, result
        assert not any("Traceback" in log.read_text() for log in folder.glob("*.log"))


@pytest.mark.slow
def test_a_cluster_that_is_not_there_or_has_no_worker_is_never_green(project, tmp_path_factory):
    project.suite()
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        result = project.pytest(f"--sealed-cluster=tcp://127.0.0.1:{unused.getsockname()[1]}")
    assert result.code == 4, result
    assert "cannot reach a Dask scheduler" in result.out
    with DaskCluster(tmp_path_factory.mktemp("dask")) as cluster:
        result = project.pytest(f"--sealed-cluster={cluster.address}", "-o", "sealed_patience=1")
    assert result.code == 12, result
    assert "the cluster has no worker" in result.out


@pytest.mark.extended
def test_a_worker_must_have_the_same_prompt_library_and_settings(project, tmp_path_factory):
    require("namespace")
    agent = """
        import os, arithmetic, msgspec, yaml

        def agent(input):
            assert open("here/key.toml").read() and os.environ.get("ONLY_ON_WORKERS")
            return str(int(open("here/prompt.txt").read()) * int(os.environ.get("FACTOR", 1)) * arithmetic.ONE * input)
    """
    project.suite(agent=agent)
    same = {"prompt.txt": "2", "site-packages/arithmetic.py": "ONE = 1"}
    project.write(same | {"key.toml": "api_key = 'a1B2c3D4e5F6'"}, "here")
    project.write(same | {"key.toml": "api_key = 'f6E5d4C3b2A1'"}, "there")
    here, there = project.root / "here", project.root / "there"
    with DaskCluster(folder := tmp_path_factory.mktemp("dask")) as cluster:
        # As on another machine, the worker has files of its own at the same paths.
        script = f'mount --bind {there} {here} && ONLY_ON_WORKERS=1 exec "$@"'
        worker = [sys.executable, "-m", "dask", "worker", cluster.address, "--no-nanny", "--no-dashboard"]
        command = ["unshare", "-rm", "sh", "-c", script, "sh", *worker, "--host=127.0.0.1", "--nthreads=1"]
        cluster.processes.append(subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL))

        def run(changes, **variables):
            project.write(same | changes, "here")
            variables["PYTHONPATH"] = str(here / "site-packages")
            return project.pytest(f"--sealed-cluster={cluster.address}", env=variables)

        assert (result := run({}, UNUSED="1")).code == 0, result
        for result, named in [
            (run({"prompt.txt": "3"}), "prompt.txt"),
            (run({"site-packages/arithmetic.py": "ONE = 0"}), "library arithmetic"),
            (run({}, FACTOR="0"), "$FACTOR"),
        ]:
            assert (result.code, named in result.out) == (4, True), result
