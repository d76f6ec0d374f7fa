"""Seal and run trivial coding tasks, timed in bare pytest runs: python tests/benchmarks/workspaces.py [TASKS]"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from tabulate import tabulate

sys.path.insert(0, str(Path(__file__).parent.parent))

from support.project import Project

AGENT = """
    import os, time

    def agent(input, tools):
        with open(os.environ["CALLS"], "a") as calls:
            print(time.time(), file=calls)
        (tools.workdir / "calc.py").write_text(f"def scale(n):\\n    return {input} * n\\n")
"""
VERIFIER = "def check_tests(case, workspace):\n    workspace.assert_tests_pass(case.expected)\n"
NEAR_MISSES = 5
BARE_RUNS = 7


def source(factor):
    return {"calc.py": f"def scale(n):\n    return {factor} * n\n"}


def task(factor):
    test = f"from calc import scale\n\ndef test_scale():\n    assert str(scale(3)) == '{3 * factor}'\n"
    files = {"fixture": source(0), "expected": {"test_calc.py": test}, "reference": {"files": source(factor)}}
    return {"id": f"times-{factor}", "input": factor} | files


def seconds(project, *arguments, **variables):
    started = time.perf_counter()
    result = project.python("-m", *arguments, env=variables, timeout=900)
    assert result.code == 0, result
    return time.perf_counter() - started


def main():
    size = int(sys.argv[1]) if sys.argv[1:] else 40
    cases = [task(factor) for factor in range(1, size + 1)]
    near_misses = [{"case": case["id"], "files": source(-1)} for case in cases[:NEAR_MISSES]]
    with tempfile.TemporaryDirectory() as folder, tempfile.NamedTemporaryFile("r") as calls:
        project = Project(Path(folder))
        options = {"world": "workspace", "verifier": "verifier.py"}
        project.suite(cases, near_misses, AGENT, {"verifier.py": VERIFIER}, seal=False, **options)
        project.write(source(1) | cases[0]["expected"], "bare")
        # With no plugin, a bare run is as quick as it can be.
        bare = statistics.median(seconds(project, "pytest", "bare", PYTEST_ADDOPTS="") for _ in range(BARE_RUNS))
        sealing = seconds(project, "pytest_sealed_eval.cli", "seal", "suite", "-m", "first")
        started = time.time()
        run = seconds(project, "pytest", "--sealed", "suite", CALLS=calls.name)
        first_call = float(calls.readline()) - started
    steps = {"a bare pytest run": bare, "sealing": sealing, "a run's first agent call": first_call, "the run": run}
    rows = [[step, taken, taken / bare] for step, taken in steps.items()]
    print(tabulate(rows, [f"{size} tasks", "seconds", "bare runs"], "github", floatfmt=".2f"))


if __name__ == "__main__":
    main()
