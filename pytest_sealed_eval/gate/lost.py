"""Cases lost for good, which refuse a release although their drop lies inside the margins."""

from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from itertools import count as numbers
from math import comb
from typing import Protocol

from msgspec.structs import replace

from ..core.record import PASS, Arm, MeasuredValues, Measurements
from ..core.scores import figure, from_share
from ..core.text import count, one_line, some
from .criteria import Criterion, mean_rate
from .decision import Decision, withheld

_CHANCE = 100
"""Luck makes some case of an unchanged agent look lost in at most one of this many runs."""
WON_WORTH = 2
MOST_FOLLOWED = 20
_STEADY_SHARE = Fraction(3, 4)
"""Of cases that look lost or won by luck, at most a quarter are expected to survive a round."""
_LEAST_LEAD = Fraction(1, 10)


def settling_depth(cases: int, scores: int = 0) -> int:
    """The trials in each arm that settle a case as lost or won.

    Luck gives a round of passes that look 1 time in 4 at most. Of all the ways to deal a score's values out to the
    two arms, at most one gives every high value to the baseline.
    """

    def luck(depth: int) -> Fraction:
        return Fraction(1, 4**depth) + Fraction(scores, comb(2 * depth, depth))

    return next(depth for depth in numbers(1) if _CHANCE * cases * luck(depth) <= 1)


def suites_and_slices(criteria: Sequence[Criterion]) -> list[Criterion]:
    """Those that get a rule on lost cases: the whole suite's, and then each compared slice's."""
    return [each for kind in ("suite", "slice") for each in criteria if each.kind == kind]


