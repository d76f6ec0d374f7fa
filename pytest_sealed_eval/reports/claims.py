"""Where a suite's claims stand, as terminal text."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import get_args

from ..core.text import count, one_line
from ..evidence.claims.plan import Plan
from ..evidence.claims.review import Review
from ..evidence.claims.status import VERDICTS, ClaimReview, ClaimStatus, PremiseStatus
from ..runs.report import Report
from . import terminal, verdict
from .blocks import Note, Panel


def render(report: Report, review: Review, if_changed: Sequence[str]) -> str:
    page = terminal.Page(*terminal.screen())
    page.add([Note(f"{verdict.identity(report)}, agent {review.agent}", "strong")])
    if if_changed:
        page.add([Note(f"A forecast, as if this had changed: {', '.join(if_changed)}", "warning")])
    _describe(page, review.claims)
    if review.plan:
        page.add([Note(_price(review.plan))])
        page.line(f"{page.paint('then:' if if_changed else 'next:', 'strong')} {one_line(review.command, 100_000)}")
    return str(page)


def _describe(page: terminal.Page, standings: dict[str, ClaimReview]) -> None:
    for name, standing in standings.items():
        claim, word = standing.claim, page.paint(standing.status.upper(), VERDICTS[standing.status])
        page.gap()
        page.line(f"{word}  {one_line(name)}" + (f" (until {claim.until})" if claim.until else ""))
        page.add([Note(f"  {claim.says}")])
        if claim.any_of:
            page.add([Note("  It needs " + "; or ".join(", ".join(names) for names in claim.any_of) + ".", "quiet")])
        page.gap()
        for key, premise in claim.premises.items():
            found = standing.premises[key]
            says = [("says", premise.says)] if premise.says else []
            rows = (*says, (found.status, found.reason))
            aside = (premise.slice or "no slice") + (f", floor {premise.floor:g}" if premise.floor < 1 else "")
            page.add([Panel(key, aside, rows, (len(rows) - 1,) if found.status == "withdrawn" else ())])
    claims = _tally((each.status for each in standings.values()), get_args(ClaimStatus))
    premises = _tally(
        (p.status for each in standings.values() for p in each.premises.values()), get_args(PremiseStatus)
    )
    page.add([Note(f"Claims: {claims}."), Note(f"Premises: {premises}.")])


def _tally(statuses: Iterable[str], order: Iterable[str]) -> str:
    counts = Counter(statuses)
    return ", ".join(f"{counts[status]:,} {status}" for status in order)


def _price(plan: Plan) -> str:
    text = f"The cheapest run that can close what is open: {count(len(plan.cases), 'case')}"
    if not plan.calls:
        return f"{text}, graded anew with no agent call."
    parts = [text, count(plan.calls, "agent call")]
    parts += [f"about {plan.seconds:,.1f} s of agent time"] if plan.seconds and plan.seconds >= 0.05 else []
    parts += [f"a cost of about {plan.cost:,.4g}"] if plan.cost is not None else ["no cost on record"]
    return ", ".join(parts) + "."
