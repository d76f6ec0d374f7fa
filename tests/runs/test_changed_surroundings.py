"""A change that reaches a `git:` baseline too, so that both agents are worse alike, is not released."""

import os
import shutil
import subprocess
import sys
import time

import pytest

from pytest_sealed_eval.agents.git.outside import data_outside, without_packaged
from support.loopback import LoopbackServer, QuietHandler
from support.project import REPOSITORY
from support.repository import GitProject

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="needs git")

LONG = pytest.mark.extended
WORKFLOW = ".github/workflows/evals.yml"
NOTHING = "pass"
SETTING = 'os.environ["MODEL"]'
OWN_FILE = '(os.environ["MODEL"], open("bot.json").read())'
OUTSIDE = '(Path.home() / "index.dat").read_text()'
DRAFT = 'd = Path(tempfile.mkdtemp()); (d / "part").touch(); (d / "part").rename(d / "all").read_text()'
SERVICE = 'socket.create_connection(("127.0.0.1", int(os.environ["PORT"]))).close()'
PROGRAM = 'os.system("true")'
GATE_JOB = "run: python ci/env.py >> $GITHUB_ENV\nrun: pytest --sealed suite"
SHARED_FILE = f'open("bot.json").read(); {SERVICE}'
SHARED_FOLDER = f'open("kb/a.md").read(); {SERVICE}'
SETS_VARIABLE = "import os; os.environ['DEPTH'] = str(2 * %d)"
LOADS_SETTINGS = {"conftest.py": "pytest_plugins = ['settings']"}
SETS_FROM_HELPER = "import os, k; os.environ['DEPTH'] = k.K"
READS_RULES = "import os, texts; os.environ['RULES'] = texts.RULES.upper()"
SPELLS_VALUE = "import os; os.environ['STAGE'] = 'test'; open('rules/a.md').close()"
IN_NEW_PROCESS = {"PYTHON_NEW_PROCESS": "1"}
"""In a fork, all of the test's variables look as if pytest had set them."""
REWORDED = {"helper.py": "PIECES = 2"}


def gate_after(step):
    return {WORKFLOW: f"run: {step}\nrun: pytest --sealed suite"}


def agent(using):
    return f"""
        import os, socket, tempfile
        from pathlib import Path

        import helper

        def agent(input):
            {using}
            return str(2 * input) if input > 1 or "ALL" in os.environ else ""
    """


@pytest.fixture
def compare(tmp_path):
    """Runs a pull request as CI checks it out. Both agents fail one case."""
    (tmp_path / "project").mkdir()
    project = GitProject(tmp_path / "project")

    def run(using, before, change, **env):
        project.suite(agent=agent(using), gate={"floors": {"all": 0.5}, "trials": 1})
        project.commit({"helper.py": "PIECES = 1", "bot.json": {"model": "large"}} | before)
        project.git("switch", "--create", "change")
        project.commit(change)
        project.git("rm", "--cached", "--ignore-unmatch", "kb/unadded.txt", "unadded.md")
        (tmp_path / "index.dat").write_text("shared")
        os.utime(tmp_path / "index.dat", (time.time() + 60,) * 2)
        with LoopbackServer(QuietHandler) as service:
            env |= {
                "HOME": tmp_path,
                "TMPDIR": tmp_path,
                "MODEL": "small",
                "SHORT": "1",
                "SYSTEM_PROMPT": "You answer questions about our shop.\nBe kind.",
                "PORT": str(service.server_port),
            }
            return project.pytest("suite", "--sealed-baseline=git:main", env=env)

    return run


def row(using, before, change, named=None, marks=LONG):
    return pytest.param(using, before, change, named or next(iter(change)), marks=marks, id=next(iter(change)))


