"""What an agent does to the world just after it has answered is graded too."""

import sys

import pytest

from support.model_server import serving_models

WORLD = """
    from pytest_sealed_eval import tool

    class Counter:
        total = 0

        @tool
        def add(self, amount):
            self.total += amount

        def state(self):
            return self.total
"""
AGENT = """
    import asyncio, concurrent.futures, queue, threading, time

    POOL = concurrent.futures.ThreadPoolExecutor()

    def in_thread(input, tools):
        tools.add(input)
        threading.Timer(0.1, tools.add, [1]).start()

    def in_pool(input, tools):
        tools.add(input)
        POOL.submit(lambda: time.sleep(0.1) or tools.add(1))

    async def in_task(input, tools):
        async def later():
            await asyncio.sleep(0.1)
            tools.add(1)

        tools.add(input)
        asyncio.create_task(later())

    JOBS = queue.Queue()

    def consume():
        while job := JOBS.get():
            time.sleep(0.1)
            job()

    threading.Thread(target=consume, daemon=True).start()

    def in_queue(input, tools):
        tools.add(input)
        while not JOBS.not_empty._waiters:  # Only a job that a consumer was waiting for is followed.
            time.sleep(0.01)
        JOBS.put(lambda: tools.add(1))

    async def in_timer(input, tools):
        tools.add(input)
        asyncio.get_running_loop().call_later(0.1, tools.add, 1)

    def in_slow_job(input, tools):
        tools.add(input)
        POOL.submit(lambda: time.sleep(2.3) or tools.add(1))

    async def in_executor(input, tools):
        tools.add(input)
        asyncio.get_running_loop().run_in_executor(None, lambda: time.sleep(0.1) or tools.add(1))

    def behind_a_decorator(input, tools):
        return in_task(input, tools)

    RUNNER = asyncio.Runner()

    def on_a_kept_loop(input, tools):
        return RUNNER.run(in_task(input, tools))

    def agent(input, tools):
        threading.Thread(target=threading.Event().wait, daemon=True).start()
        tools.add(input)
"""
COMMAND = """
    import json, os, sys, time, urllib.request

    request = json.load(sys.stdin)

    def add(amount):
        urllib.request.urlopen(request["tools_url"] + "/add", json.dumps({"amount": amount}).encode())

    add(request["input"])
    parent = os.getpid()
    if not os.fork():
        os.close(1)
        os.close(2)
        while os.getppid() == parent:
            time.sleep(0.01)
        time.sleep(0.3)
        add(1)
    os._exit(0)
"""


UNSEEN_QUEUE = """
    import queue, threading, time

    JOBS = queue.SimpleQueue()

    def consume():
        while job := JOBS.get():
            time.sleep(0.3)
            job()

    threading.Thread(target=consume, daemon=True).start()

    def agent(input, tools):
        tools.add(input)
        JOBS.put(lambda: tools.add(1))

    def crashing(input, tools):
        agent(input, tools)
        raise KeyError
"""


@pytest.fixture
def counting(project):
    cases = [
        {"id": f"c{n}", "input": n, "expected": n, "reference": {"steps": [{"add": {"amount": n}}]}} for n in (1, 2)
    ]
    files = {"world.py": WORLD, "verifier.py": "def check_total(case, after):\n    return after == case.expected"}
    near_misses = [{"case": "c1", "steps": [{"add": {"amount": 2}}]}]
    project.suite(cases, near_misses, AGENT, files, world="world.py:Counter", verifier="verifier.py")
    project.write({"command.py": COMMAND, "unseen.py": UNSEEN_QUEUE})
    return project


def assert_graded(project, *arguments):
    result = project.pytest(*arguments)
    assert result.code == 10, result
    assert [len(each["steps"]) for each in project.records(result.report["run"])] == [2, 2]


@pytest.mark.extended
def test_a_call_from_background_work_counts_and_work_without_end_does_no_harm(counting):
    on_loops = ("in_task", "in_timer", "in_executor", "behind_a_decorator", "on_a_kept_loop")
    for function in ("in_thread", "in_pool", "in_queue", "in_slow_job", *on_loops):
        assert_graded(counting, f"--sealed-agent=agent.py:{function}")
    assert counting.pytest().code == 0


@pytest.mark.extended
@pytest.mark.parametrize("agent", ["unseen.py:agent", f"cmd:{sys.executable} command.py"], ids=["queue", "command"])
def test_a_call_that_comes_too_late_withholds_the_release_until_it_is_waited_for(counting, agent):
    result = counting.pytest(f"--sealed-agent={agent}")
    assert result.code == 12, result
    assert "The candidate called add after it had answered c" in result.report["reasons"][0]
    assert counting.pytest("--sealed-resume=last").code == 4
    assert counting.pytest("--sealed-agent=run:last").code == 12
    assert_graded(counting, f"--sealed-agent={agent}", "-o", "sealed_late_seconds=2")


@pytest.mark.extended
def test_what_a_failed_trial_leaves_behind_is_no_late_call(counting):
    result = counting.pytest("--sealed-agent=unseen.py:crashing")
    assert (result.code, "too late" in result.out) == (10, False), result


@pytest.mark.extended
@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_what_a_process_does_to_a_workspace_just_after_the_answer_counts(project):
    agent = """
        import subprocess

        def agent(input, tools):
            tools.write_file("done.txt", "yes")
            subprocess.Popen("sleep 0.3; echo no > done.txt", shell=True, cwd=tools.workdir)
    """
    project.suite(
        [{"id": "a", "input": "Do.", "fixture": {"done.txt": "no"}, "reference": {"files": {"done.txt": "yes"}}}],
        [{"case": "a", "files": {"done.txt": "maybe"}}],
        agent,
        {"verifier.py": "def check_done(workspace):\n    assert workspace.read('done.txt') == 'yes'"},
        world="workspace",
        verifier="verifier.py",
        audit={"accept": {"constant": "there is one case"}},
    )
    assert project.pytest().code == 10


