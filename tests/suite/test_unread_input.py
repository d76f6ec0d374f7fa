"""What a suite's folder holds and nothing would read is refused or told, never dropped in silence."""

import pytest

from pytest_sealed_eval.suite.rows.attempts import parse_attempt
from support.in_process import in_process  # noqa: F401


def test_columns_that_fields_leaves_out_are_told_when_sealing_and_a_risk_in_every_run(project):
    table = "ID,Q,A,Risk,Tags,Notes\nx,1,2,high,t,\ny,2,4,low,t,"
    settings = {"verifier": "exact", "agent": "../agent.py:agent", "gate": {"floors": {"all": 1}, "trials": 1}}
    settings["cases"] = {"path": "q.csv", "fields": {"input": "q", "expected": "a", "lineage": "tags"}}
    project.write({"sealed.yaml": settings, "q.csv": table, "near_misses.yaml": "[{case: 1, answer: x}]"}, "suite")
    project.write({"agent.py": "def agent(input): return str(2 * int(input))"})
    told = [line.split("'")[1] for line in project.seal().out.splitlines() if "is not read" in line]
    assert told == ["id", "risk"]
    result = project.pytest()
    assert (result.code, "'risk' of q.csv is not read" in result.out, "'id'" in result.out) == (0, True, False)


@pytest.mark.parametrize("name", ["near_misses.yaml", "cases.csv"])
def test_a_default_file_that_others_have_displaced_is_a_problem(project, name):
    project.suite(files={name: ""}, seal=False)
    result = project.sealed("audit")
    assert (result.code, f"{name}: nothing reads this file" in result.out) == (11, True)


def test_arguments_under_another_name_are_refused():
    with pytest.raises(ValueError, match="a step must be one tool call"):
        parse_attempt({"steps": [{"tool": "pay", "arguments": {"usd": 1}}]})


def test_a_spreadsheet_that_is_open_does_not_break_the_seal(project):
    project.suite()
    project.write({"suite/~$cases.csv": "", "suite/data/.~lock.cases.csv#": ""})
    assert project.sealed("check").code == 0


@pytest.mark.parametrize(("name", "code"), [("b.yml", 11), ("b.YAML", 11), ("b.json", 0)])
def test_a_file_that_a_pattern_misses_only_by_the_spelling_of_its_suffix_is_a_problem(project, name, code):
    rows = {"rows/a.yaml": "[{id: a, input: 1, expected: x}, {id: b, input: 2, expected: y}]", f"rows/{name}": "[]"}
    settings = {"verifier": "exact", "cases": "rows/*.yaml", "gate": {"floors": {"all": 1}}}
    project.write(rows | {"sealed.yaml": settings, "near_misses.yaml": "[{case: a, answer: z}]"}, "suite")
    result = project.sealed("audit")
    assert (result.code, f"{name}: nothing reads this file" in result.out) == (code, code == 11), result
