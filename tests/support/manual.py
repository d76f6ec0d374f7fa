"""The code blocks of the manual.

A block with a title is a file to write or, marked `excerpt`, part of one that exists. Each line of an `sh` block must
exit as its comment says, and each line of a `text` block must be in what the `sh` block before it printed.
"""

import re
import shlex

from support.project import REPOSITORY

_BLOCK = re.compile(r'^```(\w+)(?: title="([^"]+)")?( excerpt)?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
OPENING = ""
"""The section of a page that comes before its first subheading."""


def blocks_in(page, section=None):
    """The language, title, excerpt mark and text of each block of a page under docs/, or of one section of it."""
    text = (REPOSITORY / "docs" / page).read_text("utf-8")
    if section is not None:
        opening, *parts = re.split(r"^## (.*)\n", text, flags=re.MULTILINE)
        text = dict(zip([OPENING, *parts[::2]], [opening, *parts[1::2]], strict=True))[section]
    blocks = _BLOCK.findall(text)
    assert 2 * len(blocks) == text.count("```")
    return blocks


def files_in(page, section=None):
    """The text of each file, by its path, for a test that goes on from an example."""
    return {title: body for _, title, excerpt, body in blocks_in(page, section) if title and not excerpt}


def follow(project, page, section=None):
    """Do what the blocks say, in order and from an empty folder. Returns what the last commands printed."""
    (project.root / "pytest.ini").unlink()
    printed = ""
    for language, title, excerpt, body in blocks_in(page, section):
        if excerpt:
            assert body in (project.root / title).read_text("utf-8")
        elif title:
            project.write({title: body})
        elif language == "sh":
            printed = "".join(_run(project, line) for line in body.splitlines())
        elif language == "text":
            assert [line for line in body.splitlines() if line not in printed] == [], printed
    assert printed
    return printed


def _run(project, line):
    program, *arguments = shlex.split(line, comments=True)
    if program == "git":
        project.git(*arguments)
        return ""
    result = project.sealed(*arguments) if program == "sealed" else project.python("-m", program, *arguments)
    assert result.code == int(line.partition("# exits ")[2] or 0), (line, result)
    return result.out
