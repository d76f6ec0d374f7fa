"""Time each feature through its commands, at a usual size and at ten times that.

    python tests/benchmarks/features.py [FEATURE ...]

It needs Linux, git, and the extras `math`, `xlsx` and `parquet`. Every agent is instant.
Each feature writes a project for a size, and yields the commands to time in it.
"""

import ctypes
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from random import Random

import openpyxl
import pyarrow.parquet
import yaml
from tabulate import tabulate

sys.path.insert(0, str(Path(__file__).parent.parent))

from support.model_server import serving_models
from support.project import Project, doubles

SEAL, RUN, AUDIT = "sealed seal suite -m first", "pytest --sealed suite", "sealed audit suite"
REPORTS = ("--sealed-json=r.json", "--sealed-markdown=r.md", "--sealed-html=r.html", "--junitxml=r.xml")
GATE = {"floors": {"all": 0.5}, "trials": 1}
PR_SET_CHILD_SUBREAPER = 36

LOOKUP_AGENT = """
    import json
    ANSWERS = json.load(open("answers.json"))

    def agent(input):
        return ANSWERS[input]
"""
SAME_WORDS = "def check_answer(case, answer):\n    assert str(answer).split() == case.expected.split()\n"
SCORE = """
    from pytest_sealed_eval import score

    @score
    def closeness(case, answer):
        return 1 / (1 + abs(len(str(answer)) - len(case.expected)))
"""
EDITING_AGENT = """
    def agent(input, tools):
        file = tools.workdir / "calc.py"
        file.write_text(file.read_text().replace("0 * n", f"{input if input % 5 else -1} * n", 1))
"""
CHECK_TESTS = "def check_tests(case, workspace):\n    workspace.assert_tests_pass(case.expected)\n"
CHECK_FILE = "def check_file(case, workspace):\n    assert workspace.read('calc.py') == case.expected\n"
CALLING_AGENT = """
    import httpx2
    client = httpx2.Client(base_url="URL", trust_env=False)

    def agent(input):
        for step in range(3):
            messages = [{"role": "user", "content": f"Step {step} for {input}. " + "Take care. " * 400}]
            client.post("/chat/completions", json={"model": "gpt-4o", "messages": messages}).raise_for_status()
        return str(2 * input)

    def changed(input):
        return agent(input)
"""
ENDINGS = {
    "number": lambda n: (str(n), f"So she is left with **${n:,}** in all."),
    "choice": lambda n: ("ABCD"[n % 4], f"That rules out the others, so the answer is ({'ABCD'[n % 4]})."),
    "json": lambda n: ({"total": n, "paid": True}, f'```json\n{{"total": {n}, "paid": true}}\n```'),
    "math": lambda n: (rf"\frac{{\sqrt{{{n}}}}}{{7}}", rf"Hence $\boxed{{\dfrac{{\sqrt{{{n}}}}}{{7}}}}$."),
}
PROGRAMS = (
    "SELECT c.name, SUM(o.total) FROM clients c JOIN orders o ON o.client = c.id WHERE o.total > {n} AND o.paid = 1"
    " GROUP BY c.name ORDER BY 2 DESC LIMIT 5",
    "def largest(items):\n    best = None\n    for item in items:\n"
    "        if item < {n} and (best is None or item > best):\n"
    "            best = item + 1\n    return best\n",
)


def working(random, steps=40):
    """The steps of a worked solution, about 4 kB."""
    pairs = [(random.randint(2, 900), random.randint(2, 90)) for _ in range(steps)]
    step = "{}. **Next month:** she buys {} boxes at ${} each, which is \\( {} \\times {} = {} \\), if I count it.\n"
    return "".join(step.format(number, a, b, a, b, a * b) for number, (a, b) in enumerate(pairs, 1))


def final_answers(verifier, project, size):
    random = Random(size)
    ends = {f"Problem {n}": ENDINGS[verifier](random.randint(2, 99_999)) for n in range(size)}
    cases = [{"id": f"c{n}", "input": text, "expected": ends[text][0]} for n, text in enumerate(ends)]
    project.write({"answers.json": {text: working(random) + ending for text, (_, ending) in ends.items()}})
    project.suite(cases, agent=LOOKUP_AGENT, verifier=verifier, seal=False)
    yield from (SEAL, RUN)


def programs(project, size):
    cases = [{"id": f"c{n}", "input": f"Task {n}", "expected": PROGRAMS[n % 2].format(n=n)} for n in range(size)]
    project.suite(cases, files={"verifier.py": SAME_WORDS}, verifier="verifier.py", seal=False)
    yield SEAL


