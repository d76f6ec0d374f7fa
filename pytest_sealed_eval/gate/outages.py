"""Outages that cluster in one case or one arm.

A trial that meets an outage starts over, which is fair only if the outage had nothing to do with what the agent did.
Counts alone cannot tell: a provider that is down for a moment hits whichever trials are under way. So counts only
raise a suspicion, and fresh rounds, in which the suspect runs beside controls, settle it. A round lasts until the
provider is back, so one failure of the provider can sway one round at most.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import cycle, islice
from math import ceil

from ..core.record import Arm
from ..core.text import count, one_line
from ..core.values import Frozen
from .adaptive import StoredDepths, Totals
from .betting import ROUNDS, Drop, Tally, fine, tallied, worse
from .statistics import sign_test, upper_tail

_PlannedTrial = tuple[Arm, str, int]
_ArmCase = tuple[Arm, str]

_CASE_MARGIN = Fraction(1, 2)
_ARM_MARGIN = Fraction(1, 4)
_CLEARED = 100
"""A cluster as large as the margin is missed at most once in this many suspicions."""
_SHARES = 10
"""The part of a criterion's 5% of false alarms that all suspicions share."""
_FEWEST_OTHER_CASES = 6
_MOST_CONTROLS = 40


class ArmOutages(Frozen):
    """One arm's number of trials for each case, a typical trial's length, and the trials that met an outage.

    `lengths` has a mapping by case for each unit in which the length is known, such as seconds and tokens.
    """

    trials: Mapping[str, int]
    lengths: Sequence[Mapping[str, float]]
    interrupted: Collection[tuple[str, int]]


class _Suspicion:
    """That a trial from `suspects` meets an outage more often than any of `width` trials from `controls` does."""

    def __init__(
        self, claim: str, suspects: Sequence[_ArmCase], controls: Sequence[_ArmCase], width: int, margin: Fraction
    ) -> None:
        self.claim = claim
        self._suspects, self._controls, self._width = cycle(suspects), cycle(controls), width
        self._fine = fine(1, margin, _CLEARED)
        self.tally: Tally = frozenset()
        self.rounds = self.hits = 0

    def next_sources(self) -> list[_ArmCase]:
        """The suspect, then the controls. As for a high-risk case, those run only once the suspect has been hit."""
        return [next(self._suspects), *islice(self._controls, self._width if self.hits else 0)]

    def count(self, suspect_hit: bool, control_hits: Sequence[bool]) -> None:
        drop = Drop(1, suspect_hit - any(control_hits), paired=bool(control_hits))
        self.tally = tallied([*self.tally, (drop, 1)])
        self.rounds += 1
        self.hits += suspect_hit

    def is_cleared(self) -> bool:
        return self._fine.reached(self.tally)


class OutageCheck:
    """Use it as `while wanted := check.wanted(): ...; check.advance(...)`, then ask for its `objection()`.

    `arms` has the trials that the gate counted, of the cases that gate. The rounds use the trials that follow those,
    so the same trials always give the same result. `by_case` says whether single cases can be suspected.
    """

    def __init__(self, arms: Mapping[Arm, ArmOutages], stored: StoredDepths, *, by_case: bool = True) -> None:
        self._stored = stored
        self._used = {arm: dict(each.trials) for arm, each in arms.items()}
        self._open = list(_suspicions(arms, stored, by_case))
        self._worse = worse(1, _SHARES * max(len(self._open), 1))
        self._confirmed: _Suspicion | None = None
        self._round = self._plan()

    def wanted(self) -> Totals:
        """The totals that the next round needs. Empty at the end."""
        totals: Totals = {}
        for trials in self._round.values():
            for arm, id, number in trials:
                totals.setdefault(arm, {})[id] = number + 1
        return totals

    def advance(self, interrupted: Mapping[Arm, Collection[tuple[str, int]]]) -> None:
        """Count the round that was wanted, which must be whole, given all trials that have met an outage."""
        for suspicion, trials in self._round.items():
            suspect_hit, *control_hits = ((id, number) in interrupted[arm] for arm, id, number in trials)
            suspicion.count(suspect_hit, control_hits)
        self._confirmed = next((each for each in self._open if self._worse.reached(each.tally)), None)
        self._open = [each for each in self._open if not each.is_cleared()]
        self._round = {} if self._confirmed else self._plan()

    def objection(self) -> tuple[str, ...]:
        """Why the run must not be released. Empty if no suspicion is left."""
        if found := self._confirmed:
            return (
                f"Outages cluster in {found.claim}: {found.hits} of {count(found.rounds, 'further trial')} met one.",
                "The agent may cause these provider errors, and retrying would hide that. Repair that, and run again.",
            )
        if self._open:
            return (
                f"Outages may cluster in {self._open[0].claim}, and there were too few trials to rule that out.",
                "The agent may cause these provider errors. Run again, with no --sealed-budget and no stored trials.",
            )
        return ()

    def _plan(self) -> dict[_Suspicion, list[_PlannedTrial]]:
        planned = {each: [self._next_trial(*source) for source in each.next_sources()] for each in self._open}
        trials = [trial for each in planned.values() for trial in each]
        ran_out = any(number >= self._stored[arm].get(id, 0) for arm, id, number in trials if arm in self._stored)
        return {} if ran_out or any(each.rounds == ROUNDS for each in self._open) else planned

    def _next_trial(self, arm: Arm, id: str) -> _PlannedTrial:
        self._used[arm][id] += 1
        return arm, id, self._used[arm][id] - 1


