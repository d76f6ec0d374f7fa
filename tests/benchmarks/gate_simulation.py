"""How often `trials: auto` releases simulated agents, and at what cost in agent calls.

    python tests/benchmarks/gate_simulation.py [--runs=1000] [--rounds=120] [--only=TEXT]

Every verdict comes from the product's own `Gate`. Set SEALED_EVAL_DATA to add the row with tau-bench's pass rates.
"""

import argparse
import csv
import os
from collections import Counter, defaultdict
from itertools import count
from math import comb, exp
from pathlib import Path
from random import Random
from typing import NamedTuple

from tabulate import tabulate

from pytest_sealed_eval.core.case import Case
from pytest_sealed_eval.core.dates import utc_today
from pytest_sealed_eval.core.record import PASS
from pytest_sealed_eval.core.scores import UNIT, to_share
from pytest_sealed_eval.core.usage import in_units
from pytest_sealed_eval.gate.gate import Gate
from pytest_sealed_eval.gate.policy import Limit, Limits, Policy


class Agents(NamedTuple):
    """Each case's pass rate in both arms. The first `high` cases are high-risk, and weigh 3 to 1.

    With a `floor` on all cases, the baseline does not run.
    """

    high: int
    baseline: list[float]
    candidate: list[float]
    floor: float | None = None


def pass_rates(random, cases, flaky):
    """A flaky case passes 30 to 90% of the time, one case in twenty always fails, and the rest always pass."""
    draws = (random.random() for _ in range(cases))
    return [random.uniform(0.3, 0.9) if draw < flaky else float(draw >= flaky + 0.05) for draw in draws]


