"""Locks, runs, a ledger, kept replies and a commit's recording of release 0.2, which every later release must open."""

import json
import os
import shutil
import time
from datetime import datetime
from pathlib import Path

import pytest

from pytest_sealed_eval import Ledger
from pytest_sealed_eval.evidence.seal_usage import seal_usage
from pytest_sealed_eval.llm.replies.store import ReplyStore
from pytest_sealed_eval.runs.store import Store
from pytest_sealed_eval.seal.lock import read_lock
from support.in_process import in_process  # noqa: F401
from support.repository import GitProject

FORMAT2 = Path(__file__).parents[1] / "format2"


def passed(result):
    return {case: each["candidate"] for case, each in result.report["cases"].items()}


def test_a_run_with_a_packed_state_is_shown_regraded_and_compared_with(project):
    for name in ("suite", "run"):
        shutil.copytree(FORMAT2 / name, project.root / name)
    assert "paid" in project.sealed("show", "o1", "--run=run").out
    result = project.pytest("suite", "--sealed-agent=run:run", "--sealed-baseline=run:run")
    assert passed(result) == {"o0": [True], "o1": [True], "o2": [False]}, result
    [start] = (project.root / "run/states").iterdir()
    start.write_text(json.dumps({"orders": {}}))
    result = project.pytest("suite", "--sealed-agent=run:run")
    assert (result.code, f"{start.name} does not match its digest" in result.out) == (11, True), result


@pytest.mark.skipif(os.name != "posix", reason="needs symbolic links and file modes")
def test_a_run_with_a_mode_a_link_and_a_commit_is_graded_anew_and_keeps_its_format(project):
    shutil.copytree(FORMAT2 / "workspace", project.root, dirs_exist_ok=True)
    (project.root / "run/grades.json").unlink()
    result = project.pytest("suite", "--sealed-agent=run:run")
    assert (result.code, passed(result)) == (0, {"tidy": [True]}), result
    assert Store(project.root).find("last").header.format == 2


def test_a_run_shows_the_diff_of_an_edited_file_without_its_suite(project):
    shutil.copytree(FORMAT2 / "edited", project.root, dirs_exist_ok=True)
    shown = project.sealed("show", "raise", "--run=run").out
    assert "day 10 -week 50 +week 40" in " ".join(shown.split())


def test_a_comparison_with_model_calls_and_an_outage_is_shown_and_graded_anew(project):
    shutil.copytree(FORMAT2 / "compared", project.root, dirs_exist_ok=True)
    lock = read_lock(project.root / "suite")
    assert (lock.confine, lock.graded_by, lock.probes.tried["hedged"]) == (False, {"built-in verifiers": "2"}, 3)
    assert "intact   suite 1.0.0" in project.sealed("check", "suite").out
    assert "Model calls: 3 paid, 2 shared, $0.03" in project.sealed("show", "--run=run").out
    assert "model call 1" in project.sealed("show", "c3", "--run=run").out
    assert [each.case for each in Store(project.root).find(str(project.root / "run")).interrupted("candidate")] == [
        "c2"
    ]

    result = project.pytest("suite", "--sealed-agent=run:run")
    assert (result.code, passed(result)) == (10, {"c1": [True], "c2": [True], "c3": [False]}), result


def test_the_ledger_opens_and_can_be_added_to(tmp_path):
    ledger = Ledger(shutil.copy(FORMAT2 / "compared/ledger.jsonl", tmp_path))
    assert [(each.name, each.held) for each in ledger.report()] == [("expect:suite", 1)]
    assert seal_usage(ledger.path)[0].verdicts == {"refused": 1}
    ledger.predict("It goes on.", due="1d")
    assert ledger.verify()[0] == 4


def test_kept_replies_are_read_until_they_expire(tmp_path, monkeypatch):
    folder = shutil.copytree(FORMAT2 / "compared/replies", tmp_path / "replies")
    monkeypatch.setattr(time, "time", datetime.fromisoformat("2027-01-03T00:00Z").timestamp)
    store = ReplyStore(folder, days=7)
    replies = [entry.reply for each in folder.glob("*/*/") for entry in store.entries(each.name).values()]
    assert sorted((each.call.text, each.call.cost) for each in replies) == [("2", 0.01), ("4", 0.01), ("6", 0.01)]
    assert all(json.loads(each.raw.body)["choices"][0]["message"]["content"] == each.call.text for each in replies)


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_a_git_baseline_is_held_to_a_kept_recording(tmp_path):
    project = GitProject(tmp_path)
    shutil.copytree(FORMAT2 / "recorded", project.root, dirs_exist_ok=True)
    project.commit({"agent.py": "def agent(input):\n    return str(2 * input) if input > 2 else ''"})
    result = project.pytest("suite", "--sealed-baseline=git:main", "--sealed-replies=replies")
    assert (result.code, result.report["next"]) == (12, "sealed show c2"), result
    assert "worse than an earlier commit as a job recorded it" in result.report["reasons"][0]
