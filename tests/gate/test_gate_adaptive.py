"""`trials: auto`, on scripted agents."""

from fractions import Fraction

import pytest

from pytest_sealed_eval.core.case import Case
from pytest_sealed_eval.gate.betting import BettingScore, Drop, tallied
from pytest_sealed_eval.gate.decision import CriterionResult
from support.gates import Played, advance, agent, cases, gate_of, outcomes


def depth(suite, trials):
    return {case.id: trials for case in suite}


SCORE = BettingScore(lambda drop: Fraction(drop.size), 20)


def tally(*counts):
    """How often each payoff came up."""
    return tallied((Drop(1, payoff), times) for payoff, times in counts)


def test_known_scores():
    assert SCORE.value(tally((1, 5))) == Fraction(136848377, 10800000)
    assert SCORE.value(tally((1, 6))) == Fraction(67668467969, 2916000000)
    assert (SCORE.reached(tally((1, 5))), SCORE.reached(tally((1, 6)))) == (False, True)


@pytest.mark.parametrize(("nudge", "reached"), [(0, True), (Fraction(1, 10**30), True), (Fraction(-1, 10**30), False)])
def test_a_score_is_exact_where_floats_are_not(nudge, reached):
    # The stakes average 21/40, so one payoff of 760/21 gives exactly 20.
    assert SCORE.reached(tally((Fraction(760, 21) + nudge, 1))) is reached


def test_a_score_survives_ruin_and_huge_wealth():
    assert SCORE.reached(tally((-1, 1), (1, 10**7)))
    assert not SCORE.reached(tally((-1, 10**7), (1, 1)))


def test_two_flawless_agents_cost_102_calls():
    played = Played(cases(12, high=3), agent(), agent())
    assert (played.verdict, played.calls(), played.decision.improved) == ("released", 102, False)
    assert [criterion.rounds for criterion in played.decision.criteria] == [4, 4, 6, 6, 6]
    assert played.criteria["slice", "risk:high"] == CriterionResult(
        "slice", "risk:high", "cleared", 3, 1, 1, None, 0.29, 4
    )
    assert played.reasons == (
        "All 5 criteria of the gate are met.",
        "Margins: 17 points for all, 29 points for risk:high, 50 points for each high-risk case. "
        "A smaller drop can go unnoticed.",
    )
    assert played.decision.margins == played.reasons[1]
    assert (played.bounds, played.gate.warnings()) == ((30, 2880), ())


def test_one_high_risk_loss_among_200_cases_is_refused_by_its_own_criterion():
    played = Played(cases(200, high=40), agent(c7="F"), agent(c8="F", c150="F", c151="F"))
    assert [name for name, criterion in played.criteria.items() if criterion.status == "failed"] == [("case", "c7")]
    assert played.reasons == (
        "The high-risk case c7 was lost (baseline 14/14, candidate 0/14), although the average rose by 1 point.",
    )
    assert (played.verdict, played.decision.blamed) == ("refused", ("c7",))


def test_the_last_open_case_does_not_run_one_round_at_a_time():
    played = Played(cases(200, high=40), agent(c7="F"), agent())
    assert played.batches[-1] == {"candidate": {"c7": 14}, "baseline": {"c7": 14}}
    assert len(played.batches) <= 8


def test_a_lone_case_gets_no_baseline_trial_until_the_candidate_has_failed_it():
    played = Played(cases(12, high=3), agent(c0="PPPPF" + "P" * 99), agent())
    candidate, baseline = (len(played.trials[arm]["c0"]) for arm in ("candidate", "baseline"))
    assert (played.verdict, candidate - baseline, len(played.trials["baseline"]["c1"])) == ("released", 1, 4)


def test_a_case_that_both_always_fail_does_not_block():
    assert Played(cases(12, high=3), agent(c0="F"), agent(c0="F")).verdict == "released"


def test_a_floor_of_one_fails_on_any_failed_trial():
    played = Played(cases(10), agent(c4="PF"), floors={"all": 1})
    assert (played.reasons, played.calls()) == (("The pass rate is 95%, under its floor of 100%.",), 20)


def test_a_floor_of_one_fails_although_a_case_is_missing():
    played = Played(cases(3), agent(c0="F"), None, {"candidate": {"c0": 1, "c1": 1}}, floors={"all": 1})
    assert (played.reasons, played.decision.blamed) == (
        ("The pass rate has a floor of 100%, and a trial failed.",),
        ("c0",),
    )


def test_a_floor_of_one_fails_even_after_it_has_cleared():
    suite = cases(100, high=1)
    assert Played(suite, agent(), agent(), floors={"all": 1}).criteria["floor", "all"].rounds < 6
    played = Played(suite, agent(c0="PPPPPF"), agent(), floors={"all": 1})
    assert (played.verdict, played.criteria["floor", "all"].status) == ("refused", "failed")


