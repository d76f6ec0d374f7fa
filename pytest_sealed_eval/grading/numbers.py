"""Finding the last number in a text."""

import re
from decimal import Decimal
from fractions import Fraction

_TAIL = 64
_MINUS = "-\u2212\u2013"
_CURRENCY = "$\u20ac\u00a3\u00a5\u20b9"
_SEPARATOR = re.compile("[,'\u2019_\u00a0\u2009\u202f]|\\{,\\}|\\\\,")

# Matched against the reversed text, where the last number comes first: digits, with whatever may stand between two.
_REVERSED_RUN = re.compile("[0-9]++(?:(?:[.,/'\u2019_\u00a0\u2009\u202f]|[-+]?[eE]|\\},\\{|,\\\\|\\{\\})[0-9]++)*+")
# After a letter, a digit or a bracket, a hyphen joins or subtracts, and a point ends a sentence.
_REVERSED_START = re.compile(
    rf"(?P<point>\.(?![\w.]))?(?:\{{carf[dt]?\\)?(?P<minus>(?: ?[{_CURRENCY}]\\?)?[{_MINUS}](?![\w)\]%-]))?"
)
_DECIMAL = re.compile(
    r"(?:[0-9]*+|[0-9]{1,3}(?:,[0-9]{2}(?=,))*+(?:,[0-9]{3})++)(?:\.[0-9]++)?(?:[eE][-+]?[0-9]{1,4})?"
)
_FRACTION = re.compile(r"([0-9]{1,50})(?:/|\}\{)([1-9][0-9]{0,49})")


def last_number(text: str) -> Decimal | Fraction | None:
    """The exact value of the last number in `text`. None if it has none, or ends in a doubtful one such as `1,5`."""
    if text.isascii() and text.isdigit():
        return Decimal(text)
    run = _last_digits(text)
    start = run and _REVERSED_START.match(run.string, run.end())
    if not run or not start:
        return None
    written = ("." if start["point"] else "") + run[0][::-1]
    sign = "-" if start["minus"] else ""
    if written.isdigit():
        return Decimal(sign + written)
    if fraction := _FRACTION.fullmatch(written):
        return Fraction(int(sign + fraction[1]), int(fraction[2]))
    written = _SEPARATOR.sub(",", written)
    return Decimal(sign + written.replace(",", "")) if _DECIMAL.fullmatch(written) else None


def _last_digits(text: str) -> re.Match[str] | None:
    """The last run of digits, as a match in the reversed text."""
    # The end of a long text usually holds the whole number, with room to spare for its sign.
    run = _REVERSED_RUN.search(text[:-_TAIL:-1])
    is_whole = len(text) < _TAIL or (run is not None and run.end() <= _TAIL // 2)
    return run if is_whole else _REVERSED_RUN.search(text[::-1])
