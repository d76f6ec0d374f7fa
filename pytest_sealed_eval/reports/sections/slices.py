"""Pass rates by slice, the gate's criteria, and what the difference between candidate and baseline rests on."""

from collections.abc import Iterator

from ...core.record import PASS, Arm
from ...core.scores import figure
from ...core.text import count, one_line, percent, some
from ...gate.decision import CriterionResult
from ...runs.report import Flips, Report, Slice
from ..blocks import Block, Note, Table, more, out_of, positions, table_of

COMPARED: tuple[Arm, ...] = ("baseline", "candidate")
"""The arms, in the order of before and after."""


def _slices(report: Report) -> dict[str, Slice]:
    return report.summary.slices if report.summary else {}


def slice_criteria(report: Report) -> list[CriterionResult]:
    """The gate's criteria on the pass rate of a slice."""
    return [each for each in report.criteria if each.kind != "case" and each.measurement == PASS]


def failed_slices(report: Report) -> set[str]:
    """The names of the slices that failed a criterion."""
    return {criterion.subject for criterion in slice_criteria(report) if criterion.status == "failed"}


def has_pass_rates(report: Report) -> bool:
    """Whether an agent ran, in a suite where passing says something."""
    everything = _slices(report).get("all")
    return bool(everything and everything.tried() and report.summary and not report.summary.passes_are_trivial)


def is_partial(report: Report) -> bool:
    """Whether the run stopped with cases of the gate untried, so that its totals say little."""
    if not report.summary or report.verdict in ("released", "refused"):
        return False
    waived = report.decision.waived if report.decision else {}
    return any(not result.candidate and case not in waived for case, result in report.summary.cases.items())


def ranked_slices(report: Report, most: int) -> tuple[dict[str, Slice], list[str]]:
    """The slices to show, with those that failed first and `all` last, and the names of all that say something.

    Once an agent has run, a slice in which it tried no case says nothing.
    """
    slices = _slices(report)
    if not slices:
        return {}, []
    failed = failed_slices(report)

    def rank(name: str) -> tuple[float, ...]:
        return name not in failed, not slices[name].gated, *_worry(report, name)

    def repeats_all(name: str) -> bool:
        return not slices[name].gated and slices[name].cases >= slices["all"].cases

    left_out = {"all", *_not_run(report)}
    names = sorted((name for name in slices if name not in left_out and not repeats_all(name)), key=rank)
    # A line that says "1 more slice" might as well be that slice.
    kept = names if len(names) == most else names[: most - 1]
    return {name: slices[name] for name in (*kept, "all")}, [*names, "all"]


def _not_run(report: Report) -> list[str]:
    if not has_pass_rates(report):
        return []
    return [name for name, figures in _slices(report).items() if not figures.tried()]


def _worry(report: Report, name: str) -> tuple[bool, float]:
    """A sort key that puts the slice with the worst news first, by the best figures that there are."""
    figures = _slices(report)[name]
    if flips := figures.flips:
        return (False, flips.won - flips.lost) if flips.lost else (True, -flips.won)
    if "candidate" in figures.scores:
        return False, figures.scores["candidate"].passed - figures.tried()
    _, passed = _best_degenerate(report, name)
    return False, -passed / figures.cases


def _best_degenerate(report: Report, name: str) -> tuple[str, int]:
    """The degenerate agent that passes most of a slice without being given the answers, and how many cases."""
    passed = {agent: each.slices.get(name, 0) for agent, each in report.degenerates.items() if not each.upper_bound}
    return max(passed.items(), key=lambda pair: pair[1], default=("", 0))


def table(report: Report, most: int) -> Iterator[Block]:
    """A row for each of about `most` slices. Nothing if no agent ran."""
    shown, names = ranked_slices(report, most)
    if not has_pass_rates(report):
        return
    columns = {"slice": [one_line(name, 40) for name in shown]} | _score_columns(shown)
    floors = {each.subject: each.floor for each in slice_criteria(report) if each.floor is not None}
    if floors:
        columns["floor"] = [_floor(floors.get(name)) for name in shown]
    align = "l" + "r" * (len(columns) - 1)
    degenerates = []
    for name, figures in shown.items():
        agent, passed = _best_degenerate(report, name)
        degenerates.append(f"{agent} {out_of(passed, figures.cases)}" if passed else "")
    if any(degenerates):
        columns["best degenerate"] = degenerates
        align += "l"
    failed = failed_slices(report)
    rows = tuple(zip(*columns.values(), strict=True))
    yield Table(tuple(columns), rows, align, positions(name in failed for name in shown))
    yield from more(names, len(shown), "slice")


