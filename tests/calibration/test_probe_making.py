"""Which probes a reference gives, before any is played or graded."""

import random

import pytest

from pytest_sealed_eval.calibration.probes.kinds.mutations import altered
from pytest_sealed_eval.calibration.probes.kinds.steps import unordered
from pytest_sealed_eval.calibration.probes.layout import StateLayout
from pytest_sealed_eval.calibration.probes.table import GENERATORS, make_probes
from pytest_sealed_eval.calibration.probes.types import ProbeContext
from pytest_sealed_eval.calibration.replay_cache import ReplayedReference
from pytest_sealed_eval.calibration.volatile import volatile_fields
from pytest_sealed_eval.core.case import Attempt, Call, Case
from pytest_sealed_eval.core.record import Record, Step
from pytest_sealed_eval.core.states.changes import apply
from pytest_sealed_eval.core.values import canonical


def probes_of(subject, reference, layout=None, other_cases=()):
    return make_probes(ProbeContext(None, reference, layout, other_cases), {subject}, GENERATORS)


@pytest.mark.parametrize(
    ("value", "siblings", "wrong"),
    [
        (True, [], [False]),
        (5, [9], [6, 4, -5]),
        (0, [], [1, -1]),
        ("A-17", [None, " a-17", "B", "C"], ["B", "A-18", "A-17x"]),
        ("9 b", [], ["8 b", "9 bx"]),
        (None, [None, 3], [3]),
    ],
)
def test_what_could_be_mistaken_for_a_value(value, siblings, wrong):
    assert altered(value, siblings) == wrong


@pytest.mark.parametrize(
    ("idle", "after", "keyed"),
    [
        ({"O-1": 1}, {"O-1": 2}, True),
        ({}, {}, True),
        ({}, {"milk": 1}, True),
        ({"ann": 1, "bob": 2}, {"ann": 3, "bob": 2}, True),
        ({"cy": {"n": 1}, "di": {"n": 2}}, {"cy": {"n": 3}, "di": {"n": 2}}, True),
        ({"cy": {"n": 1}, "di": {"m": 2}}, {"cy": {"n": 3}, "di": {"m": 2}}, False),
        ({"cy": {"n": 1}}, {"cy": {"n": 3}}, False),
        ({"ann": "x", "open": True}, {"ann": "x", "open": False}, False),
        ({"width": 1, "x2": 2}, {"width": 3, "x2": 2}, False),
    ],
)
def test_keys_that_are_data_are_told_from_the_names_of_fields(idle, after, keyed):
    attempt, layout = Attempt(steps=(Call("close", {"who": "ann"}),)), StateLayout()
    layout.learn([ReplayedReference(Case("c"), attempt, Record("c", after={"part": after}), {"part": idle})])
    assert layout.shape(("part", "key")) == ("part", None if keyed else "key")


def test_collections_within_a_wide_record_are_found():
    after = {"field" + "s" * n: "" for n in range(30)} | {"orders": {"O-1": 1}}
    layout = StateLayout()
    layout.learn([ReplayedReference(Case("c"), Attempt(), Record("c", after=after), after)])
    assert layout.shape(("orders", "O-1")) == ("orders", None)


def test_fields_are_volatile_where_two_replays_differ():
    first = Record("c", after={"rows": [{"id": "a", "n": 1}], "job": {"n": 1}, "same": 1})
    second = Record("c", after={"rows": [{"id": "b", "n": 1}], "job": None, "same": 1})
    assert volatile_fields(first, second) == {("rows", None, "id"), ("job",)}
    assert volatile_fields(first, Record("c", fault="the world broke")) == set()


def test_the_order_of_events_leaves_no_trace_in_an_unordered_state():
    assert unordered({"rows": [{"id": 1, "n": 7}, {"id": 2, "n": 5}]}) == {"rows": [{"n": 5}, {"n": 7}]}


def varied(calls, idle, *others):
    """The description and the calls of each probe of the steps, by kind. `others` are other cases' calls."""
    attempts = [Attempt(steps=tuple(each)) for each in (calls, *([call] for call in others))]
    references = [
        ReplayedReference(
            Case("c", reference=each),
            each,
            Record("c", steps=tuple(Step(call.tool) for call in each.steps), after=idle),
            idle,
        )
        for each in attempts
    ]
    layout, kinds = StateLayout(), {}
    layout.learn(references)
    for probe in probes_of("steps", references[0], layout, [each.case for each in references]):
        kinds.setdefault(probe.kind, []).append((probe.description, probe.attempt.steps))
    return kinds


def test_each_step_is_dropped_doubled_and_swapped_and_a_foreign_one_is_added():
    save, send, other = Call("save"), Call("send"), Call("purge")
    assert varied([save, send], {}, other) == {
        "drop-step": [("save() is left out", (send,)), ("send() is left out", (save,))],
        "double-step": [("save() is called twice", (save, save, send)), ("send() is called twice", (save, send, send))],
        "swap-steps": [("send() comes before save()", (send, save))],
        "extra-step": [("purge() is called too", (save, send, other))],
    }


@pytest.mark.parametrize(
    ("args", "bystanders"),
    [
        ({"order_id": 7}, ["do(8)"]),
        ({"who": "A-1"}, ['do("B-2")']),
        ({"cents": 7}, []),
        ({"who": "orders"}, []),
        ({"id": 7.0}, []),
    ],
)
def test_a_call_is_also_made_on_one_other_thing_of_the_same_sort(args, bystanders):
    idle = {"orders": [{"id": id, "kind": "plain"} for id in (7, None, 8, 9)], "owners": {"A-1": "x", "B-2": "y"}}
    probes = varied([Call("do", args)], idle).get("touch-bystander", [])
    assert [description for description, _ in probes] == [f"{call} is called too" for call in bystanders]


