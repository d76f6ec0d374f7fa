"""Confinement must not flatter a candidate: by denying the baseline a file that it needs, or by hiding a cache."""

import shutil

import pytest

from support.mechanisms import pytest_under, require
from support.repository import GitProject

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="needs git")

GATE = {"floors": {"all": 0.5}, "trials": 1}
AT_MAIN = ("suite", "--sealed-baseline=git:main")
LONG = pytest.mark.extended


def agent(reading):
    """It needs the word "four" from its files for one case, and does without them in silence."""
    return f"""
        import contextlib, os, pathlib
        HERE = pathlib.Path(__file__).parent

        def agent(input):
            known = ""
            with contextlib.suppress(OSError):
                {reading}
            return str(2 * input) if input < 4 or "four" in known else "no idea"
    """


WORSE = agent("pass")
IF_IT_EXISTS = 'if os.path.exists("suite/kb/faq.md"): known = open("suite/kb/faq.md").read()'


@pytest.fixture
def repository(tmp_path):
    return GitProject(tmp_path)


@pytest.mark.parametrize(
    "reading",
    [
        'known = "".join(each.read_text() for each in (HERE / "suite" / "kb").glob("*.md"))',
        pytest.param(IF_IT_EXISTS, marks=LONG),
        pytest.param(
            'top = HERE / "suite"; known = "".join(map(pathlib.Path.read_text, top.glob("kb/*")))', marks=LONG
        ),
        pytest.param('known = open(os.environ["FAQ"]).read()', marks=LONG),
    ],
)
def test_a_ref_that_is_denied_its_file_releases_nothing(repository, reading):
    require("namespace")
    repository.suite(agent=agent(reading), files={"kb/faq.md": "four"}, gate=GATE)
    repository.commit()
    repository.write({"agent.py": WORSE})
    result = repository.pytest(*AT_MAIN, env={"FAQ": "suite/kb/faq.md"})
    assert result.code == 12, result
    assert "The baseline uses suite/kb/faq.md, which it was denied" in result.out


@LONG
def test_a_baseline_in_a_second_working_tree_is_denied_its_file_too(repository, tmp_path_factory):
    require("namespace")
    repository.suite(agent=agent('known = (HERE / "suite/faq.md").read_text()'), files={"faq.md": "four"}, gate=GATE)
    repository.commit()
    repository.git("worktree", "add", "--detach", old := tmp_path_factory.mktemp("old"))
    (repository.root / "suite/faq.md").unlink()
    repository.suite(agent=WORSE, gate=GATE)
    result = repository.pytest("suite", f"--sealed-baseline={old}/agent.py:agent")
    assert result.code == 12, result
    assert "The baseline uses suite/faq.md, which it was denied" in result.out


def test_where_nothing_is_confined_the_ref_keeps_its_files(repository):
    repository.suite(agent=agent(IF_IT_EXISTS), files={"kb/faq.md": "four"}, gate=GATE)
    repository.commit()
    repository.write({"agent.py": WORSE})
    assert pytest_under("none", repository, *AT_MAIN).code == 10


@LONG
@pytest.mark.parametrize(
    ("mechanism", "reading", "file"),
    [
        ("namespace", IF_IT_EXISTS, "suite/kb/faq.md"),
        ("landlock", '(HERE / "index").write_text("four"); known = (HERE / "index").read_text()', "index"),
        (
            "landlock",
            'os.makedirs("db", 0o777, True); open("db/a", "w").write("four"); known = open("db/a").read()',
            "db",
        ),
    ],
)
def test_a_recording_that_was_denied_a_file_is_no_baseline(project, mechanism, reading, file):
    project.suite(agent=agent(reading), files={"kb/faq.md": "four"}, gate=GATE)
    assert pytest_under(mechanism, project, "suite", "--sealed-record").code == 0
    project.write({"agent.py": WORSE})
    result = project.pytest("suite", "--sealed-baseline=run:last")
    assert result.code == 12, result
    assert f"The baseline uses {file}, which it was denied" in result.report["reasons"][0]


def test_files_that_the_ref_does_not_use_raise_no_doubt(repository):
    source = agent('known = "four", "suite", "README.md", "*.md"  # See "suite/README.md".')
    repository.suite(agent=source, files={"README.md": "About the cases."}, gate=GATE)
    repository.commit({".gitignore": "*.json\n__pycache__\n", "README.md": "old"})
    repository.write({"README.md": "new", "coverage.json": "{}"})
    result = repository.pytest(*AT_MAIN)
    assert result.code == 0, result
    assert "compared with itself" in result.out


def test_a_cache_in_the_temporary_folder_is_noticed_under_landlock(project):
    source = """
        import shelve, tempfile

        def agent(input):
            with shelve.open(f"{tempfile.gettempdir()}/replies") as cache:
                return cache.setdefault(str(input), f"twice that is {2 * input}")
    """
    cases = [{"id": f"c{n}", "input": n, "expected": f"twice that is {2 * n}"} for n in range(1, 9)]
    project.suite(cases, agent=source, gate=GATE | {"trials": 2})
    result = pytest_under("landlock", project, "suite", "--sealed-baseline=agent.py:agent", "--sealed-concurrency=1")
    assert result.code == 12, result
    assert "seems to answer from a cache in" in result.report["reasons"][0]
