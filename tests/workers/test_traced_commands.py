"""A command's files and services are seen as a Python agent's are, and being traced does it no harm."""

import json
import os
import shutil
import signal
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import pytest

from support.loopback import LoopbackServer, QuietHandler
from support.mechanisms import pytest_under
from support.model_server import serving_models
from support.project import CASES, Project, is_running, wait_until
from support.repository import GitProject
from support.tracing import needs_tracing

pytestmark = needs_tracing
LONG = pytest.mark.extended
NODE = pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
PYTHON = f"cmd:{sys.executable} bot.py"
READ_INPUT = "input=$(sed 's/[^0-9]*//; s/[^0-9].*//')\n"
ANSWER = "echo $((2 * input))\n"


def stored(project, result, arm="candidate"):
    header = project.root / ".sealed/runs" / result.report["run"] / "run.json"
    return json.loads(header.read_text())["agents"][arm]


@pytest.fixture
def open_project():
    """It can be given to an ordinary user, who could not enter pytest's temporary folders."""
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder, "project").resolve())
        project.env |= {"HOME": folder, "PYTHONDONTWRITEBYTECODE": "1"}
        yield project


class Answering(QuietHandler):
    def do_GET(self):
        self.reply({})


@pytest.mark.parametrize(
    ("mechanism", "user"),
    [
        ("namespace", "anybody"),
        pytest.param("landlock", "anybody", marks=LONG),
        pytest.param("namespace", "ordinary", marks=LONG),
        pytest.param("landlock", "ordinary", marks=LONG),
    ],
)
def test_what_a_shell_and_its_descendants_open_is_seen_and_nothing_else(open_project, mechanism, user):
    project = open_project
    project.suite()
    script = 'name=prompt; (cd parts && sh -c "cat $name.$KIND") >&2  # Not unused.txt.\n'
    project.write({"bot.sh": READ_INPUT + script + ANSWER, "parts/prompt.md": "Hello", "unused.txt": ""})
    result = pytest_under(mechanism, project, "--sealed-agent=cmd:sh bot.sh", user=user, env={"KIND": "md"})
    assert result.code == 0, result
    agent = stored(project, result)
    assert set(agent["files"]) == {"bot.sh", "parts/prompt.md"}
    assert not agent.get("unseen")


@LONG
def test_an_unconfined_command_keeps_its_privileges_and_is_judged_by_its_text(open_project):
    if "NoNewPrivs:\t1" in Path("/proc/self/status").read_text():
        pytest.skip("this process has already given them up")
    project = open_project
    project.suite(confine=False)
    script = "grep -q 'NoNewPrivs:.0' /proc/self/status || input=0; cat memory.txt >&2; echo more >> memory.txt\n"
    project.write({"bot.sh": READ_INPUT + script + ANSWER, "memory.txt": ""})
    result = pytest_under("namespace", project, "--sealed-agent=cmd:sh bot.sh", user="ordinary")
    assert result.code == 0, result
    assert stored(project, result)["unseen"] == ["sh"]
    project.write({"memory.txt": "edited"})
    assert "since: memory.txt" in project.pytest("--sealed-resume=last").out


WORLD = """
    from pytest_sealed_eval import tool

    class World:
        def state(self):
            return {}

        @tool
        def look(self):
            return 2
"""
IN_NODE = """
    const fs = require("fs"), { input, tools_url } = JSON.parse(fs.readFileSync(0, "utf8"));
    const post = (url, body) => fetch(url, { method: "POST", body: JSON.stringify(body) }).then((it) => it.json());
    (async () => {
      require("./helper");
      await fs.promises.readFile(process.env.INDEX);
      await fetch(process.env.SEARCH);
      await post(`${process.env.MODEL}/chat/completions`, { model: "m", messages: [{ role: "user", content: "Hi" }] });
      console.log(String(input * (await post(`${tools_url}/look`, {})).result));
    })();
"""
IN_PYTHON = """
    import json, os, sys, urllib.request, helper, yaml

    def post(url, body):
        return json.load(urllib.request.urlopen(url, json.dumps(body).encode()))

    request = json.load(sys.stdin)
    open(os.environ["INDEX"]).read()
    urllib.request.urlopen(os.environ["SEARCH"])
    post(os.environ["MODEL"] + "/chat/completions", {"model": "m", "messages": [{"role": "user", "content": "Hi"}]})
    print(request["input"] * post(request["tools_url"] + "/look", {})["result"])
"""


