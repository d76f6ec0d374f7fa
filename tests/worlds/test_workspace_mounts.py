"""`workspace.mount`, `workspace.env` and scripts."""

import os
from pathlib import Path

import pytest

from pytest_sealed_eval.core.errors import UsageError
from pytest_sealed_eval.core.workspace_settings import WorkspaceSettings
from pytest_sealed_eval.suite.answers import files_for_agents
from pytest_sealed_eval.suite.load import load_suite
from pytest_sealed_eval.suite.snapshot import take
from pytest_sealed_eval.worlds.files import mounting
from support.mechanisms import require

MOUNT = "/sealed-test-app"
NAMES = ("a", "b", "c")
VERIFIER = """
    def check_file(case, after):
        assert after == {"out.txt": f"{case.input} /sealed-test-app/src\\n"}
"""
AGENTS = """
    import asyncio, os
    from pathlib import Path

    def agent(input, tools):
        assert tools.workdir == Path("/sealed-test-app") and os.listdir("/sealed-test-app") == ["name"]
        assert tools.read_file("/sealed-test-app/name") == input
        Path("/sealed-test-app/out.txt").write_text(f"{input} {os.environ['PYTHONPATH']}\\n")

    async def concurrent(input, tools):
        await asyncio.sleep(0.01)
        agent(input, tools)
"""
SOLVE = 'echo "$(cat name) $PYTHONPATH" > /sealed-test-app/out.txt\n'


def write_suite(project, **options):
    cases = [{"id": name, "input": name, "fixture": {"name": name}, "reference": {"run": "solve.sh"}} for name in NAMES]
    near_misses = [{"case": "a", "run": "solve.sh", "files": {"out.txt": {"mode": "600"}}}]
    options = {"world": "workspace", "workspace": {"mount": MOUNT, "env": {"PYTHONPATH": "src"}}} | options
    options |= {"verifier": "verifier.py", "audit": {"accept": {"constant": "one script solves all"}}}
    project.suite(cases, near_misses, AGENTS, {"verifier.py": VERIFIER, "solve.sh": SOLVE}, **options)


@pytest.mark.extended
def test_scripts_and_every_kind_of_local_agent_see_their_own_workspace_at_the_mount(project):
    require("namespace")
    write_suite(project)
    project.write({"command.yaml": {"command": ["sh", "-c", SOLVE + "echo done"], "in_workdir": True}})
    for agent in ("agent.py:agent", "agent.py:concurrent", "command.yaml"):
        result = project.pytest("suite", f"--sealed-agent={agent}", "--sealed-concurrency=2")
        assert result.code == 0, result
    assert not os.path.exists(MOUNT)

    settings = project.root / "suite/sealed.yaml"
    settings.write_text(settings.read_text().replace('"src"', '"lib"'))
    assert "changed what the agent is given in 3 cases" in project.sealed_in_process("check", "suite").out


def test_a_mount_is_refused_where_it_cannot_be_made_or_would_cover_the_project(tmp_path, monkeypatch):
    monkeypatch.setattr(mounting, "best_mechanism", lambda: "landlock")
    with pytest.raises(UsageError, match=r"(?s)needs a mount namespace.*/app.*sysctl"):
        mounting.require_mountable("/app")
    monkeypatch.setattr(mounting, "best_mechanism", lambda: "namespace")
    with pytest.raises(UsageError, match="would cover"):
        mounting.require_mountable(str(tmp_path), tmp_path / "suite")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"workspace": {"mount": "app"}}, "cannot be mounted at"),
        ({"workspace": {"mount": "/usr"}}, "cannot be mounted at"),
        ({"workspace": {"env": {"A=B": "c"}}}, "is no variable's name"),
        ({"world": "interview"}, "`workspace` has no effect"),
        ({"world": "interview"}, "`run` needs a workspace"),
    ],
)
def test_settings_that_cannot_work_are_refused_with_their_line(project, options, message):
    write_suite(project, seal=False, **options)
    result = project.sealed_in_process("seal", "suite", "-m", "first")
    assert (result.code, message in result.out, "sealed.yaml:1" in result.out) == (11, True, True), result


def test_a_script_or_patch_file_must_be_in_the_suite_and_out_of_the_agents_sight(project):
    scripts = ["task/solve.sh", "solve.shh", "../solve.sh"]
    cases = [{"id": f"c{n}", "fixture": "task", "reference": {"run": each}} for n, each in enumerate(scripts)]
    cases += [{"id": name, "reference": {"patch": name}} for name in ("absent.patch", "wide.diff")]
    files = {"wide.diff": "--- a".encode("utf-16"), "task/solve.sh": "", "solve.sh": "", "verifier.py": VERIFIER}
    project.suite(cases, [], files=files, seal=False, world="workspace", verifier="verifier.py")
    out = project.sealed_in_process("seal", "suite", "-m", "first").out
    assert "cases.jsonl:1: 'task/solve.sh' is part of a fixture" in out
    assert "cases.jsonl:2: `run` names no file" in out
    assert "cases.jsonl:3: `run` must be the path of a script" in out
    assert "cases.jsonl:4: `patch` names no file" in out
    assert "wide.diff: is not UTF-8" in out


@pytest.mark.skipif(os.name != "posix", reason="search paths differ")
def test_search_paths_start_at_the_workspace_and_may_extend_those_outside(monkeypatch):
    monkeypatch.setenv("PATH", "/bin")
    monkeypatch.delenv("PYTHONPATH", raising=False)
    settings = WorkspaceSettings(env={"PATH": "bin:${PATH}", "PYTHONPATH": "src:${PYTHONPATH}", "NAME": "src"})
    assert settings.environment(Path("/w")) == {"PATH": "/w/bin:/bin", "PYTHONPATH": "/w/src", "NAME": "src"}


def test_a_patch_file_is_read_as_part_of_its_row_and_kept_from_agents(project):
    files = {"world.py": "class World:\n    def state(self): ...", "verifier.py": VERIFIER, "fix.patch": "--- a"}
    cases = [{"id": "a", "reference": {"patch": "fix.patch"}}]
    folder = project.suite(cases, [], files=files, seal=False, world="world.py:World", verifier="verifier.py")
    suite = load_suite(take(folder), sealed=False)
    assert suite.cases[0].reference.patch == "--- a"
    assert files_for_agents(suite, (), holds_agent=False) == {"world.py"}


@pytest.mark.filterwarnings("error")
def test_a_warning_about_the_verifiers_code_does_not_stop_the_search_for_the_files_that_it_names(project):
    files = {
        "world.py": "class World:\n    def state(self):\n        return open('prices.txt').read()\n",
        "verifier.py": "def check_price(after):\n    assert after in (open('right.txt').read(), '\\d')\n",
        "prices.txt": "1",
        "right.txt": "1",
    }
    folder = project.suite([{"id": "a"}], [], files=files, seal=False, world="world.py:World", verifier="verifier.py")

    readable = files_for_agents(load_suite(take(folder), sealed=False), (), holds_agent=False)

    assert readable == {"world.py", "prices.txt"}
