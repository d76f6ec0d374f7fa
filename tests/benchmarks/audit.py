"""Time `sealed seal` on suites of several kinds, and the calibration that every run starts with.

python tests/benchmarks/audit.py [answers | own_verifier | sqlite | large_state ...]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from pytest_sealed_eval.calibration.audit import audit
from pytest_sealed_eval.calibration.calibrate import calibrate
from pytest_sealed_eval.calibration.types import Extensions
from pytest_sealed_eval.core.dates import utc_today
from pytest_sealed_eval.core.progress import Progress
from pytest_sealed_eval.pipeline import open_suite
from pytest_sealed_eval.workers.graders.grader import Grader

OWN_VERIFIER = "def check_equal(case, answer):\n    assert answer.strip() == case.expected\n"
SHOP = """\
from pytest_sealed_eval import SQLiteWorld, tool

class World(SQLiteWorld):
    schema = "CREATE TABLE orders (id INTEGER PRIMARY KEY, customer TEXT, status TEXT)"

    @tool
    def cancel(self, id):
        self.db.execute("UPDATE orders SET status = 'cancelled' WHERE id = ?", (id,))
"""
SHOP_VERIFIER = """\
def check_cancelled(case, before, after):
    wanted = [row | {"status": "cancelled"} if row["id"] == case.expected else row for row in before["orders"]]
    assert after["orders"] == wanted
"""


def answers(size):
    cases = [{"id": f"c{n}", "input": f"What is twice {n}?", "expected": str(2 * n)} for n in range(size)]
    return cases, {"verifier": "number"}, {}, {"answer": "3"}


def own_verifier(size):
    cases, _, _, near_miss = answers(size)
    return cases, {"verifier": "verifier.py"}, {"verifier.py": OWN_VERIFIER}, near_miss


def sqlite(size, rows=3):
    def case(n):
        fixture = {"orders": [[n + k, f"customer {n + k}", "open"] for k in range(rows)]}
        reference = {"steps": [{"cancel": {"id": n}}]}
        return {"id": f"c{n}", "input": f"Cancel {n}.", "fixture": fixture, "expected": n, "reference": reference}

    config = {"verifier": "verifier.py", "world": "world.py:World"}
    files = {"verifier.py": SHOP_VERIFIER, "world.py": SHOP}
    return [case(n) for n in range(size)], config, files, {"steps": [{"cancel": {"id": 2}}]}


def large_state(size):
    return sqlite(size, rows=1_200)


# A child's peak memory counts what this process holds, so the large suites come last.
WORKLOADS = [
    (answers, 1_000),
    (answers, 10_000),
    (sqlite, 1_000),
    (own_verifier, 10_000),
    (large_state, 50),
    (answers, 100_000),
]


def write(folder, cases, config, files, near_miss):
    config = config | {"cases": ["cases.jsonl"], "gate": {"floors": {"all": 0.9}}}
    files = files | {
        "sealed.yaml": json.dumps(config),
        "cases.jsonl": "".join(json.dumps(case) + "\n" for case in cases),
        "near_misses.yaml": json.dumps([{"case": "c1"} | near_miss]),
    }
    for name, text in files.items():
        (folder / name).write_text(text)


def command(*arguments):
    """Seconds on the clock, seconds of processor time and peak megabytes of one `sealed` command."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "pytest_sealed_eval.cli", *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, megabytes


def live(loaded):
    """Seconds of processor time, with those of the workers."""
    start = time.process_time() + sum(os.times()[2:4])
    with Grader(loaded.suite) as grader:
        calibrated = calibrate(loaded.suite, grader, loaded.lock, Extensions(), Progress())
    assert not audit(loaded.suite, calibrated, None, utc_today()).problems + calibrated.problems
    return time.process_time() + sum(os.times()[2:4]) - start


def main(kinds):
    print("suite           cases  seal: clock  processor  memory  in a run: processor")
    for make, size in WORKLOADS:
        if kinds and make.__name__ not in kinds:
            continue
        with tempfile.TemporaryDirectory() as name:
            Path(name, "pytest.ini").write_text("[pytest]\n")  # Else the whole temporary folder is the project.
            (suite := Path(name, "suite")).mkdir()
            write(suite, *make(size))
            clock, processor, megabytes = command("seal", suite, "-m", "benchmark")
            loaded = open_suite(suite)
            best = min(live(loaded) for _ in range(2))
        print(f"{make.__name__:12}  {size:7,}  {clock:9.2f} s  {processor:7.2f} s  {megabytes:3.0f} MB  {best:17.3f} s")


if __name__ == "__main__":
    main(sys.argv[1:])
