"""What ran as the candidate must be today's code."""

import os
import py_compile
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

from support.project import doubles
from support.tracing import needs_tracing

GOOD = "def agent(input):\n    return str(2 * input) if input > 0 else 'x'\n"
WORSE = GOOD.replace("> 0", "> 3")
SERVER = """
    import json
    from http.server import BaseHTTPRequestHandler, HTTPServer
    from agent import agent

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            self.send_response(200 if self.headers["cache-control"] == "no-cache" else 400)
            self.end_headers()
            self.wfile.write(json.dumps({"answer": agent(request["input"])}).encode())

    server = HTTPServer(("127.0.0.1", 0), Handler)
    print(server.server_port, flush=True)
    server.serve_forever()
"""


@contextmanager
def serving(folder, script="server.py", python=sys.executable, **env):
    command, pipes = [python, "-B", script], {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=folder, env=os.environ | env, **pipes) as process:
        try:
            yield f"http://127.0.0.1:{int(process.stdout.readline())}/"
        finally:
            process.kill()


def test_an_edit_that_keeps_a_modules_size_and_time_is_run(project):
    project.suite(doubles(10), agent="from helper import agent")
    helper = project.root / "helper.py"
    for source in (GOOD, WORSE):
        helper.write_text(source)
        os.utime(helper, (1e9, 1e9))
        if source is GOOD:
            py_compile.compile(helper)
    assert project.pytest().code == 10


@pytest.mark.parametrize("place", ["site-packages", pytest.param("other/src", marks=pytest.mark.extended)])
def test_an_older_copy_of_the_project_releases_nothing(project, tmp_path_factory, place):
    project.suite(doubles(10), agent="from shop.bot import agent")
    project.write({"src/shop/__init__.py": "", "src/shop/bot.py": GOOD})
    copy = shutil.copytree(project.root / "src", tmp_path_factory.mktemp("elsewhere") / place)
    assert project.pytest(env={"PYTHONPATH": copy}).code == 0

    project.write({"src/shop/bot.py": WORSE})
    stale = project.pytest(env={"PYTHONPATH": copy})
    assert stale.code == 12
    assert "lacks today's src/shop/bot.py" in stale.out
    assert project.pytest("--sealed-agent=run:last").code == 12


@pytest.mark.extended
def test_nor_does_a_copy_that_has_kept_a_deleted_file(project, tmp_path_factory):
    project.suite(doubles(10), agent="from shop.bot import agent")
    project.git("init")
    project.write({"src/shop/_version.py": "NUMBER = 1"})
    project.commit({"src/shop/__init__.py": "", "src/shop/bot.py": GOOD, "src/shop/rules.txt": "Be kind."})
    copy = shutil.copytree(project.root / "src", tmp_path_factory.mktemp("elsewhere") / "site-packages")
    (copy / "shop/generated.py").touch()
    (project.root / "src/shop/_version.py").unlink()  # From now on the build writes it.
    assert project.pytest(env={"PYTHONPATH": copy}).code == 0
    (project.root / "src/shop/rules.txt").unlink()
    assert project.pytest(env={"PYTHONPATH": copy}).code == 12


@pytest.mark.extended
def test_a_server_of_tools_that_started_before_its_edit_releases_nothing(project):
    caller = """
        import json, os, urllib.request as http

        def agent(input):
            body = json.dumps({"input": input}).encode()
            request = http.Request(os.environ["TOOLS"], body, {"cache-control": "no-cache"})
            return json.load(http.urlopen(request))["answer"]
    """
    project.suite(doubles(4), agent=caller)
    project.git("init", "--initial-branch=main")
    project.commit({"tools.py": GOOD, "server.py": SERVER.replace("from agent", "from tools")})
    with serving(project.root) as url:
        project.write({"tools.py": WORSE})
        os.utime(project.root / "tools.py", (0, time.time() + 60))
        result = project.pytest("--sealed-baseline=git:main", env={"TOOLS": url, "no_proxy": "127.0.0.1"})
    assert (result.code, "started before the edit to tools.py" in " ".join(result.out.split())) == (12, True), result
    assert project.pytest("--sealed-resume=last", env={"TOOLS": url, "no_proxy": "127.0.0.1"}).code == 4


@pytest.mark.extended
def test_a_published_library_that_is_named_like_a_folder_is_no_copy(project, tmp_path_factory):
    project.suite(doubles(10), agent="from shop import agent")
    project.write({"lib/shop/__init__.py": WORSE, "pyproject.toml": "[project]\nname = 'bot'"})
    libraries = tmp_path_factory.mktemp("elsewhere") / "site-packages"
    listed = {"shop-1.dist-info/METADATA": "Name: shop\nVersion: 1", "shop-1.dist-info/RECORD": "shop/__init__.py,,"}
    project.write({"shop/__init__.py": GOOD, **listed}, libraries)
    assert project.pytest(env={"PYTHONPATH": libraries}).code == 0
    project.write({"pyproject.toml": "[project]\nname = 'shop'"})
    assert project.pytest(env={"PYTHONPATH": libraries}).code == 12


