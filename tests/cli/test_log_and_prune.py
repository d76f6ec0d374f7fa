"""`sealed log` and `sealed prune`."""

import os
import shutil
from pathlib import Path

from pytest_sealed_eval.core.case import Case
from pytest_sealed_eval.core.record import Usage
from pytest_sealed_eval.runs.history import history_of
from pytest_sealed_eval.runs.store import Store
from support.reported import reported, trial

WRONG = "def agent(input):\n    return 'no'\n"


def stored(project):
    return sorted(folder.name for folder in (project.root / ".sealed/runs").iterdir())


def test_the_log_has_rates_cost_and_time_and_no_figure_that_is_not_known(project):
    priced = {"a": [trial(usage=Usage(cost=0.5), seconds=2)], "b": [trial(False, usage=Usage(cost=1), seconds=4)]}
    _, whole = reported(project.root, priced, floors={"all": 0.5})
    _, partial = reported(project.root, {"a": "1"}, cases=[Case("a"), Case("b")], floors={"all": 1})
    _, damaged = reported(project.root, {"a": "1"}, floors={"all": 1})
    (damaged.folder / "report.json").write_text("{")

    header, *lines = (line.split() for line in project.sealed_in_process("log").out.splitlines())

    rows = {line[0]: line[3:] for line in lines}
    assert header == ["run", "suite", "verdict", "pass", "rate", "candidate", "cost", "cost/trial", "time/trial"]
    assert rows[whole.header.id] == ["released", "50%", "1/2", "$1.50", "$0.75", "3.0", "s"]
    assert (rows[partial.header.id], rows[damaged.header.id]) == (["undecided"], ["damaged"])
    _, middle, newest = sorted((whole, partial, damaged), key=lambda run: run.header.id)
    assert [each.header.id for each in history_of(middle)] == sorted(rows)[:2]
    assert [each.header.id for each in history_of(newest, 2)] == sorted(rows)[1:]


def test_the_log_reads_a_run_of_the_first_release(project):
    shutil.copytree(Path(__file__).parents[1] / "format1/run", project.root / ".sealed/runs/old")
    assert "refused 33% 1/3 3/3" in " ".join(project.sealed_in_process("log").out.split())


def test_pruning_spares_baselines_and_running_runs_and_leaves_the_ledger_whole(project):
    project.suite()
    project.write({"wrong.py": WRONG})
    spent, pinned, baseline = (project.pytest().report["run"] for _ in range(3))
    running, dead = (Store(project.root).start("suite", project.root / "suite", None, "", {}) for _ in range(2))
    for path in (dead.folder / "run.json", dead.folder):
        os.utime(path, (0, 0))
    newest = project.pytest("--sealed-agent=wrong.py:agent", f"--sealed-baseline=run:{pinned}").report["run"]
    before = stored(project)

    assert "Nothing to delete" in project.sealed_in_process("prune").out
    assert "Nothing to delete" in project.sealed_in_process("prune", "--keep=1", "--days=1").out
    assert spent in project.sealed_in_process("prune", "--keep=1", "--dry-run").out
    assert project.sealed_in_process("prune", "--suite=suit").code == 4
    assert stored(project) == before

    pruned = project.sealed_in_process("prune", "--keep=1")
    assert stored(project) == [pinned, baseline, running.header.id, newest]
    assert f"Kept {baseline}: it is the baseline for run:last" in pruned.out
    assert project.sealed_in_process("ledger", "verify").code == 0
    assert "no in 1 of 4 decisions; 2 candidates" in project.sealed_in_process("log").out

    (project.root / "suite").rename(project.root / "elsewhere")
    assert "its suite is missing" in project.sealed_in_process("prune", "--keep=1").out
    project.sealed_in_process("prune", "--keep=1", "--force")
    assert stored(project) == [running.header.id, newest]


def test_pruning_does_not_bring_back_a_claim_that_an_old_failure_withdrew(project, tmp_path_factory):
    mended = tmp_path_factory.mktemp("provider") / "mended"
    agent = f"import os\n\ndef agent(input):\n    return os.path.exists({str(mended)!r}) and str(2 * input)\n"
    claims = {"doubles": {"says": "It doubles.", "premises": {"all": {"says": "Always.", "slice": "all", "floor": 1}}}}
    project.suite(agent=agent + "# earlier\n", files={"claims.yaml": claims})
    project.pytest()
    project.write({"agent.py": agent})
    failure = project.pytest().report["run"]
    mended.touch()
    success = project.pytest().report["run"]

    pruned = project.sealed_in_process("prune", "--keep=1")

    assert stored(project) == [failure, success], pruned
    assert project.sealed_in_process("claims", "suite").code == 10
