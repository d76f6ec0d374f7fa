import json
import os
import sys
from pathlib import Path

import psutil
import pytest

from pytest_sealed_eval.core.errors import NoAnswer, Unavailable, UsageError
from support.agent_calls import call, describe, load
from support.project import is_running

pytestmark = pytest.mark.skipif(os.name == "nt", reason="uses POSIX programs")


def sh(script, **options):
    return {"command": script, "shell": True, **options}


def test_the_request_is_on_stdin_and_the_answer_is_the_text_on_stdout(tmp_path):
    hostile = "é; touch made $(touch made) `touch made`"
    answer = call(tmp_path, "cmd:cat", hostile)
    assert json.loads(answer) == {"input": hostile, "seed": 7, "tools_url": None, "workdir": None}
    assert call(tmp_path, sh("cat", request="Q: {{input}}"), hostile) == f"Q: {hostile}"
    assert not (tmp_path / "made").exists()


def test_a_python_command_reads_utf8_whatever_the_locale(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONIOENCODING", raising=False)
    options = {"command": [sys.executable, "-Xutf8=0", "-c", "print(len(input()))"], "env": {"LC_ALL": "C"}}
    assert call(tmp_path, options | {"request": "{{input}}"}, "é") == "1"


def test_there_is_no_shell_unless_asked(tmp_path):
    assert call(tmp_path, "cmd:echo $HOME * 'a  b' '|'") == "$HOME * a  b |"
    assert call(tmp_path, """cmd:echo --by="a | b" --in="the '90s" \\;""") == "--by=a | b --in=the '90s ;"
    assert call(tmp_path, sh("echo abc | tr a x")) == "xbc"


def test_an_agent_file_sets_arguments_environment_and_the_answers_path(tmp_path, monkeypatch):
    monkeypatch.setenv("OUTER", "out")
    options = {"command": ["sh", "-c", "echo $INNER $0 $1", "{{seed}}", 5], "env": {"INNER": "${OUTER}-{{seed}}"}}
    assert call(tmp_path, options) == "out-7 7 5"
    assert call(tmp_path, {"command": "cat", "answer": "input.a"}, {"a": [1]}) == [1]


def test_a_short_setting_is_no_secret_since_hiding_it_would_change_answers(project, monkeypatch):
    for name, value in {"PORT": "8080", "PIN": "1234", "DB_PASSWORD": "x", "TENANT": "a-longer-name"}.items():
        monkeypatch.setenv(name, value)
    env = {"A": "${PORT} ${DB_PASSWORD} ${TENANT}", "API_KEY": "${PIN}", "OTHER_API_KEY": "none"}
    project.write({"agent.yaml": {"command": "cat", "env": env}})
    assert describe("agent.yaml", project.root).secrets == ("DB_PASSWORD", "PIN", "TENANT")


def test_a_large_request_needs_no_reader(tmp_path):
    assert call(tmp_path, "cmd:echo 4", "x" * 2**20) == "4"
    assert len(call(tmp_path, {"command": "cat", "request": "{{input}}"}, "x" * 2**20)) == 2**20


def test_it_runs_beside_its_file_or_in_the_workspace(tmp_path):
    work = tmp_path / "work"
    work.mkdir()
    (tmp_path / "where.sh").write_text("pwd")
    assert Path(call(tmp_path, "cmd:sh where.sh", workdir=work)).samefile(tmp_path)
    for script in ("./where.sh", "where.sh"):
        assert Path(call(tmp_path, {"command": f"sh {script}", "in_workdir": True}, workdir=work)).samefile(work)
    with pytest.raises(UsageError, match="needs a workspace suite"):
        call(tmp_path, {"command": "pwd", "in_workdir": True})


def test_its_sources_are_the_files_that_it_names_or_lists(project):
    project.write({"run.sh": "", "prompt.txt": "", "lib/deep/a.js": "", "other.txt": ""})
    project.write({"agent.yaml": {"command": "sh run.sh --prompt=prompt.txt", "files": ["lib/**"]}})
    files = describe("agent.yaml", project.root).files
    assert [Path(file).name for file in files] == ["agent.yaml", "run.sh", "prompt.txt", "a.js"]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("cmd:", "is empty"),
        ("cmd:no-such-program-here", "found no program 'no-such-program-here'"),
        ("cmd:sh agnet.sh", "found no script 'agnet.sh'"),
        ("cmd:./plain.sh", "Make it executable"),
        ("cmd:echo 'open", "quot"),
        ("cmd:cat | sort", "has `|`, but runs with no shell"),
        ("cmd:MODE=fast cat", "has `MODE=`"),
        ("cmd:echo {{input}}", "splice case text into `command`"),
        (sh("echo {{input}}"), "splice case text"),
        (sh("cd {{workdir}}"), "hold no placeholder"),
        ({"command": "cat", "env": {"Q": "{input}"}}, "splice case text into `env`"),
        ({"command": "cat", "env": {"API_KEY": "sk-0123456789"}}, "credential as plain text"),
        ({"command": "cat", "files": ["*.zig"]}, "matches nothing"),
        ("missing.yaml", "cannot read the agent file"),
        ({}, "has no agent"),
    ],
)
def test_a_command_that_cannot_work_is_refused_before_any_trial(tmp_path, spec, message):
    (tmp_path / "plain.sh").write_text("echo 1")
    with pytest.raises(UsageError) as raised:
        load(tmp_path, spec)
    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("script", "error", "message"),
    [
        ("echo 4; echo first >&2; echo last >&2; exit 3", NoAnswer, "exited with 3: last"),
        ("printf 'TypeError: no\\n  at main\\nNode.js\\n' >&2; exit 1", NoAnswer, "exited with 1: TypeError: no"),
        ("kill -9 $$", NoAnswer, "signal 9"),
        ("exit 75", Unavailable, "exited with 75"),
        ("no-such-program-here", UsageError, "could not run a program"),
    ],
)
def test_how_it_ends_decides_what_the_trial_is(tmp_path, script, error, message):
    with pytest.raises(error, match=message):
        call(tmp_path, sh(script))


