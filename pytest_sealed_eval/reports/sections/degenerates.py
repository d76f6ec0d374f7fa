"""How the degenerate agents fare against the gate."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ...calibration.types import Degenerate
from ...core.errors import Finding
from ...core.scores import figure
from ...core.text import one_line, some
from ...runs.report import Report
from ..blocks import Block, Note, Table, more, out_of, positions
from .slices import ranked_slices

WEAK_SLICE = "weak-slice"
"""The kind of finding that is told here, and not with the other findings."""


def worth_showing(report: Report) -> dict[str, Degenerate]:
    """The degenerate agents by name. With no `hold` case, the upper bound is right by definition, and is left out."""
    return {name: each for name, each in report.degenerates.items() if "hold" in each.slices or not each.upper_bound}


def score_names(report: Report) -> list[str]:
    """The scores, of which each degenerate agent has a mean."""
    return next((list(agent.scores) for agent in report.degenerates.values()), [])


def blocks_the_suite(agent: Degenerate) -> bool:
    """Whether the agent passes the gate, with no exemption that allows it to."""
    return agent.passes_gate and not _exemption(agent)


def gate_result(agent: Degenerate) -> str:
    """Whether the gate stops the agent, as a table's cell."""
    result = "passes" if agent.passes_gate else "stopped"
    if agent.upper_bound:
        return f"{result} (upper bound)"
    return f"{result} (accepted)" if agent.accepted and agent.passes_gate else result


def remarks(report: Report, most: int) -> Iterator[Block]:
    """Which degenerate agents would also pass, and the fewest cases that stand in the way of the others."""
    if not report.degenerates:
        return
    agents = worth_showing(report)
    yield from _passing({name: agent for name, agent in agents.items() if agent.passes_gate})
    weak = [finding for finding in report.findings if finding.kind == WEAK_SLICE]
    yield from (Note(finding.message, "warning", finding.advice) for finding in weak[:most])
    yield from more(weak, most, "weak slice")
    yield from _stopping_cases(agents, weak[:most], most)


def table(report: Report, most: int) -> Iterator[Block]:
    """The cases that each degenerate agent passes, in about `most` slices."""
    shown, names = ranked_slices(report, most)
    if not (report.degenerates and shown):
        return
    agents = worth_showing(report)
    rows = []
    for name, agent in agents.items():
        passed = [out_of(agent.slices[each], shown[each].cases) if each in agent.slices else "" for each in shown]
        rows.append((one_line(name, 30), *passed, *map(figure, agent.scores.values()), gate_result(agent)))
    header = ("degenerate", *(one_line(name, 24) for name in (*shown, *score_names(report))), "gate")
    yield Table(
        header, tuple(rows), "l" + "r" * (len(header) - 2) + "l", positions(map(blocks_the_suite, agents.values()))
    )
    yield from more(names, len(shown), "slice")


def _exemption(agent: Degenerate) -> str:
    """Why this agent may pass the gate, or nothing."""
    if agent.accepted is not None:
        return f"accepted: {one_line(agent.accepted)}"
    if agent.upper_bound:
        return "an upper bound"
    return "from a hook" if agent.advisory else ""


def _passing(passing: dict[str, Degenerate]) -> Iterator[Note]:
    if blocking := [name for name, agent in passing.items() if blocks_the_suite(agent)]:
        yield Note(f"Degenerate agents that would pass this gate: {some(blocking, 10)}.", "bad")
        return
    exempt = [f"{one_line(name)} ({_exemption(agent)})" for name, agent in passing.items() if not agent.upper_bound]
    exceptions = f", except {', '.join(exempt)}" if exempt else ""
    yield Note(f"No degenerate agent passes this gate{exceptions}.")
    for name, agent in passing.items():
        if agent.upper_bound:
            yield Note(f"An agent that never holds back could pass: {name} does, given the right answers.", "quiet")


def _stopping_cases(agents: dict[str, Degenerate], told: Sequence[Finding], most: int) -> Iterator[Note]:
    """The smallest sets of cases that alone stop an agent, but for those that a finding has named."""
    named = {frozenset(finding.cases) for finding in told}
    stopped: dict[tuple[tuple[str, ...], str], list[str]] = defaultdict(list)
    for name, agent in agents.items():
        for where, cases in agent.stopped_by.items():
            if cases and not agent.passes_gate and frozenset(cases) not in named:
                stopped[cases, where].append(name)
    fewest_first = sorted(stopped, key=lambda key: len(key[0]))
    for cases, where in fewest_first[:most]:
        verb = "stops" if len(cases) == 1 else "stop"
        yield Note(f"Only {some(cases, 3)} {verb} {some(stopped[cases, where], 2)} in {where}.")
