"""How far the figure after the first round is from the trials that a run then takes, for simulated agents.

python tests/benchmarks/estimates.py [RUNS]
"""

import random
import sys
from functools import partial
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parent.parent))

from pytest_sealed_eval.core.record import PASS
from pytest_sealed_eval.gate.forecast import likely_trials
from support.gates import Played, cases, gate_of

CASES = 50
AGENTS = {
    "steady": lambda chance: 1,
    "a fifth of cases flaky": lambda chance: chance.uniform(0.3, 0.9) if chance.random() < 0.2 else 1,
    "every case passes 90%": lambda chance: 0.9,
    "most cases flaky": lambda chance: chance.betavariate(0.8, 0.8),
}


def estimate_and_trials(rate_of, high, seed):
    chance, suite = random.Random(seed), cases(CASES, high)
    rates = {case.id: rate_of(chance) for case in suite}

    def agent(id, trial):
        return chance.random() < rates[id]

    played = Played(suite, agent, agent)
    first = {arm: {PASS: {id: trials[:1] for id, trials in own.items()}} for arm, own in played.trials.items()}
    return likely_trials(partial(gate_of, suite), first, list(first)), played.calls()


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 40
    for high in (0, 5):
        for name, rate_of in AGENTS.items():
            results = [estimate_and_trials(rate_of, high, seed) for seed in range(runs)]
            ratios = [estimate / trials for estimate, trials in results]
            print(
                f"{name}, {high} high-risk: median {median(trials for _, trials in results):,.0f} trials;",
                f"estimate/actual median {median(ratios):.2f}, {min(ratios):.2f} to {max(ratios):.2f};",
                f"within a factor of 2 in {sum(0.5 <= ratio <= 2 for ratio in ratios)} of {runs}",
            )
