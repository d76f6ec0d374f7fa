"""Ordinary changes after which trials no longer speak of the agents, or the suites, that they are taken for."""

import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest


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
    project.suite(folder="kept")
    project.suite(folder="deleted", timeout=60)
    assert project.pytest("--sealed-record").code == 0
    shutil.rmtree(project.root / "deleted")

    result = project.pytest("--sealed-baseline=run:.sealed/runs")
    assert result.code == 11, result
    assert "run:.sealed/runs has a suite in deleted" in result.out, result
    assert project.sealed("retire", "deleted", "-m", "given up").code == 0
    assert project.pytest("--sealed-baseline=run:last").code == 0


@pytest.fixture
def service():
    class Doubler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"answer": str(2 * request["input"])}).encode())

    with HTTPServer(("127.0.0.1", 0), Doubler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_a_service_is_not_resumed_after_its_code_or_prompt_has_changed(project, service):
    project.suite()
    project.write({"app/server.py": "open('prompt.txt'), open('chats.db')", "prompt.txt": "Double.", "chats.db": "1"})
    assert project.pytest("suite", f"--sealed-agent={service}").code == 0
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
