import os
import shutil
import sys
from contextlib import suppress

import pytest

from pytest_sealed_eval.core.confinement.types import Confinement
from pytest_sealed_eval.core.workspace_settings import WorkspaceSettings
from pytest_sealed_eval.grading.task_tests.plugins import InstalledPlugin, asked_for
from pytest_sealed_eval.grading.task_tests.results import read_junit, shortfall
from pytest_sealed_eval.grading.task_tests.runner import CodeRunner
from pytest_sealed_eval.worlds.files.trees import File
from support.mechanisms import require
from support.submissions import BUGGY, FIXED, FIXTURE, HIDDEN, THREE, failure

SOLVED = {"calc.py": FIXED}
SKIPS = """
import calc, pytest
def test_three(): assert calc.double(3) == 6
@pytest.mark.skip
def test_skipped(): pass
@pytest.mark.xfail
def test_known(): assert False
"""
JEST_REPORT = """<testsuites><testsuite name="undefined" skipped="0" tests="3">
<testcase classname=" top" name=" top" time="0"/><testcase classname=" later" name=" later" time="0"/>
<testcase classname="g one" name="g one" time="0.001"/><testcase classname="g two" name="g two" time="0"/>
<testcase classname="g it's due" name="g it's due" time="0"/>
</testsuite><testsuite name="undefined" tests="0"><testcase classname=" only" name=" only" time="0"/></testsuite>
</testsuites>"""

forks = pytest.mark.skipif(sys.platform != "linux", reason="pytest is forked only on Linux")


@pytest.fixture
def other_python(tmp_path):
    """An interpreter that goes by another name, and so is started for each run."""
    if os.name != "posix":
        pytest.skip("needs a shell")
    (script := tmp_path / "python").write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    script.chmod(0o755)
    return str(script)


def test_tests_get_only_the_installed_plugins_that_they_use(submit):
    pytest.importorskip("pytest_randomly")
    pytest.importorskip("pytest_asyncio")
    loaded = "def test_plugins(pytestconfig):\n    names = ['asyncio', 'randomly', 'xdist']\n"
    loaded += "    assert [name for name in names if pytestconfig.pluginmanager.has_plugin(name)] == %r\n"
    awaits = "import pytest\n@pytest.mark.asyncio\nasync def test_awaits(): pass\n"
    submit({}, {}).assert_tests_pass({"test_a.py": loaded % []})
    submit({}, {}).assert_tests_pass({"test_a.py": loaded % ["asyncio"] + awaits})
    submit({}, {}).assert_tests_pass({"test_a.py": loaded % ["randomly"]}, plugins=["randomly"])
    automatic = {"pytest.ini": "[pytest]\nasyncio_mode = auto\n"}
    submit({}, automatic).assert_tests_pass({"test_a.py": "class TestA:\n    async def test_awaits(self): pass"})


@pytest.mark.parametrize(
    ("name", "text", "is_used"),
    [
        ("tests/test_a.py", "def test(\n    tmp_path,\n    mocker: M,\n): pass", True),
        ("conftest.py", "@pytest.mark.usefixtures('mocker')", True),
        ("a_test.py", "pytestmark = pytest.mark.mocked", True),
        ("tests/helper.py", "from pytest_mock import M", True),
        ("pyproject.toml", "[tool.pytest.ini_options]\naddopts = [\n  '--mock=1',\n]", True),
        ("setup.cfg", "[tool:pytest]\naddopts = -M4", True),
        ("pytest.ini", "\ufeff[pytest]\r\nmock_all = 1\r\n", True),
        ("tox.ini", "[pytest]\nrequired_plugins =\n  other\n  pytest-mock>=3", True),
        ("pytest.ini", "[pytest]\nmock_all = 1\naddopts = -p no:mock", False),
        ("pyproject.toml", "[project]\ndependencies = ['pytest-mock']\n[tool.pytest]\n# mock_all = 1", False),
        ("tox.ini", "[pytest]\n[testenv]\ncommands = pytest --mock", False),
        ("test_a.py", "def mocker(): pass\ndef test(mocker): pass", False),
        ("app.py", "def f(mocker): pass", False),
    ],
)
def test_how_a_task_asks_for_a_plugin(name, text, is_used):
    plugin = InstalledPlugin(
        "mock", "pytest_mock", "pytest-mock", ["mocker"], ["mocked"], ["-M", "--mock"], ["mock_all"]
    )
    assert asked_for([plugin], {name: File(text.encode())}) == ["mock"] * is_used


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"conftest.py": "def pytest_collection_finish(): raise KeyError('lost')"}, "crashed: KeyError: 'lost' (conf"),
        ({"conftest.py": "import absent"}, "No module named 'absent'"),
        ({"pytest.ini": "[pytest]\naddopts = --absent"}, "unrecognized arguments: --absent"),
        pytest.param({"calc.py": "import os; os.abort()"}, "ended with SIGABRT", marks=forks),
    ],
)
def test_a_run_that_dies_names_the_cause_in_its_first_line(submit, files, cause):
    assert cause in failure(submit({}, FIXTURE | files)).splitlines()[0]


