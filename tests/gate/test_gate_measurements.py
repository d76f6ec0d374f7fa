"""The gate on a measurement that takes any value from 0 to 1, while every trial passes."""

from collections import Counter
from fractions import Fraction
from random import Random

import pytest
from msgspec.structs import replace

from pytest_sealed_eval.core.errors import Invalid
from pytest_sealed_eval.core.record import PASS, Grade
from pytest_sealed_eval.core.scores import UNIT, to_share
from pytest_sealed_eval.core.values import encode
from pytest_sealed_eval.gate.adaptive import Adaptive
from pytest_sealed_eval.gate.criteria import criteria
from pytest_sealed_eval.gate.gate import Gate
from pytest_sealed_eval.gate.policy import Policy, ScorePolicy
from support.gates import TODAY, cases

F1 = {"f1": (0, 1)}


def decision_on(suite, candidate, baseline, **policy):
    """`candidate` and `baseline` give the f1 of a trial, from its case id and its number."""
    gate = Gate(suite, Policy(**policy), baseline=True, today=TODAY, scores=F1)
    agents = {"candidate": candidate, "baseline": baseline}
    measured = {arm: {PASS: {}, "f1": {}} for arm in agents}
    while wanted := gate.wanted():
        for arm, totals in wanted.items():
            for id, total in totals.items():
                values = measured[arm]["f1"].setdefault(id, [])
                values += [agents[arm](id, n) for n in range(len(values), total)]
                measured[arm][PASS][id] = [1] * total
        gate.advance(**measured)
    return gate.decision()


def always(percent):
    return lambda id, trial: Fraction(percent, 100)


def test_a_grade_offers_its_pass_without_storing_it_twice():
    assert [Grade(passed).measurements({}) for passed in (True, False)] == [{PASS: 1}, {PASS: 0}]
    assert encode(Grade(True)) == b'{"passed":true}'


@pytest.mark.parametrize("trials", ["auto", 2])
def test_a_lower_score_is_refused_although_every_trial_passes(trials):
    def candidate(id, trial):
        return Fraction(15 if id == "c7" else 65, 100)

    decision = decision_on(cases(10), candidate, always(95), trials=trials)
    assert (decision.verdict, decision.reasons[0]) == ("refused", "The mean f1 fell from 0.95 to 0.6.")
    assert decision.blamed[:2] == ("c7", "c0")


@pytest.mark.parametrize("trials", ["auto", 2])
def test_a_higher_score_is_released(trials):
    assert decision_on(cases(10), always(60), always(40), trials=trials).verdict == "released"


@pytest.mark.parametrize(("nudge", "verdict"), [(0, "released"), (Fraction(1, 10**30), "refused")])
def test_fixed_trials_compare_scores_exactly_in_any_order(nudge, verdict):
    tenths = [Fraction(1, 10), Fraction(2, 10), Fraction(3, 10)]
    decision = decision_on(cases(2), lambda id, n: tenths[2 - n] - nudge, lambda id, n: tenths[n], trials=3)
    assert decision.verdict == verdict


@pytest.mark.parametrize(("drop", "verdict"), [(0, "released"), (10, "refused")])
def test_a_noisy_score_is_told_from_one_that_is_ten_points_lower(drop, verdict):
    random = Random(0)

    def around(mean):
        return lambda id, trial: Fraction(mean + random.randrange(-20, 21, 10), 100)

    verdicts = Counter(decision_on(cases(50), around(70 - drop), around(70)).verdict for _ in range(20))
    assert verdicts[verdict] >= 19


@pytest.mark.parametrize(("percent", "status"), [(70, "cleared"), (69, "failed"), (30, "failed")])
def test_a_floor_reads_the_measurement_that_it_names(percent, status):
    suite = cases(20)
    ids = [case.id for case in suite]
    (floor,) = criteria(suite, Policy(floors={"all": 0.7}), TODAY, baseline=False)
    rule = Adaptive(ids, [replace(floor, measurement="f1")], ["candidate"], {})
    passes, f1 = dict.fromkeys(ids, (1,) * 120), dict.fromkeys(ids, (Fraction(percent, 100),) * 120)
    rule.advance({"candidate": {PASS: passes, "f1": f1}}, {})
    assert rule.criteria[0].status == status


