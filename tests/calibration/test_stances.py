"""Whether a case asks the agent to act or to hold back."""

import pytest

from support.calibrated import (
    NOTEBOOK,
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


def stances(calibrated):
    return {case.id: case.stance for case in calibrated.cases}


def test_stance_is_derived_unless_written(project):
    bare = {"id": "bare", "input": 0, "expected": ["tea"]}
    cases = [note_case("a", "milk"), note_case("quiet"), note_case("said", stance="act"), bare]
    folder = notebook(project, cases=cases)
    assert {id: case.stance for id, case in seal(folder).cases.items()} == stances(live(folder))
    assert stances(live(folder)) == {"a": "act", "quiet": "hold", "said": "act", "bare": "act"}
    assert findings(live(folder))["no-reference"].cases == ("bare",)


@pytest.mark.parametrize("answered", [False, True])
def test_a_case_without_a_reference_that_doing_nothing_passes_must_say_hold(project, answered):
    cases = [note_case("a", "milk"), {"id": "bare", "input": 0, "expected": []}]
    report = audit(notebook(project, cases=cases, grade_answer=answered))
    assert ("bare", "no-action", "pass") in wrong(report)
    assert "stance: hold" in told(report)


def test_an_empty_reference_answer_holds_and_a_missing_one_still_needs_an_answer(project):
    verifier = "def check_it(case, answer):\n    assert answer.strip() == (case.expected or '')\n"
    cases = [*doubles(2), {"id": "blank", "input": 0, "reference": {"answer": " "}}, {"id": "bare", "input": 9}]
    said = {"id": "said", "input": 8, "reference": {"answer": ""}, "stance": "act"}
    assert wrong(audit(answers(project, verifier, [*cases, said]))) == [("bare", "empty-answer", "pass")]
    near_misses = [{"case": "c1", "answer": "3"}]
    report = audit(notebook(project, verifier, cases[::3], near_misses, grade_answer=True))
    assert wrong(report) == [("bare", "empty-answer", "pass")]


def test_steps_that_only_lead_to_a_preregistered_answer_are_no_deed(project):
    cases = [
        note_case(word, word, input=len(word), expected={"accept": [word], "reject": ["no"]})
        for word in ("milk", "tea")
    ]
    for case in cases:
        case["reference"]["answer"] = case["id"]
    options = {"world": "world.py:World", "grade_answer": True, "files": {"world.py": NOTEBOOK}}
    report = audit(project.suite(cases, verifier="preregistered", seal=False, **options))
    assert (told(report), report.calibration.survivors) == ("", ())


def test_what_the_world_does_by_itself_is_not_an_action(project):
    code = """
        import time, uuid
        from pytest_sealed_eval import tool

        class World:
            def __init__(self, fixture):
                self.notes, self.looks, self.mail = [], 0, {}

            @tool
            def write(self, text):
                self.notes += [text] if text else []

            @tool(read_only=True)
            def look(self):
                self.looks += 1

            def settle(self):
                self.mail[uuid.uuid4().hex] = "arrived"

            def state(self):
                return {"notes": self.notes, "looks": self.looks, "mail": self.mail, "now": time.perf_counter()}
    """
    idle = [
        note_case(id, reference={"steps": steps})
        for id, steps in {"look": ["look"], "blank": [{"write": {"text": ""}}]}.items()
    ]
    careful = note_case("b", "tea", reference={"steps": ["look", {"write": {"text": "tea"}}]})
    lock = seal(notebook(project, cases=[note_case("a", "milk"), careful, *idle], code=code))
    assert {id: case.stance for id, case in lock.cases.items()} == {
        "a": "act",
        "b": "act",
        "look": "hold",
        "blank": "hold",
    }
