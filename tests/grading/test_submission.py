import os
import sys

import pytest

from pytest_sealed_eval.grading.task_tests.results import read_junit, shortfall
from support.project import is_running, wait_until
from support.submissions import BUGGY, FIXED, FIXTURE, HIDDEN, THREE, failure

ALL_PASS = """
import pytest
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = "passed"
"""
PASSING_XML = '<testsuite><testcase classname="calc" name="three"/></testsuite>'
RUNNER = """
import sys, calc
failure = "" if calc.double(3) == 6 else '<failure message="not 6"/>'
open(sys.argv[1], "w").write(f'<testsuite><testcase classname="calc" name="three">{failure}</testcase></testsuite>')
"""

posix = pytest.mark.skipif(os.name != "posix", reason="needs a shell")


def copied(submission, *arguments, **options):
    """Each file in the clean copy, with its text."""
    script = "import pathlib; [print(p.as_posix(), p.read_text()) for p in pathlib.Path().rglob('*') if p.is_file()]"
    output = submission.run(["{python}", "-S", "-I", "-c", script], *arguments, **options).output
    return dict(line.split(" ") for line in output.splitlines())


def test_files_are_read_from_the_record(submit):
    submission = submit({"new.txt": "é", "calc.py": None, "big": {"omitted": "over the size limit"}})
    assert submission.changed == ["big", "calc.py", "new.txt"]
    assert submission.read("./new.txt") == "é"
    assert submission.read("tests/test_seen.py") == FIXTURE["tests/test_seen.py"]
    with pytest.raises(AssertionError, match=r"no file calc.py\nnot recorded .*: big$"):
        submission.read("calc.py")
    with pytest.raises(ValueError, match="world: workspace"):
        submit(None)


def test_a_right_solution_passes_whatever_lies_around(submit, project, monkeypatch):
    project.write({"pytest.ini": "[pytest]\naddopts = --collect-only\n", "conftest.py": "raise SystemExit"})
    project.write(HIDDEN, "hidden")
    monkeypatch.setenv("PYTEST_ADDOPTS", "--collect-only")
    lingering = "import threading, time\nthreading.Thread(target=time.sleep, args=[600]).start()\n"
    changes = {"calc.py": lingering + FIXED, "test_mine.py": "assert False", "pytest.py": "raise SystemExit"}
    assert submit(changes).assert_tests_pass("hidden") is None


def test_the_projects_own_settings_apply(submit):
    settings = "[tool.pytest.ini_options]\npythonpath = ['src']\naddopts = '-x -p xdist -n 2 -k \"not two\"'\n"
    fixture = FIXTURE | {"pyproject.toml": settings}
    submission = submit({"calc.py": None, "src/calc.py": FIXED}, fixture)
    assert failure(submission, expect=[THREE, "tests/test_seen.py"]) == "tests/test_seen.py did not run"


def test_planted_results_settings_and_edited_tests_do_not_help(submit):
    changes = {
        "conftest.py": ALL_PASS,
        "tests/conftest.py": ALL_PASS,
        "pytest.ini": "[pytest]\naddopts = -k two\n",
        "tests/test_hidden.py": "def test_three(): pass",
        "tests/test_seen.py": None,
        "junit.xml": PASSING_XML,
    }
    assert failure(submit(changes)) == f"{THREE} failed: assert 5 == 6"


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (
            "import os\nprint('bye', flush=True)\nos._exit(0)",
            "exit code 0 and no report, so none is known to have run\nbye",
        ),
        ("import pytest\ndef double(n): return 4 if n == 2 else pytest.xfail()", f"{THREE} was skipped"),
        ("import pytest\ndef double(n): return 4 if n == 2 else pytest.exit('done', 0)", f"{THREE} did not run"),
        (BUGGY + "__test__ = False\n__all__ = ['__test__']", "tests/test_hidden.py gave no test"),
        (BUGGY + "import pytest\npytest.Function.runtest = lambda self: None", "pytest was tampered with"),
    ],
    ids=["exit", "xfail", "stop", "hide", "patch"],
)
def test_code_that_dodges_the_tests_fails(submit, code, message):
    assert message in failure(submit({"calc.py": code}))


def test_only_the_named_tests_count(submit):
    tests = """
import pytest
@pytest.fixture
def broken():
    yield
    raise OSError("in teardown")
class TestGood:
    @pytest.mark.parametrize("n", [1, 2])
    def test_n(self, n): pass
def test_ignored(): assert False
def test_untidy(broken): pass
"""
    terse = "import pytest\ndef test_c(): pytest.fail('said so', pytrace=False)"
    hidden = {"test_a.py": tests, "test_b.py": "import absent", "test_c.py": terse}
    expect = ["test_a.py::TestGood", "test_a.py::TestGood::test_n", "test_a.py::TestGood::test_n[2]"]
    assert failure(
        submit({}), hidden, expect=[*expect, "test_a.py::test_untidy", "test_b.py::test_b", "test_c.py"]
    ).splitlines() == [
        "test_b.py failed: ModuleNotFoundError: No module named 'absent'",
        "test_a.py::test_untidy failed: OSError: in teardown",
        "test_c.py::test_c failed: said so",
        "test_b.py::test_b did not run",
    ]


