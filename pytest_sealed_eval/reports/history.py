"""Past runs as a table."""

from collections.abc import Sequence

from ..core.scores import figure
from ..core.spend import dollars
from ..core.text import one_line, percent
from ..runs.history import RunFigures
from .blocks import Table, out_of, table_of
from .sections.usage import seconds

_MARKED = ("refused", "invalid", "damaged")
_TEXT_COLUMNS = ("run", "suite", "verdict", "scores", "agent")
_MOST_SCORES = 3


def table(runs: Sequence[RunFigures]) -> Table:
    """A row for each of one or more runs, without the columns that would be empty."""
    return table_of([_cells(run) for run in runs], _TEXT_COLUMNS, (run.verdict in _MARKED for run in runs))


def _cells(run: RunFigures) -> dict[str, str]:
    header, rate = run.header, run.pass_rate()
    passed = {arm: out_of(total, run.cases) for arm, total in run.passed.items()}
    means = [f"{one_line(name, 12)} {figure(each['candidate'])}" for name, each in run.scores.items() if each]
    return {
        "run": header.id,
        "suite": f"{one_line(header.suite, 30)} {header.version or 'draft'}",
        "verdict": run.verdict,
        "pass rate": "" if rate is None else percent(rate),
        "candidate": passed.get("candidate", ""),
        "baseline": passed.get("baseline", ""),
        "scores": ", ".join(means[:_MOST_SCORES]),
        "cost": _cost(run.cost),
        "cost/trial": _cost(run.trial_cost),
        "time/trial": "" if run.trial_seconds is None else seconds(run.trial_seconds),
        "agent": one_line(header.agents["candidate"].spec, 60) if "candidate" in header.agents else "",
    }


def _cost(amount: float | None) -> str:
    return "" if amount is None else dollars(amount)
