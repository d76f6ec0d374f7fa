"""The test runners and plugins of a task's own environment, which is often older than the suite's."""

import subprocess
import sys
from contextlib import closing
from importlib.metadata import EntryPoint

import pytest
from uv import find_uv_bin

from pytest_sealed_eval.core.confinement.types import Confinement
from pytest_sealed_eval.core.workspace_settings import WorkspaceSettings
from pytest_sealed_eval.grading.submission import Submission
from pytest_sealed_eval.grading.task_tests.plugin_lister import describe
from pytest_sealed_eval.grading.task_tests.results import read_junit, shortfall
from pytest_sealed_eval.grading.task_tests.runner import CodeRunner
from pytest_sealed_eval.grading.task_tests.task import Task
from pytest_sealed_eval.grading.task_tests.types import Shortcuts

HIDDEN = {"test_calc.py": "import calc\ndef test_it(mocker):\n    assert calc.ANSWER == 6\n"}


def test_a_plugins_fixtures_go_by_the_names_that_pytest_gives_them(tmp_path, monkeypatch):
    source = "import pytest\ndef _make(): pass\nmocker = pytest.fixture(_make)\nx = pytest.fixture(_make, name='spy')"
    (tmp_path / "made_up_plugin.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    assert describe(EntryPoint("made_up", "made_up_plugin", "pytest11"), "made-up")["fixtures"] == ["mocker", "spy"]


def test_a_report_is_read_as_node_20_writes_it(tmp_path):
    passed = '<testcase name="says &amp;quot;hi&amp;quot;"/>'
    failed = '<testcase name="red"><failure message="\x1b[31mno\x00"/></testcase>'
    (tmp_path / "node.xml").write_text(f"<testsuites>{passed}{failed}</testsuites>")
    (tmp_path / "wide.xml").write_text('<testsuite><testcase name="да"/></testsuite>', "utf-16")
    results = read_junit(sorted(tmp_path.iterdir()))
    assert shortfall(results, ['says "hi"', "да"]) == ""
    assert shortfall(results, ["red"]) == "red failed: no"


@pytest.mark.extended
@pytest.mark.skipif(sys.platform == "win32" or sys.version_info >= (3, 14), reason="needs POSIX, and pytest 7.0 to run")
def test_an_old_pytest_runs_the_tests_with_its_plugins(tmp_path):
    python, uv = str(tmp_path / "old/bin/python"), find_uv_bin()
    subprocess.run([uv, "venv", "-q", "--python", sys.executable, tmp_path / "old"], check=True)
    old = ("pytest==7.0.1", "pluggy==1.0.0", "pytest-mock==3.6.1")
    if subprocess.run([uv, "pip", "install", "-q", "--python", python, *old]).returncode:
        pytest.skip("needs a package index")
    (tmp_path / "scratch").mkdir()
    with closing(CodeRunner(tmp_path / "scratch", WorkspaceSettings(), Confinement())) as runner:

        def grade(answer):
            task, changes = Task(runner, tmp_path, {"calc.py": ""}, None), {"calc.py": f"ANSWER = {answer}"}
            submission = Submission(task, changes, 60, Shortcuts(), lambda seconds: None)
            submission.assert_tests_pass(HIDDEN, python=python)

        grade(6)
        with pytest.raises(AssertionError, match="assert 5 == 6"):
            grade(5)
