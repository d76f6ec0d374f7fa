"""Which criteria a policy makes: slices, weights, margins and waivers."""

from datetime import date
from fractions import Fraction

import pytest

from pytest_sealed_eval.core.case import Case
from pytest_sealed_eval.core.errors import Invalid
from pytest_sealed_eval.gate.criteria import gated_slices, margin, rate
from pytest_sealed_eval.gate.gate import recording_depth
from pytest_sealed_eval.gate.policy import Policy, Waiver, Weights
from support.gates import TODAY, Played, agent, cases, gate_of

TAGGED = [Case("a", risk="high", tags=("x",)), Case("b", tags=("x", "y")), Case("c", risk="low", tags=("z",))]
BOTH_RULES = pytest.mark.parametrize("trials", [1, "auto"])


def test_the_four_families():
    played = Played(TAGGED, agent(), agent(), floors={"all": 0.5, "tag:y": 0.5}, protect=("tag:x",))
    assert {name: criterion.cases for name, criterion in played.criteria.items()} == {
        ("floor", "all"): 3,
        ("floor", "tag:y"): 1,
        ("suite", "all"): 3,
        ("slice", "risk:high"): 1,
        ("slice", "tag:x"): 2,
        ("slice", "tag:y"): 1,
        ("case", "a"): 1,
    }


def test_a_slice_is_compared_once_however_it_is_spelt():
    policy = Policy(protect=("all", "risk:high + all", "act+tag:x"), floors={"tag:x + act": 1})
    assert gated_slices(policy) == ["all", "risk:high", "act+tag:x"]


def test_a_suite_needs_no_high_risk_case():
    assert list(Played(cases(3), agent(), agent()).criteria) == [("suite", "all")]


@BOTH_RULES
def test_with_no_criterion_every_case_runs_and_nothing_is_released(trials):
    played = Played(cases(3, high=1), agent(), trials=trials)
    assert (played.verdict, played.calls(), played.bounds) == ("undecided", 3, (3, 3))
    assert played.reasons == played.gate.warnings()
    assert played.reasons[0].startswith("There is nothing to gate against")


@pytest.mark.parametrize(("size", "points"), [(1, 50), (3, 29), (4, 25), (9, 17), (40, 8), (99, 6), (100, 5), (900, 5)])
def test_margin_shrinks_with_size(size, points):
    assert margin("all", cases(size), Policy()) == Fraction(points, 100)


def test_margin_uses_the_effective_size():
    # 8 cases at weight 3 and 32 at weight 1 count as 56² / 104, or 30.2.
    assert margin("all", cases(40, high=8), Policy()) == Fraction(10, 100)


def test_margin_takes_a_chosen_one_however_the_slice_is_spelt():
    policy = Policy(margins={"act + tag:x": 0.125})
    assert (margin("tag:x+act", cases(1), policy), margin("act", cases(1), policy)) == (Fraction(1, 8), Fraction(1, 2))


def test_a_chosen_margin_applies_to_its_slice_alone():
    suite = [Case("all", risk="high"), *cases(8)]
    played = Played(suite, agent(), agent(), margins={"all": 0.4}, floors={"all": 0.5})
    assert {name: criterion.margin for name, criterion in played.criteria.items()} == {
        ("floor", "all"): 0.4,
        ("suite", "all"): 0.4,
        ("slice", "risk:high"): 0.5,
        ("case", "all"): 0.5,
    }
    assert played.calls() < Played(suite, agent(), agent(), floors={"all": 0.5}).calls()