@LONG
@pytest.mark.parametrize(
    ("program", "kind", "source"), [pytest.param("node", "js", IN_NODE, marks=NODE), (sys.executable, "py", IN_PYTHON)]
)
def test_a_commands_own_services_and_outside_files_are_stored(tmp_path, program, kind, source):
    (tmp_path / "project").mkdir()
    repository = GitProject(tmp_path / "project")
    cases = [*CASES, {"id": "failed", "input": 5, "expected": "ten"}]  # No doubt can matter to a flawless candidate.
    settings = {"world": "world.py:World", "grade_answer": True, "gate": {"floors": {"all": 0.5}, "trials": 1}}
    repository.suite(cases, files={"world.py": WORLD}, agent="", **settings)
    with serving_models(lambda _: "Hi") as model, LoopbackServer(Answering).running() as search:
        repository.env |= {"INDEX": str(tmp_path / "index.dat"), "SEARCH": search.root, "no_proxy": "127.0.0.1"}
        options = {"command": [program, f"bot.{kind}"], "models": {"MODEL": model.url}}
        repository.commit({f"bot.{kind}": source, f"helper.{kind}": "", "bot.yaml": options, "../index.dat": "built"})
        repository.commit({"kb/faq.md": "Changed"})
        os.utime(tmp_path / "index.dat", (time.time() + 60,) * 2)
        result = repository.pytest("suite", "--sealed-agent=bot.yaml", "--sealed-baseline=git:HEAD~")
    assert result.code == 12, result
    assert "index.dat" in result.out
    files = {path for path in stored(repository, result)["files"] if "python" not in path}
    assert files == {"bot.yaml", f"bot.{kind}", f"helper.{kind}"}
    for arm in ("candidate", "baseline"):
        agent = stored(repository, result, arm)
        not_of_system = [file for file in agent["outside"] if not file.startswith(("/etc/", "/usr/"))]
        assert not_of_system == [str(tmp_path / "index.dat")]
        assert agent["services"] == [f"127.0.0.1:{search.server_port}"]
        assert agent["local_models"] == [f"127.0.0.1:{model.server_port}"]
        assert not agent.get("unseen")


@LONG
def test_a_command_at_a_ref_must_not_read_todays_file(tmp_path):
    (tmp_path / "project").mkdir()
    (tmp_path / "link").symlink_to("project")
    repository = GitProject(tmp_path / "project")
    repository.suite(gate={"floors": {"all": 0.5}, "trials": 1})
    script = "[ $input -le $(cat $HOME/link/limit.txt) ] || input=0\n"
    repository.commit({"bot.sh": READ_INPUT + script + ANSWER, "limit.txt": "4"})
    repository.write({"limit.txt": "3"})
    result = repository.pytest("--sealed-agent=cmd:sh bot.sh", "--sealed-baseline=git:main", env={"HOME": tmp_path})
    assert result.code == 11, result
    assert "limit.txt was read from the working tree, and differs at that ref" in result.out


