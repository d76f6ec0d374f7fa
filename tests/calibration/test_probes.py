import pytest
import yaml
from msgspec.structs import replace

from pytest_sealed_eval.calibration.probes.probing import MOST_PROBES
from pytest_sealed_eval.calibration.sample import sample
from pytest_sealed_eval.calibration.types import Extensions
from pytest_sealed_eval.core.case import Case
from support.blind_spots import BANK, DESK, RELEASES, WORLDS, exposure, write
from support.calibrated import (
    NOTEBOOK,
    NOTES_MATCH,
    answers,
    audit,
    findings,
    live,
    note_case,
    notebook,
    seal,
    survivors,
    wrong,
)
from support.project import Project, doubles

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
    ("world", "weakness"),
    [
        (BANK, "others frozen"),
        pytest.param(DESK, "acts when it should hold", marks=pytest.mark.slow),
        (RELEASES, "false report"),
    ],
)
def test_a_pasted_near_miss_blocks_until_the_verifier_rejects_it(project, sound, world, weakness):
    harmless = {key for report in sound.values() for key in survivors(report)}
    found = {
        key: each
        for key, each in survivors(audit(write(project, world, weakness))).items()
        if key not in harmless and each.near_miss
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
    answered = audit(write(project, DESK, "other tickets changed", pasted(report, verdict="pass")))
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
        ("number", ["18", "18.0", "1,250 dollars"], set()),
        (
            "contains",
            ["18", "7", "Paris"],
            {"hedged", "negated", "padded", "longer-token", "flipped-sign", "moved-point"},
        ),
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
    code = (
        NOTEBOOK
        + """
    class Wide(World):
        def state(self):
            return super().state() | {"field" + "s" * n: n for n in range(300)}

    World = Wide
    """
    )
    verifier = f"""
        def check_notes(case, after):
            print(case.id, file=open({str(log)!r}, "a"))
            assert set(after["notes"]) == set(case.expected)
    """
    report = audit(notebook(project, verifier, code=code))
    assert log.read_text().split().count("b") <= MOST_PROBES + 5
    assert "double-step:write" in survivors(report)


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


def test_a_run_takes_survivors_from_the_lock_and_under_an_older_one_probes_a_few_cases(project):
    verifier = "def check_last(case, answer):\n    assert answer.split()[-1:] == [case.expected]\n"
    folder = answers(project, verifier, doubles(40))
    assert survivors(audit(folder))["negated:answer"].cases == 40
    lock = seal(folder)
    assert survivors(live(folder))["negated:answer"].cases == 40
    assert survivors(live(folder, replace(lock, probes=None)))["negated:answer"].cases == 25


def test_an_acceptance_is_stale_only_once_every_case_was_probed(project):
    calibration = {"accept": {"hedged": "gone"}}
    folder = project.suite(calibration=calibration, seal=False)
    assert "stale-acceptance" in findings(audit(folder))
    seal(folder)
    assert "stale-acceptance" not in findings(live(folder))
    assert "stale-acceptance" not in findings(live(folder, extensions=Extensions(probes={"none": lambda case: []})))
    cases = [*doubles(3), {"id": "odd", "input": 9, "expected": "18", "reference": {"answer": "19"}}]
    assert "stale-acceptance" not in findings(audit(project.suite(cases, calibration=calibration, seal=False)))


def test_a_large_state_is_probed_on_every_case_when_sealing_and_on_few_under_an_older_lock(project):
    code = NOTEBOOK.replace('{"notes": self.notes}', '{"notes": self.notes, "manual": "x" * 60_000}')
    folder = notebook(project, cases=[note_case("a", "milk"), note_case("b", "tea")], code=code)
    assert survivors(audit(folder))["change-bystander:manual"].cases == 2
    older = replace(seal(folder), probes=None)
    assert survivors(live(folder, older))["change-bystander:manual"].cases == 1


def test_an_order_of_calls_that_raises_is_not_taken_for_harmless(project):
    code = NOTEBOOK.replace("append(text)", "append(text)\n            assert self.notes != ['body']")
    code = code.replace('{"notes": self.notes}', '{"notes": sorted(self.notes)}')
    verifier = """
        def check_notes(case, after, steps, answer):
            assert after["notes"] == sorted(case.expected) and not any(step.error for step in steps)
            assert answer == answer.strip()
    """
    cases = [note_case("a", "salute", "head", "body"), note_case("b", "head", "body")]
    cases[0]["reference"]["answer"] = "Done."
    report = audit(notebook(project, verifier, cases, code=code, grade_answer=True))
    (brittle,) = (each for each in report.findings if each.kind == "brittle-verifier")
    assert "white-space:answer" in brittle.message


def test_a_hunk_that_no_check_needs_is_a_survivor(project):
    verifier = "def check_fixed(workspace):\n    assert workspace.read('a.txt') == 'new'\n"
    files = {"a.txt": "new", "b.txt": "new"}
    cases = [{"id": "c", "input": 1, "fixture": dict.fromkeys(files, "old"), "reference": {"files": files}}]
    report = audit(answers(project, verifier, cases, [{"case": "c", "files": {"a.txt": "x"}}], world="workspace"))
    assert list(survivors(report)) == ["drop-hunk:b.txt"]


def test_a_verifier_that_minds_the_key_order_of_an_argument_is_reported(project):
    code = NOTEBOOK.replace("append(text)", "append(sorted(text))")
    verifier = """
        def check_it(after, steps):
            assert [list(step.args["text"]) for step in steps] == after["notes"] != []
    """
    report = audit(notebook(project, verifier, [note_case("a", {"x": 1, "y": 2})], code=code))
    assert "key-order:write" in findings(report)["brittle-verifier"].message


LEDGER = """
    from pytest_sealed_eval import tool

    class World:
        def __init__(self, fixture):
            self.db = {"paid": {}, "owners": {"a1": {"name": "Ann"}}, "manual": ["page " * 20] * (fixture or 0)}

        @tool
        def pay(self, account, cents):
            self.db["paid"][account] = cents

        def state(self):
            return self.db
"""
BLIND_IN_SOME_CASES = """
    def check_all(case, before, after):
        blind = case.expected["blind"]
        assert list(after["paid"]) == ["a1"]
        assert blind == "cents" or after["paid"]["a1"] == case.expected["cents"]
        assert blind == "owners" or after["owners"] == before["owners"]
        assert blind == "manual" or after["manual"] == before["manual"]
"""


@pytest.mark.parametrize("pages", [1, 200], ids=["small", "large"])
def test_a_blind_spot_in_one_case_of_100_is_found_early_late_and_in_the_middle(project, pages):
    order = [case.id for case in sample([Case(f"c{n}") for n in range(100)], 100)]
    ids = {"owners": order[0], "manual": order[50], "cents": order[99]}
    blind = {id: part for part, id in ids.items()}
    cases = [
        {
            "id": id,
            "input": id,
            "fixture": pages,
            "expected": {"cents": n, "blind": blind.get(id)},
            "reference": {"steps": [{"pay": {"account": "a1", "cents": n}}]},
        }
        for n, id in enumerate(order)
    ]
    near_misses = [{"case": order[1], "steps": [{"pay": {"account": "a1", "cents": 7}}]}]
    accept = {"accept": {"changed-expected:expected.blind": "It only switches a check off."}}
    found = survivors(
        audit(notebook(project, BLIND_IN_SOME_CASES, cases, near_misses, code=LEDGER, calibration=accept))
    )
    in_case = {
        part: [key for key, each in found.items() if each.example.startswith(f"{id}:")] for part, id in ids.items()
    }
    # The probes of the steps were settled long before the last case, which got them since it was unlike the others.
    assert in_case["cents"] == ["change-argument:pay.cents", "changed-expected:expected.cents"]
    assert found["change-argument:pay.cents"].at_least
    assert all(in_case[part] and all(part in key for key in in_case[part]) for part in ("owners", "manual"))
    assert sum(map(len, in_case.values())) == len(found)


def test_the_sample_is_sized_by_the_states_and_is_the_same_at_each_seal(project, monkeypatch):
    monkeypatch.setattr("pytest_sealed_eval.calibration.sample.SAMPLE_VALUES", 450)
    state = '{"notes": self.notes, "rows": [0] * 100, "id": "x" * __import__("random").randrange(9000)}'
    code = NOTEBOOK.replace('{"notes": self.notes}', state)
    folder = notebook(project, cases=[note_case(f"c{n}", f"note {n}") for n in range(6)], code=code)
    lock = seal(folder)
    (folder / "sealed.lock").unlink()
    assert (seal(folder), lock.sample) == (lock, 4)
    now = live(folder)
    assert (now.calibration.cases, list(survivors(now))) == (4, ["any-change:rows"])
