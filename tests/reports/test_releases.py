"""A release is short, and loses nothing grave by it."""

import shutil
from datetime import date

import pytest
from msgspec.structs import replace

from pytest_sealed_eval.core.case import Case
from pytest_sealed_eval.core.errors import Finding
from pytest_sealed_eval.gate.policy import Waiver
from pytest_sealed_eval.reports import json, markdown, terminal
from pytest_sealed_eval.reports.html import page
from pytest_sealed_eval.seal.types import SealedVersion
from support.project import REPOSITORY
from support.reported import reported, trial

FORMATS = {
    "terminal": lambda report: terminal.render(report, width=200),
    "verbose": lambda report: terminal.render(report, width=200, verbose=True),
    "markdown": lambda report: markdown.render([report]),
    "html": lambda report: page.render([report], {}),
}


def test_three_releases_take_thirty_lines_in_all(project):
    shutil.copytree(REPOSITORY / "example_suite", project.root / "example_suite")

    result = project.pytest("example_suite", env={"COLUMNS": "80"})

    lines = result.out.splitlines()
    verdicts = [number for number, line in enumerate(lines) if line.startswith("RELEASED")]
    assert (result.code, len(verdicts)) == (0, 3), result
    assert len(lines) <= 30, result
    assert "high-risk case failed every trial: late-commit" in lines[verdicts[0] + 1]


@pytest.mark.parametrize("render", FORMATS.values(), ids=FORMATS)
def test_all_that_is_grave_comes_before_everything_else(tmp_path, render):
    cases = [Case("a"), Case("b", risk="high"), Case("c")]
    waive = {"c": Waiver("vendor bug", date(2999, 1, 1))}
    report, _ = reported(tmp_path, {"a": "1", "b": "0", "c": "0"}, cases=cases, floors={"all": 0.1}, waive=waive)
    many = [Finding("saturated", f"tip {n}") for n in range(60)]
    report = replace(
        report,
        reasons=(*report.reasons, "Cost doubled", "Lost d"),
        summary=replace(report.summary, doubled=("Cost doubled",)),
        decision=replace(report.decision, warnings=("Lost d",)),
        findings=(*many, Finding("never-heard-of", "a notice"), Finding("unseen-tools", "real tools", "the remedy")),
        since_baseline=(SealedVersion("1.0.1", "", "2027-01-01", "tidy", "patch", loosened=("a floor fell",)),),
    )

    text = render(report)

    grave = ["real tools", "the remedy", "failed every trial", "Cost doubled", "Lost d", "a floor fell", "vendor bug"]
    assert [text.count(each) for each in grave] == [1] * len(grave)
    assert max(map(text.index, grave)) < min(map(text.index, ("a notice", "candidate.py:agent")))


def test_a_release_counts_its_advice_and_the_detailed_report_gives_it(tmp_path):
    report, _ = reported(tmp_path, {"a": "1"}, {"a": "1"})
    assert terminal.render(report).split("\n") == [
        "RELEASED  demo 1.0.0 (1234e567)  1/1 passed; baseline 1/1",
        "  Candidate candidate.py:agent: 1 trial.",
        "  Baseline baseline.py:agent: 1 trial.",
        "  1 tip: sealed show --suite=demo",
    ]
    assert "Add cases that the candidate fails" in terminal.render(report, verbose=True)
    in_sight, _, folded = markdown.render([report]).partition("<details>")
    assert ("Add cases" in in_sight, "Add cases" in folded) == (False, True)


@pytest.mark.parametrize("render", FORMATS.values(), ids=FORMATS)
def test_a_refusal_has_its_gaps_the_gates_own_rate_and_the_end_of_a_long_answer(tmp_path, render):
    cases = [Case("a", risk="high"), Case("b"), Case("c")]
    long = trial(False, answer="Let me think.\n" * 100 + "So it is 42")
    report, _ = reported(tmp_path, {"a": [long], "b": "1", "c": "1"}, cases=cases, floors={"all": 0.9})

    text = render(replace(report, known_gaps=("No euros",)))

    assert "Known gap: No euros" in text
    assert "The gate weighs cases by risk, so its rate is 40% for all (not 67%)." in text
    assert 'is 42"' in text.replace("&quot;", '"')
    assert "think.\\n" not in text


def test_a_slice_that_did_not_run_has_no_figure(tmp_path):
    cases = [Case("a", tags=("ran",)), Case("b", tags=("idle",))]
    report, _ = reported(tmp_path, {"a": "1"}, cases=cases, floors={"all": 1})
    for text in (terminal.render(report, verbose=True), markdown.render([report])):
        assert text.count("tag:idle") == 1
        assert "Slices that did not run: tag:idle." in text
    assert '"tag:idle":{"cases":1,"candidate":null' in json.render([report])
    assert '"tag:idle":{}' in json.render([report])


def test_markdown_shows_keys_and_commands_as_code_and_nothing_else(tmp_path):
    report, _ = reported(tmp_path, {"a": "0"}, floors={"all": 1})
    text = markdown.render([replace(report, reasons=("Set `gate.floors` (`_a`), not `<b>` or ``c``.",))])
    assert r"Set `gate.floors` (`_a`), not \`\<b\>\` or \`\`c\`\`." in text


def test_a_short_release_gives_its_margins_only_after_a_comparison(tmp_path):
    def shows_margins(*arms):
        report, _ = reported(tmp_path, *arms, floors={"all": 1})
        decision = replace(report.decision, margins="Small drops go unseen.")
        report = replace(report, decision=decision, reasons=(*report.reasons, decision.margins))
        return decision.margins in terminal.render(report)

    assert shows_margins({"a": "1"}, {"a": "1"})
    assert not shows_margins({"a": "1"})


@pytest.mark.parametrize(("lost", "ending"), [(1, "1 worse."), (3, "3 worse (p = 0.25).")])
def test_a_sign_test_is_left_out_where_it_says_nothing(tmp_path, lost, ending):
    cases = "abc"[:lost]
    report, _ = reported(tmp_path, dict.fromkeys(cases, "0"), dict.fromkeys(cases, "1"))
    assert f"0 did better and {ending}" in terminal.render(report, width=200)
