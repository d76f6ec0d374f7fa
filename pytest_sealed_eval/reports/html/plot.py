"""The pass rates of the slices, as a picture."""

from collections import defaultdict
from collections.abc import Iterator

from ...core.text import count, one_line, percent
from ...runs.report import PassRate, Report, Slice
from ..blocks import out_of
from ..sections.slices import COMPARED, failed_slices, has_pass_rates, passed_of_tried, ranked_slices, slice_criteria
from .links import Links
from .markup import Markup, tag

_TICKS = (0, 25, 50, 75, 100)


def plot(report: Report, most: int, links: Links) -> Iterator[Markup]:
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
        *(_row(report, name, figures, name in failed, links) for name, figures in shown.items()),
        tag("div", tag("div", *ticks, class_="axis"), class_="row", aria_hidden="true"),
        class_="plot",
    )


def _row(report: Report, name: str, figures: Slice, failed: bool, links: Links) -> Markup:
    arms = [arm for arm in COMPARED if arm in figures.scores]
    marks = [tag("line", x1=f"{x}%", x2=f"{x}%", y1="0", y2="100%", class_="grid") for x in _TICKS]
    marks += _degenerate_marks(report, name, figures.cases)
    heights = ("13", "28") if len(arms) == 2 else ("22",)
    for arm, y in zip(arms, heights, strict=True):
        if tried := figures.tried(arm):
            marks.append(_rate(arm, figures.scores[arm], tried, y))
    counts = {arm: passed_of_tried(figures, arm) for arm in arms}
    cases = count(figures.cases, "case")
    details = [cases if figures.tried() == figures.cases else f"{figures.tried():,} of {cases} ran"]
    if failed:
        details.append("fell short")
    elif any(criterion.subject == name for criterion in slice_criteria(report)):
        details.append("gated")
    return tag(
        "div",
        tag("div", tag("b", links.name(one_line(name, 60))), tag("small", " · ".join(details)), class_="name"),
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


def _rate(arm: str, score: PassRate, tried: int, y: str) -> Markup:
    """The cases that a partial run picked are no sample of their slice, so they get no interval."""
    label, interval = f"{arm}: {percent(score.passed / tried)}", ""
    if not score.untried:
        label += f" ({percent(score.low)} to {percent(score.high)})"
        interval = tag("line", x1=_x(score.low), x2=_x(score.high), y1=y, y2=y)
    return tag("g", tag("title", label), interval, tag("circle", cx=_x(score.passed / tried), cy=y, r="5"), class_=arm)


def _x(share: float) -> str:
    return f"{share:.2%}"