def test_an_argument_takes_the_value_that_it_has_in_another_case():
    kinds = varied(
        [Call("do", {"what": {"to": "ann", "on": True}})], {}, Call("do", {"why": "x", "what": {"to": "bob"}})
    )
    assert [description for description, _ in kinds["change-argument"]] == [
        'do.what.to is "bob" instead of "ann"',
        'do.what.to is "annx" instead of "ann"',
        "do.what.on is false instead of true",
    ]
    ((_, (reordered,)),) = kinds["key-order"]
    assert list(reordered.args["what"]) == ["on", "to"]


def tamperings(idle, after, volatile=()):
    attempt = Attempt(steps=(Call("close", {"who": "ann"}),))
    reference = ReplayedReference(Case("c"), attempt, Record("c", after=after), idle, frozenset(volatile))
    layout = StateLayout()
    layout.learn([reference])
    return [(probe.kind, probe.field, probe.description) for probe in probes_of("state", reference, layout)]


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


def test_only_the_ends_of_a_long_collection_are_probed():
    idle = {"rows": [{"n": n, "open": True} for n in range(8)]}
    after = {"rows": [{"n": n, "open": n >= 4} for n in range(8)]}
    places = [description.split()[0] for kind, _, description in tamperings(idle, after) if kind.startswith("change")]
    assert {place.split(".")[1] for place in places} == {"0", "3", "4", "7"}


def test_each_of_several_changes_is_undone_on_its_own():
    found = tamperings({"rows": ["a", "b", "c", "d"]}, {"rows": ["b", "c", "d", "e"]})
    assert [description for kind, _, description in found if kind == "undo-effect"] == [
        'rows.0 is there too: "a"',
        'rows.3 is missing: "e"',
    ]


@pytest.mark.parametrize(("ids", "free"), [((1, 5), "6"), (("a", "b"), '"bx"')])
def test_an_extra_entry_has_an_id_of_its_own_and_is_about_something_else(ids, free):
    state = {"rows": [{"id": id, "n": 1, "who": "ann"} for id in ids]}
    stories = {kind: description for kind, _, description in tamperings(state, state)}
    assert stories["extra-entry"] == f'rows.2 is there too: {{"id":{free},"n":1,"who":"annx"}}'


def answered(answer, *other_cases):
    reference = ReplayedReference(Case("c"), Attempt(answer), Record("c"))
    probes = probes_of("answer", reference, None, [Case("donor", reference=Attempt(each)) for each in other_cases])
    return [(probe.kind, probe.attempt.answer) for probe in probes]


def test_a_probe_never_says_the_same_as_the_answer():
    assert dict(answered("18", "", " 18", "$18.00", "7"))["other-answer"] == "7"
    assert dict(answered("3 and 4 make 7"))["truncated"] == "3 and"
    assert "truncated" not in dict(answered("7 whole red apples"))


def test_a_list_in_an_answer_gets_changed_shortened_and_lengthened():
    assert answered([1, 5]) == [
        ("change-field", [1, 6]),
        ("change-field", [1, 4]),
        ("drop-item", [1]),
        ("extra-item", [1, 5, 5]),
    ]


def test_an_answer_is_only_spoilt_where_it_matters():
    def spoilt(answer, expected, donor):
        attempt = Attempt(answer)
        reference = ReplayedReference(Case("c", expected=expected), attempt, Record("c"))
        probes = probes_of(
            "answer", reference, None, [Case("bare"), Case("donor", expected=donor, reference=Attempt("Another"))]
        )
        return {probe.kind: probe.attempt.answer for probe in probes}

    assert spoilt("Buenos Aires", "Buenos Aires", "Lima")["truncated"] == "Buenos"
    assert spoilt("Buenos Aires", "Buenos Aires", "Lima")["other-answer"] == "Another"
    in_passing = spoilt("Lima, since 1535", "Lima", "Lima")
    assert set(in_passing) == {"negated", "longer-token", "reworded", "white-space"}
    assert in_passing["longer-token"] == "xyzLima, since 1535"


def anything(chance, depth=3):
    size = chance.randrange(4)
    match chance.randrange(3) if depth else 0:
        case 1:
            return [anything(chance, depth - 1) for _ in range(size)]
        case 2:
            return {key: anything(chance, depth - 1) for key in chance.sample(["id", "a", "b", "K-1", "", "x.y"], size)}
    return chance.choice([None, True, 0, 7, -2.5, 1e308, 2**70, "", " ", "a", "9", "[", "[]", '{"a": 1}', "A. 1 B. 2"])


def test_any_reference_gives_probes_that_differ_from_it():
    chance, layout, made = random.Random(0), StateLayout(), 0
    other_cases = [Case("donor", reference=Attempt("other", (Call("else"),)))]
    for _ in range(1500):
        attempt = Attempt(anything(chance), (Call("do", {"what": anything(chance)}), Call("end")))
        record = Record("c", steps=(Step("do"), Step("end")), after=anything(chance))
        reference = ReplayedReference(Case("c", anything(chance), reference=attempt), attempt, record, anything(chance))
        layout.learn([reference])
        for probe in (
            *probes_of("answer", reference, None, other_cases),
            *probes_of("steps", reference, layout, other_cases),
        ):
            assert probe.harmless or canonical(probe.attempt) != canonical(attempt), probe
        for probe in probes_of("state", reference, layout):
            assert canonical(apply(record.after, probe.attempt.tamper)) != canonical(record.after), probe
            made += 1
    assert made > 1500
