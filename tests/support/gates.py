"""Cases, and scripted agents that are put through a real `Gate`."""

from datetime import date

from pytest_sealed_eval.core.case import Case
from pytest_sealed_eval.core.record import PASS
from pytest_sealed_eval.gate.gate import Gate
from pytest_sealed_eval.gate.policy import Policy

TODAY = date(2027, 3, 1)


def cases(n, high=0):
    """c0, c1 and so on. The first `high` are high-risk."""
    return [Case(f"c{i}", risk="high" if i < high else "medium") for i in range(n)]


def agent(**scripts):
    """Passes every trial, except that `c0="PF"` passes and fails c0 by turns."""
    return lambda id, trial: id not in scripts or scripts[id][trial % len(scripts[id])] == "P"


def outcomes(suite, trials=1, **scripts):
    return {case.id: [agent(**scripts)(case.id, n) for n in range(trials)] for case in suite}


def gate_of(suite, baseline=True, stored=None, **policy):
    return Gate(suite, Policy(**policy), baseline=baseline, today=TODAY, stored=stored or {})


def advance(gate, candidate, baseline):
    """Give a gate trials of which only the pass was measured."""
    gate.advance({PASS: candidate}, {PASS: baseline})


def decision_on(suite, candidate, baseline=None, trials=1, **policy):
    """What the fixed rule makes of outcomes that are already there."""
    gate = gate_of(suite, baseline is not None, trials=trials, **policy)
    advance(gate, candidate, baseline or {})
    return gate.decision()


class Played:
    """Gives a gate just what it wants, until it wants no more."""

    def __init__(self, suite, candidate, baseline=None, stored=None, kept=None, **policy):
        self.gate = gate_of(suite, baseline is not None, stored, **policy)
        self.gate.resume(kept or {})
        self.bounds = self.gate.bounds()
        self.trials = {"candidate": {}, "baseline": {}}
        self.batches = []
        while wanted := self.gate.wanted():
            assert wanted not in self.batches[-1:], "the gate asked for the same trials again"
            self.batches.append(wanted)
            for arm, totals in wanted.items():
                play = candidate if arm == "candidate" else baseline
                for id, total in totals.items():
                    trials = self.trials[arm].setdefault(id, [])
                    trials += [play(id, n) for n in range(len(trials), total)]
            advance(self.gate, **self.trials)
        self.decision = self.gate.decision()
        self.verdict, self.reasons = self.decision.verdict, self.decision.reasons
        self.criteria = {(each.kind, each.subject): each for each in self.decision.criteria}

    def calls(self, *arms):
        return sum(len(trials) for arm in arms or self.trials for trials in self.trials[arm].values())
