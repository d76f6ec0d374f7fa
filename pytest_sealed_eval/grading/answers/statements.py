r"""Where a reply states its final answer. Each verifier brings a reader for its own kind of value.

1. Reasoning between tags is dropped.
2. What the reply marks as its answer decides. From the weakest, the marks are a label such as "Answer:", a `\boxed{}`,
   and a "final answer", an `<answer>` tag or a JSON field. The strongest overrides the weaker ones before it, and all
   that follow it must agree with it.
3. Only a reply with no mark is read as a whole.

A value that is denied, or is one of several on offer, is no answer. Every pattern here takes linear time.
"""

import json
import re
from collections.abc import Callable, Iterator
from enum import Enum
from typing import Literal, NamedTuple, TypeAlias, TypeVar

from ...core.reasoning import without_reasoning


class Unclear(Enum):
    """What a reader gives for a statement that holds a value but does not commit to it."""

    UNCLEAR = "unclear"


UNCLEAR = Unclear.UNCLEAR

Form: TypeAlias = Literal["enclosed", "labelled", "unmarked"]


class Statement(NamedTuple):
    """Text that may give the answer. After a label it runs on to the next mark. If enclosed, `after` does."""

    text: str
    form: Form
    after: str = ""


_Value = TypeVar("_Value")
Reader: TypeAlias = Callable[[Statement], _Value | Unclear | None]
"""The value that a statement gives, or None if it holds no value of the reader's kind."""

CONTEXT = 60
"""So many characters on each side of a value can deny it."""

_LABEL_RANK, _BOX_RANK, _FINAL_RANK = range(3)
_DEEPEST_BRACES = 6
_BALANCED = r"(?:[^{}]++|\{" * _DEEPEST_BRACES + r"[^{}]*+" + r"\})*+" * _DEEPEST_BRACES
_STRING = r'"(?:\\.|[^"\\]++)*+"'
_VERB = r"(?:is|would be|should be|must be|will be|ist|est|es|\u00e8|\u00e9)\b"
_NOUN = (
    r"answer(?: (?:choice|option)| to (?:the|this|your) (?:question|problem))?|antwort|r[e\u00e9]ponse|respuesta"
    r"|resposta|risposta|\u043e\u0442\u0432\u0435\u0442"
    r"|(?:correct|right|best|closest|final|most \w{1,12}+) (?:option|choice)"
)
_CJK_LABEL = r"(?:\u7b54\u6848|\u7b54\u3048|\uc815\ub2f5)[\u662f\u4e3a\u306f\uc740:\uff1a]{1,2}"
_MARK = re.compile(
    # The first letter alone rules out most places, which makes a search several times faster.
    r'(?=["<\\#\u7b54\uc815]|\b[abcfimr\u043e])(?:'
    rf'"(?:final[_ ]?)?answer"\s*+:\s*+(?P<field>{_STRING}|(?:[^,{{}}\[\n]|,(?=\d))*+)'
    rf'|"\w++"\s*+:\s*+(?P<other_field>{_STRING})'
    r"|<(?:final_)?answer>(?P<tag>(?:(?!</?(?:final_)?answer>).)*+)</(?:final_)?answer>"
    rf"|\\(?:boxed|fbox) ?\{{(?P<box>{_BALANCED})(?P<closed>\}})?"
    rf"|\b(?:{_NOUN})[*_' ]{{0,4}}+(?:(?<= ){_VERB}[* ]{{0,3}}+:?|[:\uff1a]|(?<=[^ ])(?=\n)(?<![a-z] answer))"
    r"|\bI(?: would| will|'d|'ll)? (?:choose|pick|select|go with)(?= (?:option |\()?(?-i:[A-Z])\b)|^answer -(?= )"
    rf"|{_CJK_LABEL}|^\#\#\#\#(?= ?[-$]?[\d,./]++ *+$)|^A:(?= [-$]?[\d,./]++\s*+\Z))",
    re.IGNORECASE | re.DOTALL | re.MULTILINE,
)
_ESCAPE = re.compile(r'\\(?:[\\"]|n(?![a-z])|u[0-9a-fA-F]{4})')