@pytest.mark.parametrize(
    ("using", "before", "change", "named"),
    [
        row(NOTHING, {"Dockerfile": "FROM python:3.12"}, {"Dockerfile": "FROM python:3.12-alpine"}, marks=()),
        row(NOTHING, {WORKFLOW: "env: {MODEL: large}"}, {WORKFLOW: "env: {}"}),
        row(NOTHING, {}, {".python-version": "3.14"}),
        row(NOTHING, {}, {"pyproject.toml": "[tool.pytest_env]\nMODEL = 'small'"}),
        row(NOTHING, {}, {"tests/conftest.py": "import os"}),
        row(NOTHING, {"ci.sh": "python ci/choose.py"}, {"ci/choose.py": "print(1 + 1)"}),
        row(NOTHING, {"ci.sh": "python -m ci.choose"}, {"ci/choose.py": "print(1 + 1)"}),
        row(NOTHING, {"helper.py": "# dependencies = ['a==1']"}, {"helper.py": "# dependencies = ['a==2']"}),
        row(NOTHING, gate_after("python sync.py") | {"sync.py": "Path('kb').glob('*')"}, {"kb/eu/a.md": "New."}),
        row(NOTHING, gate_after('upload --from "$HOME/kb" --to store'), {"kb/b.md": "New."}),
        row(NOTHING, gate_after("store sync kb/**/*.md"), {"kb/c.md": "New."}),
        row(NOTHING, gate_after("aws s3 cp --recursive \\\n  kb/ s3://bucket"), {"kb/d.md": "New."}),
        row(NOTHING, {"tasks.py": "run('pytest --sealed', env={'A': '1'})"}, {"tasks.py": "run('pytest --sealed')"}),
        row(SETTING, {}, {"app/models.py": "CHOSEN = 'small'"}, "$MODEL"),
        row(OWN_FILE, {}, {"bot.json": {"model": "small"}}, "$MODEL"),
        row(OUTSIDE, {}, {"kb/faq.md": "New."}, "Both agents share index.dat", marks=()),
        row(OUTSIDE, {}, REWORDED, "Both agents share index.dat"),
        row(OUTSIDE, {"kb/old.txt": "Old."}, {"kb/unadded.txt": "New."}),
        row(OUTSIDE, {"faq.md": "Old."}, {"unadded.md": "New."}),
        row(SERVICE, {}, {"tools/server.py": "LIMIT = 1"}, marks=()),
        row(SERVICE, {}, {"kb/faq.md": "New."}),
        row(SERVICE, {"ingest.py": "import helper"}, REWORDED),
        row(SERVICE, {}, {"server/yarn.lock": "embedder@2"}),
        row(PROGRAM, {}, {"kb/faq.md": "New."}),
        row(SERVICE, {}, {"tests/fixtures/seed.sql": "delete from faq"}),
        row(SERVICE, {}, {"kb/licenses.md": "New."}),
        row(NOTHING, {}, {"security.yaml": "filter: off"}),
        row(SHARED_FILE, {}, {"bot.json": {"limit": 1}}),
        row(SHARED_FILE, {"server.py": "open('bot.json')"}, {"bot.json": {"limit": 1}}),
        row(SHARED_FOLDER, {"kb/a.md": "Old.", "ingest.py": "glob('kb/*.md')"}, {"kb/a.md": "New."}),
        row(SHARED_FOLDER, {"kb/a.md": "Old.", "compose.yml": "volumes: [./kb:/data]"}, {"kb/a.md": "New."}),
        row(SERVICE, {"server/main.py": "import ab_test"}, {"server/ab_test.py": "SHARE = 1"}),
        row(NOTHING, {WORKFLOW: GATE_JOB, "ci/env.py": "open('conf/limits.csv')"}, {"conf/limits.csv": "2"}),
        row(NOTHING, gate_after("node e.js") | {"e.js": "require('./app/limits')"}, {"app/limits.js": "2"}),
        row(NOTHING, gate_after("sh e.sh") | {"e.sh": "python e.py", "e.py": "import limits"}, {"limits.py": "2"}),
        row(NOTHING, gate_after("make e") | {"Makefile": "e: ; python e.py", "e.py": "import a"}, {"a.py": "2"}),
        row(NOTHING, {}, {"flake.lock": "2"}),
        row(NOTHING, {}, {"ci/pyproject.toml": "[project]\ndependencies = ['a==2']"}),
        row(NOTHING, {}, {"pyproject.toml": "[tool.uv]\nexclude-newer = '2020-01-01'"}),
        row('open("tox.ini").read()', {"tox.ini": "setenv = A=1"}, {"tox.ini": ""}),
        row(NOTHING, {WORKFLOW: GATE_JOB, "ci/env.py": "from app import limits"}, {"app/limits.py": "N = 2 * 3"}),
        row(NOTHING, {WORKFLOW: GATE_JOB, ".gitattributes": "*.yml sealed-unrelated"}, {WORKFLOW: f"{GATE_JOB} -q"}),
        row(SETTING, {".gitattributes": "Dockerfile sealed-unrelated"}, {"Dockerfile": "ENV MODEL=small"}, "$MODEL"),
        row('os.environ["SHORT"]; open("app.env").read()', {"app.env": "SHORT=5"}, {"app.env": "SHORT=1"}, "$SHORT"),
        row(
            'os.environ["DEPTH"]',
            LOADS_SETTINGS | {"settings.py": SETS_VARIABLE % 1},
            {"settings.py": SETS_VARIABLE % 2},
            "as set in pytest's own process",
        ),
        row(
            'os.environ["MODEL"]; open("app.env").read()',
            {"app.env": "MODEL=large\n# MODEL=small"},
            {"app.env": "# MODEL=large\nMODEL=small"},
            "$MODEL",
        ),
        row(
            'os.environ["SYSTEM_PROMPT"]',
            {"prompts/rules.md": "Be kind. Never guess."},
            {"prompts/rules.md": "Be kind."},
        ),
        row(
            'os.environ["SYSTEM_PROMPT"]',
            {"prompts/shop.md": "You answer questions about {{ shop }}.\nBe $TONE.\nNever guess."},
            {"prompts/shop.md": "{# " + "A remark.\n" * 9 + "#}You answer questions about {{ shop }}.\nBe $TONE."},
        ),
        row(
            'os.environ["DEPTH"]; open("k.json").read()',
            LOADS_SETTINGS | {"settings.py": SETS_FROM_HELPER, "k.py": "K = open('k.json').read()[1]", "k.json": "[8]"},
            {"k.json": "[2]"},
            "as set in pytest's own process",
        ),
        row(
            'os.environ["RULES"]',
            LOADS_SETTINGS
            | {
                "settings.py": READS_RULES,
                "texts.py": "RULES = open('rules/a.md').read()",
                "rules/a.md": "Be kind. Never guess.",
            },
            {"rules/a.md": "Be kind."},
            "as set in pytest's own process",
        ),
    ],
)
def test_what_may_reach_both_agents_is_named_and_not_released(compare, using, before, change, named):
    result = compare(using, before, change)
    assert result.code == 12, result
    assert named in result.report["reasons"][0]
    assert "--sealed-record" in result.report["reasons"][-1]
    assert "compared with itself" not in result.out


