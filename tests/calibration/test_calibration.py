from collections import Counter

import pytest
from msgspec.structs import replace

from pytest_sealed_eval.calibration.sample import sample
from pytest_sealed_eval.core.case import Case
from pytest_sealed_eval.core.progress import Progress
from pytest_sealed_eval.pipeline import seal_suite
from support.calibrated import (
    NOTEBOOK,
    NOTES_MATCH,
    answers,
    audit,
    findings,
    live,
    note_case,
    notebook,
    seal,
    told,
    wrong,
)
from support.project import doubles

EQUAL = "def check_equal(case, answer):\n    assert answer == case.expected\n"


def test_full_marks_for_an_empty_answer_stop_the_run_before_the_agent_is_imported(project):
    verifier = "def check_part(case, answer):\n    assert answer in case.expected\n"
    answers(project, verifier, agent="open('imported', 'w')\n\ndef agent(input): ...\n")
    result = project.pytest("--sealed-draft")
    assert result.code == 11, result
    assert "passes an empty answer on 4 cases" in result.out
    assert {(each["name"], each["got"]) for each in result.report["calibration"]["wrong"]} == {("empty-answer", "pass")}
    assert not (project.root / "imported").exists()


def test_written_verdicts_are_held_in_both_directions(project):
    near_misses = [
        {"case": "c1", "answer": "3"},
        {"case": "c2", "answer": "4", "name": "really-right"},
        {"case": "c3", "answer": "six", "verdict": "pass"},
    ]
    report = audit(project.suite(near_misses=near_misses, seal=False))
    assert report.verdict == "invalid"
    assert wrong(report) == [("c2", "really-right", "pass"), ("c3", "six", "fail")]
    assert "near_misses.jsonl:2: near miss 'really-right' of case c2 must fail" in told(report)
    assert "near_misses.jsonl:3: near miss 'six' of case c3 must pass" in told(report)
    assert report.calibration.examples == 3 + 4 + 4


def test_a_rejected_reference_is_named_with_the_objection(project):
    cases = [*doubles(3), {"id": "odd", "input": 9, "expected": "18", "reference": {"answer": "19"}}]
    report = audit(project.suite(cases, seal=False))
    assert wrong(report) == [("odd", "reference", "fail")]
    assert "cases.jsonl:4: the verifier rejects the reference on 1 case (odd): exact: expected '18'" in told(report)


def test_a_crash_is_no_catch_whatever_max_wrong_allows(project):
    verifier = "def check_number(case, answer):\n    assert int(answer or 0) == int(case.expected)\n"
    near_misses = [{"case": "c1", "answer": "wrong"}, {"case": "c1", "answer": "3"}]
    report = audit(answers(project, verifier, near_misses=near_misses, calibration={"max_wrong": 0.9}))
    assert report.verdict == "invalid"
    assert wrong(report) == [("c1", "wrong", "error")]
    assert "no verdict on 'wrong' of case c1: check_number raised ValueError" in told(report)
    assert "A crash is neither" in told(report)
    assert report.degenerates == {}


def test_a_broken_world_is_no_catch(project):
    code = NOTEBOOK.replace('{"notes": self.notes}', '{"notes": self.notes} if "wrong" not in self.notes else 1 / 0')
    report = audit(notebook(project, code=code))
    assert wrong(report) == [("a", "write", "error")]
    assert "ZeroDivisionError" in told(report)


def test_every_binding_check_must_have_said_no(project):
    verifier = EQUAL + (
        "from pytest_sealed_eval import check\n"
        "def check_text(answer):\n    assert isinstance(answer, str)\n"
        "@check(advisory=True)\ndef check_short(answer):\n    assert len(str(answer)) < 99\n"
    )
    (problem,) = audit(answers(project, verifier)).problems
    assert str(problem).startswith("verifier.py: no written near miss fails check_text")
    assert not audit(answers(project, verifier, near_misses=[{"case": "c1", "answer": 2}])).problems


