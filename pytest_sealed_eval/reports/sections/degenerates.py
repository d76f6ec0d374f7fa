"""How the degenerate agents fare against the gate."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ...calibration.types import WEAK_SLICE, Degenerate
from ...calibration.wording import an_agent, cases_in, what_it_does
from ...core.errors import Finding
from ...core.scores import figure
from ...core.text import count, one_line, some
from ...runs.report import Report
from ..blocks import Block, Note, Table, more, out_of, positions

_FEW_CASES = "The gate depends on these few cases. Add more like them before you remove or waive one."
_HOLD_FLOOR = (
    "It copies what is right in a similar case. To refuse it, add cases with the input or the ids of another, but in "
    "which doing nothing is right, and require them: `gate: {floors: {hold: 1}}` in sealed.yaml."
)


def worth_showing(report: Report) -> dict[str, Degenerate]:
    """The degenerate agents by name, the most successful first.

    With no `hold` case, the upper bound is right by definition, and is left out.
    """
    return {name: each for name, each in report.degenerates.items() if "hold" in each.slices or not each.upper_bound}


def score_names(report: Report) -> list[str]:
    """The scores, of which each degenerate agent has a mean."""
    return next((list(agent.scores) for agent in report.degenerates.values()), [])


def gate_result(agent: Degenerate) -> str:
    """Whether the gate stops the agent, as a table's cell."""
    result = "passes" if agent.passes_gate else "stopped"
    if agent.upper_bound:
        return f"{result} (never blocks)"
    return f"{result} (accepted)" if agent.accepted and agent.passes_gate else result


def remarks(report: Report, most: int) -> Iterator[Block]:
    """Which degenerate agents would also pass, and the fewest cases that stand in the way of the others."""
    if not report.degenerates:
        return
    agents = worth_showing(report)
    yield from _passing({name: agent for name, agent in agents.items() if agent.passes_gate})
    weak = [finding for finding in report.findings if finding.kind == WEAK_SLICE]
    yield from (Note(finding.message, "warning", finding.advice) for finding in weak[:most])
    yield from more(weak, most, "such group")
    yield from _stopping_cases(agents, weak[:most], most)


def ranking(report: Report, *, with_gate: bool = True) -> Iterator[Block]:
    """Every degenerate agent, the most successful first, with what it does and how many cases it passes."""
    agents = worth_showing(report)
    if not (agents and report.summary):
        return
    cases = report.summary.slices["all"].cases
    rows = [
        (
            one_line(name, 30),
            what_it_does(name),
            out_of(agent.slices["all"], cases),
            *map(figure, agent.scores.values()),
            *[gate_result(agent)] * with_gate,
        )
        for name, agent in agents.items()
    ]
    scores = [one_line(name, 24) for name in score_names(report)]
    header = ("degenerate agent", "what it does instead of the task", "passes", *scores, *["gate"] * with_gate)
    align = "llr" + "r" * len(scores) + "l" * with_gate
    yield Table(header, tuple(rows), align, positions(agent.blocks for agent in agents.values()))
    for name, agent in agents.items():
        if agent.example and agent.slices["all"] > 1:
            yield Note(f'The answer of {name} is "{one_line(agent.example)}".', "quiet")


def _exemption(agent: Degenerate) -> str:
    """Why an agent that is no upper bound may pass the gate."""
    return "from a hook" if agent.accepted is None else f"accepted: {one_line(agent.accepted)}"


def _passing(passing: dict[str, Degenerate]) -> Iterator[Note]:
    if blocking := [name for name, agent in passing.items() if agent.blocks]:
        yield Note(f"Degenerate agents that would pass this gate: {some(blocking, 10)}.", "bad")
        return
    exempt = [f"{one_line(name)} ({_exemption(agent)})" for name, agent in passing.items() if not agent.upper_bound]
    exceptions = f", except {', '.join(exempt)}" if exempt else ""
    yield Note(f"No degenerate agent passes this gate{exceptions}.")
    for name, agent in passing.items():
        if agent.upper_bound:
            yield Note(f"But it may release {an_agent(name)}.", "quiet", _HOLD_FLOOR)


def _stopping_cases(agents: dict[str, Degenerate], told: Sequence[Finding], most: int) -> Iterator[Note]:
    """The smallest sets of cases that alone stop an agent, but for those that a finding has named."""
    named = {frozenset(finding.cases) for finding in told}
    stopped: dict[tuple[tuple[str, ...], str], list[str]] = defaultdict(list)
    for name, agent in agents.items():
        for where, cases in agent.stopped_by.items():
            if cases and not agent.passes_gate and frozenset(cases) not in named:
                stopped[cases, where].append(name)
    fewest_first = sorted(stopped, key=lambda key: len(key[0]))
    shown = fewest_first[:most]
    for cases, where in shown:
        first, *others = stopped[cases, where]
        verb = "catches" if len(cases) == 1 else "catch"
        also = f", and {count(len(others), 'more degenerate agent')}" if others else ""
        yield Note(
            f"Of the {cases_in(where)}, only {some(cases, 3)} {verb} {an_agent(first)}{also}.",
            advice=_FEW_CASES if (cases, where) == shown[-1] else "",
        )