def bare_grader(project, size):
    project.write({"cases.jsonl": doubles(size), "grader.py": SAME_WORDS})
    yield "sealed audit cases.jsonl --verifier=grader.py"


def assertions(project, size):
    cases = [case | {"assert": [{"contains": case["expected"]}, {"regex": r"^\d+$"}]} for case in doubles(size)]
    agent = "def agent(input):\n    return str(2 * input + (input % 5 == 0))\n"
    settings = {"verifier": "verifier.py", "assert": ["exact", {"max-seconds": 60}], "gate": GATE}
    project.suite(cases, agent=agent, files={"verifier.py": SCORE}, seal=False, **settings)
    yield from (SEAL, RUN, f"{RUN} {' '.join(REPORTS)}")


def conversations(project, size):
    project.sealed_in_process("init", "suite", "--template=conversation")
    four = yaml.safe_load((project.root / "suite/cases.yaml").read_text())
    more = [four[n % 4] | {"id": f"c{n}", "input": f"{four[n % 4]['input']} I am client {n}."} for n in range(size - 4)]
    project.write({"suite/cases.yaml": four + more})
    yield from (SEAL, RUN, "sealed report --html=r.html")


def imports(project, size):
    tests = [{"vars": {"n": n}, "assert": [{"type": "icontains", "value": f"no. {n}."}]} for n in range(size)]
    cases = [{"name": f"c{n}", "inputs": n, "expected_output": str(2 * n)} for n in range(size)]
    dataset = {"cases": cases, "evaluators": ["EqualsExpected"]}
    project.write({"promptfooconfig.yaml": yaml.safe_dump({"tests": tests}), "dataset.yaml": yaml.safe_dump(dataset)})
    yield from ("sealed init one --from=promptfooconfig.yaml", "sealed init two --from=dataset.yaml")


def tables(project, size):
    rows, book = doubles(size), openpyxl.Workbook()
    for row in (rows[0], *map(dict.values, rows)):
        book.active.append(list(row))
    project.suite(agent="def agent(input):\n    return str(2 * int(input))\n", seal=False)
    settings = json.loads((project.root / "suite/sealed.yaml").read_text())
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), project.root / "rows.parquet")
    book.save(project.root / "rows.xlsx")
    for kind in ("xlsx", "parquet"):
        yield f"sealed init new-{kind} --from=rows.{kind}"
        project.write({"sealed.yaml": settings | {"cases": [f"rows.{kind}"], "near_misses": ["misses.yaml"]}}, kind)
        project.write({"misses.yaml": [{"case": "c1", "answer": "wrong"}]}, kind)
        shutil.copy(project.root / f"rows.{kind}", project.root / kind)
        project.seal(kind)
        yield f"pytest --sealed {kind}"


def shared_replies(project, size):
    with serving_models(lambda conversation: "Done.") as server:
        project.suite(doubles(size), agent=CALLING_AGENT.replace("URL", server.url), gate=GATE)
        both = f"{RUN} --sealed-agent=agent.py:changed --sealed-baseline=agent.py:agent --sealed-replies=kept"
        yield from (both, f"{both} --sealed-html=r.html")


def source(factor):
    return f"def scale(n):\n    return {factor} * n\n"


def write_tasks(project, size, verifier, expected, fixture=None):
    cases = [
        {"id": f"t{n}", "input": n, "fixture": fixture or f"tasks/{n}/repo", "expected": expected(n)}
        | {"reference": {"files": {"calc.py": source(n)}}}
        for n in range(1, size + 1)
    ]
    files = {"verifier.py": verifier}
    for n in range(1, 0 if fixture else size + 1):
        test = f"from calc import scale\n\ndef test_scale():\n    assert str(scale(3)) == '{3 * n}'\n"
        files |= {f"tasks/{n}/repo/calc.py": source(0), f"tasks/{n}/tests/test_calc.py": test}
    near_misses = [{"case": "t1", "files": {"calc.py": source(-1)}}]
    project.suite(
        cases, near_misses, EDITING_AGENT, files, seal=False, world="workspace", verifier="verifier.py", gate=GATE
    )


def tested_tasks(project, size):
    write_tasks(project, size, CHECK_TESTS, lambda n: f"tasks/{n}/tests")
    yield from (SEAL, RUN)


def many_tasks(project, size):
    write_tasks(project, size, CHECK_FILE, source)
    yield from (SEAL, RUN, "sealed show t5", "sealed report --html=r.html")


