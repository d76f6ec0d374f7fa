"""`sealed check` beside `sha256sum`, and the time to read a large lock: python tests/benchmarks/seal_check.py

It needs `sha256sum` and 1 GB in the temporary folder. Files are in the page cache for both.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

from pytest_sealed_eval.seal.lock import read_lock

SEALED = [sys.executable, "-m", "pytest_sealed_eval.cli"]
SHA256SUM = ["sh", "-c", "find . -type f -print0 | xargs -0 sha256sum"]
REPEATS = 5


def make_suite(folder, cases, files, size):
    folder.mkdir()
    rows = (json.dumps({"id": f"case-{n}", "input": n, "expected": str(2 * n)}) for n in range(cases))
    (folder / "cases.jsonl").write_text("\n".join(rows))
    (folder / "near_misses.yaml").write_text("- {case: case-1, answer: wrong}")
    (folder / "sealed.yaml").write_text("{verifier: exact, cases: [cases.jsonl]}")
    for n in range(files):
        path = folder / "fixtures" / str(n // 200) / f"{n}.bin"
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            for at in range(0, size, 1 << 20):
                file.write(os.urandom(min(1 << 20, size - at)))
    subprocess.run([*SEALED, "seal", ".", "-m", "benchmark"], cwd=folder, check=True, stdout=subprocess.DEVNULL)


def measure(command, folder):
    """Wall seconds, CPU seconds and peak megabytes (on Linux) of one whole process."""
    started = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main():
    with tempfile.TemporaryDirectory() as cache:
        # An installed package has its bytecode.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = cache
        for name, cases, files, size in [
            ("10 cases", 10, 0, 0),
            ("20,000 files of 2 kB", 10, 20_000, 2000),
            ("1 GB in 10 files", 10, 10, 10**8),
            ("1 GB in one file", 10, 1, 10**9),
            ("10,000 cases", 10_000, 0, 0),
        ]:
            with tempfile.TemporaryDirectory() as scratch:
                make_suite(folder := Path(scratch, "suite"), cases, files, size)
                runs = [(measure([*SEALED, "check"], folder), measure(SHA256SUM, folder)) for _ in range(REPEATS)]
                ours, theirs = map(min, zip(*runs, strict=True))
                lock = min(timeit.repeat(lambda folder=folder: read_lock(folder), number=1, repeat=REPEATS))
            print(
                f"{name:22} sealed check {ours[0]:.3f} s (CPU {ours[1]:.3f}, {ours[2]:.0f} MB)   "
                f"sha256sum {theirs[0]:.3f} s (CPU {theirs[1]:.3f})   reading the lock {lock * 1000:.1f} ms"
            )


if __name__ == "__main__":
    main()
