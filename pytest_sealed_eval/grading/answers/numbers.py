"""The number that a reply gives as its answer."""

import re
from collections import deque
from decimal import Decimal
from functools import lru_cache

from .numerals import NUMERAL, Number, normalized, value_of
from .statements import (
    ALTERNATIVE,
    CONTEXT,
    UNCLEAR,
    Statement,
    Unclear,
    final_answer,
    is_alternative,
    is_denied,
    is_unfinished,
    refuses,
)

_PLAIN = re.compile(r"-?[0-9]++(?:\.[0-9]++)?")
_DIGIT = re.compile(r"[\d\u00bc-\u00be\u2153\u2154]")
_LEADS_TO_NUMBER = ("is", "are", "be", "equals", "get", "gives", "makes", "answer", "result", "of", "to", "or")
_CITATION = re.compile(
    r"(?<=[\w.%)*])"
    + "".join(rf"(?<!\b(?i:{word}))" for word in _LEADS_TO_NUMBER)
    + r"(?: ?\[\^?\d{1,2}\](?:\(https?://[^\s)]++\))?)++"
)
"""A source's number, as in `It has 42 rooms [1].`"""
_OBJECT = re.compile(r'\s*+(?:```(?:json)?\s*+)?\{\s*+"')
_FIELD_VALUE = re.compile(r'": *+("(?:\\.|[^"\\]++)*+"|[-+.\w]++)')
_SENTENCE_END = re.compile(r"(?<=\S)(?:[.!;](?:\s|\Z)|\u3002| *+\n)|,? (?:because|since)\b")
_BOLD = re.compile(r"\*\*[^\w*\n]{0,4}+\d[^*\n]{0,40}+(?<!:)\*\*(?!:)")
_OPENING = re.compile(r"""[\s:="']*+(?:(?:about|approximately|exactly|therefore|thus),? )?(?:- (?=\d))?""")
_RESULT = re.compile(r"(?:=|\b(?:is|are|be|equals))(?: about| approximately)? *+\Z")
_OTHER_NUMBER = re.compile(ALTERNATIVE + r"(?=[-.]?\d)")

# What makes a number a piece of something longer, looking from the number outwards. The first reads reversed text.
_JOINED_BEFORE = re.compile(
    r"[A-Za-z_]|:\d|\((?:[A-Za-z]|\^)|-"
    r"| *+\(?(?:[\^{/<>\u00b1\u00f7\u221a\u2260\u2264\u2265]|=[!<>]|[a-z]++\\|[-+*] *+[^\s]|x *+\d"
    r"|(?:naht (?:erom|ssel|rewef|retaerg)|sunim|sulp|semit|fo toor|ot \d)\b)"
)
_JOINED_AFTER = re.compile(
    r"[A-Za-z_({]|[:!]\d|-\d| *+(?:[\^}\u03c0\u221a<>\u2264\u2265\u00b1]|\\[A-Za-z]|[-+*/x] *+[\d(\\]|[+*] *+[a-z]\b"
    r"|[-/] ?[a-gi-z]\b|(?:and an? (?:half|third|quarter)|pi|squared|cubed|or (?:more|less|fewer)|to \d++)\b"
    r"|[xyz]\b(?!-[a-z]{2}))"
)
_LIST_GAP = re.compile(r"[%)]?[ ,;|\n]*+(?:and |& )?(?:[-*] )?\(?")


@lru_cache(maxsize=64)
def stated_number(reply: str) -> Number | None:
    """The exact value of the number that the reply commits to, or None."""
    if _PLAIN.fullmatch(reply):
        return Decimal(reply)
    if "[" in reply and _DIGIT.search(uncited := _CITATION.sub("", reply)):
        reply = uncited
    return final_answer(reply, _read) if _DIGIT.search(reply) else None


def _read(statement: Statement) -> Number | Unclear | None:
    if not _DIGIT.search(statement.text):
        return None
    if statement.form != "unmarked":
        return _read_marked(statement)
    if _OBJECT.match(statement.text):
        return _read_fields(statement.text)
    return UNCLEAR if is_unfinished(statement.text) else _read_unmarked(statement.text)


def _read_fields(document: str) -> Number | Unclear | None:
    """Of JSON with no field for the answer: its only field that is a number, or else its only field."""
    values = [value.strip('"') for value in _FIELD_VALUE.findall(document)]
    numbers = [value for value in values if NUMERAL.fullmatch(normalized(value))] or values
    return _read(Statement(numbers[0], "enclosed")) if len(set(numbers)) == 1 else UNCLEAR


