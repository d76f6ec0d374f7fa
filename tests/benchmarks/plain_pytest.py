"""What installing the plugin adds to a plain `pytest` run: python tests/benchmarks/plain_pytest.py

It makes two virtual environments, which differ only in this package and its dependencies, and times a trivial test.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

REPEATS = 100


def main():
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("PYTEST_", "PYTHON"))}
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        (root / "test_one.py").write_text("def test_one():\n    assert 1 < 2\n")
        times = {"without": [], "with": []}
        for name, requirement in {"without": "pytest", "with": Path(__file__).parents[2]}.items():
            subprocess.run([sys.executable, "-m", "venv", root / name], check=True)
            subprocess.run([root / name / "bin/pip", "install", "-qq", requirement], check=True)
        for _ in range(REPEATS):
            for name, found in times.items():
                started = time.perf_counter()
                command = [root / name / "bin/pytest", "test_one.py"]
                subprocess.run(command, cwd=root, env=environment, stdout=subprocess.DEVNULL, check=True)
                found.append(1000 * (time.perf_counter() - started))
    for name, found in times.items():
        print(f"{name} the plugin: median {statistics.median(found):.1f} ms, least {min(found):.1f} ms")


if __name__ == "__main__":
    main()
