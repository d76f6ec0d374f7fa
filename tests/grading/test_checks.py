import sys
from textwrap import dedent

import pytest
from _pytest.assertion import util

from pytest_sealed_eval import Case, Step
from pytest_sealed_eval.core.errors import Invalid
from pytest_sealed_eval.core.record import Check, Failure, Grade, Record
from pytest_sealed_eval.grading.assert_messages import rewrite_asserts
from pytest_sealed_eval.grading.builtins import BUILTIN_VERIFIERS
from pytest_sealed_eval.grading.file_verifier import FileVerifier
from pytest_sealed_eval.grading.grade import grade
from pytest_sealed_eval.suite.python.code import SealedCode
from pytest_sealed_eval.suite.types import Config

CASE = Case("c", expected=4)
RECORD = Record("c", answer="5", before="old", after="new", steps=(Step("look"),))


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))

    def load(source, **settings):
        source = "from pytest_sealed_eval import check, remark\n" + dedent(source).lstrip()
        code = SealedCode(tmp_path, {"verifier.py": source.encode()}, rewrite_asserts)
        config = Config("verifier.py", "suite", **settings)
        suite = {"has_world": config.world is not None, "grades_answer": config.grades_answer}
        return FileVerifier(code.module("verifier.py"), "verifier.py", code.locate, **suite)

    yield load
    for name in [name for name in sys.modules if name.startswith("_sealed_suite")]:
        del sys.modules[name]


def test_checks_get_what_they_ask_for_by_name(load):
    source = """
        from subprocess import check_output
        check_limit = 3
        def helper(unknown): return False
        def check_all(steps, after, before, case, answer=None, limit=check_limit):
            return (case.id, before, after, steps[0].tool, answer, limit) == ("c", "old", "new", "look", "5", 3)
    """
    assert grade(load(source, world="w", grade_answer=True), CASE, RECORD) == Grade(True)


def test_every_failure_is_kept_and_an_advisory_one_fails_nothing(load):
    verifier = load("""
        def check_sum(case, answer):
            assert int(answer) == case.expected
        @check(advisory=True, axis="evidence")
        def check_style():
            return False
    """)
    assert verifier.checks[1] == Check("check_style", advisory=True, axis="evidence")
    failed = grade(verifier, CASE, RECORD)
    assert (failed.passed, failed.error, failed.failures[0].where) == (False, None, "verifier.py:3")
    assert failed.failures[0].message.startswith("assert 5 == 4")
    assert grade(verifier, CASE, Record("c", answer="4")) == Grade(True, (Failure("check_style", "returned False"),))


def test_no_check_can_change_what_the_next_one_sees(load):
    verifier = load("def check_a(after): after.clear()\ndef check_b(after): assert after == [1]", world="w")
    assert grade(verifier, CASE, Record("c", after=[1]), copy=lambda: (CASE, Record("c", after=[1]))) == Grade(True)


def test_remarks_stay_with_their_own_grade(load):
    verifier = load("@check()\ndef check_it(answer):\n    remark(answer, (1,))")
    assert verifier.checks[0] == Check("check_it", ("answer",))
    grades = [grade(verifier, CASE, Record("c", answer=answer)) for answer in "ab"]
    assert grades == [Grade(True, remarks={"a": [1]}), Grade(True, remarks={"b": [1]})]


@pytest.mark.parametrize(
    ("body", "error"),
    [
        ("return 1", "check_it returned int 1; a check returns None, True or False"),
        ("return 0", "check_it returned int 0; a check returns None, True or False"),
        ("return 'False'", "check_it returned str 'False'; a check returns None, True or False"),
        ("raise SystemExit(0)", "check_it raised SystemExit: 0 (verifier.py:2)"),
    ],
)
def test_anything_but_a_verdict_is_an_error(load, body, error):
    assert grade(load(f"def check_it(): {body}"), CASE, RECORD) == Grade(False, error=error)


