"""Mean scores by slice, and the limits on what trials consume."""

from collections.abc import Iterator

from ...core.scores import figure, figures
from ...core.text import one_line
from ...core.usage import with_unit
from ...gate.decision import CriterionResult
from ...runs.report import CaseResult, Means, Report
from ..blocks import Block, Note, more, table_of
from .slices import COMPARED


def in_full(report: Report, most: int) -> Iterator[Block]:
    """Both tables. Nothing for a suite with neither."""
    yield from table(report, most)
    yield from limits(report)


def table(report: Report, most: int) -> Iterator[Block]:
    """The means of `most` scores and slices, those that failed first."""
    if not report.summary or not report.summary.scores:
        return
    on_slices = [each for each in report.criteria if each.kind not in ("case", "limit")]
    floors = {(each.measurement, each.subject): each.floor for each in on_slices if each.floor is not None}
    failed = {(each.measurement, each.subject) for each in on_slices if each.status == "failed"}
    rows: dict[tuple[str, str], dict[str, str]] = {}
    for score, summary in report.summary.scores.items():
        for name, means in summary.slices.items():
            if not means:
                continue
            shown = dict(zip(means, figures(*means.values()), strict=True))
            rows[score, name] = {
                "score": one_line(score, 40),
                "slice": one_line(name, 40),
                **{str(arm): shown.get(arm, "") for arm in COMPARED},
                "floor": f"{floors[score, name]:g}" if (score, name) in floors else "",
                "range": "{:g} to {:g}".format(*summary.range),
                "best degenerate": _best_degenerate(report, score, summary.range[0]) if name == "all" else "",
            }
    if not rows:
        return
    kept = sorted(rows, key=lambda key: (key not in failed, key[1] != "all"))[:most]
    yield table_of([rows[key] for key in kept], ("score", "slice"), (key in failed for key in kept))
    yield from more(rows, most, "row")


def _best_degenerate(report: Report, score: str, lowest: float) -> str:
    means = {name: each.scores.get(score, lowest) for name, each in report.degenerates.items() if not each.upper_bound}
    best = max(means, key=means.__getitem__, default=None)
    return f"{one_line(best, 30)} {figure(means[best])}" if best and means[best] > lowest else ""


def limits(report: Report) -> Iterator[Block]:
    """Each limit, with what was observed."""
    if found := [each for each in report.criteria if each.kind == "limit"]:
        yield table_of(list(map(_limit_cells, found)), ("limit", "status"), (each.status == "failed" for each in found))


def _limit_cells(limit: CriterionResult) -> dict[str, str]:
    def amount(value: float | None) -> str:
        return "unknown" if value is None else with_unit(limit.measurement, figure(value))

    is_ratio = limit.statistic == "ratio"
    return {
        "limit": f"{limit.measurement}, {limit.statistic}",
        "status": limit.status,
        "baseline": amount(limit.baseline) if is_ratio else "",
        "candidate": amount(limit.candidate),
        "at most": f"{limit.limit:g} times" if is_ratio else with_unit(limit.measurement, f"{limit.limit:g}"),
    }


def overall(report: Report) -> Iterator[Note]:
    """Each score's means over all cases, in one sentence."""
    if report.summary and report.summary.scores:
        yield Note(f"Mean {_listed({name: each.slices['all'] for name, each in report.summary.scores.items()})}.")


def of_case(result: CaseResult) -> str:
    """A case's mean scores, as in "f1: baseline 0.95, candidate 0.55"."""
    return _listed(result.scores)


def _listed(scores: dict[str, Means]) -> str:
    parts = []
    for name, means in scores.items():
        arms = [arm for arm in COMPARED if arm in means]
        shown = figures(*(means[arm] for arm in arms))
        if arms:
            parts.append(f"{one_line(name, 40)}: {', '.join(map(' '.join, zip(arms, shown, strict=True)))}")
    return "; ".join(parts)
