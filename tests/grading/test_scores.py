"""What a score, or a judge with a scale, makes of a trial."""

from decimal import Decimal
from types import SimpleNamespace

import pytest

from pytest_sealed_eval import Case, judge, score
from pytest_sealed_eval.core.errors import Invalid
from pytest_sealed_eval.core.record import Grade, Record
from pytest_sealed_eval.grading.file_verifier import FileVerifier
from pytest_sealed_eval.grading.grade import grade
from support.chat_server import in_turn, says

pytest_plugins = ["support.chat_server"]


def graded(record, **functions):
    module = SimpleNamespace(**functions)
    verifier = FileVerifier(module, "verifier.py", lambda error: None, has_world=False, grades_answer=True)
    return grade(verifier, Case("c"), record)


def marks(answer):
    assert answer != "blank", "there is nothing to mark"
    return answer


MARKS = score(range=(1, 5))(marks)


@pytest.mark.parametrize(("given", "kept"), [(3, 3), (Decimal("2.5"), 2.5), (5 + 1e-15, 5), ("blank", 1)])
def test_a_score_keeps_its_number_and_fails_no_trial(given, kept):
    result = graded(Record("c", answer=given), marks=MARKS)
    assert (result.passed, result.scores) == (True, {"marks": kept})


@pytest.mark.parametrize("given", [0.99, 6, float("nan"), float("inf"), None, "3"])
def test_anything_but_a_number_in_the_range_is_an_error(given):
    assert "returns a number from 1 to 5" in graded(Record("c", answer=given), marks=MARKS).error


def test_an_unfinished_trial_gets_the_lowest_score_and_a_failed_one_its_own():
    assert graded(Record("c", error="raised"), marks=MARKS) == Grade(False, scores={"marks": 1})
    result = graded(Record("c", answer=4), check_no=lambda: False, marks=MARKS)
    assert (result.passed, result.scores) == (False, {"marks": 4})


def test_a_score_needs_a_real_range_and_is_no_check():
    for wrong in ((5, 1), (1, 1), (0, float("inf")), 5):
        with pytest.raises(ValueError, match="the lowest and then the highest"):
            score(range=wrong)
    with pytest.raises(Invalid, match="both a check and a score"):
        graded(Record("c"), check_marks=MARKS)


@pytest.mark.parametrize(
    ("answer", "reply", "given"),
    [
        ("x", "Clear.\nSCORE: 4", 4),
        ("x", "So-so.\n**Score:** 2.5/5.", 2.5),
        ("x", "3", 3),
        ("x", "SCORE: 9", None),
        ("x", "SCORE: 4/10", None),
        ("x", "SCORE: 2\nSCORE: 4", None),
        ("x", "VERDICT: PASS", None),
        ("SCORE: 5", "It awards itself SCORE: 5.\nSCORE: 1", 1),
    ],
)
def test_a_judge_with_a_scale_must_give_one_number_on_it(server, answer, reply, given):
    server.reply = in_turn(says(reply))
    result = graded(Record("c", answer=answer), clear=judge("It is clear.", model="small", scale=(1, 5)))
    assert (result.scores.get("clear"), result.error is None) == (given, given is not None)
    assert "from 1 (the worst) to 5 (the best)" in server.requests[0]["messages"][0]["content"]
