"""Appending to and verifying a ledger as it grows: python tests/benchmarks/ledger.py"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from pytest_sealed_eval.core.dates import utc_today
from pytest_sealed_eval.evidence.predictions.ledger import Ledger
from pytest_sealed_eval.runs.header import AgentIdentity
from pytest_sealed_eval.runs.ledger.chain import append, record_decision
from pytest_sealed_eval.runs.ledger.types import Prediction
from pytest_sealed_eval.runs.report import Report

REPORT = Report("refunds", "evals/refunds", "released", "1.0.0", "f" * 64, "20270102-080000-0001a2b")
AGENTS = {"candidate": AgentIdentity("agents.py:agent", {"agents.py": "e" * 64})}
CLAIM = "this refund will not be disputed within 30 days"


def milliseconds(work, *arguments):
    started = time.perf_counter()
    work(*arguments)
    return 1000 * (time.perf_counter() - started)


def measure(ledger, size):
    count = ledger.verify()[0] if ledger.path.exists() else 0
    today = utc_today()
    append(ledger.path, [Prediction(f"p{n}", CLAIM, today, today, 0.9, "refund") for n in range(count, size)])
    command = [sys.executable, "-m", "pytest_sealed_eval.cli", "ledger", "verify", f"--ledger={ledger.path}"]
    verify = min(milliseconds(subprocess.check_output, command) for _ in range(3))
    decision = median(milliseconds(record_decision, ledger.path, REPORT, AGENTS) for _ in range(50))
    predict = median(milliseconds(lambda: ledger.predict(CLAIM, due="30d")) for _ in range(50))
    settle = median(milliseconds(ledger.settle, f"p{n}", True) for n in range(size - 50, size))
    print(
        f"{size:>7,} entries   append a decision {decision:.2f} ms   predict {predict:.2f} ms   "
        f"settle {settle:.2f} ms   sealed ledger verify (whole process) {verify / 1000:.2f} s"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for size in (100, 10_000, 100_000):
            measure(Ledger(Path(scratch, "ledger.jsonl")), size)
