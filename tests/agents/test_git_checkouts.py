"""A checkout has all that the old agent had, or the run says what it lacked."""

import os
import shutil
import sys

import pytest

from support.project import doubles
from support.repository import GitProject

pytestmark = pytest.mark.skipif(not shutil.which("git") or os.name == "nt", reason="needs git and POSIX programs")

CASES = [case | {"risk": "high"} for case in doubles(2)] + doubles(4)[2:]
READER = """
    import os

    def agent(input):
        if input > 1:
            return str(2 * input)
        return open("data/first.txt").read() if os.path.exists("data/first.txt") else "unknown"
"""
WITHOUT_THE_FIRST = "def agent(input):\n    return str(2 * input) if input > 1 else 'unknown'"
ITSELF = "compared with itself"


@pytest.fixture
def project(tmp_path):
    project = GitProject(tmp_path / "project")
    project.suite(CASES, agent=READER, gate={"floors": {"all": 0.5}, "trials": 1})
    return project


def compare(project, *arguments, **options):
    return project.pytest("suite", "--sealed-baseline=git:main", *arguments, **options)


def assert_undecided(result, words):
    assert (result.code, words in result.report["reasons"][0]) == (12, True), result


def test_the_ref_gets_copies_of_ignored_files(project):
    script = "grep -q '\"input\": *1,' && cat data/first.txt; echo spoilt > data/notes.txt"
    project.commit({".gitignore": "data\nreport.json", "data/first.txt": "2", "data/notes.txt": "", "bot.sh": script})
    project.write({"agent.py": WITHOUT_THE_FIRST, "bot.sh": "echo 4"})
    for arguments in ((), ["--sealed-agent=cmd:sh bot.sh"]):
        result = compare(project, *arguments)
        assert (result.code, result.report["cases"]["c1"]) == (10, {"baseline": [True], "candidate": [False]}), result
    assert project.lines("data/notes.txt") == []


def test_a_file_that_git_does_not_hold_and_that_may_be_the_changes_releases_nothing(project):
    project.commit({"source.md": "2"})
    project.write({"source.md": "3", "data/first.txt": "3"})
    assert_undecided(compare(project), "data/first.txt, which git neither tracks nor ignores")
    project.write({".git/info/exclude": "data"})
    assert_undecided(compare(project), "data/first.txt, which git ignores and which may be built")
    assert "may not have run as it was" in project.pytest("suite", "--sealed-resume=last").out
    project.write({".gitattributes": "data/* sealed-shared"})
    assert compare(project).code == 0


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
@pytest.mark.extended
def test_the_ref_gets_the_content_of_lfs_files_or_releases_nothing(project):
    project.git("lfs", "install", "--local")
    project.git("lfs", "track", "data/*")
    project.commit({"data/first.txt": "2"})
    project.write({"data/first.txt": "3"})
    skip = {"GIT_LFS_SKIP_SMUDGE": "1"}
    assert compare(project, env=skip).code == 10
    shutil.rmtree(project.root / ".git/lfs/objects")
    assert_undecided(compare(project, env=skip), "Git LFS pointers in place of the real files: data/first.txt")


@pytest.mark.parametrize("kind", ["blob:none", pytest.param("tree:0", marks=pytest.mark.slow)])
def test_a_partial_clone_is_fetched_from_once_and_not_repacked(project, tmp_path, kind):
    project.git("config", "uploadpack.allowFilter", "true")
    project.commit({"data/first.txt": "2"} | {f"notes/{n}.txt": f"old {n}" for n in range(5)})
    project.git("switch", "--create", "feature")
    project.commit({"data/first.txt": "3"} | {f"notes/{n}.txt": f"new {n}" for n in range(5)})
    project.git("clone", f"--filter={kind}", project.root.as_uri(), tmp_path / "clone")
    project.root = tmp_path / "clone"
    project.git("config", "gc.autoPackLimit", "1")
    project.git("config", "gc.autoDetach", "false")
    packs, settings = set(project.root.glob(".git/objects/pack/*.pack")), project.lines(".git/config")
    trace = tmp_path / "trace"
    assert compare(project, env={"GIT_TRACE": str(trace), "GIT_NO_LAZY_FETCH": "0"}).code == 10
    assert trace.read_text().count("built-in: git upload-pack") == 1
    assert packs < set(project.root.glob(".git/objects/pack/*.pack"))
    assert project.lines(".git/config") == settings