def _score_columns(shown: dict[str, Slice]) -> dict[str, list[str]]:
    arms = [arm for arm in COMPARED if arm in shown["all"].scores]
    columns: dict[str, list[str]] = {}
    for arm in arms:
        columns[arm] = [passed_of_tried(figures, arm) for figures in shown.values()]
    if shown["all"].scores["candidate"].untried:
        columns["not run"] = [f"{figures.scores['candidate'].untried:,}" for figures in shown.values()]
    if flips := [figures.flips for figures in shown.values() if figures.flips]:
        columns["won"] = [f"{each.won:,}" for each in flips]
        columns["lost"] = [f"{each.lost:,}" for each in flips]
    else:
        scores = [figures.scores["candidate"] for figures in shown.values()]
        intervals = ["" if each.untried else f"{percent(each.low)} to {percent(each.high)}" for each in scores]
        if any(intervals):
            columns["95% interval"] = intervals
    return columns


def passed_of_tried(figures: Slice, arm: Arm) -> str:
    """An arm's passes out of the cases that it tried."""
    return out_of(figures.scores[arm].passed, figures.tried(arm)) if figures.tried(arm) else "not run"


def _floor(floor: float | None) -> str:
    return "" if floor is None else f"{floor * 100:g}%"


def criteria_table(report: Report, most: int) -> Iterator[Block]:
    """The first `most` of the gate's criteria, failed ones first, without the columns that would be empty."""
    order = ("failed", "open", "cleared")
    without_limits = (each for each in report.criteria if each.kind != "limit")
    criteria = sorted(without_limits, key=lambda criterion: order.index(criterion.status))
    if not criteria:
        return
    rows = [_criterion_cells(criterion) for criterion in criteria[:most]]
    yield table_of(rows, ("criterion", "status"), (row["status"] == "failed" for row in rows))
    yield from more(criteria, most, "row")
    yield Note("These rates weigh each case by its risk, so they can differ from a plain count of cases.", "quiet")


def _criterion_cells(criterion: CriterionResult) -> dict[str, str]:
    cells = {
        "criterion": f"{criterion.kind} {one_line(criterion.subject, 40)}",
        "status": criterion.status,
        "cases": f"{criterion.cases:,}",
        "floor": _floor(criterion.floor),
        "baseline": "" if criterion.baseline is None else percent(criterion.baseline),
        "candidate": "" if criterion.candidate is None else percent(criterion.candidate),
        "margin": f"{criterion.margin * 100:g} points" if criterion.margin else "",
        "rounds": str(criterion.rounds),
    }
    if criterion.measurement != PASS:
        cells["criterion"] += f", {one_line(criterion.measurement, 40)}"
        for column in ("floor", "baseline", "candidate", "margin"):
            value = getattr(criterion, column)
            cells[column] = "" if value is None else figure(value)
    return cells


def comparison(report: Report) -> Iterator[Block]:
    """Notes on how to read the table of slices, and on how much the difference between the arms rests on."""
    everything = _slices(report).get("all")
    if everything is None:
        return
    for arm, score in everything.scores.items():
        if score.untried:
            yield Note(f"The {arm} has no trial of {count(score.untried, 'case')}, which the figures leave out.")
    if not_run := _not_run(report):
        yield Note(f"Slices that did not run: {some(not_run)}.")
    if report.verdict == "released":
        yield from weighted_rates(report)
        yield from _tolerated(report)
    if everything.flips and (everything.flips.better or everything.flips.worse):
        yield _flips(everything.flips)


def _flips(flips: Flips) -> Note:
    meaning = "Lost: the baseline passed every trial and the candidate none. Won: the reverse."
    if flips.won_and_lost is None:
        meaning = "In this run, won and lost go by each case's first trial."
    p = "p < 0.001" if flips.p < 0.001 else f"p = {flips.p:.2g}"
    first_trials = f"On first trials, {flips.better:,} did better and {flips.worse:,} worse"
    is_even = round(flips.p, 2) == 1
    return Note(f"{meaning} {first_trials}." if is_even else f"{meaning} {first_trials} ({p}).", "quiet")


def weighted_rates(report: Report) -> Iterator[Note]:
    """Why the gate's rates are not those that a reader counts, where they decided a criterion."""
    rates = {}
    for criterion in slice_criteria(report):
        figures = _slices(report).get(criterion.subject)
        if figures is None or criterion.candidate is None or not figures.tried():
            continue
        counted = figures.scores["candidate"].passed / figures.tried()
        decided = criterion.status == "failed" or counted < (criterion.floor or 0)
        if decided and percent(counted) != percent(criterion.candidate):
            name = one_line(criterion.subject, 40)
            rates[name] = f"{percent(criterion.candidate)} for {name} (not {percent(counted)})"
    if rates:
        also = " and leaves out waived ones" if report.decision and report.decision.waived else ""
        yield Note(f"The gate weighs cases by risk{also}, so its rate is {some(list(rates.values()), 3)}.", "quiet")


def _tolerated(report: Report) -> Iterator[Block]:
    """The failures that did not stop a release."""
    if "baseline" not in report.arms:
        yield Note("No baseline: only floors were checked, so a case that used to pass may now fail.")
    cases = report.summary.cases if report.summary else {}
    if failing := [case for case, result in cases.items() if result.reason]:
        yield Note(f"The gate tolerates failures in {count(len(failing), 'case')}: {some(failing, 3)}.")
