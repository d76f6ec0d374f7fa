"""How many trials a gate is likely to want, judging by the first round."""

import random
from collections.abc import Callable, Mapping
from math import sqrt

from ..core.record import ARMS, PASS, Arm, Exact, MeasuredValues, Measurements
from .gate import Gate

_MOST_SIMULATIONS = 5
_MOST_SIMULATED_TRIALS = 20_000
_STANDARD_ERRORS = 2


def likely_trials(new_gate: Callable[[], Gate], first: Mapping[Arm, Measurements], live: list[Arm]) -> int:
    """The median number of trials of the `live` arms, over simulated runs that begin with the trials in `first`.

    The same arguments give the same figure.
    """
    from statistics import median_low

    totals: list[int] = []
    while len(totals) < _MOST_SIMULATIONS and sum(totals) < _MOST_SIMULATED_TRIALS:
        outcomes = _simulate(new_gate(), first, random.Random(len(totals)))
        totals.append(sum(len(trials) for arm in live for trials in outcomes[arm].values()))
    return median_low(totals)


def _simulate(
    gate: Gate, measured: Mapping[Arm, Measurements], chance: random.Random
) -> dict[Arm, dict[str, list[Exact]]]:
    """A flaky case passes half of the time, and any other does as it did. Each score stays as it was."""
    first = {arm: each.get(PASS, {}) for arm, each in measured.items()}
    flaky = _flaky_cases(first, chance)
    outcomes = {arm: {id: list(trials) for id, trials in cases.items()} for arm, cases in first.items()}
    while wanted := gate.wanted():
        for arm, totals in wanted.items():
            for id, total in totals.items():
                trials = outcomes[arm].setdefault(id, [])
                steady = trials[0] if trials else True
                trials += [chance.random() < 0.5 if id in flaky else steady for _ in range(len(trials), total)]
        candidate, baseline = (_with_scores(outcomes.get(arm, {}), measured.get(arm, {})) for arm in ARMS)
        gate.advance(candidate, baseline)
    return outcomes


def _with_scores(passes: MeasuredValues, first: Measurements) -> Measurements:
    steady = {
        name: {id: [(first[name].get(id) or [1])[0]] * len(trials) for id, trials in passes.items()}
        for name in first.keys() - {PASS}
    }
    return {PASS: passes, **steady}


def _flaky_cases(first: Mapping[Arm, MeasuredValues], chance: random.Random) -> set[str]:
    """Those on which the arms differed by chance, and as many again, since a flaky case ties half of the time."""
    candidate, baseline = first["candidate"], first.get("baseline", {})
    gains = {id: trials[0] - baseline[id][0] for id, trials in candidate.items() if trials and baseline.get(id)}
    won, lost, tied = ([id for id, gain in gains.items() if gain == sign] for sign in (1, -1, 0))
    if abs(len(won) - len(lost)) > _STANDARD_ERRORS * sqrt(len(won) + len(lost)):
        # Chance does not explain so lopsided a result, so the surplus is a real change.
        pairs = min(len(won), len(lost))
        won, lost = chance.sample(won, pairs), chance.sample(lost, pairs)
    return {*won, *lost, *chance.sample(tied, min(len(won) + len(lost), len(tied)))}
