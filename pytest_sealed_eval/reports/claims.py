"""The status of a suite's claims, as terminal text."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import get_args

from ..core.spend import dollars
from ..core.text import count, one_line
from ..evidence.claims.plan import Plan
from ..evidence.claims.review import Review
from ..evidence.claims.status import VERDICTS, ClaimReview, ClaimStatus, PremiseReview, PremiseStatus
from ..runs.report import Report
from ..suite.policies import Premise
from .blocks import Note, Panel
from .sections import verdict
from .text_page import TextPage, screen


def render(report: Report, review: Review, if_changed: Sequence[str]) -> str:
    """Each claim with its premises, and the cheapest run that could close open ones, for standard output."""
    page = TextPage(*screen(), paths=[review.agent, *if_changed])
    page.add([Note(f"{verdict.identity(report)}, agent {review.agent}", "strong")])
    if if_changed:
        page.add([Note(f"A forecast, as if this had changed: {', '.join(if_changed)}", "warning")])
    for name, reviewed in review.claims.items():
        _add_claim(page, name, reviewed)
    page.add(_totals(list(review.claims.values())))
    if review.plan:
        page.add([Note(_price(review.plan))])
        page.command("then:" if if_changed else "next:", review.command)
    return str(page)


def _add_claim(page: TextPage, name: str, reviewed: ClaimReview) -> None:
    claim = reviewed.claim
    status = page.paint(reviewed.status.upper(), VERDICTS[reviewed.status])
    until = f" (until {claim.until})" if claim.until else ""
    page.gap()
    page.line(f"{status}  {one_line(name)}{until}")
    page.add([Note(f"  {claim.says}")])
    if claim.any_of:
        alternatives = "; or ".join(", ".join(names) for names in claim.any_of)
        page.add([Note(f"  It needs {alternatives}.", "quiet")])
    page.gap()
    page.add(_premise_panel(key, premise, reviewed.premises[key]) for key, premise in claim.premises.items())


def _premise_panel(name: str, premise: Premise, reviewed: PremiseReview) -> Panel:
    rows = [("says", premise.says)] if premise.says else []
    rows.append((reviewed.status, reviewed.reason))
    aside = premise.slice or "no slice"
    if premise.floor < 1:
        aside += f", floor {premise.floor:g}"
    marked = (len(rows) - 1,) if reviewed.status == "withdrawn" else ()
    return Panel(name, aside, tuple(rows), marked)


def _totals(claims: Sequence[ClaimReview]) -> list[Note]:
    of_claims = [claim.status for claim in claims]
    of_premises = [premise.status for claim in claims for premise in claim.premises.values()]
    return [
        Note(f"Claims: {_tally(of_claims, get_args(ClaimStatus))}."),
        Note(f"Premises: {_tally(of_premises, get_args(PremiseStatus))}."),
    ]


def _tally(statuses: Iterable[str], order: Iterable[str]) -> str:
    counts = Counter(statuses)
    return ", ".join(f"{counts[status]:,} {status}" for status in order)


def _price(plan: Plan) -> str:
    text = f"The cheapest run that can settle the open premises: {count(len(plan.cases), 'case')}"
    if not plan.calls:
        return f"{text}, graded anew with no agent call."
    parts = [text, count(plan.calls, "agent call")]
    if plan.seconds and plan.seconds >= 0.05:
        parts.append(f"about {plan.seconds:,.1f} s of agent time")
    parts.append("no cost on record" if plan.cost is None else f"a cost of about {dollars(plan.cost)}")
    return ", ".join(parts) + "."
