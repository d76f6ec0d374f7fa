"""A user's project in a temporary folder, driven through real processes. Only sealing, which sets tests up, is not."""

import contextlib
import io
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from textwrap import dedent
from unittest.mock import patch

import psutil

from pytest_sealed_eval.cli.main import main
from support.forked_pytest import can_fork, run_forked

REPOSITORY = Path(__file__).parents[2]

UNWRAPPED = 10_000
"""A terminal width at which no message wraps, whatever paths it holds. A test about wrapping gives its own."""

CASES = [{"id": f"c{n}", "input": n, "expected": str(2 * n)} for n in range(1, 5)]
AGENT = """
    def agent(input):
        return str(2 * input)
"""

LOGGING_AGENT = """
    def log(text):
        with open("calls.log", "a") as file:
            file.write(f"{text}\\n")

    open("imported.log", "a").close()

    def agent(input):
        log(input)
        return str(2 * input)
"""


def doubles(number, **keys):
    return [{"id": f"c{n}", "input": n, "expected": str(2 * n)} | keys for n in range(1, number + 1)]


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Result:
    def __init__(self, process, report):
        self.code = process.returncode
        self.out = process.stdout + process.stderr
        self.suites = json.loads(report.read_text())["suites"] if report and report.exists() else []

    @property
    def report(self):
        (only,) = self.suites
        return only

    def __repr__(self):
        # pytest fills the whole width with its rules and its padding.
        readable = re.sub(r"([-=_! ])\1{40,}", lambda run: run[1] * 40, self.out)
        return f"exit {self.code}\n{readable}"


class Project:
    def __init__(self, root):
        self.root = root
        # Other installed plugins would only add start-up time; a test that wants one passes `-p`.
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(("PYTEST_", "GIT_"))}
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)
        self.env.pop("CI", None)
        self.env |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": "-p sealed"}
        self.env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        self.env["COLUMNS"] = str(UNWRAPPED)
        self.write({"pytest.ini": "[pytest]\n"})

    def write(self, files, under="."):
        """Text is dedented, bytes stay as they are, and other values become JSON (or JSON Lines, by suffix)."""
        for name, content in files.items():
            path = self.root / under / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, str):
                content = dedent(content).lstrip("\n").encode()
            elif not isinstance(content, bytes):
                rows = content if name.endswith(".jsonl") else [content]
                content = "".join(json.dumps(row) + "\n" for row in rows).encode()
            path.write_bytes(content)

    def suite(self, cases=CASES, near_misses=None, agent=AGENT, files=None, folder="suite", seal=True, **config):
        """Write and seal a suite, with `agent.py` beside it. By default it asks for doubled numbers."""
        if near_misses is None:
            near_misses = [{"case": cases[0]["id"], "answer": "wrong"}]
        defaults = {
            "verifier": "exact",
            "agent": "../agent.py:agent",
            "cases": ["cases.jsonl"],
            "near_misses": ["near_misses.jsonl"],
            "gate": {"floors": {"all": 1}, "trials": 1},
        }
        self.write({"agent.py": agent})
        suite = {"sealed.yaml": defaults | config, "cases.jsonl": cases, "near_misses.jsonl": near_misses}
        self.write(suite | (files or {}), folder)
        if seal:
            self.seal(folder)
        return self.root / folder

    def seal(self, folder="suite", *arguments):
        result = self.sealed_in_process("seal", folder, "-m", "for a test", *arguments)
        assert result.code == 0, result
        return result

    def sealed(self, *arguments, **options):
        return self.python("-m", "pytest_sealed_eval.cli", *arguments, **options)

    def sealed_in_process(self, *arguments, env=None):
        """Like `sealed`, without the cost of starting Python."""
        out, err = io.StringIO(), io.StringIO()
        with (
            patch.dict(os.environ, self.env | (env or {}), clear=True),
            contextlib.chdir(self.root),
            contextlib.redirect_stdout(out),
            contextlib.redirect_stderr(err),
        ):
            code = main(list(map(str, arguments)))
        return Result(subprocess.CompletedProcess(arguments, code, out.getvalue(), err.getvalue()), None)

    def pytest(self, *arguments, env=None, timeout=120):
        """Run `pytest --sealed`. The result holds the JSON report."""
        report = self.root / "report.json"
        report.unlink(missing_ok=True)
        words = ["--sealed", f"--sealed-json={report}", *map(str, arguments)]
        environment = {name: os.fspath(value) for name, value in (self.env | (env or {})).items()}
        if can_fork(environment):
            return Result(run_forked(words, self.root, environment, timeout), report)
        return self.python("-m", "pytest", *words, env=env, report=report, timeout=timeout)

    def start(self, *arguments, **options):
        """Start `pytest --sealed` and return its process."""
        command = [sys.executable, "-m", "pytest", "--sealed", *arguments]
        options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | options
        return subprocess.Popen(command, cwd=self.root, env=self.env, **options)

    def git(self, *arguments, cwd=None):
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.org", *map(str, arguments)]
        done = subprocess.run(command, cwd=cwd or self.root, env=self.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def commit(self, files=None):
        """Write the files and commit everything, in a new repository if there is none."""
        self.write(files or {})
        if not (self.root / ".git").exists():
            self.git("init", "--initial-branch=main")
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message=Change")

    def lines(self, name):
        """The lines of a file that an agent appends to; none if it was never written."""
        path = self.root / name
        return path.read_text().splitlines() if path.exists() else []

    def records(self, run, arm="candidate"):
        return [json.loads(line) for line in self.lines(f".sealed/runs/{run}/{arm}.jsonl")]

    def python(self, *arguments, env=None, report=None, timeout=120):
        command = [sys.executable, *map(str, arguments)]
        environment = self.env | (env or {})
        process = subprocess.run(
            command, cwd=self.root, env=environment, capture_output=True, encoding="utf-8", timeout=timeout
        )
        return Result(process, report)
