"""`sealed add`."""

import random

import pytest

from pytest_sealed_eval.cli.main import main
from pytest_sealed_eval.core.case import Attempt, Call
from pytest_sealed_eval.suite.formats.writing import to_yaml
from pytest_sealed_eval.suite.load import load_suite
from pytest_sealed_eval.suite.snapshot import take
from pytest_sealed_eval.suite.validation import read_document
from support.in_process import in_process  # noqa: F401

WORLD = {"world": "world.py:Shop", "verifier": "verifier.py", "files": {"world.py": "", "verifier.py": ""}}


@pytest.fixture
def add(project, monkeypatch, capsys):
    monkeypatch.chdir(project.root)

    def add(*arguments, code=0, to="suite"):
        assert main(["add", to, *arguments]) == code
        return "".join(capsys.readouterr())

    return add


def load(folder):
    return load_suite(take(folder), sealed=False)


def test_corrections_become_cases_and_leave_other_files_alone(project, add):
    folder = project.suite(seal=False)
    before = take(folder).files
    project.write({"c.csv": 'Input;Draft;What was sent;Reason\nCode?;7;1e5;wrong, badly\nFine?;no;no;\n"A\nB";;c;'})
    assert "Added 3 cases" in add("--from=c.csv")
    suite = load(folder)
    assert before.items() < suite.files.items()
    assert [(case.input, case.reference, case.tags) for case in suite.cases[4:]] == [
        ("Code?", Attempt("1e5"), ("wrong, badly",)),
        ("Fine?", Attempt("no"), ()),
        ("A\nB", Attempt("c"), ()),
    ]
    (added,) = suite.near_misses[1:]
    assert (added.case, added.attempt, added.verdict) == (suite.cases[4].id, Attempt("7"), "fail")
    assert "Nothing was added" in add("--from=c.csv")
    assert load(folder).digest == suite.digest


def test_a_correction_of_a_known_case_is_appended_after_the_users_comments(project, add):
    mine = "# mine\n- {case: c1, answer: x}  # keep"
    folder = project.suite(seal=False, files={"added_near_misses.yaml": mine})
    project.write({"c.jsonl": [{"input": 2, "draft": "5", "sent": "4.0"}]})
    add("--from=c.jsonl")
    suite = load(folder)
    assert (folder / "added_near_misses.yaml").read_text().startswith(mine + "\n")
    assert len(suite.cases) == 4
    assert [(each.case, each.attempt.answer, each.verdict) for each in suite.near_misses[2:]] == [
        ("c2", "4.0", "pass"),
        ("c2", "5", "fail"),
    ]


def test_corrections_in_a_world_are_attempts(project, add):
    folder = project.suite(seal=False, **WORLD)
    row = {"input": "x", "fixture": {"a": 1}, "draft": {"steps": ["wait"]}, "sent": '{"steps": [{"pay": {"eur": 1}}]}'}
    project.write({"c.json": [row]})
    add("--from=c.json")
    suite = load(folder)
    assert (suite.cases[-1].fixture, suite.cases[-1].reference.steps) == ({"a": 1}, (Call("pay", {"eur": 1}),))
    assert suite.near_misses[-1].attempt.steps == (Call("wait"),)


@pytest.mark.parametrize(
    ("options", "table", "message"),
    [
        ({}, "input,draft,sent\na,b,c\nd,e,", "c.csv:3: `sent` is empty"),
        ({}, "input,draft\na,b", "found no column for sent"),
        (WORLD, "input,draft,sent\na,b,c", "c.csv:2: this suite grades its world"),
        ({"files": {"added_near_misses.yaml": "[{case: c1}]"}}, "input,draft,sent\na,b,c", "nothing was added"),
    ],
)
def test_a_refusal_changes_nothing(project, add, options, table, message):
    folder = project.suite(seal=False, **options)
    before = take(folder)
    project.write({"c.csv": table})
    assert message in add("--from=c.csv", code=4 if "column" in message else 11)
    assert take(folder) == before


def test_stored_trials(project, add):
    agent = "def agent(input):\n    return {1: '2', 2: 'four', 3: '7'}[input]"
    folder = project.suite(agent=agent)
    other = project.suite([{"id": "c1", "input": 9, "expected": "18"}], agent=agent, folder="other", seal=False)
    assert project.pytest("suite").code == 10

    add("--case=c3", "--reason=off by one")
    assert "The verifier failed this trial" in add("--case=c2", "--verdict=pass")
    assert [(each.case, each.name, each.attempt.answer, each.verdict) for each in load(folder).near_misses[1:]] == [
        ("c3", "off by one", "7", "fail"),
        ("c2", "", "four", "pass"),
    ]
    assert "did not finish" in add("--case=c4", code=4)
    assert "has no trial 2" in add("--case=c1", "--trial=2", code=4)

    add("--case=c3", "--run=last", "--correction=six", "--reason=words", to="other")
    add("--case=c1", "--run=last", "--verdict=pass", to="other")
    _, corrected, kept = load(other).cases
    assert (corrected.id, corrected.input, corrected.expected, corrected.tags) == ("c3", 3, "six", ("words",))
    assert (kept.input, kept.expected) == (1, "2")
    assert load(other).near_misses[-1].attempt == Attempt("7")


def test_any_value_is_written_as_yaml_that_reads_back_the_same():
    chance = random.Random(1)
    pieces = [
        *" \n\t\r#:-.'\"\\\x1b\x85\u2028\ufeffé😀",
        "1",
        "e5",
        "0",
        "null",
        "True",
        "no",
        "<<",
        "~",
        "...",
        ".inf",
    ]

    def text():
        return "".join(chance.choices(pieces, k=chance.randrange(5)))

    rows = [{text(): [chance.choice([1e22, -0.5, 1e-7, 10**30, True, None]), text()]} for _ in range(1500)]
    written = "".join(to_yaml([row]) for row in rows)
    assert repr(read_document("a.yaml", written.encode())) == repr(rows)


def test_a_known_question_is_recognised_however_its_spaces_and_accents_were_saved(project, add):
    folder = project.suite([{"id": "z", "input": "In Zürich?", "expected": "yes"}], seal=False)
    project.write({"c.csv": "input,draft,sent\n In\xa0Zu\u0308rich? ,no,yes\nCafé open?,,no"})
    add("--from=c.csv")
    suite = load(folder)
    assert [case.id[:10] for case in suite.cases] == ["z", "cafe-open-"]
    assert (suite.near_misses[-1].case, suite.near_misses[-1].attempt) == ("z", Attempt("no"))