def test_the_first_lines_say_when_an_agent_was_compared_with_itself(project):
    project.commit({"data/first.txt": "2", "README.md": "old"})
    project.write({"README.md": "new"})
    result = compare(project, "--sealed-markdown=report.md", "--sealed-html=report.html")
    assert ITSELF in " ".join(result.report["reasons"][:2]), result
    assert ITSELF in result.out
    assert ITSELF in " ".join(project.lines("report.md")[:8])
    assert ITSELF in " ".join(project.lines("report.html"))
    for baseline in ("agent.py:agent", "run:last"):
        assert ITSELF in project.pytest("suite", f"--sealed-baseline={baseline}").out
    project.write({"data/first.txt": "2\n"})
    assert ITSELF not in compare(project).out


@pytest.mark.slow
def test_a_command_that_can_reach_the_working_tree_unseen_releases_nothing(project):
    script = "import json, sys\nprint(2 * json.load(sys.stdin)['input'])"
    project.commit({"bot.py": script, "bot.sh": f"{sys.executable} {project.root}/other/../bot.py", "other/a": "old"})
    project.write({"other/a": "new"})
    assert_undecided(compare(project, f"--sealed-agent=cmd:{sys.executable} -I bot.py"), "through bot.py")
    assert_undecided(compare(project, "--sealed-agent=cmd:sh bot.sh"), "through bot.sh")
    assert compare(project, f"--sealed-agent=cmd:{sys.executable} bot.py").code == 0


def test_a_variable_that_holds_a_changed_file_releases_nothing(project):
    agent = """
        import os

        def agent(input):
            open("prompt.txt")
            return str(2 * input) if input > 1 else os.environ["P"]
    """
    project.commit({"agent.py": agent, "prompt.txt": "Be quick. Be right."})
    project.write({"prompt.txt": "Be quick."})
    assert_undecided(compare(project, env={"P": "Be quick."}), "prompt.txt, which may decide $P")
    assert compare(project, env={"P": "Be kind."}).code == 0


def test_paths_in_variables_and_copies_of_local_packages_lead_to_the_refs_files(project):
    script = """
        cat "$GITHUB_WORKSPACE/a.txt" "${DATABASE#sqlite:///}" node_modules/own/c.txt build/_version.py |
        grep -cx old | sed s/4/2/
    """
    files = ("a.txt", "b.txt", "own/c.txt")
    project.commit(dict.fromkeys(files, "old\n") | {"bot.sh": script, "package.json": '{"own": "file:own"}'})
    project.write(dict.fromkeys((*files, "node_modules/own/c.txt"), "new\n") | {"build/_version.py": "old\n"})
    env = {"GITHUB_WORKSPACE": str(project.root), "DATABASE": f"sqlite:///{project.root}/b.txt"}
    result = compare(project, "--sealed-agent=cmd:sh bot.sh", env=env)
    assert result.report["cases"]["c1"] == {"baseline": [True], "candidate": [False]}, result
    project.write({"patches/library+1.0.0.patch": "+new"})
    assert_undecided(compare(project, "--sealed-agent=cmd:sh bot.sh"), "other libraries in patches/library")


@pytest.mark.extended
def test_an_ignored_file_in_a_folder_of_downloads_may_still_be_built(project):
    fetch = "- run: hf download acme/words --local-dir data"
    project.commit({".gitignore": "data\nreport.json", "ci.yml": fetch, "docs/guide.md": "old"})
    project.write({"docs/guide.md": "new", "data/first.txt": "3"})
    assert_undecided(compare(project), "data/first.txt, which git ignores and which may be built")


@pytest.mark.extended
def test_a_branch_that_lacks_what_the_change_took_from_its_upstream_is_no_baseline(project):
    project.commit({"agent.py": WITHOUT_THE_FIRST})
    old = project.git("rev-parse", "HEAD").strip()
    project.git("tag", "v1")
    project.git("switch", "--create", "work")
    project.commit({"agent.py": "def agent(input): return str(2 * input)"})
    project.git("remote", "add", "origin", project.root / "nowhere")
    project.write({"agent.py": WITHOUT_THE_FIRST})
    assert compare(project).code == 0  # No remote has the branch yet.
    project.git("update-ref", "refs/remotes/origin/main", "HEAD")
    assert compare(project).code == 4

    project.git("branch", "--set-upstream-to=origin/main", "main")
    result = compare(project)
    assert (result.code, "git:origin/main" in result.out, f"git:{old[:12]}" in result.out) == (4, True, True), result
    for ref, code in (("origin/main", 10), (old, 0), ("v1", 0)):
        assert project.pytest("suite", f"--sealed-baseline=git:{ref}").code == code
    assert project.pytest("suite", "--sealed-agent=git:main").code != 4

    project.git("switch", "--force", "--detach", "main")
    assert compare(project).code == 0
