"""Cases lost for good, floors that are narrowly missed, and the round of each trial."""

from datetime import date

import pytest

from benchmarks import gate_simulation as simulation
from pytest_sealed_eval.core.case import Case
from pytest_sealed_eval.gate.gate import recording_depth
from pytest_sealed_eval.gate.policy import Policy, Waiver
from support.gates import Played, advance, agent, cases, gate_of, outcomes


def failing(*numbers):
    return agent(**{f"c{n}": "F" for n in numbers})


@pytest.mark.parametrize(("size", "lost"), [(12, 1), (40, 3), (100, 4), (1000, 1)])
def test_cases_lost_inside_the_margin_refuse(size, lost):
    numbers = range(size - lost, size)
    played = Played(cases(size, high=size // 4), failing(*numbers), agent())
    assert played.verdict == "refused"
    assert played.decision.blamed == tuple(f"c{n}" for n in numbers)
    assert f"lost for good: c{numbers[0]}" in played.reasons[0]


def test_only_the_cases_in_doubt_run_on_and_contrary_trials_end_that():
    suite = cases(1000)
    lost, recovers = Played(suite, failing(5), agent()), Played(suite, agent(c5="FFPP"), agent())
    assert (lost.verdict, lost.calls()) == ("refused", 2 * (999 + 9))
    assert (recovers.verdict, recovers.calls()) == ("released", 2 * (999 + 4))
    assert Played(suite, agent(), failing(5)).calls() == 2000


def test_losses_may_weigh_twice_the_wins_and_are_named():
    two_for_one = Played(cases(200), failing(1, 2), failing(3))
    assert two_for_one.verdict == "released"
    assert two_for_one.reasons[-1].startswith("2 cases were lost for good: c1, c2 (baseline 16/16, candidate 0/16).")
    assert Played(cases(200), failing(1, 2, 4), failing(3)).verdict == "refused"
    assert Played([*cases(200), Case("c200", risk="low")], failing(1), failing(200)).verdict == "refused"


def test_a_win_by_luck_pays_for_no_loss():
    assert Played(cases(1000), failing(1), agent(c2="FFP")).verdict == "refused"


def test_many_flips_in_both_directions_are_left_to_the_criteria():
    played = Played(cases(2000), failing(*range(21)), failing(*range(30, 51)))
    assert (played.verdict, played.calls()) == ("released", 4000 + 2 * (21 + 42))
    assert "21 cases look lost" in played.reasons[-1]
    assert Played(cases(2000), failing(*range(21)), agent()).verdict == "refused"


def test_many_flips_by_luck_hide_no_loss():
    lucky_losses, lucky_wins = ({f"c{n}": "FP" for n in numbers} for numbers in (range(1, 30), range(30, 60)))
    played = Played(cases(2000), agent(c0="F", **lucky_losses), agent(**lucky_wins))
    assert (played.verdict, played.decision.blamed) == ("refused", ("c0",))
    assert Played(cases(2000), agent(**lucky_losses), agent(**lucky_wins)).calls() == 4000 + 2 * 29


def test_a_crowd_of_wins_that_a_stored_baseline_cannot_confirm_pays_for_no_loss():
    suite = cases(2000)
    stored = {"baseline": dict.fromkeys((case.id for case in suite), 1)}
    assert Played(suite, failing(*range(21)), failing(*range(30, 51)), stored=stored).verdict == "undecided"


@pytest.mark.parametrize(("won", "verdict"), [(2, "released"), (150, "refused")])
def test_only_a_win_in_a_protected_slice_pays_for_a_loss_in_it(won, verdict):
    suite = [Case(f"c{n}", tags=("refunds",) * (n < 100)) for n in range(200)]
    played = Played(suite, failing(1), failing(won), protect=["tag:refunds"])
    assert played.verdict == verdict
    assert sum("lost for good" in reason for reason in played.reasons) == 1


def test_a_waived_case_is_neither_lost_nor_won():
    waive = {"c1": Waiver("known", date(2099, 1, 1))}
    assert Played(cases(200), failing(1), agent(), waive=waive).verdict == "released"
    assert Played(cases(200), failing(2), failing(1), waive=waive).verdict == "refused"


@pytest.mark.parametrize("arm", ["candidate", "baseline"])
def test_a_stored_arm_must_be_deep_enough_to_settle_a_lost_case(arm):
    suite = cases(1000)
    shallow = {arm: {case.id: 4 for case in suite}}
    played = Played(suite, failing(5), agent(), shallow)
    assert played.verdict == "undecided"
    assert "looks lost: c5" in played.reasons[0]
    assert "--sealed-record" in played.reasons[1]
    assert Played(suite, agent(c5="FFP"), agent(), shallow).verdict == "released"
    assert Played(suite, failing(5), agent(), {arm: recording_depth(suite, Policy(), {})}).verdict == "refused"


def test_a_run_that_stops_before_a_lost_case_is_settled_is_undecided():
    suite = cases(1000)
    gate = gate_of(suite)
    advance(gate, outcomes(suite, 2, c5="F"), outcomes(suite, 2))
    assert gate.decision().verdict == "undecided"
    assert gate.wanted() == {"candidate": {"c5": 3}, "baseline": {"c5": 3}}


def test_with_fixed_trials_partial_gains_do_not_pay_for_a_lost_case():
    played = Played(cases(4), failing(0), agent(c1="PF", c2="PF"), trials=4)
    assert (played.verdict, played.decision.blamed, played.calls()) == ("refused", ("c0",), 32)


def test_a_flaky_agent_just_under_its_floor_goes_on_and_a_steady_one_is_refused():
    suite, floors = cases(40), {"all": 0.8}

    def just_under(id, trial):
        return (int(id[1:]) + trial) % 5 > 0 and (id, trial) != ("c1", 0)

    close = Played(suite, just_under, floors=floors)
    assert close.verdict == "undecided"
    assert "so little that it may be chance" in close.reasons[0]
    rounds = close.criteria["floor", "all"].rounds
    assert rounds % 3 == 0
    assert Played(suite, lambda id, n: just_under(id, n) or n == rounds // 2, floors=floors).verdict == "released"
    assert Played(suite, failing(*range(9)), floors=floors).verdict == "refused"
    assert simulation.simulate(simulation.near_floor(40, 0.82), 40)["refused"] == 0


def test_trials_that_are_compared_have_one_round_whatever_their_numbers():
    suite = cases(1000, high=20)
    plays = {"candidate": agent(c0="PPPPFPPPPPPPPPPPPPPP"), "baseline": agent()}
    trials, rounds = {arm: {} for arm in plays}, {arm: [] for arm in plays}
    # The wide margin clears the slice early, so that c0 runs alone until the candidate fails it.
    gate = gate_of(suite, margins={"risk:high": 0.5})
    while wanted := gate.wanted():
        for arm, totals in wanted.items():
            for id, total in totals.items():
                so_far = trials[arm].setdefault(id, [])
                if id == "c0":
                    rounds[arm] += [gate.round_of(arm, id, n) for n in range(len(so_far), total)]
                so_far += [plays[arm](id, n) for n in range(len(so_far), total)]
        advance(gate, **trials)
    last = len(rounds["candidate"])
    assert last > 6
    assert rounds == {"candidate": list(range(1, last + 1)), "baseline": [1, *range(6, last + 1)]}