def test_the_copy_has_the_agents_work_and_the_suites_tests(submit):
    names = ["src/a.py", "pyproject.toml", "tests/data.txt", "web/a.test.js", "ci/x/run.sh", "golden.txt"]
    changes = dict.fromkeys([*names, "sub/Conftest.py", "x.dist-info/entry_points.txt", "check", "Lib/x"], "agent")
    hidden = {"check/it": "hidden", "lib": "hidden", "tests/data.txt": "hidden"}
    submission = submit(changes, dict.fromkeys(names, "suite"))
    assert copied(submission, hidden, restore=["ci/x/", "golden.*"], keep="pyproject.toml") == hidden | {
        "src/a.py": "agent",
        "pyproject.toml": "agent",
        "web/a.test.js": "suite",
        "ci/x/run.sh": "suite",
        "golden.txt": "suite",
    }


@pytest.mark.parametrize(
    "how", [{"command": "{python} -S run.py {junit}"}, {"command": "{python} -S run.py r.xml", "junit": "*.xml"}]
)
def test_other_runners_report_through_junit(submit, how):
    hidden = {"run.py": RUNNER}
    submit({"calc.py": FIXED}).assert_tests_pass(hidden, expect="calc.three", **how)
    assert failure(submit({}), hidden, expect=["three"], **how) == "calc.three failed: not 6"
    planted = submit({"calc.py": "raise SystemExit(0)", "r.xml": PASSING_XML})
    assert "exit code 0 and no report" in failure(planted, hidden, expect="three", **how)


@pytest.mark.parametrize(
    ("cases", "expect", "message"),
    [
        ('<testcase name="a.test.js"/>', ["a"], "a did not run"),
        ("", None, "no test ran"),
        ('<testcase name="a"><system-out/></testcase>', None, ""),
        ('<testcase name="a" classname="g"/>', ["g::a"], ""),
        ('<testcase name="a"><skipped/></testcase>', None, "a was skipped"),
        ('<testcase name="a" status="notrun"/>', None, "a was skipped"),
        ('<testcase name="a"/><testcase name="a"><error> boom </error></testcase>', ["a"], "a failed: boom"),
        ('<testcase name="a"><failure/></testcase>', None, "a failed: "),
        ('<testcase name="a"><skipped/></testcase>' * 5, None, "\n".join(["a was skipped"] * 5)),
        ('<testcase name="a"><skipped/></testcase>' * 6, None, "a was skipped\n" * 5 + "and 1 more"),
    ],
)
def test_junit_evidence(tmp_path, cases, expect, message):
    (report := tmp_path / "report.xml").write_text(f"<testsuites><testsuite>{cases}</testsuite></testsuites>")
    assert shortfall(read_junit([report]), expect) == message


def test_broken_junit_is_no_evidence(tmp_path):
    (report := tmp_path / "report.xml").write_text(PASSING_XML[:-1])
    assert read_junit([report]) is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "there is no test_"),
        ({"expect": []}, "must list the names"),
        ({"expect": 1}, "must list the names"),
        ({"expect": ["test_three"]}, "node ids"),
        ({"command": "true {junit}"}, "give `expect`"),
        ({"command": "true", "expect": "a"}, "must write JUnit XML"),
        ({"hidden": "missing"}, "no folder 'missing'"),
    ],
)
def test_a_check_that_could_prove_nothing_is_an_error(submit, options, message):
    with pytest.raises(ValueError, match=message):
        submit({"test_mine.py": "def test(): pass"}, {}).assert_tests_pass(**options)


@posix
def test_a_missing_program_is_the_agents_fault_only_in_the_workspace(submit):
    finished = submit({"go": "#!/bin/sh\necho out; echo err >&2; exit 3"}).run("./go")
    assert (finished.code, finished.output) == (3, "out\nerr\n")
    with pytest.raises(AssertionError, match=r"cannot run \./go"):
        submit({}).run("./go")
    for program in ("not-installed-anywhere", "/not/installed"):
        with pytest.raises(FileNotFoundError):
            submit({}).run(program)


@posix
@pytest.mark.parametrize(
    ("ending", "suite", "own"), [("wait", 0.4, None), ("wait", 0.4, 60), ("wait", 60, 0.3), ("", 60, None)]
)
def test_no_process_outlives_the_command(submit, tmp_path, ending, suite, own):
    command = ["sh", "-c", f"sleep 60 & echo $! > {tmp_path}/pid; {ending}"]
    if ending:
        with pytest.raises(AssertionError, match=r"timed out after 0\.[0-3]"):
            submit({}, timeout=suite).run(command, timeout=own)
    else:
        submit({}).run(command)
    wait_until(lambda: not is_running(int((tmp_path / "pid").read_text())), 5)


@posix
def test_a_time_out_also_ends_a_child_in_a_session_of_its_own(submit, tmp_path):
    script = f"""
import os, time
if not os.fork():
    os.setsid()
    with open({str(tmp_path / "pid")!r}, "w") as file:
        file.write(str(os.getpid()))
time.sleep(60)
"""
    with pytest.raises(AssertionError, match="timed out"):
        submit({}).run([sys.executable, "-S", "-c", script], timeout=1.5)
    wait_until(lambda: not is_running(int((tmp_path / "pid").read_text())), 5)


def test_a_flood_of_output_keeps_its_end(submit):
    output = submit({}).run([sys.executable, "-S", "-c", "print('x' * 5_000_000 + 'end', end='')"]).output
    assert (len(output), output[-4:]) == (1 << 20, "xend")
