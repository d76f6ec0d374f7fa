"""Ordinary changes after which trials no longer speak of the agents, or the suites, that they are taken for."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from support.agent_service import service


def test_a_replay_that_was_appended_to_or_answers_an_older_input_releases_nothing(project):
    project.suite()
    right = [{"case": f"c{n}", "input": n, "answer": str(2 * n)} for n in range(1, 5)]
    project.write({"appended.jsonl": [*right, right[0] | {"answer": "wrong"}]})
    project.write({"older.jsonl": [*right[:3], right[3] | {"input": 40}]})

    appended = project.pytest("suite", "--sealed-agent=replay:appended.jsonl")
    assert appended.code == 12, appended
    assert "more than 1 row of c1" in appended.out, appended
    older = project.pytest("suite", "--sealed-agent=replay:older.jsonl")
    assert older.code == 4, older
    assert "older.jsonl:4" in older.out, older
    assert "is not that of 'c4'" in older.out, older


def test_a_baseline_in_a_second_checkout_must_not_read_todays_prompt(project):
    agent = """
        def agent(input):
            return "wrong" if str(input) == open("prompt.txt").read() else str(2 * input)
    """
    project.suite(agent=agent, gate={"trials": 1})
    project.write({"prompt.txt": "1", "old/prompt.txt": "none", "old/agent.py": agent})
    result = project.pytest("suite", "--sealed-baseline=old/agent.py:agent")
    assert result.code == 12, result
    assert "in old may have used today's prompt.txt" in result.out, result

    project.write({"old/prompt.txt": "1"})
    assert project.pytest("suite", "--sealed-baseline=old/agent.py:agent").code == 0


def test_a_suite_that_a_stored_baseline_has_must_be_retired(project):
    project.suite(folder="deleted")
    shutil.copytree(project.root / "deleted", project.root / "kept")  # A copy has its original's history.
    assert project.pytest("--sealed-record").code == 0
    shutil.rmtree(project.root / "deleted")

    result = project.pytest("--sealed-baseline=run:.sealed/runs")
    assert result.code == 11, result
    assert "run:.sealed/runs has a suite in deleted" in result.out, result
    assert project.sealed("retire", "deleted", "-m", "given up").code == 0
    assert project.pytest("--sealed-baseline=run:last").code == 0


@pytest.fixture
def service_url():
    with service(lambda request: request.reply({"answer": str(2 * request.json["input"])})) as server:
        yield server.url


def test_a_service_is_not_resumed_after_its_code_or_prompt_has_changed(project, service_url):
    project.suite()
    project.write({"app/server.py": "open('prompt.txt'), open('chats.db')", "prompt.txt": "Double.", "chats.db": "1"})
    assert project.pytest("suite", f"--sealed-agent={service_url}").code == 0
    project.write({"chats.db": "2"})
    assert project.pytest("suite", "--sealed-resume=last").code == 0

    project.write({"app/server.py": "open('prompt.txt')", "prompt.txt": "Triple."})
    result = project.pytest("suite", "--sealed-resume=last")
    assert result.code == 4, result
    assert "app/server.py, prompt.txt" in result.out, result


def test_an_agent_is_not_resumed_after_a_folder_that_it_reads_has_gained_a_file(project):
    agent = """
        from pathlib import Path

        def agent(input):
            return str(len([file.read_text() for file in Path("rules").glob("*.md")]) * input)
    """
    project.suite(agent=agent)
    project.write({"rules/a.md": "a", "rules/b.md": "b"})
    assert project.pytest("suite").code == 0
    project.write({"rules/c.md": "c"})
    result = project.pytest("suite", "--sealed-resume=last")
    assert result.code == 4, result
    assert "has changed since: rules/*.md" in result.out, result


def test_a_replay_that_was_appended_to_is_read_from_both_ends(project):
    project.suite(gate={"floors": {"all": 0.5}})
    right = [{"case": f"c{n}", "answer": str(2 * n)} for n in range(1, 5)]
    wrong = [row | {"answer": "wrong"} for row in right]
    project.write({"deep.jsonl": right * 20, "appended.jsonl": right * 10 + wrong * 10})
    assert project.pytest("suite", "--sealed-agent=replay:deep.jsonl").code == 0
    result = project.pytest("suite", "--sealed-agent=replay:appended.jsonl")
    assert result.code == 12, result
    assert "read from its end it is refused" in result.out, result
    regraded = project.pytest("suite", "--sealed-agent=run:last")
    assert regraded.code == 12, regraded


def test_a_refused_run_is_not_released_by_regrading_it_without_its_baseline(project):
    project.suite(gate={"floors": {"all": 0.5}, "trials": 1})
    project.write({"worse.py": "def agent(input): return str(2 * input if input > 1 else 0)"})
    assert project.pytest("suite").code == 0
    compare = ("suite", "--sealed-agent=worse.py:agent", "--sealed-baseline=run:last")
    assert project.pytest(*compare).report["verdict"] == "refused"
    for flags in ([], ["--sealed-record"]):  # The second regrades the first regrading.
        result = project.pytest("suite", "--sealed-agent=run:last", *flags)
        assert result.code == 12, result
        assert "floors alone cannot overrule" in result.out, result
    assert project.pytest(*compare).report["verdict"] == "refused"


def test_regrading_an_old_run_does_not_make_it_the_newest_baseline(project):
    project.suite(gate={"floors": {"all": 0.5}, "trials": 1})
    project.write({"worse.py": "def agent(input): return str(2 * input if input > 1 else 0)"})
    old = project.pytest("suite", "--sealed-agent=worse.py:agent").report["run"]
    assert project.pytest("suite").code == 0
    assert project.pytest("suite", f"--sealed-agent=run:{old}").code == 0
    result = project.pytest("suite", "--sealed-agent=worse.py:agent", "--sealed-baseline=run:last")
    assert result.code == 10, result


def test_a_suite_in_a_hidden_folder_is_not_passed_over_unless_the_folder_is_a_tools(project):
    project.suite()
    project.write({".trees/copy/.git": "", ".env3/pyvenv.cfg": ""})
    project.suite(folder=".evals/moved", name="moved", timeout=60)
    shutil.copy(project.root / "agent.py", project.root / ".evals")
    for copy in (".trees/copy/suite", ".env3/suite"):
        shutil.copytree(project.root / "suite", project.root / copy)
    result = project.pytest()
    assert sorted(each["verdict"] for each in result.suites) == ["released", "undecided"], result
    assert "pytest --sealed .evals/moved" in result.out, result


def test_a_suite_of_another_branch_is_not_missed_but_a_deleted_one_is(project):
    project.suite()
    project.git("init", "-b", "main")
    project.git("add", "suite")
    project.git("commit", "-m", "One suite")
    project.git("switch", "-c", "feature")
    project.suite(folder="other", timeout=60)
    project.git("add", "other")
    project.git("commit", "-m", "Another")
    assert project.pytest().code == 0
    project.git("switch", "main")
    result = project.pytest("--sealed-baseline=run:last")
    assert result.code == 0, result
    project.git("switch", "feature")
    project.git("rm", "-r", "other")
    project.git("commit", "-m", "Delete it")
    assert project.pytest("--sealed-baseline=run:last").code == 11


def test_an_agent_is_not_resumed_after_a_database_that_it_only_reads_has_changed(project):
    agent = """
        import sqlite3

        def agent(input):
            with sqlite3.connect("var/traces.db") as traces:
                traces.execute("create table if not exists seen (input)")
                traces.execute("insert into seen values (?)", [input])
            (factor,) = sqlite3.connect("file:rules.db?mode=ro", uri=True).execute("select * from rules").fetchone()
            return str(factor * input)
    """

    def execute(name, statement):
        with closing(sqlite3.connect(project.root / name, isolation_level=None)) as database:
            database.execute(statement)

    project.suite(agent=agent)
    (project.root / "var").mkdir()  # Landlock lets no new file beside a suite be read.
    execute("rules.db", "create table rules as select 2 as factor")
    assert project.pytest("suite").code == 0
    (project.root / "var/traces.db").unlink()
    execute("rules.db", "update rules set factor = 3")
    result = project.pytest("suite", "--sealed-resume=last")
    assert result.code == 4, result
    assert "has changed since: rules.db" in result.out, result
    assert "traces.db" not in result.out, result
