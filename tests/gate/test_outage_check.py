"""The outage check on simulated providers."""

import pytest

from benchmarks.outage_simulation import SCENARIOS, simulate
from pytest_sealed_eval.gate.outages import ArmOutages, OutageCheck

NAMES = list(SCENARIOS)


@pytest.mark.parametrize("name", NAMES[:5])
def test_outages_that_the_agent_does_not_cause_withhold_nothing(name):
    assert simulate(SCENARIOS[name], 10)[0] == 0


@pytest.mark.parametrize("name", NAMES[5:])
def test_outages_that_cluster_withhold_the_release(name):
    assert simulate(SCENARIOS[name], 10)[0] >= 0.8


def arm(*interrupted):
    return ArmOutages({f"c{n}": 6 for n in range(8)}, [], set(interrupted))


def test_a_provider_that_was_down_while_only_one_case_ran_is_cleared_by_that_case_alone():
    candidate = arm(*(("c0", trial) for trial in range(6)))
    check, asked = OutageCheck({"candidate": candidate}, {}), []
    while wanted := check.wanted():
        asked.append(wanted)
        check.advance({"candidate": candidate.interrupted})
    assert check.objection() == ()
    assert asked == [{"candidate": {"c0": total}} for total in range(7, 16)]


def test_a_stored_candidate_that_cannot_clear_a_suspicion_is_not_released():
    candidate = arm(("c0", 0), ("c0", 3))
    check = OutageCheck({"candidate": candidate}, {"candidate": candidate.trials})
    assert not check.wanted()
    assert "may cluster in the candidate's trials of c0" in check.objection()[0]


def test_a_stored_baseline_from_a_quiet_day_says_nothing_against_the_candidate():
    candidate, baseline = arm(*((f"c{n}", trial) for n in range(8) for trial in (0, 3))), arm()
    check = OutageCheck({"candidate": candidate, "baseline": baseline}, {"baseline": baseline.trials})
    assert (check.wanted(), check.objection()) == ({}, ())
