"""Pass rate, scores, cost and time over a suite's last runs."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from ...core.scores import figure
from ...core.spend import dollars
from ...core.text import one_line, percent
from ...core.values import Frozen
from ...runs.history import RunFigures, history_of
from ...runs.store import Run
from .. import history
from ..sections.usage import seconds
from .elements import elements, folded
from .links import Links
from .markup import Markup, tag

_LEAST_SECONDS = 0.001
"""Shorter times are only noise."""


class _Series(Frozen):
    """One figure of the candidate in each run, or None where a run lacks it."""

    title: str
    values: list[float | None]
    written: Callable[[float], str]
    top: float = 0
    """The least that the axis reaches."""


def trends(run: Run, links: Links) -> Iterator[Markup]:
    """A small plot of each figure that two runs have, up to this run, and the same as a table."""
    runs = history_of(run)
    plotted = [series for series in _series(runs) if sum(value is not None for value in series.values) > 1]
    if not plotted:
        return
    verdicts = dict.fromkeys(each.verdict for each in runs if each.verdict not in ("unfinished", "damaged"))
    keys = [tag("span", word, class_=f"key filled {word}") for word in verdicts]
    if any(_is_new_version(*pair) for pair in pairwise(runs)):
        keys.append(tag("span", "the suite changed", class_="key version"))
    caption = tag(
        "figcaption", *keys, tag("span", f"The candidate in the last {len(runs)} runs, ending with this one.")
    )
    yield tag("figure", caption, tag("div", *(_chart(series, runs) for series in plotted), class_="trends"))
    yield from folded("Every run, as a table", elements([history.table(runs[::-1])], links))


def _series(runs: Sequence[RunFigures]) -> Iterator[_Series]:
    yield _Series("Pass rate", [each.pass_rate() for each in runs], percent, top=1)
    for name in dict.fromkeys(name for each in reversed(runs) for name in each.scores):
        yield _Series(one_line(name, 40), [each.scores.get(name, {}).get("candidate") for each in runs], figure)
    yield _Series("Cost of the run", [each.cost for each in runs], dollars)
    yield _Series("Cost of a trial", [each.trial_cost for each in runs], dollars)
    if any((each.trial_seconds or 0) >= _LEAST_SECONDS for each in runs):
        yield _Series("Time of a trial", [each.trial_seconds for each in runs], seconds)


def _is_new_version(earlier: RunFigures, later: RunFigures) -> bool:
    return earlier.header.digest != later.header.digest


def _chart(series: _Series, runs: Sequence[RunFigures]) -> Markup:
    known = {position: value for position, value in enumerate(series.values) if value is not None}
    # An axis from zero keeps noise from looking like a trend.
    low, high = min(0, *known.values()), max(series.top, *known.values())

    def x(position: float) -> str:
        return f"{position / (len(runs) - 1):.2%}"

    def y(value: float) -> str:
        return f"{(high - value) / (high - low) if high > low else 1:.2%}"

    marks = [tag("line", x1="0", x2="100%", y1=edge, y2=edge, class_="grid") for edge in ("0", "100%")]
    for position, pair in enumerate(pairwise(runs)):
        if _is_new_version(*pair):
            between = x(position + 0.5)
            marks.append(tag("line", x1=between, x2=between, y1="0", y2="100%", class_="version"))
    for (start, before), (end, after) in pairwise(known.items()):
        marks.append(tag("line", x1=x(start), y1=y(before), x2=x(end), y2=y(after), class_="trend"))
    for position, value in known.items():
        run = runs[position]
        label = tag("title", f"{series.written(value)}, {run.verdict}, run {run.header.id}")
        marks.append(tag("circle", label, cx=x(position), cy=y(value), r="4", class_=run.verdict))
    latest = series.values[-1]
    spoken = f"{series.title}: {', '.join(map(series.written, known.values()))}"
    return tag(
        "div",
        tag("p", tag("span", series.title), " ", tag("b", "unknown" if latest is None else series.written(latest))),
        tag("div", tag("span", series.written(high)), tag("span", series.written(low) if low else "0"), class_="scale"),
        tag("svg", *marks, role="img", aria_label=spoken),
        class_="chart",
    )
