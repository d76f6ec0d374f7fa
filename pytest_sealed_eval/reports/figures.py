"""The figures of candidate and baseline, in the words that every format uses."""

from collections.abc import Callable, Iterator
from decimal import Decimal

from ..core.record import Arm
from ..core.text import count, one_line, percent, some
from ..runs.report import Report, Slice, Summary, UsageTotals
from .blocks import Block, Note, Table, out_of
from .verdict import more

COMPARED: tuple[Arm, ...] = ("baseline", "candidate")
"""The arms, in the order of before and after."""


def is_partial(report: Report) -> bool:
    """Whether the run stopped with cases of the gate untried, so that its totals say little."""
    results = report.summary.cases if report.summary and report.verdict not in ("released", "refused") else {}
    waived = report.decision.waived if report.decision else {}
    return any(not result.candidate and case not in waived for case, result in results.items())


def failed_slices(report: Report) -> set[str]:
    checks = report.decision.criteria if report.decision else ()
    return {check.subject for check in checks if check.status == "failed" and check.kind != "case"}


def ranked_slices(report: Report, most: int) -> tuple[dict[str, Slice], list[str]]:
    """The slices to show, with those that failed first and `all` last, and the names of all that say something."""
    slices = report.summary.slices if report.summary else {}
    if not slices:
        return {}, []
    failed = failed_slices(report)

    def rank(name: str) -> tuple[float, ...]:
        figures = slices[name]
        interest: tuple[bool, float]
        if flips := figures.flips:
            interest = (not flips.lost, flips.won - flips.lost if flips.lost else -flips.won)
        elif "candidate" in figures.scores:
            interest = (False, figures.scores["candidate"].passed - figures.cases)
        else:
            interest = (False, -_best_degenerate(report, name)[1] / figures.cases)
        return name not in failed, not figures.gated, *interest

    # An ungated slice that holds every case only repeats `all`.
    names = [
        name for name in slices if name != "all" and (slices[name].gated or slices[name].cases < slices["all"].cases)
    ]
    names.sort(key=rank)
    # A line that says "1 more slice" might as well be that slice.
    kept = names if len(names) == most else names[: most - 1]
    return {name: slices[name] for name in (*kept, "all")}, [*names, "all"]


def slices(report: Report, most: int) -> Iterator[Block]:
    shown, names = ranked_slices(report, most)
    if not shown or not shown["all"].scores:
        return
    arms = [arm for arm in COMPARED if arm in shown["all"].scores]
    floors = {c.subject: c.floor for c in (report.decision.criteria if report.decision else ()) if c.floor is not None}
    columns: dict[str, list[str]] = {"slice": [one_line(name, 40) for name in shown]}
    for arm in arms:
        columns[arm] = [out_of(figures.scores[arm].passed, figures.cases) for figures in shown.values()]
    if flips := [figures.flips for figures in shown.values() if figures.flips]:
        columns |= {"won": [f"{each.won:,}" for each in flips], "lost": [f"{each.lost:,}" for each in flips]}
    else:
        scores = [figures.scores[arms[0]] for figures in shown.values()]
        columns["95% interval"] = [f"{percent(score.low)} to {percent(score.high)}" for score in scores]
    if floors:
        columns["floor"] = [f"{floors[name] * 100:g}%" if name in floors else "" for name in shown]
    align = "l" + "r" * (len(columns) - 1)
    if any(_best_degenerate(report, name)[1] for name in shown):
        best = ((*_best_degenerate(report, name), figures.cases) for name, figures in shown.items())
        columns["best degenerate"] = [f"{agent} {out_of(n, cases)}" if n else "" for agent, n, cases in best]
        align += "l"
    failed = failed_slices(report)
    marked = tuple(position for position, name in enumerate(shown) if name in failed)
    yield Table(tuple(columns), tuple(zip(*columns.values(), strict=True)), align, marked)
    yield from more(names, len(shown), "slice")


def _best_degenerate(report: Report, name: str) -> tuple[str, int]:
    fair = ((agent, each.slices.get(name, 0)) for agent, each in report.degenerates.items() if not each.upper_bound)
    return max(fair, key=lambda pair: pair[1], default=("", 0))


