"""The terminal summary and the JSON report."""

import json
from datetime import date

import pytest
from msgspec.structs import replace

from pytest_sealed_eval.calibration.types import Calibration, Degenerate, Survivor, WrongVerdict
from pytest_sealed_eval.core.case import Case
from pytest_sealed_eval.core.errors import Finding, Problem
from pytest_sealed_eval.core.record import Step, Usage
from pytest_sealed_eval.gate.policy import Waiver
from pytest_sealed_eval.reports import audit
from pytest_sealed_eval.reports import json as json_report
from pytest_sealed_eval.reports.terminal import render
from pytest_sealed_eval.reports.trials import case_panels
from pytest_sealed_eval.runs.report import Report
from pytest_sealed_eval.seal.types import SealedVersion
from support.reported import crowd, failed, reported, trial

SCREEN = 50


@pytest.fixture
def release(tmp_path):
    return reported(tmp_path, {"a": "1", "b": "1"}, {"a": "1", "b": "0"})[0]


@pytest.fixture
def refusal(tmp_path):
    return reported(tmp_path, {"a": "1", "b": "0"}, {"a": "1", "b": "1"})[0]


def test_a_refusal_leads_with_the_cause_and_ends_with_the_next_command(refusal):
    lines = render(refusal, width=200).split("\n")
    assert lines[:2] == ["REFUSED  demo 1.0.0 (1234e567)", refusal.reasons[0]]
    assert "  b (medium risk)   baseline 1/1, candidate 0/1" in lines
    assert lines[-1] == "next: sealed show"


def test_ten_thousand_cases_with_five_thousand_failures_fit_a_screen(tmp_path):
    text = render(reported(tmp_path, *crowd(10_000))[0])
    assert "5,000/10,000" in text
    assert len(text.split("\n")) <= SCREEN
    assert max(map(len, text.split("\n"))) <= 100


@pytest.mark.parametrize("verbose", [False, True])
def test_hundreds_of_wrong_verdicts_fit_a_screen(verbose):
    wrong = tuple(WrongVerdict(f"c{n}", "reference", "pass", "fail") for n in range(749))
    problems = tuple(Problem(f"the reference of c{n} failed", "cases.csv", n, "Repair it.") for n in range(749))
    report = Report("demo", "demo", "invalid", problems=problems, calibration=Calibration(999, 749, wrong), next="do")
    text = render(report, verbose=verbose)
    assert "749 wrong verdicts" in text
    assert text.count("Repair it.") == 1
    assert len(text.split("\n")) <= SCREEN
    assert text.endswith("next: do")


def test_a_release_tells_its_waivers_and_gaps(tmp_path):
    waive = {"b": Waiver("vendor bug", date(2027, 3, 1))}
    release, _ = reported(tmp_path, {"a": "1", "b": "0"}, floors={"all": 1}, waive=waive)
    text = render(replace(release, known_gaps=("No euros",)))
    assert text.startswith("RELEASED")
    assert "Waived until 2027-03-01: b (vendor bug)" in text
    assert "Known gap: No euros" in text


def test_a_higher_score_is_called_improved_only_if_the_gate_says_so(release, tmp_path):
    clear, _ = reported(tmp_path, {f"c{n}": "1" for n in range(40)}, {f"c{n}": "0" for n in range(40)})
    assert "improved" not in render(release, verbose=True)
    assert "improved" in render(clear)


def test_degenerate_agents_that_pass_and_the_cases_that_stop_the_others_are_named(release):
    degenerates = {
        "never-act": Degenerate({"all": 1}, False, {"all": ("b",)}),
        "list-all": Degenerate({"all": 2}, True, accepted="the list is public"),
    }
    text = render(replace(release, degenerates=degenerates), width=200, verbose=True)
    assert "No degenerate agent passes this gate, except list-all (accepted: the list is public)." in text
    assert "only b" in text.lower()
    assert "list-all 2/2" in text


def test_the_near_miss_of_a_survivor_can_be_pasted_from_the_verbose_summary(release):
    survivor = Survivor("hedged", "answer", 3, "hedged:answer", "a: '2 or 3'", "- case: a\n  answer: 2 or 3\n")
    report = replace(release, calibration=Calibration(9, 2, survivors=(survivor,)))
    assert "sealed audit evals/demo" in render(report)
    assert "answer: 2 or 3" not in render(report)
    assert "\n- case: a\n  answer: 2 or 3" in render(report, verbose=True)


