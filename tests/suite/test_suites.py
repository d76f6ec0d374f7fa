"""From a folder to a `Suite`."""

import random
import re
import shutil
from contextlib import suppress
from datetime import date

import pytest

from pytest_sealed_eval.core.case import Attempt, Call
from pytest_sealed_eval.core.errors import Invalid
from pytest_sealed_eval.suite.load import load_suite
from pytest_sealed_eval.suite.snapshot import take

ANSWERS = {"sealed.yaml": "verifier: exact", "cases.yaml": "- {id: a, input: 1, expected: 2}"}
WORLD = {
    "sealed.yaml": "verifier: verifier.py\nworld: world.py:Shop",
    "cases.yaml": "- {id: a, input: 1}",
    "world.py": "",
    "verifier.py": "",
}
WORKSPACE = WORLD | {"sealed.yaml": "verifier: verifier.py\nworld: workspace"}


@pytest.fixture
def load(project):
    """Write a suite afresh and read it. Skipping validation must never change what is read."""

    def load(files):
        shutil.rmtree(project.root / "suite", ignore_errors=True)
        project.write(files, "suite")
        snapshot = take(project.root / "suite")
        suite = load_suite(snapshot, sealed=False)
        assert repr(load_suite(snapshot, sealed=True)) == repr(suite)
        return suite

    return load


@pytest.fixture
def refusal(load):
    def refusal(files):
        with pytest.raises(Invalid) as caught:
            load(files)
        assert all(problem.advice for problem in caught.value.problems)
        return str(caught.value)

    return refusal


def settings(text, base=ANSWERS):
    return base | {"sealed.yaml": f"{base['sealed.yaml']}\n{text}"}


def test_defaults(load):
    suite = load(ANSWERS)
    (case,) = suite.cases
    assert (suite.config.name, suite.near_misses) == ("suite", ())
    assert (case.reference, case.risk, case.file, case.line) == (Attempt(2), "medium", "cases.yaml", 1)


def test_a_sealed_suite_is_read_without_jsonschema(project):
    project.write(ANSWERS, "suite")
    script = """if True:
        import pathlib, sys
        from pytest_sealed_eval.suite.snapshot import take
        from pytest_sealed_eval.suite.load import load_suite
        for sealed in (True, False):
            assert load_suite(take(pathlib.Path("suite")), sealed=sealed).cases
            print("jsonschema" in sys.modules)
    """
    assert project.python("-c", script).out.split() == ["False", "True"]


def test_settings(load):
    gate = load(
        settings("gate: {floors: {risk:high+act: 0.5}, waive: {a: {reason: r, until: 2027-03-01}}}")
    ).config.gate
    assert (gate.floors, gate.waive["a"].until) == ({"risk:high+act": 0.5}, date(2027, 3, 1))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("cases.yaml", "".join(f"- {{id: {id}, input: x, expected: y}}\n" for id in ["007", "1.10", "1e5", "12"])),
        ("cases.csv", "id,input,expected\n007,x,y\n1.10,x,y\n1e5,x,y\n 12 ,x,y"),
        ("cases.jsonl", "".join(f'{{"id": {id}, "input": 1, "expected": 2}}\n' for id in ['"007"', "1.10", "1e5", 12])),
    ],
)
def test_ids_are_kept_as_typed(load, name, text):
    suite = load({"sealed.yaml": "verifier: exact", name: text, "near_misses.json": '[{"case": 1.10, "answer": 1.10}]'})
    assert [case.id for case in suite.cases] == ["007", "1.10", "1e5", "12"]
    assert (suite.near_misses[0].case, suite.near_misses[0].attempt.answer) == ("1.10", 1.1)


def test_default_ids_do_not_depend_on_row_order(load):
    rows = [{"input": "What is it?", "expected": n} for n in range(3)] + [{"input": [1], "expected": 3}]
    one, other = (load(ANSWERS | {"cases.yaml": each}).cases for each in (rows, rows[::-1]))
    assert {case.id: case.expected for case in one} == {case.id: case.expected for case in other}
    assert len({case.id for case in one}) == 4
    assert one[0].id.startswith("what-is-it-")


