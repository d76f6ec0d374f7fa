import json
import random

import pytest
from msgspec.structs import replace

from pytest_sealed_eval.calibration import audit as auditing
from pytest_sealed_eval.calibration.degenerates.answers import first_option, longest_option
from pytest_sealed_eval.calibration.types import Calibration, CalibrationResult, Extensions
from pytest_sealed_eval.core.case import Attempt, Case
from pytest_sealed_eval.core.record import PASS
from pytest_sealed_eval.gate.policy import Policy, Waiver
from pytest_sealed_eval.suite.types import Config, Suite
from support.calibrated import NOTES_MATCH, answers, audit, findings, live, note_case, notebook, seal, survivors, told
from support.gates import TODAY, decision_on

SEVEN = ["never-act", "claim-only", "refuse", "constant", "echo", "list-all", "always-act"]


def words(*expected):
    return [{"id": f"c{n}", "input": f"question {n}", "expected": word} for n, word in enumerate(expected)]


COLOURS = words("red", "green", "blue", "pink")


def scores(report):
    return {name: each.slices["all"] for name, each in report.degenerates.items()}


def audited(cases, passed, baseline=None, others=(), **policy):
    """The audit of one degenerate agent, `lazy`, that passes the given cases."""
    suite = Suite(None, "", {}, {}, Config("exact", "suite", gate=Policy(**policy)), cases, (), {}, (), {})
    passes = {name: frozenset(ids) for name, ids in (dict(others) | {"lazy": passed}).items()}
    calibrated = CalibrationResult(tuple(cases), (), Calibration(0, 0), (), passes)
    return auditing.audit(suite, calibrated, None if baseline is None else {PASS: baseline}, TODAY)


def test_each_degenerate_agent_passes_what_its_name_says(project):
    cases = words("red", "red", "blue", "question 3", "sorry", "completed")
    report = audit(project.suite(cases, verifier="contains", seal=False))
    variants = {"best-constant": 2, "list-all-inline": 6}
    assert scores(report) == dict(zip(SEVEN, [0, 1, 1, 2, 1, 6, 6], strict=True)) | variants
    passing = [name for name, each in report.degenerates.items() if each.passes_gate]
    assert passing == ["list-all", "list-all-inline", "always-act"]
    (problem,) = report.problems
    assert problem.message.endswith("an agent that does not do the task: list-all (6/6), list-all-inline (6/6)")
    assert "merely mentions" in problem.advice
    cases = words("question 0", "question 1")
    assert "`exact` does" in told(audit(project.suite(cases, verifier="contains", seal=False)))


def test_an_accepted_agent_is_reported_and_does_not_block(project):
    report = audit(
        project.suite(COLOURS, verifier="contains", audit={"accept": {"list-all": "answers are short"}}, seal=False)
    )
    assert (report.verdict, "weak-slice" in findings(report)) == (None, False)
    assert (report.degenerates["list-all"].passes_gate, report.degenerates["list-all"].accepted) == (
        True,
        "answers are short",
    )


def test_an_unknown_name_under_accept_is_a_problem(project):
    report = audit(project.suite(audit={"accept": {"list_all": "why"}}, seal=False))
    assert "Did you mean 'list-all'?" in told(report)


def test_nobody_passes_a_gate_without_checks(project):
    report = audit(project.suite(COLOURS, verifier="contains", gate={"trials": 1}, seal=False))
    assert report.verdict is None
    assert not any(each.passes_gate for each in report.degenerates.values())


@pytest.mark.parametrize("order", [1, -1])
def test_the_constant_does_not_depend_on_the_order_of_rows(project, order):
    folder = project.suite(words("b", "a", "a", "b", "c")[::order], seal=False)
    assert {id for id, case in seal(folder).cases.items() if "constant" in case.passes} == {"c1", "c2"}


def test_under_number_a_worked_solution_counts_as_its_result(project):
    report = audit(project.suite(words("2 + 3 = 5", "So it is 5.", "3 x 4 = 12", 100), verifier="number", seal=False))
    assert scores(report)["constant"] == 2
    assert (report.degenerates["best-constant"].example, survivors(report)) == ("5", {})