def test_a_loosening_since_the_baseline_is_never_cut_from_a_long_history(release):
    versions = [SealedVersion(f"1.0.{n}", "", "2027-01-01", "tidy", "patch") for n in range(40)]
    versions[3] = replace(versions[3], loosened=("the floor of all fell",))
    text = render(replace(release, since_baseline=tuple(versions)))
    assert "LOOSENED 1.0.3" in text
    assert "the floor of all fell" in text
    assert "1.0.4 " not in text


def test_a_common_kind_of_finding_hides_neither_a_rare_one_nor_a_prediction(release):
    common = [Finding("weak-slice", f"weak {n}") for n in range(30)]
    predictions = [Finding("prediction-wrong", f"guess {n}") for n in range(5)]
    text = render(replace(release, findings=(*common, Finding("conflict", "rare"), *predictions)))
    assert "rare" in text
    crowded = (*(Finding(f"kind-{n}", "") for n in range(9)), Finding("baseline-errors", "it crashed"))
    assert "it crashed" in render(replace(release, findings=crowded))
    assert text.count("guess") == 5


def test_rounding_never_makes_a_miss_look_like_a_full_score(tmp_path):
    text = render(reported(tmp_path, {"a": "1" * 99 + "0", "b": "1"}, trials="auto")[0])
    assert "1.9/2" in text


def test_a_cost_is_shown_as_unknown_or_partial_and_never_as_zero(tmp_path):
    candidate = {"a": [trial(usage=Usage(10, 2))], "b": "1"}
    baseline = {"a": [trial(usage=Usage(cost=0.00003))], "b": "1"}
    text = render(reported(tmp_path, candidate, baseline)[0], width=200)
    assert "tokens 10 in + 2 out, cost unknown" in text
    assert "cost at least $0.00003" in text


def test_a_partial_run_shows_no_totals_that_could_be_taken_for_scores(tmp_path):
    report, _ = reported(tmp_path, {"a": "1"}, cases=[Case("a"), Case("b")], floors={"all": 1})
    assert "1/2" not in render(report)
    assert "no trial of 1 case, which the figures leave out" in render(report, verbose=True)


def test_colour_is_used_only_when_asked_for(refusal):
    assert "\x1b" not in render(refusal)
    assert render(refusal, color=True).startswith("\x1b[1;31mREFUSED\x1b[0m")


def test_text_cannot_pass_for_a_verdict_or_for_a_workflow_command(tmp_path):
    report, _ = reported(tmp_path, {"::error::x": [trial(False, answer="##[error]x")]}, floors={"all": 1})
    lines = render(replace(report, problems=(Problem("bad\nRELEASED  demo\n::stop-commands::x"),))).split("\n")
    assert not [
        line for line in lines if line.startswith("RELEASED") or line.lstrip().startswith("::") or "##[" in line
    ]


def test_json_has_the_figures_of_each_slice_and_case(tmp_path):
    cases = [Case("007", tags=("1e5",)), Case("b")]
    report, _ = reported(tmp_path, {"007": "00", "b": "10"}, {"007": "11", "b": "11"}, cases=cases, trials=2)
    (suite,) = json.loads(json_report.render([report]))["suites"]
    passes = {"cases": 2, "candidate": 0.5, "baseline": 2}
    assert suite["slices"]["all"] == passes | {"won": 0, "lost": 1, "better": 0, "worse": 1, "p": 1}
    assert suite["cases"]["007"] == {"candidate": [False, False], "baseline": [True, True]}
    assert suite["trials"] == {"candidate": 4, "baseline": 4, "reused": 0}


def test_json_has_the_same_keys_for_every_verdict(refusal):
    early = Report("demo", "demo", "invalid", problems=(Problem("no such file"),))
    document = json.loads(json_report.render([refusal, early]))
    full, empty = document["suites"]
    assert document["format"] == 1
    assert list(full) == list(empty)
    assert empty["problems"] == [{"message": "no such file", "file": "", "line": 0, "advice": ""}]
    assert (empty["calibration"]["wrong"], empty["slices"], empty["cases"]) == ([], {}, {})