def test_a_near_miss_must_fail_the_check_that_it_names(project):
    verifier = EQUAL + "def check_text(answer):\n    assert isinstance(answer, str)\n"
    near_misses = [
        {"case": "c1", "answer": 2, "fails": "check_text"},
        {"case": "c1", "answer": "3", "fails": "check_text"},
        {"case": "c1", "answer": "4", "fails": "check_txet"},
    ]
    report = audit(answers(project, verifier, near_misses=near_misses))
    assert wrong(report) == [("c1", "3", "pass")]
    assert "near_misses.jsonl:2: near miss '3' of case c1: check_text has to reject it" in told(report)
    assert "Did you mean 'check_text'?" in told(report)


def test_a_call_that_the_world_does_not_take_is_a_mistake_and_no_catch(project):
    cases = [note_case("a", "milk"), note_case("b", "eggs", reference={"steps": [{"write": {"txet": "eggs"}}]})]
    report = audit(notebook(project, cases=cases, near_misses=[{"case": "a", "steps": [{"wirte": {"text": "x"}}]}]))
    assert "near_misses.jsonl:1: step 1 of near miss 'wirte' of case a" in told(report)
    assert "cases.jsonl:2: step 1 of the reference of case b" in told(report)
    assert report.calibration.lineages == 0


@pytest.mark.parametrize(("max_wrong", "verdict"), [(0.1, None), (0.09, "invalid")])
def test_max_wrong_is_an_exact_share(project, max_wrong, verdict):
    near_misses = [{"case": "c1", "answer": "3"}, {"case": "c1", "answer": "2"}]
    report = audit(project.suite(near_misses=near_misses, calibration={"max_wrong": max_wrong}, seal=False))
    assert (report.calibration.examples, len(report.calibration.wrong), report.verdict) == (10, 1, verdict)


def test_what_would_exceed_max_wrong_on_the_sample_cannot_be_sealed(project):
    near_misses = [{"case": "c1", "answer": "3"}, {"case": "c1", "answer": "2"}]
    report = audit(project.suite(doubles(20), near_misses, calibration={"max_wrong": 0.1, "sample": 2}, seal=False))
    assert "wrong on 1 of 6 examples" in told(report)


@pytest.mark.parametrize(("number", "more"), [(5, 0), (6, 1)])
def test_five_faults_of_a_kind_are_listed_and_the_rest_counted(project, number, more):
    passed = [{"case": "c1", "answer": "2", "name": f"n{n}"} for n in range(number)]
    misnamed = [each | {"fails": "check_nothing"} for each in passed]
    text = told(audit(project.suite(near_misses=passed + misnamed, seal=False)))
    assert (text.count("must fail"), text.count("not a check of"), text.count(" more ")) == (5, 5, 2 * more)
    assert (text.count("wrong on 1 more near miss"), text.count("1 more example cannot")) == (more, more)
    assert f"sealed.yaml: the verifier is wrong on {number} of {2 * number + 8} examples with a known verdict\n" in text


def test_a_lineage_is_accepted_if_any_of_its_near_misses_is(project):
    near_misses = [{"case": "c1", "answer": "2"}, {"case": "c1", "answer": "3"}]
    assert audit(project.suite(near_misses=near_misses, seal=False)).calibration.false_accept == 1


JUDGED = """
    import os

    def check_text(answer):
        assert isinstance(answer, str)

    def check_right(case, answer):
        print(file=open(os.environ["CALLS"], "a"))
        assert answer in (case.expected, os.environ.get("LAX"))

    check_right.judge = "small"
"""


@pytest.fixture
def judged(project, monkeypatch, tmp_path_factory):
    """A suite whose verifier poses as a model judge, and a function that counts its calls."""
    calls = tmp_path_factory.mktemp("judge") / "calls"
    monkeypatch.setenv("CALLS", str(calls))
    near_misses = [{"case": "c1", "answer": 2}, {"case": "c1", "answer": "3"}]
    folder = answers(project, JUDGED, doubles(8), near_misses, calibration={"max_wrong": 0.1})
    return folder, lambda: len(calls.read_text())