def _weighted(report: Report) -> Iterator[Block]:
    """The gate's own rates, where they decided a check and the plain counts would suggest others."""
    slices = report.summary.slices if report.summary else {}
    rates = {}
    for check in report.decision.criteria if report.decision else ():
        figures = slices.get(check.subject)
        if figures and check.candidate is not None and check.kind != "case":
            plain = figures.scores["candidate"].passed / figures.cases
            if (check.status == "failed" or plain < (check.floor or 0)) and percent(plain) != percent(check.candidate):
                rates[check.subject] = f"{percent(check.candidate)} in {one_line(check.subject, 40)}"
    if rates:
        yield Note(f"Counts are unweighted. The gate, weighing by risk, saw {some(list(rates.values()), 3)}.", "quiet")


def gate_checks(report: Report, most: int) -> Iterator[Block]:
    """The gate's checks, failed ones first."""
    order = ("failed", "open", "cleared")
    checks = sorted(report.decision.criteria if report.decision else (), key=lambda check: order.index(check.status))
    if not checks:
        return
    rows = [
        {
            "gate check": f"{check.kind} {one_line(check.subject, 40)}",
            "status": check.status,
            "cases": f"{check.cases:,}",
            "floor": "" if check.floor is None else f"{check.floor * 100:g}%",
            "baseline": "" if check.baseline is None else percent(check.baseline),
            "candidate": "" if check.candidate is None else percent(check.candidate),
            "margin": f"{check.margin * 100:g} points" if check.margin else "",
            "rounds": str(check.rounds),
        }
        for check in checks[:most]
    ]
    header = tuple(column for column in rows[0] if any(row[column] for row in rows))
    body = tuple(tuple(row[column] for column in header) for row in rows)
    marked = tuple(position for position, row in enumerate(rows) if row["status"] == "failed")
    yield Table(header, body, "ll" + "r" * (len(header) - 2), marked)
    yield from more(checks, most, "check")
    yield Note("The gate's rates are weighted by risk.", "quiet")


def comparison(report: Report) -> Iterator[Block]:
    """How much the difference between the arms rests on."""
    everything = report.summary.slices.get("all") if report.summary else None
    if everything is None:
        return
    for arm, score in everything.scores.items():
        if score.untried:
            yield Note(f"The {arm} has no trial of {count(score.untried, 'case')}, counted above as not passed.")
    yield from _weighted(report)
    yield from _tolerated(report)
    if (flips := everything.flips) and (differed := flips.won + flips.lost):
        p = "p < 0.001" if flips.p < 0.001 else f"p = {flips.p:.2g}"
        paired = count(differed + flips.unchanged, "case")
        yield Note(f"Won and lost are from round 1, in which {differed:,} of {paired} differed ({p}).")


def _tolerated(report: Report) -> Iterator[Block]:
    """What a release leaves unsaid."""
    if report.verdict != "released" or not report.summary:
        return
    if "baseline" not in report.arms:
        yield Note("No baseline: only floors were checked, so a case that used to pass may have been lost.")
    failing = {case: result for case, result in report.summary.cases.items() if result.reason}
    if grave := [case for case, result in failing.items() if result.risk == "high" and not any(result.candidate)]:
        yield Note(f"Released although {count(len(grave), 'high-risk case')} failed every trial: {some(grave)}.", "bad")
    if others := [case for case, result in failing.items() if result.risk != "high" or any(result.candidate)]:
        yield Note(f"The gate tolerates failures in {count(len(others), 'case')}: {some(others, 3)}.")


def consistency(report: Report) -> Iterator[Block]:
    for arm, figures in (report.summary.consistency if report.summary else {}).items():
        last = figures[-1]
        rates = f"pass^{last.k} {percent(last.pass_all)}, pass@{last.k} {percent(last.pass_any)}"
        yield Note(f"The {arm} passes a trial {percent(figures[0].pass_all)} of the time; {rates}.", "quiet")


