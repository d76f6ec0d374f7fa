"""What confinement adds to a worker, to a command and to a whole run, in milliseconds of processor time.

python tests/benchmarks/confinement.py [TASKS]

The project is a git repository with a workspace suite of TASKS tasks (40), whose fixtures lie beside their hidden
tests, so that each needs an exception of its own. A worker pays once, for imports too; its forks and the commands that
it starts inherit the confinement. The command here stands for one run of code under test. Each figure is a median.
"""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import msgspec
from msgspec.structs import replace

sys.path.insert(0, str(Path(__file__).parent.parent))

from pytest_sealed_eval.core import launcher
from pytest_sealed_eval.pipeline import open_suite
from pytest_sealed_eval.workers import confining
from support.repository import GitProject

REPEATS = 21
WORKER = """
import sys, time, msgspec
from pytest_sealed_eval.workers import agent_service, worker
confinement = msgspec.json.decode(sys.stdin.read(), type=worker.wire.Confinement)
start = time.process_time()
worker.confine(confinement)
print(time.process_time() - start)
"""


def processor_seconds(action):
    def used():
        return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    def once():
        before = used()
        action()
        return used() - before

    return statistics.median(once() for _ in range(REPEATS))


def in_worker(confinement):
    given = msgspec.json.encode(confinement)
    runs = (subprocess.check_output([sys.executable, "-c", WORKER], input=given) for _ in range(REPEATS // 3))
    return statistics.median(map(float, runs))


def in_command(confinement, folder):
    confined = processor_seconds(lambda: launcher.run(["true"], folder, os.environ, confinement=confinement))
    return confined - processor_seconds(lambda: launcher.run(["true"], folder, os.environ))


def main(tasks=40):
    with tempfile.TemporaryDirectory() as top:
        root = Path(top, "project")
        root.mkdir()
        project = GitProject(root)
        cases = [{"id": f"t{n}", "input": "Fix it.", "fixture": f"tasks/{n}/repo"} for n in range(tasks)]
        files = {f"tasks/{n}/{name}": "" for n in range(tasks) for name in ("repo/code.py", "tests/test_code.py")}
        files["verifier.py"] = "def check_tests(workspace): ...\n"
        project.suite(cases, [{"case": "t0"}], files=files, world="workspace", verifier="verifier.py", seal=False)
        suite = open_suite(root / "suite", draft=True).suite

        def plan():
            return confining.for_agents(suite, confining.readable_files(suite, [], root), root, None)

        print(f"finding what to hide, once for a run: {1000 * processor_seconds(plan):.1f}")
        for mechanism in ("namespace", "landlock"):
            worker = in_worker(replace(plan(), mechanism=mechanism))
            command = in_command(replace(confining.for_code_under_test(suite, root), mechanism=mechanism), root)
            print(f"{mechanism}: a worker {1000 * worker:.1f}, a command {1000 * command:.1f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