CACHE_IN_NODE = """
    const fs = require("fs"), { input } = JSON.parse(fs.readFileSync(0, "utf8")), file = process.env.CACHE;
    const cache = fs.existsSync(file) ? JSON.parse(fs.readFileSync(file)) : {};
    console.log((cache[input] ??= `twice that is ${2 * input}`));
    fs.writeFileSync(`${file}.new`, JSON.stringify(cache));
    fs.renameSync(`${file}.new`, file);
"""
CACHE_IN_SQLITE = """
    import json, os, sqlite3, sys
    input = json.load(sys.stdin)["input"]
    cache = sqlite3.connect(os.environ["CACHE"], isolation_level=None)
    cache.execute("create table if not exists replies (input primary key, reply)")
    cache.execute("insert or ignore into replies values (?, ?)", [input, f"twice that is {2 * input}"])
    print(cache.execute("select reply from replies where input = ?", [input]).fetchone()[0])
"""
CACHE_IN_SHELL = (
    READ_INPUT + '[ -f $CACHE$input ] || echo "twice that is $((2 * input))" > $CACHE$input; cat $CACHE$input'
)
ONLY_A_LOG = READ_INPUT + 'echo "twice that is $((2 * input))" > $CACHE; cat $CACHE | tee -a $CACHE.log'


@pytest.mark.parametrize(
    ("command", "source", "code"),
    [
        ("sh bot.sh", CACHE_IN_SHELL, 12),
        ("sh bot.sh", ONLY_A_LOG, 0),
        pytest.param("node bot.js", CACHE_IN_NODE, 12, marks=[NODE, LONG]),
        pytest.param(f"{sys.executable} bot.py", CACHE_IN_SQLITE, 12, marks=LONG),
    ],
)
def test_a_command_that_answers_from_a_cache_releases_nothing(project, tmp_path_factory, command, source, code):
    project.suite([{"id": f"c{n}", "input": n, "expected": f"twice that is {2 * n}"} for n in range(1, 5)])
    project.write({command.split()[-1]: source})
    project.env["CACHE"] = str(tmp_path_factory.mktemp("home") / "replies")
    result = project.pytest(
        f"--sealed-agent=cmd:{command}", f"--sealed-baseline=cmd:{command}", "--sealed-concurrency=1"
    )
    assert result.code == code, result
    assert ("seems to answer from a cache in" in result.out) == bool(code)


@LONG
def test_under_landlock_a_command_that_does_without_a_denied_file_is_no_baseline(project):
    project.suite(gate={"floors": {"all": 0.5}, "trials": 1})
    old = READ_INPUT + "[ $input -lt 4 ] || { echo 1 > $INDEX; cat $INDEX >&2; } || input=0\n" + ANSWER
    project.write({"old.sh": old, "new.sh": READ_INPUT + "[ $input -lt 4 ] || input=0\n" + ANSWER})
    agents = ("--sealed-agent=cmd:sh new.sh", "--sealed-baseline=cmd:sh old.sh")
    result = pytest_under("landlock", project, *agents, env={"INDEX": "words"})
    assert result.code == 12, result
    assert "The baseline uses words, which it was denied" in result.out


@LONG
def test_resuming_notices_an_edit_to_a_database_that_a_command_writes(project):
    source = """
        import json, sqlite3, sys
        input = json.load(sys.stdin)["input"]
        with sqlite3.connect("data/bot.db", timeout=30) as database:
            database.execute("insert into calls values (?)", [input])
            print(input * database.execute("select factor from settings").fetchone()[0])
    """

    def edit(script):
        with closing(sqlite3.connect(project.root / "data/bot.db")) as database:
            database.executescript(script)

    project.suite()
    project.write({"bot.py": source, "data/bot.db": ""})
    edit("create table calls (input); create table settings as select 2 as factor")
    project.pytest(f"--sealed-agent={PYTHON}", "--sealed-budget=3")
    assert project.pytest("--sealed-resume=last").code == 0
    edit("update settings set factor = 3")
    result = project.pytest("--sealed-resume=last")
    assert result.code == 4, result
    assert "since: data/bot.db" in result.out


