"""The trials that each arm ran: how many, how consistent, and what they consumed."""

from collections.abc import Callable, Iterator

from ...core.record import Arm
from ...core.spend import Spend, dollars
from ...core.text import count, one_line, percent
from ...runs.report import Report, UsageTotals
from ..blocks import Block, Note, Table
from .slices import COMPARED

_MILLISECOND = 0.001


def in_full(report: Report) -> Iterator[Block]:
    """The details behind `spending`, which each format shows by itself."""
    yield from consistency(report)
    yield from table(report)


def consistency(report: Report) -> Iterator[Block]:
    """For each arm with repeated trials, the chance that one, all and any of a case's trials pass."""
    by_arm = report.summary.consistency if report.summary else {}
    for arm, figures in by_arm.items():
        single, most = figures[0], figures[-1]
        rates = (
            f"all of {most.k} trials {percent(most.pass_all)} (pass^{most.k}), "
            f"and at least one {percent(most.pass_any)} (pass@{most.k})"
        )
        yield Note(f"The {arm} passes a trial {percent(single.pass_all)} of the time, {rates}.", "quiet")


def spending(report: Report) -> Iterator[Block]:
    """One line for each arm: which agent it was, and what its trials consumed. Then one for all that was spent."""
    for arm, totals in report.arms.items():
        parts = []
        if totals.calls or not totals.reused:
            parts.append(count(totals.calls, "trial"))
        if totals.reused:
            parts.append(count(totals.reused, "stored trial"))
        if totals.outages:
            parts.append(f"{count(totals.outages, 'outage')} retried")
        if usage := _usage(report).get(arm):
            parts += _consumed(usage)
        yield Note(f"{arm.capitalize()} {one_line(totals.spec, 200)}: {', '.join(parts)}.", "quiet")
    if report.model_calls.paid or report.model_calls.shared:
        yield Note(_model_calls(report.model_calls), "quiet")


def table(report: Report) -> Iterator[Block]:
    """Time, tokens, cost and any steps, with a column for each arm that ran."""
    usage = _usage(report)
    columns = {arm: usage[arm] for arm in COMPARED if arm in usage}
    if not columns:
        return
    rows: dict[str, Callable[[UsageTotals], str]] = {
        "trials": lambda each: f"{each.trials:,}",
        "median time": lambda each: seconds(each.median_seconds),
        "95th percentile": lambda each: seconds(each.p95_seconds),
        "tokens": _tokens,
        "cost": _cost,
    }
    if any(each.steps for each in columns.values()):
        rows |= {
            "steps a trial": lambda each: f"{each.steps:.2f}",
            "repeated calls a trial": lambda each: f"{each.repeated_calls:.2f}",
            "repeated reads a trial": lambda each: f"{each.repeated_reads:.2f}",
        }
    body = tuple((label, *map(cell, columns.values())) for label, cell in rows.items())
    yield Table(("usage", *columns), body, "l" + "r" * len(columns))


def seconds(value: float) -> str:
    """A duration with its unit: milliseconds below one second."""
    if value < _MILLISECOND:
        return "under 1 ms"
    return f"{value * 1000:.0f} ms" if value < 1 else f"{value:,.1f} s"


def _model_calls(spent: Spend) -> str:
    shared = f", {spent.shared:,} shared" if spent.shared else ""
    if spent.known_cost is None:
        cost = "cost unknown"
    elif spent.unpriced:
        cost = f"at least {dollars(spent.cost)} ({spent.unpriced:,} with no price)"
    else:
        cost = dollars(spent.cost)
    return f"Model calls: {spent.paid:,} paid{shared}, {cost}."


def _usage(report: Report) -> dict[Arm, UsageTotals]:
    return report.summary.usage if report.summary else {}


def _consumed(usage: UsageTotals) -> Iterator[str]:
    if usage.median_seconds >= _MILLISECOND:
        yield f"median {seconds(usage.median_seconds)}"
    reported = (usage.input_tokens, usage.output_tokens, usage.tokens, usage.cost)
    if any(figure is not None for figure in reported):
        yield f"tokens {_tokens(usage)}"
        yield f"cost {_cost(usage)}"


def _tokens(usage: UsageTotals) -> str:
    numbers = {"in": usage.input_tokens, "out": usage.output_tokens, "in or out": usage.tokens}
    known = [f"{number:,} {direction}" for direction, number in numbers.items() if number is not None]
    return " + ".join(known) or "unknown"


def _cost(usage: UsageTotals) -> str:
    if usage.cost is None:
        return "unknown"
    return dollars(usage.cost) if usage.priced == usage.trials else f"at least {dollars(usage.cost)}"
