"""The JSON report."""

import json
from collections.abc import Sequence

import msgspec

from ..calibration.types import Calibration
from ..core.record import ARMS
from ..core.values import Json
from ..gate.decision import Decision
from ..runs.report import ArmTotals, Report, Slice, Summary
from .sections.notes import all_findings

FORMAT = 1


def render(reports: Sequence[Report]) -> str:
    """One object for all suites. Every key is there for every verdict; what was not reached is null or empty."""
    document = {"format": FORMAT, "suites": [_suite(report) for report in reports]}
    # ASCII, so that the file reads the same in any encoding and cannot steer a terminal that prints it.
    return json.dumps(document, default=_fields, check_circular=False, separators=(",", ":")) + "\n"


def _fields(value: object) -> Json:
    """A struct with all its fields under their stored names, those at their default too."""
    if isinstance(value, msgspec.Struct):
        return dict(zip(value.__struct_encode_fields__, msgspec.structs.astuple(value), strict=True))
    return msgspec.to_builtins(value)


def _suite(report: Report) -> Json:
    summary = report.summary or Summary({})
    candidate, baseline = (report.arms.get(arm, ArmTotals("")) for arm in ARMS)
    return {
        "name": report.name,
        "path": report.path,
        "version": report.version,
        "digest": report.digest,
        "run": report.run,
        "verdict": report.verdict,
        "reasons": report.reasons,
        "problems": report.problems,
        "next": report.next,
        "calibration": report.calibration or Calibration(0, 0),
        "degenerates": report.degenerates,
        "trials": {
            "candidate": candidate.calls,
            "baseline": baseline.calls,
            "reused": candidate.reused + baseline.reused,
        },
        "model_calls": {
            "paid": report.model_calls.paid,
            "shared": report.model_calls.shared,
            "cost": report.model_calls.known_cost,
            "unpriced": report.model_calls.unpriced,
        },
        "agents": report.arms,
        "confinement": report.confinement,
        "slices": {name: _slice(figures) for name, figures in summary.slices.items()},
        "intervals": {
            name: {arm: (score.low, score.high) for arm, score in figures.scores.items() if figures.tried(arm)}
            for name, figures in summary.slices.items()
        },
        "scores": {name: _score(name, summary) for name in summary.scores},
        "gate": _gate(report.decision) if report.decision else None,
        "consistency": summary.consistency,
        "effort": summary.usage,
        "breakdown": summary.breakdown,
        "labels": summary.labels,
        "findings": all_findings(report),
        "known_gaps": report.known_gaps,
        "history": report.history,
        "since_baseline": [entry.version for entry in report.since_baseline],
        "cases": {
            case: {"candidate": result.candidate, "baseline": result.baseline} for case, result in summary.cases.items()
        },
        "failures": {case: result.reason for case, result in summary.cases.items() if result.reason},
    }


def _score(name: str, summary: Summary) -> Json:
    cases = {case: result.scores[name] for case, result in summary.cases.items()}
    return {"range": summary.scores[name].range, "slices": summary.scores[name].slices, "cases": cases}


def _gate(decision: Decision) -> Json:
    return {
        "checks": decision.criteria,
        "blamed": decision.blamed,
        "improved": decision.improved,
        "waived": decision.waived,
    }


def _slice(figures: Slice) -> Json:
    if not figures.scores:
        return {"cases": figures.cases}
    passed = {arm: _number(score.passed) for arm, score in figures.scores.items() if figures.tried(arm)}
    cells: dict[str, Json] = {"cases": figures.cases, **dict.fromkeys((*ARMS, "won", "lost", "better", "worse", "p"))}
    if (flips := figures.flips) and len(passed) == len(ARMS):
        cells |= {"won": flips.won, "lost": flips.lost, "better": flips.better, "worse": flips.worse, "p": flips.p}
    return {**cells, **passed}


def _number(value: float) -> float:
    return int(value) if value == int(value) else value
