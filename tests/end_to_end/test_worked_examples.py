"""The code blocks of the tutorial and of the how-to pages, run in order from an empty folder.

A block with a title is a file to write or, marked `excerpt`, part of one that exists. Each line of an `sh` block must
exit as its comment says, and each line of a `text` block must be in what the `sh` block before it printed.
"""

import re
import shlex
import shutil
import subprocess

import pytest

from support.model_server import serving_models
from support.project import REPOSITORY

BLOCK = re.compile(r'^```(\w+)(?: title="([^"]+)")?( excerpt)?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
GIT = ["git", "-c", "user.name=A", "-c", "user.email=a@example.invalid", "-c", "commit.gpgsign=false"]
NEEDS_NODE = pytest.mark.skipif(not shutil.which("node"), reason="needs Node")


def run(project, line):
    program, *arguments = shlex.split(line, comments=True)
    if program == "git":
        subprocess.run([*GIT, *arguments], cwd=project.root, check=True, capture_output=True)
        return ""
    result = project.sealed(*arguments) if program == "sealed" else project.python("-m", program, *arguments)
    assert result.code == int(line.partition("# exits ")[2] or 0), (line, result)
    return result.out


def follow(project, name):
    (project.root / "pytest.ini").unlink()
    page = (REPOSITORY / "docs" / name).read_text("utf-8")
    blocks = BLOCK.findall(page)
    assert 2 * len(blocks) == page.count("```")
    printed = ""
    for language, title, excerpt, body in blocks:
        if excerpt:
            assert body in (project.root / title).read_text("utf-8")
        elif title:
            project.write({title: body})
        elif language == "sh":
            printed = "".join(run(project, line) for line in body.splitlines())
        elif language == "text":
            assert [line for line in body.splitlines() if line not in printed] == [], printed
    assert printed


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