def test_a_flood_ends_the_command_and_its_children(tmp_path):
    with pytest.raises(NoAnswer, match="limit of 16 MiB"):
        call(tmp_path, sh("sleep 60 & echo $! > pid; yes; sleep 60"))
    assert not is_running(int((tmp_path / "pid").read_text()))


def test_only_the_end_of_stderr_is_kept(tmp_path, capsys):
    assert call(tmp_path, sh("yes noise | head -c 40000000 >&2; echo end >&2; printf '\\377ok\\r\\n'")) == "\ufffdok"
    printed = capsys.readouterr().out
    assert printed.endswith("end\n")
    assert 1000 < len(printed) <= 3000


@pytest.mark.extended
def test_a_background_child_that_holds_the_pipe_does_not_hold_the_trial(tmp_path):
    child = psutil.Process(int(call(tmp_path, sh("sleep 60 & echo $!"))))
    assert is_running(child.pid)
    child.kill()


@pytest.mark.extended
def test_in_a_run_each_mishap_costs_one_trial_and_leaves_no_process(project):
    script = """
        read number
        case $number in
            2) exec yes ;;
            3) sleep 60 & echo $! > child; echo stuck >&2; wait ;;
            4) echo "the oven is cold" >&2; exit 1 ;;
        esac
        echo $((2 * number))
    """
    project.write({"agent.sh": script, "agent.yaml": {"command": "sh agent.sh", "request": "{{input}}"}})
    project.suite(timeout=1.5)
    result = project.pytest("suite", "--sealed-agent=agent.yaml")
    assert result.code == 10, result
    assert [case["candidate"] for case in result.report["cases"].values()] == [[True], [False], [False], [False]]
    assert "exited with 1: the oven is cold" in result.out
    assert not is_running(int((project.root / "child").read_text()))

    result = project.pytest("suite", f"--sealed-baseline=cmd:{sys.executable} gone.py")
    assert result.code == 4, result
    assert "found no script 'gone.py'" in result.out