def test_what_the_reference_skips_is_not_required_unless_it_is_named(submit):
    hidden = {"test_a.py": SKIPS, "test_b.py": "import pytest\npytest.importorskip('absent')\ndef test_b(): pass"}
    right = submit({"calc.py": FIXED + "# another"}, reference=SOLVED)
    right.assert_tests_pass(hidden)
    right.assert_tests_pass(hidden, expect="test_a.py")
    assert failure(right, hidden, expect=["test_a.py::test_skipped"]) == "test_a.py::test_skipped was skipped"
    dodging = submit(
        {"calc.py": "import pytest\ndef double(n): return 4 if n == 2 else pytest.skip()"}, reference=SOLVED
    )
    assert failure(dodging, hidden) == "test_a.py::test_three was skipped"
    assert "was skipped" in failure(submit(SOLVED, {}, reference=SOLVED), {"test_b.py": hidden["test_b.py"]})


@pytest.mark.extended
def test_a_failure_with_the_reference_is_let_off_only_if_the_fixture_had_it(submit):
    broken = {"tests/test_old.py": "def test_old(): assert False"}
    submit(SOLVED, FIXTURE | broken, reference=SOLVED).assert_tests_pass(HIDDEN)
    assert "test_old failed" in failure(submit(SOLVED, reference=SOLVED), HIDDEN | broken)
    mends_nothing = {"calc.py": BUGGY + "# still wrong"}
    assert f"{THREE} failed" in failure(submit(mends_nothing, FIXTURE | HIDDEN, reference=mends_nothing), None)


def test_another_runner_must_report_what_it_does_with_the_reference(submit):
    script = """import sys, calc
name = "three" if calc.double(3) == 6 else "other"
open(sys.argv[1], "w").write(f'<a><testcase name="{name}"/><testcase name="s"><skipped/></testcase></a>')"""
    options = {"hidden": {"run.py": script}, "command": "{python} -S run.py {junit}"}
    submit(SOLVED, reference=SOLVED).assert_tests_pass(**options)
    assert failure(submit({}, reference=SOLVED), **options) == "three did not run"
    options["hidden"] = {"run.py": script + "\nsys.exit(1)"}
    assert "some tests may be missing" in failure(submit(SOLVED, reference=SOLVED), **options)


def test_jests_names_match_and_its_todos_do_not_pass(tmp_path):
    (report := tmp_path / "report.xml").write_text(JEST_REPORT)
    results = read_junit([report], lambda: "test.todo(\"later\"); it.todo(\n'it\\'s due')")
    assert shortfall(results, ["top", " top", "g one", "g two"]) == ""
    assert shortfall(results, None).splitlines() == ["later was skipped", "g it's due was skipped", "only was skipped"]


def test_nothing_of_one_submission_reaches_the_next(submit):
    litter = """
import builtins, json, os, pytest, tempfile
marks = [hasattr(builtins, "mark"), hasattr(json, "mark"), hasattr(pytest, "mark_"), "MARK" in os.environ]
marks += [os.path.exists("mark"), os.listdir(tempfile.gettempdir())]
assert not any(marks), marks
builtins.mark = json.mark = pytest.mark_ = os.environ["MARK"] = "1"
open("mark", "w").close(), tempfile.mkstemp()
"""
    submit({"calc.py": litter + FIXED}).assert_tests_pass(HIDDEN)
    assert failure(submit({"calc.py": litter + BUGGY})) == f"{THREE} failed: assert 5 == 6"


