"""Stored trials count only for the agent that made them, and only a sound run is a baseline."""

import sqlite3
import sys
from contextlib import closing

import pytest

from support.tracing import can_trace

AGENT = """
    import os, library

    def agent(input):
        settings = {name.lower(): value for name, value in os.environ.items()}
        prefix, field = "SHOP_", "tone"
        os.environ["SERVICE_API_KEY"], os.getenv("GITHUB_RUN_ID"), os.getenv("STYLE"), open(".env").read()
        return str(library.FACTOR * input) if os.environ["MODEL"] == "model-of-monday" else settings.get(field)
"""


def refusal(project, run, **changed):
    result = project.pytest("suite", f"--sealed-resume={run}", env=changed)
    assert result.code == 4, result
    return result.out


def test_resuming_notices_variables_and_libraries_but_not_a_new_job(project):
    project.suite(agent=AGENT)
    project.write({"site-packages/library.py": "FACTOR = 2", ".env": "LEVEL=1\nOTHER_TOKEN=first"})
    project.env |= {"PYTHONPATH": str(project.root / "site-packages"), "MODEL": "model-of-monday", "SHOP_TONE": "dry"}
    project.env |= {"SERVICE_API_KEY": "first-key", "GITHUB_RUN_ID": "1", "UNRELATED": "1"}
    run = project.pytest("suite").report["run"]
    assert "model-of-monday" not in project.lines(f".sealed/runs/{run}/run.json")[0]
    assert "$MODEL" in refusal(project, run, MODEL="other")

    project.write({".env": "LEVEL=1\nOTHER_TOKEN=second"})
    new_job = {"SERVICE_API_KEY": "second-key", "GITHUB_RUN_ID": "2", "UNRELATED": "2", "PWD": "/"}
    resumed = project.pytest("suite", f"--sealed-resume={run}", env=new_job)
    assert (resumed.code, resumed.report["trials"]["reused"]) == (0, 4), resumed

    assert "$MODEL, $SHOP_TONE, $STYLE" in refusal(project, "last", MODEL="other", STYLE="new", SHOP_TONE="warm")
    project.write({"site-packages/library.py": "FACTOR = 30", ".env": "LEVEL=2"})
    assert ".env, the library library" in refusal(project, run)


@pytest.mark.skipif(sys.platform == "win32", reason="needs sh")
def test_resuming_notices_what_a_command_and_its_agent_file_use(project):
    project.suite()
    script = 'echo call >> calls.txt; echo "$1 $FLAVOUR"; cat prompt.txt parts/*'
    files = {"bot.sh": script, "prompt.txt": "old", "parts/a.md": "old", "README.md": "old", "calls.txt": ""}
    project.write(files | {"bot.yaml": {"command": "sh bot.sh ${SIZE}"}})
    project.env["SIZE"] = "1"
    run = project.pytest("suite", "--sealed-agent=bot.yaml").report["run"]
    project.write({"prompt.txt": "new", "parts/a.md": "new", "README.md": "new"})
    if can_trace():  # Otherwise it cannot be told that the command only writes to it.
        project.write({"calls.txt": "more"})
    assert "since: parts/a.md, prompt.txt, $FLAVOUR, $SIZE\n" in refusal(project, run, SIZE="2", FLAVOUR="mint")


@pytest.mark.extended
def test_resuming_notices_an_edit_to_a_database_that_the_agent_writes(project):
    agent = """
        import contextlib, sqlite3

        def agent(input):
            with contextlib.closing(sqlite3.connect("data/bot.db", timeout=30)) as database, database:
                database.execute("insert into calls values (?)", [input])
                return str(input * database.execute("select factor from settings").fetchone()[0])
    """

    def edit(script):
        with closing(sqlite3.connect(project.root / "data/bot.db")) as database:
            database.executescript(script)

    project.suite(agent=agent)
    (project.root / "data").mkdir()
    edit("create table calls (input); create table settings as select 2 as factor")
    run = project.pytest("suite", "--sealed-budget=3").report["run"]
    assert project.pytest("suite", f"--sealed-resume={run}").code == 0
    assert project.pytest("suite", f"--sealed-resume={run}").code == 0  # What another run wrote is no edit.
    edit("update settings set factor = 3")
    assert "since: data/bot.db" in refusal(project, "last")


