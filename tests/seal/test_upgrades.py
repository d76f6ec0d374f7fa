"""A suite that was sealed under other versions of the built-in verifiers and their libraries."""

import sys

import pytest
from msgspec.structs import replace

from pytest_sealed_eval.grading.answers import numbers
from pytest_sealed_eval.seal.lock import read_lock, write_lock
from support.project import CASES

UPGRADE = "an upgrade of pytest-sealed-eval's built-in verifiers has changed its results"


def test_degenerate_agents_that_pass_fewer_cases_need_no_new_seal(project):
    folder = project.suite(verifier="number")
    lock = read_lock(folder)
    cases = lock.cases | {"c4": replace(lock.cases["c4"], passes=(*lock.cases["c4"].passes, "list-all"))}
    write_lock(folder, replace(lock, cases=cases, graded_by={}))
    result = project.pytest()
    assert result.code == 0, result

    write_lock(folder, replace(lock, cases=cases))
    result = project.pytest()
    assert "does not fare as it did" in result.out
    assert "upgrade" not in result.out.replace(str(project.root), "")


def test_a_changed_result_is_put_down_to_the_upgrade_and_the_command_mends_it(project):
    folder = project.suite(verifier="number")
    lock = read_lock(folder)
    cases = {name: replace(line, passes=()) for name, line in lock.cases.items()}
    write_lock(folder, replace(lock, cases=cases, graded_by={}))

    result = project.pytest()

    assert UPGRADE in result.out, result
    assert 'sealed seal suite -m "upgrade"' in result.out
    project.seal()
    assert project.pytest().code == 0


def test_an_expression_under_number_is_refused_when_sealing_and_under_an_earlier_lock(project, monkeypatch):
    cases = [*CASES, {"id": "root", "input": 5, "expected": r"2\sqrt{3}"}]
    project.suite(cases, verifier="number", seal=False)
    refused = project.sealed_in_process("seal", "suite", "-m", "first")
    assert "cases.jsonl:5" in refused.out
    assert "verifier: math" in refused.out

    with monkeypatch.context() as earlier:
        read = numbers.stated_number
        earlier.setattr(numbers, "stated_number", lambda text: 3 if text == cases[-1]["expected"] else read(text))
        project.seal()
    folder = project.root / "suite"
    write_lock(folder, replace(read_lock(folder), graded_by={}))
    result = project.pytest()
    assert UPGRADE in result.out, result
    assert "case root: `expected` must be a number" in result.out


def test_math_without_its_extra_says_how_to_install_it(project, monkeypatch):
    project.suite(verifier="math", seal=False)
    monkeypatch.setitem(sys.modules, "math_verify", None)
    assert "pip install 'pytest-sealed-eval[math]'" in project.sealed_in_process("audit", "suite").out


@pytest.mark.extended
def test_math_gates_a_release_and_its_library_is_named_when_it_changes_a_result(project):
    folder = project.suite(verifier="math", agent="def agent(input): return rf'So $\\sqrt{{{4 * input**2}}}$.'")
    assert project.pytest().code == 0
    lock = read_lock(folder)
    cases = {name: replace(line, passes=()) for name, line in lock.cases.items()}
    write_lock(folder, replace(lock, cases=cases, graded_by=lock.graded_by | {"math-verify": "0.1"}))
    assert "an upgrade of math-verify (0.1 then" in project.pytest().out
