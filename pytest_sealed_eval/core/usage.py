"""What a trial consumed, in the form that limits read."""

from collections.abc import Mapping, Sequence
from math import fsum, isclose
from typing import Literal

from msgspec.structs import replace

from .other_calls import all_calls, steps_with_others
from .record import Record, Usage, why_steps_are_unknown

Quantity = Literal["cost", "seconds", "tokens", "steps"]

UNITS = 10**12
"""An amount is a whole number of parts, so many to one, so that sums are exact."""

Consumed = Mapping[Quantity, Mapping[str, Sequence[int | None]]]
"""For each quantity and case id, the amounts of an arm's trials, in the order of their numbers. None is unknown."""


def in_units(number: float) -> int:
    """A number of dollars, seconds, tokens or steps as an amount."""
    return round(number * UNITS)


def graded_usage(record: Record) -> Usage:
    """What limits and checks read. Trials repeat their prompts, so the cost is that with no cache at the provider."""
    usage = record.usage or Usage()
    if record.error is None and not any(call.cache_discount for call in record.calls):
        return usage
    billed, discount = fsum(call.cost or 0 for call in record.calls), fsum(call.cache_discount for call in record.calls)
    cost = max(usage.cost or 0, billed)
    if not isclose(cost, billed + discount, rel_tol=0.001):  # Otherwise the agent has reported the list price.
        cost += discount
    if record.error is None:
        return usage if usage.cost is None else replace(usage, cost=cost)
    # The call that was cut short leaves the sums unknown.
    tokens = sum((call.input_tokens or 0) + (call.output_tokens or 0) for call in record.calls)
    return Usage(cost=cost, tokens=max(tokens, usage.all_tokens or 0))


def amounts(record: Record, *, has_world: bool) -> dict[Quantity, int | None]:
    """What a trial consumed. One that did not finish has failed, and counts with as much as is known of it."""
    usage = graded_usage(record)
    known: dict[Quantity, float | None] = {
        "cost": usage.cost,
        "seconds": record.seconds or None,
        "tokens": usage.all_tokens,
        "steps": len(all_calls(steps_with_others(record))) if has_world or not why_steps_are_unknown(record) else None,
    }
    unknown = None if record.error is None else 0
    return {quantity: unknown if number is None else in_units(number) for quantity, number in known.items()}


def with_unit(quantity: str, figure: str) -> str:
    """As in "$0.02", "1.5 s" and "300 tokens"."""
    return {"cost": f"${figure}", "seconds": f"{figure} s"}.get(quantity, f"{figure} {quantity}")
