"""`trials: N`, and the sentences of a decision."""

from random import Random

import pytest

from pytest_sealed_eval.core.case import Case
from pytest_sealed_eval.gate.decision import CriterionResult
from pytest_sealed_eval.gate.fixed import NOISE
from pytest_sealed_eval.gate.policy import Waiver
from support.gates import TODAY, Played, advance, agent, cases, decision_on, gate_of, outcomes


def failing(*numbers):
    return agent(**{f"c{n}": "F" for n in numbers})


def test_a_rate_equal_to_its_floor_meets_it():
    played = Played(cases(20), failing(0), floors={"all": 0.95}, trials=1)
    assert (played.verdict, played.reasons, played.decision.blamed) == (
        "released",
        ("The gate's one criterion is met.",),
        (),
    )
    assert played.decision.criteria == (CriterionResult("floor", "all", "cleared", 20, 0.95, floor=0.95, rounds=1),)


def test_equal_rates_are_a_tie():
    played = Played(cases(3, high=1), failing(1), failing(2), trials=2)
    lost = (
        "1 case was lost for good: c1 (baseline 2/2, candidate 0/2). "
        "The cases that were won count, by their risk, for at least half as much: c2."
    )
    assert played.decision.warnings == (lost,)
    assert (played.verdict, played.reasons) == ("released", ("All 3 criteria of the gate are met.", lost))
    assert played.criteria["suite", "all"] == CriterionResult("suite", "all", "cleared", 3, 0.8, 0.8, rounds=2)
    assert (played.calls(), played.bounds, len(played.batches)) == (12, (12, 12), 1)


def test_a_gain_never_pays_for_a_loss():
    suite = [Case(f"c{n}", risk="high" if n < 9 else "low", tags=("persistence",) * (n < 3)) for n in range(15)]
    played = Played(suite, failing(0, 14), failing(3, 4, 5, 6, 7, 14), protect=("tag:persistence",), trials=8)
    assert played.reasons == (
        "tag:persistence fell from 100% to 67%, although the average rose by 27 points.",
        "The high-risk case c0 was lost (baseline 8/8, candidate 0/8).",
    )
    assert (played.verdict, played.decision.blamed) == ("refused", ("c0",))


@pytest.mark.parametrize(
    ("size", "failures", "floor", "reason"),
    [
        (4, 2, 0.75, "The pass rate is 50%, under its floor of 75%."),
        (3, 1, 0.67, "The pass rate is 66.7%, under its floor of 67%."),
        (10_000, 1, 1, "The pass rate is 99.99%, under its floor of 100%."),
        (1000, 1, 1, "The pass rate is 99.9%, under its floor of 100%."),
        (3, 2, 0.5, "The pass rate is 33%, under its floor of 50%."),
        (1000, 999, 0.5, "The pass rate is 0.1%, under its floor of 50%."),
    ],
)
def test_rounding_never_hides_a_shortfall(size, failures, floor, reason):
    assert Played(cases(size), failing(*range(failures)), floors={"all": floor}, trials=1).reasons[0] == reason


def test_causes_and_blame_come_worst_first():
    suite = [*cases(5, high=2), Case("low", risk="low", tags=("t",))]
    candidate = agent(c0="PPPF", c1="PF", c3="F", c2="PF", c4="F", low="F")
    played = Played(suite, candidate, failing(4), floors={"tag:t": 0.5}, trials=4)
    assert played.reasons == (
        "The pass rate fell from 83% to 29%.",
        "tag:t fell from 100% to 0%.",
        "risk:high fell from 100% to 62%.",
        "tag:t is 0%, under its floor of 50%.",
        "2 high-risk cases got worse (c1, c0).",
    )
    assert played.decision.blamed == ("c1", "c0", "c3", "c2", "low")


