"""From graded trials to what the reports show."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence

from ...core.case import Case
from ...core.errors import Finding
from ...core.record import Arm, Check, Grade, Grades, Outcomes, Record, score_ranges
from ...core.text import count, one_line, some
from ...gate.decision import Decision
from ...gate.policy import Policy
from ...suite.types import Suite
from ..report import CaseResult, Consistency, Summary
from ..store import Run
from .breakdown import breakdown
from .doubled import FirstTrials
from .failed_trials import FailedTrials, flattened, last_line
from .labels import label_rates, labels_of
from .scores import case_means, score_summaries
from .slices import consistency, slices
from .usage import usage_totals

_REASON_WIDTH = 200


def outline(suite: Suite, cases: Sequence[Case]) -> Summary:
    """The slices and their sizes, for a report on which no agent has run."""
    return Summary({}, slices(cases, suite.config.gate, {}))


def summarize(
    suite: Suite,
    cases: Sequence[Case],
    checks: Sequence[Check],
    grades: Mapping[Arm, Grades],
    run: Run,
    decision: Decision | None,
) -> tuple[Summary, tuple[Finding, ...]]:
    """The figures of a run, and what stands out in them. `grades` has the arms in use; a case may have no trials."""
    outcomes = {
        arm: {case.id: tuple([grade.passed for grade in graded.get(case.id, ())]) for case in cases}
        for arm, graded in grades.items()
    }
    failed_trials = FailedTrials(decision.blamed if decision else (), grades)
    crashes: dict[tuple[str, int], str] = {}
    usage = {}
    first_trials = FirstTrials()
    for arm in grades:
        # Records can be large, so one pass over them serves the failed trials, the crashes and the usage.
        records = failed_trials.watch(arm, run.records(arm))
        if arm == "candidate":
            records = _noting_crashes(records, crashes)
        if "baseline" in grades:
            records = first_trials.watch(arm, records)
        if totals := usage_totals(records):
            usage[arm] = totals
    policy = suite.config.gate
    labels = labels_of(cases, suite.config)
    ranges = score_ranges(checks)
    results = _results(cases, checks, grades, outcomes, crashes)
    only_scores = bool(ranges) and all(check.range for check in checks)
    summary = Summary(
        cases=results,
        slices=slices(cases, policy, outcomes),
        failed_trials=failed_trials.found(suite),
        consistency=_consistency_by_arm(outcomes, policy, decision.waived if decision else ()),
        usage=usage,
        breakdown={
            arm: breakdown([each for each in checks if not each.range], graded) for arm, graded in grades.items()
        },
        answer_graded=suite.config.grades_answer,
        workspace=suite.world.state.holds_files,
        labels={arm: label_rates(labels, suite.config, grades[arm], run.records(arm)) for arm in grades if labels},
        scores=score_summaries(cases, policy, ranges, {id: each.scores for id, each in results.items() if ranges}),
        passes_are_trivial=only_scores and all(all(trials) for arm in outcomes.values() for trials in arm.values()),
        doubled=tuple(first_trials.doubled(policy.limits)),
    )
    saturated = () if ranges else _saturated(outcomes)
    return summary, (*_crashes(crashes), *_flaky(outcomes.get("candidate", {})), *saturated)


def _consistency_by_arm(
    outcomes: Mapping[Arm, Outcomes], policy: Policy, waived: Container[str]
) -> dict[Arm, tuple[Consistency, ...]]:
    if policy.trials == "auto":
        return {}
    found = {}
    for arm, results in outcomes.items():
        # A stored arm may lack a waived case.
        expected = {case: trials for case, trials in results.items() if trials or case not in waived}
        if figures := consistency(expected, policy.trials):
            found[arm] = figures
    return found


def _noting_crashes(records: Iterable[Record], crashes: dict[tuple[str, int], str]) -> Iterator[Record]:
    for record in records:
        if record.error:
            crashes[record.case, record.trial] = one_line(last_line(record.error), _REASON_WIDTH)
        yield record


def _results(
    cases: Sequence[Case],
    checks: Sequence[Check],
    grades: Mapping[Arm, Grades],
    outcomes: Mapping[Arm, Mapping[str, tuple[bool, ...]]],
    crashes: Mapping[tuple[str, int], str],
) -> dict[str, CaseResult]:
    advisory = {check.name for check in checks if check.advisory}
    candidate, baseline = outcomes.get("candidate", {}), outcomes.get("baseline", {})
    ranges = score_ranges(checks)
    results = {}
    for case in cases:
        trials, reason = candidate.get(case.id, ()), ""
        if False in trials:
            trial = trials.index(False)
            reason = crashes.get((case.id, trial)) or _reason(grades["candidate"][case.id][trial], advisory)
        means = case_means(case.id, grades, ranges) if ranges else {}
        results[case.id] = CaseResult(trials, baseline.get(case.id, ()), reason, case.risk, case.tags, means)
    return results


def _reason(grade: Grade, advisory: set[str]) -> str:
    if grade.error:
        return one_line(f"no verdict: {last_line(grade.error)}", _REASON_WIDTH)
    for failure in grade.failures:
        if failure.check not in advisory:
            return one_line(f"{failure.check}: {flattened(failure.message) or 'failed'}", _REASON_WIDTH)
    return "the agent did not finish"


def _crashes(crashes: Mapping[tuple[str, int], str]) -> Iterator[Finding]:
    if crashes:
        error, _ = Counter(crashes.values()).most_common(1)[0]
        cases = tuple(sorted({case for case, _ in crashes}))
        message = f"The candidate did not finish {count(len(crashes), 'trial')}. The commonest error: {error}"
        yield Finding("unfinished", message, cases=cases)


def _flaky(candidate: Outcomes) -> Iterator[Finding]:
    if flaky := tuple(case for case, trials in candidate.items() if True in trials and False in trials):
        message = f"The candidate both passed and failed {count(len(flaky), 'flaky case')}: {some(flaky)}."
        yield Finding("flaky", message, cases=flaky)


def _saturated(outcomes: Mapping[Arm, Outcomes]) -> Iterator[Finding]:
    always_passed = (trials and all(trials) for arm in outcomes.values() for trials in arm.values())
    if "baseline" in outcomes and all(always_passed):
        message = "Both agents passed every case, so this suite can show a regression but not a gain."
        yield Finding("saturated", message, "Add cases that the candidate fails, for instance with `sealed add`.")
