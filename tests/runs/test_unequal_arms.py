"""Data, an installation or a build that makes one arm of a `git:` comparison another agent than it seems."""

import os
import shutil

import pytest

from support.mechanisms import require
from support.project import doubles
from support.repository import GitProject

pytestmark = [pytest.mark.skipif(not shutil.which("git"), reason="needs git"), pytest.mark.extended]

GATE = {"floors": {"all": 0.25}, "trials": 1}
AGENT = """
    from pathlib import Path

    KNOWN = {known} + [int(n) for file in (Path(__file__).parent / "{folder}").glob("*.txt") for n in file.read_text()]

    def agent(input):
        return str(2 * input) if input in KNOWN else ""
"""


@pytest.fixture
def project(tmp_path):
    (tmp_path / ".jobs/project").mkdir(parents=True)
    return GitProject(tmp_path / ".jobs/project")


def compare(project):
    result = project.pytest("--sealed-baseline=git:main")
    return result.code, " ".join(result.out.split())


@pytest.mark.parametrize(("folder", "words"), [("downloads", "ran without"), ("../data", "read nothing there")])
def test_data_that_only_todays_agent_finds_wins_no_case(project, folder, words):
    project.suite(doubles(6), agent=AGENT.format(known=[1, 2, 3], folder=folder), gate=GATE)
    project.commit()
    project.write({"agent.py": AGENT.format(known=[2, 3], folder=folder), f"{folder}/more.txt": "456"})
    os.utime(project.root / folder / "more.txt", (946684800, 946684800))
    code, out = compare(project)
    assert (code, words in out) == (12, True), out


def test_a_file_that_the_change_brings_and_names_is_its_own(project):
    project.suite(doubles(6), agent=AGENT.format(known=[1, 2, 3], folder="none"), gate=GATE)
    project.commit()
    source = AGENT.format(known=[1, 2, 3], folder="new").replace("*.txt", "more.txt")
    project.write({"agent.py": source, "new/more.txt": "45"})
    code, out = compare(project)
    assert code == 0, out


@pytest.mark.parametrize("table", ["scripts", 'entry-points."bot.skills"'])
def test_an_entry_point_reaches_both_agents(project, table):
    project.suite(doubles(6), agent=AGENT.format(known=[1, 2, 3], folder="none"), gate=GATE)
    settings = f'[project]\nname = "bot"\nversion = "1"\n[project.{table}]\nbot = "agent:{{}}"\n'
    project.commit({"pyproject.toml": settings.format("old")})
    project.write({"pyproject.toml": settings.format("new")})
    code, out = compare(project)
    assert (code, "The change edits pyproject.toml" in out) == (12, True), out


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_a_build_from_before_the_change_is_not_released(project):
    source = 'console.log(String(2 * JSON.parse(require("fs").readFileSync(0)).input))'
    project.suite(doubles(6), gate=GATE)
    project.commit({"src/agent.ts": source, "build/agent.js": source})
    built = project.root / "build/agent.js"
    os.utime(built, (0, built.stat().st_mtime - 60))
    project.write({"src/agent.ts": f"{source} // Edited."})
    flags = ("--sealed-agent=cmd:node build/agent.js", "--sealed-baseline=git:main")
    result = project.pytest(*flags)
    assert (result.code, "older than the edit to src/agent.ts" in " ".join(result.out.split())) == (12, True), result
    project.write({"build/other.js": ""})
    assert (result := project.pytest(*flags)).code == 0, result


def test_a_tools_settings_that_only_todays_agent_reads_raise_no_doubt(project):
    source = AGENT.format(known=[1, 2, 3], folder="none")
    project.suite(doubles(6), agent=source, gate=GATE)
    project.commit()
    project.write({"agent.py": source.replace("none", "../.tool"), "../.tool/settings.txt": "4"})
    os.utime(project.root / "../.tool/settings.txt", (946684800, 946684800))
    code, out = compare(project)
    assert code == 0, out


@pytest.mark.parametrize(("edited", "code"), [("index.py", 12), ("chunks.py", 12), ("inspect_index.py", 0)])
def test_an_index_from_before_the_edit_to_its_builder_is_not_released(project, edited, code):
    project.suite(doubles(6), agent=AGENT.format(known=[1, 2, 3], folder="build"), gate=GATE)
    scripts = {
        "index.py": "import chunks\nopen('build/' + chunks.NAME, 'w').write('456')",
        "chunks.py": "NAME = 'more.txt'",
        "inspect_index.py": "print(open('build/more.txt').read())",
    }
    project.commit(scripts | {"build/more.txt": "456"})
    os.utime(project.root / "build/more.txt", (1e9, 1e9))
    project.write({edited: f"{scripts[edited]}  # Edited."})
    result, out = compare(project)
    assert (result, f"older than the edit to {edited}" in out) == (code, code == 12), out


def test_a_submodule_that_was_not_updated_is_not_released(project, tmp_path):
    (tmp_path / "data").mkdir()
    data = GitProject(tmp_path / "data")
    data.commit({"known.txt": "123456"})
    project.suite(doubles(6), agent=AGENT.format(known=[], folder="data"), gate=GATE)
    project.git("-c", "protocol.file.allow=always", "submodule", "add", str(data.root), "data")
    project.commit()
    data.commit({"known.txt": "123"})
    project.git("-C", "data", "pull")
    project.git("add", "data")
    project.git("-C", "data", "checkout", "HEAD^")
    code, out = compare(project)
    assert (code, "git submodule update" in out) == (12, True), out


@pytest.mark.parametrize("needed", ["logs/today", ".git"])
def test_the_baseline_has_the_folders_that_git_does_not_track(project, needed):
    if needed == ".git":
        require("landlock")
    source = AGENT.replace("{known} +", f"{{known}} + [4, 5, 6] * (Path(__file__).parent / {needed!r}).is_dir() +")
    project.suite(doubles(6), agent=source.format(known=[1, 2, 3], folder="none"), gate=GATE)
    project.commit()
    project.write({"logs/app.pid": "1"})
    (project.root / needed).mkdir(parents=True, exist_ok=True)
    project.write({"agent.py": source.format(known=[2, 3], folder="none")})
    code, out = compare(project)
    assert code == 10, out
