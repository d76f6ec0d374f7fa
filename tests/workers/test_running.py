"""Agents, worlds and verifiers that misbehave, in real processes."""

import contextlib
import os
import sys

import pytest

from support.project import doubles, is_running, wait_until

MISDEEDS = """
    import asyncio, ctypes, functools, os, subprocess, sys, time

    def spin():
        while True:
            pass

    def leave_a_child():
        sleeper = [sys.executable, "-c", "import time; time.sleep(60)"]
        orphaning = f"import subprocess; print(subprocess.Popen({sleeper!r}).pid)"
        with open("children.log", "a") as file:
            subprocess.run([sys.executable, "-c", orphaning], stdout=file, start_new_session=True)

    def flood():
        for _ in range(200):
            print("x" * 100_000)
            os.write(1, b"y" * 100_000)

    DEEDS = {
        1: lambda: 1 / 0,
        2: lambda: os._exit(0),
        3: lambda: sys.exit(0),
        4: lambda: ctypes.string_at(0),
        5: spin,
        6: object,
        7: lambda: float("nan"),
        8: lambda: "x" * 20_000_000,
        9: input,
        10: lambda: flood() or "20",
        11: lambda: os.chdir("/") or "22",
        12: lambda: os.path.exists("agent.py") and "24",
        14: lambda: sys.exit(0) if os.fork() == 0 else os.wait() and "28",
        15: lambda: functools.reduce(lambda inner, _: [inner], range(500), []),
    }

    def agent(input):
        if input == 13:
            leave_a_child()
            time.sleep(60)
        return DEEDS.get(input, lambda: str(2 * input))()

    async def async_agent(input):
        await asyncio.sleep(0.01)
        if input == 13:
            leave_a_child()
            while True:
                try:
                    await asyncio.sleep(60)
                except asyncio.CancelledError:
                    pass
        return agent(input)
"""
WORLD = """
    import os, time
    from pytest_sealed_eval import tool

    class Shelf:
        def __init__(self, fixture):
            self.items = fixture

        @tool
        def put(self, item):
            if item == "offline":
                raise ConnectionError("the shelf is offline")
            self.items.append(item)
            return self.items

        def state(self):
            if "hang" in self.items:
                time.sleep(60)
            if "break" in self.items:
                raise KeyError("break")
            return self.items
"""


def shelf_suite(project, agent, cases=2, **config):
    rows = [
        {"id": f"c{n}", "input": [n], "fixture": ["old"], "expected": n, "reference": {"steps": [{"put": {"item": n}}]}}
        for n in range(cases)
    ]
    verifier = "def check_shelf(case, after):\n    assert after == ['old', case.expected]"
    files = {"world.py": WORLD, "verifier.py": verifier}
    near_misses = [{"case": "c0", "steps": [{"put": {"item": 9}}]}]
    project.suite(rows, near_misses, agent, files, world="world.py:Shelf", verifier="verifier.py", **config)


def by_case(project, result):
    return {record["case"]: record for record in project.records(result.report["run"])}


@pytest.mark.parametrize("function", ["agent", "async_agent"])
@pytest.mark.extended
def test_each_misdeed_costs_one_failed_trial(project, function):
    project.suite(doubles(16), agent=MISDEEDS, timeout=2)
    result = project.pytest(f"--sealed-agent=agent.py:{function}")
    assert result.code == 10, result
    failed = {int(case[1:]) for case, trials in result.report["cases"].items() if trials["candidate"] != [True]}
    assert failed == {1, 2, 3, 4, 5, 6, 7, 8, 9, 13, 15}
    assert (result.report["slices"]["all"]["candidate"], result.report["slices"]["all"]["cases"]) == (5, 16)
    records = by_case(project, result)
    assert records["c2"]["error"] == "exited with code 0"
    assert records["c5"]["error"] == records["c13"]["error"] == "timed out after 2 s"
    assert len(records["c10"]["output"]) < 5000
    children = project.lines("children.log")
    assert children
    wait_until(lambda: not any(is_running(int(pid)) for pid in children), 5)


def test_a_killed_trial_keeps_its_steps_and_last_state(project):
    shelf_suite(project, "import os\ndef agent(input, tools):\n    tools.put(input[0])\n    os._exit(0)")
    result = project.pytest()
    assert result.code == 10, result
    record = by_case(project, result)["c1"]
    assert (record["before"], record["after"]) == (["old"], ["old", 1])
    assert record["steps"] == [
        {"tool": "put", "args": {"item": 1}, "result": ["old", 1], "changes": [{"op": "add", "path": [1], "value": 1}]}
    ]


