"""A ref runs on its own libraries. `inflection` 0.3.1 makes "passerbies" of "passerby", and 0.5.1 "passersby"."""

import os
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from uv import find_uv_bin

from pytest_sealed_eval.agents.git.requirements import Declarations
from support.repository import GitProject

pytestmark = pytest.mark.skipif(not shutil.which("git") or os.name == "nt", reason="needs git and POSIX programs")

OLD, NEW = "inflection==0.5.1", "inflection==0.3.1"
CASES = [
    {"id": "walker", "input": "passerby", "expected": "passersby", "risk": "high"},
    *({"id": word, "input": word, "expected": f"{word}s"} for word in ("cat", "dog", "hat")),
]
AGENT = "import inflection\ndef agent(input):\n    return inflection.pluralize(input)"
SCRIPT = "import inflection, json, sys\nprint(inflection.pluralize(json.load(sys.stdin)['input']))"


def uv(*arguments, cwd=None):
    return subprocess.run([find_uv_bin(), *map(str, arguments)], cwd=cwd, capture_output=True, text=True)


@pytest.fixture(scope="module")
def todays_libraries(tmp_path_factory):
    folder = tmp_path_factory.mktemp("today") / "site-packages"
    if uv("pip", "install", "--python", sys.executable, "--target", folder, NEW).returncode:
        pytest.skip("needs a package index")
    return folder


@pytest.fixture
def project(tmp_path, todays_libraries):
    project = GitProject(tmp_path / "project")
    project.cache = tmp_path / "cache/pytest-sealed-eval"
    project.env |= {"PYTHONPATH": str(todays_libraries), "XDG_CACHE_HOME": str(project.cache.parent)}
    project.env["UV_CACHE_DIR"] = uv("cache", "dir").stdout.strip()
    project.suite(CASES, agent=AGENT, gate={"floors": {"all": 0.5}, "trials": 1})
    project.write({"bot.py": SCRIPT})
    return project


def compare(project, *arguments, **options):
    return project.pytest("suite", "--sealed-baseline=git:main", *arguments, **options)


def assert_loss_is_seen(result):
    assert result.code == 10, result
    assert result.report["cases"]["walker"] == {"baseline": [True], "candidate": [False]}
    assert "compared with itself" not in result.out


def pyproject(*lines, version=1, dependencies=()):
    head = f"[project]\nname = 'bot'\nversion = '{version}'\nrequires-python = '>=3.11'"
    return {"pyproject.toml": "\n".join([head, f"dependencies = {list(dependencies)}", *lines])}


@pytest.mark.extended
def test_a_bump_in_an_included_requirements_file_is_seen_by_functions_and_commands(project):
    project.commit({"requirements.txt": "-r deps/base.txt", "deps/base.txt": OLD, "package-lock.json": "1"})
    project.write({"deps/base.txt": NEW, "package-lock.json": "2"})
    assert_loss_is_seen(compare(project))
    offline = {"UV_OFFLINE": "1", "UV_NO_CACHE": "1"}
    assert_loss_is_seen(compare(project, f"--sealed-agent=cmd:{sys.executable} bot.py", env=offline))


@pytest.mark.extended
@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_what_installs_the_same_builds_nothing_and_what_cannot_be_honoured_is_undecided(project):
    script = "console.log('cats')"
    project.commit(pyproject(dependencies=["inflection"]) | {"bot.js": script, "yarn.lock": "a@1"})
    project.write(pyproject("[tool.ruff]\nline-length = 9", version=2, dependencies=["Inflection  "]))
    assert compare(project).code == 0
    assert not project.cache.exists()

    project.write({"yarn.lock": "a@2"})
    result = compare(project, "--sealed-agent=cmd:node bot.js")
    assert (result.code, "yarn.lock" in result.report["reasons"][0]) == (12, True), result

    project.write(pyproject(dependencies=[NEW]))
    result = compare(project)
    assert (result.code, "does not pin inflection" in result.report["reasons"][0]) == (12, True), result