def test_an_interrupt_is_no_verdict_at_all(load):
    with pytest.raises(KeyboardInterrupt):
        grade(load("def check_it(): raise KeyboardInterrupt"), CASE, RECORD)


def test_an_unfinished_trial_fails_and_a_broken_world_is_an_error():
    exact = BUILTIN_VERIFIERS["exact"]
    assert grade(exact, CASE, Record("c", answer=4)) == Grade(True)
    assert grade(exact, CASE, RECORD) == Grade(False, (Failure("exact", "expected 4, got '5'"),))
    assert grade(exact, CASE, Record("c", answer=4, error="timed out")) == Grade(False)
    assert grade(exact, CASE, Record("c", answer=4, fault="broke")) == Grade(False, error="broke")


@pytest.mark.parametrize(
    ("source", "world", "message"),
    [
        ("def check_it(anser): pass", None, "verifier.py:2: check_it asks for 'anser'\n  Did you mean 'answer'"),
        ("check_it = __import__('functools').partial(lambda xyz: None)", None, "verifier.py: check_it asks for 'xyz'"),
        ("def check_it(xyz): pass\ncheck_it.judge = 'small'", None, "verifier.py: check_it asks for 'xyz'"),
        ("def check_it(xyz): pass", None, "A check may ask for: case, "),
        ("def check_it(after): pass", None, "has no world"),
        ("def check_it(answer): pass", "w", "grade_answer: true"),
        ("def verify(answer): pass", None, "no check that can fail"),
        ("@check(advisory=True)\ndef check_it(): pass", None, "no check that can fail"),
        ("@check(axis='style')\ndef check_it(): pass", None, "expected one of judgment, evidence"),
    ],
)
def test_an_unusable_verifier_is_refused(load, source, world, message):
    with pytest.raises(Invalid, match=message):
        load(source, world=world)


def bookings(number=50):
    return {"bookings": {f"B{n}": {"status": "open", "seats": [1, 2, 3], "note": "x" * 200} for n in range(number)}}


def failure_of(verifier, before, after):
    graded = grade(verifier, Case("c", expected=before), Record("c", before=before, after=after))
    assert graded.error is None
    (failure,) = graded.failures
    return failure.message


def test_a_failed_comparison_of_large_values_names_the_paths_that_differ(load, monkeypatch):
    verifier = load("def check_same(before, after):\n    assert after == before", world="w")
    before, after = bookings(), bookings()
    after["bookings"]["B7"] |= {"status": "100% {paid}", "seats": [1, 3], "note": "x" * 199 + "\n", "two words": 1}
    expected = (
        "assert left == right, but they differ at 4 paths: bookings.B7['two words']: only on the left, 1; "
        "bookings.B7.status: '100% {paid}' != 'open'; bookings.B7.seats[1]: only on the right, 2; "
        f"bookings.B7.note: '...{'x' * 20}\\n' != '...{'x' * 21}'"
    )
    assert failure_of(verifier, before, after) == expected
    assert failure_of(verifier, {"a": 1}, {"a": 2}) == "assert {'a': 2} == {'a': 1}"
    many = failure_of(verifier, bookings(2000), bookings(0))
    assert "differ at over 1,000 paths" in many
    assert len(many) < 800
    monkeypatch.setattr(util, "_reprcompare", None)  # As outside a pytest item.
    assert failure_of(verifier, before, after) == expected


def test_the_text_of_a_large_value_is_never_built(load):
    shown = []

    class Status:
        def __repr__(self):
            shown.append(self)
            return "open"

    verifier = load("def check_same(case, after):\n    assert after == case.expected, 'changed'", world="w")
    before = {"first": {"status": Status()}, "paid": 1} | bookings()
    message = failure_of(verifier, before, before | {"paid": 2})
    assert message == "changed\nassert left == right, but they differ at 1 path: paid: 2 != 1"
    assert shown == []
