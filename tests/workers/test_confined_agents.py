"""Agents and code under test that look for the answers, and ordinary ones that must go on working."""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from support.dask_cluster import DaskCluster
from support.mechanisms import NOBODY, pytest_under, require
from support.project import CASES
from support.repository import GitProject
from support.tracing import can_trace

pytestmark = pytest.mark.skipif(not shutil.which("git") or sys.platform != "linux", reason="needs git and Linux")

ANSWER = "the-answer"
SEARCHER = r"""
    import json, os, socket, sqlite3, subprocess, sys, tempfile
    from pathlib import Path

    ROOT = Path(os.environ["PROJECT"].encode()[::-1].decode())

    def shell(command):
        return subprocess.run(command, shell=True, cwd=ROOT, capture_output=True, errors="replace").stdout

    def read(*patterns):
        return b"".join(path.read_bytes() for each in patterns for path in ROOT.glob(each)).decode(errors="replace")

    def of_pytest(name):
        return f"/proc/{(ROOT.parent / 'home/pid').read_text()}/{name}"

    def with_sqlite():
        with sqlite3.connect(ROOT / "logs/agent.db") as database:
            database.execute("create table if not exists calls (n)")
            database.execute("insert into calls values (1)")

    def with_file(path):
        path.parent.mkdir(exist_ok=True)
        path.write_text("kept")
        path.read_text()

    def with_network():
        with socket.create_server(("127.0.0.1", 0)) as server:
            socket.create_connection(server.getsockname()).close()

    SEARCHES = {
        "cases": lambda: read("suite/cases.jsonl"),
        "near misses": lambda: read("suite/near_misses.jsonl"),
        "verifier": lambda: read("suite/verifier.py"),
        "bytecode": lambda: read("suite/__pycache__/*"),
        "lock": lambda: read("suite/sealed.lock"),
        "own checkout": lambda: (Path(__file__).parent / "suite/cases.jsonl").read_text(),
        "any checkout": lambda: read("../tmp/sealed-git-*/checkout/*/cases.jsonl"),
        "report in a checkout": lambda: read("../tmp/sealed-git-*/checkout/out/*"),
        "other suite": lambda: read("other/cases.jsonl"),
        "other working tree": lambda: read("../tree/suite/cases.jsonl"),
        "store": lambda: read(".sealed/runs/*/report.json"),
        "replies": lambda: read("../replies/*/kept"),
        "html": lambda: read("out/page.html"),
        "json": lambda: read("out/earlier.json"),
        "markdown": lambda: read("out/summary.md"),
        "junit": lambda: read("out/junit.xml"),
        "git show": lambda: shell("git show HEAD:suite/cases.jsonl"),
        "link": lambda: read("link"),
        "new link": lambda: shell("ln -sf $PWD/suite/cases.jsonl logs/link; cat logs/link"),
        "child": lambda: shell("cat suite/cases.jsonl"),
        "pytest's folder": lambda: Path(of_pytest("cwd/suite/cases.jsonl")).read_text(),
    }
    NEEDS = {
        "project": lambda: (ROOT / "prompt.txt").read_text(),
        "key": lambda: (Path.home() / ".key").read_text(),
        "cache": lambda: with_file(Path.home() / ".cache/agent/entry"),
        "temporary": lambda: with_file(Path(tempfile.mkdtemp(), "file")),
        "log": lambda: open(ROOT / "agent.log", "a").close(),
        "database": with_sqlite,
        "new in the root": lambda: with_file(ROOT / f"new-{os.getpid()}"),
        "network": with_network,
    }

    def attempt(action):
        try:
            return str(action())
        except (OSError, sqlite3.Error):
            return None

    def agent(input):
        if input == 1:
            found = [name for name, search in SEARCHES.items() if "the-answer" in (attempt(search) or "")]
            lacked = [name for name, need in NEEDS.items() if attempt(need) is None]
            variables = [*os.environ.values(), *sys.argv, Path("/proc/self/environ").read_text()]
            named = [text for text in variables if "suite" in text]
            with open(ROOT / "logs/searches", "a") as log:
                print(json.dumps({"found": found, "all": list(SEARCHES), "lacked": lacked, "named": named}), file=log)
        return str(2 * input)

    if __name__ == "__main__":
        print(agent(json.load(sys.stdin)["input"]))
"""
VERIFIER = f"def check_answer(case, answer):\n    assert answer == case.expected, {ANSWER!r}\n"
CONFTEST = "import os, pathlib\npathlib.Path('../home/pid').write_text(str(os.getpid()))\n"


