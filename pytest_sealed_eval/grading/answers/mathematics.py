"""Whether a reply's final answer equals an expression, as Math-Verify decides it."""

import cmath
import logging
import re
import signal
import threading
from contextlib import suppress
from decimal import Decimal
from functools import cache, lru_cache, partial
from types import ModuleType
from typing import Any

from ...core.errors import import_extra
from ...core.values import Json, as_text
from .numbers import stated_number
from .numerals import Number
from .statements import UNCLEAR, Statement, Unclear, final_answer, is_alternative, is_denied, refuses

_SECONDS = 5
_PLACES = 6
_LONGEST = 1000
"""No answer is longer, and the parser's time grows quickly with length."""
_MOST_STATEMENTS = 5
"""A reply with more different answers than this fails unread, since each may take `_SECONDS`."""
_FAR_APART = 1e-3
"""No rounding of the library's bridges such a difference, be it absolute or relative."""
_LARGEST_EXPONENT = 100

_DELIMITED = re.compile(r"\$\$[^$]++\$\$|(?<!\\)\$(?:\\\$|[^$\n])++\$|\\\(.{1,1000}?\\\)|\\\[.{1,1000}?\\\]", re.DOTALL)
_NOT_WORDS = re.compile(r"\\(?:text|mathrm|mbox|begin|end|operatorname) ?\{[^{}]*+\}|\\[A-Za-z]++")
_WORD = re.compile(r"\b(?!(?:sin|cos|tan|log|exp|sqrt)\b)(?:[A-Za-z]{3,}|is|or)\b")
_FORMULA_BEFORE = re.compile(r"(?:\$|\\\))(?:,|,? and)?\s?\Z")
_FORMULA_AFTER = re.compile(r"[\s,.$\\)]*+or\b|(?:,| and) ?\$")
_SENTENCE_END = re.compile(r"\.(?:\s|\Z)|\n")


def parse_expected(expected: Json) -> list[Any]:
    """What Math-Verify reads in an expression, or in the final answer of a worked solution. Empty if nothing."""
    written = final_answer(_text(expected), _expression)
    return _parse(written) if written else []


def states_expression(reply: Json, wanted: list[Any]) -> bool:
    """Whether the reply commits to what `parse_expected` gave. One that takes too long to compare does not."""
    return final_answer(_text(reply), partial(_read, wanted, {})) is True


def _text(value: Json) -> str:
    # To the library, 1e-7 is e minus 7.
    return f"{Decimal(str(value)):f}" if isinstance(value, float) else as_text(value)


def _places(wanted: Any) -> int:
    """The library rounds decimals to six places, at which all small numbers are equal. Leading zeros do not count."""
    try:
        return _PLACES + max(0, -Decimal(float(wanted)).adjusted() - 1)
    except (TypeError, ValueError, OverflowError):
        return _PLACES


def _read(wanted: list[Any], verdicts: dict[str, bool], statement: Statement) -> bool | Unclear | None:
    written = _expression(statement)
    if not isinstance(written, str):
        return written
    if written not in verdicts:
        if len(verdicts) >= _MOST_STATEMENTS:
            return UNCLEAR
        verdicts[written] = _are_equal(wanted, _parse(written))
    return verdicts[written]


def _are_equal(wanted: list[Any], given: list[Any]) -> bool:
    # The library tries to simplify every difference to zero, which takes a hundred times as long as working it out.
    one, other = (_approximate(parsed[0]) if parsed else None for parsed in (wanted, given))
    if one is not None and other is not None and not cmath.isclose(one, other, rel_tol=_FAR_APART, abs_tol=_FAR_APART):
        return False
    return bool(_library().verify(wanted, given, float_rounding=_places(wanted[0]), timeout_seconds=_time_limit()))


def _approximate(expression: Any) -> complex | None:
    """The value of plain arithmetic, with a positive number for each variable. None for anything else."""
    # The library compares a lone variable by its name, since that may be a word.
    if not _is_arithmetic(expression) or expression.is_Symbol:
        return None
    values = {symbol: 1 + sum(symbol.name.encode()) / 97 for symbol in expression.free_symbols}
    with suppress(ArithmeticError, TypeError, ValueError, RecursionError):
        value = complex(expression.evalf(subs=values or None, strict=True))
        return value if cmath.isfinite(value) else None
    return None


