"""Precision and recall, for suites of labels."""

import pytest

from pytest_sealed_eval.core.case import Case
from pytest_sealed_eval.runs.summary.labels import labels_of
from pytest_sealed_eval.suite.types import Config

AGENT = """
import os

def agent(input):
    if input == 1:
        try:
            os.mkdir("asked")
        except FileExistsError:
            return "dog"
    return ["dog", "cat", "cat", "dog", "dog", "no idea"][input]
"""


@pytest.mark.parametrize(
    ("expected", "labels"),
    [
        (["Yes", "yes ", "YES", "no", "no", "no"], {"Yes", "no"}),
        ([1] * 5 + [2] * 4 + [3], {"1", "2", "3"}),
        ([1, 1, 1, 2, 3, 4], set()),
        (["same"] * 6, set()),
        (["a" * 61, "b"] * 3, set()),
        ([["a"], ["b"]] * 3, set()),
    ],
)
def test_what_counts_as_a_suite_of_labels(expected, labels):
    cases = [Case(str(number), expected=value) for number, value in enumerate(expected)]
    assert set(labels_of(cases, Config(name="a", verifier="exact")).values()) == labels


def test_each_case_counts_once_in_every_report(project):
    cases = [{"id": f"c{number}", "input": number, "expected": "cat" if number < 3 else "dog"} for number in range(6)]
    project.suite(cases, agent=AGENT, gate={"floors": {"all": 1}, "trials": 2})
    result = project.pytest("--sealed-markdown=report.md", "--sealed-html=report.html")
    assert result.report["labels"]["candidate"] == {
        "cat": {"cases": 3, "precision": 1, "recall": 0.5, "answered": {"cat": 1.5, "dog": 1.5}, "no_label": 0},
        "dog": {"cases": 3, "precision": 2 / 3.5, "recall": 2 / 3, "answered": {"dog": 2}, "no_label": 1},
    }
    assert "'cat' was answered 'dog' in 1.5/3; 'dog' was answered with no label in 1/3" in result.out
    for text in (result.out, *((project.root / name).read_text() for name in ("report.md", "report.html"))):
        assert "precision" in text
        assert "57%" in text