def test_a_spreadsheet_a_list_and_yes_are_read_as_written(load):
    suite = load(
        {
            "sealed.yaml": "verifier: exact\ncases: [sheet.csv, more/**/*.yaml]",
            "sheet.csv": '\ufeffID,Input,Expected,Risk,Tags\r\n1,"a, b",007,HIGH,"x, y"\r\n2,c,4,,\r\n'.encode(),
            "more/a.yaml": "- {id: 3, input: [a, b], expected: Yes, tags: [2024, x]}",
            "more/b/c.yaml": "- {id: 4, input: d, expected: 3.10, stance: Hold, reference: about 3}",
        }
    )
    assert [(case.id, case.input, case.expected, case.risk, case.tags) for case in suite.cases] == [
        ("1", "a, b", "007", "high", ("x", "y")),
        ("2", "c", "4", "medium", ()),
        ("3", ["a", "b"], "Yes", "medium", ("2024", "x")),
        ("4", "d", "3.10", "medium", ()),
    ]
    assert (suite.cases[3].stance, suite.cases[3].reference) == ("hold", Attempt("about 3"))


def test_fields_reach_into_other_peoples_rows(load):
    row = {"q": "2+2", "options": [4, 5], "gold": {"v1.0": ["4"]}, "risk": "?", "m": {"text": "5", "ok": False}}
    row |= {"n": {"text": "4", "ok": True}, "number": 7}
    near_misses = [{"case": "number", "answer": f"{model}.text", "verdict": f"{model}.ok"} for model in "mn"]
    config = {
        "verifier": "exact",
        "cases": {"path": "d.json", "rows": "examples", "fields": {"id": "number", "input": ["q", "options"]}},
        "near_misses": [{"path": "d.json", "rows": "examples", "fields": fields} for fields in near_misses],
    }
    config["cases"]["fields"]["expected"] = "gold.v1.0.0"
    suite = load({"sealed.yaml": config, "d.json": {"examples": [row]}})
    (case,) = suite.cases
    assert (case.id, case.input, case.expected, case.risk) == ("7", {"q": "2+2", "options": [4, 5]}, "4", "medium")
    assert [(each.attempt.answer, each.verdict) for each in suite.near_misses] == [("5", "fail"), ("4", "pass")]


def test_a_near_miss_may_name_its_case_by_input(load):
    suite = load(ANSWERS | {"cases.yaml": "- {input: Why?, expected: b}", "near_misses.yaml": "- {case: Why?}"})
    assert suite.near_misses[0].case == suite.cases[0].id


def test_steps_in_a_table(load):
    table = 'Case,Steps,Verdict\na,"[{""pay"": {""eur"": 4}}, ""stop""]",PASS\na,,'
    first, second = load(WORLD | {"near_misses.csv": table}).near_misses
    assert (first.attempt.steps, first.verdict) == ((Call("pay", {"eur": 4}), Call("stop")), "pass")
    assert (second.attempt, second.verdict, second.line) == (Attempt(), "fail", 3)


def test_preregistered_lists_are_the_reference_and_the_near_misses(load):
    cases = [{"id": "a", "input": 1, "expected": {"accept": ["x", "y"], "reject": ["z"]}}]
    suite = load({"sealed.yaml": "verifier: preregistered", "cases.yaml": cases})
    assert suite.cases[0].reference == Attempt("x")
    assert {each.attempt.answer: each.verdict for each in suite.near_misses} == {"x": "pass", "y": "pass", "z": "fail"}


def cases(text, base=ANSWERS):
    return base | {"cases.yaml": text}


def near_miss(text, base=ANSWERS):
    return base | {"near_misses.yaml": text}