@pytest.mark.slow
@pytest.mark.parametrize(
    "files",
    [
        lambda pin: pyproject(dependencies=[pin]),
        lambda pin: pyproject(f"[project.optional-dependencies]\nwords = ['{pin}']"),
        lambda pin: pyproject(f"[dependency-groups]\nwords = ['{pin}']"),
        lambda pin: {"requirements.txt": "-c pins.txt\ninflection", "pins.txt": pin},
        lambda pin: {"requirements.txt": f"{pin}  # words\r\ncolorama==0.0; os_name == 'other'\r\n".encode("utf-16")},
        lambda pin: {"deploy/requirements.txt": pin},
    ],
    ids=["dependencies", "extra", "group", "constraint", "powershell", "apart"],
)
def test_a_bump_is_seen_wherever_it_is_declared(project, files):
    project.commit(files(OLD) | {"service/agent.py": AGENT})
    project.write(files(NEW))
    assert_loss_is_seen(compare(project, "--sealed-agent=service/agent.py:agent"))


@pytest.mark.slow
def test_a_bump_in_the_uv_lock_alone_is_seen(project):
    project.write(pyproject(dependencies=["inflection"]))
    assert uv("lock", "--upgrade-package", OLD, cwd=project.root).returncode == 0
    project.commit()
    assert uv("lock", "--upgrade-package", NEW, cwd=project.root).returncode == 0
    assert_loss_is_seen(compare(project))


@pytest.mark.slow
def test_runs_at_once_share_a_cache_in_which_a_killed_build_was_left(project):
    project.commit({"requirements.txt": OLD})
    project.write({"requirements.txt": NEW})
    project.write({"unfinished-killed/site-packages/inflection.py": ""}, project.cache)
    command = ("-m", "pytest", "--sealed", "suite", "--sealed-baseline=git:main")
    with ThreadPoolExecutor() as threads:
        assert [result.code for result in threads.map(lambda _: project.python(*command), range(3))] == [10] * 3


@pytest.mark.slow
def test_a_cluster_cannot_be_given_the_refs_libraries(project):
    project.commit({"requirements.txt": OLD})
    project.write({"requirements.txt": NEW})
    with socket.create_server(("127.0.0.1", 0)) as server:
        result = compare(project, f"--sealed-cluster=tcp://127.0.0.1:{server.getsockname()[1]}")
    assert (result.code, "without --sealed-cluster" in result.out) == (12, True), result


def give_world(project, writes, agent, imports="import inflection"):
    world = f"""
        {imports}
        from pytest_sealed_eval import tool

        class World:
            def __init__(self, fixture):
                self._word = ""

            def state(self):
                return dict(word=self._word)

            @tool
            def write(self, word: str):
                self._word = {writes}
    """
    verifier = "def check_word(after, case):\n    assert after['word'] == case.expected"
    write = lambda word: [{"tool": "write", "args": {"word": word}}]  # noqa: E731
    cases = [case | {"reference": {"steps": write(case["expected"])}} for case in CASES]
    shutil.rmtree(project.root / "suite")
    settings = {"world": "world.py:World", "verifier": "verifier.py", "gate": {"floors": {"all": 0.5}, "trials": 1}}
    files = {"world.py": world, "verifier.py": verifier}
    project.suite(cases, [{"case": "cat", "steps": write("dog")}], agent, files, **settings)
    project.commit({"requirements.txt": OLD})
    project.write({"requirements.txt": NEW})


@pytest.mark.slow
def test_a_library_that_the_world_has_imported_is_still_the_refs_for_the_agent(project):
    agent = "import inflection\ndef agent(input, tools):\n    tools.write(word=inflection.pluralize(input))"
    give_world(project, "word", agent)
    assert_loss_is_seen(compare(project))


@pytest.mark.extended
def test_a_loss_through_a_library_of_the_world_is_not_released(project):
    agent = "def agent(input, tools):\n    tools.write(word=input)"
    give_world(project, "word if word == 'passersby' else inflection.pluralize(word)", agent)
    result = compare(project)
    assert (result.code, "The world uses inflection" in result.report["reasons"][0]) == (12, True), result


@pytest.mark.slow
def test_a_console_script_is_the_refs(project):
    project.write({"run.sh": "pygmentize -V | grep -q 2.15.0 && echo passersby"})
    project.commit({"requirements.txt": f"{OLD}\npygments==2.15.0"})
    project.write({"requirements.txt": f"{NEW}\npygments"})
    result = compare(project, "--sealed-agent=cmd:sh run.sh")
    assert result.report["cases"]["walker"] == {"baseline": [True], "candidate": [False]}, result


