"""A case that both agents fail is a tie, and wins can pay for one that is lost. Neither excuses what is forbidden."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from msgspec.structs import replace

from ...core.case import Case
from ...core.record import ARMS, NO_USAGE, Arm, Check, Grade
from ...core.text import some
from ...gate.decision import Decision, withheld
from ...gate.lost import settling_depth
from ..collector import TrialCollector
from ..store import Run
from .further_trials import run_on

_CONDUCT = frozenset({"after", "steps"})
_RAREST = 5
"""A prohibition is followed while it is broken in one of this many trials, or more often."""


class NewViolations:
    """Prohibitions that the candidate keeps breaking in a case that it fails, and the baseline never does.

    A prohibition is a `not-` assertion, or a check that doing nothing passes. Where doing nothing is right, it must
    be one of what was done in the world.
    """

    def __init__(
        self, cases: Sequence[Case], checks: Sequence[Check], collector: TrialCollector, run: Run, *, is_adaptive: bool
    ) -> None:
        self._cases, self._collector, self._run = {case.id: case for case in cases}, collector, run
        self._required = {check.name for check in checks if not (check.advisory or check.range)}
        of_conduct = {check.name for check in checks if _CONDUCT.intersection(check.arguments)}
        self._of_conduct = of_conduct if collector.world_tools() else set()
        self._depth = settling_depth(len(cases)) if is_adaptive else 0
        self._enough_violations = 2 * self._depth
        """Luck gives all of so many to one of two equal agents no more often than it makes a case look lost."""
        self._of_unfinished: dict[tuple[Arm, str, int], Grade] = {}

    def vet(self, released: Decision, counted: Mapping[str, int]) -> Decision:
        """Withhold it if there are any, which may take more trials. The gate has `counted` so many of each case."""
        collector = self._collector
        if "baseline" not in collector.agents or not (len(self._required) > 1 or self._of_conduct):
            return released
        outcomes = collector.outcomes("candidate")
        failing = {id: self._required for id, trials in counted.items() if not any(outcomes[id][:trials])}
        suspects = self._prohibitions({id: set(names) for id, names in self._newly_failed(failing).items()})

        def remaining(ids: Collection[str], trials: int) -> list[str]:
            violations = self._newly_failed({id: suspects[id] for id in ids})
            return [id for id, times in violations.items() if self._is_in_doubt(id, max(times.values()), trials)]

        run_on(collector, suspects, remaining, depth=_RAREST * self._enough_violations)
        broken = self._newly_failed(suspects)
        proven = [(name, id) for id in broken for name, times in broken[id].items() if self._is_proven(id, times)]
        if not proven:
            return released
        found = some([f"{name} in {id}" for name, id in proven])
        reason = f"The candidate keeps breaking {found}. The baseline never does."
        undecided = withheld(released, reason, "Repair the agent, or accept it under `gate.waive`.")
        return replace(undecided, blamed=tuple(dict.fromkeys(id for _, id in proven)))

    def _is_in_doubt(self, id: str, violations: int, trials: int) -> bool:
        """Whether so many violations call for more than `trials` trials."""
        ours = len(self._collector.outcomes("candidate")[id])
        if violations == ours:
            return trials < self._depth
        can_go_on = all(self._collector.available(arm, id, trials + 1) > trials for arm in ARMS)
        return can_go_on and not self._is_proven(id, violations) and _RAREST * violations >= ours

    def _is_proven(self, id: str, violations: int) -> bool:
        ours, theirs = (len(self._collector.outcomes(arm)[id]) for arm in ARMS)
        return violations == ours or (0 < self._enough_violations <= violations and theirs >= ours)

    def _newly_failed(self, checks: dict[str, set[str]]) -> dict[str, Counter[str]]:
        """Of each case's `checks`, those that the baseline never fails, and how often the candidate has."""
        ours, theirs = self._grades("candidate", checks), self._grades("baseline", checks)
        new = {}
        for id, names in checks.items():
            kept = names.difference(*map(_failed, theirs[id]))
            if times := Counter(name for grade in ours[id] for name in sorted(kept & _failed(grade))):
                new[id] = times
        return new

    def _prohibitions(self, checks: dict[str, set[str]]) -> dict[str, set[str]]:
        cases = [self._cases[id] for id in checks]
        found = {}
        for case, idle in zip(cases, self._collector.grades_of_doing_nothing(cases), strict=True):
            negated = {each.name for each in case.assertions if each.negated}
            kept = self._required - _failed(idle) if idle.failures else set()
            kept |= self._of_conduct if idle.passed else set()
            found[case.id] = checks[case.id] & (negated | kept)
        return {id: names for id, names in found.items() if names}

    def _grades(self, arm: Arm, ids: Collection[str]) -> dict[str, list[Grade]]:
        """A trial that did not finish is graded on what it had done by then."""
        grades = {id: list(self._collector.trials[arm].grades[id]) for id in ids}
        unfinished = {
            (id, trial) for id in ids for trial, grade in enumerate(grades[id]) if not (grade.passed or grade.failures)
        }
        if ungraded := {each for each in unfinished if (arm, *each) not in self._of_unfinished}:
            records = [each for each in self._run.records(arm) if (each.case, each.trial) in ungraded]
            given = self._collector.regrade(
                [replace(each, error=None, usage=each.usage or NO_USAGE) for each in records]
            )
            self._of_unfinished |= {
                (arm, record.case, record.trial): grade for record, grade in zip(records, given, strict=True)
            }
        for id, trial in unfinished:
            grades[id][trial] = self._of_unfinished.get((arm, id, trial), grades[id][trial])
        return grades


def _failed(grade: Grade) -> set[str]:
    return {failure.check for failure in grade.failures}
