"""The cases and trials that the HTML report lets its reader browse."""

from collections import defaultdict

import msgspec

from ...core.case import RISKS
from ...core.record import Arm
from ...core.text import printable
from ...core.values import Json, as_text
from ...runs.report import CaseResult, Report, Summary
from ...runs.store import Run
from .. import trials
from ..blocks import Panel, clip

_STATUSES = ("lost", "failed", "flaky", "untried", "won", "passed")

_MOST_CHARACTERS = 2_000
_MOST_KINDS = 3
"""How many different trials are kept for each outcome of a case's arm."""
_BUDGET = 8_000_000
"""Characters of trials, for the cases in trouble and again for the rest. The first blamed cases are always kept."""


class _KeptTrials(msgspec.Struct):
    """The trials kept of one case: each different one once, with the numbers of those that were like it."""

    input: str
    kinds: dict[tuple[Arm, str], dict[object, tuple[Panel, list[int]]]] = {}


def _status(result: CaseResult) -> str:
    """Lost and won are for cases in which neither arm wavered."""
    if not result.candidate:
        return "untried"
    if len(set(result.candidate)) > 1:
        return "flaky"
    if set(result.baseline) == {not result.candidate[0]}:
        return "lost" if result.baseline[0] else "won"
    return "passed" if result.candidate[0] else "failed"


def browser_data(report: Report, readings: Summary, run: Run | None) -> Json:
    """What `page/report.js` shows: a row for each case, with those that caused the refusal first, then the lost."""
    blamed = {case: place for place, case in enumerate(report.decision.blamed if report.decision else ())}
    statuses = {case: _status(result) for case, result in readings.cases.items()}
    shelves = _shelves(run, readings, blamed) if run else {}

    def order(case: str) -> tuple[int, int, int]:
        return blamed.get(case, len(blamed)), _STATUSES.index(statuses[case]), -RISKS.index(readings.cases[case].risk)

    rows = []
    for case in sorted(readings.cases, key=order):
        result, shelf = readings.cases[case], shelves.get(case)
        row = {
            "id": printable(case),
            "status": statuses[case],
            "risk": result.risk,
            "candidate": _marks(result.candidate),
            "baseline": _marks(result.baseline),
            "tags": [printable(each) for each in result.tags],
            "reason": result.reason,
            "blamed": case in blamed,
            "waived": report.decision and case in report.decision.waived,
            "input": shelf and shelf.input,
            "trials": shelf and _trials(shelf),
        }
        rows.append({key: value for key, value in row.items() if value})
    return {"run": report.run, "cases": rows}


def _marks(outcomes: tuple[bool, ...]) -> str:
    return "".join(["1" if passed else "0" for passed in outcomes])


def _shelves(run: Run, readings: Summary, blamed: dict[str, int]) -> dict[str, _KeptTrials]:
    shelves: dict[str, _KeptTrials] = {}
    spent: dict[tuple[Arm, bool], int] = defaultdict(int)
    for arm, grades in run.grades().items():
        for record in run.records(arm):
            result = readings.cases.get(record.case)
            grade = trials.grade_of(record, grades.get(record.case, ()))
            if result is None or grade is None:
                continue
            purse = arm, all(result.candidate)
            if spent[purse] > _BUDGET // 2 and blamed.get(record.case, 100) >= 100:
                continue
            if record.case not in shelves:
                shelves[record.case] = _KeptTrials(printable(clip(as_text(record.input), _MOST_CHARACTERS)))
                spent[purse] += len(shelves[record.case].input)
            kinds = shelves[record.case].kinds.setdefault((arm, trials.outcome(grade)), {})
            panel = trials.panel(arm, record, grade, readings=readings, most=_MOST_CHARACTERS)
            if panel.rows in kinds:
                kinds[panel.rows][1].append(record.trial + 1)
            elif len(kinds) < _MOST_KINDS:
                kinds[panel.rows] = panel, [record.trial + 1]
                spent[purse] += 100 + sum(len(text) for _, text in panel.rows)
    return shelves


def _trials(shelf: _KeptTrials) -> list[Json]:
    return [
        [
            arm,
            outcome,
            sorted(numbers),
            printable(panel.aside),
            [(printable(a), printable(b)) for a, b in panel.rows],
            panel.marked,
        ]
        for (arm, outcome), kinds in sorted(shelf.kinds.items())
        for panel, numbers in kinds.values()
    ]