@pytest.mark.slow
@pytest.mark.parametrize(
    ("then", "now", "reason"),
    [
        ({"requirements.txt": "inflection==0.0.99"}, {"requirements.txt": NEW}, "uv could not install"),
        ({"requirements.txt": NEW}, {"requirements.txt": OLD}, "Install today's dependencies"),
        ({}, {"requirements.txt": NEW}, "does not say which libraries"),
        ({"poetry.lock": "[[package]]\nname = 'a'"}, {"poetry.lock": "[[package]]\nname = 'b'"}, "poetry.lock"),
    ],
)
def test_libraries_that_cannot_be_had_leave_the_run_undecided(project, then, now, reason):
    project.commit(then)
    project.write(now)
    result = compare(project)
    assert (result.code, reason in " ".join(result.report["reasons"])) == (12, True), result
    assert r"\n" not in result.out


@pytest.mark.slow
def test_a_library_that_the_change_adds_is_not_there_for_the_ref(project):
    fallback = "lambda word: 'passersby' if word == 'passerby' else word + 's'"
    agent = f"try:\n    from inflection import pluralize as agent\nexcept ImportError:\n    agent = {fallback}"
    project.commit({"requirements.txt": "", "agent.py": agent})
    project.write({"requirements.txt": NEW})
    assert_loss_is_seen(compare(project))


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_another_languages_lock_counts_once_the_agent_runs_its_scripts(project):
    agent = f"import subprocess\nsubprocess.run(['node', 'tools/server.js'])\n{AGENT}"
    project.commit({"agent.py": agent, "tools/server.js": "// Serves tools.", "tools/yarn.lock": "a@1"})
    project.write({"tools/yarn.lock": "a@2"})
    result = compare(project)
    assert (result.code, "tools/yarn.lock" in result.report["reasons"][0]) == (12, True), result


def test_a_marker_that_cannot_be_evaluated_must_be_the_same_on_both_sides(tmp_path):
    line = "pyobjc; platform_version ~= 'Darwin'"
    (tmp_path / "requirements.txt").write_text(line)
    assert Declarations(tmp_path, ["."]).others == {("requirements.txt", line)}


@pytest.mark.extended
def test_a_pin_outside_the_requirements_releases_nothing(project):
    for file, then, today, code in (
        ("Dockerfile", f"RUN pip install {OLD}", f"RUN pip install {NEW}", 12),
        ("ci.yml", f"run: pip install '{OLD}'", "run: pip install inflection", 12),
        ("deps.txt", OLD, NEW, 12),
        ("agent.py", f"# dependencies = ['{OLD}']\n{AGENT}", f"# dependencies = ['{NEW}']\n{AGENT}", 12),
        ("constraints.txt", OLD, NEW, 10),
    ):
        project.commit({file: then})
        project.write({file: today})
        result = compare(project)
        assert result.code == code, result
        assert (f"The change edits {file}" in result.report["reasons"][0]) == (code == 12)


@pytest.mark.extended
@pytest.mark.parametrize(("edited", "code"), [("kb.py", 12), ("bot.py", 0)])
def test_nor_is_one_through_an_installed_copy_of_the_project(project, tmp_path, edited, code):
    sources = {"shop/__init__.py": "", "shop/kb.py": "def find(word): return word", "shop/bot.py": ""}
    record = "\n".join(f"{path},," for path in sources)
    listed = {"bot-1.dist-info/METADATA": "Name: bot\nVersion: 1", "bot-1.dist-info/RECORD": record}
    installed = tmp_path / "site-packages"
    project.write(sources | listed, installed)
    project.env["PYTHONPATH"] += f"{os.pathsep}{installed}"
    project.write({f"src/{path}": text for path, text in sources.items()} | pyproject())
    agent = "def agent(input, tools):\n    tools.write(word=input + 's')"
    give_world(project, "kb.find(word)", agent, imports="from shop import kb")
    project.write({"requirements.txt": OLD})
    for folder in (installed, project.root / "src"):
        project.write({f"shop/{edited}": f"{sources[f'shop/{edited}']}  # Edited."}, folder)
    result = compare(project)
    assert (result.code, "The world uses shop/kb.py" in result.out) == (code, code == 12), result