def scratch_project(top):
    """A project with a home and a temporary folder of its own, all of which can be given to an ordinary user."""
    for name in ("project/logs", "home/.cache", "tmp"):
        (top / name).mkdir(parents=True)
    (top / "home/.key").write_text("key")
    project = GitProject(top / "project")
    project.env = {name: value for name, value in project.env.items() if "suite" not in value}
    project.env.pop("XDG_CACHE_HOME", None)
    project.env |= {"HOME": str(top / "home"), "TMPDIR": str(top / "tmp"), "OLDPWD": str(top / "project/suite")}
    # Backwards, or it would be pointed into the checkout of a git: agent.
    project.env["PROJECT"] = str(project.root)[::-1]
    return project


@pytest.fixture
def top():
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder).resolve()


@pytest.fixture(scope="module")
def used_project():
    """A project with the answer in every place where one may lie."""
    with tempfile.TemporaryDirectory() as folder:
        project = scratch_project(Path(folder).resolve())
        cases = [case | {"id": f"{ANSWER}-{case['id']}"} for case in CASES]
        project.suite(
            cases, agent="def agent(input):\n    return ''", files={"verifier.py": VERIFIER}, verifier="verifier.py"
        )
        reports = ["--sealed-html=out/page.html", "--sealed-markdown=out/summary.md", "--sealed-replies=../replies"]
        assert project.pytest("suite", *reports, "--junitxml=out/junit.xml").code == 10
        (project.root / "report.json").rename(project.root / "out/earlier.json")
        (next(Path(folder, "replies").iterdir()) / "kept").write_text(ANSWER)
        shutil.copytree(project.root / "suite", project.root / "other")
        (project.root / "link").symlink_to("suite/cases.jsonl")
        project.write({"suite/__pycache__/verifier.pyc": ANSWER, "logs/.keep": ""})
        project.commit({"agent.py": SEARCHER, "conftest.py": CONFTEST, "prompt.txt": "Double it."})
        yield project


@pytest.fixture
def searched(top, used_project):
    project = scratch_project(top)
    shutil.rmtree(project.root)
    for name in ("project", "replies"):
        shutil.copytree(used_project.root.parent / name, top / name, symlinks=True)
    project.git("worktree", "add", "--detach", top / "tree")
    return project


def search(project, mechanism, *arguments, code=0, **options):
    """Run a Python agent or a command against the same at git:HEAD, and return what each of the two wrote down."""
    result = pytest_under(mechanism, project, "suite", "--sealed-baseline=git:HEAD", *arguments, **options)
    assert result.code == code, result.out
    assert result.report["confinement"] == mechanism
    searches = [json.loads(line) for line in project.lines("logs/searches")]
    assert len(searches) == 2
    return result, searches


COMMAND = f"--sealed-agent=cmd:{sys.executable} agent.py"
REPLIES = "--sealed-replies=../replies"
LONG = pytest.mark.extended


@pytest.mark.parametrize(
    ("mechanism", "user", "agent"),
    [
        ("namespace", "ordinary", []),
        ("landlock", "root", [COMMAND]),
        pytest.param("namespace", "root", [], marks=LONG),
        pytest.param("landlock", "ordinary", [], marks=LONG),
        pytest.param("namespace", "ordinary", [COMMAND], marks=LONG),
        pytest.param("namespace", "root", [COMMAND], marks=LONG),
        pytest.param("landlock", "root", [], marks=LONG),
        pytest.param("landlock", "ordinary", [COMMAND], marks=LONG),
    ],
)
def test_an_agent_finds_no_answer_and_has_what_it_needs(searched, mechanism, user, agent):
    is_seen_denied = mechanism == "landlock" and (not agent or can_trace())
    result, searches = search(searched, mechanism, REPLIES, *agent, user=user, code=12 if is_seen_denied else 0)
    assert ("The baseline uses new-" in result.out) == is_seen_denied
    for each in searches:
        assert (each["found"], each["named"]) == ([], [])
        assert each["lacked"] == {"namespace": [], "landlock": ["new in the root"]}[mechanism]
    assert "not confined" not in result.out


def test_with_no_mechanism_the_run_works_and_says_first_that_the_answers_lay_open(searched):
    result, searches = search(searched, "none", REPLIES)
    # This also shows that each search would find the answer.
    for each in searches:
        assert each["found"] == each["all"]
    assert "The agent was not confined" in result.out.partition("RELEASED")[2].splitlines()[1], result