def test_a_rate_is_a_weighted_mean_of_cases_and_never_pools_trials():
    policy = Policy(weights=Weights(low=0.1, medium=0.25, high=1))
    trials = {"a": [True], "b": [True, False, False, False], "c": [False] * 50}
    assert rate(TAGGED, policy, trials) == Fraction(100 + Fraction(25, 4), 135)
    assert rate(TAGGED, Policy(), {"b": [True]}) == Fraction(3, 13)
    assert rate(TAGGED[:2], Policy(), trials) == Fraction(13, 16)
    assert rate([], Policy(), {}) == 0


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ({"floors": {"tag:xx": 1}}, "the gated slice tag:xx has no case\n  Did you mean 'tag:x'?"),
        ({"protect": ("hold",)}, "the gated slice hold has no case\n  Add a case to it, or take it out of the gate."),
        ({"protect": ("risk",)}, "'risk' is not a slice: use all, act, hold, risk:low|medium|high or tag:NAME"),
        ({"margins": {"all": 0}}, "the margin of all is 0; it must be above 0 and below 1"),
        ({"margins": {"all": 1}}, "the margin of all is 1; it must be above 0 and below 1"),
        (
            {"weights": Weights(low=0)},
            "every weight in gate.weights must be above 0\n  To leave a case out, list it under `gate.waive`.",
        ),
    ],
)
def test_a_policy_that_cannot_be_applied(policy, message):
    with pytest.raises(Invalid) as raised:
        gate_of(TAGGED, baseline=False, **policy)
    assert str(raised.value) == f"sealed.yaml: {message}"


def test_every_problem_of_a_policy_is_told_at_once():
    with pytest.raises(Invalid) as raised:
        gate_of(TAGGED, protect=("all+tag:x", "what", "hold"), floors={"tag:q": 1})
    assert len(raised.value.problems) == 3


@BOTH_RULES
def test_a_waived_case_runs_once_and_does_not_gate_up_to_its_last_day(trials):
    waive = {"c0": Waiver("known", TODAY)}
    played = Played(cases(5, high=1), agent(c0="F"), agent(), trials=trials, floors={"all": 1}, waive=waive)
    assert (played.verdict, played.decision.waived, played.decision.findings) == ("released", waive, ())
    assert played.trials["candidate"]["c0"] == [False]
    assert played.gate.warnings() == ()


@BOTH_RULES
def test_an_expired_waiver_puts_the_case_back_and_says_so(trials):
    waive = {"c0": Waiver("known", date(2027, 2, 28))}
    played = Played(cases(5, high=1), agent(c0="F"), agent(), trials=trials, waive=waive)
    assert (played.verdict, played.decision.waived) == ("refused", {})
    (finding,) = played.decision.findings
    assert (finding.kind, finding.cases) == ("expired-waiver", ("c0",))
    assert finding.message == "The waiver of c0 ended on 2027-02-28, so the case is back in the gate."
    assert "gate.waive" in finding.advice
    assert played.gate.warnings() == (finding.message,)


@pytest.mark.parametrize(
    ("waived", "policy", "name"),
    [("abc", {}, "all"), ("a", {"floors": {"risk:high": 1}}, "risk:high"), ("ab", {"protect": ("tag:x",)}, "tag:x")],
)
def test_waivers_cannot_empty_a_gated_slice(waived, policy, name):
    with pytest.raises(
        Invalid, match=f"^sealed.yaml: every case of the gated slice {name} is waived\n  Remove a waiver"
    ):
        gate_of(TAGGED, waive=dict.fromkeys(waived, Waiver("known", TODAY)), **policy)


def test_recording_depth():
    suite = [*cases(396, high=100), *(Case(f"t{n}", tags=("t",)) for n in range(4))]
    seen = {"c0": [True, False], "c1": [False] * 20, "c2": [True] * 19 + [False]}
    depths = recording_depth(suite, Policy(protect=("tag:t",)), seen)
    assert [depths[id] for id in ("c0", "c1", "c2", "c3", "c100", "t0")] == [60, 20, 60, 20, 8, 60]
    assert recording_depth(cases(50, high=9), Policy(), {}) == {f"c{n}": 40 if n < 9 else 17 for n in range(50)}
    assert recording_depth(cases(2), Policy(), {}) == {"c0": 60, "c1": 60}
    assert recording_depth(cases(2, high=1), Policy(trials=3), {}) == {"c0": 3, "c1": 3}


def test_a_margin_on_a_slice_that_does_not_gate_is_a_mistake():
    with pytest.raises(Invalid) as raised:
        gate_of(cases(3, high=1), margins={"risk:hihg": 0.1})
    assert "Did you mean 'risk:high'?" in str(raised.value.problems[0])
