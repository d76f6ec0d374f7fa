"""An empty subclass of a built-in world, side by side with that world."""

import json
import re

import pytest
from msgspec.structs import replace

from pytest_sealed_eval.seal.lock import read_lock, write_lock
from support.in_process import InProcess

ASKS_ONCE = """
    def agent(input, tools):
        tools.ask("Is the moon full?")
        return "gremlins"
"""
WRITES_NOTES = """
    def agent(input, tools):
        tools.write_file("notes.txt", "later")
"""
FILINGS = """
    from pytest_sealed_eval import SQLiteWorld, tool

    class Filings(SQLiteWorld):
        schema = "CREATE TABLE filed (usd INTEGER)"

        @tool
        def file(self, usd: int):
            self.db.execute("INSERT INTO filed VALUES (?)", (usd,))
"""
STATE_VERIFIER = "def check_state(after, reference):\n    assert after == reference"


def interview(project, world):
    facts = {"lights": {"says": "They are off.", "deciding": True}}
    cases = [
        {"id": id, "input": id, "fixture": {"facts": facts}, "expected": answer, "reference": reference}
        for id, answer in (("c1", "no power"), ("c2", "unplugged"))
        for reference in [{"steps": [{"ask": {"question": "lights?"}}], "answer": answer}]
    ]
    project.suite(cases, agent=ASKS_ONCE, world=world, grade_answer=True, seal=False, gate=gate(3))


def graded_interview(project, world):
    interview(project, world)
    verifier = "def check_it(case, answer, after):\n    assert not after['missing'] and answer == case.expected"
    settings = json.loads((project.root / "suite/sealed.yaml").read_text()) | {"verifier": "verifier.py"}
    project.write({"sealed.yaml": settings, "verifier.py": verifier}, "suite")


def workspace(project, world):
    cases = [{"id": f"c{n}", "fixture": "task", "input": n, "reference": {"files": {"n": str(n)}}} for n in (1, 2)]
    files = {"verifier.py": STATE_VERIFIER, "task/n": "0", "hidden/test_n.py": ""}
    near_misses = [{"case": "c1", "files": {"n": "7"}}]
    project.suite(cases, near_misses, WRITES_NOTES, files, seal=False, world=world, verifier="verifier.py")


def sqlite(project, world):
    cases = [{"id": f"c{n}", "input": n, "reference": {"steps": [{"file": {"usd": n}}]}} for n in (1, 2)]
    files = {"verifier.py": STATE_VERIFIER, "filings.py": FILINGS}
    near_misses = [{"case": "c1", "steps": [{"file": {"usd": 7}}]}]
    agent = "def agent(input, tools):\n    tools.file(0)"
    project.suite(cases, near_misses, agent, files, seal=False, world=world, verifier="verifier.py")


def gate(trials):
    return {"floors": {"all": 1}, "trials": trials}


def observed(root, write_suite, world, subclass):
    """What a user sees of sealing, a refused run, `show`, `why` and `add`, without ids and times."""
    project = InProcess(root)
    write_suite(project, world)
    project.write({"world.py": subclass}, "suite")
    sealing = project.seal()
    run = project.pytest("-q")
    assert run.report["verdict"] == "refused", run
    shown = project.sealed("show", "c1")
    why = project.sealed("why", "c1", "--trials=1", "--world=suite")
    added = project.sealed("add", "suite", "--case=c1", "--verdict=fail")
    assert (shown.code, added.code) == (0, 0), (shown, added)
    assert "reference" in why.out, why
    rows = [path.read_text() for path in sorted((root / "suite").glob("added_*"))]
    text = "\n".join([sealing.out, run.out, shown.out, why.out, added.out, *rows]).replace(run.report["run"], "RUN")
    # A time too short to matter is left out, together with the words that lead up to it.
    return re.sub(r"\b[0-9a-f]{8,}\b|(,? +(median|in|under))*,? *[\d.]+ ?m?s\b|\d+:\d+(:\d+)?", "", text)


@pytest.mark.parametrize(
    ("write_suite", "world", "base", "sign"),
    [
        (interview, "interview", "pytest_sealed_eval import Interview", "never reached the agent"),
        pytest.param(
            workspace, "workspace", "pytest_sealed_eval import Workspace", "notes.txt: later", marks=pytest.mark.slow
        ),
        pytest.param(
            sqlite,
            "filings.py:Filings",
            "filings import Filings",
            "No case rewards holding back",
            marks=pytest.mark.slow,
        ),
    ],
)
@pytest.mark.extended
def test_an_empty_subclass_behaves_as_its_base(tmp_path, write_suite, world, base, sign):
    subclass = f"from {base} as Base\n\nclass Mine(Base):\n    pass\n"
    of_base = observed(tmp_path / "a", write_suite, world, subclass)
    assert observed(tmp_path / "b", write_suite, "world.py:Mine", subclass) == of_base
    assert sign in " ".join(of_base.split())


def test_asking_is_an_action_where_checks_read_the_state_and_a_lock_that_says_otherwise_stays_valid(tmp_path):
    project = InProcess(tmp_path)
    graded_interview(project, "interview")
    project.seal()
    lock = read_lock(tmp_path / "suite")
    assert {case.stance for case in lock.cases.values()} == {"act"}
    # `always-act` is given the reference of an `act` case only.
    cases = {
        id: replace(case, stance="hold", passes=tuple(name for name in case.passes if name != "always-act"))
        for id, case in lock.cases.items()
    }
    write_lock(tmp_path / "suite", replace(lock, cases=cases))
    assert project.pytest().report["verdict"] == "refused"
