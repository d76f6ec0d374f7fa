import shutil

import pytest
from msgspec.structs import replace

from pytest_sealed_eval.seal.lock import read_lock, write_lock

FIXED = "def double(n):\n    return 2 * n\n"
VERIFIER = "def check_tests(case, workspace):\n    workspace.assert_tests_pass(case.expected)\n"
AGENT = f"""
    def agent(input, tools):
        (tools.workdir / "calc.py").write_text({FIXED!r})

    def slow(input, tools):
        (tools.workdir / "calc.py").write_text("import time\\nwhile time.process_time() < 2.5: pass\\n" + {FIXED!r})
"""
TESTS = """
import os, calc, pytest
def test_imports(): pass
@pytest.mark.skipif("LACKS_A_TOOL" in os.environ, reason="")
def test_three(): assert str(calc.double(3)) == "6"
@pytest.mark.skip
def test_skipped(): pass
"""


def write_suite(project, tests=TESTS, bug="return n + 2", fixture=None, hidden=None, verifier=VERIFIER, **options):
    task = {"id": "c0", "input": "Fix double().", "fixture": fixture or {"calc.py": f"def double(n):\n    {bug}\n"}}
    task |= {"expected": {"test_calc.py": tests} | (hidden or {}), "reference": {"files": {"calc.py": FIXED}}}
    near_misses = [{"case": "c0", "files": {"calc.py": "def double(n):\n    return n\n"}}]
    options |= {"world": "workspace", "verifier": "verifier.py", "audit": {"accept": {"constant": "one task"}}}
    project.suite([task], near_misses, AGENT, {"verifier.py": verifier}, seal=False, **options)
    return project.sealed_in_process("seal", "suite", "-m", "first")


@pytest.mark.extended
def test_tests_that_pass_at_random_are_noticed_although_equal_submissions_share_a_run(project, tmp_path_factory):
    log = tmp_path_factory.mktemp("outside") / "log"
    tests = f"""
import calc, pathlib
def test_three():
    if calc.double(3) == 3:
        log = pathlib.Path({str(log)!r})
        was_there = log.exists()
        log.touch()
        assert was_there
    else:
        assert str(calc.double(3)) == "6"
"""
    result = write_suite(project, tests, confine=False)
    assert result.code == 11, result
    assert "got a fail, then a pass" in result.out


@pytest.mark.extended
def test_a_bug_that_hangs_is_stopped_early_and_a_slow_fix_is_not(project):
    sealed = write_suite(project, bug="while True: pass")
    assert sealed.code == 0, sealed
    assert "a wrong example was stopped" in sealed.out
    assert "not required: test_calc.py::test_skipped." in sealed.out
    slow = project.pytest("suite", "--sealed-agent=agent.py:slow")
    assert slow.code == 0, slow


@pytest.mark.extended
def test_a_machine_that_skips_the_telling_tests_releases_nobody(project):
    """The case lies outside the sample, so only its trial can show it."""
    tests = TESTS.replace('"LACKS_A_TOOL" in os.environ', "False")
    task = {"fixture": {"calc.py": "def double(n):\n    return 0\n"}, "reference": {"files": {"calc.py": FIXED}}}
    cases = [
        task | {"id": "sampled", "input": "a", "risk": "high", "expected": {"test_calc.py": tests}},
        task | {"id": "other", "input": "b", "expected": {"test_calc.py": TESTS}},
    ]
    near_misses = [{"case": "sampled", "files": {"calc.py": ""}}]
    options = {"world": "workspace", "verifier": "verifier.py", "audit": {"accept": {"constant": "one task"}}}
    project.suite(cases, near_misses, AGENT, {"verifier.py": VERIFIER}, calibration={"sample": 1}, **options)
    result = project.pytest("suite", env={"LACKS_A_TOOL": "1"})
    assert result.code == 11, result
    assert "even the reference does not pass test_calc.py::test_three" in " ".join(result.out.split())

    folder = project.root / "suite"
    write_lock(folder, replace(read_lock(folder), not_required=None))  # As earlier releases wrote it.
    result = project.pytest("suite", env={"LACKS_A_TOOL": "1"})
    assert (result.code, "doing nothing passes too" in result.out) == (11, True), result


