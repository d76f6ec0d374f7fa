"""A number as somebody wrote it, such as `-$1,250.50` or `12 km`."""

import re
from decimal import Decimal

from ....core.values import Frozen

_WRITTEN = re.compile(
    r"(?P<sign>-?)(?P<currency>[$\u20ac\u00a3]?)"
    r"(?P<digits>(?:0|[1-9][0-9]{0,17}|[1-9][0-9]{0,2}(?:,[0-9]{3}){1,5})(?:\.[0-9]{1,9})?)"
    r"(?P<unit>%| [A-Za-z]+)?"
)


class WrittenNumber(Frozen):
    """`value` keeps the decimal places that were written. `is_grouped` says that there were commas."""

    value: Decimal
    currency: str
    unit: str
    is_grouped: bool

    @property
    def places(self) -> int:
        """How many digits follow the point."""
        return -int(self.value.as_tuple().exponent)

    def write(self, value: Decimal) -> str:
        """Another value, written in the same way."""
        digits = format(abs(value), ",f" if self.is_grouped else "f")
        return f"{'-' if value < 0 else ''}{self.currency}{digits}{self.unit}"

    def is_far_from(self, value: Decimal) -> bool:
        """Whether the values differ by more than a tolerance or rounding would explain: 10%, and 0.1."""
        return abs(value - self.value) > max(abs(self.value) / 10, Decimal("0.1"))


def written_number(text: str) -> WrittenNumber | None:
    """The number that the whole text is, if any. Digits after a zero, as in `007`, are a name and no number."""
    if not (found := _WRITTEN.fullmatch(text)):
        return None
    value = Decimal(found["sign"] + found["digits"].replace(",", ""))
    return WrittenNumber(value, found["currency"], found["unit"] or "", "," in found["digits"])