PROBLEMS = [
    (cases("- input: 1\n  expected: 2\n  risk: hihg"), "cases.yaml:3: `risk` must be one of", "Did you mean 'high'?"),
    (cases("- input:\n    q: 1\n    expected: 2", WORLD), "cases.yaml:3: `expected` is indented under `input`"),
    (cases("- input: |\n    Why?\n    expected: 2"), "cases.yaml:1: `expected` is indented under `input`"),
    (cases("- {input: 1}"), "cases.yaml:1: the case has no `expected`"),
    (cases("- {expected: 1}"), "cases.yaml:1: the case has no `input`"),
    (cases("- {input: 1, expcted: 2}"), "cases.yaml:1: unknown key 'expcted'", "Did you mean 'expected'?"),
    (cases("- {input: Hi, you, expected: 2}"), "text that holds a comma needs quotes"),
    (cases("- {id: a}\n- {id: a}", WORLD), "cases.yaml:2: the id 'a' is already used at cases.yaml:1"),
    (cases("- reference:\n    stpes: []", WORLD), "cases.yaml:2: unknown key 'stpes'", "Did you mean 'steps'?"),
    (cases("- reference: {steps: [{a: 1}]}", WORLD), "cases.yaml:1: the arguments of 'a' must be a mapping"),
    (cases("- fixture: ../secrets", WORLD), "cases.yaml:1: `fixture` reaches outside"),
    (cases("- fixture: /etc", WORKSPACE), "cases.yaml:1: `fixture` reaches outside"),
    (cases("- fixture: {a/../../b: text}", WORKSPACE), "cases.yaml:1: `fixture` reaches outside"),
    (cases("- fixture: tsk", WORKSPACE) | {"task/a": ""}, "names no folder in the suite", "Did you mean 'task'?"),
    (cases(""), "the suite has no cases"),
    ({"sealed.yaml": "verifier: exact", "cases.csv": "Question,expected\na,b"}, "cases.csv:1: unknown column"),
    (near_miss("- case: aa"), "near_misses.yaml:1: no case has the id 'aa'", "Did you mean 'a'?"),
    (near_miss("- case: a\n  patch: x"), "near_misses.yaml:2: `patch` needs a world"),
    (near_miss("- {case: a, verdict: pass, fails: check_a}"), "`fails` names a check, but the verdict is pass"),
    (near_miss("- {case: a, verdict: maybe}"), "`verdict` must be one of fail, pass, not 'maybe'"),
    (near_miss("- {case: a, files: {'..\\x': y}}", WORKSPACE), "reaches outside the workspace"),
    (near_miss("- {case: a, files: {'C:x': y}}", WORKSPACE), "reaches outside the workspace"),
    (near_miss('- {case: a, patch: "--- /dev/null\\n+++ b/../x\\n"}', WORKSPACE), "reaches outside the workspace"),
    (settings("gate:\n  flors: {all: 1}"), "sealed.yaml:3: unknown key 'flors' in `gate`", "Did you mean 'floors'?"),
    (settings("floors: {all: 1}"), "sealed.yaml:2: unknown key 'floors'", "Indent it under `gate`."),
    (cases("- steps: [go]", WORLD), "cases.yaml:1: unknown key 'steps'"),
    (settings("gate: {floors: {all: 80}}"), "sealed.yaml:2: `gate.floors.all` must be at most 1", "80% as 0.8"),
    (settings("gate:\n  floors:\n    risk:hihg: 1"), "sealed.yaml:4: 'risk:hihg' is not a slice"),
    (settings("gate: {trials: some}"), "sealed.yaml:2: `gate.trials` cannot be 'some'"),
    (settings("gate: {waive: {b: {reason: r, until: 2030-01-01}}}"), "sealed.yaml:2: no case has the id 'b'"),
    (settings("gate: {waive: {a: {reason: r, until: 01/02/2030}}}"), "sealed.yaml:2: `until` must be a date"),
    (settings("cases: [../cases.yaml]"), "sealed.yaml:2: '../cases.yaml' is outside the suite"),
    (settings("near_misses: [none/*.csv]"), "sealed.yaml:2: no file in the suite matches"),
    (settings("cases: [{path: cases.yaml, fields: {input: inpt}}]"), "`fields` names 'inpt', which no row has"),
    (settings("cases: [{path: cases.yaml, rows: examples}]"), "`rows` names 'examples'"),
    (settings("agent: ./agent.py:run") | {"agent.py": ""}, "sealed.yaml:2: the agent 'agent.py' is inside the suite"),
    (settings("world: workspace"), "sealed.yaml:1: `exact` reads the answer", "grade_answer"),
    (settings("audit: {agents: {x: ../lazy.py:x}}"), "sealed.yaml:2: '../lazy.py' is outside the suite"),
    (ANSWERS | {"sealed.yaml": "verifier: exat"}, "Did you mean 'exact'?"),
    (ANSWERS | {"sealed.yaml": ""}, "`verifier` is missing"),
    (ANSWERS | {"sealed.yaml": "verifier: preregistered"}, "the form that `preregistered` reads"),
    (ANSWERS | {"conftest.py": ""}, "conftest.py: pytest would run this file"),
    (WORLD | {"sealed.yaml": "verifier: world.py\nworld: ./world.py:Shop"}, "in the same file"),
    (
        WORLD | {"world.py": "import a", "a.py": "x = 1\nfrom .verifier import x"},
        "a.py:2: the world imports the verifier",
    ),
    (WORLD | {"world.py": "from .. import shared"}, "world.py:1: this import reaches outside the suite"),
    (WORLD | {"verifier.py": "def check_a(:"}, "verifier.py:1: this is not valid Python"),
]


