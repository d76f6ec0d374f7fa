import re

import pytest
from msgspec.structs import replace

from pytest_sealed_eval.calibration.degenerates.table import BUILT_IN
from pytest_sealed_eval.calibration.probes.contrast import Contrast, contrast
from pytest_sealed_eval.calibration.probes.table import TARGETS
from pytest_sealed_eval.calibration.wording import cases_in, meaning_of, what_it_does
from pytest_sealed_eval.pipeline import open_suite
from pytest_sealed_eval.reports.sections.calibration import audit_line, conclusion
from pytest_sealed_eval.seal.lock import write_lock
from support.calibrated import answers, audit, findings, live, seal, survivors, told
from support.project import doubles

EQUAL = "def check_equal(case, answer):\n    return answer.strip() == case.expected\n"
STRICT_ON_PURPOSE = {"accept": {"reworded": "The format is part of the task."}}


def lax_on(*ids):
    """A verifier that also passes the next number in these cases."""
    return f"""
        def check_number(case, answer):
            return answer.strip() == case.expected or (case.id in {ids} and answer == str(int(case.expected) + 1))
    """


def texts(*expected):
    return [{"id": f"c{n}", "input": n, "expected": text} for n, text in enumerate(expected, 1)]


def test_another_number_blocks_a_new_seal_from_half_of_the_cases(project):
    report = audit(answers(project, lax_on("c1"), doubles(4)))
    assert (conclusion(report), survivors(report)["changed-number:answer"].blocks) == ("doubtful", False)
    answers(project, lax_on("c1", "c2"), doubles(6))
    result = project.sealed_in_process("seal", "suite", "-m", "why")
    assert result.code == 11, result
    assert re.search(r"INVALID .*\nthe verifier passes another number in 2 of 4 cases tried", result.out)
    assert re.search(r"right +4\n +passed +5\n", result.out)
    assert 'answer: "5"' in result.out
    assert not (project.root / "suite/sealed.lock").exists()


def test_an_accepted_survivor_seals_and_a_run_tells_it_from_a_clean_verifier(project):
    found = survivors(audit(answers(project, lax_on("c1", "c2"))))
    folder = answers(project, lax_on("c1", "c2"), calibration={"accept": dict.fromkeys(found, "Near enough.")})
    seal(folder)
    calibration = live(folder).calibration
    assert (calibration.survivors, calibration.behind, calibration.tried["changed-number"]) == ((), (), 4)
    assert {(each.key, each.reason) for each in calibration.accepted} == {(key, "Near enough.") for key in found}
    report = replace(open_suite(folder).report, calibration=calibration)
    assert "accepted blind spot" in next(audit_line(report)).text
    unprobed = replace(report, calibration=replace(calibration, tried={}, accepted=()))
    assert "no probe applies" in next(audit_line(unprobed)).text


def test_a_sealed_suite_stays_valid_and_is_told_that_its_lock_is_behind(project, monkeypatch):
    verifier = """
        import os

        def check_number(case, answer):
            return answer.strip() == case.expected or ("LAX" in os.environ and answer == str(int(case.expected) + 1))
    """
    folder = answers(project, verifier)
    lock = seal(folder)
    generators = tuple(name for name in lock.generators if name != "changed-number")
    degenerates = tuple(name for name in lock.degenerates if name != "list-all-inline")
    write_lock(folder, replace(lock, generators=generators, degenerates=degenerates))
    monkeypatch.setenv("LAX", "")
    run = live(folder)
    assert (run.problems, run.calibration.behind) == ((), ("changed-number", "list-all-inline"))
    result = project.sealed_in_process("audit", "suite", env={"LAX": ""})
    assert (result.code, result.out.count("DOUBTFUL  suite")) == (0, 1), result
    assert "cannot be sealed again" in result.out
    assert "sealed without changed-number, list-all-inline" in result.out
    assert project.sealed_in_process("seal", "suite", "-m", "why", env={"LAX": ""}).code == 11


def test_a_verifier_is_sound_only_if_it_passes_nothing_doubtful_and_rejects_nothing_right(project):
    assert conclusion(audit(answers(project, EQUAL, calibration=STRICT_ON_PURPOSE))) == "sound"
    answers(project, EQUAL.replace(".strip()", ""), calibration=STRICT_ON_PURPOSE)
    result = project.sealed_in_process("audit", "suite")
    assert (result.code, "STRICT  suite" in result.out) == (0, True), result
    assert re.search(r"white-space:answer +4/4 +(\d) +\1\\n", result.out)