def test_the_last_run_is_no_baseline_if_it_was_refused_or_cut_short(project):
    gate = {"floors": {"all": 0.75}, "trials": 1}
    project.suite(agent="def agent(input):\n    return ''", gate=gate)
    assert project.pytest("--sealed-record").code == 10
    project.write({"agent.py": "def agent(input):\n    return str(2 * input) if input > 1 else ''"})
    result = project.pytest("--sealed-baseline=run:last")
    assert (result.code, "each was refused, invalid or incomplete" in result.out) == (4, True), result

    project.write({"good.py": "def agent(input):\n    return str(2 * input)"})
    good = project.pytest("--sealed-record", "--sealed-agent=good.py:agent").report["run"]
    project.pytest("--sealed-record", "--sealed-budget=2")
    result = project.pytest("--sealed-baseline=run:last")
    assert (result.code, result.report["agents"]["baseline"]["spec"]) == (10, f"run:{good}"), result


@pytest.mark.extended
def test_a_file_that_the_agent_looked_for_in_vain_changes_it_once_it_is_there(project):
    agent = """
        import contextlib, os, pathlib

        def agent(input):
            with contextlib.suppress(OSError):
                return open("opened.txt").read()
            if not os.path.exists("own.log"):
                open("own.log", "w").close()
            return "" if os.path.exists("flag") or pathlib.Path("prompts/[new].txt").is_file() else str(2 * input)
    """
    project.suite(agent=agent)
    assert project.pytest().code == 0
    for name in ("opened.txt", "flag", "prompts/[new].txt"):
        project.write({name: "wrong"})
        result = project.pytest("--sealed-resume=last")
        assert (result.code, "has changed since" in result.out) == (4, True), result
        (project.root / name).unlink()
    assert project.pytest("--sealed-resume=last").code == 0


@pytest.mark.extended
def test_a_flag_file_that_the_agent_only_asked_for_changes_it_once_it_is_gone(project):
    agent = """
        from pathlib import Path

        def agent(input):
            return str(2 * input) if Path("use_new_model").exists() else "wrong"
    """
    project.suite(agent=agent)
    project.write({"use_new_model": ""})
    run = project.pytest().report["run"]
    assert project.pytest(f"--sealed-resume={run}").code == 0
    (project.root / "use_new_model").unlink()
    assert "use_new_model" in refusal(project, run)


@pytest.mark.parametrize("spec", ["agent.py:agent", f"cmd:{sys.executable} agent.py"])
def test_resuming_notices_an_edit_to_a_file_outside_the_project(project, tmp_path_factory, spec):
    if spec.startswith("cmd:") and not can_trace():
        pytest.skip("needs tracing")
    home = tmp_path_factory.mktemp("home")
    (home / "factor.txt").write_text("2")
    agent = f"""
        import json, sys

        def agent(input):
            with open({str(home / "calls.txt")!r}, "a+") as calls:
                calls.write("call")
            return str(input * int(open({str(home / "factor.txt")!r}).read()))

        if __name__ == "__main__":
            print(agent(json.load(sys.stdin)["input"]))
    """
    project.suite(agent=agent)
    assert project.pytest("suite", f"--sealed-agent={spec}", "--sealed-budget=3").code == 12
    (home / "factor.txt").write_text("2")
    assert project.pytest("suite", "--sealed-resume=last").code == 0  # What the agent wrote itself is no edit.
    (home / "factor.txt").write_text("3")
    assert "factor.txt" in refusal(project, "last")


@pytest.mark.extended
def test_a_setting_that_is_named_like_a_variable_of_the_machine_counts(project):
    names = ["SYSTEM_PROMPT", "INDEX_PATH", "JOB_TITLE", "TERMS", "BRAND_COLOR", "LLM_PROXY"]
    project.suite(agent=f"import os\ndef agent(input):\n    [*map(os.getenv, {names})]\n    return str(2 * input)")
    assert project.pytest("--sealed-budget=1", env=dict.fromkeys(names, "old")).code == 12
    for name in names:
        result = project.pytest("--sealed-resume=last", env=dict.fromkeys(names, "old") | {name: "new"})
        assert (result.code, f"${name}" in result.out) == (4, True), result
