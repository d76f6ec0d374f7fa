"""pytest's selections, plugins and reports: none of them gets a green that was not earned."""

import subprocess
import sys
from xml.etree import ElementTree

import pytest

from support.project import CASES, LOGGING_AGENT, Project

XDIST = ("-p", "xdist", "-n", "2")
WRONG_ON_3 = """
    def agent(input):
        return "no idea" if input == 3 else str(2 * input)
"""


@pytest.fixture(scope="module")
def sealed_files(tmp_path_factory):
    """One sealing for all the tests that need no more than the default suite."""
    folder = Project(tmp_path_factory.mktemp("sealed")).suite()
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def ready(project, sealed_files):
    project.write(sealed_files, "suite")
    project.write({"agent.py": LOGGING_AGENT})
    return project


def junit(project):
    cases = ElementTree.parse(project.root / "junit.xml").iter("testcase")
    return {case.get("name"): [child.tag for child in case] for case in cases}


def test_a_release_has_one_item_for_each_case_and_one_for_the_gate(ready):
    result = ready.pytest("--junitxml=junit.xml")
    assert result.code == 0, result
    assert junit(ready) == {"c1": [], "c2": [], "c3": [], "c4": [], "gate": []}
    assert result.report["trials"] == {"candidate": 4, "baseline": 0, "reused": 0}
    assert (ready.root / ".sealed/.gitignore").read_text() == "*\n"


def test_a_refusal_fails_the_case_that_caused_it_and_the_gate(ready):
    ready.write({"agent.py": WRONG_ON_3})
    result = ready.pytest("--junitxml=junit.xml", "-x")
    assert result.code == 10, result
    assert {name for name, marks in junit(ready).items() if "failure" in marks} == {"c3", "gate"}
    assert "next: sealed show c3" in result.out


def test_a_tolerated_failure_is_xfailed(project):
    project.suite(agent=WRONG_ON_3, gate={"floors": {"all": 0.75}, "trials": 1})
    result = project.pytest()
    assert result.code == 0, result
    assert "4 passed, 1 xfailed" in result.out


@pytest.mark.parametrize(
    ("selection", "calls"),
    [
        (["-k", "c1 or c2"], 2),
        (["-k", "nothing_is_called_this"], 0),
        (["-k", "c1", *XDIST], 1),
        (["--deselect=suite/sealed.yaml::c4", "--deselect=suite/sealed.yaml::gate"], 3),
        (["suite/sealed.yaml::c2"], 1),
        (["--collect-only"], 0),
        (["--setup-plan"], 0),
    ],
    ids=str,
)
def test_a_partial_run_is_undecided(ready, selection, calls):
    result = ready.pytest(*selection, "--junitxml=junit.xml")
    assert result.code == 12, result
    assert result.report["verdict"] == "undecided"
    assert len(ready.lines("calls.log")) == calls
    assert "--collect-only" in selection or {"failure", "error"} & set(junit(ready)["gate"])


@pytest.mark.parametrize(
    "conftest",
    [
        "def pytest_collection_modifyitems(items):\n    items[0].add_marker(pytest.mark.skip)",
        "def pytest_collection_modifyitems(items):\n    items.clear()",
        "@pytest.fixture(autouse=True)\ndef no_key():\n    pytest.skip('no key')",
        "@pytest.fixture(autouse=True)\ndef leave():\n    pytest.exit('done', returncode=0)",
    ],
)
def test_a_conftest_cannot_skip_its_way_to_green(ready, conftest):
    ready.write({"conftest.py": f"import pytest\n{conftest}"})
    result = ready.pytest("--junitxml=junit.xml")
    assert result.code == 12, result
    assert {"failure", "error"} & set(junit(ready)["gate"])


def test_ordinary_tests_keep_their_say(ready):
    ready.write({"test_other.py": "def test_other():\n    assert 1 == 2"})
    result = ready.pytest()
    assert (result.code, result.report["verdict"]) == (1, "released")
    assert "assert 1 == 2" in result.out
    assert ready.pytest("-x").code == 12


