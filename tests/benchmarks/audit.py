"""Time `sealed audit` on answer suites of growing size, and the calibration that every run starts with.

python tests/benchmarks/audit.py [CASES ...]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from datetime import date
from pathlib import Path

from pytest_sealed_eval.calibration.audit import audit
from pytest_sealed_eval.calibration.qualify import qualify
from pytest_sealed_eval.instrument.instrument import Instrument
from pytest_sealed_eval.model.calibration import Extensions
from pytest_sealed_eval.model.progress import Progress
from pytest_sealed_eval.opening import open_suite


def write(folder, size):
    cases = ({"id": f"c{n}", "input": f"What is twice {n}?", "expected": str(2 * n)} for n in range(size))
    (folder / "cases.jsonl").write_text("".join(json.dumps(case) + "\n" for case in cases))
    (folder / "near_misses.yaml").write_text("- {case: c1, answer: '3'}\n")
    (folder / "sealed.yaml").write_text("verifier: number\ncases: [cases.jsonl]\ngate: {floors: {all: 0.9}}\n")


def command(*arguments):
    """Seconds on the clock, seconds of processor time and peak megabytes of one `sealed` command."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "pytest_sealed_eval.cli", *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, megabytes


def live(opened):
    start = time.process_time()
    with Instrument(opened.suite) as instrument:
        qualification = qualify(opened.suite, instrument, opened.lock, Extensions(), Progress())
    assert not audit(opened.suite, qualification, None, date.today()).problems + qualification.problems
    return time.process_time() - start


def main(sizes):
    print("  cases  audit: clock  processor  memory  in a run: processor")
    for size in sizes:
        with tempfile.TemporaryDirectory() as name:
            write(Path(name), size)
            clock, processor, megabytes = command("audit", name)
            command("seal", name, "-m", "benchmark")
            opened = open_suite(Path(name))
            best = min(live(opened) for _ in range(5))
        print(f"{size:7,}  {clock:10.2f} s  {processor:7.2f} s  {megabytes:3.0f} MB  {1000 * best:16.0f} ms")


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [1_000, 10_000, 100_000])