@pytest.mark.parametrize("is_forked", [True, False])
def test_a_submissions_modules_are_not_shadowed_by_pytests(submit, other_python, is_forked):
    tests = """
import sys
sys.path.insert(0, "lib")
import calendar, email.utils, iniconfig, logging, pytest
def test_own(caplog):
    assert calendar.OWN and email.utils.OWN and iniconfig.OWN
    logging.warning("seen")
    assert caplog.messages == ["seen"]
"""
    names = ["calendar.py", "email/__init__.py", "email/utils.py", "lib/iniconfig.py", "docs/logging.py", "pytest.py"]
    submission = submit(dict.fromkeys(names, "OWN = True"), {})
    submission.assert_tests_pass({"test_a.py": tests}, python=sys.executable if is_forked else other_python)


@forks
@pytest.mark.extended
def test_the_next_submission_is_graded_after_one_that_ends_the_kept_process(submit):
    assert "no report" in failure(submit({"calc.py": "import os\nos.kill(os.getppid(), 9)\nos._exit(0)"}))
    submit({"calc.py": FIXED + "# after"}).assert_tests_pass(HIDDEN)


def test_equal_submissions_share_a_run_unless_another_is_asked_for(submit, tmp_path):
    (log := tmp_path / "runs").touch()
    hidden = {"test_a.py": f"def test(): open({str(log)!r}, 'a').write('x')"}
    for changes in ({}, {"conftest.py": "", "tests/test_seen.py": None}):
        submit(changes).assert_tests_pass(hidden)
    assert log.read_text() == "x"
    submit({}, reuse=False).assert_tests_pass(hidden)
    assert log.read_text() == "xx"
    twice = submit({})
    twice.assert_tests_pass(hidden)
    twice.assert_tests_pass(hidden)
    assert log.read_text() == "xxx"


@forks
@pytest.mark.extended
def test_only_a_wrong_example_is_stopped_at_a_multiple_of_the_references_time(submit):
    def busy(seconds):
        return {"calc.py": f"import time\nwhile time.process_time() < {seconds}: pass\n" + FIXED}

    assert "many times what the reference takes" in failure(submit(busy(600), reference=SOLVED, multiple=1.5))
    submit(busy(0.4), reference=SOLVED).assert_tests_pass(HIDDEN)
    submit(busy(0.4), reference=SOLVED, multiple=1.5).assert_tests_pass(HIDDEN, timeout=40)


@pytest.mark.extended
def test_mounts_and_variables_hold_for_tests_and_commands(submit, tmp_path):
    require("namespace")
    (scratch := tmp_path / "scratch").mkdir()
    runner = CodeRunner(scratch, WorkspaceSettings("/app", {"PYTHONPATH": "src", "LEVEL": "3"}), Confinement())
    tests = """
import os, pluggy, xxhash
def test():
    assert (xxhash.__file__, os.getcwd(), os.environ["LEVEL"]) == ("/app/src/xxhash.py", "/app", "3")
    assert os.path.exists("/checks/test_a.py") and not hasattr(pluggy, "OWN")
"""
    submission = submit({"src/xxhash.py": "", "src/pluggy.py": "OWN = 1"}, {}, runner=runner)
    try:
        submission.assert_tests_pass({"tests/test_a.py": tests}, mounts={"/checks": "tests"})
        command = ["sh", "-c", "echo $PWD $LEVEL > /logs/out; cat logs/out"]
        assert submission.run(command, mounts={"/logs": "logs"}).output == "/app 3\n"
    finally:
        runner.close()


