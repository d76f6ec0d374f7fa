"""Runs whose starting state is large, and so is stored once."""

import shutil
from pathlib import Path

import pytest

from pytest_sealed_eval.core.record import Record
from pytest_sealed_eval.core.values import encode
from pytest_sealed_eval.runs.store import CHUNK_BYTES, Store
from support.dask_cluster import DaskCluster
from support.in_process import in_process  # noqa: F401

WORLD = """
    import os
    from pytest_sealed_eval import tool

    class World:
        def __init__(self, fixture):
            self.db = {"orders": {f"o{n}": {"paid": 1, "note": "n" * 200} for n in range(100)}, "for": fixture}
            if token := os.environ.get("SHOP_TOKEN"):
                self.db["token"] = token

        @tool
        def pay(self, id):
            self.db["orders"][id] = {"note": "paid", "paid": 1.0}

        def state(self):
            return self.db
"""
VERIFIER = """
    import json, os

    def check_and_spoil(before, after, reference):
        is_right = after == reference
        for state in (before, after, reference):
            state["orders"]["o99"].pop("note")
            state["for"].append("spoiled")
        return is_right

    def check_exact(case, before, after):
        assert after["for"] == before["for"] == [case.id]
        assert after.get("token") == os.environ.get("SHOP_TOKEN")
        assert json.dumps(before["orders"]["o99"]) == json.dumps({"paid": 1, "note": "n" * 200})
        assert json.dumps(after["orders"][case.id]) == '{"note": "paid", "paid": 1.0}'
"""
AGENT = """
    import os

    def run(input, tools):
        tools.pay(id=input)
        if input == "o2":
            os._exit(1)
"""


def shop(project):
    cases = [
        {"id": id, "input": id, "fixture": [id], "reference": {"steps": [{"pay": {"id": id}}]}}
        for id in ("o0", "o1", "o2")
    ]
    near_misses = [{"case": "o0", "steps": [{"pay": {"id": "o1"}}]}]
    files = {"world.py": WORLD, "verifier.py": VERIFIER}
    project.suite(cases, near_misses, files=files, world="world.py:World", verifier="verifier.py")
    project.write({"agent.py": AGENT})


def passed(result):
    return {case: each["candidate"] for case, each in result.report["cases"].items()}


@pytest.mark.parametrize("token", [pytest.param("", marks=pytest.mark.slow), "Zq8vT2mXw91LpRk4"])
def test_a_large_state_is_stored_once_and_graded_as_it_was(project, token):
    if token:
        project.env["SHOP_TOKEN"] = token
    shop(project)
    for flag in ["--sealed-agent=agent.py:run", *(["--sealed-agent=run:last"] if token else [])]:
        result = project.pytest("suite", flag, "--sealed-concurrency=1")
        assert passed(result) == {"o0": [True], "o1": [True], "o2": [False]}, result
        run = Store(project.root).find("last")
        [start] = run.states.folder.iterdir()
        assert run.header.format == 2
        assert run.trials("candidate").stat().st_size < start.stat().st_size / 5
        assert ("[$SHOP_TOKEN]" in start.read_text()) == bool(token)
        killed = next(record for record in run.records("candidate") if record.case == "o2")
        assert (killed.before["for"], killed.after["orders"]["o2"]["note"]) == (["o2"], "paid")


def test_a_run_with_small_states_keeps_format_1(project):
    shutil.copytree(Path(__file__).parents[1] / "format1", project.root, dirs_exist_ok=True)
    project.pytest("till", "--sealed-agent=run:run")
    run = Store(project.root).find("last")
    assert (run.has_trials(), run.header.format, run.states.folder.exists()) == (True, 1, False)


@pytest.mark.slow
def test_a_cluster_sends_a_large_state_without_its_secret(project, tmp_path_factory, monkeypatch):
    pytest.importorskip("distributed")
    project.env["SHOP_TOKEN"] = "Zq8vT2mXw91LpRk4"
    monkeypatch.setenv("SHOP_TOKEN", project.env["SHOP_TOKEN"])
    shop(project)
    with DaskCluster(tmp_path_factory.mktemp("dask")) as cluster:
        cluster.add_workers(1, threads=2)
        result = project.pytest("suite", "--sealed-agent=agent.py:run", f"--sealed-cluster={cluster.address}")
    assert passed(result) == {"o0": [True], "o1": [True], "o2": [False]}, result
    stored = [file.read_text() for file in Store(project.root).find("last").states.folder.iterdir()]
    assert 1 <= len(stored) <= 2  # Each thread may have begun with another case.
    assert all("[$SHOP_TOKEN]" in text for text in stored)


def test_records_are_read_in_chunks_of_bounded_size(tmp_path):
    run = Store(tmp_path).start("suite", tmp_path, None, "", {})
    run.append("candidate", [encode(Record("c", n, answer="x" * (CHUNK_BYTES // 3))) for n in range(7)])
    assert [[each.trial for each in chunk] for chunk in run.chunks("candidate", 0)] == [[0, 1, 2], [3, 4, 5], [6]]
