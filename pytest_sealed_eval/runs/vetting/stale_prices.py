"""A limit on cost, when a change moves to a dearer model and leaves the old one's `prices` in the agent file."""

from collections.abc import Sequence

from ...agents.types import Agent
from ...core.record import Arm, Check
from ...core.text import one_line
from ...gate.decision import Decision
from ..store import Run


def stale_prices(decision: Decision, checks: Sequence[Check], candidate: Agent, baseline: Agent, run: Run) -> list[str]:
    """A doubt, with advice, if a limit or a check read the same prices for models whose public prices differ."""
    has_limit = any(each.kind == "limit" and each.measurement == "cost" for each in decision.criteria)
    has_limit = has_limit or any("usage" in check.arguments for check in checks)
    prices = candidate.prices
    if not (has_limit and prices and prices == baseline.prices and (prices.input or prices.output)):
        return []
    now, before = _public_prices(run, "candidate"), _public_prices(run, "baseline")
    if not now or not before or max(now.values()) <= max(before.values()):
        return []
    dearer, cheaper = (one_line(max(models, key=models.__getitem__)) for models in (now, before))
    return [
        f"The candidate calls {dearer}, which is listed as dearer than the baseline's {cheaper}, at the same `prices`.",
        "Update `prices` in the agent file, or remove them, so that the limit on cost can be checked.",
    ]


def _public_prices(run: Run, arm: Arm) -> dict[str, float]:
    from ...llm.apis.cost import listed_price

    models = {call.model for record in run.records(arm) for call in record.calls if call.model}
    return {model: price for model in models if (price := listed_price(model)) is not None}
