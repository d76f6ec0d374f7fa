"""Cases that fell far, although the baseline was not perfect in them or the candidate still passes some."""

from random import Random

import pytest

from benchmarks import gate_simulation as simulation
from pytest_sealed_eval.core.case import Case
from support.gates import Played, advance, agent, cases, gate_of, outcomes

MOSTLY, SELDOM = "PPPFPPP", "FFFPFFF"


@pytest.mark.parametrize("size", [40, 200, 1000])
@pytest.mark.parametrize(("before", "after"), [(MOSTLY, "F"), ("P", SELDOM)])
def test_a_case_that_fell_by_over_half_refuses(size, before, after):
    played = Played(cases(size), agent(c5=after), agent(c5=before))
    assert (played.verdict, played.decision.blamed) == ("refused", ("c5",))
    assert played.reasons[0].startswith("1 case fell far: c5 (baseline ")
    assert played.reasons[0].endswith("No case clearly rose.")


def test_only_that_case_runs_on_and_only_while_the_gap_is_wide():
    played = Played(cases(1000), agent(c5="FFFPPPPPPPPP"), agent())
    assert (played.verdict, played.calls()) == ("released", 2 * (999 + 10))
    assert played.decision.warnings == ()


def test_a_case_that_rose_as_far_makes_up_for_two():
    two_for_one = Played(cases(200), agent(c1=SELDOM, c2=SELDOM), agent(c3=SELDOM))
    assert (two_for_one.verdict, two_for_one.decision.lost) == ("released", ("c1", "c2"))
    assert two_for_one.decision.warnings[0].startswith("2 cases fell far: c1, c2")
    assert Played(cases(200), agent(c1=SELDOM, c2=SELDOM, c4=SELDOM), agent(c3=SELDOM)).verdict == "refused"


def test_a_rise_by_luck_makes_up_for_nothing():
    assert Played(cases(200), agent(c1=SELDOM), agent(c3="FFFFF" + "P" * 115)).verdict == "refused"


def test_a_case_that_only_rose_pays_for_no_case_lost_for_good():
    assert Played(cases(200), agent(c1="F"), agent(c3=SELDOM)).verdict == "refused"


def test_a_case_that_was_won_pays_for_no_more_than_two_losses_of_either_kind():
    assert Played(cases(200), agent(c1="F", c2="F", c4=SELDOM), agent(c3="F")).verdict == "refused"


@pytest.mark.parametrize(("risen", "verdict"), [(2, "released"), (150, "refused")])
def test_only_a_rise_in_a_protected_slice_pays_for_a_fall_in_it(risen, verdict):
    suite = [Case(f"c{n}", tags=("refunds",) * (n < 100)) for n in range(200)]
    assert Played(suite, agent(c1=SELDOM), agent(**{f"c{risen}": SELDOM}), protect=["tag:refunds"]).verdict == verdict


def test_a_much_changed_agent_is_left_to_the_criteria():
    fallen, risen = ({f"c{n}": "FFPFFFF" for n in numbers} for numbers in (range(25), range(30, 55)))
    played = Played(cases(2000), agent(**fallen), agent(**risen))
    assert played.verdict == "released"
    assert max(map(len, played.trials["candidate"].values())) == 4


def test_a_run_that_stops_before_a_fall_is_settled_is_undecided():
    suite = cases(1000)
    gate = gate_of(suite)
    advance(gate, outcomes(suite, 6, c5=SELDOM), outcomes(suite, 6))
    assert gate.decision().verdict == "undecided"
    assert gate.wanted() == {"candidate": {"c5": 7}, "baseline": {"c5": 7}}


def test_a_fall_that_stored_trials_cannot_settle_is_named():
    suite = cases(1000)
    played = Played(suite, agent(c5=SELDOM), agent(), {"baseline": {case.id: 9 for case in suite}})
    assert played.verdict == "released"
    assert played.decision.warnings[0].startswith("1 case may have fallen far: c5 (baseline 9/9, ")


@pytest.mark.parametrize(("before", "after"), [(0.85, 0), (1, 0.15)])
def test_most_such_falls_are_refused_among_flaky_cases(before, after):
    assert simulation.simulate(simulation.medium_case_falls(40, before, after), 40)["refused"] >= 0.75


def test_luck_makes_no_case_fall():
    for seed in range(30):
        random = Random(seed)

        def coin(id, trial, random=random):
            return int(id[1:]) % 4 > 0 or random.random() < 0.5

        assert "fell far" not in " ".join(Played(cases(60), coin, coin).reasons)


def test_a_case_that_fell_by_a_third_or_more_refuses_unless_another_rose_as_far():
    halved = Played(cases(12), agent(c5="FFFPPP"), agent())
    assert (halved.verdict, halved.decision.blamed) == ("refused", ("c5",))
    assert halved.reasons[0].startswith("1 case fell far: c5")
    traded = Played(cases(12), agent(c5="FFFPPP"), agent(c6="FFFPPP"))
    assert (traded.verdict, len(traded.decision.warnings)) == ("released", 1)
    assert Played(cases(12), agent(c5="FPPPPPPP"), agent()).verdict == "released"


def test_rises_count_by_their_size():
    assert Played(cases(40), agent(c5=SELDOM), agent(c6="FPP")).verdict == "refused"
    assert Played(cases(40), agent(c5=SELDOM), agent(c6="FPP", c7="FPP")).verdict == "released"


def test_a_run_that_stops_while_a_rise_may_still_grow_is_not_refused():
    suite = cases(40)
    gate = gate_of(suite)
    advance(gate, outcomes(suite, 22, c5=SELDOM), outcomes(suite, 22, c6="FPP"))
    assert (gate.decision().verdict, list(gate.wanted()["candidate"])) == ("undecided", ["c6"])


def test_not_every_rise_runs_on_to_make_up_for_a_fall():
    played = Played(cases(200), agent(c0=SELDOM), agent(**{f"c{n}": "FFP" for n in range(1, 60)}))
    assert played.verdict == "released"
    assert sum(len(trials) > 10 for trials in played.trials["baseline"].values()) <= 20
