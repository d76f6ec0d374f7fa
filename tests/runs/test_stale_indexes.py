"""An ignored index from before the change shows nothing of an edit to what it is built from."""

import os
import shutil

import pytest

from support.project import doubles
from support.repository import GitProject

pytestmark = [pytest.mark.skipif(not shutil.which("git"), reason="needs git"), pytest.mark.extended]

AGENT = """
import json
from pathlib import Path

from settings import CHUNK, PROMPT

INDEX = Path("build") / "index.json"

def chunks():
    return [text[:CHUNK] for file in sorted(Path("pages").glob("*.md")) for text in file.read_text().split()]
{builder}
KNOWN = json.loads(INDEX.read_text())

def agent(input):
    with open("calls.log", "w") as log:
        log.write(PROMPT)
    return str(2 * input) if str(input) in KNOWN else "unknown"
"""
BUILDERS = {
    "if it is missing": """
if not INDEX.exists():
    INDEX.write_text(json.dumps(chunks()))
""",
    "given the path": """
def build(path):
    path.write_text(json.dumps(chunks()))

if __name__ == "__main__":
    build(INDEX)
""",
    "in a class": """
class Index:
    def __init__(self):
        self.path = INDEX

    def build(self):
        self.path.write_text(json.dumps(chunks()))
""",
    "in a script": "",
}
FILES = {
    ".gitignore": "build/\n*.log\n.sealed/\n__pycache__/\n",
    "settings.py": "CHUNK = 100\nPROMPT = 'Be kind.'\n",
    "pages/low.md": "1 2 3",
    "pages/high.md": "4 5 6",
    "notes/plan.md": "Ship it.",
    "build/index.json": '["1", "2", "3", "4", "5", "6"]',
}
SCRIPT = "import json, agent\nopen('build/index.json', 'w').write(json.dumps(agent.chunks()))"


def verdict_after(tmp_path, builder, path, old, new):
    project = GitProject(tmp_path)
    source = AGENT.format(builder=BUILDERS[builder])
    project.suite(doubles(6), agent=source, gate={"trials": 1, "floors": {"all": 0.5}})
    project.commit(FILES | ({} if BUILDERS[builder] else {"ingest.py": SCRIPT}))
    os.utime(tmp_path / "build/index.json", (1e9, 1e9))
    if new is None:
        (tmp_path / path).unlink()
    else:
        project.write({path: (tmp_path / path).read_text().replace(old, new)})
    result = project.pytest("--sealed-baseline=git:main")
    return result.code, f"older than the edit to {path}" in " ".join(result.out.split())


@pytest.mark.parametrize("builder", BUILDERS)
def test_an_edit_to_a_setting_of_the_builder_needs_a_new_index(tmp_path, builder):
    assert verdict_after(tmp_path, builder, "settings.py", "100", "0") == (12, True)


@pytest.mark.parametrize("builder", BUILDERS)
def test_an_edit_to_the_prompt_beside_it_does_not(tmp_path, builder):
    assert verdict_after(tmp_path, builder, "settings.py", "kind", "brief") == (0, False)


@pytest.mark.parametrize(
    ("path", "old", "new", "is_stale"),
    [
        ("agent.py", ".split()", ".split(',')", True),
        ("agent.py", "def chunks", "json.encoder.INFINITY = 0\n\ndef chunks", True),
        ("pages/high.md", "5 6", "", True),
        ("pages/high.md", "", None, True),
        ("agent.py", '"unknown"', '"no idea"', False),
        ("agent.py", "def chunks():", "def chunks():  # One for each word.", False),
        ("notes/plan.md", "Ship", "Test", False),
    ],
)
def test_only_what_the_index_is_built_from_counts(tmp_path, path, old, new, is_stale):
    assert verdict_after(tmp_path, "if it is missing", path, old, new) == (12 if is_stale else 0, is_stale)
