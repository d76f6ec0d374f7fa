"""In a whole run, a command's answer and tool calls arrive where they should."""

import contextlib
import http.server
import os
import sys
import threading

import pytest

from support.project import doubles

pytestmark = pytest.mark.skipif(os.name == "nt", reason="uses POSIX programs")

WORLD = """
    from pytest_sealed_eval import tool

    class World:
        def state(self):
            return {}

        @tool
        def save(self):
            return "saved"
"""


@pytest.mark.extended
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
@pytest.mark.extended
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
    project.suite(doubles(2), files={"world.py": WORLD}, world="world.py:World", grade_answer=True)
    project.write({"command.py": command, "agent.yaml": {"command": [sys.executable, "-S", "command.py"]}})
    project.env = {name: value for name, value in project.env.items() if not name.lower().endswith("_proxy")}
    seen = []
    with proxy(seen) as address:
        result = project.pytest("--sealed-agent=agent.yaml", env={variable: address, exempt: "intranet.test"})
    assert not seen
    assert result.code == 0, result