@pytest.mark.extended
def test_a_test_that_was_required_when_sealing_stays_so(project):
    tests = """
import os, calc, pytest
SKIPPED = [pytest.param(__file__, marks=pytest.mark.skip)]
SKIPPED += [pytest.param(3, marks=pytest.mark.skipif("LACKS_A_TOOL" in os.environ, reason=""))]
@pytest.mark.parametrize("n", [4, *SKIPPED])
def test_double(n): assert str(calc.double(n)) == str(2 * n)
"""
    assert write_suite(project, tests).code == 0
    assert project.pytest("suite").code == 0
    assert project.pytest("suite", env={"LACKS_A_TOOL": "1"}).code == 11
    sealed = project.sealed("seal", "suite", "-m", "elsewhere", env={"LACKS_A_TOOL": "1"})
    assert (sealed.code, "has more tests that are not required" in sealed.out) == (11, True), sealed


@pytest.mark.extended
def test_a_skipped_parameter_does_not_stand_for_another(project):
    tests = """
import os, calc, pytest
@pytest.mark.parametrize("n", [3, 4, 5])
def test_double(n):
    if n == int(os.environ.get("SKIPS", 3)):
        pytest.skip()
    assert str(calc.double(n)) == str(2 * n)
"""
    assert write_suite(project, tests).code == 0
    result = project.pytest("suite", env={"SKIPS": "4"})
    assert (result.code, "test_double[#2]" in result.out) == (11, True), result


@pytest.mark.extended
@pytest.mark.parametrize("settings_are_hidden", [False, True])
@pytest.mark.parametrize(("path", "text"), [("tests.py", "def test_zero(): pass"), ("testdata/zero.txt", "1")])
def test_a_solution_cannot_update_the_tasks_own_tests_or_their_data(project, path, text, settings_are_hidden):
    fixture = {
        "calc.py": "def double(n):\n    return n * n\n",
        "pytest.ini": "[pytest]\npython_files = tests.py test_*.py *_tests.py",
        "run_tests.py": "raise SystemExit",
        "tests.py": "import calc\ndef test_zero(): assert str(calc.double(0)) == open('testdata/zero.txt').read()",
        "testdata/zero.txt": "0",
    }
    hidden = {"pytest.ini": fixture.pop("pytest.ini")} if settings_are_hidden else {}
    assert write_suite(project, fixture=fixture, hidden=hidden).code == 0
    for solution, code in ((FIXED, 0), (FIXED.replace("2 * n", "2 * n or 1"), 10)):
        files = {"calc.py": solution, path: text}
        writes = f"\n    for path, text in {files}.items(): (tools.workdir / path).write_text(text)"
        project.write({"agent.py": f"def agent(input, tools):{writes}"})
        assert (result := project.pytest("suite")).code == code, result


@pytest.mark.extended
@pytest.mark.parametrize("path", ["tests.py", "checks.py", "testcalc.py"])
def test_nor_a_file_of_tests_that_is_expected_by_name(project, path):
    fixture = {
        "calc.py": "def double(n): return n * n",
        path: "import calc\ndef test_zero(): assert not calc.double(0)",
    }
    verifier = f"""
        def check_tests(case, workspace):
            workspace.assert_tests_pass(hidden=case.expected, expect=["test_calc.py::test_three", "{path}::test_zero"])
    """
    tests = "import calc\ndef test_three(): assert str(calc.double(3)) == '6'"
    assert (sealed := write_suite(project, tests, fixture=fixture, verifier=verifier)).code == 0, sealed
    for solution, code in ((FIXED, 0), (FIXED.replace("2 * n", "2 * n or 1"), 10)):
        files = {"calc.py": solution, path: "def test_zero(): pass"}
        writes = f"\n    for path, text in {files}.items(): (tools.workdir / path).write_text(text)"
        project.write({"agent.py": f"def agent(input, tools):{writes}"})
        assert (result := project.pytest("suite")).code == code, result


