"""From graded trials to what the reports show."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ...core.case import Case
from ...core.errors import Finding
from ...core.record import Arm, Check, Grade, Grades, Outcomes, Record
from ...core.text import count, one_line, some
from ...gate.decision import Decision
from ...suite.types import Suite
from ..report import CaseResult, Summary
from ..store import Run
from .breakdown import breakdown
from .failed_trials import FailedTrials, flattened, last_line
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
    exhibits = FailedTrials(decision.blamed if decision else (), grades)
    crashes: dict[tuple[str, int], str] = {}
    efforts = {}
    for arm in grades:
        records = exhibits.watch(arm, run.records(arm))
        efforts[arm] = usage_totals(_noting(records, crashes) if arm == "candidate" else records)
    policy = suite.config.gate
    trials = 0 if policy.trials == "auto" else policy.trials
    gated = {arm: _without(results, decision.waived if decision else ()) for arm, results in outcomes.items()}
    readings = Summary(
        _results(cases, checks, grades.get("candidate", {}), outcomes, crashes),
        slices(cases, policy, outcomes),
        exhibits.found(suite),
        {arm: found for arm, results in gated.items() if (found := consistency(results, trials))},
        {arm: found for arm, found in efforts.items() if found},
        {arm: breakdown(checks, graded) for arm, graded in grades.items()},
        suite.config.grades_answer,
        suite.world.state.holds_files,
    )
    return readings, (*_crashes(crashes), *_flaky(outcomes.get("candidate", {})), *_saturated(outcomes))


def _without(outcomes: Outcomes, waived: Iterable[str]) -> Outcomes:
    return {case: trials for case, trials in outcomes.items() if trials or case not in waived} if waived else outcomes


def _noting(records: Iterable[Record], crashes: dict[tuple[str, int], str]) -> Iterator[Record]:
    for record in records:
        if record.error:
            crashes[record.case, record.trial] = one_line(last_line(record.error), _REASON_WIDTH)
        yield record


def _results(
    cases: Sequence[Case],
    checks: Sequence[Check],
    grades: Grades,
    outcomes: Mapping[Arm, Mapping[str, tuple[bool, ...]]],
    crashes: Mapping[tuple[str, int], str],
) -> dict[str, CaseResult]:
    advisory = {check.name for check in checks if check.advisory}
    candidate, baseline = outcomes.get("candidate", {}), outcomes.get("baseline", {})
    results = {}
    for case in cases:
        trials, reason = candidate.get(case.id, ()), ""
        if False in trials:
            trial = trials.index(False)
            reason = crashes.get((case.id, trial)) or _reason(grades[case.id][trial], advisory)
        results[case.id] = CaseResult(trials, baseline.get(case.id, ()), reason, case.risk, case.tags)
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
    if len(outcomes) == 2 and all(trials and all(trials) for arm in outcomes.values() for trials in arm.values()):
        message = "Both agents passed every case, so this suite can show a regression but not a gain."
        yield Finding("saturated", message, "Add cases that the candidate fails, for instance with `sealed add`.")