def test_a_weighted_rate_is_called_so():
    suite = cases(5, high=1)
    assert Played(suite, failing(0), failing(1, 2), floors={"all": 0.6}, trials=9).reasons[:3] == (
        "The pass rate fell from 71% to 57% weighted by risk, although the average rose by 20 points.",
        "risk:high fell from 100% to 0%.",
        "The pass rate is 57% weighted by risk, under its floor of 60%.",
    )
    assert Played(suite, failing(0), failing(1), trials=1).reasons[0].endswith("from 86% to 57% weighted by risk.")
    assert Played(suite, agent(), failing(0), trials=20).reasons[1].endswith("from 57% to 100% weighted by risk.")


def test_only_cases_of_a_failed_criterion_are_blamed():
    suite = [Case("b", tags=("t",)), Case("a", tags=("t",)), Case("enough", tags=("t",)), Case("other")]
    played = Played(suite, agent(a="F", b="F", enough="PF", other="F"), floors={"tag:t": 0.5}, trials=2)
    assert played.decision.blamed == ("a", "b")


@pytest.mark.parametrize(
    ("candidate", "baseline", "floors", "noise"),
    [
        (failing(0, 1, 2, 3), agent(), {}, True),
        (failing(0, 1, 2, 3, 4), agent(), {}, False),
        (failing(*range(7)), failing(8, 9), {}, True),
        (failing(*range(9)), failing(9, 10), {}, False),
        (failing(*range(12)), None, {"all": 0.5}, True),
        (failing(*range(13)), None, {"all": 0.5}, False),
        (failing(*range(6)), None, {"all": 0.8}, True),
        (failing(*range(7)), None, {"all": 0.8}, False),
        (failing(*range(9)), None, {"all": 0.68}, False),
        (failing(0), agent(), {"all": 1}, False),
    ],
)
def test_a_refusal_within_two_standard_errors_points_to_auto(candidate, baseline, floors, noise):
    played = Played(cases(16), candidate, baseline, floors=floors, trials=1)
    assert (played.verdict, played.reasons[-1] == NOISE) == ("refused", noise)
    assert "`trials: auto`" in NOISE


@pytest.mark.parametrize(("won", "improved"), [(0, False), (11, False), (12, True)])
def test_improved_needs_evidence(won, improved):
    played = Played(cases(20), agent(), failing(*range(won)), trials=1)
    assert played.decision.improved is improved
    assert played.reasons[1:] == ("The candidate improved on the baseline, from 40% to 100%.",) * improved


@pytest.mark.parametrize("arm", ["candidate", "baseline"])
def test_an_incomplete_run_is_never_released(arm):
    suite = cases(4, high=1)
    gate = gate_of(suite, trials=2)
    given = {"candidate": outcomes(suite, 2), "baseline": outcomes(suite, 2)}
    given[arm]["c3"].pop()
    advance(gate, **given)
    assert gate.wanted() == {arm: {"c3": 2}}
    assert gate.decision().verdict == "undecided"
    assert gate.decision().reasons == (f"The {arm} has fewer than 2 trials of 1 case: c3.",)


def test_a_case_outside_every_criterion_must_run_too():
    gate = gate_of(cases(2, high=1), baseline=False, floors={"risk:high": 1}, trials=1)
    advance(gate, {"c0": [True]}, {})
    assert gate.decision().verdict == "undecided"
    assert gate.decision().reasons == ("The candidate has no trial of 1 case: c1.",)


def test_extra_trials_cannot_lift_a_rate():
    gate = gate_of(cases(1), baseline=False, floors={"all": 0.5}, trials=1)
    advance(gate, {"c0": [False, True, True]}, {})
    assert gate.decision().verdict == "refused"