_FILLER = (
    r"(?:i|it|its|s|is|be|the|that|this|answer|option|choice|correct|right|final|result|equals?|to|think|believe|say"
    r"|sure|exactly|really|even|also|maybe|perhaps|possibly|could|might|may|about|[a-z](?= ?=))\b"
)
_SAME_CLAUSE = rf"(?:[^\w.,;!?\n]{{0,6}}+{_FILLER}){{0,8}}[^\w.,;!?\n]*+\Z"
"""Only words that say nothing themselves, up to the end."""
ALTERNATIVE = (
    r"(?i:\b(?:or|maybe|perhaps|possibly|actually|alternatively|wait|no(?=,)|(?:could|might|may)(?: also)? be)\b"
    rf"(?:\W{{0,6}}+{_FILLER}){{0,8}})\W{{0,6}}?"
)
"""The words that lead up to a second value, as a pattern."""

_NEGATION = r"\b(?:not|never|cannot|neither|nor|wrong|incorrect|doubt|except|(?:other|rather) than|instead of)"
_DENIED = re.compile(rf"(?=[ncwideor])(?:{_NEGATION}|n['\u2019]t)\b{_SAME_CLAUSE}", re.IGNORECASE)
_OFFERED = re.compile(rf"(?:\bor\b|, (?:maybe|perhaps)\b)[\s,]*+{_SAME_CLAUSE}", re.IGNORECASE)
_RETRACTED = re.compile(
    r"[^\w.\n?]{0,6}+(?:\?|(?:is|would be|was)(?: not\b|n['\u2019]t| wrong| incorrect| false))", re.IGNORECASE
)
_REFUSAL = re.compile(
    r"(?=[cnui])(?:(?:\bcannot|n['\u2019]t|\bnot|\bunable to|\b(?:no way|impossible|not possible|not able) to)"
    r" (?:be )?(?:tell|know|say|answer|determine|help|solve|calculate|compute|confirm|sure)"
    r"|\b(?:not enough|insufficient) information|\bno idea|\bI (?:cannot|can['\u2019]t|am unable)\b(?! be))",
    re.IGNORECASE,
)
_CORRECTION = re.compile(
    r"(?=[wcioats])\b(?:(?:wait|oops)[,.!]|correct(?:ion|ed):|I (?:made (?:a mistake|an error)|was wrong|meant)"
    r"|actually, let|scratch that|on (?:reflection|second thought)|that(?:['\u2019]s| is| was) (?:wrong|not right))",
    re.IGNORECASE,
)
_NO_ANSWER = re.compile(r"[\s*]*+(?:unknown|unclear|undetermined|none|n/a)[ *]*+(?:\.|\n|\Z)", re.IGNORECASE)
_LONGEST_PLAN = 300
_PLAN = re.compile(
    r"\b[Ll]et(?:['\u2019]s| us| me)\b(?! (?:now )?(?:know|summari[sz]e|present|format|write))"
    r"(?:[^.:!?\n]|\.(?=\S))*+[.:!]?\Z"
)
_MARKUP_CHARACTER = re.compile(r"[\\$`*_]")
_MARKUP = re.compile(
    r"\\(?:boxed|text(?:bf|it|rm)?|math(?:bf|rm|it)|mbox) ?\{([^{}]*+)\}"
    r"|\\(?:left|right|displaystyle)\b|\\[()\[\]]|\\?\$|`|\*\*+|(?<!\w)__?|__?(?!\w)"
    r"|(?<![\w)])\*(?=\S)|(?<=\S)\*(?![\w(])"
)


def final_answer(reply: str, read: Reader[_Value]) -> _Value | None:
    """The one value that the reply commits to, or None."""
    found = _decide(without_reasoning(reply), read, "unmarked")
    return None if isinstance(found, Unclear) else found