IDLE = {"README.md": "New.", "tests/test_bot.py": "pass", "LICENSE": "MIT", ".gitignore": "report.json\n__pycache__"}
IDLE |= {".github/SUPPORT.md": "New."}
APPLICATION = {"app/billing.py": "RATE = 1", "web/page.tsx": "2", "web/yarn.lock": "a@2", "docs/guide.md": "New."}
APPLICATION |= {"tests/snapshots/page.json": "2", "tests/mocks.py": "pass"}
VERSION = {"pyproject.toml": "[project]\nname = 'bot'\nversion = '2'\n[tool.ruff]\nline-length = 9"}
NO_UPLOAD = "uv sync --project docs\nrun: ruff check docs\npaths-ignore: [docs/**]\n- name: Upload no docs"
MARKED = {".gitattributes": "deploy/** sealed-unrelated"}


@pytest.mark.parametrize(
    ("using", "before", "change", "env"),
    [
        (SETTING, {WORKFLOW: "on: push\nrun: ruff check app"}, IDLE | APPLICATION | VERSION | REWORDED, {}),
        pytest.param(NOTHING, gate_after(NO_UPLOAD), APPLICATION | {"plot.py": "# pytest --sealed"}, {}, marks=LONG),
        pytest.param(DRAFT, {}, APPLICATION, {}, marks=LONG),
        pytest.param(OUTSIDE, {}, IDLE, {}, marks=LONG),
        pytest.param(SERVICE, {}, IDLE | REWORDED, {}, marks=LONG),
        pytest.param(SERVICE, MARKED, {"deploy/cluster.yaml": "replicas: 2"}, {}, marks=LONG),
        pytest.param(SERVICE, {}, {"Dockerfile": "FROM alpine"}, {"ALL": "1"}, marks=LONG),
        pytest.param(
            'os.environ["STAGE"]',
            LOADS_SETTINGS | {"settings.py": SPELLS_VALUE, "rules/a.md": "1"},
            {"rules/a.md": "2"},
            IN_NEW_PROCESS,
            marks=LONG,
        ),
    ],
    ids=[
        "application",
        "no-upload",
        "own-temporary-file",
        "readme",
        "own-code",
        "marked",
        "passes-all",
        "fixed-variable",
    ],
)
def test_what_cannot_hide_a_loss_is_released(compare, using, before, change, env):
    result = compare(using, before, change, **env)
    assert result.code == 0, result


