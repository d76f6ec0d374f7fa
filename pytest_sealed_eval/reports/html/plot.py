"""The pictures of the HTML report."""

from collections import defaultdict
from collections.abc import Iterator
from math import ceil

from ...calibration.types import Degenerate
from ...core.scores import figure
from ...core.text import count, one_line, percent
from ...runs.report import PassRate, Report, Slice
from ..blocks import out_of
from ..sections.degenerates import blocks_the_suite, gate_result, score_names, worth_showing
from ..sections.slices import COMPARED, failed_slices, has_pass_rates, ranked_slices, slice_criteria
from .markup import Markup, scrolling_table, tag

_TICKS = (0, 25, 50, 75, 100)
_HEAT_LEVELS = 4


def plot(report: Report, most: int) -> Iterator[Markup]:
    """For each slice, the pass rates of baseline and candidate with their intervals, among the degenerate agents'."""
    shown, names = ranked_slices(report, most)
    if not has_pass_rates(report):
        return
    arms = [arm for arm in COMPARED if arm in shown["all"].scores]
    failed = failed_slices(report)
    keys = [tag("span", arm, class_=f"key {arm}") for arm in arms]
    if report.degenerates:
        keys.append(tag("span", "degenerate agents", class_="key degenerate"))
    left_out = f" The {len(shown)} that matter most, of {len(names):,}." if len(names) > len(shown) else ""
    ticks = (tag("span", f"{share}%") for share in _TICKS)
    yield tag(
        "figure",
        tag("figcaption", *keys, tag("span", f"Pass rates, with 95% intervals.{left_out}")),
        *(_row(report, name, figures, name in failed) for name, figures in shown.items()),
        tag("div", tag("div", *ticks, class_="axis"), class_="row", aria_hidden="true"),
        class_="plot",
    )


def _row(report: Report, name: str, figures: Slice, failed: bool) -> Markup:
    arms = [arm for arm in COMPARED if arm in figures.scores]
    marks = [tag("line", x1=f"{x}%", x2=f"{x}%", y1="0", y2="100%", class_="grid") for x in _TICKS]
    marks += _degenerate_marks(report, name, figures.cases)
    heights = ("13", "28") if len(arms) == 2 else ("22",)
    marks += (_interval(arm, figures.scores[arm], figures.cases, y) for arm, y in zip(arms, heights, strict=True))
    counts = {arm: out_of(figures.scores[arm].passed, figures.cases) for arm in arms}
    details = [count(figures.cases, "case")]
    if failed:
        details.append("fell short")
    elif any(criterion.subject == name for criterion in slice_criteria(report)):
        details.append("gated")
    return tag(
        "div",
        tag("div", tag("b", one_line(name, 60)), tag("small", " · ".join(details)), class_="name"),
        tag("svg", *marks, role="img", aria_label=", ".join(f"{arm} {text}" for arm, text in counts.items())),
        tag("div", *(tag("span", text, class_=arm) for arm, text in counts.items()), class_="counts"),
        class_="row failed" if failed else "row",
    )


def _degenerate_marks(report: Report, name: str, cases: int) -> Iterator[Markup]:
    """One mark for all the degenerate agents that pass equally many cases of the slice."""
    agents_by_passed = defaultdict(list)
    for agent, degenerate in report.degenerates.items():
        if name in degenerate.slices and not degenerate.upper_bound:
            agents_by_passed[degenerate.slices[name]].append(agent)
    for passed, agents in agents_by_passed.items():
        x = _x(passed / cases)
        label = f"{', '.join(agents)}: {out_of(passed, cases)}"
        yield tag("line", tag("title", label), x1=x, x2=x, y1="39", y2="47", class_="degenerate")


def _interval(arm: str, score: PassRate, cases: int, y: str) -> Markup:
    label = f"{arm}: {percent(score.passed / cases)} ({percent(score.low)} to {percent(score.high)})"
    line = tag("line", x1=_x(score.low), x2=_x(score.high), y1=y, y2=y)
    return tag("g", tag("title", label), line, tag("circle", cx=_x(score.passed / cases), cy=y, r="5"), class_=arm)


def _x(share: float) -> str:
    return f"{share:.2%}"


def heat_matrix(report: Report, most: int) -> Iterator[Markup]:
    """Degenerate agents by slice. The more of a slice one passes, the stronger the cell's colour."""
    shown, _ = ranked_slices(report, most)
    if not (report.degenerates and shown):
        return

    def cell(agent: Degenerate, name: str) -> Markup:
        if name not in agent.slices:
            return tag("td")
        passed, cases = agent.slices[name], shown[name].cases
        return tag("td", out_of(passed, cases), class_=f"heat-{ceil(_HEAT_LEVELS * passed / cases)}")

    header = tag(
        "tr",
        tag("th", "agent", class_="l"),
        *(tag("th", one_line(name, 30)) for name in (*shown, *score_names(report))),
        tag("th", "gate", class_="l"),
    )
    yield tag(
        "p", "These agents do not do the task. The cases that they pass say little about the candidate.", class_="quiet"
    )
    rows = (
        tag(
            "tr",
            tag("th", name, class_="l", scope="row"),
            *(cell(agent, each) for each in shown),
            *(tag("td", figure(mean)) for mean in agent.scores.values()),
            tag("td", gate_result(agent), class_="l"),
            class_="marked" if blocks_the_suite(agent) else "",
        )
        for name, agent in worth_showing(report).items()
    )
    yield scrolling_table(header, rows, "matrix")