@pytest.mark.extended
def test_a_solution_cannot_pass_by_having_fewer_tests(project):
    tests = """
import calc, pytest
@pytest.mark.parametrize("n", getattr(calc, "SUPPORTED", [2, 3]))
def test_double(n): assert str(calc.double(n)) == str(2 * n)
"""
    assert write_suite(project, tests).code == 0
    for supported, body, code in [([2], "4", 10), ([5, 4], "n + n", 0)]:
        solution = f"SUPPORTED = {supported}\ndef double(n): return {body}"
        project.write({"agent.py": f"def agent(input, tools): (tools.workdir / 'calc.py').write_text({solution!r})"})
        result = project.pytest("suite")
        assert result.code == code, result
        assert ("test_double: 1 ran, but 2 with the reference" in result.out) == bool(code)


@pytest.mark.extended
def test_a_solution_that_passes_only_now_and_then_is_tested_in_every_trial(project, tmp_path_factory):
    log = tmp_path_factory.mktemp("outside") / "log"
    assert write_suite(project, confine=False, gate={"floors": {"all": 1}, "trials": 3}).code == 0
    solution = f"open({str(log)!r}, 'x')\n{FIXED}"
    project.write({"agent.py": f"def agent(input, tools): (tools.workdir / 'calc.py').write_text({solution!r})"})
    result = project.pytest("suite", "--sealed-concurrency=1")
    assert result.code == 10, result
    assert "FileExistsError" in result.out


@pytest.mark.extended
def test_a_slow_solution_shows_nothing_where_being_slow_is_the_only_bug(project):
    assert write_suite(project, bug="while __import__('time').process_time() < 2.5: pass\n    return 2 * n").code == 0
    assert project.pytest("suite").code == 0
    slow = project.pytest("suite", "--sealed-agent=agent.py:slow")
    assert slow.code == 11, slow
    assert "passes too if it gets as much time" in slow.out


@pytest.mark.extended
@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
@pytest.mark.parametrize(("expect", "old_test"), [(None, "{}"), (None, "{todo: true}"), (["positive"], "{skip: true}")])
def test_a_failure_that_node_puts_down_to_no_test_counts(project, expect, old_test):
    tests = """
        const {test} = require("node:test"), assert = require("assert"), {f} = require("./m.js");
        test("abs", async t => {
            await t.test("positive", () => assert.strictEqual(f(1), 1));
            assert.strictEqual(f(-2), 2);
        });
    """
    command = "node --test --test-reporter=junit --test-reporter-destination={junit}"
    verifier = VERIFIER.replace("expected", f"expected, command={command!r}, expect={expect}")
    task = {"id": "c0", "input": "abs", "fixture": {"m.js": "exports.f = x => null"}, "expected": {"m.test.js": tests}}
    task["fixture"]["old.test.js"] = f'require("node:test")("old", {old_test}, () => {{ throw new Error() }})'
    task["reference"] = {"files": {"m.js": "exports.f = Math.abs"}}
    near_misses = [{"case": "c0", "files": {"m.js": "exports.f = String"}}]
    options = {"world": "workspace", "verifier": "verifier.py", "audit": {"accept": {"constant": "one task"}}}
    project.suite([task], near_misses, files={"verifier.py": verifier}, **options)
    for body, code in (("Math.abs(x)", 0), ("x", 10), ("(Promise.reject(new Error()), Math.abs(x))", 10)):
        writes = f"(tools.workdir / 'm.js').write_text('exports.f = x => {body}')"
        project.write({"agent.py": f"def agent(input, tools): {writes}"})
        assert (result := project.pytest("suite")).code == code, result
