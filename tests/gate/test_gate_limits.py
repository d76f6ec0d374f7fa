"""Limits on what trials consume, while every trial passes."""

from collections import Counter
from random import Random

import msgspec
import pytest

from pytest_sealed_eval.core.record import PASS, Record, Step, Usage
from pytest_sealed_eval.core.usage import amounts, in_units
from pytest_sealed_eval.gate.gate import Gate
from pytest_sealed_eval.gate.policy import Policy
from support.gates import TODAY, cases


def played(limit, candidate, baseline=None, size=50, quantity="cost", stored=None, **policy):
    """The decision and the number of trials. An agent gives a trial's amount, from the numbers of case and trial."""
    agents = {"candidate": candidate} | ({"baseline": baseline} if baseline else {})
    policy = msgspec.convert({"limits": {quantity: limit}, "floors": {"all": 0.5}} | policy, Policy)
    gate = Gate(cases(size), policy, baseline=bool(baseline), today=TODAY, stored=stored or {})
    passes, consumed = {"candidate": {}, "baseline": {}}, {arm: {quantity: {}} for arm in agents}
    while wanted := gate.wanted():
        for arm, totals in wanted.items():
            for id, total in totals.items():
                known = consumed[arm][quantity].setdefault(id, [])
                new = [agents[arm](int(id[1:]), n) for n in range(len(known), total)]
                known += [None if each is None else in_units(each) for each in new]
                passes[arm][id] = [1] * total
        gate.advance({PASS: passes["candidate"]}, {PASS: passes["baseline"]}, consumed)
    return gate.decision(), sum(len(trials) for arm in passes.values() for trials in arm.values())


def always(amount):
    return lambda case, trial: amount


@pytest.mark.parametrize("trials", ["auto", 1])
@pytest.mark.parametrize(
    ("limit", "just_within", "reason"),
    [
        ({"ratio": 1.3}, 0.13, "On average a trial took $10, 100 times the baseline's $0.1; the limit on cost is 1.3"),
        ({"mean": 0.3}, 0.1 + 0.2, "On average a trial took $10, over the limit on cost of $0.3."),
        ({"p95": 2}, 2, "The 95th percentile is $10, over the limit on cost of $2."),
    ],
)
def test_a_limit_that_is_met_costs_nothing_and_one_that_is_exceeded_refuses(trials, limit, just_within, reason):
    _, unlimited = played({}, always(0.1), always(0.1), trials=trials)
    decision, calls = played(limit, always(just_within), always(0.1), trials=trials)
    assert (decision.verdict, calls) == ("released", unlimited)
    decision, calls = played(limit, always(10), always(0.1), trials=trials)
    assert (decision.verdict, calls) == ("refused", 100)
    assert decision.reasons[0].startswith(reason)


@pytest.mark.parametrize("limit", [{"ratio": 1.3}, {"mean": 1.3}])
def test_one_dear_trial_buys_more_trials_and_one_dear_case_refuses(limit):
    decision, calls = played(limit, lambda case, trial: 30 if (case, trial) == (7, 0) else 1, always(1))
    assert decision.verdict == "released"
    assert calls > 100
    assert played(limit, lambda case, trial: 30 if case == 7 else 1, always(1))[0].verdict == "refused"


@pytest.mark.parametrize(("slow", "verdict"), [(1, "released"), (2, "refused")])
def test_p95_allows_one_trial_in_twenty(slow, verdict):
    decision, _ = played({"p95": 8}, lambda case, trial: 9 if case < slow else 1, size=20, quantity="seconds")
    assert decision.verdict == verdict


def test_an_excess_that_noise_explains_is_undecided():
    def candidate(case, trial):
        return (1.5, 0.51)[trial % 2] if case == 0 else 1

    decision, calls = played({"mean": 1}, candidate, size=10)
    assert (decision.verdict, calls) == ("undecided", 300)
    assert "but that may be chance" in decision.reasons[0]


@pytest.mark.parametrize("trials", ["auto", 1])
def test_what_was_not_measured_leaves_the_run_undecided(trials):
    decision, calls = played({"ratio": 2}, always(1), lambda case, trial: None if case == 3 else 1, trials=trials)
    assert (decision.verdict, calls) == ("undecided", 100)
    assert "cost, which was not measured in the baseline's trials of c3" in decision.reasons[0]


def test_a_stored_arm_that_runs_out_while_a_limit_is_exceeded_releases_nothing():
    stored = {"baseline": {case.id: 1 for case in cases(50)}}
    decision, _ = played({"ratio": 1.3}, lambda case, trial: 30 if case == 7 else 1, always(1), stored=stored)
    assert decision.verdict == "undecided"
    assert "The stored trials ran out" in decision.reasons[0]


def test_a_ratio_needs_a_baseline_and_ignores_microseconds():
    assert "no `ratio` in `gate.limits` was checked" in played({"ratio": 1}, always(1))[0].reasons[-1]
    assert played({"ratio": 1.3}, always(9e-5), always(1e-5), quantity="seconds")[0].verdict == "released"
    assert played({"ratio": 1.3}, always(0.9), always(0.1), quantity="seconds")[0].verdict == "refused"


@pytest.mark.parametrize(("times", "verdict"), [(1, "released"), (2, "refused")])
def test_widely_varying_costs_are_told_from_twice_as_much(times, verdict):
    random = Random(0)
    typical = [random.lognormvariate(0, 1) for _ in range(50)]

    def costing(factor):
        return lambda case, trial: factor * typical[case] * random.lognormvariate(0, 0.5)

    verdicts = Counter(played({"ratio": 1.3}, costing(times), costing(1))[0].verdict for _ in range(20))
    assert verdicts[verdict] >= 19


def test_what_a_record_does_not_show_is_unknown_unless_the_trial_failed_anyway():
    assert set(amounts(Record("c"), has_world=False).values()) == {None}
    assert set(amounts(Record("c", error="raised"), has_world=False).values()) == {0}
    assert amounts(Record("c"), has_world=True)["steps"] == 0
    record = Record("c", steps=(Step("look"),), usage=Usage(3, 4, 0.5), seconds=2)
    expected = {"cost": 0.5, "seconds": 2, "tokens": 7, "steps": 1}
    assert amounts(record, has_world=False) == {name: in_units(each) for name, each in expected.items()}