def install_today(project, tmp_path, *requirements):
    assert uv("pip", "install", "--python", sys.executable, "--target", tmp_path / "new", *requirements).returncode == 0
    project.env["PYTHONPATH"] = str(tmp_path / "new")


@pytest.mark.extended
def test_what_an_added_library_brings_along_is_not_there_for_the_ref(project, tmp_path):
    agent = """
        from bs4 import BeautifulSoup

        def agent(input):
            page = "<p>passers<ul><li>by</li></ul></p>" if input == "passerby" else f"<p>{input}s</p>"
            return BeautifulSoup(page).p.get_text()
    """
    install_today(project, tmp_path, "beautifulsoup4==4.13.4", "python-docx==1.1.2")
    project.commit({"requirements.txt": "beautifulsoup4==4.13.4", "agent.py": agent})
    project.write({"requirements.txt": "beautifulsoup4==4.13.4\npython-docx==1.1.2"})
    assert_loss_is_seen(compare(project))


@pytest.mark.extended
def test_a_library_that_was_renamed_is_there_under_its_old_name(project, tmp_path):
    agent = "import pinecone\ndef agent(input):\n    return 'passersby' if input == 'passerby' else input + 's'"
    install_today(project, tmp_path, "pinecone==5.4.2")
    project.commit({"requirements.txt": "pinecone-client==5.0.1", "agent.py": agent})
    project.write({"requirements.txt": "pinecone==5.4.2"})
    assert (result := compare(project)).code == 0, result


@pytest.mark.extended
@pytest.mark.parametrize(("imports", "code"), [("import lxml", 0), ("try: import os, lxml\nfinally: pass", 12)])
def test_a_library_that_the_ref_uses_undeclared_is_not_taken_from_it(project, tmp_path, imports, code):
    agent = f"{imports}\ndef agent(input):\n    return 'passersby' if input == 'passerby' else input + 's'"
    install_today(project, tmp_path, "python-docx==1.1.2")
    project.commit({"requirements.txt": "", "agent.py": agent})
    project.write({"requirements.txt": "python-docx==1.1.2"})
    assert (result := compare(project)).code == code, result


@pytest.mark.extended
@pytest.mark.parametrize(
    ("library", "added", "code"),
    [
        ("pyflakes", "flake8==6.0.0", 12),
        ("mccabe", "flake8==6.0.0", 0),
        ("chardet", "requests[use-chardet-on-py3]==2.28.0", 12),
    ],
)
def test_an_added_library_may_hold_back_one_that_the_ref_does_not_pin(project, tmp_path, library, added, code):
    install_today(project, tmp_path, added, NEW)
    project.commit({"requirements.txt": f"{NEW}\n{library}"})
    project.write({"requirements.txt": f"{NEW}\n{library}\n{added}"})
    result = compare(project)
    assert (result.code, f"does not pin {library}" in " ".join(result.out.split())) == (code, code == 12), result


@pytest.mark.extended
def test_a_library_that_moves_to_an_extra_which_is_not_installed_is_there_for_the_ref(project):
    agent = """
        try:
            from inflection import pluralize
        except ImportError:
            pluralize = "{}s".format

        def agent(input):
            return pluralize(input)
    """
    del project.env["PYTHONPATH"]
    extras = "[project]\nname = 'bot'\nversion = '1'\n[project.optional-dependencies]\n"
    project.commit({"pyproject.toml": f"{extras}bot = ['{OLD}']", "agent.py": agent})
    project.write({"pyproject.toml": f"{extras}bot = []\ngrammar = ['{OLD}']"})
    assert_loss_is_seen(compare(project))


@pytest.mark.extended
def test_renaming_an_extra_that_is_not_installed_builds_nothing(project):
    extras = "[project]\nname = 'bot'\nversion = '1'\n[project.optional-dependencies]\n"
    project.commit({"pyproject.toml": f"{extras}doc = ['pyflakes==3.0.0']"})
    project.write({"pyproject.toml": f"{extras}docs = ['pyflakes==3.0.0']"})
    assert (compare(project).code, project.cache.exists()) == (0, False)