def test_each_trial_gets_fresh_copies_its_own_seed_and_nothing_of_the_verifier(project):
    agent = """
        import sys

        def agent(input, tools, trial):
            tools.put(item=input.pop()).clear()
            trial.note(loaded=[name for name in sys.modules if "verifier" in name or ".grading" in name])
            trial.usage(input_tokens=3, tokens=2)
            trial.usage(input_tokens=4, model="m")
            try:
                trial.usage(cost=-1)
            except ValueError as error:
                trial.note(refused=str(error))
    """
    shelf_suite(project, agent, gate={"floors": {"all": 1}, "trials": 3})
    result = project.pytest("--sealed-concurrency=1")
    assert result.code == 0, result
    records = project.records(result.report["run"])
    assert len({record["seed"] for record in records}) == 6
    assert [record["input"] for record in records] == [[0], [1]] * 3
    assert records[0]["notes"][0] == {"loaded": []}
    assert "trial.usage got cost=-1" in records[0]["notes"][1]["refused"]
    assert records[0]["usage"] == {"input_tokens": 7, "tokens": 2, "model": "m"}


def test_what_a_tool_raises_is_recorded_and_is_no_outage(project):
    shelf_suite(project, "def agent(input, tools):\n    tools.put('offline')")
    result = project.pytest()
    assert result.code == 10, result
    assert by_case(project, result)["c0"]["steps"][0]["error"] == "ConnectionError: the shelf is offline"


@pytest.mark.parametrize(("item", "message"), [("break", "state() broke: KeyError"), ("hang", "state() timed out")])
def test_a_world_that_breaks_makes_the_run_invalid(project, item, message):
    agent = f"def agent(input, tools):\n    try:\n        tools.put({item!r})\n    except BaseException:\n        pass"
    shelf_suite(project, agent, timeout=1)
    result = project.pytest()
    assert result.code == 11, result
    assert message in result.report["reasons"][0]
    assert project.records(result.report["run"])


@pytest.mark.extended
def test_a_check_that_gives_no_verdict_makes_the_run_invalid(project):
    verifier = """
        import os, time, pytest

        TRICKS = {
            "nan": lambda: float("nan"),
            "text": lambda: "False",
            "skip": lambda: pytest.skip(),
            "exit": lambda: os._exit(0),
            "hang": lambda: time.sleep(60),
        }

        def check_answer(case, answer):
            return TRICKS[answer]() if answer in TRICKS else answer == case.expected
    """
    agent = "import os\ndef agent(input):\n    return os.environ['TRICK']"
    project.suite(agent=agent, verifier="verifier.py", files={"verifier.py": verifier}, timeout=1)
    expected = {"nan": "returned float", "text": "returned str", "skip": "Skipped", "exit": "code 0", "hang": "timed"}
    for trick, message in expected.items():
        result = project.pytest(env={"TRICK": trick})
        assert result.code == 11, result
        assert message in result.report["reasons"][0]


def test_checks_see_pytest_messages_siblings_and_untouched_arguments(project):
    verifier = """
        import rules

        def check_spoils(case, answer):
            case.input.clear()
            assert answer

        def check_sum(case, answer):
            assert answer == rules.total(case.input)
    """
    cases = [{"id": f"c{n}", "input": [n, n], "expected": 2 * n} for n in (1, 2)]
    files = {"verifier.py": verifier, "rules.py": "total = sum"}
    near_misses = [{"case": "c1", "answer": 0}]
    project.suite(cases, near_misses, "def agent(input):\n    return 2", files, verifier="verifier.py")
    result = project.pytest()
    assert result.report["cases"] == {
        "c1": {"candidate": [True], "baseline": []},
        "c2": {"candidate": [False], "baseline": []},
    }
    assert "assert 2 == 4" in result.out
    assert "verifier.py:8" in result.out


@pytest.mark.parametrize("prefix", ["", "async "])
def test_concurrency_is_reached_and_never_passed(project, prefix):
    pause = "await asyncio.sleep(0.01)" if prefix else "time.sleep(0.01)"
    agent = f"""
        import asyncio, os, time

        {prefix}def agent(input, trial):
            open(f"busy/{{input}}", "w").close()
            while input <= 3 and not os.path.exists("full"):
                if len(os.listdir("busy")) == 3:
                    open("full", "w").close()
                {pause}
            trial.note(len(os.listdir("busy")))
            os.remove(f"busy/{{input}}")
            return str(2 * input)
    """
    project.suite(doubles(9), agent=agent, timeout=20)
    (project.root / "busy").mkdir()
    result = project.pytest("--sealed-concurrency=3")
    assert result.code == 0, result
    assert max(record["notes"][0] for record in project.records(result.report["run"])) <= 3


