import random

import pytest
import yaml
from blind_spots import BANK, DESK, RELEASES, WORLDS, exposure, write
from calibrated import NOTES_MATCH, answers, audit, findings, live, note_case, notebook, seal, survivors, wrong
from project import Project

from pytest_sealed_eval.calibration.answer_probes import answer_probes
from pytest_sealed_eval.calibration.bench import Solution
from pytest_sealed_eval.calibration.layout import Layout
from pytest_sealed_eval.calibration.probing import MOST_PROBES
from pytest_sealed_eval.calibration.state_probes import state_probes
from pytest_sealed_eval.calibration.step_probes import step_probes
from pytest_sealed_eval.model.case import Attempt, Call, Case
from pytest_sealed_eval.model.record import Record, Step
from pytest_sealed_eval.model.state import apply
from pytest_sealed_eval.model.values import canonical

QUICK = {"any amount", "history rewritten", "others frozen", "priority unread", "backup after deploy", "new account"}
WEAK = [
    pytest.param(name, weakness, marks=() if weakness in QUICK else pytest.mark.slow)
    for name, world in WORLDS.items()
    for weakness in world.weak
]


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    return {name: audit(write(Project(tmp_path_factory.mktemp(name)), world)) for name, world in WORLDS.items()}


def pasted(report, **keys):
    return [row | keys for each in report.calibration.survivors for row in yaml.safe_load(each.near_miss)]


def test_a_sound_verifier_hears_only_of_what_it_leaves_alone_on_purpose(sound):
    assert [report.verdict for report in sound.values()] == [None] * 3
    assert {name: list(survivors(report)) for name, report in sound.items()} == {
        "bank": ["change-argument:transfer.memo"],
        "desk": ["any-change:log"],
        "releases": [],
    }
    assert not any({"brittle-verifier", "probe-error"} & findings(report).keys() for report in sound.values())


@pytest.mark.parametrize(("name", "weakness"), WEAK)
def test_a_blind_spot_is_named(project, sound, name, weakness):
    world = WORLDS[name]
    assert exposure(audit(write(project, world, weakness)), sound[name], world.weak[weakness][2])


@pytest.mark.parametrize(
    ("world", "weakness"), [(BANK, "others frozen"), (DESK, "acts when it should hold"), (RELEASES, "false report")]
)
def test_a_pasted_near_miss_blocks_until_the_verifier_rejects_it(project, sound, world, weakness):
    harmless = {key for report in sound.values() for key in survivors(report)}
    found = {
        key: each for key, each in survivors(audit(write(project, world, weakness))).items() if key not in harmless
    }
    paste = {"pasted.yaml": "\n".join(each.near_miss for each in found.values())}

    def with_paste(weakness):
        folder = write(project, world, weakness)
        project.write(paste, "suite")
        config = yaml.safe_load((folder / "sealed.yaml").read_text())
        project.write({"sealed.yaml": config | {"near_misses": ["near_misses.jsonl", "pasted.yaml"]}}, "suite")
        return audit(folder)

    assert found
    assert sorted((name, got) for _, name, got in wrong(with_paste(weakness))) == [
        (key, "pass") for key in sorted(found)
    ]
    assert with_paste(None).verdict is None


def test_each_survivor_is_answered_once(project):
    report = audit(write(project, DESK, "other tickets changed"))
    assert "change-bystander:tickets.*.{owner,priority,status,title}" in survivors(report)
    assert len(survivors(report)) == 5
    accept = dict.fromkeys(survivors(report), "it does not matter")
    folder = write(project, DESK, "other tickets changed", calibration={"accept": accept, "sample": 1})
    answered = audit(folder)
    assert survivors(answered) == {}
    assert "stale-acceptance" not in findings(answered)
    seal(folder)
    assert survivors(live(folder)) == {}
    (folder / "sealed.lock").unlink()
    for keys in ({}, {"name": "renamed"}):
        answered = audit(write(project, DESK, "other tickets changed", pasted(report, verdict="pass", **keys)))
        assert (answered.verdict, survivors(answered)) == (None, {})


def test_an_acceptance_answers_only_its_own_survivor(project):
    accept = {"change-argument:transfer.memo": "free text", "change-argument:transfer.cent": "a typo"}
    report = audit(write(project, BANK, "any amount", calibration={"accept": accept}))
    (survivor,) = report.calibration.survivors
    assert (survivor.probe, survivor.field, survivor.cases) == ("change-argument", "transfer.cents", 2)
    assert survivor.example == "rent: transfer.cents is 301 instead of 300"
    assert "names change-argument:transfer.cent, which" in findings(report)["stale-acceptance"].message


