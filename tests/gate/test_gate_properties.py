"""The adaptive rule on random suites: against a literal reading of the manual, and under reordering and batching."""

from collections import Counter
from fractions import Fraction
from math import prod
from random import Random
from statistics import mean, variance

import pytest

from benchmarks import gate_simulation as simulation
from pytest_sealed_eval.core.case import Case
from pytest_sealed_eval.gate.policy import members
from support.gates import Played, advance, gate_of

WEIGHTS = {"low": 1, "medium": 3, "high": 9}
STAKES = [Fraction(1, 10), Fraction(1, 3), Fraction(2, 3), Fraction(1)]
OTHER = {"candidate": "baseline", "baseline": "candidate"}


class Scenario:
    def __init__(self, seed):
        self.random = random = Random(seed)
        self.suite = [
            Case(f"c{n}", risk=random.choice(list(WEIGHTS)), tags=("t",) * (n == 0 or random.random() < 0.3))
            for n in range(random.randint(1, 9))
        ]
        floors = {name: random.choice([0.2, 0.5, 0.75, 1]) for name in ("all", "tag:t") if random.random() < 0.3}
        self.policy = {"floors": floors, "protect": ("tag:t",) * (random.random() < 0.5)}
        self.paired = not floors or random.random() < 0.7
        self.trials = {"candidate": {}, "baseline": {}}
        for case in self.suite:
            usual = random.choice([1, 1, 1, 0.9, 0.5, 0])
            for arm, trials in self.trials.items():
                rate = random.random() if arm == "candidate" and random.random() < 0.2 else usual
                trials[case.id] = [random.random() < rate for _ in range(120)]

    def play(self, suite=None, stored=None):
        candidate, baseline = (lambda id, n, arm=arm: self.trials[arm][id][n] for arm in self.trials)
        return Played(suite or self.suite, candidate, baseline if self.paired else None, stored, **self.policy)


class Literal:
    """One criterion, with every bettor's wealth multiplied out trial by trial."""

    def __init__(self, kind, name, cases, floor=None):
        self.kind, self.name, self.floor = kind, name, floor
        self.weights = {case.id: WEIGHTS[case.risk] for case in cases}
        size = Fraction(sum(self.weights.values()) ** 2, sum(w * w for w in self.weights.values()))
        self.margin = Fraction(min(p for p in range(5, 51) if p * p * size >= 2500), 100)
        self.worse, self.fine = [1] * 4, [1] * 4
        self.status, self.rounds, self.shortfall = "open", 0, 0
        self.seen, self.last_round = {id: [] for id in self.weights}, None

    def update(self, candidate, baseline, alpha):
        self.rounds += 1
        for id, weight in self.weights.items():
            u = Fraction(weight, max(self.weights.values()))
            d = (self.floor or baseline.get(id, True)) - candidate[id]
            self.shortfall += u * d
            self.seen[id].append(Fraction(candidate[id]))
            if self.floor or id in baseline:
                self.worse = [x * (1 + s * u * d) for x, s in zip(self.worse, STAKES, strict=True)]
            payoff = u * (self.margin - d) / (1 - self.margin)
            self.fine = [x * (1 + s * payoff) for x, s in zip(self.fine, STAKES, strict=True)]
        if sum(self.worse) >= 4 / alpha:
            self.status = "failed"
        elif sum(self.fine) >= 4 * 20 or self.last_round:
            self.last_round = self.last_round or 3 * self.rounds
            if not self.floor or self.shortfall <= 0:
                self.status = "cleared"
            elif self.rounds > 1 and self.shortfall**2 > 9 * self.noise():
                self.status = "failed"

    def noise(self):
        heaviest = max(self.weights.values())
        return sum(Fraction(w, heaviest) ** 2 * self.rounds * variance(self.seen[id]) for id, w in self.weights.items())


