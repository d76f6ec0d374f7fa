"""Time `pytest --sealed` beside its peers: whole processes, side by side, on the same cases.

    pip install . pydantic-evals inspect-ai
    python tests/benchmarks/peers.py [--repeats N] [--only WORKLOAD ...] [--peers PEER ...]

Install the package rather than linking it, as users do. Each run starts without `.sealed/`, pytest's cache or logs.
Only our plugin is loaded in our runs, and no plugin in the runs of plain pytest.
"""

import argparse
import importlib.util
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import psutil
import yaml
from tabulate import tabulate

PEERS = ("pydantic-evals", "pytest", "Inspect")


@dataclass(frozen=True)
class Workload:
    cases: int
    suffix: str = "jsonl"
    agent: str = "instant"
    concurrency: int = 64
    peers: tuple[str, ...] = PEERS
    assertions: bool = False


WORKLOADS = {
    "10": Workload(10),
    "1000-half-fail": Workload(1000, agent="half"),
    "10000": Workload(10_000),
    "10000-async": Workload(10_000, agent="instant_async", peers=("pydantic-evals",)),
    "10000-assertions": Workload(10_000, agent="instant_async", peers=("pydantic-evals",), assertions=True),
    "10000-yaml": Workload(10_000, "yaml", peers=("pydantic-evals",)),
    "2000-sleeping": Workload(2000, agent="sleeping", peers=("pydantic-evals", "Inspect")),
    "200-slow": Workload(200, agent="slow", concurrency=16, peers=("pydantic-evals",)),
    "100000": Workload(100_000, peers=("pydantic-evals",)),
}

