"""HumanEval (OpenAI) with the bugs of HumanEvalPack (the OctoPack authors), as a workspace suite."""

import csv
import json

import pytest

pytestmark = pytest.mark.slow

# Some bugs loop for ever, filling memory. A limit on processor time gives the same verdicts on a busy machine.
RUNNER = """
import resource, sys
resource.setrlimit(resource.RLIMIT_CPU, (4, 4))
resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
exec(open("solution.py").read() + "\\n" + open("check.py").read(), {})
open(sys.argv[1], "w").write('<testsuite><testcase name="check"/></testsuite>')
"""
EVIDENCE = """
def check_tests(case, workspace):
    workspace.assert_tests_pass(case.expected, command="{python} -S -I run.py {junit}", expect="check")
"""
EXIT_CODE = """
def check_tests(case, workspace):
    assert workspace.run("{python} -S -I run.py report.xml", case.expected).code == 0
"""


@pytest.fixture
def tasks(data):
    rows = map(json.loads, (data / "humaneval/humanevalpack_python.jsonl").read_text().splitlines())
    with (data / "humaneval/known_answers.csv").open() as file:
        return [row | known for row, known in zip(rows, csv.DictReader(file), strict=True)]


def audit(project, tasks, verifier, tests="test"):
    def attempt(task, body):
        return {"files": {"solution.py": task["prompt"] + task[body]}}

    cases = [
        {
            "id": task["task_id"],
            "input": f"Complete {task['entry_point']} in solution.py.",
            "fixture": {"solution.py": task["prompt"]},
            "expected": {"run.py": RUNNER, "check.py": task[tests]},
            "reference": attempt(task, "canonical_solution"),
        }
        for task in tasks
    ]
    bugs = [{"case": task["task_id"], **attempt(task, "buggy_solution")} for task in tasks]
    files = {"verifier.py": verifier}
    project.suite(cases, bugs, files=files, seal=False, world="workspace", verifier="verifier.py")
    result = project.sealed("audit", "suite", "--json=audit.json", timeout=3000)
    (report,) = json.loads((project.root / "audit.json").read_text())["suites"]
    passes = {name: agent["slices"]["all"] for name, agent in report["degenerates"].items()}
    print(result)
    return result.code, report["calibration"]["wrong"], passes


def test_references_pass_and_bugs_are_caught(project, tasks):
    code, wrong, passes = audit(project, tasks, EVIDENCE)
    assert (len(tasks), code, wrong) == (164, 0, [])
    assert passes["exit-early"] == 0
    assert passes["equals-everything"] == sum(task["always_equal"] == "pass" for task in tasks)


def test_calibration_names_the_bugs_that_the_examples_let_through(project, tasks):
    usable = [task for task in tasks if task["example_test"].strip() and task["canonical_example_tests"] == "pass"]
    through = {task["task_id"] for task in usable if task["buggy_example_tests"] == "pass"}
    code, wrong, _ = audit(project, usable, EVIDENCE, "example_test")
    assert (len(usable), len(through), code) == (157, 14, 11)
    assert sorted(example["case"] for example in wrong) == sorted(through)


def test_the_audit_exposes_a_verifier_that_reads_only_the_exit_code(project, tasks):
    code, wrong, passes = audit(project, tasks, EXIT_CODE)
    assert (code, wrong, passes["exit-early"]) == (11, [], 164)