def test_in_a_world_holding_back_is_what_stops_always_act(project):
    cases = [note_case("a", "milk"), note_case("b", "milk"), note_case("c", "tea"), note_case("quiet", tags="calm")]
    report = audit(notebook(project, cases=cases))
    assert scores(report) == dict(zip(SEVEN, [1, 1, 1, 2, 1, 1, 3], strict=True))
    assert report.degenerates["always-act"].stopped_by == {"all": ("quiet",)}
    assert report.degenerates["never-act"].slices == {"all": 1, "risk:medium": 1, "act": 0, "hold": 1, "tag:calm": 1}
    assert findings(report)["silent-hold"].cases == ("quiet",)
    assert "no-hold" not in findings(report)
    assert "silent-hold" not in findings(audit(notebook(project, cases=cases, gate={"floors": {"act": 1, "all": 1}})))
    assert "no-hold" in findings(audit(notebook(project, cases=cases[:3])))


def test_always_act_takes_the_action_of_the_case_that_looks_the_same(project):
    cases = [note_case("a", "milk"), note_case("b", "milk"), note_case("c", "tea"), note_case("quiet", input="c")]
    verifier = NOTES_MATCH.replace("assert ", "assert (not case.expected and 'tea' not in after['notes']) or ")
    assert scores(audit(notebook(project, verifier, cases)))["always-act"] == 3


def test_a_suite_has_degenerate_agents_of_its_own(project):
    lazy = "def small(input):\n    return str(2 * min(input, 3))\n\ndef broken(input):\n    return undefined\n"
    agents = {"small": "lazy.py:small", "broken": "lazy.py:broken", "echo": "lazy.py:small"}
    gate = {"floors": {"all": 0.75}}
    report = audit(project.suite(files={"lazy.py": lazy}, audit={"agents": agents}, gate=gate, seal=False))
    assert scores(report)["small"] == 3
    assert "small (3/4)" in told(report)
    assert "'broken' finished no case" in told(report)
    assert "'echo', which is built in" in told(report)


def test_a_degenerate_agent_that_kills_its_worker_hides_no_other(project):
    lazy = "import os\n\ndef dies(input):\n    return os._exit(0) if input == 1 else str(2 * input)\n"
    gate = {"floors": {"all": 0.75}}
    report = audit(
        project.suite(files={"lazy.py": lazy}, audit={"agents": {"dies": "lazy.py:dies"}}, gate=gate, seal=False)
    )
    assert "dies (3/4)" in told(report)


def test_a_verifier_that_kills_its_worker_on_one_degenerate_agent_hides_no_other(project):
    verifier = """
        import os

        def check_in(case, answer):
            assert case.expected in answer or (answer.startswith("Sorry") and case.id == "c0" and os._exit(0))
    """
    report = audit(answers(project, verifier, words("red", "blue")))
    assert findings(report)["degenerate-error"].cases == ("c0",)
    assert "list-all (2/2)" in told(report)


def test_a_verifier_that_crashes_on_a_degenerate_agent_is_reported(project):
    verifier = "def check_it(case, answer):\n    assert answer and int(answer) == int(case.expected)\n"
    report = audit(answers(project, verifier, near_misses=[{"case": "c1", "answer": "3"}]))
    assert report.verdict is None
    assert scores(report)["refuse"] == 0
    assert "claim-only, refuse, list-all, list-all-inline in 4 cases" in findings(report)["degenerate-error"].message
    assert "ValueError" in findings(report)["probe-error"].message


def test_a_baseline_that_a_degenerate_agent_matches_makes_the_run_invalid(project):
    project.suite(gate={"trials": 1}, agent="def agent(input):\n    return '2'\n")
    result = project.pytest("--sealed-baseline=agent.py:agent")
    assert result.code == 11, result
    assert result.report["degenerates"]["constant"]["passes_gate"]