@pytest.mark.parametrize(
    ("verifier", "expected", "kinds"),
    [
        ("exact", ["18", "7", "Paris"], set()),
        ("choice", ["A", "B", "C"], set()),
        ("json", [{"a": [1, 2], "b": "x"}, {"a": [3], "b": "y"}], set()),
        ("number", ["18", "18.0", "1,250 dollars"], {"hedged", "negated"}),
        ("contains", ["18", "7", "Paris"], {"hedged", "negated", "padded", "changed-number"}),
    ],
)
def test_what_gets_past_the_built_in_verifiers(project, verifier, expected, kinds):
    cases = [{"id": f"c{n}", "input": n, "expected": each} for n, each in enumerate(expected)]
    report = audit(project.suite(cases, verifier=verifier, seal=False))
    assert {each.probe for each in report.calibration.survivors} == kinds
    assert "brittle-verifier" not in findings(report)


def test_the_fields_of_an_answer_are_probed_even_when_it_is_text(project):
    verifier = """
        import json

        def check_cities(case, answer):
            assert answer.startswith("{")
            assert set(json.loads(answer)["cities"]) <= set(json.loads(case.expected)["cities"])
    """
    cases = [
        {"id": city, "input": city, "expected": f'{{"cities": ["{city}"], "sure": true}}'} for city in ("Rome", "Oslo")
    ]
    found = survivors(audit(answers(project, verifier, cases)))
    assert set(found) == {"change-field:answer.sure", "drop-item:answer.cities", "extra-item:answer.cities"}


def test_a_verifier_that_rejects_harmless_variations_is_reported(project):
    verifier = "def check_same(case, answer):\n    assert str(answer) == str(case.expected)\n"
    cases = [{"id": "text", "input": 1, "expected": "yes"}, {"id": "pair", "input": 2, "expected": {"a": 1, "b": 2}}]
    report = audit(answers(project, verifier, cases))
    assert report.verdict is None
    assert {each.cases for each in report.findings if each.kind == "brittle-verifier"} == {("text",), ("pair",)}
    report = audit(notebook(project, cases=[note_case("a", "milk", "eggs"), note_case("b", "tea")]))
    assert "reorder-steps:write" in findings(report)["brittle-verifier"].message


def test_entries_under_random_keys_cause_no_survivor(project):
    code = """
        import uuid
        from pytest_sealed_eval import tool

        class World:
            def __init__(self, fixture):
                self.notes = {uuid.uuid4().hex: "old"}

            @tool
            def write(self, text):
                if text not in self.notes.values():
                    self.notes[uuid.uuid4().hex] = text

            def state(self):
                return {"notes": self.notes}
    """
    verifier = "def check_notes(case, after):\n    assert list(after['notes'].values()) == ['old', *case.expected]\n"
    report = audit(notebook(project, verifier, code=code))
    assert (report.verdict, survivors(report)) == (None, {})


def test_a_wide_state_gets_a_bounded_number_of_probes(project, tmp_path_factory):
    log = tmp_path_factory.mktemp("log") / "graded"
    code = """
        from pytest_sealed_eval import tool

        class World:
            def __init__(self, fixture):
                self.notes = []

            @tool
            def write(self, text):
                self.notes.append(text)

            def state(self):
                return {"notes": self.notes} | {"field" + "s" * n: n for n in range(300)}
    """
    verifier = f"""
        def check_notes(case, after):
            print(case.id, file=open({str(log)!r}, "a"))
            assert set(after["notes"]) == set(case.expected)
    """
    report = audit(notebook(project, verifier, code=code))
    assert log.read_text().split().count("b") <= MOST_PROBES + 5
    assert "double-step:write" in survivors(report)


def tamperings(idle, after, volatile=()):
    attempt = Attempt(steps=(Call("close", {"who": "ann"}),))
    solution = Solution(Case("c"), attempt, Record("c", after=after), idle, frozenset(volatile))
    layout = Layout()
    layout.learn([solution])
    return [(probe.kind, probe.field, probe.story) for probe in state_probes(solution, layout)]