def test_an_example_that_broke_the_verifier_has_no_verdict_rather_than_a_wrong_one(release):
    wrong = tuple(WrongVerdict("a", "empty", "fail", got) for got in ("pass", "error", "error"))
    assert "1 wrong verdict, 2 with no verdict." in render(
        replace(release, calibration=Calibration(9, 2, wrong)), width=200, verbose=True
    )


@pytest.mark.parametrize("slices", [{"all": 2}, {"all": 1, "hold": 0}])
def test_the_upper_bound_is_mentioned_only_where_a_case_asks_to_hold_back(release, slices):
    degenerates = {"echo": Degenerate({"all": 0}, False), "always-act": Degenerate(slices, True, upper_bound=True)}
    text = render(replace(release, degenerates=degenerates), verbose=True)
    assert ("always-act" in text) == ("hold" in slices)


def test_a_release_on_floors_alone_says_so_and_calls_out_a_failing_high_risk_case(tmp_path, release):
    cases = [Case("a"), Case("b", risk="high")]
    text = render(reported(tmp_path, {"a": "1", "b": "0"}, cases=cases, floors={"all": 0.2})[0])
    assert "no baseline, only floors" in text
    assert "Released although 1 high-risk case failed every trial: b." in text
    assert "no baseline" not in render(release)


def test_a_failed_workspace_trial_shows_the_files_that_it_changed(tmp_path):
    attempt = trial(False, answer=None, before={}, after={"a.py": "x = 1\ny = 2\n", "old.py": None})
    report, run = reported(tmp_path, {"a": [attempt]}, world="workspace", floors={"all": 1})
    text = " ".join(render(report).split())
    assert ("changed a.py, old.py" in text, "steps none" in text, "agent said" in text) == (True, False, False)
    rows = list(case_panels(run, "a", None, 2000))[1].rows
    assert rows[:2] == (("wrote", "a.py\n  x = 1\n  y = 2"), ("deleted", "old.py"))


def test_an_extra_step_is_named_and_pytests_explanation_is_left_out(tmp_path):
    grade = failed("exact", message="assert 2 == 1\n +  where 2 = len(rooms)")
    ours, theirs = (tuple(map(Step, names.split())) for names in ("free book notify", "free notify"))
    report, _ = reported(tmp_path, {"a": [trial(grade, steps=ours)]}, {"a": [trial(steps=theirs)]}, world="w.py:W")
    assert "the baseline did without step 2, book" in render(report)
    assert report.summary.cases["a"].reason == "exact: assert 2 == 1"


def test_the_cause_comes_again_after_a_long_audit():
    survivors = tuple(Survivor("hedged", "answer", 3, f"k{n}", "It passes.", "- case: a\n" * 15) for n in range(2))
    problems, calibration = (Problem("it loosens", advice="Add --loosen."),), Calibration(9, 2, survivors=survivors)
    text = audit.render(Report("demo", "demo", "invalid", problems=problems, calibration=calibration, next="do"))
    assert text.endswith("as said above:\nit loosens\n\nnext: do")


@pytest.mark.parametrize(("verdict", "verbose"), [("undecided", False), ("refused", True), ("released", True)])
def test_a_run_names_the_survivors_whose_examples_it_does_not_have(verdict, verbose):
    calibration = Calibration(9, 2, survivors=(Survivor("hedged", "answer", 3, "hedged:answer", "", ""),))
    text = render(Report("demo", "demo", verdict, calibration=calibration), verbose=verbose)
    assert "let through 1 kind of doubtful attempt: hedged:answer" in text
    assert ("sealed audit demo" in text) == verbose


def test_a_refusal_gives_the_audit_one_line_and_keeps_findings_that_may_explain_it():
    calibration = Calibration(9, 2, survivors=(Survivor("hedged", "answer", 3, "hedged:answer", "", ""),))
    findings = (Finding("broken-case", "The case may be broken."),)
    report = Report("demo", "demo", "refused", calibration=calibration, findings=findings)
    assert render(report, width=200).splitlines()[-2:] == [
        "The case may be broken.",
        "Audit: the verifier passes the right answer together with a wrong one. See: sealed audit demo",
    ]
    assert "Calibration:" not in render(report)
    assert "Calibration:" in render(report, verbose=True)