@pytest.mark.extended
def test_a_service_must_run_todays_code_at_an_address_of_its_own(project, tmp_path_factory):
    project.suite(doubles(10), agent=GOOD, gate={"floors": {"all": 0.5}, "trials": 1})
    project.write({"server.py": SERVER, "new.yaml": {"url": "${NEW_URL}"}})
    checkout = shutil.copytree(project.root, tmp_path_factory.mktemp("elsewhere") / "old")

    def compare(candidate, baseline):
        return project.pytest("--sealed-agent=new.yaml", f"--sealed-baseline={baseline}", env={"NEW_URL": candidate})

    with serving(project.root) as first, serving(checkout) as old:
        assert compare(first, old).code == 0
        same = compare(first, first.replace("127.0.0.1", "localhost"))
        assert "compared with itself" in same.report["reasons"][1]

        time.sleep(2.5)  # An edit counts as later than a process's start only after two seconds.
        project.write({"agent.py": WORSE})
        for stale in (compare(first, old), compare(old, first)):
            assert stale.code == 12
            assert "may lack today's agent.py" in stale.out
        with serving(project.root) as restarted:
            assert compare(restarted, old).code == 10
            assert compare(restarted, first).code == 10
            with serving(project.root) as twin:
                alike = compare(restarted, twin)
    assert alike.code == 12
    assert "both today's code" in alike.out


@pytest.mark.extended
@needs_tracing
def test_an_agent_that_runs_in_the_wrong_folder_and_does_without_its_prompt_is_not_released(project):
    script = """
        import json, sys

        try:
            factor = int(open("prompt.txt").read())
        except OSError:
            factor = 2
        print(factor * json.load(sys.stdin)["input"])
    """
    folder = project.suite(seal=False)
    settings = (folder / "sealed.yaml").read_text()
    (folder / "sealed.yaml").write_text(settings.replace("../agent.py:agent", f"cmd:{sys.executable} ../bot.py"))
    project.write({"bot.py": script})
    project.seal()
    assert project.pytest().code == 0
    project.write({"prompt.txt": "3"})
    result = project.pytest()
    assert (result.code, "ran without prompt.txt" in result.out) == (12, True), result
    assert project.pytest(f"--sealed-agent=cmd:{sys.executable} bot.py").code == 10


@pytest.mark.extended
def test_an_agent_may_search_upwards_for_its_project_from_any_folder(project):
    project.write({"marker.txt": "", "inner/notes.md": ""})
    search = "import os\nfound = os.path.exists('marker.txt')"
    for more, code in (("", 12), (" or os.path.exists('../marker.txt')", 0)):
        project.suite(agent=f"{GOOD}\n{search}{more}\n", seal=bool(code))
        inside = "import os, sys, pytest; os.chdir('inner'); sys.exit(pytest.main(['--sealed', '../suite']))"
        result = project.python("-c", inside)
        assert result.code == code, result


@pytest.mark.extended
@pytest.mark.parametrize(
    ("runs_in", "package_of", "code", "words"),
    [("old", "old", 10, ""), ("old", "today", 12, "may import shop"), ("today", "today", 12, "in today's folder")],
)
@pytest.mark.parametrize("top", ["src", "."])
def test_an_older_service_must_have_its_own_files(project, tmp_path_factory, top, runs_in, package_of, code, words):
    project.suite(doubles(10), gate={"trials": 1})
    project.write({"bin/server.py": SERVER.replace("from agent", "from shop"), f"{top}/shop/__init__.py": GOOD})
    old = shutil.copytree(project.root, tmp_path_factory.mktemp("elsewhere") / "old")
    project.write({f"{top}/shop/__init__.py": WORSE})
    folders = {"old": old, "today": project.root}
    with (
        serving(project.root, "bin/server.py", PYTHONPATH=top) as candidate,
        serving(folders[runs_in], old / "bin/server.py", PYTHONPATH=str(folders[package_of] / top)) as baseline,
    ):
        result = project.pytest(f"--sealed-agent={candidate}", f"--sealed-baseline={baseline}", env={"no_proxy": "*"})
    assert (result.code, words in " ".join(result.out.split())) == (code, True), result


@pytest.mark.extended
def test_an_older_service_whose_python_is_gone_is_not_trusted(project, tmp_path_factory):
    project.suite(doubles(10), gate={"trials": 1})
    project.write({"server.py": SERVER.replace("from agent", "from shop"), "shop/__init__.py": WORSE})
    old = shutil.copytree(project.root, tmp_path_factory.mktemp("elsewhere") / "old")
    (python := old.parent / "python").symlink_to(sys.executable)
    with serving(project.root) as candidate, serving(old, python=python) as baseline:
        python.unlink()
        result = project.pytest(f"--sealed-agent={candidate}", f"--sealed-baseline={baseline}", env={"no_proxy": "*"})
    assert (result.code, "may import shop" in " ".join(result.out.split())) == (12, True), result
