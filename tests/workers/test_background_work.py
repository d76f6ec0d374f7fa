"""What an agent does to the world just after it has answered is graded too."""

import sys

import pytest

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
        time.sleep(0.1)
        JOBS.put(lambda: tools.add(1))

    async def in_timer(input, tools):
        tools.add(input)
        asyncio.get_running_loop().call_later(0.1, tools.add, 1)

    def in_slow_job(input, tools):
        tools.add(input)
        POOL.submit(lambda: time.sleep(2.3) or tools.add(1))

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
        add(1)
    os._exit(0)
"""


@pytest.mark.extended
def test_a_call_from_background_work_counts_and_work_without_end_does_no_harm(project):
    cases = [
        {"id": f"c{n}", "input": n, "expected": n, "reference": {"steps": [{"add": {"amount": n}}]}} for n in (1, 2)
    ]
    files = {"world.py": WORLD, "verifier.py": "def check_total(case, after):\n    return after == case.expected"}
    near_misses = [{"case": "c1", "steps": [{"add": {"amount": 2}}]}]
    project.suite(cases, near_misses, AGENT, files, world="world.py:Counter", verifier="verifier.py")
    project.write({"command.py": COMMAND})
    functions = ("in_thread", "in_pool", "in_task", "in_queue", "in_timer", "in_slow_job")
    for agent in (*(f"agent.py:{function}" for function in functions), f"cmd:{sys.executable} command.py"):
        result = project.pytest(f"--sealed-agent={agent}")
        assert result.code == 10, result
        assert [len(each["steps"]) for each in project.records(result.report["run"])] == [2, 2]
    assert project.pytest().code == 0