def test_a_score_that_was_not_measured_releases_nothing():
    passes = {PASS: {"c0": [1]}}
    fixed = Gate(cases(1), Policy(trials=1), baseline=True, today=TODAY, scores=F1)
    fixed.advance(passes, passes)
    assert fixed.decision().verdict == "undecided"
    with pytest.raises(KeyError):
        Gate(cases(1), Policy(), baseline=True, today=TODAY, scores=F1).advance(passes, passes)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ([0.1, 0.2, 0.3], [0.3, 0.2, 0.1]),
        ([0.1 + 0.2] * 3, [0.3] * 3),
        ([1 / 3] * 3, [0, 0, 1]),
        ([0.7, 0.1, 0], [0.8, 0, 0]),
    ],
)
def test_floats_that_are_equal_but_for_rounding_tie(ours, theirs):
    def giving(values):
        return lambda id, trial: to_share(values[trial], UNIT)

    for candidate, baseline in ((ours, theirs), (theirs, ours)):
        assert decision_on(cases(2), giving(candidate), giving(baseline), trials=3).verdict == "released"


@pytest.mark.parametrize("trials", ["auto", 1])
@pytest.mark.parametrize(("percent", "verdict"), [(5, "refused"), (30, "released")])
def test_a_case_whose_score_collapses_is_lost_although_the_mean_rises(trials, percent, verdict):
    def candidate(id, trial):
        return Fraction(percent if id == "c7" else 55, 100)

    decision = decision_on(cases(50), candidate, always(50), trials=trials)
    assert decision.verdict == verdict
    if verdict == "refused":
        assert decision.blamed == ("c7",)
        assert "c7 (f1: baseline 0.5, candidate 0.05)" in decision.reasons[0]


@pytest.mark.parametrize("trials", ["auto", 1])
@pytest.mark.parametrize(("percent", "verdict"), [(10, "refused"), (79, "released")])
def test_no_gain_makes_up_for_a_high_risk_case_whose_score_collapses(trials, percent, verdict):
    def candidate(id, trial):
        return Fraction(percent, 100) if id == "c0" else 1

    def baseline(id, trial):
        return Fraction(80 if id == "c0" else 20, 100)

    decision = decision_on(cases(10, high=3), candidate, baseline, trials=trials)
    assert (decision.verdict, decision.blamed) == (verdict, ("c0",) * (verdict == "refused"))


def test_floors_and_margins_are_in_the_score_s_own_units():
    def criteria_for(name="marks", **settings):
        policy = Policy(scores={name: ScorePolicy(**settings)})
        return criteria(cases(50), policy, TODAY, baseline=False, scores={"marks": (1, 5)})

    (floor,) = criteria_for(floors={"all": 4}, margins={"all": 0.2})
    assert (floor.floor, floor.margin) == (Fraction(3, 4), Fraction(1, 20))
    for mistake, message in [
        ({"name": "mark"}, "not a score of the verifier"),
        ({"floors": {"all": 0.7}}, "goes from 1 to 5"),
        ({"floors": {"tag:none": 2}}, "has no case"),
        ({"margins": {"all": 4}}, "below 4"),
    ]:
        with pytest.raises(Invalid, match=message):
            criteria_for(**mistake)


@pytest.mark.parametrize(("won", "verdict"), [(10, "released"), (0, "refused")])
def test_a_score_that_is_won_by_less_than_half_its_range_pays_for_a_fall(won, verdict):
    before = {"c0": 70} | {f"c{n}": 20 for n in range(1, won + 1)}
    now = dict.fromkeys(before, 70) | {"c0": 10}
    candidate, baseline = (lambda id, _, each=each: Fraction(each.get(id, 50), 100) for each in (now, before))
    assert decision_on(cases(200), candidate, baseline).verdict == verdict


def test_rises_by_luck_do_not_excuse_a_crowd_of_falls():
    random = Random(0)

    def noisy(fallen):
        return lambda id, trial: Fraction(fallen if int(id[1:]) < 25 else random.randrange(55, 86, 30), 100)

    assert decision_on(cases(1000), noisy(48), noisy(100)).verdict == "refused"
