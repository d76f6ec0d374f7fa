"""The example that the README shows."""

import shutil

import pytest

from support.project import REPOSITORY

COMPARISON = (
    "example_suite/revenue",
    "--sealed-agent=example_suite/agents.py:substring_markers",
    "--sealed-baseline=example_suite/agents.py:files_everything",
)


@pytest.fixture
def example(project):
    shutil.copytree(REPOSITORY / "example_suite", project.root / "example_suite")
    return project


def test_every_example_is_released(example):
    result = example.pytest("example_suite")
    assert result.code == 0, result
    assert [each["name"] for each in result.suites] == ["interview", "refunds", "revenue"]


def test_one_case_stands_between_a_better_average_and_a_release(example):
    cases = example.root / "example_suite/revenue/cases.yaml"
    whole = cases.read_text()
    cases.write_text(whole[whole.index("- id: plain-quarter") :])
    assert example.sealed("seal", "example_suite/revenue", "-m", "drop it").code == 11
    example.seal("example_suite/revenue", "--loosen")
    assert example.pytest(*COMPARISON).code == 0

    cases.write_text(whole)
    assert "3.0.0, a major bump" in example.seal("example_suite/revenue").out
    result = example.pytest(*COMPARISON)
    assert result.code == 10, result
    slices = {name: (each["baseline"], each["candidate"]) for name, each in result.report["slices"].items()}
    assert (slices["all"], slices["tag:persistence"], slices["risk:high"]) == ((9, 13), (3, 2), (4, 8))
    assert result.report["degenerates"]["never-act"]["slices"]["risk:high"] == 8
    assert "tag:persistence fell from 100% to 67%, although the average rose by 27 points." in result.out
    assert "never-act 8/9" in result.out
    assert "next: sealed show unexpected-churn" in result.out
    shown = (REPOSITORY / "README.md").read_text("utf-8").partition("```text\n")[2].partition("```")[0]
    assert [line for line in shown.splitlines()[1:] if line not in result.out] == []