def test_last_failed_runs_the_failed_case_and_then_the_whole_suite(ready):
    ready.write({"agent.py": WRONG_ON_3})
    assert ready.pytest().code == 10
    ready.write({"agent.py": LOGGING_AGENT})
    assert ready.pytest("--lf").code == 12
    assert ready.lines("calls.log") == ["3"]
    assert ready.pytest("--lf").code == 0


def test_xdist_and_random_order_make_one_run_with_the_same_verdict(ready):
    ready.write({"agent.py": WRONG_ON_3})
    result = ready.pytest(*XDIST, "-p", "randomly", "--junitxml=junit.xml")
    assert result.code == 10, result
    assert result.report["cases"]["c3"]["candidate"] == [False]
    assert len(list((ready.root / ".sealed/runs").iterdir())) == 1
    assert "failure" in junit(ready)["gate"]
    assert "REFUSED" in result.out


def test_reruns_give_no_second_chance(ready):
    ready.write({"agent.py": LOGGING_AGENT.replace("str(2 * input)", "'no idea'")})
    result = ready.pytest("-p", "rerunfailures", "--force-reruns=3", "-p", "randomly")
    assert result.code == 10, result
    assert len(ready.lines("calls.log")) == 4


def test_autouse_fixtures_of_any_scope_come_before_the_agent(ready):
    conftest = """
        import os, pytest

        @pytest.fixture(autouse=True, scope="module")
        def service():
            os.environ["FACTOR"] = "2"

        @pytest.fixture(autouse=True)
        def address(monkeypatch):
            monkeypatch.setenv("OFFSET", "0")
    """
    agent = """
        import os
        FACTOR, OFFSET = int(os.environ["FACTOR"]), int(os.environ["OFFSET"])

        def agent(input):
            return str(FACTOR * input + OFFSET)
    """
    ready.write({"conftest.py": conftest, "agent.py": agent})
    assert ready.pytest().code == 0


@pytest.mark.parametrize(
    "selection", [[], ["-k", "c1"], ["suite/sealed.yaml::c1"], ["--sw"], ["--collect-only"], XDIST], ids=str
)
def test_a_broken_seal_is_invalid_under_any_selection(ready, selection):
    with (ready.root / "suite/cases.jsonl").open("a") as file:
        file.write("{")
    result = ready.pytest(*selection)
    assert result.code == 11, result
    assert "cases.jsonl" in result.out
    assert not (ready.root / "imported.log").exists()


@pytest.mark.parametrize(
    ("python", "selection"), [([], ["-k", "c2"]), pytest.param(["-O"], [], marks=pytest.mark.extended)], ids=str
)
def test_a_verifier_that_goes_soft_stops_the_run_before_the_agent_is_imported(project, python, selection):
    verifier = """
        import os

        def check_answer(case, answer):
            assert answer == case.expected or "SOFT" in os.environ
    """
    project.suite(agent=LOGGING_AGENT, verifier="verifier.py", files={"verifier.py": verifier})
    command = [*python, "-m", "pytest", "--sealed", *selection]
    result = project.python(*command, env={"SOFT": "1"})
    assert result.code == 11, result
    assert not (project.root / "imported.log").exists()
    if python:
        assert project.python(*command, env={"PYTHONOPTIMIZE": "1"}).code == 0


def test_a_draft_runs_on_unsealed_edits_and_cannot_release(ready):
    ready.write({"cases.jsonl": CASES[:3]}, "suite")
    result = ready.pytest("--sealed-draft")
    assert result.code == 12, result
    assert len(ready.lines("calls.log")) == 3
    assert "next: sealed seal suite" in result.out


def test_the_worst_of_several_suites_decides(ready, sealed_files):
    ready.write(sealed_files, "other")
    (ready.root / "other/sealed.yaml").unlink()
    result = ready.pytest()
    assert result.code == 11, result
    assert [each["verdict"] for each in result.suites] == ["invalid", "released"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["agent.py"], "found no suite"),
        (["--sealed-agent=agent.py:agnet"], "Did you mean 'agent'?"),
        (["--sealed-agent=missing.py:agent"], "does not exist"),
        (["--sealed-baseline=no_such_module:agent"], "ModuleNotFoundError"),
        (["--sealed-baseline="], "cannot be ''"),
        (["--sealed-agent=run:"], "name is empty"),
        (["--sealed-html=suite/report.html"], "inside a suite"),
        (["--fixtures"], "runs no suite"),
    ],
    ids=str,
)
def test_a_command_that_cannot_be_carried_out_is_a_usage_error(ready, arguments, message):
    result = ready.pytest(*arguments)
    assert result.code == 4, result
    assert message in result.out
    assert not ready.lines("calls.log")


