"""What model calls have cost."""

from decimal import Decimal

from msgspec.structs import astuple

from .values import Frozen

_COST_DIGITS = 12  # Enough for any price, and few enough that sums do not depend on their order.


class Spend(Frozen):
    """`paid` calls reached a provider, and `shared` ones were answered with a kept reply. `+` and `-` work on it.

    `cost` is in dollars, and leaves out the paid calls that are `unpriced`. Some of those may be `unfinished`: they are
    under way or were cut short, so their model may well have a price.
    """

    paid: int = 0
    shared: int = 0
    cost: float = 0.0
    unpriced: int = 0
    unfinished: int = 0

    @property
    def known_cost(self) -> float | None:
        """`cost`, or None if calls were paid for and none of them had a price."""
        return None if self.paid and self.unpriced == self.paid else self.cost

    def __add__(self, other: "Spend") -> "Spend":
        return total_of([self, other])

    def __sub__(self, other: "Spend") -> "Spend":
        return self + Spend(*(-amount for amount in astuple(other)))


def total_of(spends: list[Spend]) -> Spend:
    """The sum of any number of them."""
    columns = zip(*map(astuple, [Spend(), *spends]), strict=True)
    return Spend(*(round(sum(column), _COST_DIGITS) for column in columns))


def dollars(amount: float) -> str:
    """With its sign, and two decimals or two significant digits of a small amount."""
    if amount >= 0.1:
        return f"${amount:,.2f}"
    rounded = Decimal(f"{amount:.2g}")
    return f"${rounded:f}"
