"""Whose run `run:last` takes as a baseline."""

import json

import pytest

pytestmark = pytest.mark.extended

LAST = "--sealed-baseline=run:last"
MINI = "--sealed-agent=mini.py:agent"
OTHER = "is a run of another agent"


def failing_up_to(number):
    return f"def agent(input): return str(2 * input) if input > {number} else ''"


@pytest.fixture
def project(project):
    project.suite(gate={"floors": {"all": 0.5}, "trials": 1})
    project.write({"mini.py": failing_up_to(2)})
    return project


def record(project, *flags):
    return "run:" + project.pytest("suite", "--sealed-record", *flags).report["run"]


def compare(project, *flags):
    result = project.pytest("suite", LAST, *flags)
    return result.code, result.report["agents"]["baseline"]["spec"], OTHER in result.out


def test_each_agent_is_compared_with_its_own_recording_which_is_not_pruned(project):
    own, of_mini = record(project), record(project, MINI)
    project.write({"agent.py": failing_up_to(1)})
    assert compare(project) == (10, own, False)
    assert project.sealed("prune", "--keep=1").code == 0
    assert compare(project, "--sealed-agent=./agent.py:agent") == (10, own, False)
    assert compare(project, MINI) == (0, of_mini, False)


def test_an_agent_that_was_tried_before_is_held_to_a_newer_recording_of_the_suites_own(project):
    record(project, MINI)
    of_suite = record(project)
    assert compare(project, MINI) == (10, of_suite, True)


def test_the_report_names_the_agent_of_a_run_that_is_not_the_candidates(project):
    of_mini = record(project, MINI)
    result = project.pytest("suite", LAST)
    assert (result.code, f"{of_mini} {OTHER}, mini.py:agent" in result.out) == (0, True), result


def test_the_suites_new_agent_is_compared_with_the_one_that_it_replaces(project):
    replaced = record(project)
    record(project, MINI)
    settings = json.loads((project.root / "suite/sealed.yaml").read_text())
    project.write({"suite/sealed.yaml": settings | {"agent": "../mini.py:agent"}})
    project.seal()
    assert compare(project) == (10, replaced, True)


def test_a_flag_may_name_the_suites_own_agent(project):
    record(project)
    newer = record(project, "--sealed-agent=agent.py:agent")
    record(project, MINI)
    assert compare(project) == (0, newer, False)


def test_a_newer_and_better_recording_comes_before_the_agents_own(project):
    project.write({"agent.py": failing_up_to(1), "better.py": failing_up_to(0)})
    record(project)
    better = record(project, "--sealed-agent=better.py:agent")
    assert compare(project) == (10, better, True)


def test_a_switch_of_agent_that_was_tried_on_floors_is_not_its_own_baseline(project):
    replaced = record(project)
    settings = json.loads((project.root / "suite/sealed.yaml").read_text())
    project.write({"suite/sealed.yaml": settings | {"agent": "../mini.py:agent"}})
    project.seal()
    assert project.pytest("suite").code == 0
    assert compare(project) == (10, replaced, True)


def test_a_better_average_does_not_make_a_run_the_baseline(project):
    project.write({"agent.py": failing_up_to(2), "other.py": "def agent(input): return str(2 * input % 8)"})
    own = record(project)
    record(project, "--sealed-agent=other.py:agent")
    result = project.pytest("suite", LAST)
    assert (result.code, own in result.out) == (4, True), result


def test_a_third_agents_recording_hides_no_better_one(project):
    project.write({"agent.py": failing_up_to(1), "better.py": failing_up_to(0)})
    record(project)
    better = record(project, "--sealed-agent=better.py:agent")
    record(project, MINI)
    assert compare(project) == (10, better, True)


def failing(*numbers):
    return f"def agent(input): return '' if input in {numbers} else str(2 * input)"


def on_floors(project, *failed):
    project.write({"agent.py": failing(*failed)})
    return "run:" + project.pytest("suite").report["run"]


def test_a_try_on_floors_that_loses_a_case_is_not_its_own_baseline(project):
    earlier = on_floors(project, 1, 2)
    tried = on_floors(project, 3)
    result = project.pytest("suite", LAST)
    assert (result.code, earlier in result.out) == (4, True), result
    project.write({"agent.py": failing(3) + "  # The next change."})
    assert compare(project)[1] == tried


def test_a_try_on_floors_that_loses_a_case_replaces_no_recording(project):
    project.write({"agent.py": failing(1, 2)})
    recorded = record(project)
    on_floors(project, 3)
    assert compare(project)[1] == recorded


def test_nor_does_it_after_an_edit_to_the_suite(project):
    project.write({"agent.py": failing(1, 2)})
    recorded = record(project)
    project.write({"suite/README.md": "Notes."})
    project.seal()
    on_floors(project, 3)
    assert compare(project)[1] == recorded


def test_a_try_that_differs_only_in_a_variable_is_not_its_own_baseline(project):
    project.write(
        {"agent.py": "import os\ndef agent(input): return str(2 * input) * (str(input) not in os.environ['BAD'])"}
    )
    earlier = project.pytest("suite", env={"BAD": "12"}).report["run"]
    assert project.pytest("suite", env={"BAD": "3"}).code == 0
    result = project.pytest("suite", LAST, env={"BAD": "3"})
    assert (result.code, earlier in result.out) == (4, True), result


def test_pruning_keeps_the_run_that_shows_a_loss(project):
    on_floors(project, 1, 2)
    on_floors(project, 3)
    assert project.sealed("prune", "--keep=1").code == 0
    assert project.pytest("suite", LAST).code == 4


def test_a_try_with_lower_scores_replaces_no_recording_after_an_edit_to_the_suite(project):
    score = "from pytest_sealed_eval import score\n@score\ndef brevity(answer):\n    return 1 / (1 + len(answer))\n"
    check = "def check_answer(case, answer):\n    assert answer.strip() == case.expected"
    settings = json.loads((project.root / "suite/sealed.yaml").read_text()) | {"verifier": "verifier.py"}
    project.write({"sealed.yaml": settings, "verifier.py": score + check}, "suite")
    project.seal("suite", "--loosen")
    recorded = record(project)
    project.write({"suite/README.md": "Notes.", "agent.py": "def agent(input): return f'{2 * input}  '"})
    project.seal()
    assert project.pytest("suite").code == 0
    assert compare(project)[:2] == (10, recorded)