class LostCases:
    """The cases that the baseline passed in every trial and the candidate in none (lost), and the reverse (won).

    For a score, lost means that the baseline's worst trial is above twice the candidate's best, by a tenth of the
    range or more. That is the same rule, since a pass is 1 and a failure 0.

    `whole` is the criterion that compares one measurement on all cases, or on a slice. `arms` may grow: call `update`
    whenever it has. A case is settled once it has `depth` trials in each arm.
    """

    def __init__(self, whole: Criterion, arms: Mapping[Arm, Measurements], depth: int) -> None:
        self.whole, self._weights, self.depth = whole, whole.weights, depth
        self._values: dict[Arm, MeasuredValues] = {arm: each[whole.measurement] for arm, each in arms.items()}
        self.lost = self.won = list(self._weights)
        self._drop_contrary()
        self._follows_won = not self._is_crowded() or len(self.settled(self.lost)) == len(self.lost)
        self._at_start = {arm: {id: len(values[id]) for id in self.won} for arm, values in self._values.items()}
        self.skipped = False

    def update(self) -> None:
        """Drop each case that has had a contrary trial. Call it once a round."""
        lost, won = len(self.lost), len(self.won)
        self._drop_contrary()
        is_steady = self._is_crowded() and len(self.lost) > _STEADY_SHARE * lost
        # Many real flips in both directions are a much changed agent, which the criteria have judged.
        self.skipped |= is_steady and len(self.won) > _STEADY_SHARE * won and self._has_followed_won()
        self._follows_won |= is_steady or len(self.settled(self.lost)) == len(self.lost)

    def unsettled(self, arm: Arm) -> list[str]:
        """The cases of which the rule wants another trial in an arm.

        In a noisy suite luck makes many look lost or won, so the won are followed only once some loss has held up.
        """
        if self.skipped or not self.lost:
            return []
        followed = (*self.lost, *(self.won if self._follows_won else ()))
        return [id for id in followed if len(self._values[arm][id]) < self.depth]

    def _drop_contrary(self) -> None:
        self.lost = [id for id in self.lost if self._is_far_ahead("baseline", "candidate", id)]
        self.won = [id for id in self.won if self._is_far_ahead("candidate", "baseline", id)]

    def _has_followed_won(self) -> bool:
        """Whether both arms have run on there. A stored one may have had no more trials."""
        trials = ((len(values[id]), self._at_start[arm][id]) for arm, values in self._values.items() for id in self.won)
        return all(now > at_start for now, at_start in trials)

    def _is_crowded(self) -> bool:
        return len(self.lost) > MOST_FOLLOWED and not self._outweigh(self.lost, self.won)

    @property
    def refuses(self) -> bool:
        """Whether the cases that are settled as lost outweigh all that may be won."""
        return self._outweigh(self.settled(self.lost), self.won)

    def applied_to(self, released: Decision, *, stored_ran_out: bool = False) -> Decision:
        """What becomes of a release. It is undecided while the unsettled cases could still tip the balance."""
        if not self.lost:
            return released
        lost = tuple(sorted(self.lost, key=lambda id: (-self._weights[id], id)))
        surely_lost = tuple(self.settled(lost))
        if self.refuses:
            return refused_for(released, f"{self._named(surely_lost)}. {self._offset()}", surely_lost)
        if self.skipped or not self._outweigh(lost, self.settled(self.won)):
            if self.whole.kind != "suite":  # The suite's rule has named them.
                return released
            return with_warning(released, f"{self._named(lost)}. {self._offset()}", lost)
        reasons = [f"{self._named(lost)}. It takes {self.depth} trials of both candidate and baseline to be sure."]
        if stored_ran_out:
            reasons.append("The stored trials ran out. Store more with --sealed-record.")
        return withheld(released, *reasons)

    def _is_far_ahead(self, leading: Arm, trailing: Arm, id: str) -> bool:
        ahead, behind = self._values[leading].get(id), self._values[trailing].get(id)
        if not ahead or not behind:
            return False
        worst, best = min(ahead), max(behind)
        # Floats dismiss most cases, and are quicker.
        return float(worst) > 2 * float(best) and worst - 2 * best >= _LEAST_LEAD

    def settled(self, ids: Iterable[str]) -> list[str]:
        """Those that have enough trials in each arm."""
        return [id for id in ids if all(len(values[id]) >= self.depth for values in self._values.values())]

    def _outweigh(self, lost: Iterable[str], won: Iterable[str]) -> bool:
        return sum(self._weights[id] for id in lost) > WON_WORTH * sum(self._weights[id] for id in won)

    def _named(self, lost: Sequence[str]) -> str:
        one = len(lost) == 1
        if len(self.settled(lost)) == len(lost):
            state = ("was lost" if one else "were lost") + (" for good" if self.depth > 1 else "")
        else:
            state = "looks lost" if one else "look lost"
        return f"{count(len(lost), 'case')} {state}: {self.listed(lost)}"

    def listed(self, ids: Sequence[str]) -> str:
        """Some cases, and how each agent did in them."""
        return f"{some(ids, MOST_FOLLOWED)} ({self._counts(ids)})"

    def _counts(self, lost: Sequence[str]) -> str:
        arms = self._values["baseline"], self._values["candidate"]
        if self.whole.measurement == PASS:
            trials = ([value for id in lost for value in values[id]] for values in arms)
            before, now = (f"{sum(each):,}/{len(each):,}" for each in trials)
            return f"baseline {before}, candidate {now}"
        means = (mean_rate(((1, lost),), values) or Fraction(0) for values in arms)
        before, now = (figure(from_share(mean, self.whole.range)) for mean in means)
        return f"{one_line(self.whole.measurement)}: baseline {before}, candidate {now}"

    @property
    def where(self) -> str:
        """The words that name the slice, unless it is the whole suite."""
        return "" if self.whole.kind == "suite" else f" in {one_line(self.whole.subject)}"

    def _offset(self) -> str:
        if not self.won:
            return f"No case was won{self.where}."
        enough = "less than half as much" if self._outweigh(self.lost, self.won) else "at least half as much"
        return f"The cases that were won{self.where} count, by their risk, for {enough}: {some(self.won)}."


def refused_for(released: Decision, reason: str, lost: Sequence[str]) -> Decision:
    """A release that is refused after all, for these losses."""
    advice = "Repair the agent, or accept a loss for a time under `gate.waive`."
    return replace(released, verdict="refused", reasons=(reason, advice), blamed=tuple(lost), improved=False)


def with_warning(released: Decision, warning: str, lost: Sequence[str]) -> Decision:
    """A release that names these losses."""
    return replace(
        released,
        reasons=(*released.reasons, warning),
        lost=tuple(dict.fromkeys((*released.lost, *lost))),
        warnings=(*released.warnings, warning),
    )


class LossRule(Protocol):
    """A rule on single cases, which has the last word on a release."""

    def applied_to(self, released: Decision, *, stored_ran_out: bool = False) -> Decision:
        """What becomes of a release."""


def after_losses(released: Decision, rules: Iterable[LossRule], *, stored_ran_out: bool = False) -> Decision:
    """What becomes of a release under each rule. A case won under one makes up for no loss under another."""
    undecided = None
    for rule in rules:
        decision = rule.applied_to(released, stored_ran_out=stored_ran_out)
        if decision.verdict == "refused":
            return decision
        if decision.verdict == "released":
            released = decision
        else:
            undecided = undecided or decision
    return undecided or released
