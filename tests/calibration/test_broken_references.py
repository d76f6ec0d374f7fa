"""References and near misses that do not do what their author meant, and cases that have no reference."""

import json

WORLD = """
    import os
    from pytest_sealed_eval import tool

    class Shop:
        def __init__(self, fixture):
            self.paid = []

        @tool
        def pay(self, amount):
            self.paid.append(amount + 0)

        @tool
        def refund(self, amount):
            if not os.environ.get("REFUSES_QUIETLY"):
                self.payed.append(-amount)

        def state(self):
            return {"paid": self.paid}
"""
VERIFIER = "def check_paid(after, reference):\n    assert after == reference\n"
PAY = {"id": "pay", "input": 1, "reference": {"steps": [{"pay": {"amount": 1}}]}}
REFUND = {"id": "refund", "input": 2, "reference": {"steps": [{"refund": {"amount": 1}}]}}
OVERPAYS = {"case": "pay", "steps": [{"pay": {"amount": 9}}]}


def shop(project, cases, near_miss=OVERPAYS, **config):
    files = {"world.py": WORLD, "verifier.py": VERIFIER}
    project.suite(cases, [near_miss], files=files, world="world.py:Shop", verifier="verifier.py", seal=False, **config)
    return project.sealed("seal", "suite", "-m", "first")


def test_a_reference_that_breaks_is_no_hold_unless_that_is_written(project):
    wrong_type = {"id": "text", "input": 3, "reference": {"steps": [{"pay": {"amount": "1"}}]}}
    result = shop(project, [PAY, REFUND, wrong_type])
    assert result.code == 11, result
    assert "case refund does nothing, because step 1 (refund) raised AttributeError" in result.out
    assert "case text does nothing, because step 1 (pay) raised TypeError" in result.out

    result = shop(project, [PAY, REFUND | {"stance": "hold"}])
    assert result.code == 0, result
    assert "in the reference of case refund, step 1 (refund) raised AttributeError" in result.out


def test_a_sealed_hold_whose_reference_breaks_makes_a_run_invalid_even_outside_the_sample(project):
    project.env["REFUSES_QUIETLY"] = "1"
    assert shop(project, [PAY, REFUND], calibration={"sample": 1}).code == 0
    result = project.pytest("suite", env={"REFUSES_QUIETLY": ""})
    assert result.code == 11, result
    assert "case refund does nothing" in result.out


def test_a_near_miss_that_breaks_does_not_test_a_check_of_the_state(project):
    pay_more = {"id": "more", "input": 5, "reference": {"steps": [{"pay": {"amount": 5}}]}}
    result = shop(project, [PAY, pay_more], {"case": "pay", "steps": [{"pay": {"amount": "9"}}]})
    assert result.code == 11, result
    assert "no written near miss fails check_paid" in result.out
    assert "step 1 (pay) raised TypeError" in result.out


def test_a_null_reference_keeps_expected_from_being_graded_as_an_answer(project):
    cases = [{"id": f"c{n}", "input": n, "expected": f"It says {2 * n}", "reference": None} for n in (1, 2)]
    files = {
        "verifier.py": "def check_number(case, answer):\n    return answer == case.expected.split()[-1]\n",
        "more.csv": "id,input,expected,reference\nc3,3,It says 33,null\n",
    }
    folder = project.suite(cases, files=files, verifier="verifier.py", seal=False)
    config = json.loads((folder / "sealed.yaml").read_text()) | {"cases": ["cases.jsonl", "more.csv"]}
    project.write({"suite/sealed.yaml": config})
    assert "no reference for 3 of 3 cases" in project.seal().out
    result = project.pytest("suite")
    assert result.code == 0, result