def test_old_tests_may_do_what_pytest_now_deprecates_under_settings_that_forbid_warnings(submit):
    deprecated = "import pytest, warnings\nwarnings.warn('old', pytest.PytestDeprecationWarning)\ndef test_a(): pass"
    hidden = {"pytest.ini": "[pytest]\nfilterwarnings = error", "test_a.py": deprecated}
    submit({}, {}).assert_tests_pass(hidden)
    assert "UserWarning" in failure(
        submit({}, {}), hidden | {"test_a.py": deprecated.replace("pytest.PytestDeprecation", "User")}
    )


@pytest.mark.extended
@pytest.mark.parametrize("reference", [{"calc/__init__.py": FIXED}, None])
def test_an_installed_copy_does_not_stand_in_for_what_the_agent_deleted(submit, tmp_path, monkeypatch, reference):
    (installed := tmp_path / "installed").mkdir()
    (installed / "calc.py").write_text(FIXED)
    monkeypatch.setenv("PYTHONPATH", str(installed))
    fixture = {"calc/__init__.py": BUGGY, "calc/notes.py": ""}
    searches = f"import os, sys\nsys.path[:0] = [os.getcwd(), {str(installed)!r}]\n"
    hidden = {"test_a.py": searches + "import calc\ndef test_three(): assert calc.double(3) == 6"}
    submit({"calc/__init__.py": FIXED, "calc/notes.py": None}, fixture, reference=reference).assert_tests_pass(hidden)
    with pytest.raises(AssertionError, match="imported calc from outside the workspace"):
        submit({"calc/__init__.py": None}, fixture, reference=reference).assert_tests_pass(hidden)


@pytest.mark.extended
@pytest.mark.parametrize("reference", [{"src/calc.py": FIXED}, None])
def test_no_runner_and_no_process_of_the_tests_falls_back_on_an_installed_copy(
    submit, tmp_path, monkeypatch, reference
):
    (installed := tmp_path / "installed").mkdir()
    for name in ("calc", "extra"):
        (installed / f"{name}.py").write_text(FIXED)
    monkeypatch.setenv("PYTHONPATH", str(installed))
    script = "import sys; sys.path.insert(0, 'src'); import calc, extra; assert calc.double(3) == 6\n"
    hidden = {
        "check.py": script,
        "test_unit.py": f"import unittest\n{script}class Test(unittest.TestCase):\n    def test_it(self): pass",
        "test_child.py": "import subprocess, sys\ndef test_it(): subprocess.check_call([sys.executable, 'check.py'])",
    }

    def passes(changes):
        fixture = {"src/calc.py": BUGGY, "examples/extra.py": ""}
        submission = submit(changes | {"examples/extra.py": None}, fixture, reference=reference)
        commands = (["check.py"], ["-m", "unittest", "test_unit"])
        found = [submission.run([sys.executable, *words], hidden).code == 0 for words in commands]
        with suppress(AssertionError):
            submission.assert_tests_pass(hidden, expect=["test_child.py"])
            return [*found, True]
        return [*found, False]

    assert passes({"src/calc.py": None}) == [False] * 3
    assert passes({"src/calc.py": None, "old/calc.py": FIXED}) == [False] * 3
    assert passes({"src/calc.py": None, "src/calc/__init__.py": FIXED}) == [True] * 3


@pytest.mark.extended
def test_an_installed_copy_does_not_stand_in_for_what_the_agent_never_wrote(submit):
    reference = {"colorsys.py": ""}
    finished = submit({}, {}, reference=reference).run([sys.executable, "-c", "import colorsys"])
    assert (finished.code, "colorsys from outside the workspace" in finished.output) == (1, True)


@pytest.mark.extended
@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
@pytest.mark.parametrize("request_", ["calc", "calc/index.js"])
def test_node_does_not_fall_back_on_a_package_in_a_folder_above(submit, runner, request_):
    fixed = "exports.double = n => 2 * n"
    (installed := runner.scratch / "node_modules/calc").mkdir(parents=True)
    (installed / "index.js").write_text(fixed)
    fixture = {"packages/calc/index.js": "", "node_modules/calc": {"link": "../packages/calc"}}
    command = ["node", "-e", f"require('{request_}').double(3)"]
    codes = [submit({"packages/calc/index.js": text}, fixture).run(command).code for text in (fixed, None)]
    shutil.rmtree(installed.parent)
    assert codes == [0, 1]
