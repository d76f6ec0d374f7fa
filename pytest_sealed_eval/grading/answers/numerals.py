"""How numbers are written, and their exact values."""

import re
from decimal import Decimal
from fractions import Fraction
from typing import TypeAlias

from .statements import without_markup

Number: TypeAlias = Decimal | Fraction

_SCALES = {"hundred": 2, "thousand": 3, "million": 6, "billion": 9, "trillion": 12, "\u4e07": 4, "\u4ebf": 8}
_SCALES |= {"mn": 6, "bn": 9, "tn": 12, "lakh": 5, "crore": 7}
_LONGEST_FRACTION = 100
_RAISED_DIGITS = "\u2070\u00b9\u00b2\u00b3\u2074\u2075\u2076\u2077\u2078\u2079"
_CHARACTERS = str.maketrans(
    dict(zip("\u2212\u2013\uff0d\uff0e\u066b\u066c\u2044\u00d7\u00b7\u2248", "---..,/**=", strict=True))
    | dict.fromkeys("\u2010\u2011\u2012", "-")
    | {raised: f"^{digit}" for digit, raised in enumerate(_RAISED_DIGITS)}
    | {"\u00bd": " 1/2", "\u2153": " 1/3", "\u2154": " 2/3", "\u00bc": " 1/4", "\u00be": " 3/4"}
)
_CURRENCY = r"(?:(?:\b[A-Z]{1,2})?\\?\$|[\u20ac\u00a3\u00a5\u20b9]|\b(?:USD|EUR|GBP|Rs\.?))"
_UNITS = r"(?:[kcmnd\u00b5]?[mgsL]|m?l|ft|in|yd|mi|lbs?|oz|h|hrs?|mins?|sec|mph|kph|[kMGT][BW]h?|[kMG]?Hz|[NJWV]|[ap]m)"

_SPECIAL = re.compile(r"[^A-Za-z0-9 \n.,:;!?=+/()-]|[A-Za-z]\d")
_BEFORE_MARKUP = (
    (r"(?<=\d)(?:['\u2019_\u00a0\u2009\u202f]|\{,\}|,\\! ?|\\,)(?=\d)", ","),
    (r"(?<=\d)\*\*(?=\d)", "^"),
    (rf"(?<=-){_CURRENCY} ?|{_CURRENCY}(?=[-\d.])", ""),
    (r"\^ ?\{?\\circ\}?|\\[,;:! ]|\\q?quad\b|~|(?=\\(?:text|mbox|mathrm)\b)", " "),
    (r"\\(?=%)", ""),
    (r"[-=]>|\\(?:Rightarrow|implies)\b", ":"),
)
_AFTER_MARKUP = (
    (r"\\(?:times|cdot)\b", "*"),
    (r"\\approx\b", "="),
    (r"(?<=\d)(?=\\[dt]?frac)", " "),
    (r"\\[dt]?frac ?(?:\{ ?(-?[\d,]++) ?\}|(\d)) ?(?:\{ ?([\d,]++) ?\}|(\d))", r"\1\2/\3\4"),
    # The digits of a unit, or of a name such as CO2, are no number.
    (rf"(?:(?<=[\d ])|(?<=[a-z]/))({_UNITS}|units?|meters?) ?(?:\^\{{?-?\d\}}?|[23]\b)", r"\1"),
    (r"\b[A-Z][A-Za-z]{0,3}+\d\w*+", "name"),
)
_REWRITES = tuple(
    tuple((re.compile(pattern), replacement) for pattern, replacement in stage)
    for stage in (_BEFORE_MARKUP, _AFTER_MARKUP)
)

NUMERAL = re.compile(
    r"(?=[-+.\dmnMN])"
    r"(?P<sign>(?<![A-Za-z\d)\]}%-])[-+]|(?:(?<=[=:(] )|(?<=[=:(])|(?<=\bis ))- |(?<!\d )\b(?i:minus|negative) )?"
    r"(?:(?P<whole>\d++) {1,2}(?=\d++/\d))?"
    r"(?P<digits>(?:\d++|(?<![\w.])(?=\.\d))(?:[.,]\d++)*+)"
    r"(?: ?/ ?(?P<denominator>\d++(?:[.,]\d++)*+)|(?:[eE]| ?[*x] ?10\^\{?)(?P<exponent>[-+]?\d++)\}?)?"
    rf"(?: ?(?P<scale>{'|'.join(_SCALES)})(?![a-z]))?"
    rf"(?:(?:{_UNITS}|st|nd|rd|th)\b)?"
)
"""A number in `normalized` text, with a unit that is joined to it."""

_GROUPED = re.compile(r"(?:\d*+|\d{1,3}(?:,\d{2}(?=,))*+(?:,\d{3})++)(?:\.\d++)?")


def normalized(text: str) -> str:
    """The text with its numbers in one plain notation, free of markup and currencies."""
    if not _SPECIAL.search(text):
        return text
    text = text if text.isascii() else text.translate(_CHARACTERS)
    for pattern, replacement in _REWRITES[0]:
        text = pattern.sub(replacement, text)
    text = without_markup(text)
    for pattern, replacement in _REWRITES[1]:
        text = pattern.sub(replacement, text)
    return text


def value_of(numeral: re.Match[str]) -> Number | None:
    """The exact value of a match of `NUMERAL`. None for a doubtful one, such as `1,5` or `1.2.3`."""
    if numeral[0].isdecimal():
        return Decimal(numeral[0])
    sign, whole, digits, denominator, exponent, scale = numeral.groups("")
    if not (_GROUPED.fullmatch(digits) and _GROUPED.fullmatch(denominator)) or len(exponent) > 5:
        return None
    minus = "" if sign in ("", "+") else "-"
    value = Decimal(f"{minus}{digits.replace(',', '')}e{int(exponent or 0) + _SCALES.get(scale, 0)}")
    if not denominator:
        return value
    divisor = Decimal(denominator.replace(",", ""))
    if not divisor or len(numeral[0]) > _LONGEST_FRACTION or (whole and scale):
        return None
    return int(minus + (whole or "0")) + Fraction(value) / Fraction(divisor)
