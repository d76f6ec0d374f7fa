"""The manual, checked against the product."""

import re
import shutil
import subprocess

import pytest

from support.manual import files_in
from support.project import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").rglob("*.md"))]


def prose(page):
    return re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)


def test_every_link_leads_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose(page)):
            file = page.parent / target if target else page
            assert file.exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", file.read_text("utf-8"), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], (
                    page.name
                )


def test_the_reference_has_every_flag_ini_key_and_command(project):
    reference = (REPOSITORY / "docs/reference/options.md").read_text("utf-8")
    options = set(re.findall(r"--sealed[\w-]*|\bsealed_\w+", project.python("-m", "pytest", "--help").out))
    commands = {f"sealed {name}" for name in re.findall(r"^    (\w+) ", project.sealed("--help").out, re.MULTILINE)}
    assert len(options) > 10
    assert len(commands) > 10
    assert [name for name in sorted(options | commands) if f"`{name}" not in reference] == []


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")
@pytest.mark.parametrize("page", ["how-to/ci.md", "tutorial.md"])
def test_the_workflows_pass_actionlint(project, page):
    workflow = ".github/workflows/evals.yml"
    project.write({workflow: files_in(page)[workflow]})
    assert subprocess.run(["actionlint", workflow], cwd=project.root).returncode == 0
