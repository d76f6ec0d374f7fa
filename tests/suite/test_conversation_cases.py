"""How a suite's conversations are read and sealed."""

import pytest

from pytest_sealed_eval.core.errors import Invalid
from pytest_sealed_eval.seal.contents import contents
from pytest_sealed_eval.seal.loosening import loosenings
from pytest_sealed_eval.suite.load import load_suite
from pytest_sealed_eval.suite.snapshot import take

USER = {"model": "small", "prompt": "user.txt"}
CASES = [
    {"id": "plain", "input": "a", "expected": "b"},
    {"id": "script", "input": "a", "turns": ["c"], "expected": "b"},
    {"id": "played", "persona": "Ann", "expected": "b"},
]


@pytest.fixture
def load(project):
    def load(cases=CASES, prompt="You are {persona}.", files=(), **config):
        config = {"conversation": {"user": USER}} | config
        folder = project.suite(cases, [], files={"user.txt": prompt, **dict(files)}, seal=False, **config)
        return load_suite(take(folder), sealed=False)

    return load


def test_a_case_faces_only_the_settings_that_it_can_meet(load):
    first = load()

    def changed(suite):
        return [name for name in suite.faced if suite.faced[name] != first.faced[name]]

    assert changed(load(CASES[:2], conversation={})) == []
    assert changed(load(prompt="Be {persona}.")) == ["played"]
    assert changed(load([CASES[0], CASES[1] | {"turns": ["d"]}, CASES[2] | {"persona": "Bo"}])) == ["script", "played"]
    longer = load(conversation={"user": USER, "max_turns": 31})
    assert changed(longer) == ["played"]
    old, new = (contents(suite, suite.cases, {}, {}) for suite in (first, longer))
    assert (loosenings(old, new), loosenings(new, old)) == (["raised max_turns from 30 to 31"], [])


def test_a_prompt_gains_the_persona_and_the_stop_word_that_it_lacks(load):
    instructions = load(prompt="Be brief.").plans["played"].instructions
    assert [part in instructions for part in ("Be brief.", "Ann", "###STOP###")] == [True] * 3
    whole = load(prompt=b"\xef\xbb\xbfBe {persona}.\r\nEnd with {stop}\r\n").plans["played"].instructions
    assert whole == "Be Ann.\nEnd with ###STOP###"


def test_turns_and_personas_come_from_tables(load, project):
    table = 'input,turns,persona,expected\na,"[""b"", ""c""]",,x\na,"yes, do",,x\n,,Ann,x\n,,Bo,x\n'
    wide = "q,second,third,expected\nz,b,,x\n"
    files = ["t.csv", {"path": "w.csv", "fields": {"input": "q", "turns": ["second", "third"]}}]
    settings = {"verifier": "exact", "cases": files, "conversation": {"user": {"model": "small"}}}
    project.write({"sealed.yaml": settings, "t.csv": table, "w.csv": wide}, "tables")
    cases = load_suite(take(project.root / "tables"), sealed=False).cases
    assert [case.persona or case.turns for case in cases] == [("b", "c"), ("yes, do",), "Ann", "Bo", ("b",)]
    assert not [case.id for case in cases if case.id.endswith("-2")]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"conversation": {}}, "no simulated user"),
        ({"conversation": {"user": USER, "max_turns": 1}}, "the case has 2 messages"),
        ({"conversation": {"user": USER | {"prompt": "usr.txt"}}}, "user.txt"),
        ({"conversation": {"user": USER | {"settings": {"stream": True}}}}, "cannot hold 'stream'"),
        ({"prompt": "You are {person}."}, "nothing fills the placeholder {person}"),
        ({"prompt": "You are {persona.name}."}, "Give the persona that field"),
        ({"cases": [CASES[2] | {"turns": ["a"]}]}, "`turns` and no `input`"),
        ({"cases": [CASES[1] | {"turns": ["a", None]}]}, "one of `turns` is empty"),
        ({"cases": [CASES[1] | {"turns": "a"}]}, "turns"),
    ],
)
def test_mistakes_are_told(load, changes, words):
    with pytest.raises(Invalid) as raised:
        load(**changes)
    assert words in str(raised.value)