def _is_arithmetic(expression: Any) -> bool:
    """Whether it has only sums, products and small powers, which are quick to work out."""
    parts = [expression]
    for part in parts:
        if not getattr(part, "is_scalar", False):
            return False
        if part.is_Pow and part.exp.is_Rational and abs(part.exp) <= _LARGEST_EXPONENT:
            parts.append(part.base)
        elif part.is_Add or part.is_Mul:
            parts += part.args
        elif not part.is_Atom:
            return False
    return True


def _expression(statement: Statement) -> str | Unclear | None:
    """The statement if it is all mathematics. Else its first formula after a mark, its last without, or its number."""
    text = statement.text.strip().strip("*").strip()
    if statement.form == "unmarked":
        text = text if _is_formula(text) else text[-_LONGEST:]
    elif statement.form == "labelled" and not _DELIMITED.match(text):
        text = _SENTENCE_END.split(text, maxsplit=1)[0].strip("* ")
    if len(text) > _LONGEST and statement.form == "enclosed":
        return UNCLEAR
    text = text[:_LONGEST]
    formulas = list(_DELIMITED.finditer(text))
    if not formulas and _is_formula(text):
        return UNCLEAR if _is_doubted("", statement.after) else text.removesuffix(".")
    lead, verb, rest = text.rpartition(" is ")
    if not formulas and "\\" in rest and _is_formula(rest):
        return UNCLEAR if _is_doubted(lead + verb, "") else rest.removesuffix(".")
    if not formulas or (statement.form == "unmarked" and re.search(r"\d", text[formulas[-1].end() :])):
        if (number := stated_number(text)) is not None:
            return _digits(number)
        return UNCLEAR if re.search(r"\d", text) else None
    formula = formulas[-1 if statement.form == "unmarked" else 0]
    if _is_doubted(text[: formula.start()], text[formula.end() :] + statement.after):
        return UNCLEAR
    return formula[0].strip("$") if formula[0].startswith("$") else formula[0][2:-2]


def _digits(number: Number) -> str:
    return f"{number:f}" if isinstance(number, Decimal) else str(number)


def _is_formula(text: str) -> bool:
    """Whether the text is one formula with no words. Several lines are a list, unless LaTeX lays them out."""
    is_one_line = "\n" not in text or "\\begin" in text
    has_words = not text.isalpha() and _WORD.search(_NOT_WORDS.sub(" ", text))
    return bool(text.strip("$\\()[] .:")) and is_one_line and not has_words


def _is_doubted(before: str, after: str) -> bool:
    is_listed = _FORMULA_BEFORE.search(before) or _FORMULA_AFTER.match(after)
    return bool(is_listed) or is_denied(before, after) or is_alternative(before) or refuses(after)


@lru_cache(maxsize=256)
def _parse(written: str) -> list[Any]:
    if len(written) > _LONGEST:
        return []
    library = _library()
    # As one formula and nothing else, or the library would fall back on any number inside one that it cannot read.
    whole = [library.LatexExtractionConfig(boxed_match_priority=0)]
    boxed = rf"\boxed{{{written.strip()}}}"
    parsed: list[Any] = library.parse(boxed, whole, extraction_mode="first_match", parsing_timeout=_time_limit())
    return parsed


def _time_limit() -> int | None:
    """Math-Verify's limit is an alarm signal, which only the main thread can set, and which would cancel another."""
    can_set_alarm = hasattr(signal, "alarm") and threading.current_thread() is threading.main_thread()
    return _SECONDS if can_set_alarm and not signal.getitimer(signal.ITIMER_REAL)[0] else None


@cache
def _library() -> ModuleType:
    # Its warnings quote the agent's text raw.
    logging.getLogger("math_verify").setLevel(logging.ERROR)
    return import_extra("math_verify", "math")