class LiteralLosses:
    """The rules on lost and on fallen cases, for one slice. `used` has the number of trials so far."""

    def __init__(self, scenario, weights, used):
        self.scenario, self.weights, self.used = scenario, weights, used
        self.depth = next(k for k in range(20) if len(scenario.suite) * 4**-k <= 0.01)
        self.apart, self.settled, self.gap = {arm: set(weights) for arm in OTHER}, set(), {}
        self.likely = set()

    def seen(self, arm, id):
        return self.scenario.trials[arm][id][: self.used[arm, id]]

    def only_passed_by(self, arm):
        return {id for id in self.weights if all(self.seen(arm, id)) and not any(self.seen(OTHER[arm], id))}

    def pairs(self, id):
        return min(self.used[arm, id] for arm in OTHER)

    def outweigh(self, lost, won):
        return sum(map(self.weights.get, lost)) > 2 * sum(map(self.weights.get, won))

    def size(self, ids):
        return sum(self.weights[id] * self.gap[id] for id in ids)

    def follow(self, arm):
        for id in sorted(self.apart[arm]):
            gaps = [a - b for a, b in zip(self.seen(arm, id), self.seen(OTHER[arm], id), strict=False)]
            gap, wealth = Fraction(sum(gaps), len(gaps)), mean(prod(1 + s * gap for gap in gaps) for s in STAKES)
            is_wide = gap > 0.5 or (gap >= Fraction(1, 3) and wealth >= 3)
            if (id not in self.settled and not (is_wide if arm == "baseline" else gap >= 0.25)) or gap <= 0:
                self.apart[arm].remove(id)
                continue
            self.gap[id] = gap
            self.likely = self.likely | {id} if wealth >= 3 else self.likely - {id}
            if (id in self.only_passed_by(arm) and len(gaps) >= self.depth) or wealth >= 200 * len(self.scenario.suite):
                self.settled.add(id)
        return self.apart[arm]

    def wanted(self):
        lost, won = self.only_passed_by("baseline"), self.only_passed_by("candidate")
        wanted = {(arm, id) for arm in OTHER for id in lost | won if lost and self.used[arm, id] < self.depth}
        fallen, risen = self.follow("baseline"), self.follow("candidate")
        is_refused = self.outweigh([id for id in lost if self.pairs(id) >= self.depth], won)
        if not is_refused and fallen - lost and self.size(fallen) > 2 * self.size(risen & self.settled):
            order = sorted(
                risen & (self.settled | self.likely), key=lambda id: (id not in self.settled, -self.size([id]), id)
            )
            largest = {id for n, id in enumerate(order) if self.size(fallen) > 2 * self.size(order[:n])}
            largest = risen if self.size(fallen) > 2 * self.size(order) else largest
            followed = (fallen | largest if fallen & self.settled else fallen) - self.settled
            wanted |= {(arm, id) for arm in OTHER for id in followed if self.used[arm, id] == self.pairs(id) < 120}
        return wanted


def by_the_book(scenario):
    """The status and rounds of each criterion, and the number of trials of each case in each arm."""
    suite, floors = scenario.suite, scenario.policy["floors"]
    criteria = [Literal("floor", name, members(name, suite), Fraction(str(x))) for name, x in floors.items()]
    if scenario.paired:
        names = {"risk:high", *scenario.policy["protect"], *floors} - {"all"}
        criteria += [Literal("slice", name, members(name, suite)) for name in names if members(name, suite)]
        criteria += [Literal("suite", "all", suite), *(Literal("case", c.id, [c]) for c in members("risk:high", suite))]
    kinds = Counter(criterion.kind for criterion in criteria)
    used, failed = Counter(), set()

    def run(arm, ids):
        used.update((arm, id) for id in ids)
        return {id: scenario.trials[arm][id][used[arm, id] - 1] for id in ids}

    for number in range(120):
        going = [criterion for criterion in criteria if criterion.status == "open"]
        going = [criterion for criterion in going if criterion.rounds != criterion.last_round]
        if not going or any(criterion.status == "failed" for criterion in criteria):
            break
        first = {case.id for case in suite if number == 0}
        candidate = run("candidate", first | {id for criterion in going for id in criterion.weights})
        asked = {id for c in going if not c.floor for id in c.weights if len(c.weights) > 1 or id in failed}
        baseline = run("baseline", first | asked) if scenario.paired else {}
        failed |= {id for id, passed in candidate.items() if not passed}
        for criterion in going:
            criterion.update(candidate, baseline, Fraction(1, 20 * len(kinds) * kinds[criterion.kind]))
        for criterion in criteria:
            if criterion.floor == 1 and failed & set(criterion.weights):
                criterion.status = "failed"

    if scenario.paired and all(criterion.status == "cleared" for criterion in criteria):
        wholes = [criterion for criterion in criteria if criterion.kind in ("suite", "slice")]
        rules = [LiteralLosses(scenario, criterion.weights, used) for criterion in wholes]
        while wanted := {each for rule in rules for each in rule.wanted()}:
            used.update(wanted)
    return {(criterion.kind, criterion.name): (criterion.status, criterion.rounds) for criterion in criteria}, used


