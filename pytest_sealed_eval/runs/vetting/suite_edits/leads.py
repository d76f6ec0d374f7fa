"""The cases in which the candidate is ahead of the baseline, today."""

from collections.abc import Callable, Collection, Sequence
from fractions import Fraction
from statistics import fmean

from ....core.record import ARMS, Arm, Exact
from ...collector import TrialCollector
from ...trials import POOR
from ..further_trials import run_on

LEAST_GAP = Fraction(1, 10)


class Leads:
    """`depth` is the number of trials that rules out luck."""

    def __init__(self, collector: TrialCollector, depth: int) -> None:
        self._collector, self.depth = collector, depth

    def poor_for_baseline(self, id: str) -> list[str]:
        """The measurements in which the baseline always did poorly in a case."""
        return [name for name, cases in self._collector.measurements("baseline").items() if max(cases[id]) <= POOR]

    def is_won(self, id: str, by: Callable[[Sequence[Exact]], Exact] = min) -> bool:
        """Whether the baseline always did poorly, and the candidate's worst trial, or the one picked `by`, did not."""
        candidate = self._collector.measurements("candidate")
        return any(by(candidate[name][id]) > POOR for name in self.poor_for_baseline(id))

    def settled_wins(self, ids: Collection[str]) -> set[str]:
        """Those that the candidate has won, and not by luck."""
        return self._settled(ids, self.is_won, ARMS)

    def baseline_trails(self, ids: Collection[str]) -> bool:
        """Whether the candidate is clearly ahead in these cases on average."""
        candidate, baseline = map(self._collector.measurements, ARMS)
        leads = ([fmean(candidate[name][id]) - fmean(baseline[name][id]) for id in ids] for name in candidate)
        return bool(ids) and any(fmean(each) >= LEAST_GAP for each in leads)

    def missed_by_rename(self, added: Collection[str]) -> list[str]:
        """Of cases that may be removed ones in new words, those that the candidate may have lost.

        These are the ones that it falls short in if the baseline trails, or always fails if it wins another.
        """
        if self.baseline_trails(added):
            return sorted(self._collector.short_of_perfect().intersection(added))
        return sorted(self._settled(added, self._is_failed, ["candidate"])) if self.settled_wins(added) else []

    def _settled(self, ids: Collection[str], holds: Callable[[str], bool], arms: Collection[Arm]) -> set[str]:
        return set(run_on(self._collector, ids, lambda left, _: list(filter(holds, left)), self.depth, arms))

    def _is_failed(self, id: str) -> bool:
        return any(max(cases[id]) <= POOR for cases in self._collector.measurements("candidate").values())