def large_fixture(is_bundle, project, size):
    random, folder = Random(size), "origin" if is_bundle else "suite/repo"
    project.write({f"lib/{n // 50}/{n}.md": working(random) for n in range(size)} | {"calc.py": source(0)}, folder)
    if is_bundle:
        git = ["git", "-C", project.root / folder, "-c", "user.name=A", "-c", "user.email=a@example.com"]
        (project.root / "suite").mkdir()
        for words in ("init -q", "add .", "commit -qm start", "bundle create -q ../suite/start.bundle HEAD"):
            subprocess.run([*git, *words.split()], check=True)
    write_tasks(project, 5, CHECK_FILE, source, "start.bundle" if is_bundle else "repo")
    yield from (SEAL, RUN)


def large_project(project, size):
    for top, files in {"src": size // 2, "node_modules": size // 4, ".venv/lib": size // 4}.items():
        for n in range(0, files, 20):
            (folder := project.root / top / f"p{n // 1000}" / f"m{n}").mkdir(parents=True)
            for name in ("package.json", *(f"{each}.js" for each in range(19))):
                os.mknod(folder / name)
    project.write({".venv/pyvenv.cfg": "", "bot.py": "import json\nprint(2 * json.loads(input())['input'])\n"})
    project.write({"bot.yaml": {"command": [sys.executable, "./bot.py"]}})
    project.suite(doubles(10))
    yield from (RUN, f"{RUN} --sealed-agent=bot.yaml")


def history(project, size):
    claims = {"doubling": {"says": "It doubles.", "premises": {"always": {"depends": ["agent"], "slice": "all"}}}}
    project.write({"new.py": "def agent(input):\n    return str(2 * input + (input == 10))\n"})
    project.suite(doubles(100), files={"claims.yaml": claims}, gate=GATE)
    project.pytest("suite")
    (first,) = (project.root / ".sealed/runs").iterdir()
    for n in range(size):
        copy = shutil.copytree(first, first.with_name(f"20200101-{n:06}-{n:04x}"))
        for file in copy.glob("*.json"):
            file.write_text(file.read_text().replace(first.name, copy.name))
    yield from (RUN, f"{RUN} --sealed-baseline=run:last --sealed-html=r.html", "sealed show", "sealed log")
    yield from ("sealed report --html=r.html", "sealed claims suite")
    yield "sealed why c10 --suite=suite --agent=new.py:agent --baseline=agent.py:agent"
    yield "sealed prune"


FEATURES = {
    **{name: (partial(final_answers, name), 100, "worked solutions of 4 kB") for name in ("number", "choice", "json")},
    "math": (partial(final_answers, "math"), 20, "worked solutions of 4 kB"),
    "programs": (programs, 100, "answers in SQL and Python, with a Python check"),
    "grader": (bare_grader, 200, "cases"),
    "assertions": (assertions, 200, "cases with four assertions and a score"),
    "conversations": (conversations, 40, "cases of 2 to 4 turns"),
    "imports": (imports, 500, "cases"),
    "tables": (tables, 500, "rows"),
    "replies": (shared_replies, 30, "cases of three model calls"),
    "tests": (tested_tasks, 4, "tasks with hidden tests"),
    "tasks": (many_tasks, 40, "tasks with a check of a file"),
    "fixture": (partial(large_fixture, False), 100, "files for each of 5 tasks"),
    "bundle": (partial(large_fixture, True), 100, "files for each of 5 tasks"),
    "project": (large_project, 10_000, "files, half of them in node_modules and .venv"),
    "history": (history, 100, "stored runs of 100 cases"),
}


def processor_seconds():
    """Of all children so far. A worker that outlives its command has become a child of ours."""
    with suppress(ChildProcessError):
        while True:
            os.wait()
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def timed(project, command):
    program, *arguments = command.split()
    used, started = processor_seconds(), time.perf_counter()
    result = project.python("-m", {"sealed": "pytest_sealed_eval.cli"}.get(program, program), *arguments, timeout=900)
    seconds = time.perf_counter() - started
    assert result.code == (12 if arguments[0] == "why" else 0), (command, result)
    return f"{seconds:.2f} ({processor_seconds() - used:.2f})"


def measure(feature, size):
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder))
        return {command: timed(project, command) for command in feature(project, size)}


def main():
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    rows = []
    for name in sys.argv[1:] or FEATURES:
        feature, size, unit = FEATURES[name]
        usual, large = measure(feature, size), measure(feature, 10 * size)
        titles = {next(iter(usual)): f"{name}: {size:,} {unit}"}
        rows += [[titles.get(command), f"`{command}`", usual[command], large[command]] for command in usual]
    print(tabulate(rows, ["seconds (of the processor)", "command", "at that size", "at ten times"], "github"))


if __name__ == "__main__":
    main()