@pytest.mark.parametrize(("files", "texts"), [(each[0], each[1:]) for each in PROBLEMS], ids=[p[1] for p in PROBLEMS])
def test_a_mistake_is_named_with_its_place(refusal, files, texts):
    message = refusal(files)
    assert all(text in message for text in texts), message


def test_all_problems_come_in_one_pass(refusal):
    files = settings("timeout: soon\ncases: '*.jsonl'\ngate: {protect: [tags:x]}")
    files |= {"a.jsonl": '{"input": 1}\nnot json\n{"input": 1, "risk": "x"}', "near_misses.yaml": "- {cse: a}"}
    in_rows = ["a.jsonl:1", "a.jsonl:2", "a.jsonl:3", "near_misses.yaml:1"]
    places = [line.split(": ")[0] for line in refusal(files).splitlines() if not line.startswith(" ")]
    assert places == ["sealed.yaml:2", "sealed.yaml:4", "cases.yaml", *in_rows]


def test_one_mistake_on_many_rows_does_not_hide_another(refusal):
    message = refusal(cases([{"input": n} for n in range(200)] + [{"input": 1, "expected": 1, "risk": "x"}]))
    assert len(message.splitlines()) < 12
    assert "`risk` must be" in message


SHOP = WORLD | {
    "cases.yaml": """
        - {id: a, input: 1, fixture: fixtures/a}
        - {id: b, input: 1, fixture: {tables: [./fixtures/b.sql]}}
        - {id: c, input: 1}
    """,
    "world.py": "import json, helpers.money\ndef later():\n    from . import shared",
    "verifier.py": "import shared\nfrom .rules import strict",
    "helpers/__init__.py": "",
    "helpers/money.py": "",
    "shared.py": "",
    "rules.py": "",
    "fixtures/a/x.txt": "",
    "fixtures/b.sql": "",
    "prices.txt": "",
    "README.md": "",
}


def test_the_world_gets_only_its_own_code(load):
    suite = load(SHOP)
    assert suite.world_code == ("helpers/__init__.py", "helpers/money.py", "shared.py", "world.py")
    assert set(suite.code) == {*suite.world_code, "verifier.py", "rules.py"}
    roles = {"cases.yaml": "data", "rules.py": "grading", "prices.txt": "faced", "README.md": "notes"}
    assert roles.items() <= suite.roles.items()


@pytest.mark.parametrize(
    ("edit", "changed"),
    [
        ({"fixtures/a/x.txt": "1"}, "a"),
        ({"fixtures/a/new.txt": ""}, "a"),
        ({"fixtures/b.sql": "1"}, "b"),
        ({"cases.yaml": SHOP["cases.yaml"].replace("c, input: 1", "c, input: 2")}, "c"),
        ({"cases.yaml": SHOP["cases.yaml"].replace("c, input: 1", "c, input: 1, expected: 2, risk: low")}, ""),
        ({"helpers/money.py": "1"}, "abc"),
        ({"prices.txt": "1"}, "abc"),
        (settings("timeout: 5", SHOP), "abc"),
        (settings("timeout: 300.0\ngate: {floors: {all: 1}}", SHOP), ""),
        ({"rules.py": "1", "verifier.py": "import rules", "README.md": "1", ".gitattributes": "* -text"}, ""),
    ],
)
def test_an_edit_changes_what_only_the_cases_it_touches_face(load, edit, changed):
    before, after = load(SHOP).faced, load(SHOP | edit).faced
    assert "".join(id for id in before if before[id] != after[id]) == changed