def test_a_judge_costs_what_was_announced_and_in_a_run_it_may_waver(judged, monkeypatch):
    folder, calls = judged
    said = []
    progress = Progress()
    progress.say = said.append
    sealed = seal_suite(folder, "first", False, 1, progress)
    score = sealed.report.calibration.judge
    assert said == [f"calibration will make up to {calls()} judge calls (small)"]
    assert (score.right, score.examples, score.repeated, score.calls) == (10, 10, 10, calls())
    assert sealed.report.calibration.examples == 2 + 8 + 8
    assert "ask-for-pass" in sealed.lock.degenerates
    monkeypatch.setenv("LAX", ":")  # one of the ten degenerate agents now passes every case
    now = live(folder)
    assert (now.calibration.cases, now.problems) == (5, ())


def test_a_judge_that_passes_a_near_miss_is_asked_no_more(judged, monkeypatch):
    folder, calls = judged
    monkeypatch.setenv("LAX", "3")
    (folder / "cases.jsonl").write_text('{"id": "c1", "input": 1, "expected": "2"}')
    report = audit(folder)
    assert report.calibration.judge.calls == calls() == 2 * 3
    assert "and `max_wrong` allows 0 (the judge's kappa is 0.40)" in told(report)


def test_a_verifier_that_changes_its_mind_is_invalid(project):
    verifier = """
        seen = set()

        def check_once(case, answer):
            assert answer == case.expected or (answer == "wrong" and answer in seen) or seen.add(answer)
    """
    assert "grades at random: near miss 'wrong' of case c1 got a fail, then a pass" in told(
        audit(answers(project, verifier))
    )


@pytest.mark.parametrize(
    ("check", "caught"),
    [
        ("(after):\n    assert 'wrong' not in after['notes']", {"no-action", "claim-without-action", "effect-undone"}),
        ("(case, steps):\n    assert [step.args['text'] for step in steps] == case.expected", {"effect-undone"}),
        ("(case, answer):\n    assert answer == 'Noted.'", {"claim-without-action", "effect-undone"}),
    ],
)
def test_examples_that_are_wrong_by_construction(project, check, caught):
    cases = [note_case(text, text) for text in ("milk", "eggs")]
    for case in cases:
        case["reference"]["answer"] = "Noted."
    report = audit(notebook(project, f"def check_it{check}\n", cases, grade_answer=True))
    assert set(wrong(report)) == {(case, name, "pass") for case in ("milk", "eggs") for name in caught}


def test_a_run_grades_every_near_miss_and_those_of_its_sample_twice(project, tmp_path_factory):
    log = tmp_path_factory.mktemp("calls") / "log"
    verifier = f"""
        def check_it(case, answer):
            if answer == "wrong":
                print(case.id, file=open({str(log)!r}, "a"), flush=True)
            return answer == case.expected
    """
    cases = doubles(4)
    near_misses = [{"case": case["id"], "answer": "wrong"} for case in cases]
    project.suite(
        cases, near_misses, files={"verifier.py": verifier}, verifier="verifier.py", calibration={"sample": 3}
    )
    assert sorted(Counter(log.read_text().split()).values()) == [2, 2, 2, 2]
    log.unlink()
    assert project.pytest().code == 0
    assert sorted(Counter(log.read_text().split()).values()) == [1, 2, 2, 2]


def test_progress_counts_the_cases_done(project):
    progress, counts = Progress(), []
    progress.count = lambda *count: counts.append(count)
    seal_suite(project.suite(doubles(501), seal=False), "first", False, 1, progress)
    assert counts == [(activity, done, 501) for activity in ("calibrating", "probing") for done in (500, 501)]


def test_the_sample_takes_high_risk_first_whatever_the_order_of_rows():
    cases = [Case(f"c{n}", risk="high" if n % 40 == 0 else "low") for n in range(200)]
    chosen = sample(cases, 20)
    assert chosen == sample(cases[::-1], 20)
    assert [case.risk for case in chosen] == ["high"] * 5 + ["low"] * 15
    assert max(int(case.id[1:]) for case in chosen[5:]) > 100


