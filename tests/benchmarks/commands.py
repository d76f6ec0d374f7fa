"""Time every command on a small and a large suite: python tests/benchmarks/commands.py [SIZE ...]"""

import sys
import tempfile
import time
from pathlib import Path

from tabulate import tabulate

sys.path.insert(0, str(Path(__file__).parent.parent))

from support.project import Project

AGENTS = """
    def old(input):
        return str(2 * int(input))

    def new(input):
        return old(input) if int(input) % 10 else "no idea"
"""
VERIFIER = "def check_answer(case, answer):\n    assert answer == case.expected\n"
CLAIMS = {"doubling": {"says": "It doubles numbers.", "premises": {"always": {"depends": ["agent"], "slice": "all"}}}}
RUN = "pytest --sealed suite"
STEPS = [
    ("sealed init suite --from=rows.csv --agent=agents.py:old", {}),
    ("sealed audit suite", {"suite/claims.yaml": CLAIMS}),
    ("sealed seal suite -m first", {}),
    ("sealed check suite", {}),
    (RUN, {}),
    (f"{RUN} --sealed-resume=last", {}),
    (f"{RUN} --sealed-agent=run:last", {}),
    (f"{RUN} --sealed-agent=replay:replay.csv", {}),
    (f"{RUN} --sealed-agent=agents.py:new --sealed-baseline=agents.py:old", {}),
    ("sealed show", {}),
    ("sealed show c7", {}),
    ("sealed log", {}),
    ("sealed report --html=report.html", {}),
    ("sealed claims suite", {}),
    ("sealed why c10 --suite=suite --agent=agents.py:new --baseline=agents.py:old", {}),
    (f"{RUN} -k c7", {}),
    ("sealed ledger verify", {}),
    ("sealed add suite --from=corrections.csv", {"corrections.csv": "input,draft,sent\n0,1,0\n"}),
]
PYTHON_VERIFIER = ["sealed seal suite -m verifier --loosen", RUN]


def timed(project, command):
    program, *arguments = command.split()
    started = time.perf_counter()
    result = project.python("-m", {"sealed": "pytest_sealed_eval.cli"}.get(program, program), *arguments, timeout=900)
    assert result.code in (0, 10, 12), (command, result)
    return time.perf_counter() - started


def measure(size):
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder))
        rows = "id,question,answer\n" + "".join(f"c{n},{n},{2 * n}\n" for n in range(1, size + 1))
        replay = "case,answer\n" + "".join(f"c{n},{2 * n}\n" for n in range(1, size + 1))
        project.write({"agents.py": AGENTS, "rows.csv": rows, "replay.csv": replay})
        seconds = {}
        for command, files in STEPS:
            project.write(files)
            seconds[command] = timed(project, command)
            if command.startswith("sealed init"):
                cases = [{"path": "rows.csv", "fields": {"id": "id", "input": "question", "expected": "answer"}}]
                gate = {"floors": {"all": 0.8}, "trials": 1}
                settings = {"agent": "../agents.py:old", "cases": cases, "verifier": "exact", "gate": gate}
                project.write({"suite/sealed.yaml": settings})
        project.write({"sealed.yaml": settings | {"verifier": "verifier.py"}, "verifier.py": VERIFIER}, "suite")
        return seconds | {f"{command} (Python verifier)": timed(project, command) for command in PYTHON_VERIFIER}


def main():
    sizes = [int(size) for size in sys.argv[1:]] or [10, 10_000]
    columns = [measure(size) for size in sizes]
    rows = [[f"`{command}`", *(column[command] for column in columns)] for command in columns[0]]
    print(tabulate(rows, ["seconds", *(f"{size:,} cases" for size in sizes)], "github", floatfmt=".2f"))


if __name__ == "__main__":
    main()