@pytest.mark.parametrize(("floor", "verdict"), [(0.9, "released"), (0.901, "refused")])
def test_a_floor_never_clears_with_a_rate_under_it(floor, verdict):
    assert Played(cases(10), agent(c0="F"), floors={"all": floor}).verdict == verdict


def test_improved_needs_evidence():
    suite = cases(40)
    assert not Played(suite, agent(), agent(c0="F", c1="F")).decision.improved
    played = Played(suite, agent(), agent(**{f"c{n}": "F" for n in range(12)}))
    assert played.decision.improved
    assert played.reasons[1] == "The candidate improved on the baseline, from 70% to 100%."


def test_after_120_rounds_the_open_criteria_are_named_with_their_counts():
    played = Played(cases(2), agent(c0="PF"), agent(c0="FP"), margins={"all": 0.01}, floors={"all": 0.75})
    assert (played.verdict, played.calls()) == ("undecided", played.bounds[1])
    assert played.reasons == (
        "The limit of 120 rounds of trials was reached with no clear result. "
        "Go on with --sealed-resume=last, or let a larger drop pass in `gate.margins`.",
        "After 120 rounds of trials, the gate can neither pass nor fail all (baseline 180/240, candidate 180/240); "
        "all (floor 75%, candidate 180/240).",
    )


@pytest.mark.parametrize(("kept", "verdict", "limit"), [(119, "undecided", 120), (120, "released", 240)])
def test_resuming_a_run_that_reached_the_limit_buys_more_rounds(kept, verdict, limit):
    suite, policy = cases(1), {"floors": {"all": 1}, "margins": {"all": 0.025}}
    played = Played(suite, agent(), kept=outcomes(suite, kept), **policy)
    assert (played.verdict, played.bounds[1]) == (verdict, limit)
    assert Played(suite, agent(), None, {"candidate": depth(suite, played.calls())}, **policy).verdict == verdict


def test_a_run_that_is_cut_short_is_undecided():
    suite = cases(6, high=6)
    gate = gate_of(suite)
    advance(gate, outcomes(suite, 2), outcomes(suite[1:], 2))
    assert gate.decision().reasons == ("Not every case has had its first trial, so no trial counts yet.",)
    advance(gate, outcomes(suite, 2, c5="F"), outcomes(suite, 1))
    assert gate.decision().verdict == "undecided"
    assert gate.decision().reasons == (
        "After 1 round of trials, the gate can neither pass nor fail all (baseline 6/6, candidate 5/6); "
        "risk:high (baseline 6/6, candidate 5/6); c5 (baseline 1/1, candidate 0/1); "
        "c0 (baseline 1/1, candidate 1/1); c1 (baseline 1/1, candidate 1/1); and 3 more.",
    )


def test_a_case_outside_every_criterion_runs_once():
    played = Played(cases(3, high=1), agent(c2="F"), floors={"risk:high": 0.5})
    assert (played.verdict, played.trials["candidate"]["c2"]) == ("released", [False])
    assert played.bounds[1] == 122


def test_a_deep_stored_baseline_costs_only_candidate_trials():
    suite = cases(16, high=4)
    stored = depth(suite, 30) | depth(suite[:4], 60)
    played = Played(suite, agent(), agent(), {"baseline": stored})
    assert (played.verdict, played.gate.warnings()) == ("released", ())
    assert played.bounds[1] == 4 * 120 + 12 * 30


def test_a_shallow_stored_baseline_is_announced_and_leaves_its_criteria_open():
    suite = cases(12, high=3)
    played = Played(suite, agent(c0="F"), agent(), {"baseline": depth(suite, 2)}, floors={"all": 0.1})
    assert played.gate.warnings() == (
        "The stored baseline has only 2 trials of some cases, which may not be enough to decide.",
    )
    assert (played.verdict, played.calls("candidate"), played.calls("baseline")) == ("undecided", 24, 24)
    assert played.reasons[0] == (
        "The stored trials ran out before the gate could decide. "
        "Set `gate.trials: 2` to compare them as they are, or store more, as --sealed-record does."
    )


def test_a_lone_case_outlives_its_stored_baseline():
    suite = cases(200, high=40)
    played = Played(suite, agent(), agent(), {"baseline": depth(suite, 2)})
    assert (played.verdict, played.criteria["case", "c0"].rounds) == ("released", 6)


def test_a_failure_with_no_baseline_trial_beside_it_can_block_but_not_refuse():
    suite = cases(200, high=40)
    played = Played(suite, agent(c0="F"), agent(), {"baseline": depth(suite, 4)})
    assert (played.verdict, played.criteria["case", "c0"].status) == ("undecided", "open")


