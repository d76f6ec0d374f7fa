"""The degenerate agents, as a ranking and by slice."""

from collections.abc import Iterator
from math import ceil

from ...calibration.types import Degenerate
from ...calibration.wording import what_it_does
from ...core.scores import figure
from ...core.text import one_line
from ...runs.report import Report
from ..blocks import out_of
from ..sections.degenerates import gate_result, score_names, worth_showing
from .elements import folded
from .markup import Markup, scrolling_table, tag

_HEAT_LEVELS = 4
_MOST_SLICES = 100


def degenerate_tables(report: Report) -> Iterator[Markup]:
    """A ranking that fits any screen, and behind it the cases that each agent passes in each slice."""
    agents = worth_showing(report)
    slices = report.summary.slices if report.summary else {}
    if not (agents and slices):
        return
    yield tag(
        "p",
        "These agents do not do the task. The more of a slice they pass, the less it says about the candidate.",
        class_="quiet",
    )
    cases = slices["all"].cases
    titles = (tag("th", one_line(title, 30)) for title in ("passes", *score_names(report)))
    header = tag(
        "tr", tag("th", "agent, the most successful first", class_="l"), *titles, tag("th", "gate", class_="l")
    )
    yield scrolling_table(header, (_ranking_row(name, agent, cases) for name, agent in agents.items()), "ranking")

    def best_share(name: str) -> float:
        passed = (agent.slices.get(name, 0) for agent in agents.values() if not agent.upper_bound)
        return max(passed, default=0) / slices[name].cases

    # Slices are the rows, since there can be any number of them. The easiest to pass come first.
    audited = [name for name in slices if any(name in agent.slices for agent in agents.values())]
    audited.sort(key=best_share, reverse=True)
    titles = (tag("th", tag("span", one_line(name, 30)), title=what_it_does(name)) for name in agents)
    rows = (
        tag(
            "tr",
            tag("th", one_line(name, 40), class_="l", scope="row"),
            *(_cell(agent.slices.get(name), slices[name].cases) for agent in agents.values()),
        )
        for name in audited[:_MOST_SLICES]
    )
    table = scrolling_table(tag("tr", tag("th", "slice", class_="l"), *titles), rows, "matrix")
    which = f"{_MOST_SLICES} of" if len(audited) > _MOST_SLICES else "all"
    yield from folded(f"By slice ({which} {len(audited):,})", [table])


def _ranking_row(name: str, agent: Degenerate, cases: int) -> Markup:
    return tag(
        "tr",
        tag("th", tag("b", name), " ", tag("small", what_it_does(name)), class_="l", scope="row"),
        _cell(agent.slices.get("all"), cases),
        *(tag("td", figure(mean)) for mean in agent.scores.values()),
        tag("td", gate_result(agent), class_="l"),
        class_="marked" if agent.blocks else "",
    )


def _cell(passed: int | None, cases: int) -> Markup:
    """The more of a slice an agent passes, the stronger the colour."""
    if passed is None:
        return tag("td")
    return tag("td", out_of(passed, cases), class_=f"heat-{ceil(_HEAT_LEVELS * passed / cases)}")