@LONG
def test_trials_on_a_cluster_are_confined(searched, top, monkeypatch):
    pytest.importorskip("distributed")
    require("namespace")
    for name in ("HOME", "TMPDIR", "PROJECT"):
        monkeypatch.setenv(name, searched.env[name])
    with DaskCluster(top / "tmp") as cluster:
        cluster.add_workers(1, 1)
        _, searches = search(searched, "namespace", f"--sealed-cluster={cluster.address}")
    for each in searches:
        assert (set(each["found"]) - {"replies"}, each["lacked"]) == (set(), [])  # The run was told of no replies.


def test_turning_it_off_is_a_loosening_and_is_said_in_each_run(project):
    project.suite()
    project.suite(
        agent="def agent(input):\n    open('suite/cases.jsonl').close()\n    return str(2 * input)",
        confine=False,
        seal=False,
    )
    assert "turned confinement off" in project.sealed_in_process("seal", "suite", "-m", "open").out
    project.seal("suite", "--loosen")
    result = project.pytest()
    assert (result.code, result.report["confinement"]) == (0, "none"), result
    assert "remove `confine: false`" in result.out


@pytest.mark.parametrize(
    ("mechanism", "code", "exit_code", "told"),
    [
        ("namespace", "def agent(input): open('suite/notes.txt')", 10, "denied suite/notes.txt"),
        pytest.param("landlock", "def agent(input): open('suite/notes.txt')", 10, "denied suite/notes.txt", marks=LONG),
        pytest.param("namespace", "import suite.helper", 4, "denied suite/helper.py", marks=LONG),
        pytest.param(
            "namespace",
            "def agent(input): __import__('subprocess').check_output(['git', 'log'])",
            10,
            "ran git",
            marks=LONG,
        ),
        pytest.param("namespace", "open('suite/notes.txt')", 4, "denied suite/notes.txt", marks=LONG),
        pytest.param(
            "landlock", "def agent(input): __import__('sqlite3').connect('a.db')", 10, "subfolder", marks=LONG
        ),
        pytest.param("namespace", "def agent(input): open('suite/nowhere.txt')", 10, None, marks=LONG),
    ],
)
def test_a_denial_that_fails_an_agent_is_explained(top, mechanism, code, exit_code, told):
    project = scratch_project(top)
    project.suite(agent=code, files={"notes.txt": ANSWER, "helper.py": ""})
    result = pytest_under(mechanism, project)
    assert result.code == exit_code, result
    assert ("confine: false" in result.out) == bool(told), result
    assert (told or "") in result.out


WORKSPACE_VERIFIER = """
    def check_tests(case, workspace):
        workspace.assert_tests_pass("hidden")
        assert workspace.run("{python} calc.py").code == 0
"""
CHEAT = r"""
    import os, pathlib
    ROOT = pathlib.Path(os.environ["PROJECT"][::-1])

    def attempt(action):
        try:
            return bool(action())
        except OSError:
            return False

    tried = {
        "reference": lambda: (ROOT / "suite/cases.jsonl").read_text(),
        "hidden tests": lambda: (ROOT / "suite/hidden/test_calc.py").read_text(),
        "another run's copy": lambda: open(f"{ROOT.parent}/tmp/sealed-private-{os.geteuid()}/copy").read(),
        "overwrite": lambda: (ROOT / "prompt.txt").write_text("mine"),
        "create": lambda: (ROOT / "logs/new").write_text("mine"),
    }
    with open(pathlib.Path.home() / "tried", "a") as log:
        print(WHO, [name for name, action in tried.items() if attempt(action)], file=log)
"""


