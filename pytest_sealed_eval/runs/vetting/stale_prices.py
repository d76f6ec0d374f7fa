"""A change that moves to dearer models, while the agent's `prices` or its own report of cost stay as they were."""

from collections import Counter
from collections.abc import Sequence
from math import fsum

from ...agents.types import Agent
from ...core.record import ARMS, Arm, Check
from ...core.text import some
from ...core.values import Frozen
from ...gate.decision import Decision
from ..store import Run

_CLEARLY_DEARER = 1.5
"""The mix of models varies from run to run."""

ModelAndTier = tuple[str, str]


class _Spending(Frozen):
    """What an arm's trials spent. `unpriced` are the models that wrote something at no known price."""

    tokens: Counter[ModelAndTier]
    unpriced: set[str]
    mean_cost: float

    @property
    def models(self) -> set[str]:
        return {model for model, _ in self.tokens}


def stale_prices(decision: Decision, checks: Sequence[Check], candidate: Agent, baseline: Agent, run: Run) -> list[str]:
    """A doubt, with advice, if a limit or a check reads a cost that has not followed the change."""
    has_limit = any(each.kind == "limit" and each.measurement == "cost" for each in decision.criteria)
    if not has_limit and not any("usage" in check.arguments for check in checks):
        return []
    prices = candidate.prices
    now, before = (_spending(run, arm) for arm in ARMS)
    if prices and prices == baseline.prices and (prices.input or prices.output) and (dearer := _dearer(now, before)):
        return [
            f"The candidate makes more use of {some(dearer)}, which is listed as dearer, at the baseline's `prices`.",
            "Update `prices` in the agent file, or remove them, so that its cost can be checked.",
        ]
    calls_more_models = before.models < now.models
    if calls_more_models and 0 < now.mean_cost <= before.mean_cost and (new := sorted(now.unpriced - before.models)):
        return [
            f"The candidate also calls {some(new)}, which has no known price, and reports no higher cost.",
            "Add those calls to what it reports with `trial.usage`.",
        ]
    return []


def _spending(run: Run, arm: Arm) -> _Spending:
    tokens, unpriced, costs = Counter[ModelAndTier](), set(), []
    for record in run.records(arm):
        costs += [record.usage.cost or 0] if record.usage else []
        for call in record.calls:
            if call.model and not call.only_embeds:
                tokens[call.model, call.tier] += max((call.input_tokens or 0) + (call.output_tokens or 0), 1)
            if call.model and call.cost is None and call.output_tokens:
                unpriced.add(call.model)
    # Rounded, so that equal reports tie however many trials each agent has.
    return _Spending(tokens, unpriced, round(fsum(costs) / max(len(costs), 1), 9))


def _dearer(candidate: _Spending, baseline: _Spending) -> list[str]:
    """By public prices: the models that the candidate has moved to, if its dearest or its average token costs more."""
    from ...llm.apis.cost import listed_price

    tokens = candidate.tokens, baseline.tokens
    price = {model: known for used in tokens for model in used if (known := listed_price(*model)) is not None}
    now, before = ({model: used[model] for model in used if model in price} for used in tokens)
    if not now or not before:
        return []

    def mean_price(used: dict[ModelAndTier, int]) -> float:
        return fsum(price[model] * number for model, number in used.items()) / sum(used.values())

    mean_now, mean_before = map(mean_price, (now, before))
    has_new_dearest = max(map(price.__getitem__, now)) > max(map(price.__getitem__, before))
    is_dearer = has_new_dearest or mean_now > _CLEARLY_DEARER * mean_before
    return sorted(" ".join(model).strip() for model in now if price[model] > mean_before) if is_dearer else []