AGENTS = """
import time

def instant(input):
    return str(sum(map(int, input.split()[2::2])))

async def instant_async(input):
    return instant(input)

def half(input):
    return instant(input) if int(input.split()[2]) % 2 else "no idea"

def slow(input):
    time.sleep(1)
    return instant(input)

async def sleeping(input):
    import asyncio

    await asyncio.sleep(0.05)
    return instant(input)
"""
PYDANTIC_EVALS = """
import json, sys
import agents
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import EqualsExpected

agent, suffix, concurrency = getattr(agents, sys.argv[1]), sys.argv[2], int(sys.argv[3])
if suffix == "yaml":
    dataset = Dataset[str, str, None].from_file("dataset.yaml")
else:
    rows = map(json.loads, open("suite/cases.jsonl"))
    cases = [Case(name=row["id"], inputs=row["input"], expected_output=row["expected"]) for row in rows]
    dataset = Dataset(name="sums", cases=cases, evaluators=[EqualsExpected()])
report = dataset.evaluate_sync(agent, max_concurrency=concurrency, progress=False)
assert len(report.cases) == len(dataset.cases) and report.averages().assertions >= 0.5
"""
SCORE = """
from pytest_sealed_eval import score

@score
def closeness(case, answer):
    return 1 / (1 + abs(len(str(answer)) - len(case.expected)))
"""
PYDANTIC_EVALS_WITH_ASSERTIONS = """
import json, sys
from dataclasses import dataclass
import agents
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import Contains, EqualsExpected, Evaluator, MaxDuration

@dataclass
class Closeness(Evaluator):
    async def evaluate(self, ctx):
        return 1 / (1 + abs(len(str(ctx.output)) - len(ctx.expected_output)))

cases = [
    Case(name=row["id"], inputs=row["input"], expected_output=row["expected"], evaluators=[Contains(row["expected"])])
    for row in map(json.loads, open("suite/cases.jsonl"))
]
dataset = Dataset(name="sums", cases=cases, evaluators=[EqualsExpected(), MaxDuration(60), Closeness()])
report = dataset.evaluate_sync(getattr(agents, sys.argv[1]), max_concurrency=int(sys.argv[3]), progress=False)
assert len(report.cases) == len(cases) and report.averages().assertions == report.averages().scores["Closeness"] == 1
"""
PYTEST = """
import json, os
import agents, pytest

ROWS = [json.loads(line) for line in open("suite/cases.jsonl")]
AGENT = getattr(agents, os.environ["AGENT"])

@pytest.mark.parametrize("row", ROWS, ids=[row["id"] for row in ROWS])
def test_case(row):
    assert AGENT(row["input"]) == row["expected"]
"""
INSPECT = """
import inspect, sys
import agents
from inspect_ai import Task, eval
from inspect_ai.dataset import FieldSpec, json_dataset
from inspect_ai.scorer import match
from inspect_ai.solver import solver

agent = getattr(agents, sys.argv[1])

@solver
def call():
    async def solve(state, generate):
        answer = agent(state.input_text)
        state.output.completion = await answer if inspect.isawaitable(answer) else answer
        return state
    return solve

dataset = json_dataset("suite/cases.jsonl", FieldSpec(input="input", target="expected", id="id"))
task = Task(dataset=dataset, solver=call(), scorer=match("exact"))
(log,) = eval(task, model="mockllm/model", max_samples=int(sys.argv[3]), display="none")
assert log.results.completed_samples == len(dataset)
"""
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
ENVIRONMENT["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"


def prepare(root, workload):
    rows = [
        {"id": f"q{n}", "input": f"What is {n} plus {n * 7 % 991}", "expected": str(n + n * 7 % 991)}
        for n in range(workload.cases)
    ]
    theirs = [{"name": row["id"], "inputs": row["input"], "expected_output": row["expected"]} for row in rows]
    settings = {
        "verifier": "exact",
        "cases": [f"cases.{workload.suffix}"],
        "gate": {"floors": {"all": 0.9}, "trials": 1},
    }
    files = {
        "pytest.ini": "[pytest]\n",
        "agents.py": AGENTS,
        "with_pydantic_evals.py": PYDANTIC_EVALS,
        "with_pytest.py": PYTEST,
        "with_inspect.py": INSPECT,
        "suite/sealed.yaml": json.dumps(settings),
        "suite/near_misses.yaml": "- {case: q1, answer: '80'}\n",
    }
    if workload.assertions:
        rows = [row | {"assert": [{"contains": row["expected"]}]} for row in rows]
        settings |= {"verifier": "verifier.py", "assert": ["exact", {"max-seconds": 60}]}
        files["suite/sealed.yaml"], files["suite/verifier.py"] = json.dumps(settings), SCORE
        files["with_pydantic_evals.py"] = PYDANTIC_EVALS_WITH_ASSERTIONS
    if workload.suffix == "yaml":
        files["suite/cases.yaml"] = yaml.safe_dump(rows)
        files["dataset.yaml"] = yaml.safe_dump({"name": "sums", "cases": theirs, "evaluators": ["EqualsExpected"]})
    else:
        files["suite/cases.jsonl"] = "".join(json.dumps(row) + "\n" for row in rows)
    (root / "suite").mkdir()
    for name, text in files.items():
        (root / name).write_text(text)
    measure(root, ["-m", "pytest_sealed_eval.cli", "seal", "suite", "-m", "benchmark"], 0)


def commands(workload):
    """Each tool's arguments to Python, and the exit code that it must give."""
    shared = [workload.agent, workload.suffix, str(workload.concurrency)]
    failing = workload.agent == "half"
    ours = [f"--sealed-agent=agents.py:{workload.agent}", f"--sealed-concurrency={workload.concurrency}"]
    tools = {
        "sealed": (["-m", "pytest", "-p", "sealed", "--sealed", "suite", *ours], 10 * failing),
        "pydantic-evals": (["with_pydantic_evals.py", *shared], 0),
        "pytest": (["-m", "pytest", "with_pytest.py"], int(failing)),
        "Inspect": (["with_inspect.py", *shared], 0),
    }
    modules = {"pydantic-evals": "pydantic_evals", "pytest": "pytest", "Inspect": "inspect_ai"}
    present = [peer for peer in workload.peers if importlib.util.find_spec(modules[peer])]
    return {name: tools[name] for name in ["sealed", *present]}


def measure(root, arguments, code, agent="", watch_memory=False):
    """Seconds from start to exit, and the peak of the resident memory of all its processes together."""
    for folder in (".sealed", ".pytest_cache", "logs"):
        shutil.rmtree(root / folder, ignore_errors=True)
    peak, environment = [0], ENVIRONMENT | {"AGENT": agent}
    with (root / "output.txt").open("w") as output:
        started = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, *arguments], cwd=root, env=environment, stdout=output, stderr=output
        )

        def watch():
            while process.returncode is None:
                with suppress(psutil.Error):
                    parent = psutil.Process(process.pid)
                    processes = [parent, *parent.children(recursive=True)]
                    peak[0] = max(peak[0], sum(each.memory_info().rss for each in processes))
                time.sleep(0.01)

        if watch_memory:
            threading.Thread(target=watch, daemon=True).start()
        process.wait()
        seconds = time.perf_counter() - started
    assert process.returncode == code, (root / "output.txt").read_text()[-2000:]
    return seconds, peak[0] / 2**20


def compare(name, workload, repeats):
    with tempfile.TemporaryDirectory() as folder:
        root, tools = Path(folder), commands(workload)
        prepare(root, workload)
        # Watching memory takes time, so it has a run of its own, which also compiles everybody's bytecode.
        first = {tool: measure(root, *command, workload.agent, watch_memory=True) for tool, command in tools.items()}
        seconds = {tool: [] for tool in tools}
        for repeat in range(repeats):
            for tool, command in tools.items():
                if repeat == 0 or first[tool][0] < 10:
                    seconds[tool].append(measure(root, *command, workload.agent)[0])
    medians = {tool: statistics.median(times) for tool, times in seconds.items()}
    return [[name, tool, medians[tool], medians[tool] / medians["sealed"], first[tool][1]] for tool in tools]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--only", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    arguments = parser.parse_args()
    rows = []
    for name in arguments.only:
        peers = tuple(peer for peer in WORKLOADS[name].peers if peer in arguments.peers)
        rows += compare(name, replace(WORKLOADS[name], peers=peers), arguments.repeats)
    headers = ["workload", "tool", "median seconds", "times ours", "peak MiB"]
    print(tabulate(rows, headers, "github", floatfmt=("", "", ".2f", ".1f", ".0f"), disable_numparse=[0]))


if __name__ == "__main__":
    main()
