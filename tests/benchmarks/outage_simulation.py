"""How often outages withhold the release of an agent that passes every trial, and what checking them costs.

    python tests/benchmarks/outage_simulation.py [--runs=1000]

Every result comes from the product's own `Gate` and `OutageCheck`.
"""

import argparse
from collections.abc import Callable
from datetime import date
from random import Random
from typing import NamedTuple

from tabulate import tabulate

from pytest_sealed_eval.core.case import Case
from pytest_sealed_eval.core.record import ARMS, PASS
from pytest_sealed_eval.gate.gate import Gate
from pytest_sealed_eval.gate.outages import ArmOutages, OutageCheck
from pytest_sealed_eval.gate.policy import Policy


class Provider(NamedTuple):
    """`rate(arm, id)` is the chance that a trial meets an outage, and `down` that all of a batch of trials do.

    A trial of the case "0", which is high-risk, is `length` times as long as the others.
    """

    rate: Callable[[str, str], float]
    down: float = 0
    length: int = 1


def one_case(share, elsewhere=0, arms=("candidate",)):
    return lambda arm, id: share if id == "0" and arm in arms else elsewhere


SCENARIOS = {
    "1% of all trials": Provider(lambda arm, id: 0.01),
    "10% of all trials": Provider(lambda arm, id: 0.1),
    "50% of all trials": Provider(lambda arm, id: 0.5),
    "every trial under way, in a fifth of the rounds": Provider(lambda arm, id: 0, down=0.2),
    "5% of all calls, and one case makes 15 calls": Provider(one_case(1 - 0.95**15, 0.05, ARMS), length=15),
    "60% of the candidate's trials of one high-risk case": Provider(one_case(0.6)),
    "50% of them": Provider(one_case(0.5)),
    "60% of them, and 5% of all others": Provider(one_case(0.6, 0.05)),
    "60% of both arms' trials of that case": Provider(one_case(0.6, arms=ARMS)),
    "30% of the candidate's trials": Provider(lambda arm, id: 0.3 * (arm == "candidate")),
}


def run(provider, random, size=12):
    """Whether the release was withheld, and the calls of the gate and of the check."""
    cases = [Case(str(n), risk="high" if n < 3 else "medium") for n in range(size)]
    passes = {arm: {case.id: [] for case in cases} for arm in ARMS}
    interrupted = {arm: set() for arm in ARMS}

    def collect(wanted):
        is_down, calls = random.random() < provider.down, 0
        for arm, totals in wanted.items():
            for id, total in totals.items():
                for trial in range(len(passes[arm][id]), total):
                    passes[arm][id].append(True)
                    calls += 1
                    if is_down or random.random() < provider.rate(arm, id):
                        interrupted[arm].add((id, trial))
        return calls

    gate, gate_calls, check_calls = Gate(cases, Policy(), baseline=True, today=date.min), 0, 0
    while wanted := gate.wanted():
        gate_calls += collect(wanted)
        gate.advance({PASS: passes["candidate"]}, {PASS: passes["baseline"]})
    lengths = [{case.id: 1 for case in cases} | {"0": provider.length}]
    check = OutageCheck({arm: ArmOutages(gate.counted(arm), lengths, interrupted[arm]) for arm in ARMS}, {})
    while wanted := check.wanted():
        check_calls += collect(wanted)
        check.advance(interrupted)
    return bool(check.objection()), gate_calls, check_calls


def simulate(provider, runs):
    """The means of what `run` gives."""
    results = [run(provider, Random(seed)) for seed in range(runs)]
    return [sum(column) / runs for column in zip(*results, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=1000, help="runs for each row")
    runs = parser.parse_args().runs
    rows = []
    for name, provider in SCENARIOS.items():
        withheld, gate_calls, check_calls = simulate(provider, runs)
        rows.append((name, f"{100 * withheld:.1f}", f"{gate_calls:.0f}", f"{check_calls:.0f}"))
    print(tabulate(rows, ["Outages hit", "Undecided %", "Calls", "Further calls"], "github", disable_numparse=True))


if __name__ == "__main__":
    main()