OUTAGES = """
    import os

    class Unavailable(Exception):
        pass

    class RateLimit(Exception):
        status_code = 429

    def agent(input):
        if os.path.exists(os.environ["DOWN"]) or not os.path.exists(f"tried{input}"):
            open(f"tried{input}", "w").close()
            raise [Unavailable, RateLimit, ConnectionRefusedError][input % 3]()
        return str(2 * input)

    async def async_agent(input):
        return agent(input)
"""


@pytest.mark.parametrize("function", ["agent", "async_agent"])
def test_an_outage_is_neither_a_failure_nor_a_pass(project, function, tmp_path_factory):
    project.suite(agent=OUTAGES)
    (down := tmp_path_factory.mktemp("provider") / "down").touch()
    project.env["DOWN"] = str(down)
    result = project.pytest(f"--sealed-agent=agent.py:{function}", "-o", "sealed_patience=0.2")
    assert result.code == 12, result
    assert not project.records(result.report["run"])
    assert "--sealed-resume" in result.out
    for path in [down, *project.root.glob("tried*")]:
        path.unlink()
    result = project.pytest(f"--sealed-resume={result.report['run']}")
    assert result.code == 0, result
    assert result.report["trials"]["candidate"] == 4


def test_an_async_trial_is_not_charged_for_the_time_that_others_block(project):
    agent = """
        import asyncio, time

        async def agent(input):
            await asyncio.sleep(0)
            time.sleep(0.35)
            await asyncio.sleep(0)
            return str(2 * input)
    """
    project.suite(agent=agent, timeout=1)
    assert project.pytest().code == 0


def test_a_crash_in_a_thread_of_an_async_trial_fails_that_trial(project):
    agent = """
        import asyncio, os, time

        def work(input):
            time.sleep(0.05 if input == 1 else 0.2)
            return os._exit(3) if input == 1 else str(2 * input)

        async def agent(input):
            return await asyncio.to_thread(work, input)
    """
    project.suite(agent=agent)
    assert [case["candidate"] for case in project.pytest().report["cases"].values()] == [
        [False],
        [True],
        [True],
        [True],
    ]


def test_a_process_that_a_passing_trial_detached_ends_with_the_run(project):
    agent = """
        import subprocess, sys

        def agent(input):
            child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"], start_new_session=True)
            print(child.pid, file=open("children.log", "a"))
            return str(2 * input)
    """
    project.suite(agent=agent)
    assert project.pytest().code == 0
    assert len(project.lines("children.log")) == 4
    wait_until(lambda: not any(is_running(int(pid)) for pid in project.lines("children.log")), 5)


def test_a_suite_edited_during_the_run_is_invalid(project):
    agent = "def agent(input):\n    open('suite/notes.txt', 'w').close()\n    return str(2 * input)"
    project.suite(agent=agent, confine=False)  # The agent stands in for whoever edits the suite.
    result = project.pytest()
    assert result.code == 11, result
    assert "notes.txt" in result.report["reasons"][0]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_debugger_gets_the_terminal_and_no_time_limit(project):
    import fcntl
    import pty
    import termios

    agent = "def agent(input):\n    answer = 'wrong'\n    if input == 1:\n        breakpoint()\n    return answer"
    project.suite(agent=agent)
    ours, theirs = pty.openpty()
    process = project.start(
        "--sealed-debug",
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
    )
    os.close(theirs)
    screen = b""
    for awaited, typed in [(b"(Pdb)", b"p answer * 2\n"), (b"'wrongwrong'", b"continue\n"), (b"cannot release", b"")]:
        while awaited not in screen:
            screen += os.read(ours, 4096)
        os.write(ours, typed)
    with contextlib.suppress(OSError):  # A terminal that nobody reads fills up, and holds the program.
        while os.read(ours, 4096):
            pass
    assert process.wait(30) == 12
    os.close(ours)
    assert project.pytest("--sealed-agent=run:last").report["trials"]["reused"] == 0


def test_the_traceback_of_a_crash_starts_in_the_agents_own_code(project):
    project.suite(agent="def agent(input):\n    raise KeyError(input)\n")
    output = project.records(project.pytest().report["run"])[0]["output"]
    assert "agent.py" in output.splitlines()[1]
    assert "pytest_sealed_eval" not in output