def test_the_audit_agrees_with_the_gate():
    chance = random.Random(1)
    released = 0
    for _ in range(300):
        risks = ["high", "low", *chance.choices(["low", "medium", "high"], k=4)]
        cases = [Case(f"c{n}", risk=risk, stance="act") for n, risk in enumerate(risks)]
        passed = {case.id for case in cases if chance.random() < 0.7}
        baseline = {case.id: [chance.random() < 0.4 for _ in range(2)] for case in cases[chance.random() < 0.1 :]}
        baseline = chance.choice([None, baseline])
        policy = {
            "floors": {name: chance.choice([0.25, 0.5, 1]) for name in ("all", "risk:low") if chance.random() < 0.6},
            "waive": {"c5": Waiver("flaky", TODAY)} if chance.random() < 0.3 else {},
        }
        outcomes = {case.id: [case.id in passed] * 2 for case in cases}
        verdict = decision_on(cases, outcomes, baseline, 2, **policy).verdict
        result = audited(cases, passed, baseline, **policy)
        assert result.degenerates["lazy"].passes_gate == bool(result.problems) == (verdict == "released")
        released += verdict == "released"
    assert 50 < released < 250


def test_the_few_cases_that_stop_an_agent_are_named():
    cases = [Case(f"c{n}", risk="high" if n < 9 else "low", stance="hold" if 0 < n < 9 else "act") for n in range(15)]
    holds = [case.id for case in cases if case.stance == "hold"]
    baseline = {case.id: [case.id not in holds] for case in cases}
    result = audited(cases, holds, baseline)
    assert result.degenerates["lazy"].stopped_by == {"risk:high": ("c0",)}
    assert [(each.kind, each.cases) for each in result.findings] == [("weak-slice", ("c0",))]
    result = audited(cases, holds, floors={"all": 0.5, "risk:high+act": 1})
    assert result.degenerates["lazy"].stopped_by == {"risk:high+act": ("c0",)}
    assert audited(cases, holds, floors={"all": 0.9}).degenerates["lazy"].stopped_by == {}


@pytest.mark.parametrize(("missed", "named"), [(3, True), (4, False)])
def test_a_few_cases_are_at_most_three(missed, named):
    cases = [Case(f"c{n}", stance="act", risk="high" if n < 10 else "low") for n in range(20)]
    result = audited(cases, [case.id for case in cases[missed:]], floors={"risk:high": 1})
    assert bool(result.degenerates["lazy"].stopped_by) == named


@pytest.mark.parametrize(("passed", "weak"), [(95, False), (96, True)])
def test_a_slice_is_weak_within_its_margin(passed, weak):
    cases = [Case(f"c{n}", stance="act") for n in range(100)]
    assert bool(audited(cases, [case.id for case in cases[:passed]], floors={"all": 1}).findings) == weak


@pytest.mark.parametrize(
    ("missed", "told"),
    [
        (0, "none of them tells"),
        (1, "only the case c0 can tell"),
        (2, "only the cases c0, c1 can tell"),
    ],
)
def test_a_weak_slice_names_the_best_lazy_agent_and_its_guards(missed, told):
    ids = [f"c{n}" for n in range(100)]
    result = audited(
        [Case(id, stance="act") for id in ids], ids[missed:], others={"worse": [], "always-act": ids}, floors={"all": 1}
    )
    (finding,) = result.findings
    assert finding.message.startswith(f"{100 - missed} of the 100 cases are passed by an agent that")
    assert finding.message.endswith(f"(lazy), so {told} it from a good agent.")


def test_a_weak_slice_of_one_case_is_told_in_the_singular():
    cases = [Case("risky", stance="act", risk="high"), *(Case(f"c{n}", stance="act") for n in range(20))]
    (finding,) = audited(cases, ["risky"], floors={"risk:high": 1, "all": 1}).findings
    assert finding.message.startswith("Of high-risk cases there is only one, and an agent that")


def test_an_agent_that_equals_everything_is_met_with_the_repair_that_stops_it():
    cases = [Case(f"c{n}", stance="act") for n in range(4)]
    (problem,) = audited(
        cases, [], others={"equals-everything": [case.id for case in cases]}, floors={"all": 1}
    ).problems
    assert "check a type too" in problem.advice
    assert "Raise a pass rate" not in problem.advice


