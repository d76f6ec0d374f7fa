"""The tutorial's own code blocks, run in order from an empty folder.

A block with a title is a file to write or, marked `excerpt`, part of one that exists. Each line of an `sh` block must
exit as its comment says, and each line of a `text` block must be in what the `sh` block before it printed.
"""

import re
import shlex
import subprocess

from support.project import REPOSITORY

BLOCK = re.compile(r'^```(\w+)(?: title="([^"]+)")?( excerpt)?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
GIT = ["git", "-c", "user.name=A", "-c", "user.email=a@example.invalid", "-c", "commit.gpgsign=false"]


def run(project, line):
    program, *arguments = shlex.split(line, comments=True)
    if program == "git":
        subprocess.run([*GIT, *arguments], cwd=project.root, check=True, capture_output=True)
        return ""
    result = {"sealed": project.sealed, "pytest": lambda *words: project.python("-m", "pytest", *words)}[program](
        *arguments
    )
    assert result.code == int(line.partition("# exits ")[2] or 0), (line, result)
    return result.out


def test_the_tutorial_does_what_it_says(project):
    (project.root / "pytest.ini").unlink()
    page = (REPOSITORY / "docs" / "tutorial.md").read_text("utf-8")
    blocks = BLOCK.findall(page)
    assert 2 * len(blocks) == page.count("```") > 0
    printed = ""
    for language, title, excerpt, body in blocks:
        if excerpt:
            assert body in (project.root / title).read_text("utf-8")
        elif title:
            project.write({title: body})
        elif language == "sh":
            printed = "".join(run(project, line) for line in body.splitlines())
        else:
            assert language == "text"
            assert [line for line in body.splitlines() if line not in printed] == [], printed
