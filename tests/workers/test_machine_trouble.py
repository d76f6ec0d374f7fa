"""A full disk or a spent limit fails no trial."""

import os
import subprocess
import sys

import pytest

from support.project import doubles

pytestmark = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")

WORLD = """
    import os
    from pytest_sealed_eval import tool

    class World:
        def state(self):
            return {}

        @tool
        def save(self):
            if os.path.exists("full"):
                with open("/dev/full", "w") as file:
                    file.write("x")
            return "saved"
"""
VERIFIER = "def check_answer(case, answer):\n    assert answer == case.expected"
WITH_WORLD = {"world": "world.py:World", "verifier": "verifier.py", "grade_answer": True}
FILES = {"world.py": WORLD, "verifier.py": VERIFIER}

AGENT = """
    import os, resource, sqlite3, subprocess

    def troubled_once(input):
        first = not os.path.exists(f"tried{input}")
        open(f"tried{input}", "w").close()
        return first

    def agent(input, tools):
        if not troubled_once(input):
            return str(2 * input)
        if input == 1:
            open("full", "w").close()
            try:
                tools.save()
            except OSError:
                return "I could not save."
        if input == 2:
            try:
                os.write(os.open("/dev/full", os.O_WRONLY), b"x")
            except OSError:
                raise RuntimeError("could not write my notes")
        if input == 3:
            subprocess.run("echo x | cat > /dev/full", shell=True, check=True, capture_output=True)
        if input == 4:
            sqlite3.connect(":memory:").executescript("pragma max_page_count = 1; create table notes(text)")
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        files = []
        try:
            while True:
                files.append(open(os.devnull))
        finally:
            files.clear()
"""


def test_the_machines_trouble_in_a_tool_or_in_the_agent_fails_no_trial(project):
    project.suite(doubles(5), agent=AGENT, files=FILES, **WITH_WORLD)
    result = project.pytest()
    assert [case["candidate"] for case in result.report["cases"].values()] == [[True]] * 5, result
    assert result.report["agents"]["candidate"]["outages"] == 5


def test_a_command_that_always_fills_the_disk_on_one_case_is_neither_failed_nor_released(project):
    project.suite(gate={"floors": {"all": 0.5}, "trials": 1})
    script = "read n; if [ $n = 4 ]; then echo x | cat > /dev/full || exit 1; fi; echo $((2 * n))"
    project.write({"agent.yaml": {"command": ["sh", "-c", script], "request": "{{input}}"}})
    result = project.pytest("--sealed-agent=agent.yaml", "-o", "sealed_patience=0.2")
    assert result.code == 12, result
    assert "No space left on device" in result.out
    assert "c4" not in [record["case"] for record in project.records(result.report["run"])]


FIXED = "def double(n):\n    return 2 * n\n"
RUNNER = """
    import os, sys
    from calc import double
    if "fixed" in open("calc.py").read():
        os.write(os.open(os.environ["TEST_LOG"], os.O_WRONLY), b"x")
    assert str(double(3)) == "6"
    open(sys.argv[1], "w").write('<testsuite><testcase name="three"/></testsuite>')
"""
CODING_AGENT = f"""
    import contextlib

    def agent(input, tools):
        with contextlib.suppress(OSError):
            (tools.workdir / "build.log").write_bytes(bytes(2**21))
            (tools.workdir / "build.log").unlink()
            (tools.workdir / "calc.py").write_text({FIXED + "# fixed"!r})
"""


@pytest.fixture
def workspace_suite(project):
    cases = [{"id": "double", "input": "Fix double().", "fixture": "task", "reference": {"files": {"calc.py": FIXED}}}]
    near_misses = [{"case": "double", "files": {"calc.py": "def double(n):\n    return n\n"}}]
    verifier = """
        def check_tests(workspace):
            workspace.assert_tests_pass(command="{python} -S -m tests.run out.xml", junit="out.xml", expect="three")
    """
    files = {"task/calc.py": "def double(n):\n    return n + 2\n", "task/tests/run.py": RUNNER, "verifier.py": verifier}
    options = {"world": "workspace", "verifier": "verifier.py", "audit": {"accept": {"constant": "there is one case"}}}
    project.suite(cases, near_misses, CODING_AGENT, files, **options)
    project.env["TEST_LOG"] = os.devnull


def test_a_disk_that_is_full_while_tests_run_refuses_nobody(project, workspace_suite):
    full = project.pytest("suite", env={"TEST_LOG": "/dev/full"})
    assert full.code == 12, full
    assert "No space left on device" in full.out
    resumed = project.pytest("suite", f"--sealed-resume={full.report['run']}")
    assert resumed.code == 0, resumed


@pytest.mark.extended
def test_a_full_workspace_fails_no_trial_even_if_the_agent_hides_the_error(project, workspace_suite):
    small = project.root / "small"
    small.mkdir()
    on_small_disk = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=1m tmpfs small && exec "$@"', "sh"]
    try:
        subprocess.run([*on_small_disk, "true"], cwd=project.root, check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("cannot mount a small file system")
    command = [*on_small_disk, sys.executable, "-m", "pytest", "--sealed", "suite", "-o", "sealed_patience=0.1"]
    env = project.env | {"TMPDIR": str(small)}
    full = subprocess.run(command, cwd=project.root, env=env, capture_output=True, text=True)
    assert full.returncode == 12, full.stdout
    (run,) = (project.root / ".sealed/runs").glob("[0-9]*")
    assert not project.records(run.name)
    resumed = project.pytest("suite", f"--sealed-resume={run.name}")
    assert resumed.code == 0, resumed