@pytest.mark.parametrize(("size", "verdict"), [(4, "undecided"), (40, "released")])
def test_a_stored_candidate_is_used_once(size, verdict):
    suite = cases(size)
    played = Played(suite, agent(), None, {"candidate": depth(suite, 1)}, floors={"all": 0.8})
    assert (played.verdict, played.calls(), played.bounds) == (verdict, size, (0, 0))
    assert played.gate.warnings()[0].startswith("The stored candidate has only 1 trial of")


@pytest.mark.parametrize("arm", ["candidate", "baseline"])
@pytest.mark.parametrize("size", [1, 12])
def test_a_stored_arm_that_lacks_a_case_names_it(arm, size):
    suite = [*cases(size - 1, high=3), Case("new")]
    played = Played(suite, agent(), agent(), {arm: depth(suite[:-1], 60)})
    gap = f"The stored {arm} has no trial of 1 case: new."
    assert (played.verdict, played.reasons[0]) == ("undecided", gap)
    assert played.gate.warnings() == (f"{gap} This run cannot end in a release.",)


def test_a_loss_is_refused_although_the_stored_baseline_lacks_another_case():
    suite = cases(12, high=3)
    assert Played(suite, agent(c0="F"), agent(), {"baseline": depth(suite[:-1], 60)}).verdict == "refused"


def test_a_refusal_ends_the_run_while_other_criteria_are_open():
    played = Played(cases(12, high=3), agent(c0="F"), agent(), margins={"all": 0.01})
    assert played.verdict == "refused"
    assert {len(trials) for trials in played.trials["candidate"].values()} == {played.criteria["suite", "all"].rounds}
    lone = Played(cases(2, high=1), agent(c0="F"), floors={"risk:high": 1, "all": 0.1})
    assert (lone.criteria["floor", "all"].status, lone.calls()) == ("open", 2)


def test_no_trial_starts_early_that_a_floor_could_make_needless():
    # This floor fails by reaching `fine` under its rate, long before `worse` could fail it.
    suite, floors = cases(2, high=1), {"risk:high": 0.1, "all": 0.25}
    played = Played(suite, agent(c0="F"), floors=floors, margins={"risk:high": 0.6, "all": 0.01})
    assert (played.verdict, len(played.trials["candidate"]["c0"])) == ("refused", 5)
    assert played.criteria["floor", "risk:high"].rounds == 5


def test_a_win_counts_towards_clearing():
    played = Played(cases(12, high=3), agent(), agent(c0="F"))
    assert [played.criteria["case", id].rounds for id in ("c0", "c1")] == [3, 6]


def test_a_lone_case_stops_with_its_stored_baseline_once_no_release_is_possible():
    suite = cases(3, high=2)
    played = Played(suite, agent(c0="F"), agent(), {"baseline": {"c0": 3, "c1": 60, "c2": 1}})
    assert (played.verdict, len(played.trials["candidate"]["c0"])) == ("undecided", 3)
    assert played.criteria["case", "c1"].status == "cleared"
    assert "all (baseline 3/3, candidate 2/3)" in played.reasons[1]


def test_a_stored_candidate_that_runs_out_costs_no_more_baseline_trials():
    suite = cases(2, high=1)
    played = Played(suite, agent(c0="F"), agent(), {"candidate": depth(suite, 2)})
    assert (played.verdict, played.calls("baseline"), played.bounds) == ("undecided", 4, (4, 8))
    assert played.gate.warnings()[0].startswith("The stored candidate has only 2 trials of")


def test_only_a_criterion_that_needs_the_stored_baseline_is_warned_of():
    suite = cases(2, high=1)
    (warning,) = gate_of(suite, stored={"baseline": depth(suite, 59)}, floors={"all": 0.5}).warnings()
    assert warning.startswith("The stored baseline has only 59 trials of")


def test_a_floor_goes_on_after_the_stored_baseline_has_run_out():
    suite = cases(2)
    played = Played(suite, agent(c0="PFFF", c1="PFFF"), agent(), {"baseline": depth(suite, 1)}, floors={"all": 0.9})
    assert (played.verdict, played.criteria["suite", "all"].status) == ("refused", "open")


def test_a_cleared_floor_keeps_its_rate_and_a_later_slip_is_reported():
    suite = [Case("slow", tags=("slow",)), *cases(9)]
    policy = {"floors": {"all": 0.99, "tag:slow": 0.5}, "margins": {"all": 0.5}}
    assert Played(suite, agent(), None, **policy).decision.findings == ()
    played = Played(suite, agent(slow="PFPPPPPPPPPPPPPPPPPPPPPP"), None, **policy)
    criterion = played.criteria["floor", "all"]
    assert (played.verdict, criterion.rounds, criterion.candidate) == ("released", 1, 1)
    (finding,) = played.decision.findings
    assert finding.message.startswith("all cleared its floor of 99% in round 1, but is at 98")