def high_risk(cases):
    return max(3, cases // 5)


def unchanged(cases, flaky):
    def draw(random):
        rates = pass_rates(random, cases, flaky)
        return Agents(high_risk(cases), rates, rates)

    return draw


def coin_flips(random):
    rates = [0.5] * 3 + [1.0] * 7
    return Agents(3, rates, rates)


def hidden_loss(random):
    rest = pass_rates(random, 18, 0.2)
    return Agents(3, [1.0] * 3 + [0.0] * 9 + rest, [0.0, 1.0, 1.0] + [1.0] * 9 + rest)


def one_case_falls(cases, to):
    def draw(random):
        rest = pass_rates(random, cases - 1, 0.2)
        return Agents(high_risk(cases), [1.0, *rest], [to, *rest])

    return draw


def medium_cases_flip(cases, flaky, lost=1, won=0):
    def draw(random):
        rest = pass_rates(random, cases - lost - won, flaky)
        return Agents(high_risk(cases), rest + [1.0] * lost + [0.0] * won, rest + [0.0] * lost + [1.0] * won)

    return draw


def medium_case_falls(cases, before, after):
    def draw(random):
        rest = pass_rates(random, cases - 1, 0.3)
        return Agents(high_risk(cases), [*rest, before], [*rest, after])

    return draw


def one_halves_and_three_mend(random):
    rest = pass_rates(random, 36, 0.3)
    return Agents(8, [*rest, 1.0, 0.5, 0.5, 0.5], [*rest, 0.5, 1.0, 1.0, 1.0])


def near_floor(cases, rate):
    return lambda random: Agents(0, [], [rate] * cases, floor=0.8)


def all_fall(random):
    rates = pass_rates(random, 40, 0.2)
    return Agents(8, rates, [max(0.0, rate - 0.1) for rate in rates])


def tau_bench(data):
    """gpt-4o's four recorded trials of each airline task give its rate. Each run marks another ten as high-risk."""
    rewards = defaultdict(list)
    with (Path(data) / "tau-bench" / "gpt-4o_airline_rewards.csv").open() as file:
        for row in csv.DictReader(file):
            rewards[row["task_id"]].append(float(row["reward"]))
    rates = [sum(trials) / len(trials) for trials in rewards.values()]

    def draw(random):
        shuffled = random.sample(rates, len(rates))
        return Agents(10, shuffled, shuffled)

    return draw


SCENARIOS = {
    "unchanged, 10 cases, 3 high-risk coin flips": coin_flips,
    "unchanged, 12 cases, 30% flaky": unchanged(12, 0.3),
    "unchanged, 40 cases, 10% flaky": unchanged(40, 0.1),
    "unchanged, 40 cases, 30% flaky": unchanged(40, 0.3),
    "unchanged, 200 cases, 30% flaky": unchanged(200, 0.3),
    "unchanged, 1,000 cases, 30% flaky": unchanged(1000, 0.3),
    "27 points up, high-risk slice 3/3 to 2/3, 30 cases": hidden_loss,
    "one high-risk case 1 to 0, 200 cases": one_case_falls(200, 0.0),
    "one high-risk case 1 to 0.5, 40 cases": one_case_falls(40, 0.5),
    "all cases 10 points down, 40 cases": all_fall,
    **{
        f"one medium-risk case 1 to 0, {cases} cases, {flaky:.0%} flaky": medium_cases_flip(cases, flaky)
        for cases in (12, 40, 200)
        for flaky in (0, 0.3)
    },
    "one medium-risk case 1 to 0, 1,000 cases, 30% flaky": medium_cases_flip(1000, 0.3),
    **{
        f"one medium-risk case {before:g} to {after:g}, {cases} cases, 30% flaky": medium_case_falls(
            cases, before, after
        )
        for before, after in ((0.85, 0), (1, 0.15))
        for cases in (40, 200)
    },
    **{
        f"one medium-risk case 1 to 0.5, {cases} cases, 30% flaky": medium_case_falls(cases, 1, 0.5)
        for cases in (12, 40)
    },
    "one medium-risk case halves and three go from 0.5 to 1, 40 cases": one_halves_and_three_mend,
    "two medium-risk cases lost and two won, 40 cases": medium_cases_flip(40, 0.2, lost=2, won=2),
    **{f"{rate:.0%} at random, floor of 80%, 40 cases": near_floor(40, rate) for rate in (0.82, 0.78, 0.72)},
}


def run(agents, random, rounds):
    """One run of the gate, cut off after `rounds`. Gives its verdict and the outcomes of every call that it made."""
    cases = [Case(str(n), risk="high" if n < agents.high else "medium") for n in range(len(agents.candidate))]
    policy = Policy(floors={"all": agents.floor} if agents.floor else {})
    gate = Gate(cases, policy, baseline=not agents.floor, today=utc_today())
    outcomes = {arm: {case.id: [] for case in cases} for arm in ("candidate", "baseline")}
    while wanted := gate.wanted():
        if all(total > rounds for totals in wanted.values() for total in totals.values()):
            break
        for arm, totals in wanted.items():
            rates = getattr(agents, arm)
            for id, total in totals.items():
                trials, rate = outcomes[arm][id], rates[int(id)]
                trials += [random.random() < rate for _ in range(min(total, rounds) - len(trials))]
        gate.advance({PASS: outcomes["candidate"]}, {PASS: outcomes["baseline"]})
    return gate.decision().verdict, outcomes


def simulate(draw, runs, rounds=120, seed=0):
    """Means over `runs`: the share of each verdict, the calls, and how often two simpler gates block on one trial."""
    totals = Counter()
    for number in range(runs):
        # With a seed for each run, two versions of the gate meet the same agents.
        random = Random(f"{seed} {number}")
        agents = draw(random)
        verdict, outcomes = run(agents, random, rounds)
        drops = [trials[0] - outcomes["candidate"][id][0] for id, trials in outcomes["baseline"].items() if trials]
        totals[verdict] += 1
        totals["calls"] += sum(len(trials) for arm in outcomes.values() for trials in arm.values())
        totals["lower mean"] += sum(drops) > 0
        totals["any flip"] += 1 in drops[: agents.high]
    return Counter({name: total / runs for name, total in totals.items()})


def noisy_score(drop=0.0, collapsed=False):
    """Each case has its own mean, from 0.4 to 0.8, and each trial lies up to 0.3 to either side of that."""

    def draw(random):
        means = [random.uniform(0.4, 0.8) for _ in range(MEASURED_CASES)]

        def trial(arm, case):
            value = means[case] + random.uniform(-0.3, 0.3)
            if arm == "candidate":
                value = 0 if collapsed and case == MEASURED_CASES - 1 else value - drop
            return min(value, 1)

        return "score", trial

    return draw


def varying_cost(times, within):
    """Costs are log-normal. Cases differ with a sigma of 1, and a case's trials with one of `within`."""

    def draw(random):
        typical = [0.01 * exp(random.gauss(0, 1)) for _ in range(MEASURED_CASES)]
        factor = {"candidate": times, "baseline": 1}
        return "cost", lambda arm, case: factor[arm] * typical[case] * exp(random.gauss(0, within))

    return draw


MEASURED_CASES = 50
MEASURED = {
    "score unchanged": noisy_score(),
    "score 10 points lower": noisy_score(0.1),
    "score of one medium-risk case falls to 0": noisy_score(collapsed=True),
    **{
        f"cost {label}, sigma {within:g} within a case": varying_cost(times, within)
        for within in (0.5, 1)
        for label, times in (("unchanged", 1), ("doubled", 2))
    },
}


def run_measured(kind, trial, high):
    """One run in which every trial passes, with a score or with `ratio: 1.3` on cost. Gives its verdict and calls."""
    cases = [Case(str(n), risk="high" if n < high else "medium") for n in range(MEASURED_CASES)]
    policy = Policy(limits=Limits(cost=Limit(ratio=1.3))) if kind == "cost" else Policy()
    gate = Gate(cases, policy, baseline=True, today=utc_today(), scores={kind: UNIT} if kind == "score" else {})
    convert = in_units if kind == "cost" else lambda value: to_share(value, UNIT)
    arms = {arm: {name: {case.id: [] for case in cases} for name in (PASS, kind)} for arm in ("candidate", "baseline")}
    while wanted := gate.wanted():
        for arm, totals in wanted.items():
            for id, total in totals.items():
                values = arms[arm][kind][id]
                values += [convert(trial(arm, int(id))) for _ in range(len(values), total)]
                arms[arm][PASS][id] = [1] * total
        gate.advance(arms["candidate"], arms["baseline"], arms)
    return gate.decision().verdict, sum(len(trials) for arm in arms.values() for trials in arm[PASS].values())


def measured_rows(scenarios, runs):
    for name, draw in scenarios.items():
        for high in (0, high_risk(MEASURED_CASES)):
            results = [run_measured(*draw(Random(number)), high) for number in range(runs)]
            verdicts = Counter(verdict for verdict, _ in results)
            shares = [f"{100 * verdicts[verdict] / runs:.1f}" for verdict in ("released", "refused", "undecided")]
            yield name, high, *shares, f"{sum(calls for _, calls in results) / runs:,.0f}"


def fixed_trials(high, power):
    """The fewest trials per arm with which Fisher's exact test catches one case's fall from 1 to 0.5 that often.

    The test gets the same share of the 5% of wrong refusals as that case's check has in the gate.
    """
    alpha = 0.05 / (3 * high)

    def caught(n):
        return sum(comb(n, k) for k in range(n + 1) if comb(n, k) <= alpha * comb(2 * n, k)) / 2**n

    return next(n for n in count(1) if caught(n) >= power)


def verdict_rows(scenarios, runs, rounds):
    for name, draw in scenarios.items():
        seen = simulate(draw, runs, rounds)
        shares = [f"{100 * seen[verdict]:.1f}" for verdict in ("released", "refused", "undecided")]
        yield name, *shares, f"{seen['calls']:,.0f}", f"{100 * seen['lower mean']:.0f}", f"{100 * seen['any flip']:.0f}"


def saving_rows(runs, rounds):
    for cases in (12, 40, 200, 1000):
        fewer = max(1, min(runs, runs * 100 // cases))
        power = simulate(one_case_falls(cases, 0.5), fewer, rounds)["refused"]
        calls = simulate(unchanged(cases, 0.2), fewer, rounds)["calls"]
        # A sample in which every fall was caught does not show a power of 1, which no fixed number has.
        trials = fixed_trials(high_risk(cases), min(power, 1 - 1 / (fewer + 1)))
        fixed, tiered = 2 * trials * cases, 2 * (trials - 1) * high_risk(cases) + 2 * cases
        savings = f"{fixed / calls:.1f}", f"{tiered / calls:.1f}"
        yield f"{cases:,}", f"{fewer:,}", f"{100 * power:.1f}", f"{calls:,.0f}", trials, f"{fixed:,}", *savings


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=1000, help="runs for each row")
    parser.add_argument("--rounds", type=int, default=120, help="stop a run after this many rounds")
    parser.add_argument("--only", default="", help="only scenarios with this text in their name; 'fixed' for savings")
    options = parser.parse_args()
    scenarios = dict(SCENARIOS)
    if data := os.environ.get("SEALED_EVAL_DATA"):
        scenarios["unchanged, gpt-4o on tau-bench airline, 50 cases"] = tau_bench(data)
    if chosen := {name: draw for name, draw in scenarios.items() if options.only in name}:
        headers = ["Scenario", "Released %", "Refused %", "Undecided %", "Calls", "Lower mean %", "Any flip %"]
        print(tabulate(verdict_rows(chosen, options.runs, options.rounds), headers, "github", disable_numparse=True))
    if chosen := {name: draw for name, draw in MEASURED.items() if options.only in name}:
        headers = ["Scenario", "High-risk cases", "Released %", "Refused %", "Undecided %", "Calls"]
        print("\n" + tabulate(measured_rows(chosen, options.runs), headers, "github", disable_numparse=True))
    if options.only in ("", "fixed"):
        headers = ["Cases", "Runs", "Power %", "Calls, auto", "N", "Calls, fixed", "Saving", "Saving, N if high-risk"]
        print("\n" + tabulate(saving_rows(options.runs, options.rounds), headers, "github", disable_numparse=True))


if __name__ == "__main__":
    main()
