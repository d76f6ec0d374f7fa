"""Which trials share replies, and what the gate makes of arms that share them."""

from collections import defaultdict
from random import Random

import pytest

from pytest_sealed_eval.runs.round_numbers import RoundNumbers, in_step
from support.gates import cases
from support.shared_rounds import CHANGES, SharedRun, agent_with


def test_trials_share_a_reply_exactly_if_the_gate_has_them_in_one_round_of_one_case():
    out_of_step = 0
    for seed in range(40):
        random = Random(seed)
        suite = cases(random.randint(12, 20), high=random.randint(6, 12))
        replies = defaultdict(list)

        def agent(arm, random=random, replies=replies, suite=suite):
            rates = {case.id: random.choice([0.8, 1, 1, 1] if case.risk == "high" else [0.1, 1, 1]) for case in suite}

            def play(case, ask):
                replies[arm, case].append(ask("the same request"))
                return random.random() < rates[case]

            return play

        agents = {arm: agent(arm) for arm in ("candidate", "baseline")}
        run = SharedRun(suite, agents, random, trials=random.choice(["auto", "auto", "auto", 3]))
        run.decide()
        rounds_of_reply, replies_of_round = defaultdict(set), defaultdict(set)
        for (arm, id, trial), round in run.gate_rounds.items():
            rounds_of_reply[replies[arm, id][trial]].add((id, round))
            replies_of_round[id, round].add(replies[arm, id][trial])
            out_of_step += round != trial + 1
        assert len(run.gate_rounds) == sum(map(len, replies.values())), seed
        assert all(len(each) == 1 for each in (*rounds_of_reply.values(), *replies_of_round.values())), seed
        if seed % 4 == 0:
            run.record()
            assert all(len(set(each)) == len(each) for each in replies.values()), seed
    assert out_of_step > 20


def test_a_resumed_trial_lends_its_round_only_to_its_partner_and_never_twice():
    numbers = RoundNumbers()
    for arm, trial, number in [("candidate", 0, 1), ("candidate", 1, 2), ("candidate", 2, 3), ("baseline", 0, 2)]:
        numbers.note(arm, "c", trial, number)
    numbers.assign([(arm, "c", trial) for arm in ("baseline", "candidate") for trial in (3, 2, 1)], in_step)
    assert [numbers.of("candidate", "c", trial) for trial in range(4)] == [1, 2, 3, 5]
    assert [numbers.of("baseline", "c", trial) for trial in range(4)] == [2, 4, 3, 5]


@pytest.mark.parametrize("change", CHANGES)
def test_a_halved_high_risk_case_is_refused_wherever_the_change_acts_and_again_from_the_store(change):
    suite, random = cases(6, high=2), Random(change.__name__)
    before = {case.id: 1 if case.id == "c0" else 0.7 for case in suite}
    agents = {"baseline": agent_with(before), "candidate": change(before, before | {"c0": 0.5})}
    verdicts = []
    for _ in range(10):
        store = SharedRun(suite, {"candidate": agents["baseline"]}, random).record()
        unchanged = SharedRun(suite, dict.fromkeys(agents, agents["baseline"]), random, store)
        assert (unchanged.decide().verdict, unchanged.paid) == ("released", 0)
        verdicts.append(SharedRun(suite, agents, random, store).decide().verdict)
        again = SharedRun(suite, agents, random, store)
        assert (again.decide().verdict, again.paid) == (verdicts[-1], 0)
    assert verdicts.count("refused") >= 9
