"""Time reading a suite in each format: python tests/benchmarks/loading.py [CASES]."""

import json
import sys
import tempfile
import time
from pathlib import Path

from pytest_sealed_eval.suite.load import load_suite
from pytest_sealed_eval.suite.snapshot import take


def texts(size):
    rows = [{"id": f"c{n}", "input": f"What is {n} plus {n}?", "expected": f"It is {2 * n}"} for n in range(size)]
    return {
        "jsonl": "".join(json.dumps(row) + "\n" for row in rows),
        "json": json.dumps(rows, indent=2),
        "csv": "id,input,expected\n" + "".join(",".join(row.values()) + "\n" for row in rows),
        "yaml": "".join("- id: {id}\n  input: {input}\n  expected: {expected}\n".format(**row) for row in rows),
    }


def milliseconds(snapshot, sealed):
    start = time.process_time()
    load_suite(snapshot, sealed=sealed)
    return 1000 * (time.process_time() - start)


def main(size):
    print(f"{size:,} cases, CPU milliseconds, best of 3\nformat    sealed  unsealed")
    for suffix, text in texts(size).items():
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "sealed.yaml").write_text("verifier: exact\n")
            Path(folder, f"cases.{suffix}").write_text(text)
            snapshot = take(Path(folder))
            best = [min(milliseconds(snapshot, sealed) for _ in range(3)) for sealed in (True, False)]
            print(f"{suffix:8}{best[0]:8.0f}{best[1]:10.0f}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10_000)
