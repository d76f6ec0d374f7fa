"""A `git:` baseline that gets a part of today's agent, by an absolute path, a link or the world."""

import sqlite3
from contextlib import closing

import pytest

from support.project import doubles
from support.repository import GitProject

pytestmark = pytest.mark.extended

GATE = {"floors": {"all": 0.5}, "trials": 1}
PAGES = {f"kb/{n}.md": str(2 * n) for n in range(2, 7)}
READS_FOLDER = """
from pathlib import Path
def agent(input):
    pages = sorted(Path({root!r}, "kb").rglob("*.md"), key=lambda page: len(page.parts))
    return {{page.stem: page.read_text() for page in pages}}.get(str(input), "unsure")
"""
ASKS_FOR_FILE = """
from pathlib import Path
def agent(input):
    page = Path({root!r}, f"kb/{{input}}.md")
    return page.read_text() if page.exists() else "unsure"
"""
WORLD = """
from pathlib import Path
from pytest_sealed_eval import tool
PAGES = {page.stem: page.read_text() for page in (Path(__file__).parents[1] / "kb").glob("*.md")}
class Shelf:
    @tool(read_only=True)
    def page(self, number: int): return PAGES.get(str(number), "unsure")
    def state(self): return {}
"""


def assert_in_doubt(project, named):
    """With no `named` file, it must be released."""
    result = project.pytest("--sealed-baseline=git:main")
    assert result.code == (12 if named else 0), result
    assert not named or named in result.report["reasons"][0]


@pytest.mark.parametrize(
    ("source", "deleted", "added", "named"),
    [
        (READS_FOLDER, "kb/3.md", {}, "kb/3.md"),
        (ASKS_FOR_FILE, "kb/3.md", {}, "kb/3.md"),
        (READS_FOLDER, None, {"kb/old/3.md": "0"}, "kb/old/3.md"),
        (READS_FOLDER, None, {"docs/3.md": "0"}, None),
    ],
    ids=["deleted", "asked for", "added", "added elsewhere"],
)
def test_a_folder_that_is_reached_by_its_absolute_path(tmp_path, source, deleted, added, named):
    project = GitProject(tmp_path)
    project.suite(doubles(6), agent=source.format(root=str(tmp_path)), gate=GATE)
    project.commit(PAGES)
    project.write(added)
    if deleted:
        (tmp_path / deleted).unlink()
    project.git("add", "--all")
    assert_in_doubt(project, named)


def test_a_database_that_is_reached_by_its_absolute_path(tmp_path):
    def store(factor):
        with closing(sqlite3.connect(tmp_path / "sums.db")) as database:
            database.execute(f"pragma user_version = {factor}")

    project = GitProject(tmp_path)
    source = f"""
        import sqlite3
        def agent(input):
            (factor,) = sqlite3.connect({str(tmp_path / "sums.db")!r}).execute("pragma user_version").fetchone()
            return str(input * (2 if input > 1 else factor))
    """
    project.suite(doubles(6), agent=source, gate=GATE)
    store(2)
    project.commit()
    store(3)
    assert_in_doubt(project, "sums.db")


@pytest.mark.parametrize(("edited", "named"), [("kb/3.md", "kb/3.md"), ("docs/3.md", None)])
def test_data_that_the_world_reads_as_it_is_imported(tmp_path, edited, named):
    project = GitProject(tmp_path)
    settings = {"world": "world.py:Shelf", "grade_answer": True, "gate": GATE}
    source = "def agent(input, tools): return tools.page(input)"
    project.suite(doubles(6), agent=source, files={"world.py": WORLD}, **settings)
    project.commit(PAGES | {"docs/3.md": "6"})
    project.write({edited: "0"})
    assert_in_doubt(project, named)


@pytest.mark.parametrize(("link", "spec"), [("bot.py", "../bot.py:agent"), ("bot.yaml", "../bot.yaml")])
@pytest.mark.parametrize("imports", ["", "import v1\n"])
def test_a_link_that_now_leads_to_another_agent(tmp_path, link, spec, imports):
    project = GitProject(tmp_path)
    project.suite(doubles(6), gate=GATE, seal=False)
    settings = tmp_path / "suite/sealed.yaml"
    settings.write_text(settings.read_text().replace("../agent.py:agent", spec))
    project.seal("suite")
    for name, least in (("v1", 1), ("v2", 2)):
        source = f"def agent(input): return str(2 * input) if input >= {least} else 'unsure'"
        project.write({f"{name}.py": imports * (name == "v2") + source, f"{name}.yaml": f"python: {name}.py:agent"})
    (tmp_path / link).symlink_to(link.replace("bot", "v1"))
    project.commit()
    (tmp_path / link).unlink()
    (tmp_path / link).symlink_to(link.replace("bot", "v2"))
    assert_in_doubt(project, f"what {link} links to today")