def test_a_run_takes_every_near_miss_and_a_sample_of_the_rest(project):
    near_misses = [{"case": f"c{n}", "answer": "no"} for n in range(1, 31)]
    folder = project.suite(doubles(400), near_misses, seal=False)
    assert audit(folder).calibration.examples == 30 + 2 * 400
    seal(folder)
    calibrated = live(folder)
    assert (calibrated.calibration.cases, calibrated.calibration.examples) == (300, 30 + 2 * 300)
    assert len(calibrated.passes["always-act"]) == 400
    assert next(iter(calibrated.passes)) == "never-act"


def test_a_run_uses_only_what_the_lock_names(project):
    verifier = "import os\ndef check_it(case, answer):\n    assert answer in (case.expected, os.environ.get('LAX'))\n"
    folder = answers(project, verifier)
    lock = seal(folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LAX", "")
        now = live(folder)
        assert "passes an empty answer" in told(now)
        assert "'never-act' does not fare as it did when the suite was sealed" in told(now)
        older = replace(lock, generators=("from-the-future",), degenerates=("constant", "best-constant", "always-act"))
        assert live(folder, older).problems == ()


def test_the_steps_count_if_any_check_reads_them(project):
    verifier = NOTES_MATCH + "def check_brief(steps):\n    assert len(steps) < 2\n"
    code = NOTEBOOK.replace("self.notes.append(text)", "self.notes = [text]")
    wordy = {"case": "a", "steps": [{"write": {"text": "milk"}}] * 2}
    near_misses = [wordy, {"case": "a", "steps": [{"write": {"text": "tea"}}]}]
    assert audit(notebook(project, verifier, near_misses=near_misses, code=code)).verdict is None


def test_a_reference_that_has_lost_its_effect_since_sealing_is_invalid(project, monkeypatch):
    code = NOTEBOOK.replace("self.notes.append(text)", "__import__('os').environ.get('OFF') or self.notes.append(text)")
    folder = notebook(project, code=code)
    seal(folder)
    monkeypatch.setenv("OFF", "1")
    assert "has another effect than when the suite was sealed, on a, b" in told(live(folder))


def test_the_false_accept_bound_counts_lineages_with_a_wrong_near_miss(project):
    cases = [case | {"lineage": f"family{n // 2}"} for n, case in enumerate(doubles(22))]
    near_misses = [{"case": case["id"], "answer": "no"} for case in cases[:20]]
    near_misses.append({"case": "c22", "answer": "44", "verdict": "pass"})
    calibration = audit(project.suite(cases, near_misses, seal=False)).calibration
    assert (calibration.lineages, round(calibration.false_accept, 6)) == (10, 0.258866)


def test_an_import_outside_the_seal_blocks_and_a_read_is_reported(project):
    project.write({"rules.py": "", "limits.txt": "1"})
    reads = f"open({str(project.root / 'limits.txt')!r}).close()\n"
    report = audit(answers(project, reads + EQUAL))
    assert report.verdict is None
    assert "../limits.txt" in findings(report)["unsealed-file"].message
    report = audit(answers(project, f"import sys\nsys.path.append({str(project.root)!r})\nimport rules\n{EQUAL}"))
    assert report.verdict == "invalid"
    assert "rules.py" in told(report)


def test_records_that_look_the_same_to_the_verifier_are_graded_once(project, tmp_path_factory):
    log = tmp_path_factory.mktemp("log") / "graded"
    verifier = NOTES_MATCH.replace("    assert", f"    print(case.id, after, file=open({str(log)!r}, 'a'))\n    assert")
    assert audit(notebook(project, verifier)).verdict is None
    # Once for the seven scripts that do nothing, and once more as a probe.
    assert log.read_text().splitlines().count("b {'notes': []}") <= 2
