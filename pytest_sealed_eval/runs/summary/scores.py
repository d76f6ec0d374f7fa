"""Each arm's mean scores, by case and by slice. Nothing here gates."""

from collections.abc import Mapping, Sequence
from math import fsum

from ...core.case import Case
from ...core.record import Arm, Grades
from ...core.scores import Ranges
from ...gate.criteria import gated_slices
from ...gate.policy import Policy, members
from ..report import Means, ScoreSummary


def case_means(case: str, grades: Mapping[Arm, Grades], ranges: Ranges) -> dict[str, Means]:
    """For each score, the mean of a case's trials in each arm that has any."""
    return {
        name: {
            arm: _mean([each.scores[name] for each in trials])
            for arm, graded in grades.items()
            if (trials := graded.get(case))
        }
        for name in ranges
    }


def _mean(values: Sequence[float]) -> float:
    """Rounded, so that the mean of equal values is that value."""
    return round(fsum(values) / len(values), 12)


def score_summaries(
    cases: Sequence[Case], policy: Policy, ranges: Ranges, by_case: Mapping[str, Mapping[str, Means]]
) -> dict[str, ScoreSummary]:
    """Each score on each gated slice, as the unweighted mean over the cases that were tried."""
    groups = {name: found for name in gated_slices(policy) if (found := members(name, cases))} if ranges else {}

    def means(score: str, group: Sequence[Case]) -> Means:
        values: dict[Arm, list[float]] = {}
        for case in group:
            for arm, mean in by_case[case.id][score].items():
                values.setdefault(arm, []).append(mean)
        return {arm: _mean(each) for arm, each in values.items()}

    return {
        score: ScoreSummary(range, {name: means(score, group) for name, group in groups.items()})
        for score, range in ranges.items()
    }
