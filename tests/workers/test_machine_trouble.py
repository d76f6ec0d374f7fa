"""A full disk or a spent limit fails no trial, and a command's answer and tool calls arrive where they should."""

import contextlib
import http.server
import os
import subprocess
import sys
import threading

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


def test_output_that_comes_after_the_command_has_exited_is_read(project):
    script = """
        read n
        case $n in
            1) (sleep 1.3; echo 2) & ;;
            2) printf 4; (sleep 1.3; echo 0) & ;;
            3) sleep 60 & echo 6 ;;
            4) sleep 60 & ;;
        esac
    """
    cases = doubles(4)
    cases[1]["expected"] = "40"
    project.suite(cases, timeout=3)
    project.write({"agent.yaml": {"command": ["sh", "-c", script], "request": "{{input}}"}})
    result = project.pytest("--sealed-agent=agent.yaml")
    records = sorted(project.records(result.report["run"]), key=lambda record: record["case"])
    assert [record.get("answer", "") for record in records] == ["2", "40", "6", ""]
    assert not any("timed out" in record.get("error", "") for record in records)


@contextlib.contextmanager
def proxy(seen):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            seen.append(self.path)
            self.send_error(502)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize(("variable", "exempt"), [("HTTP_PROXY", "no_proxy"), ("all_proxy", "NO_PROXY")])
def test_a_commands_tool_calls_go_past_the_proxy(project, variable, exempt):
    command = """
        import json, os, sys, urllib.request
        request = json.load(sys.stdin)
        proxies = urllib.request.getproxies()
        handler = urllib.request.ProxyHandler({"http": proxies.get("http") or proxies["all"]})
        urllib.request.build_opener(handler).open(request["tools_url"] + "/save", b"{}")
        assert "intranet.test" in os.environ["no_proxy"] and "intranet.test" in os.environ["NO_PROXY"]
        print(2 * request["input"])
    """
    project.suite(doubles(2), files=FILES, **WITH_WORLD)
    project.write({"command.py": command, "agent.yaml": {"command": [sys.executable, "-S", "command.py"]}})
    project.env = {name: value for name, value in project.env.items() if not name.lower().endswith("_proxy")}
    seen = []
    with proxy(seen) as address:
        result = project.pytest("--sealed-agent=agent.yaml", env={variable: address, exempt: "intranet.test"})
    assert not seen
    assert result.code == 0, result
