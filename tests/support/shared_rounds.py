"""Simulated agents that share replies, through the real gate and the real numbering and keys of rounds."""

from pytest_sealed_eval.core.record import ARMS
from pytest_sealed_eval.gate.gate import recording_depth
from pytest_sealed_eval.gate.policy import Policy
from pytest_sealed_eval.llm.replies.rounds import RoundFolder
from pytest_sealed_eval.llm.replies.types import ReplySettings
from pytest_sealed_eval.runs.round_numbers import RoundNumbers, in_step
from support.gates import advance, gate_of

_SETTINGS = ReplySettings("")


class SharedRun:
    """An agent is a function of `(case id, ask)`, and `ask(request)` gives the model's reply, a number from 0 to 1.

    `store` is the replies of earlier runs, which it adds to. `paid` counts the calls that reached the model.
    """

    def __init__(self, suite, agents, random, store=None, **policy):
        self.suite, self.agents, self.random, self.policy = suite, agents, random, policy
        self.store = {} if store is None else store
        self.numbers = RoundNumbers()
        self.outcomes = {arm: {case.id: [] for case in suite} for arm in ARMS}
        self.gate_rounds = {}
        self.paid = 0

    def decide(self):
        gate = gate_of(self.suite, **self.policy)
        while wanted := gate.wanted():
            self.collect(wanted, gate.round_of)
            for arm, totals in wanted.items():
                for id, total in totals.items():
                    for trial in range(total - 1, -1, -1):
                        if gate.round_of(arm, id, trial) <= 0 or (arm, id, trial) in self.gate_rounds:
                            break
                        self.gate_rounds[arm, id, trial] = gate.round_of(arm, id, trial)
            advance(gate, **self.outcomes)
        return gate.decision()

    def record(self):
        policy = Policy(**self.policy)
        while self.collect({"candidate": recording_depth(self.suite, policy, self.outcomes["candidate"])}, in_step):
            pass
        return self.store

    def collect(self, wanted, round_of):
        missing = [
            (arm, id, trial)
            for arm, totals in wanted.items()
            for id, total in totals.items()
            for trial in range(len(self.outcomes[arm][id]), total)
        ]
        self.numbers.assign(missing, round_of)
        for arm, id, trial in missing:
            self.outcomes[arm][id].append(self.agents[arm](id, self.asker(arm, id, trial)))
        return bool(missing)

    def asker(self, arm, id, trial):
        key = RoundFolder.of(_SETTINGS, id, "faced", self.numbers.of(arm, id, trial)).key

        def ask(*request):
            if (key, request) not in self.store:
                self.paid += 1
                self.store[key, request] = self.random.random()
            return self.store[key, request]

        return ask


def agent_with(rates, prompt="as before"):
    """Makes two calls, and passes each case at its rate."""

    def agent(id, ask):
        plan = ask(prompt)
        return (plan + ask(prompt, plan)) % 1 < rates[id]

    return agent


def changed_from_the_start(before, after):
    return agent_with(after, "changed")


def changed_in_the_last_call(before, after):
    """Shares the first reply, and draws the second anew."""

    def agent(id, ask):
        plan = ask("as before")
        return (plan + ask("changed", plan)) % 1 < after[id]

    return agent


def changed_after_the_last_call(before, after):
    """Sends the baseline's requests, and spoils some of its passes."""
    return agent_with(after)


def changed_on_some_paths(before, after):
    """Differs only after half of the first replies, as when the changed tool is not always called."""

    def agent(id, ask):
        plan = ask("as before")
        if plan < 0.5:
            return (plan + ask("as before", plan)) % 1 < before[id]
        return (plan + ask("changed", plan)) % 1 < 2 * after[id] - before[id]

    return agent


CHANGES = (changed_from_the_start, changed_in_the_last_call, changed_after_the_last_call, changed_on_some_paths)