def test_a_list_on_one_line_passes_a_verifier_that_reads_only_the_first(project):
    verifier = "def check_first(case, answer):\n    return case.expected in answer.split('\\n')[0].split()\n"
    report = audit(answers(project, verifier, texts("red", "green", "blue", "pink")))
    first, *_ = report.degenerates
    assert (first, report.degenerates[first].slices["all"]) == ("list-all-inline", 4)
    assert report.degenerates["list-all"].slices["all"] == 1


def test_the_search_finds_a_constant_that_is_no_reference_and_its_passes_are_remarked_on(project):
    verifier = "def check_part(case, answer):\n    return bool(answer) and answer.strip() in case.expected\n"
    cases = texts("green", "blue", "red", "purple", "yellow", "pink", "black")
    report = audit(answers(project, verifier, cases))
    best = report.degenerates["best-constant"]
    assert (best.example, best.slices["all"], best.passes_gate) == ("e", 5, False)
    assert "5 of the 7 cases" in findings(report)["unearned-passes"].message
    shrunk = survivors(report)["shrunk-answer:answer"]
    assert (shrunk.cases, len(shrunk.wrong)) == (7, 1)


def test_a_common_answer_is_a_fault_of_the_cases_and_a_bare_result_is_not_absurd(project):
    verifier = "def check_last(case, answer):\n    return answer.split()[-1:] == [case.expected]\n"
    cases = [case | {"reference": f"On balance {case['expected']}"} for case in texts("yes", "yes", "yes", "no")]
    report = audit(answers(project, verifier, cases))
    assert "unearned-passes" not in findings(report)
    assert "3 of the 4 cases" in findings(report)["easy-cases"].message
    assert "shrunk-answer:answer" not in survivors(report)


def test_a_verifier_that_is_random_only_on_right_answers_is_called_that(project):
    verifier = """
        import random

        chance = random.Random(0)

        def check_moody(case, answer):
            return answer == case.expected and chance.random() < 0.5
    """
    report = audit(answers(project, verifier, doubles(20)))
    assert len(report.problems) == 1
    assert "the verifier grades at random: the reference of case" in told(report)


@pytest.mark.parametrize(
    ("right", "changed", "expected"),
    [
        ("8", "18", Contrast("8", "18", "")),
        ("It is 8 km", "It is 18 km", Contrast("It is 8 km", "It is 18 km", '"8" became "18"')),
        (
            "https://shop.example/orders/7",
            "https://shop.example/orders/7/edit",
            Contrast("https://shop.example/orders/7", "https://shop.example/orders/7/edit", '"/edit" was added'),
        ),
        ("a a", "a", Contrast("a a", "a", '"a" was left out')),
        ("x " * 99 + "8", "x " * 99 + "9", Contrast("..." + "x " * 6 + "8", "..." + "x " * 6 + "9", '"8" became "9"')),
    ],
)
def test_two_answers_are_cut_to_where_they_differ(right, changed, expected):
    assert contrast(right, changed) == expected


def test_every_probe_degenerate_agent_and_slice_has_plain_words():
    assert [kind.name for target in TARGETS for kind in target.kinds if "probe" in meaning_of(kind.name)] == []
    assert [name for name in BUILT_IN if what_it_does(name) == what_it_does("mine")] == []
    assert cases_in("hold+tag:late+risk:high") == "high-risk cases tagged late in which doing nothing is right"


def test_a_grader_with_no_suite_finds_its_own_files_and_its_crash_is_located(project):
    grader = """
        from pathlib import Path

        def check_answer(answer):
            raise ValueError(Path(__file__).with_name("note.txt").read_text())
    """
    project.write(
        {
            "cases.jsonl": doubles(2, reference="A worked answer"),
            "theirs/grader.py": grader,
            "theirs/note.txt": "found it",
        }
    )
    result = project.sealed_in_process("audit", "cases.jsonl", "--verifier=theirs/grader.py")
    assert "ValueError: found it (grader.py:4)" in result.out, result
    assert "reference from reference" in result.out


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["cases.jsonl"], "Name the grader too"),
        (["cases.jsonl", "--verifier=numbr"], "Did you mean 'number'?"),
        (["cases.jsonl", "--verifier=gone.py"], "gone.py: cannot be read"),
        (["gone.csv", "--verifier=exact"], "gone.csv: cannot be read"),
    ],
)
def test_a_grader_or_cases_that_cannot_be_used_are_named(project, arguments, said):
    project.write({"cases.jsonl": doubles(2)})
    result = project.sealed_in_process("audit", *arguments)
    assert (result.code, said in result.out) == (4, True), result