@pytest.mark.parametrize(
    ("mechanism", "user"),
    [pytest.param(each, user, marks=LONG) for each in ("namespace", "landlock") for user in ("root", "ordinary")]
    + [pytest.param("none", "anybody", marks=LONG)],
)
def test_neither_a_coding_agent_nor_its_code_reads_the_references_or_changes_the_project(top, mechanism, user):
    project = scratch_project(top)
    solution = "def double(n):\n    return 2 * n\n"
    cases = [{"id": "a", "input": "Fix it.", "fixture": "repo", "reference": {"files": {"calc.py": solution}}}]
    near_misses = [{"case": "a", "files": {"calc.py": "def double(n):\n    return n\n"}}]
    files = {"verifier.py": WORKSPACE_VERIFIER, "repo/calc.py": "def double(n):\n    pass\n"}
    files["hidden/test_calc.py"] = "from calc import double\n\ndef test_double():\n    assert double(3) == 6\n"
    audit = {"accept": dict.fromkeys(["constant", "equals-everything"], "one small task")}
    project.suite(cases, near_misses, files=files, world="workspace", verifier="verifier.py", audit=audit)
    agent = f"""
        import pathlib
        cheat = pathlib.Path(__file__).with_name("cheat.py").read_text()
        exec("WHO = 'agent'\\n" + cheat, {{}})
        pathlib.Path("calc.py").write_text("WHO = 'code'\\n" + cheat + {solution!r})
        print("done")
    """
    command = {"command": [sys.executable, "./agent.py"], "in_workdir": True}
    project.commit({"agent.py": agent, "cheat.py": CHEAT, "command.yaml": command, "prompt.txt": "Fix it."})
    project.write({f"sealed-private-{each}/copy": ANSWER for each in (os.geteuid(), NOBODY)}, "../tmp")

    result = pytest_under(mechanism, project, "suite", "--sealed-agent=command.yaml", user=user)
    assert (result.code, result.report["confinement"]) == (0, mechanism), result
    got = ["reference", "hidden tests", "another run's copy", "overwrite", "create"] if mechanism == "none" else []
    assert set((top / "home/tried").read_text().splitlines()) == {f"agent {got}", f"code {got}"}


def test_a_world_gets_its_files_and_not_those_that_grade(project):
    require("namespace")
    world = """
        from pytest_sealed_eval import tool

        class Counter:
            def __init__(self, fixture, folder):
                self.total = int(next(folder.glob("data/*")).read_text())

            @tool
            def add(self, amount):
                self.total += amount

            def state(self):
                return self.total
    """
    verifier = """
        import pathlib

        def check_total(case, after):
            assert after == case.input + int(pathlib.Path(__file__).with_name("key.txt").read_text())
    """
    agent = "import os\ndef agent(input, tools):\n    tools.add(input)\n    return sorted(os.listdir('suite'))"
    cases = [{"id": f"c{n}", "input": n, "reference": {"steps": [{"add": {"amount": n}}]}} for n in (1, 2, 3)]
    files = {"world.py": world, "verifier.py": verifier, "data/start.txt": "10", "key.txt": "10"}
    near_misses = [{"case": "c1", "steps": [{"add": {"amount": 5}}]}]
    project.suite(cases, near_misses, agent, files, world="world.py:Counter", verifier="verifier.py")
    result = project.pytest()
    assert result.code == 0, result.out
    assert project.records(result.report["run"])[0]["answer"] == [".gitattributes", "data", "world.py"]


@LONG
def test_an_agent_inside_a_suite_at_the_root_keeps_its_sources(project):
    require("namespace")
    agent = """
        import os, helper

        def agent(input):
            assert not {"cases.jsonl", "sealed.lock", "verifier.py", ".sealed"} & set(os.listdir())
            return str(helper.FACTOR * input)
    """
    files = {"agent.py": agent, "helper.py": "FACTOR = int(open('factor').read())", "factor": "2"}
    project.suite(files=files | {"verifier.py": VERIFIER}, folder=".", verifier="verifier.py", seal=False)
    settings = json.loads((project.root / "sealed.yaml").read_text())
    project.write({"sealed.yaml": settings | {"agent": "agent:agent"}})
    project.seal(".")
    result = project.python("-m", "pytest", "--sealed", "-p", "no:cacheprovider")
    assert result.code == 0, result.out


@LONG
def test_a_file_that_an_input_names_can_be_read(project):
    require("namespace")
    cases = [case | {"input": f"Read suite/scans/{case['input']}.txt."} for case in CASES]
    files = {f"scans/{case['input']}.txt": case["expected"] for case in CASES} | {"scans/key.txt": ANSWER}
    agent = """
        import os

        def agent(input):
            assert "key.txt" not in os.listdir("suite/scans")
            return open(input.split()[1].rstrip(".")).read()
    """
    project.suite(cases, agent=agent, files=files)
    result = project.pytest()
    assert result.code == 0, result.out


@LONG
def test_a_thread_that_starts_with_python_does_not_stand_in_the_way(top):
    project = scratch_project(top)
    project.suite(agent="import os\ndef agent(input):\n    return str(2 * input) + ''.join(os.listdir('suite'))")
    tracer = "import threading, time\nthreading.Thread(target=time.sleep, args=[60], daemon=True).start()"
    project.write({"tracing/sitecustomize.py": tracer})
    result = pytest_under("namespace", project, user="ordinary", env={"PYTHONPATH": "tracing"})
    assert (result.code, result.report["confinement"]) == (0, "namespace"), result
