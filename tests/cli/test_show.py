"""`sealed show`, `sealed log` and `sealed report`."""

import json

import pytest

from support.in_process import InProcess, in_process  # noqa: F401

FILES = {
    "world.py": """
        from pytest_sealed_eval import tool

        class Till:
            def __init__(self, fixture):
                self.paid = []

            @tool
            def pay(self, usd: int):
                self.paid.append(usd)
                return "done"

            def state(self):
                return {"paid": self.paid}
    """,
    "verifier.py": """
        def check_paid(case, after):
            assert after["paid"] == [case.input], "wrong amount"
    """,
}
AGENTS = """
    def agent(input, tools):
        tools.pay(usd=input)
        return "Paid."

    def stingy(input, tools):
        tools.pay(usd=min(input, 2))
        return "Paid in full." + "!" * 5000
"""


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """A project with a refusal of the suite `till`, and after it a release of the suite `doubles`."""
    project = InProcess(tmp_path_factory.mktemp("stored"))
    project.suite(folder="doubles")
    project.write({"agents.py": AGENTS})
    cases = [{"id": f"pay {n}", "input": n, "reference": {"steps": [{"pay": {"usd": n}}]}} for n in (1, 2, 3)]
    misses = [{"case": "pay 1", "steps": [{"pay": {"usd": 9}}]}]
    project.suite(cases, misses, files=FILES, folder="till", world="world.py:Till", verifier="verifier.py")
    refusal = project.pytest("till", "--sealed-agent=agents.py:stingy", "--sealed-baseline=agents.py:agent")
    release = project.pytest("doubles")
    assert (refusal.code, release.code) == (10, 0), (refusal, release)
    return project, refusal.report, release.report


def test_show_finds_the_run_that_has_the_case_and_tells_both_trials(stored):
    project, refusal, _ = stored
    out = project.sealed("show", "pay 3").out
    head, candidate, baseline = out.split("\n\n")
    assert refusal["run"] in head
    for part in ("trial 1: failed", "pay(usd=2)", 'returned "done"', "+ paid[0]: 2", "wrong amount", "(not graded)"):
        assert part in candidate
    assert "pay(usd=3)" in baseline
    assert "characters left out" in candidate
    assert "!" * 5000 in project.sealed("show", "pay 3", "--full").out


def test_show_without_a_case_gives_the_newest_run_or_the_one_named(stored):
    project, refusal, _ = stored
    assert project.sealed("show").out.startswith("RELEASED  doubles")
    assert project.sealed("show", f"--run={refusal['run']}").out.startswith("REFUSED  till")


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["pay3"], "Did you mean 'pay 3'?"),
        (["pay 3", "--trial=2"], "sealed show 'pay 3'"),
        (["--run=x"], "sealed log"),
        (["till"], "--suite=till"),
        (["y 3"], "'pay 3'?"),
    ],
)
def test_show_says_what_to_do_about_a_wrong_name(stored, arguments, advice):
    result = stored[0].sealed("show", *arguments)
    assert result.code == 4
    assert advice in result.out


def test_log_lists_runs_newest_first_with_the_usage_of_each_seal(stored):
    project, refusal, release = stored
    _, first, second, *rest = project.sealed("log").out.split("\n")
    assert first.split()[:6] == [release["run"], "doubles", "1.0.0", "released", "100%", "4/4"]
    assert second.split()[:7] == [refusal["run"], "till", "1.0.0", "refused", "67%", "2/3", "3/3"]
    assert second.endswith("agents.py:stingy")
    assert "till 1.0.0: the gate said no in 1 of 1 decision; 1 candidate tried against this seal." in rest


def test_report_writes_the_newest_run_of_each_suite_as_the_run_itself_did(stored):
    project, refusal, release = stored
    assert project.sealed("report", "--json=out/again.json", "--html=out/again.html").code == 0
    assert json.loads((project.root / "out/again.json").read_text())["suites"] == [release, refusal]
    assert "pay(usd=2)" in (project.root / "out/again.html").read_text("utf-8")


def test_a_run_that_was_cut_short_is_never_passed_off_as_the_release_before_it(project):
    project.suite()
    project.pytest()
    run = project.root / ".sealed/runs" / project.pytest().report["run"]
    (run / "report.json").unlink()
    (run / "grades.json").unlink()
    assert project.sealed("report").code == 4
    assert f"--sealed-resume={run.name}" in project.sealed("show").out
    assert "candidate, trial 1: not graded" in project.sealed("show", "c1").out
