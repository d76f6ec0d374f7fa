"""The cases and trials that the HTML report lets its reader browse."""

from collections import defaultdict

import msgspec

from ...core.case import RISKS
from ...core.conversation import first_message
from ...core.record import ARMS, Arm
from ...core.text import printable
from ...core.values import Json, as_text
from ...runs.report import CaseResult, Report, Summary
from ...runs.store import Run
from .. import trials
from ..blocks import Panel, clip
from ..sections import scores

_STATUSES = ("lost", "failed", "flaky", "untried", "won", "passed")

_MOST_CHARACTERS = 2_000
_MOST_DISTINCT = 3
"""How many different trials are kept for each outcome of a case's arm."""
_BUDGET = 8_000_000
"""Characters of trials, for the cases in trouble and again for the rest. The first blamed cases are always kept."""
_FIRST_BLAMED = 100
_PANEL_OVERHEAD = 100


class _KeptTrials(msgspec.Struct):
    """The trials kept of one case: each different one once, with the numbers of those that were like it."""

    input: str
    distinct: dict[tuple[Arm, str], dict[object, tuple[Panel, list[int]]]] = {}


def _status(result: CaseResult) -> str:
    """Lost and won are for cases whose trials all agree within each arm."""
    if not result.candidate:
        return "untried"
    if len(set(result.candidate)) > 1:
        return "flaky"
    passed = result.candidate[0]
    baseline_differs = set(result.baseline) == {not passed}
    if baseline_differs:
        return "won" if passed else "lost"
    return "passed" if passed else "failed"


def browser_data(report: Report, summary: Summary, run: Run | None) -> Json:
    """What `report.js` shows: a row for each case, with those that caused the refusal first, then the lost."""
    blamed = {case: place for place, case in enumerate(report.decision.blamed if report.decision else ())}
    statuses = {case: _status(result) for case, result in summary.cases.items()}
    kept_by_case = _keep_trials(run, summary, blamed) if run else {}

    def order(case: str) -> tuple[int, int, int]:
        return blamed.get(case, len(blamed)), _STATUSES.index(statuses[case]), -RISKS.index(summary.cases[case].risk)

    rows = []
    for case in sorted(summary.cases, key=order):
        result, kept = summary.cases[case], kept_by_case.get(case)
        row = {
            "id": printable(case),
            "status": statuses[case],
            "risk": result.risk,
            "candidate": _marks(result.candidate),
            "baseline": _marks(result.baseline),
            "tags": [printable(each) for each in result.tags],
            "reason": "; ".join(filter(None, (result.reason, scores.of_case(result)))),
            "blamed": case in blamed,
            "waived": report.decision and case in report.decision.waived,
            "input": kept and kept.input,
            "trials": kept and _trials(kept),
        }
        rows.append({key: value for key, value in row.items() if value})
    return {"run": report.run, "cases": rows}


def _marks(outcomes: tuple[bool, ...]) -> str:
    return "".join(["1" if passed else "0" for passed in outcomes])


def _keep_trials(run: Run, summary: Summary, blamed: dict[str, int]) -> dict[str, _KeptTrials]:
    """The graded trials that fit in the page, by case."""
    kept_by_case: dict[str, _KeptTrials] = {}
    spent: dict[tuple[Arm, bool], int] = defaultdict(int)
    for arm, grades in run.grades().items():
        for record in run.records(arm):
            result = summary.cases.get(record.case)
            grade = trials.grade_of(record, grades.get(record.case, ()))
            if result is None or grade is None:
                continue
            group = arm, all(result.candidate)
            always_kept = record.case in blamed and blamed[record.case] < _FIRST_BLAMED
            if spent[group] > _BUDGET // len(ARMS) and not always_kept:
                continue
            if record.case not in kept_by_case:
                text = printable(clip(as_text(first_message(record.input, record.transcript)), _MOST_CHARACTERS))
                kept_by_case[record.case] = _KeptTrials(text)
                spent[group] += len(text)
            distinct = kept_by_case[record.case].distinct.setdefault((arm, trials.outcome(grade)), {})
            panel = trials.panel(arm, record, grade, summary=summary, most=_MOST_CHARACTERS)
            if panel.rows in distinct:
                _, numbers = distinct[panel.rows]
                numbers.append(record.trial + 1)
            elif len(distinct) < _MOST_DISTINCT:
                distinct[panel.rows] = panel, [record.trial + 1]
                spent[group] += _PANEL_OVERHEAD + sum(len(text) for _, text in panel.rows)
    return kept_by_case


def _trials(kept: _KeptTrials) -> list[Json]:
    entries: list[Json] = []
    for (arm, outcome), distinct in sorted(kept.distinct.items()):
        for panel, numbers in distinct.values():
            rows = [(printable(label), printable(value)) for label, value in panel.rows]
            entries.append([arm, outcome, sorted(numbers), printable(panel.aside), rows, panel.marked])
    return entries