def is_denied(before: str, after: str = "") -> bool:
    """Whether the words around a value deny or question it, as in "it is not 8" and "8 is wrong"."""
    return bool(_DENIED.search(before[-CONTEXT:]) or _RETRACTED.match(after))


def is_alternative(before: str) -> bool:
    """Whether a value is offered after another, as by "or"."""
    return bool(_OFFERED.search(before[-CONTEXT:]))


def refuses(text: str) -> bool:
    """Whether the text says that it has no answer."""
    return bool(_REFUSAL.search(text))


def is_unfinished(text: str) -> bool:
    """Whether the last sentence announces work that never comes, as "Let's now solve for n = 3" does."""
    return "et" in text and bool(_PLAN.search(text[-_LONGEST_PLAN:].rstrip()))


def without_markup(text: str) -> str:
    """The text without Markdown's emphasis, and without LaTeX's delimiters and fonts."""
    if not _MARKUP_CHARACTER.search(text):
        return text
    return _MARKUP.sub(lambda found: _MARKUP.sub("", found[1] or ""), text)


def _decide(text: str, read: Reader[_Value], form: Form) -> _Value | Unclear | None:
    values: list[_Value | Unclear] = []
    strongest, start, last_value = _LABEL_RANK, 0, 0
    for mark, following in _marks(text):
        before = text[max(mark.start() - CONTEXT, 0) : mark.start()]
        value = _read_mark(mark, following, read, is_nested=form != "unmarked")
        if value is None and not _NO_ANSWER.match(following):
            # A label with no value still sets aside the working before it.
            start = mark.end()
            continue
        lead = without_markup(before)
        if value is None or is_denied(lead) or is_alternative(lead):
            value = UNCLEAR
        if (rank := _rank(mark, before)) > strongest:
            strongest, values = rank, []
        values.append(value)
        last_value = mark.end()
    if not values:
        if (value := read(Statement(text[start:], form))) is None:
            return None
        values.append(value)
    # A reply that takes its answer back must come to the same one again.
    if corrections := list(_CORRECTION.finditer(text, last_value)):
        corrected = read(Statement(text[corrections[-1].end() :], "unmarked"))
        values.append(UNCLEAR if corrected is None else corrected)
    return values[0] if all(value == values[0] for value in values) else UNCLEAR


def _marks(text: str) -> Iterator[tuple[re.Match[str], str]]:
    """Each mark, with the text from there to the next. What other JSON fields hold is not looked at."""
    marks = list(_MARK.finditer(text))
    ends = [*(mark.start() for mark in marks[1:]), len(text)]
    for mark, end in zip(marks, ends, strict=False):
        is_empty_box = mark["closed"] and not mark["box"].strip()
        if not mark["other_field"] and not is_empty_box:
            yield mark, text[mark.end() : end]


def _read_mark(mark: re.Match[str], following: str, read: Reader[_Value], is_nested: bool) -> _Value | Unclear | None:
    if mark["box"] is not None:
        enclosed = mark["box"] if mark["closed"] else ""
    elif mark["field"] is not None:
        enclosed = _ESCAPE.sub(lambda escape: json.loads(f'"{escape[0]}"'), mark["field"].strip().strip('"'))
        following = " " + following.lstrip(" ,}")
    elif mark["tag"] is not None:
        enclosed = mark["tag"]
    else:
        return read(Statement(following, "labelled"))
    if not is_nested and _MARK.search(enclosed):
        value = _decide(enclosed, read, "enclosed")
    else:
        value = read(Statement(enclosed, "enclosed", following))
    return UNCLEAR if value is None else value


def _rank(mark: re.Match[str], before: str) -> int:
    if mark["field"] is not None or mark["tag"] is not None:
        return _FINAL_RANK
    if mark["box"] is not None:
        return _FINAL_RANK if "final answer" in before.lower() else _BOX_RANK
    return _FINAL_RANK if before.lower().endswith("final ") else _LABEL_RANK
