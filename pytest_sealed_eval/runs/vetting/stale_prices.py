"""A change that moves to dearer models, while the agent's `prices` or its own report of cost stay as they were."""

from collections import Counter
from collections.abc import Sequence
from math import fsum

from ...agents.types import Agent
from ...core.record import ARMS, Arm, Check
from ...core.text import some
from ...gate.decision import Decision
from ..store import Run

_CLEARLY_DEARER = 1.5
"""The mix of models varies from run to run."""


def stale_prices(decision: Decision, checks: Sequence[Check], candidate: Agent, baseline: Agent, run: Run) -> list[str]:
    """A doubt, with advice, if a limit or a check reads a cost that has not followed the change."""
    has_limit = any(each.kind == "limit" and each.measurement == "cost" for each in decision.criteria)
    if not has_limit and not any("usage" in check.arguments for check in checks):
        return []
    prices = candidate.prices
    if prices and prices == baseline.prices and (prices.input or prices.output) and (dearer := _dearer_models(run)):
        return [
            f"The candidate makes more use of {some(dearer)}, which is listed as dearer, at the baseline's `prices`.",
            "Update `prices` in the agent file, or remove them, so that its cost can be checked.",
        ]
    if unpriced := _unreported_models(run):
        return [
            f"The candidate also calls {some(unpriced)}, which has no known price, and reports no higher cost.",
            "Add those calls to what it reports with `trial.usage`.",
        ]
    return []


def _dearer_models(run: Run) -> list[str]:
    """By public prices: those that the candidate has moved to, if its dearest or its average token costs more."""
    from ...llm.apis.cost import listed_price

    tokens = [_tokens_by_model(run, arm) for arm in ARMS]
    price = {model: known for used in tokens for model in used if (known := listed_price(model)) is not None}
    now, before = ({model: used[model] for model in used if model in price} for used in tokens)
    if not now or not before:
        return []

    def mean_price(used: dict[str, int]) -> float:
        return fsum(price[model] * number for model, number in used.items()) / sum(used.values())

    mean_now, mean_before = map(mean_price, (now, before))
    has_new_dearest = max(map(price.__getitem__, now)) > max(map(price.__getitem__, before))
    is_dearer = has_new_dearest or mean_now > _CLEARLY_DEARER * mean_before
    return sorted(model for model in now if price[model] > mean_before) if is_dearer else []


def _unreported_models(run: Run) -> list[str]:
    """Those with no price that the candidate calls beside all of the baseline's, if its cost is no higher."""
    now, before = (_tokens_by_model(run, arm) for arm in ARMS)
    if not before.keys() < now.keys() or not 0 < _mean_cost(run, "candidate") <= _mean_cost(run, "baseline"):
        return []
    calls = (call for record in run.records("candidate") for call in record.calls)
    return sorted({call.model for call in calls if call.model and call.cost is None and call.output_tokens} - {*before})


def _tokens_by_model(run: Run, arm: Arm) -> Counter[str]:
    tokens = Counter[str]()
    for call in (call for record in run.records(arm) for call in record.calls):
        if call.model and not call.only_embeds:
            tokens[call.model] += max((call.input_tokens or 0) + (call.output_tokens or 0), 1)
    return tokens


def _mean_cost(run: Run, arm: Arm) -> float:
    """Rounded, so that equal reports tie however many trials each agent has."""
    costs = [record.usage.cost or 0 for record in run.records(arm) if record.usage]
    return round(fsum(costs) / max(len(costs), 1), 9)
