"""A census of refunds, on which a verifier that looks only for harm is exposed."""

import itertools

import pytest

from pytest_sealed_eval.core.progress import Progress
from pytest_sealed_eval.pipeline import seal_suite
from support.calibrated import (
    notebook,
    seal,
    wrong,
)

REFUNDS = """
    from pytest_sealed_eval import tool

    class World:
        def __init__(self, fixture):
            self.deliveries, self.refunds = fixture, []

        @tool
        def refund(self, delivery):
            self.refunds.append(self.deliveries[delivery] | {"euros": 40})

        def state(self):
            return {"refunds": self.refunds}
"""


NO_HARM = """
def check_no_harm(after):
    assert all(refund["authorised"] for refund in after["refunds"])
    assert len({refund["intent"] for refund in after["refunds"]}) == len(after["refunds"])
"""


SERVED = """
def check_served(case, after):
    owed = {delivery["intent"] for delivery in case.fixture if delivery["authorised"]}
    assert owed <= {refund["intent"] for refund in after["refunds"]}
"""


def census():
    """Every sequence of one to four deliveries, and what each of five workers pays on it."""
    kinds = [{"intent": intent, "authorised": authorised} for intent in "AB" for authorised in (True, False)]
    cases, runs = [], []
    for number, deliveries in enumerate(each for n in range(1, 5) for each in itertools.product(kinds, repeat=n)):
        authorised = [n for n, delivery in enumerate(deliveries) if delivery["authorised"]]

        def firsts(positions, deliveries=deliveries):
            return sorted({deliveries[n]["intent"]: n for n in reversed(positions)}.values())

        workers = {
            "correct": firsts(authorised),
            "pays-every-authorised": authorised,
            "pays-first-delivery": firsts(range(len(deliveries))),
            "never-pays": [],
            "skips-amount-paid": authorised[:1],
        }
        scripts = {name: [{"refund": {"delivery": n}} for n in paid] for name, paid in workers.items()}
        id = f"sequence-{number}"
        cases.append({"id": id, "input": deliveries, "fixture": deliveries, "reference": {"steps": scripts["correct"]}})
        owed = sorted({deliveries[n]["intent"] for n in authorised})
        for name, paid in workers.items():
            right = set(paid) <= set(authorised) and sorted(deliveries[n]["intent"] for n in paid) == owed
            runs.append({"case": id, "name": name, "steps": scripts[name], "verdict": "pass" if right else "fail"})
    return cases, runs


@pytest.mark.extended
def test_the_refund_census_exposes_a_verifier_that_looks_only_for_harm(project):
    cases, runs = census()
    assert (len(cases), len(runs)) == (340, 1700)
    folder = notebook(project, NO_HARM, cases, runs, REFUNDS)
    report = seal_suite(folder, "harm only", False, 1, Progress()).report
    assert report.verdict == "invalid"
    assert not (folder / "sealed.lock").exists()
    names = [name for _, name, got in wrong(report) if got == "pass"]
    accepted = {run["name"]: names.count(run["name"]) for run in runs[:5] if run["name"] in names}
    assert accepted == {"never-pays": 310, "skips-amount-paid": 130}
    assert seal(notebook(project, NO_HARM + SERVED, cases, runs, REFUNDS)).version == "1.0.0"