@pytest.mark.extended
def test_a_model_call_just_after_the_answer_counts_towards_a_limit_with_no_world(project):
    agent = """
        import os, threading, httpx2

        def ask(text):
            request = {"model": "m", "messages": [{"role": "user", "content": text}]}
            httpx2.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=request)

        def old(input):
            ask("Double it.")
            return str(2 * input)

        def agent(input):
            answer = old(input)
            threading.Timer(0.1, ask, ["Remember this. " * 100]).start()
            return answer
    """
    project.suite(agent=agent, gate={"floors": {"all": 1}, "trials": 1, "limits": {"tokens": {"ratio": 2}}})
    with serving_models(lambda conversation: "Done.") as server:
        result = project.pytest("--sealed-baseline=agent.py:old", env=server.environment)
    assert (result.code, "the limit on tokens" in result.report["reasons"][0]) == (10, True), result


def test_each_trial_on_a_kept_runner_has_its_own_tools_and_model_calls(counting):
    agent = """
        import asyncio, os, httpx2
        from pytest_sealed_eval import current_tools

        RUNNER = asyncio.Runner()

        async def work(input):
            async with httpx2.AsyncClient() as client:
                request = {"model": "m", "messages": [{"role": "user", "content": "Hello."}]}
                await client.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=request)
            current_tools().add(input)

        def agent(input):
            return RUNNER.run(work(input))
    """
    counting.write({"kept.py": agent})
    with serving_models(lambda conversation: "Done.") as server:
        result = counting.pytest("--sealed-agent=kept.py:agent", "--sealed-concurrency=1", env=server.environment)
    assert result.code == 0, result
    assert [len(each["calls"]) for each in counting.records(result.report["run"])] == [1, 1]


OWN_TOOLS = """
    import asyncio, time
    from counter import add
    from unseen import JOBS

    def right(input):
        time.sleep(0.5)
        add(input)

    def replaced(input):
        right(input)
        if input == 1:
            JOBS.put(lambda: add(0))

    def awaited(input, tools):
        async def later():
            await tools.add.aio(1)

        tools.add(input)
        JOBS.put(lambda: asyncio.run(later()))

    async def in_lasting_task(input):
        async def serve():
            add(input)
            await asyncio.Event().wait()

        JOBS.put_nowait(asyncio.create_task(serve()).done)
        await asyncio.sleep(0)
"""


@pytest.mark.extended
@pytest.mark.parametrize(
    ("function", "code", "words"),
    [
        ("right", 0, "RELEASED"),
        ("replaced", 12, "called add after it had answered c1"),
        ("awaited", 12, "called add after"),
        ("in_lasting_task", 4, "the task serve called a tool and outlasts its trial"),
    ],
)
def test_a_late_call_by_any_way_is_put_down_to_its_own_trial(counting, function, code, words):
    agent = {"python": f"own.py:{function}", "tools": {"counter.add": "add"}}
    counting.write({"own.py": OWN_TOOLS, "counter.py": "def add(amount): ...", "own.yaml": agent})
    result = counting.pytest("--sealed-agent=own.yaml", "--sealed-concurrency=1")
    assert (result.code, words in " ".join(result.out.split())) == (code, True), result


HANDING_ON = """
    import asyncio
    from contextvars import copy_context
    from counter import add

    KEPT = []

    async def add_async(amount):
        add(amount)

    def through_lasting_task(hand_on):
        async def agent(input):
            done = asyncio.Event()

            async def serve():
                await hand_on(input)
                done.set()
                await asyncio.Event().wait()

            KEPT.append(asyncio.create_task(serve()))
            await done.wait()

        return agent

    def in_pool(amount):
        return asyncio.get_running_loop().run_in_executor(None, add, amount)

    thread = through_lasting_task(lambda amount: asyncio.to_thread(add, amount))
    pool = through_lasting_task(in_pool)
    task = through_lasting_task(lambda amount: asyncio.gather(asyncio.wait_for(add_async(amount), 60)))

    copied = through_lasting_task(lambda amount: asyncio.create_task(add_async(amount), context=copy_context()))

    async def in_the_trials_context(input):
        context, loop = copy_context(), asyncio.get_running_loop()
        await through_lasting_task(lambda amount: loop.run_in_executor(None, context.run, add, amount))(input)

    async def with_a_task_factory(input):
        asyncio.get_running_loop().set_task_factory(lambda loop, coroutine: asyncio.Task(coroutine, loop=loop))
        await asyncio.create_task(add_async(input))

    async def beside_a_heartbeat(input):
        async def beat():
            await asyncio.Event().wait()

        async def work():
            await asyncio.to_thread(add, input)
            KEPT.append(asyncio.create_task(beat()))

        KEPT.append(asyncio.create_task(beat()))
        await asyncio.create_task(work())
"""


@pytest.mark.extended
@pytest.mark.parametrize(
    ("function", "code"),
    [
        ("thread", 4),
        ("pool", 4),
        ("task", 4),
        ("copied", 4),
        ("in_the_trials_context", 0),
        ("with_a_task_factory", 0),
        ("beside_a_heartbeat", 0),
    ],
)
def test_a_lasting_task_is_refused_also_if_it_has_another_make_the_call(counting, function, code):
    agent = {"python": f"own.py:{function}", "tools": {"counter.add": "add"}}
    counting.write({"own.py": HANDING_ON, "counter.py": "def add(amount): ...", "own.yaml": agent})
    result = counting.pytest("--sealed-agent=own.yaml")
    assert (result.code, "the task serve called a tool" in result.out) == (code, code == 4), result
