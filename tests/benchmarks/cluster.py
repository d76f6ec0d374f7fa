"""Throughput of a waiting agent on one Dask worker and on two: python tests/benchmarks/cluster.py"""

import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from support.dask_cluster import DaskCluster
from support.project import Project, doubles

CASES, THREADS, SECONDS = 400, 4, 0.5
AGENT = f"import time\ndef agent(input):\n    time.sleep({SECONDS})\n    return str(2 * input)"


def main():
    with tempfile.TemporaryDirectory() as folder, DaskCluster(Path(folder)) as cluster:
        project = Project(Path(folder, "project"))
        project.suite(doubles(CASES), agent=AGENT)
        rates = []
        for workers in (1, 2):
            cluster.add_workers(1, THREADS)
            started = time.perf_counter()
            result = project.pytest(f"--sealed-cluster={cluster.address}")
            rates.append(CASES / (time.perf_counter() - started))
            assert result.code == 0, result
            print(f"{workers} x {THREADS} threads: {rates[-1]:.1f} trials a second, whole process")
        print(f"growth: {rates[1] / rates[0]:.2f} times")


if __name__ == "__main__":
    main()