def test_the_gate_follows_the_written_rule_and_asks_for_no_trial_in_vain():
    verdicts = Counter()
    for seed in range(250):
        scenario = Scenario(seed)
        played, (criteria, used) = scenario.play(), by_the_book(scenario)
        assert {
            name: (criterion.status, criterion.rounds) for name, criterion in played.criteria.items()
        } == criteria, seed
        assert {(arm, id): len(t) for arm, trials in played.trials.items() for id, t in trials.items()} == used, seed
        fewest, most = played.bounds
        assert fewest <= played.calls() <= most, seed
        assert bool(played.decision.blamed) == (played.verdict == "refused"), seed
        verdicts[played.verdict] += 1
    assert min(verdicts["released"], verdicts["refused"]) > 50


def test_the_order_of_cases_does_not_matter():
    for seed in range(60):
        scenario = Scenario(seed)
        first, second = scenario.play(), scenario.play(scenario.random.sample(scenario.suite, len(scenario.suite)))
        assert (first.criteria, first.reasons, first.trials) == (second.criteria, second.reasons, second.trials), seed
        assert first.decision.blamed == second.decision.blamed, seed


def test_batching_does_not_matter():
    for seed in range(60):
        scenario = Scenario(seed)
        at_once, dripped = (gate_of(scenario.suite, scenario.paired, **scenario.policy) for _ in range(2))
        advance(at_once, **scenario.trials)
        given = {arm: {id: [] for id in trials} for arm, trials in scenario.trials.items()}
        while dripped.wanted():
            for arm, trials in given.items():
                for id, so_far in trials.items():
                    trials[id] = scenario.trials[arm][id][: len(so_far) + scenario.random.choice([0, 0, 1, 3])]
            advance(dripped, **given)
        assert at_once.decision() == dripped.decision() == scenario.play().decision, seed


def test_a_stored_run_is_decided_as_it_was_live():
    for seed in range(60):
        scenario = Scenario(seed)
        live = scenario.play()
        stored = {arm: {id: len(each) for id, each in trials.items()} for arm, trials in live.trials.items()}
        assert scenario.play(stored=stored).decision == live.decision, seed


def test_a_stored_arm_is_never_overdrawn_and_no_trial_is_asked_for_in_vain():
    for seed in range(200):
        scenario = Scenario(seed)
        arm = scenario.random.choice(["candidate", "baseline", "baseline"])
        stored = {arm: {case.id: scenario.random.choice([1, 3, 5, 8, 8, 20, 20]) for case in scenario.suite}}
        played = scenario.play(stored=stored)
        assert all(len(trials) <= stored[arm][id] for id, trials in played.trials[arm].items()), seed
        # With one trial fewer of any case, the gate must still be waiting.
        for each, trials in played.trials.items():
            for id in scenario.random.sample(sorted(trials), min(2, len(trials))):
                gate = gate_of(scenario.suite, scenario.paired, stored, **scenario.policy)
                advance(gate, **played.trials | {each: trials | {id: trials[id][:-1]}})
                assert gate.wanted(), seed


def test_a_few_simulated_runs():
    assert simulation.simulate(simulation.unchanged(40, 0.3), 60)["released"] > 0.94
    assert simulation.simulate(simulation.all_fall, 60)["refused"] > 0.9
    assert simulation.simulate(simulation.hidden_loss, 10)["refused"] == 1


@pytest.mark.slow
@pytest.mark.parametrize("size", [12, 40, 200])
def test_an_unchanged_agent_is_released_98_times_in_100(size):
    assert simulation.simulate(simulation.unchanged(size, 0.3), 1000)["released"] >= 0.98


@pytest.mark.slow
def test_an_unchanged_gpt_4o_is_released_97_times_in_100(data):
    assert simulation.simulate(simulation.tau_bench(data), 1000)["released"] >= 0.97


@pytest.mark.slow
def test_auto_halves_the_calls_of_a_fixed_number_with_equal_power():
    assert all(float(row[-2]) >= 2 for row in simulation.saving_rows(300, 120))