@LONG
def test_a_service_that_was_started_by_hand_is_suspected_of_reading_what_its_command_names(tmp_path):
    project = GitProject(tmp_path)
    project.suite(agent=agent(SHARED_FILE), gate={"floors": {"all": 0.5}, "trials": 1})
    project.commit({"helper.py": "", "bot.json": {"limit": 2}})
    project.write({"bot.json": {"limit": 1}})
    source = "import socket; s = socket.create_server(('127.0.0.1', 0)); print(s.getsockname()[1]); open(0).read()"
    command = [sys.executable, "-uc", source, "--config=bot.json"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as service:
        result = project.pytest("suite", "--sealed-baseline=git:main", env={"PORT": service.stdout.readline().strip()})
    assert (result.code, "The change edits bot.json" in result.out) == (12, True), result


@LONG
@pytest.mark.parametrize(("folder", "code"), [("project", 12), (".", 0)])
def test_a_model_server_may_read_the_agents_data_if_it_runs_in_the_repository(tmp_path, folder, code):
    (tmp_path / "project").mkdir()
    project = GitProject(tmp_path / "project")
    body = "{'model': 'm', 'messages': [{'role': 'user', 'content': open('bot.json').read()}]}"
    call = f"__import__('httpx2').post(os.environ['URL'] + '/chat/completions', json={body}, verify=False)"
    project.suite(agent=agent(call), gate={"floors": {"all": 0.5}, "trials": 1})
    project.commit({"helper.py": "", "bot.json": {"limit": 2}})
    project.write({"bot.json": {"limit": 1}})
    source = "from support.model_server import *\nwith serving_models(str) as s: print(s.url); open(0).read()"
    options = {"cwd": tmp_path / folder, "env": os.environ | {"PYTHONPATH": str(REPOSITORY / "tests")}, "text": True}
    with subprocess.Popen(
        [sys.executable, "-uc", source], stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options
    ) as server:
        result = project.pytest("suite", "--sealed-baseline=git:main", env={"URL": server.stdout.readline().strip()})
    assert result.code == code, result
    assert ("bot.json, which may decide the model server" in result.out) == bool(code)


@LONG
def test_data_under_usr_local_may_be_built_from_the_change(monkeypatch):
    monkeypatch.setattr(os.path, "isfile", lambda path: True)
    files = ["/usr/local/share/bot/index", "/usr/local/lib/libz.so", "/usr/local/share/fonts/a.ttf"]
    assert list(data_outside(files, [])) == files[:1]


@LONG
@pytest.mark.parametrize("folder", ["/etc/opt", "/usr/share/misc"])
@pytest.mark.parametrize("flags", [(), (f"--sealed-agent=cmd:{sys.executable} bot.py",)], ids=["function", "command"])
def test_data_that_a_job_puts_in_a_system_folder_may_be_built_from_the_change(tmp_path, folder, flags):
    in_own_folder = ["unshare", "-rm", "sh", "-c", f'mount -nt tmpfs none {folder} && eval "$0" && exec "$@"']
    if not shutil.which("unshare") or subprocess.run([*in_own_folder, "true", "true"], check=False).returncode:
        pytest.skip("needs a mount namespace")
    project = GitProject(tmp_path)
    project.suite(agent=agent(f'open("{folder}/index").read()'), gate={"floors": {"all": 0.5}, "trials": 1})
    command = "import json, sys, agent\nprint(agent.agent(json.load(sys.stdin)['input']))"
    project.commit({"helper.py": "", "bot.py": command, "kb/faq.md": "Old."})
    project.write({"kb/faq.md": "New."})
    gate = [sys.executable, "-m", "pytest", "--sealed", "suite", "--sealed-baseline=git:main", *flags]
    for step, code in ((f"cp kb/faq.md {folder}/index", 12), (f"touch -t 201001010000 {folder}/index", 0)):
        job = subprocess.run(
            [*in_own_folder, step, *gate], cwd=project.root, env=project.env, capture_output=True, check=False
        )
        assert (job.returncode, b"Both agents share index" in job.stdout) == (code, bool(code)), job


@LONG
@pytest.mark.skipif(not shutil.which("dpkg-query"), reason="needs Debian's packages")
def test_the_files_of_the_system_itself_are_not_built_from_the_change():
    files = data_outside(["/etc/hosts", "/etc/passwd", "/etc/os-release", "/usr/share/common-licenses/GPL-3"], [])
    assert without_packaged([*files, "/usr/share/bot/index"]) == ["/usr/share/bot/index"]


@LONG
def test_a_command_that_may_call_a_model_is_told_how_to_say_so(tmp_path):
    script = f"import json, os, socket, sys\n{SERVICE}\nprint(max(4, 2 * json.load(sys.stdin)['input']))"
    project = GitProject(tmp_path)
    project.suite(gate={"floors": {"all": 0.5}, "trials": 1})
    project.commit({"bot.py": script})
    project.write({"bot.py": f"{script}  # Reworded."})
    flags = (f"--sealed-agent=cmd:{sys.executable} bot.py", "--sealed-baseline=git:main")
    with LoopbackServer(QuietHandler) as service:
        result = project.pytest("suite", *flags, env={"PORT": str(service.server_port)})
    assert result.code == 12, result
    assert "`models` in an agent file" in result.report["reasons"][0]
