"""An agent is changed by what comes or goes where it looks, but not by its own output or by ours."""

import shutil
import sys

import pytest

from support.tracing import can_trace

pytestmark = pytest.mark.extended

AGENT = """
    import glob, json, os, sys
    from pathlib import Path

    def agent(input):
        {}
        return str(2 * input)

    if __name__ == "__main__":
        print(agent(json.load(sys.stdin)["input"]))
"""


def resume(project, *flags, run="last"):
    return project.pytest("suite", f"--sealed-resume={run}", *flags)


def assert_noticed(project, name, words):
    project.write({name: ""})
    result = resume(project)
    assert (result.code, words in result.out) == (4, True), result


@pytest.mark.parametrize(
    ("looks", "new", "words"),
    [
        ("list(Path('rules/empty').glob('*.md'))", "rules/empty/first.md", "first.md is new"),
        ("[file.read_text() for file in Path('rules').rglob('*.md')]", "rules/more/b.md", "rules/more"),
        ("glob.glob('rules/*/SKILL.md')", "rules/empty/SKILL.md", "rules/empty/SKILL.md"),
        ("list(Path('rules').iterdir())", "rules/b.csv", "b.csv is new"),
        ("list(Path('absent').glob('*.md'))", "absent/first.md", "absent"),
        ("list(os.walk('absent'))", "absent/first.md", "absent"),
        ("os.listdir('rules'), Path('rules/own.md').write_text('')", "rules/b.md", "b.md is new"),
    ],
)
def test_a_new_name_in_a_listed_folder_changes_the_agent(project, looks, new, words):
    project.suite(agent=AGENT.format(looks))
    project.write({"rules/a.md": "", "rules/empty/.gitkeep": ""})
    assert project.pytest("suite").code == 0
    assert_noticed(project, new, words)


def test_so_does_a_name_that_is_gone(project):
    project.suite(agent=AGENT.format("os.listdir('rules')"))
    project.write({"rules/a.md": ""})
    assert project.pytest("suite").code == 0
    (project.root / "rules/a.md").unlink()
    result = resume(project)
    assert (result.code, "a.md is gone" in result.out) == (4, True), result


@pytest.mark.skipif(not can_trace(), reason="needs tracing")
def test_a_command_may_have_listed_a_folder_that_it_read_from_but_not_one_that_it_imported_from(project):
    project.suite(agent=AGENT.format("import app.tools; open('rules/a.md').close()"))
    project.write({"rules/a.md": "", "app/__init__.py": "", "app/tools.py": ""})
    assert project.pytest("suite", f"--sealed-agent=cmd:{sys.executable} agent.py").code == 0
    project.write({"notes.txt": "", "app/notes.txt": ""})
    assert resume(project).code == 0
    assert_noticed(project, "rules/b.csv", "b.csv is new")


def test_output_and_reports_are_no_change_here_or_in_a_new_job(project, tmp_path_factory):
    writes = "Path(f'{input}.tmp').write_text(''); os.replace(f'{input}.tmp', f'trace-{input}.json')"
    project.suite(agent=AGENT.format(f"list(os.walk('.')); os.makedirs('logs', exist_ok=True); {writes}"))
    reports = ("--sealed-html=out/report.html", "--junitxml=junit.xml")
    run = project.pytest("suite", "--sealed-budget=2", *reports).report["run"]
    assert project.sealed("report").code == 0
    assert resume(project, "--sealed-markdown=summary.md").code == 0
    assert resume(project, run=run).code == 0

    artifact = shutil.copytree(project.root / ".sealed/runs" / run, tmp_path_factory.mktemp("job") / run)
    for folder in (".sealed", ".pytest_cache", "logs"):
        shutil.rmtree(project.root / folder, ignore_errors=True)
    for file in (*project.root.glob("trace-*"), project.root / "summary.md"):
        file.unlink()
    result = resume(project, run=artifact)
    assert (result.code, result.report["trials"]["reused"]) == (0, 2), result


@pytest.mark.parametrize(
    ("statement", "new"),
    [
        ("import local_settings", "local_settings.py"),
        ("import local.settings", "local/settings.py"),
        ("from app import extras", "app/extras.py"),
    ],
)
def test_a_module_that_could_not_be_imported_changes_the_agent_once_it_is_there(project, statement, new):
    project.suite(agent=AGENT.format(f"try: {statement}\n        except ImportError: pass"))
    project.write({"app/__init__.py": ""})
    assert project.pytest("suite").code == 0
    project.write({"unrelated.py": "", "app/unrelated.py": ""})
    assert resume(project).code == 0
    assert_noticed(project, new, "has changed since")