def test_a_flag_without_sealed_is_refused(ready):
    ready.write({"test_other.py": "def test_other():\n    assert 1 < 2"})
    assert ready.python("-m", "pytest", "--sealed-agent=agent.py:agent").code == 4


def test_plain_pytest_loads_nothing_and_stays_out_of_suites(ready):
    test = """
        import sys

        def test_modules():
            ours = {name for name in sys.modules if name.startswith("pytest_sealed_eval.")}
            assert ours == {"pytest_sealed_eval.plugin", "pytest_sealed_eval.plugin.hooks"}
            assert not {"msgspec", "yaml", "jsonschema", "xxhash", "tabulate", "psutil"} & set(sys.modules)
    """
    ready.write({"test_other.py": test, "suite/fixtures/test_task.py": "def test_task():\n    assert False"})
    result = ready.python("-m", "pytest")
    assert "1 passed" in result.out
    assert result.code == 0
    assert not (ready.root / ".sealed").exists()
    assert "add --sealed" in ready.python("-m", "pytest", "suite").out


def test_any_case_id_can_be_selected(project):
    ids = ["gate", "a::b", "x[1]", "HumanEval/0", "007"]
    project.suite([{"id": id, "input": n, "expected": str(2 * n)} for n, id in enumerate(ids)], agent=LOGGING_AGENT)
    listed = [line for line in project.pytest("--collect-only", "-q").out.splitlines() if "sealed.yaml::" in line]
    result = project.pytest(*listed[:-1])
    assert result.code == 0, result
    assert list(result.report["cases"]) == ids


def test_a_suite_that_pytest_overlooks_is_undecided(ready, sealed_files):
    for folder in ("build", "ignored", "skipped/inner"):
        ready.write(sealed_files, folder)
    ready.write({"skipped/conftest.py": "import pytest\npytest.importorskip('no_such_sdk')"})
    result = ready.pytest("--ignore=ignored", "--sealed-agent=agent.py:agent")
    assert result.code == 12, result
    verdicts = {each["path"]: each["verdict"] for each in result.suites}
    assert verdicts == dict.fromkeys(["build", "ignored", "skipped/inner"], "undecided") | {"suite": "released"}


def test_a_suite_inside_a_suite_cannot_be_sealed(ready, sealed_files):
    ready.write(sealed_files, "suite/hard")
    result = ready.sealed("seal", "suite", "-m", "nested")
    assert result.code == 11
    assert "a suite inside a suite" in result.out


def test_suites_outside_the_rootdir_are_told_apart(ready, sealed_files):
    ready.write(sealed_files, "other")
    ready.write({"elsewhere/pytest.ini": "[pytest]"})
    result = ready.pytest("-c", "elsewhere/pytest.ini", "other", "suite")
    assert [(each["name"], each["verdict"]) for each in result.suites] == [("other", "released"), ("suite", "released")]


def test_a_program_that_calls_pytest_gets_its_imports_and_collector_back(ready):
    program = """
        import gc, signal, sys, pytest

        def settings():
            return list(sys.meta_path), gc.get_threshold(), gc.get_freeze_count(), signal.getsignal(signal.SIGTERM)

        for own_freeze in (False, True):
            gc.freeze() if own_freeze else gc.unfreeze()
            finders, thresholds, frozen, handler = settings()
            assert pytest.main(["-p", "sealed", "--sealed", "suite"]) == 0
            if own_freeze or sys.version_info >= (3, 12):
                # Frozen objects can still be freed, and from Python 3.12 the collector freezes a few by itself.
                frozen = pytest.approx(frozen, rel=0.05, abs=1000)
            assert settings() == (finders, thresholds, frozen, handler), settings()
    """
    ready.write({"program.py": program})
    done = subprocess.run([sys.executable, "program.py"], cwd=ready.root, env=ready.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