def spending(report: Report) -> Iterator[Block]:
    """One line for each arm: which agent it was, and what it consumed."""
    for arm, totals in report.arms.items():
        parts = [count(totals.calls, "trial")] if totals.calls or not totals.reused else []
        parts += [count(totals.reused, "stored trial")] if totals.reused else []
        parts += [f"{count(totals.outages, 'outage')} retried"] if totals.outages else []
        if effort := report.summary and report.summary.usage.get(arm):
            parts += [f"median {seconds(effort.median_seconds)}"] if effort.median_seconds >= 0.001 else []
            if (effort.input_tokens, effort.output_tokens, effort.tokens, effort.cost) != (None,) * 4:
                parts += [f"tokens {_tokens(effort)}", f"cost {_cost(effort)}"]
        yield Note(f"{arm.capitalize()} {one_line(totals.spec, 200)}: {', '.join(parts)}.", "quiet")


def seconds(value: float) -> str:
    if value < 0.001:
        return "under 1 ms"
    return f"{value * 1000:.0f} ms" if value < 1 else f"{value:,.1f} s"


def _tokens(effort: UsageTotals) -> str:
    known = {"in": effort.input_tokens, "out": effort.output_tokens, "in or out": effort.tokens}
    return " + ".join(f"{number:,} {way}" for way, number in known.items() if number is not None) or "unknown"


def _cost(effort: UsageTotals) -> str:
    if effort.cost is None:
        return "unknown"
    return ("" if effort.priced == effort.trials else "at least ") + money(effort.cost)


def money(amount: float) -> str:
    """Two decimals, or two significant digits of a small amount."""
    return f"{amount:,.2f}" if amount >= 0.1 else f"{Decimal(f'{amount:.2g}'):f}"


def effort(report: Report) -> Iterator[Block]:
    efforts = {arm: report.summary.usage[arm] for arm in COMPARED if report.summary and arm in report.summary.usage}
    rows: dict[str, Callable[[UsageTotals], str]] = {
        "trials": lambda each: f"{each.trials:,}",
        "median time": lambda each: seconds(each.median_seconds),
        "95th percentile": lambda each: seconds(each.p95_seconds),
        "tokens": _tokens,
        "cost": _cost,
    }
    if any(each.steps for each in efforts.values()):
        rows |= {
            "steps a trial": lambda each: f"{each.steps:.2f}",
            "repeated calls a trial": lambda each: f"{each.repeated_calls:.2f}",
            "repeated reads a trial": lambda each: f"{each.repeated_reads:.2f}",
        }
    if efforts:
        body = tuple((label, *map(cell, efforts.values())) for label, cell in rows.items())
        yield Table(("effort", *efforts), body, "l" + "r" * len(efforts))


def breakdown(report: Report, most: int) -> Iterator[Block]:
    """Each check's pass rate, and what kind of failure the candidate's are."""
    readings = report.summary or Summary({})
    ours, theirs = readings.breakdown.get("candidate"), readings.breakdown.get("baseline")
    if ours is None or not (ours.unfinished or any(check.rate < 1 for check in ours.checks)):
        return
    if len(ours.checks) > 1:
        before = {check.name: (percent(check.rate),) for check in (theirs.checks if theirs else ())}
        rows = tuple(
            (
                one_line(check.name, 40),
                "advisory" if check.advisory else check.axis,
                *before.get(check.name, ()),
                percent(check.rate),
                "" if check.advisory else f"{check.first:,}",
            )
            for check in sorted(ours.checks, key=lambda check: (-check.first, check.rate))[:most]
        )
        arms = COMPARED if before else COMPARED[1:]
        yield Table(("check", "kind", *arms, "first to fail"), rows, "ll" + "r" * (len(arms) + 1))
        yield from more(ours.checks, most, "check")
    if sum(check.rate < 1 and not check.advisory for check in ours.checks) > 1:
        gap = ours.observed - ours.product
        sign = ": failures come together" if gap > 0.05 else ": checks fail in different trials" if gap < -0.05 else ""
        yield Note(f"The checks' rates multiply to {percent(ours.product)}, and {percent(ours.observed)} passed{sign}.")
    kinds = {"on evidence": ours.evidence, "on judgment": ours.judgment, "unfinished": ours.unfinished}
    if ours.split:
        yield Note(f"The judgment checks passed {ours.split}.")
    if ours.evidence or (ours.unfinished and ours.judgment):
        yield Note("Failed trials: " + ", ".join(f"{n:,} {kind}" for kind, n in kinds.items() if n) + ".")
