"""What an agent does to the world just after it has answered is graded too."""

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
    import asyncio, concurrent.futures, threading, time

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

    def agent(input, tools):
        threading.Thread(target=threading.Event().wait, daemon=True).start()
        tools.add(input)
"""


@pytest.mark.extended
def test_a_call_from_background_work_counts_and_work_without_end_does_no_harm(project):
    cases = [
        {"id": f"c{n}", "input": n, "expected": n, "reference": {"steps": [{"add": {"amount": n}}]}} for n in (1, 2)
    ]
    files = {"world.py": WORLD, "verifier.py": "def check_total(case, after):\n    return after == case.expected"}
    near_misses = [{"case": "c1", "steps": [{"add": {"amount": 2}}]}]
    project.suite(cases, near_misses, AGENT, files, world="world.py:Counter", verifier="verifier.py")
    for function in ("in_thread", "in_pool", "in_task"):
        result = project.pytest(f"--sealed-agent=agent.py:{function}")
        assert result.code == 10, result
        assert [len(each["steps"]) for each in project.records(result.report["run"])] == [2, 2]
    assert project.pytest().code == 0