def _suspicions(arms: Mapping[Arm, ArmOutages], stored: StoredDepths, by_case: bool) -> Iterator[_Suspicion]:
    hits = {
        arm: {(id, number) for id, number in each.interrupted if number < each.trials.get(id, 0)}
        for arm, each in arms.items()
    }
    for arm, own in arms.items():
        if not hits[arm] or (arm == "baseline" and arm in stored):
            continue
        # A stored baseline ran at another time, so it says nothing of the outages that a live candidate should have.
        rivals = [other for other in arms if other != arm and (other not in stored or arm in stored)]
        ids = list(own.trials)
        for rival in rivals:
            shared = {(id, number) for id, number in hits[arm] | hits[rival] if _in_all(arms, id, number)}
            only_own, only_rival = len(shared - hits[rival]), len(shared - hits[arm])
            if only_own > only_rival and sign_test(only_own, only_rival) < 0.02:
                yield _against_rival(f"the {arm}'s trials", arms, arm, rival, ids, _ARM_MARGIN)
        if by_case:
            yield from _suspected_cases(arms, arm, rivals, Counter(id for id, _ in hits[arm]))


def _suspected_cases(
    arms: Mapping[Arm, ArmOutages], arm: Arm, rivals: Sequence[Arm], hits: Counter[str]
) -> Iterator[_Suspicion]:
    """Cases with more outages than the other cases' rate explains. Luck picks one in at most every second run."""
    own = arms[arm]
    all_trials, all_hits = sum(own.trials.values()), hits.total()
    unlikely = 1 / (2 * len(own.trials))
    for id in sorted(hits):
        rate_elsewhere = (all_hits - hits[id]) / max(all_trials - own.trials[id], 1)
        if upper_tail(hits[id], own.trials[id], rate_elsewhere) > unlikely:
            continue
        claim = f"the {arm}'s trials of {one_line(id)}"
        for rival in rivals:
            yield _against_rival(claim, arms, arm, rival, [id], _CASE_MARGIN)
        if others := [other for other in own.trials if other != id]:
            longer = _times_as_long(own, [id], own, others)
            if upper_tail(hits[id], own.trials[id], 1 - (1 - rate_elsewhere) ** longer) <= unlikely:
                width = max(_width(longer), _FEWEST_OTHER_CASES)
                yield _Suspicion(claim, [(arm, id)], [(arm, other) for other in others], width, _CASE_MARGIN)


def _in_all(arms: Mapping[Arm, ArmOutages], id: str, number: int) -> bool:
    return all(number < each.trials[id] for each in arms.values())


def _against_rival(
    claim: str, arms: Mapping[Arm, ArmOutages], arm: Arm, rival: Arm, ids: Sequence[str], margin: Fraction
) -> _Suspicion:
    width = _width(_times_as_long(arms[arm], ids, arms[rival], ids))
    controls = [(rival, id) for id in ids for _ in range(width)]
    return _Suspicion(claim, [(arm, id) for id in ids], controls, width, margin)


def _times_as_long(
    suspect: ArmOutages, suspect_ids: Sequence[str], control: ArmOutages, control_ids: Sequence[str]
) -> float:
    """How much longer a suspect's trial is than a control's, in the unit that says most. At least 1."""
    from statistics import fmean

    ratio = 1.0
    for suspect_lengths, control_lengths in zip(suspect.lengths, control.lengths, strict=True):
        if control_length := fmean(control_lengths.get(id, 0) for id in control_ids):
            ratio = max(ratio, fmean(suspect_lengths.get(id, 0) for id in suspect_ids) / control_length)
    return ratio


def _width(times_as_long: float) -> int:
    """How many controls are, together, twice as exposed to outages as one suspect."""
    return min(ceil(2 * times_as_long), _MOST_CONTROLS)
