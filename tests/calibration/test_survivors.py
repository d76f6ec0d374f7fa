"""How the probes that get past a verifier are grouped, shown and answered."""

from types import SimpleNamespace

import pytest

from pytest_sealed_eval.calibration.probes.survivors import Survivors
from pytest_sealed_eval.calibration.probes.types import Probe
from pytest_sealed_eval.core.case import Attempt, Call, Case, NearMiss
from pytest_sealed_eval.suite.policies import CalibrationPolicy
from pytest_sealed_eval.suite.types import Config

PAY = Attempt("Paid.", (Call("pay", {"to": "Zoë"}),))


def found(survived, caught=(), accept=(), near_misses=()):
    """Each probe is `kind:field`, then the fields of the state that it changed."""
    config = Config("exact", "suite", world="w", calibration=CalibrationPolicy(accept=dict.fromkeys(accept, "why")))
    survivors = Survivors(SimpleNamespace(config=config, near_misses=near_misses))
    for probes, passed in ((survived, True), (caught, False)):
        for text in probes:
            key, *touched = text.split()
            attempt = PAY if key.endswith("pay") else Attempt(key)
            kind, field = key.split(":")
            survivors.add(Case("c"), Probe(field, attempt, kind=kind), passed, touched)
    return {each.key: each for each in survivors.probed().survivors}


LOG = ["change-bystander:log.*.text", "remove-bystander:log"]
ROWS = ["change-bystander:rows.*.a", "change-bystander:rows.*.b"]


@pytest.mark.parametrize(
    ("survived", "caught", "keys"),
    [
        (LOG, [], {"any-change:log"}),
        (LOG, ["drop-step:log"], {"any-change:log"}),
        (LOG, ["extra-entry:log"], set(LOG)),
        (LOG[:1], [], set(LOG[:1])),
        ([*LOG, "double-step:pay log"], [], {"any-change:log"}),
        ([*LOG, "double-step:pay log rows"], [], {"any-change:log", "double-step:pay"}),
        (ROWS, ["change-effect:rows.*.a"], {"change-bystander:rows"}),
        (ROWS, ["change-bystander:rows.*.z"], set(ROWS)),
        ([*ROWS, "change-bystander:rows.*.c"], ["change-bystander:rows.*.z"], {"change-bystander:rows.*.{a,b,c}"}),
        (["change-argument:pay.to payee", "change-effect:payee"], [], {"change-argument:pay.to"}),
        (
            ["change-argument:pay.to payee rows", "change-effect:payee"],
            [],
            {"change-argument:pay.to", "change-effect:payee"},
        ),
        (["double-step:pay payee", "change-effect:payee"], [], {"double-step:pay", "change-effect:payee"}),
    ],
)
def test_each_blind_spot_is_told_once(survived, caught, keys):
    assert found(survived, caught).keys() == keys


def test_accepting_a_part_of_the_state_covers_only_what_stays_within_it():
    survived = ["double-step:pay log", "drop-step:pay log rows", "hedged:answer", "remove-bystander:log"]
    assert found(survived, accept=["any-change:log"]).keys() == {"drop-step:pay", "hedged:answer"}


@pytest.mark.parametrize(("verdict", "keys"), [("pass", set()), ("fail", {"any-change:log"})])
def test_one_example_that_is_written_down_as_right_answers_the_whole_blind_spot(verdict, keys):
    near_miss = NearMiss("c", PAY, verdict=verdict)
    assert found([*LOG, "double-step:pay log"], near_misses=[near_miss]).keys() == keys


def test_the_near_miss_is_the_smallest_example_without_what_is_not_graded():
    assert found(["double-step:pay"])["double-step:pay"].near_miss.splitlines() == [
        '- case: "c"',
        '  name: "double-step:pay"',
        '  steps: [{"pay": {"to": "Zoë"}}]',
    ]
    smallest = found(LOG)["any-change:log"]
    assert smallest.example == 'c: the answer is "remove-bystander:log"'
    assert smallest.near_miss.endswith('\n  answer: ""')