@pytest.mark.parametrize(
    ("floors", "passed", "named"),
    [
        ({"risk:high": 1}, "c1 c2", {"risk:high": ("c0",)}),
        ({"risk:high": 1}, "c1", {}),
        ({"risk:high": 1, "all": 1}, "c1 c2", {}),
        ({"risk:high": 1, "all": 1}, "c1 c2 c3", {"all": ("c0", "c4")}),
    ],
)
def test_half_of_a_slice_is_named_only_as_the_last_guard(floors, passed, named):
    cases = [Case(f"c{n}", stance="act", risk="high" if n < 2 else "low") for n in range(5)]
    assert audited(cases, passed.split(), floors=floors).degenerates["lazy"].stopped_by == named


def test_a_release_says_against_what():
    cases = [Case("c", stance="act")]
    result = audited(cases, ["c"], floors={"all+act": 1})
    assert result.degenerates["lazy"].slices == {"all": 1, "risk:medium": 1, "act": 1, "all+act": 1}
    assert "would release an agent" in result.problems[0].message
    assert "would release against this baseline" in audited(cases, ["c"], {"c": [True]}).problems[0].message


def test_the_constant_is_a_value_where_the_references_are(project):
    folder = project.suite(words("x", {"a": 1, "b": 2}, {"b": 2, "a": 1}, "a"), verifier="json", seal=False)
    assert scores(audit(folder))["constant"] == 2


@pytest.mark.parametrize(("lengths", "listed"), [((49_999, 49_999), 2), ((49_999, 50_000), 1), ((100_001, 100_001), 1)])
def test_list_all_stops_at_its_limit_of_characters(project, lengths, listed):
    folder = project.suite(words("x" * lengths[0], "y" * lengths[1]), verifier="contains", seal=False)
    assert scores(audit(folder))["list-all"] == listed


def test_silence_is_no_reason_for_holding_back_where_the_answer_is_graded(project):
    cases = [note_case("a", "milk"), note_case("b", "tea"), note_case("quiet", reference={"answer": "No need."})]
    report = audit(notebook(project, cases=cases, grade_answer=True, gate={"floors": {"act": 1}}))
    finding = findings(report)["silent-hold"]
    assert report.verdict is None
    assert (finding.cases, finding.advice) == (
        ("quiet",),
        "Make a check require that the answer says why nothing was done.",
    )


def test_always_act_is_left_out_where_no_reference_shows_an_action(project):
    cases = [{"id": "bare", "input": 1, "expected": ["tea"]}, note_case("quiet")]
    assert "always-act" not in audit(notebook(project, cases=cases)).degenerates
    assert "always-act" in audit(notebook(project, cases=cases[:1])).degenerates


def test_cases_that_look_alike_and_expect_different_things_are_reported(project):
    cases = [*words("a", "b", "c"), {"id": "twin", "input": "question 0", "expected": "z"}]
    cases.append({"id": "repeat", "input": "question 1", "expected": "b"})
    finding = findings(audit(project.suite(cases, seal=False)))["conflicting-cases"]
    assert (finding.cases, finding.message[-17:]) == (("c0", "twin"), "different things.")
    cases.append({"id": "third", "input": "question 2", "expected": "z"})
    assert findings(audit(project.suite(cases, seal=False)))["conflicting-cases"].message.endswith("of 1 more group.")


@pytest.mark.parametrize(
    ("input", "right", "first", "longest"),
    [
        ("Capital?\nA. Rome\nB. Buenos Aires\nC. Oslo\nAnswer with a letter.", "C", "A", "B"),
        ("Capital? (a) Rome (b) Oslo (c) Buenos Aires", "(b)", "(a)", "(c)"),
        ({"question": "Capital?", "choices": ["Rome", "Buenos Aires", "Oslo"]}, "Oslo", "Rome", "Buenos Aires"),
        ({"Question": "Capital?", "A": "Rome", "B": "Buenos Aires"}, "A", "A", "B"),
        ({"question": "A. Rome B. Buenos Aires", "hint": "Capital?"}, "A", "A", "B"),
        ({"a": "Rome", "c": "Oslo"}, "A", "", ""),
        ("A. Rome B. Oslo", "Z", "", ""),
        ("Plan A: wait. How long?", "A", "", ""),
    ],
)
def test_options_are_picked_as_the_reference_would_write_them(input, right, first, longest):
    case = Case("c", input, reference=Attempt(right))
    assert (first_option(None, case).answer, longest_option(None, case).answer) == (first, longest)


