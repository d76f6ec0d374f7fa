"""What the harness adds to each trial, for each kind of agent.

python tests/benchmarks/agent_overhead.py [TRIALS]

A whole `pytest --sealed` runs one trial at a time, once with one trial of each case and once with many. The difference,
divided by the extra trials, includes storing, grading and the agent itself, which answers at once. Each is the best of
three. The processor time leaves out the servers, which run in this process.
"""

import resource
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from support.agent_service import service
from support.chat_server import says, serving
from support.project import Project, doubles

CASES = 20
FILES = {
    "async_agent.py": "async def agent(input):\n    return str(2 * input)\n",
    "double.sh": "read number; echo $((2 * number))\n",
    "command.yaml": {"command": "sh double.sh", "request": "{{input}}"},
    "chat.yaml": {"model": "small"},
}
WORLD = """
    from pytest_sealed_eval import tool

    class World:
        @tool
        def wait(self): ...

        def state(self):
            return {}
"""


def cost(project, folder, spec, trials):
    """Seconds on the clock, and of processor time."""
    runs = []
    for _ in range(3):
        start, before = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        result = project.pytest(folder, f"--sealed-agent={spec}", "--sealed-concurrency=1", timeout=600)
        runs.append((time.perf_counter() - start, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before))
        assert result.code == 0, result
        assert result.report["trials"]["candidate"] == trials
    return map(min, zip(*runs, strict=True))


def main(trials=1000):
    rounds = trials // CASES
    with (
        tempfile.TemporaryDirectory() as folder,
        service(lambda request: request.reply({"answer": str(2 * request.json["input"])})) as server,
        serving() as chat,
    ):
        project = Project(Path(folder))
        project.write(FILES)
        project.env |= chat.environment
        chat.reply = lambda request: says(str(2 * int(request["messages"][-1]["content"])))
        worlds = {"answers": {}, "tools": {"world": "world.py:World", "grade_answer": True}}
        for suite, config in worlds.items():
            cases = [case | {"reference": {"answer": case["expected"]}} for case in doubles(CASES)]
            for size, each in (("short", 1), ("long", 1 + rounds)):
                gate = {"floors": {"all": 1}, "trials": each}
                project.suite(cases, files={"world.py": WORLD}, folder=f"{suite}-{size}", gate=gate, **config)
        kinds = {
            "Python": ("answers", "agent.py:agent"),
            "async Python": ("answers", "async_agent.py:agent"),
            "command (sh)": ("answers", "command.yaml"),
            "command, tools served": ("tools", "command.yaml"),
            "HTTP": ("answers", server.url),
            "HTTP, tools served": ("tools", server.url),
            "chat": ("answers", "chat.yaml"),
            "chat, tools offered": ("tools", "chat.yaml"),
        }
        print(f"{'milliseconds for each trial':28} clock  processor")
        for kind, (suite, spec) in kinds.items():
            short = cost(project, f"{suite}-short", spec, CASES)
            long = cost(project, f"{suite}-long", spec, CASES * (1 + rounds))
            clock, processor = (1000 * (more - less) / (CASES * rounds) for less, more in zip(short, long, strict=True))
            print(f"{kind:28} {clock:5.2f} {processor:10.2f}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
