"""The cases and trials that the HTML report lets its reader browse."""

from collections import defaultdict

import msgspec

from ...core.case import RISKS
from ...core.conversation import first_message
from ...core.record import ARMS, Arm
from ...core.scores import figures
from ...core.text import printable
from ...core.values import Json, as_text
from ...runs.originals import read_originals
from ...runs.report import CaseResult, Report, Summary
from ...runs.store import Run
from .. import trials
from ..blocks import clip
from ..sections.slices import COMPARED

_OUTCOMES = ("lost", "failed", "flaky", "fell", "untried", "won", "rose", "passed", "scored")
"""The worst first. A case may have several."""

_MOST_CHARACTERS = 2_000
_MOST_DISTINCT = 3
"""How many different trials are kept for each outcome of a case's arm."""
_BUDGET = 8_000_000
"""Characters of trials, for the cases in trouble and again for the rest. The first blamed cases are always kept."""
_FIRST_BLAMED = 100
_TRIAL_OVERHEAD = 100


class _KeptTrials(msgspec.Struct):
    """The trials kept of one case: each different one once, with its measures and the numbers of those like it."""

    input: str
    distinct: dict[tuple[Arm, str], dict[tuple[trials.TrialRow, ...], tuple[str, list[int]]]] = {}


def browser_data(report: Report, summary: Summary, run: Run | None) -> Json:
    """What `cases.js` shows: a row for each case, with those that caused the refusal first, then the lost."""
    blamed = {case: place for place, case in enumerate(report.decision.blamed if report.decision else ())}
    waived = report.decision.waived if report.decision else {}
    outcomes = {case: _outcomes(result, summary) for case, result in summary.cases.items()}
    kept_by_case = _keep_trials(run, summary, blamed) if run else {}

    def order(case: str) -> tuple[float, ...]:
        result = summary.cases[case]
        worst_gain = min(_gains(result, summary), default=0)
        return blamed.get(case, len(blamed)), _OUTCOMES.index(outcomes[case][0]), -RISKS.index(result.risk), worst_gain

    rows = []
    for case in sorted(summary.cases, key=order):
        result, kept = summary.cases[case], kept_by_case.get(case)
        row = {
            "id": printable(case),
            "outcomes": outcomes[case] + ["blamed"] * (case in blamed) + ["waived"] * (case in waived),
            "risk": result.risk,
            "candidate": _marks(result.candidate),
            "baseline": _marks(result.baseline),
            "scores": _scores(result),
            "tags": [printable(each) for each in result.tags],
            "reason": result.reason,
            "input": kept and kept.input,
            "trials": kept and _trials(kept),
        }
        rows.append({key: value for key, value in row.items() if value})
    return {"run": report.run, "onlyScores": summary.passes_are_trivial, "cases": rows}


def _outcomes(result: CaseResult, summary: Summary) -> list[str]:
    """The filters that list the case, the worst first."""
    if not result.candidate:
        return ["untried"]
    gains = _gains(result, summary)
    holds = {
        "lost": result.change == "lost",
        "won": result.change == "won",
        "failed": not any(result.candidate),
        "flaky": any(result.candidate) and not all(result.candidate),
        "passed": all(result.candidate) and not summary.passes_are_trivial,
        "fell": any(gain < 0 for gain in gains),
        "rose": any(gain > 0 for gain in gains),
    }
    return [outcome for outcome in _OUTCOMES if holds.get(outcome)] or ["scored"]


def _gains(result: CaseResult, summary: Summary) -> list[float]:
    """For each score that both arms have, the candidate's mean less the baseline's, as a share of the range."""
    gains = []
    for name, means in result.scores.items():
        if len(means) == len(ARMS):
            low, high = summary.scores[name].range
            gains.append(round((means["candidate"] - means["baseline"]) / (high - low), 9))
    return gains


def _scores(result: CaseResult) -> list[tuple[str, str]]:
    shown = {name: figures(*(means[arm] for arm in COMPARED if arm in means)) for name, means in result.scores.items()}
    return [(printable(name), " → ".join(values)) for name, values in shown.items() if values]


def _marks(outcomes: tuple[bool, ...]) -> str:
    return "".join(["1" if passed else "0" for passed in outcomes])


def _keep_trials(run: Run, summary: Summary, blamed: dict[str, int]) -> dict[str, _KeptTrials]:
    """The graded trials that fit in the page, by case."""
    kept_by_case: dict[str, _KeptTrials] = {}
    spent: dict[tuple[Arm, bool], int] = defaultdict(int)
    originals = read_originals(run)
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
            distinct = kept_by_case[record.case].distinct.setdefault((arm, trials.outcome(grade, summary)), {})
            rows = trials.trial_rows(record, grade, summary, originals.get(record.case, {}), _MOST_CHARACTERS)
            if rows in distinct:
                _, numbers = distinct[rows]
                numbers.append(record.trial + 1)
            elif len(distinct) < _MOST_DISTINCT:
                distinct[rows] = trials.measures(record), [record.trial + 1]
                spent[group] += _TRIAL_OVERHEAD + sum(len(row.text) for row in rows)
    return kept_by_case


def _trials(kept: _KeptTrials) -> list[Json]:
    entries: list[Json] = []
    for (arm, outcome), distinct in sorted(kept.distinct.items()):
        for rows, (measures, numbers) in distinct.items():
            shown = [(row.kind, printable(row.label), printable(row.text)) for row in rows]
            entries.append([arm, outcome, sorted(numbers), printable(measures), shown])
    return entries
