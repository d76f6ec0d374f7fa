"""How often the gate is right when the arms share replies, with no store and with the baseline recorded into one.

    python tests/benchmarks/sharing_simulation.py [--runs=1000]

The suites and drops are those of gate_simulation.py. Each run draws its own suite, and its own recording.
"""

import argparse
import sys
from pathlib import Path
from random import Random

from gate_simulation import all_fall, one_case_falls, unchanged
from tabulate import tabulate

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.gates import cases
from support.shared_rounds import CHANGES, SharedRun, agent_with

ROWS = {
    "as good as before: released %": (unchanged(40, 0.3), "released"),
    "one high-risk case from 1 to 0.5: refused %": (one_case_falls(40, 0.5), "refused"),
    "all cases 10 points down: refused %": (all_fall, "refused"),
}


def verdicts(draw, random):
    """For each kind of change, the verdict without a store and with one."""
    rates = draw(random)
    suite = cases(len(rates.baseline), rates.high)
    before, after = ({f"c{n}": rate for n, rate in enumerate(each)} for each in (rates.baseline, rates.candidate))
    baseline = agent_with(before)
    recording = SharedRun(suite, {"candidate": baseline}, random).record()
    for change in CHANGES:
        agents = {"baseline": baseline, "candidate": change(before, after)}
        for store in ({}, dict(recording)):
            yield SharedRun(suite, agents, random, store).decide().verdict


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=1000)
    runs = parser.parse_args().runs
    table = []
    for name, (draw, right) in ROWS.items():
        columns = zip(*(list(verdicts(draw, Random(f"{name} {run}"))) for run in range(runs)), strict=True)
        shares = [f"{100 * column.count(right) / runs:.1f}" for column in columns]
        table.append([name, *map(", ".join, zip(shares[::2], shares[1::2], strict=True))])
    print(tabulate(table, ["No store, store", *(each.__name__.replace("_", " ") for each in CHANGES)], "github"))


if __name__ == "__main__":
    main()