def test_the_effect_and_the_bystanders_are_told_apart():
    idle = {"rows": [{"open": True, "n": 1}, {"open": True, "n": 2}]}
    after = {"rows": [{"open": False, "n": 1}, {"open": True, "n": 2}]}
    assert tamperings(idle, after) == [
        ("change-effect", "rows.*.open", "rows.0.open ends as true instead of false"),
        ("change-bystander", "rows.*.n", "rows.0.n ends as 2 instead of 1"),
        ("change-bystander", "rows.*.open", "rows.1.open ends as false instead of true"),
        ("change-bystander", "rows.*.n", "rows.1.n ends as 3 instead of 2"),
        ("remove-bystander", "rows", 'rows.1 is missing: {"open":true,"n":2}'),
        ("duplicate-entry", "rows", 'rows.2 is there too: {"open":false,"n":1}'),
        ("extra-entry", "rows", 'rows.2 is there too: {"open":true,"n":1}'),
    ]


def test_what_the_world_makes_up_is_not_probed():
    idle = {"rows": [], "next_id": 1, "now": 5, "mail": {"f00": "old"}}
    after = {"rows": [{"id": 1, "who": "ann"}], "next_id": 2, "now": 6, "mail": {"ba7": "old"}}
    found = tamperings(idle, after, volatile=[("now",), ("mail", "\0keys")])
    assert {(kind, field) for kind, field, _ in found} == {
        ("change-effect", "rows.*.who"),
        ("duplicate-entry", "rows"),
        ("extra-entry", "rows"),
        ("extra-entry", "mail"),
        ("undo-effect", "rows"),
    }
    assert ("duplicate-entry", "rows", 'rows.1 is there too: {"id":2,"who":"ann"}') in found


def test_an_answer_is_only_spoilt_where_it_matters():
    def spoilt(answer, expected, donor):
        attempt = Attempt(answer)
        solution = Solution(Case("c", expected=expected), attempt, Record("c"))
        probes = answer_probes(solution, [Case("bare"), Case("donor", expected=donor, reference=Attempt("Another"))])
        return {probe.kind: probe.attempt.answer for probe in probes}

    assert spoilt("Buenos Aires", "Buenos Aires", "Lima")["truncated"] == "Buenos"
    assert spoilt("Buenos Aires", "Buenos Aires", "Lima")["other-answer"] == "Another"
    assert set(spoilt("Lima, since 1535", "Lima", "Lima")) == {"negated", "white-space"}


def anything(chance, depth=3):
    size = chance.randrange(4)
    match chance.randrange(3) if depth else 0:
        case 1:
            return [anything(chance, depth - 1) for _ in range(size)]
        case 2:
            return {key: anything(chance, depth - 1) for key in chance.sample(["id", "a", "b", "K-1", "", "x.y"], size)}
    return chance.choice([None, True, 0, 7, -2.5, 1e308, 2**70, "", " ", "a", "9", "[", "[]", '{"a": 1}', "A. 1 B. 2"])


def test_any_reference_gives_probes_that_differ_from_it():
    chance, layout, made = random.Random(0), Layout(), 0
    donors = [Case("donor", reference=Attempt("other", (Call("else"),)))]
    for _ in range(1500):
        attempt = Attempt(anything(chance), (Call("do", {"what": anything(chance)}), Call("end")))
        record = Record("c", steps=(Step("do"), Step("end")), after=anything(chance))
        solution = Solution(Case("c", anything(chance), reference=attempt), attempt, record, anything(chance))
        layout.learn([solution])
        for probe in (*answer_probes(solution, donors), *step_probes(solution, layout, donors)):
            assert probe.harmless or canonical(probe.attempt) != canonical(attempt), probe
        for probe in state_probes(solution, layout):
            assert canonical(apply(record.after, probe.attempt.tamper)) != canonical(record.after), probe
            made += 1
    assert made > 1500


def test_an_answer_that_goes_unread_is_one_survivor(project):
    cases = [note_case(text, text) for text in ("milk", "eggs", "tea")]
    for case in cases:
        case["reference"]["answer"] = f"Noted {case['id']}."
    verifier = (
        NOTES_MATCH.replace("after)", "after, answer)")
        + "    assert case.id != 'tea' or answer.strip() == 'Noted tea.'\n"
    )
    found = survivors(audit(notebook(project, verifier, cases, grade_answer=True)))
    assert {key: each.cases for key, each in found.items()} == {"any-answer": 2}