def _read_marked(statement: Statement) -> Number | Unclear | None:
    """The number that the first sentence starts with, or the result that it ends in, or its only number."""
    # After the equals sign, "- 5" is negative. On a new line it is an item of a list.
    text = normalized("= " + statement.text.lstrip(" "))
    start = _end_of(_OPENING.match(text))
    stop = _SENTENCE_END.search(text, start) if statement.form == "labelled" else None
    numerals = list(NUMERAL.finditer(text, 0, stop.start() if stop else len(text)))
    if not numerals:
        return None
    first, last = numerals[0], numerals[-1]
    text += normalized(statement.after)
    if first.start() <= start and not _is_piece(text, first) and "=" not in text[first.end() : last.start()]:
        chosen = 0
    elif _RESULT.search(_before(text, last)) or len({value_of(each) for each in numerals}) == 1:
        chosen = len(numerals) - 1
    else:
        return UNCLEAR
    numeral = numerals[chosen]
    neighbours = [*numerals[max(chosen - 1, 0) : chosen], *filter(None, [NUMERAL.search(text, numeral.end())])]
    is_factorial = statement.form == "enclosed" and statement.text.rstrip().endswith("!")
    results = {value_of(each) for each in numerals if _RESULT.search(_before(text, each)) and _ends_clause(text, each)}
    if is_factorial or len(results) > 1 or refuses(text[: stop.start()] if stop else text):
        return UNCLEAR
    return _committed(text, numeral, neighbours)


def _read_unmarked(reply: str) -> Number | Unclear | None:
    """The last number or, if its line has one in bold, that one."""
    last_digit = len(reply) - _end_of(_DIGIT.search(reply[::-1]))
    line_start = reply.rfind("\n", 0, last_digit) + 1
    if len(bold := list(_BOLD.finditer(reply, line_start))) == 1:
        before, after = normalized(reply[line_start : bold[0].start()] + " "), reply[bold[0].end() :]
        # A sign or an operator outside the bold type belongs to the number, and a later sum may replace it.
        if re.search(r"(?:\A|[A-Za-z:=]) *+\Z", before[-CONTEXT:]) and not re.search(r"=|\bis\b", after):
            is_doubted = is_denied(before) or is_alternative(before) or refuses(before)
            return UNCLEAR if is_doubted else _read_marked(Statement(reply[bold[0].start() :], "labelled"))
    previous_line_start = reply.rfind("\n", 0, len(reply[:line_start].rstrip())) + 1
    text = normalized(reply[previous_line_start:])
    numerals = deque(NUMERAL.finditer(text), maxlen=2)
    if not numerals:
        return None
    last = numerals.pop()
    sentence_start = max(text.rfind(". ", 0, last.start()), text.rfind("\n", 0, last.start()), 0)
    value = _committed(text, last, list(numerals))
    return UNCLEAR if value is UNCLEAR or refuses(text[sentence_start:]) else value


def _committed(text: str, numeral: re.Match[str], neighbours: list[re.Match[str]]) -> Number | Unclear:
    """The value, unless it is a piece of an expression, is denied, or is offered beside another."""
    before, after = _before(text, numeral), text[numeral.end() :]
    if is_denied(before, after) or _is_piece(text, numeral) or (value := value_of(numeral)) is None:
        return UNCLEAR
    others = [each for each in neighbours if value_of(each) != value]
    if (others or not neighbours) and is_alternative(before):
        return UNCLEAR
    if any(_are_listed(text, numeral, each) for each in others):
        return UNCLEAR
    offered = (NUMERAL.match(after, lead.end()) for lead in _OTHER_NUMBER.finditer(after))
    return UNCLEAR if any(each and value_of(each) != value for each in offered) else value


def _is_piece(text: str, numeral: re.Match[str]) -> bool:
    return bool(_JOINED_BEFORE.match(_before(text, numeral)[::-1]) or _JOINED_AFTER.match(text, numeral.end()))


def _are_listed(text: str, one: re.Match[str], other: re.Match[str]) -> bool:
    """Whether two numbers are items of a list. In "In 2020, 18 people came", the second starts a clause."""
    first, second = sorted((one, other), key=re.Match.start)
    gap = text[first.end() : second.start()]
    if (unit := re.match(r" [a-z]++", gap)) and text.startswith(unit[0], second.end()):
        return bool(re.fullmatch(r"(?:[,;]| and) ", gap[unit.end() :]))
    if "\n" in gap and _before(text, first).rpartition("\n")[2].strip(" -*="):
        return False
    return bool(_LIST_GAP.fullmatch(gap)) and (gap.strip() not in (",", "") or gap == " " or _ends_clause(text, second))


def _ends_clause(text: str, numeral: re.Match[str]) -> bool:
    return bool(re.match(r" *+(?:[.,;)\]\n]|(?:and|or)\b|\Z)", text[numeral.end() : numeral.end() + CONTEXT]))


def _before(text: str, numeral: re.Match[str]) -> str:
    return text[max(numeral.start() - CONTEXT, 0) : numeral.start()]


def _end_of(match: re.Match[str] | None) -> int:
    return match.end() if match else 0
