"""The tutorial and the how-to pages, followed from an empty folder."""

import json
import re
import shutil

import pytest

from support.manual import OPENING, follow
from support.model_server import serving_models

NEEDS_NODE = pytest.mark.skipif(not shutil.which("node"), reason="needs Node")


def test_the_tutorial_does_what_it_says(project):
    follow(project, "tutorial.md")


@pytest.mark.extended
@pytest.mark.parametrize(
    "name",
    [
        *("assertions", "conversations", "failures", "hooks", "importing", "scores"),
        pytest.param("other-agents", marks=NEEDS_NODE),
    ],
)
def test_a_how_to_page_does_what_it_says(project, name):
    follow(project, f"how-to/{name}.md")


@pytest.mark.extended
def test_the_first_coding_task_is_released(project):
    """The rest of that page clones repositories, so test_coding_tasks.py gives it stand-ins."""
    assert "RELEASED" in follow(project, "how-to/coding-tasks.md", OPENING)


def test_a_grader_with_no_suite_is_audited_without_a_word_about_suites(project):
    project.env["COLUMNS"] = "110"  # The page shows wrapped lines.
    printed = follow(project, "how-to/audit-a-grader.md")
    assert not re.search(r"sealed\.yaml|near.miss|\bgate\b|outside the seal", " ".join(printed.split())), printed
    assert project.sealed("audit", "cases.jsonl", "--verifier=grader.py", "--json=audit.json").code == 11
    assert json.loads((project.root / "audit.json").read_text())["suites"][0]["calibration"]["survivors"][0]["blocks"]


def knows_capitals(conversation):
    country = conversation.said_by("user")[0].split()[-1]
    return {"France.": "Paris", "Peru.": "Lima", "Kenya.": "Nairobi"}[country]


def looks_for_one_answer(conversation):
    expected = re.search(r"the same as: (.*)\.", conversation.said_by("system")[0])[1]
    said = [each for each in ("You have 30 days", "We pay for it") if each in conversation.said_by("user")[0]]
    return "VERDICT: PASS" if said == [expected] else "VERDICT: FAIL"


@pytest.mark.extended
@pytest.mark.parametrize(("name", "model"), [("costs", knows_capitals), ("judges", looks_for_one_answer)])
def test_a_how_to_page_with_a_model_does_what_it_says(project, name, model):
    with serving_models(model) as server:
        project.env |= server.environment
        follow(project, f"how-to/{name}.md")
        assert server.requests
