"""Seal and run a suite whose state is a whole database, in a world that takes no care of its size.

SEALED_EVAL_DATA=... python tests/benchmarks/large_states.py [CASES [COPIES [TRIALS]]]

The state is COPIES times the 2.3 MB of reservations in tau-bench's airline database. The tools are our own.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

WORLD = """\
import json
from pytest_sealed_eval import tool

class World:
    def __init__(self, fixture, folder):
        self.db = {"reservations": json.loads((folder / "reservations.json").read_text())}

    @tool(read_only=True)
    def look_up(self, id):
        return self.db["reservations"][id]

    @tool
    def cancel(self, id):
        reservation = self.db["reservations"][id]
        reservation["status"] = "cancelled"
        payments = reservation["payment_history"]
        payments += [each | {"amount": -each["amount"]} for each in payments]

    @tool
    def add_bags(self, id, bags):
        self.db["reservations"][id]["total_baggages"] += bags

    def state(self):
        return self.db
"""
AGENT = """\
import time

def run(input, tools):
    with open("starts.log", "a") as log:
        print(time.time(), file=log)
    for step in input:
        for name, arguments in step.items():
            tools[name](**arguments)
"""


def write(root, cases, copies, trials):
    source = Path(os.environ["SEALED_EVAL_DATA"], "tau-bench/airline_database/reservations.json")
    one = json.loads(source.read_text())
    ids = list(one)

    def steps(n):
        writes = [{"add_bags": {"id": ids[n], "bags": 1 + n % 3}}, {"cancel": {"id": ids[-1 - n]}}]
        return [{"look_up": {"id": ids[n]}}, *[writes, writes[:1], writes[1:]][n % 3]]

    rows = [{"id": f"c{n}", "input": steps(n), "reference": {"steps": steps(n)}} for n in range(cases)]
    config = {"world": "world.py:World", "verifier": "verifier.py", "cases": ["cases.jsonl"]}
    files = {
        "suite/reservations.json": json.dumps({id + "x" * n: one[id] for n in range(copies) for id in ids}, indent=2),
        "suite/world.py": WORLD,
        "suite/verifier.py": "def check_database(after, reference):\n    assert after == reference\n",
        "suite/cases.jsonl": "".join(json.dumps(row) + "\n" for row in rows),
        "suite/near_misses.yaml": json.dumps([{"case": "c0", "steps": steps(1)}]),
        "suite/sealed.yaml": json.dumps(config | {"gate": {"floors": {"all": 0.9}, "trials": trials}}),
        "agent.py": AGENT,
        "pytest.ini": "",
    }
    (root / "suite").mkdir()
    for name, text in files.items():
        (root / name).write_text(text)


def measure(root, *arguments):
    """Seconds on the clock and of processor time, and the peak megabytes of all the command's processes together."""
    start, peak, seconds = time.time(), 0, {}
    command = psutil.Popen([sys.executable, "-m", *arguments], cwd=root, stdout=subprocess.DEVNULL)
    while command.poll() is None:
        held = 0
        with suppress(psutil.Error):
            for process in [command, *command.children(recursive=True)]:
                memory = process.memory_full_info()
                held += getattr(memory, "pss", memory.rss)
                seconds[process.pid] = sum(process.cpu_times()[:2])
        peak = max(peak, held)
        time.sleep(0.25)
    assert command.returncode == 0
    return f"{time.time() - start:.1f} s, {sum(seconds.values()):.1f} processor seconds, {peak / 1e6:.0f} MB"


def seal(root):
    print("seal:", measure(root, "pytest_sealed_eval.cli", "seal", "suite", "-m", "benchmark"), flush=True)


def run(root):
    start = time.time()
    cost = measure(root, "pytest", "--sealed", "suite", "--sealed-agent=agent.py:run")
    starts = list(map(float, (root / "starts.log").read_text().split()))
    stored = sum(file.stat().st_size for file in max((root / ".sealed/runs").iterdir()).rglob("*"))
    print(f"{len(starts)} trials: {cost}; first after {min(starts) - start:.1f} s; stores {stored / 1e6:.1f} MB")


def main(cases=115, copies=1, trials=1):
    with tempfile.TemporaryDirectory() as name:
        write(Path(name), cases, copies, trials)
        seal(Path(name))
        run(Path(name))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