def test_a_stored_arm_that_lacks_cases_names_them():
    played = Played(cases(4), agent(), agent(), {"baseline": {"c0": 3, "c1": 2, "c2": 1}}, trials=2)
    gap = "The stored baseline has fewer than 2 trials of 2 cases: c2, c3."
    assert (played.verdict, played.reasons, played.bounds) == ("undecided", (gap,), (8, 8))
    assert played.batches[0]["baseline"] == {"c0": 2, "c1": 2, "c2": 1}
    assert played.gate.warnings() == (
        f"{gap} This run cannot end in a release.",
        "The stored baseline has more trials than `gate.trials` (2); only the first are used.",
    )


def test_a_stored_arm_may_lack_a_waived_case():
    waive = {"c1": Waiver("new", TODAY)}
    played = Played(cases(2), agent(), agent(), {"baseline": {"c0": 1}}, trials=1, waive=waive)
    assert (played.verdict, played.gate.warnings()) == ("released", ())


def test_an_arm_that_lacks_trials_is_named():
    suite = cases(3, high=1)
    assert decision_on(suite, {"c0": [True]}, floors={"risk:high": 1}).reasons == (
        "The candidate has no trial of 2 cases: c1, c2.",
    )
    assert decision_on(suite, outcomes(suite), {}).reasons == ("The baseline has no trial of 3 cases: c0, c1, c2.",)


def test_ids_stay_text_in_a_reason():
    played = Played([Case("\x1b[2J\nx", risk="high")], lambda *_: False, agent(), trials=1)
    assert "The high-risk case \\x1b[2J\\nx was lost (baseline 1/1, candidate 0/1)." in played.reasons


def test_one_more_failure_never_turns_a_refusal_into_a_release():
    random, turned = Random(1), 0
    for _ in range(150):
        suite = [Case(f"c{n}", risk=random.choice(["low", "medium", "high"])) for n in range(random.randint(1, 8))]
        floors = {"all": random.choice([0.3, 0.5, 0.8])}
        baseline = {case.id: [random.random() < 0.5 for _ in range(3)] for case in suite}
        candidate, verdicts = outcomes(suite, 3), []
        for id, trial in random.sample([(id, n) for id in candidate for n in range(3)], 3 * len(suite)):
            candidate[id][trial] = False
            verdicts.append(decision_on(suite, candidate, baseline, 3, floors=floors).verdict)
        assert verdicts == sorted(verdicts, key=["released", "refused"].index)
        turned += verdicts[0] != verdicts[-1]
    assert turned > 50


def test_a_waived_case_may_fail():
    policy = {"floors": {"all": 1}, "waive": {"c1": Waiver("known", TODAY)}}
    assert decision_on(cases(2), outcomes(cases(2), c1="F"), **policy).verdict == "released"


def test_a_criterion_that_lacks_trials_is_open():
    decision = decision_on(cases(2), {"c0": [False]}, outcomes(cases(2)))
    assert decision.criteria == (CriterionResult("suite", "all", "open", 2, baseline=1),)
    assert decision.reasons == ("The candidate has no trial of 1 case: c1.",)


def test_noise_against_a_floor_takes_no_notice_of_the_baseline():
    both = failing(*range(9))
    assert NOISE in Played(cases(16), both, both, floors={"all": 0.5}, trials=1).reasons


def test_the_largest_fall_leads_rather_than_the_lowest_rate():
    suite = [Case("a", tags=("a",)), Case("b", tags=("b",)), *cases(2)]
    candidate, baseline = agent(a="F", b="PFFF"), agent(a="PFFF", c0="F")
    reasons = Played(suite, candidate, baseline, protect=("tag:a", "tag:b"), trials=4).reasons
    assert reasons[:2] == ("tag:b fell from 100% to 25%.", "tag:a fell from 25% to 0%.")


def test_blame_weighs_the_share_of_failed_trials_by_risk():
    suite = [Case("light", risk="low"), Case("heavy"), Case("slight")]
    played = Played(suite, agent(light="F", heavy="PPFF", slight="PPPF"), floors={"all": 1}, trials=4)
    assert played.decision.blamed == ("heavy", "light", "slight")