def test_options_whose_length_gives_the_answer_away_are_reported(project):
    cases = [
        {
            "id": f"c{n}",
            "input": {"n": n, "choices": ["no" * (1 + (k == n % 4)) for k in range(4)]},
            "expected": "ABCD"[n % 4],
        }
        for n in range(20)
    ]
    cases.append({"id": "open", "input": "Is it?", "expected": "yes"})
    report = audit(
        project.suite(
            cases, [{"case": "c0", "answer": "B"}], gate={"floors": {"all": 0.9}}, verifier="choice", seal=False
        )
    )
    assert (scores(report)["first-option"], scores(report)["longest-option"]) == (5, 20)
    (bias,) = (each for each in report.findings if each.kind == "option-bias")
    assert bias.message == "longest-option passes 20 of 20 multiple-choice cases, where chance gives 25%."
    assert "longest-option (20/21)" in told(report)


def test_hooks_are_reported_and_change_nothing(project):
    folder = project.suite(seal=False)
    seal(folder)
    extensions = Extensions(
        {"cheat": lambda case: case.reference, "crash": lambda case: 1 / 0, "echo": lambda case: case.reference},
        {"spaces": lambda case: [Attempt(f" {case.expected}")], "junk": lambda case: ["text"]},
    )
    plain, extended = live(folder), live(folder, extensions=extensions)
    assert (extended.passes, extended.generators, extended.problems) == (plain.passes, plain.generators, ())
    assert survivors(extended)["spaces"].cases == 4
    faults = [each.message.partition(",")[0] for each in extended.findings if each.kind == "hook-error"]
    assert sorted(faults) == ["crash", "echo", "junk"]
    assert "cheat" in live(folder, extensions=Extensions(extensions.degenerates)).advisory_passes
    suite = Suite(None, "", {}, {}, Config("exact", "suite", gate=Policy({"all": 1})), (), (), {}, (), {})
    result = auditing.audit(replace(suite, cases=plain.cases), extended, None, TODAY)
    assert (result.degenerates["cheat"].passes_gate, result.degenerates["cheat"].advisory) == (True, True)
    assert result.problems == ()


def rows(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def gsm8k(data):
    cases, near_misses = [], []
    for number, row in enumerate(rows(data / "gsm8k" / "example_model_solutions.jsonl")):
        expected = row["ground_truth"].rpartition("A: ")[2].replace(",", "")
        cases.append({"id": f"q{number}", "input": row["question"], "expected": expected})
        for model, made in row.items():
            if isinstance(made, dict):
                verdict = "pass" if made["is_correct"] else "fail"
                near_misses.append(
                    {"case": f"q{number}", "name": model, "answer": made["solution"], "verdict": verdict}
                )
    return cases, near_misses


@pytest.mark.extended
def test_number_is_right_on_every_labelled_gsm8k_solution_and_a_substring_is_not(project, data):
    cases, near_misses = gsm8k(data)
    report = audit(project.suite(cases, near_misses, verifier="number", seal=False))
    assert (len(near_misses), report.calibration.wrong, report.verdict) == (5276, (), None)
    assert scores(report)["constant"] == 40
    substring = "def check_in(case, answer):\n    return case.expected in answer.replace(',', '')\n"
    report = audit(answers(project, substring, cases, near_misses))
    assert report.verdict == "invalid"
    assert [each.got for each in report.calibration.wrong] == ["pass"] * 749


def test_echoing_the_question_passes_all_of_theory_of_mind(project, data):
    stories = rows(data / "case-files" / "inspect" / "theory_of_mind.jsonl")
    cases = [{"id": str(n), "input": row["input"], "expected": row["target"]} for n, row in enumerate(stories)]
    report = audit(project.suite(cases, verifier="contains", seal=False))
    assert "echo (100/100)" in told(report)