def test_hidden_tests_are_not_faced(load):
    files = cases("- {id: a, fixture: task}", WORKSPACE) | {"task/a.py": "", "hidden/test_a.py": ""}
    before, after = load(files), load(files | {"hidden/test_a.py": "1"})
    assert before.faced == after.faced
    assert (after.roles["task/a.py"], after.roles["hidden/test_a.py"]) == ("faced", "grading")


@pytest.mark.parametrize(
    ("file", "options", "size"),
    [
        ("inspect/biology_qa.jsonl", {"fields": {"id": "id", "input": "question", "expected": "answer"}}, 20),
        ("inspect/theory_of_mind.jsonl", {"fields": {"input": "input", "expected": "target"}}, 100),
        ("inspect/samples-mcq.json", {"fields": {"input": ["input", "choices"], "expected": "target"}}, 1),
        ("inspect/samples.csv", {"fields": {"expected": "target"}}, 1),
        (
            "pydantic-evals/time_range_v1.yaml",
            {"rows": "cases", "fields": {"id": "name", "input": "inputs", "expected": "expected_output"}},
            10,
        ),
    ],
)
def test_other_tools_files_load_in_place(load, data, file, options, size):
    config = {"verifier": "exact", "cases": [{"path": file, **options}]}
    suite = load({"sealed.yaml": config, file: (data / "case-files" / file).read_bytes()})
    assert len(suite.faced) == size
    assert all(case.input and case.expected for case in suite.cases)


FUZZED = WORLD | {
    "sealed.yaml": """
        verifier: verifier.py
        world: world.py:Shop
        agent: ../a.py:b
        timeout: 10
        cases: [cases.yaml, "*.tsv", {path: c.json, rows: r, fields: {id: n, input: [a.0, n], tags: a}}]
        near_misses: [n.jsonl, n.csv]
        gate: {floors: {all: 0.5}, protect: [act], trials: 2, waive: {a: {reason: r, until: 2030-01-01}}}
        audit: {agents: {x: world.py:x}}
    """,
    "cases.yaml": "- &a\n  id: a\n  tags: [1.10]\n  reference: {steps: [{go: {}}]}\n- {<<: *a, id: 2, fixture: [b]}",
    "c.tsv": 'id\tinput\treference\ttags\nt\t"x"\t{"answer": 1}\t[a]\n',
    "c.json": '{"r": [{"n": 1.50, "a": ["\\ud800", 2.0]}]}',
    "n.jsonl": '{"case": 2, "verdict": true, "tamper": [{"op": "add", "path": [0]}], "files": {"a": null}}\n',
    "n.csv": 'case,steps,patch\na,"[""go""]",x\n',
}
NOISE = [*"[]{},:\"'\n\t -*&!#|>.\\/\0\x85", "null", "1", "1e9", "2.0", "true", "[]", "{}", "*a", "<<: ", "- ", "é", ""]


def fuzz(load, seed, rounds):
    """Damaged files are read, or refused with `Invalid`. Returns how many were read."""
    chance, read = random.Random(seed), 0
    for _ in range(rounds):
        name = chance.choice([name for name in FUZZED if not name.endswith(".py")])
        text = FUZZED[name]
        for _ in range(chance.randint(1, 2)):
            start, end = chance.choice([found.span() for found in re.finditer(r"[\w.]+|\[[^[]*?]|{[^{]*?}|\W", text)])
            text = text[:start] + chance.choice(NOISE) + text[chance.choice([start, end, end]) :]
        with suppress(Invalid):
            read += bool(load(FUZZED | {name: text}))
    return read


def test_damaged_files_never_crash_the_reader(load):
    assert len(load(FUZZED).cases) == 4
    assert 0 < fuzz(load, seed=1, rounds=100) < 100


@pytest.mark.slow
@pytest.mark.parametrize("seed", [2, 3])
def test_a_long_fuzzing_never_crashes_the_reader(load, seed):
    assert 0 < fuzz(load, seed, rounds=40_000) < 40_000