def test_the_processes_of_a_python_agent_are_traced_and_it_is_still_forked(project):
    agent = """
        import asyncio, os, subprocess

        subprocess.run("cat at_import.txt", shell=True)
        LOADED_IN = os.getpid()

        async def agent(input):
            await (await asyncio.create_subprocess_exec("sh", "-c", "cat prompt.txt")).wait()
            return str(2 * input) if os.getpid() != LOADED_IN else "not forked"
    """
    project.suite(agent=agent)
    project.write({"at_import.txt": "", "prompt.txt": ""})
    result = project.pytest()
    assert result.code == 0, result
    assert set(stored(project, result)["files"]) == {"agent.py", "at_import.txt", "prompt.txt"}
    assert not stored(project, result).get("unseen")


@LONG
def test_parallel_jobs_and_their_signals_do_not_disturb_a_shell(project):
    script = """
        for round in $(seq 100); do
            cat parts/a > /dev/null & true & true &
            set -- parts/*; read word < parts/b
            [ "$# $word" = "2 two" ] || input=0
        done; wait
    """
    project.suite()
    project.write({"bot.sh": READ_INPUT + script + ANSWER, "parts/a": "one\n", "parts/b": "two\n"})
    result = project.pytest("--sealed-agent=cmd:sh bot.sh")
    assert result.code == 0, result


@LONG
def test_a_descendant_that_outlives_its_trial_goes_on_working(project):
    script = """
        if [ $input = 1 ]; then (until [ -f var/asked ]; do sleep 0.01; done; cat word > var/told) >/dev/null 2>&1 & fi
        if [ $input = 4 ]; then touch var/asked; until [ -s var/told ]; do sleep 0.01; done; fi
    """
    project.suite()
    project.write({"bot.sh": READ_INPUT + script + ANSWER, "word": "Hello", "var/.keep": ""})
    result = project.pytest("--sealed-agent=cmd:sh bot.sh", "--sealed-concurrency=1")
    assert result.code == 0, result
    assert "word" in stored(project, result)["files"]


@LONG
def test_a_command_does_not_hang_when_its_worker_is_killed(project):
    project.suite()
    script = "[ $input != 1 ] || { echo $$ > var/pid; kill -9 $PPID; cat bot.sh; }\n"
    project.write({"bot.sh": READ_INPUT + script + ANSWER, "var/.keep": ""})
    result = project.pytest("--sealed-agent=cmd:sh bot.sh")
    assert result.code == 10, result
    wait_until(lambda: not is_running(int(project.lines("var/pid")[0])))


@LONG
def test_a_command_whose_memory_cannot_be_read_runs_and_is_unseen(project):
    source = """
        import ctypes, json, sys
        ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)  # PR_SET_DUMPABLE, as ssh-agent does.
        print(int(open("factor.txt").read()) * json.load(sys.stdin)["input"])
    """
    project.suite()
    project.write({"bot.py": source, "factor.txt": "2"})
    result = project.pytest(f"--sealed-agent={PYTHON}")
    assert result.code == 0, result
    assert stored(project, result)["unseen"] == [os.path.basename(sys.executable)]
    assert "factor.txt" in stored(project, result)["files"]


@LONG
def test_a_killed_run_is_not_resumed_while_it_cannot_be_told_whether_a_written_file_was_edited(project):
    agent = """
        import pathlib, time

        def agent(input):
            memory = pathlib.Path("var/memory.txt")
            with memory.open("a+") as file:
                file.write("more")
            while input == 4 and pathlib.Path("var/wait").exists():
                time.sleep(0.01)
            return str(2 * input)
    """
    project.suite(agent=agent)
    project.write({"var/wait": "", "var/memory.txt": ""})
    with project.start("--sealed-concurrency=1") as running:
        wait_until(lambda: any(each.read_text() for each in project.root.glob(".sealed/runs/*/candidate.jsonl")))
        running.send_signal(signal.SIGKILL)
    (project.root / "var/wait").unlink()
    project.write({"var/memory.txt": "edited"})
    result = project.pytest("--sealed-resume=last")
    assert result.code == 4, result
    assert "was killed while its agent read and wrote var/memory.txt" in result.out
