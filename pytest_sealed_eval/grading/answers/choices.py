"""Telling whether a reply commits to one option, when the other options are not known."""

import re
from functools import partial

from .statements import ALTERNATIVE, UNCLEAR, Statement, Unclear, final_answer, is_denied, refuses, without_markup

_REASON = r",? (?:because|since|as)\b"
_IS_RIGHT = r" is (?:also )?(?:the )?(?:correct|right|best|answer)\b"
_OPTION = r"(?P<option>[A-Za-z]|[0-9]++)"
_CLOSING = r"[)\]}\"'\uff09]"
_LETTER = re.compile(
    rf"[\s:>#]*+(?:- )?(?:(?:therefore|thus|clearly|(?:most )?likely|it is|it's),? )?(?:(?:option|choice|letter):? )?+"
    rf"[(\[{{\"'\uff08 ]*+{_OPTION}"
    rf"(?: ?{_CLOSING}|[.:!\u3002](?!\w)| [-\u2013\u2014(]|[ \t\r]*+(?:\n|\Z)|{_REASON}"
    rf"|(?={_IS_RIGHT}|[,/?]| (?:or|and) ))",
    re.IGNORECASE,
)
_NAMED = re.compile(rf"\b(?i:option|choice) \(?(?P<option>[A-Z]|[0-9]++)\b(?!['.]\w){_CLOSING}?|(?<!\S)\(([A-Z])\)")
_CALLED_RIGHT = re.compile(
    rf"(?:^|\. |\b(?i:so|therefore|thus|hence),? )(?i:option |choice )?"
    rf"\(?([A-Z]|[0-9]{{1,2}})\)?{_IS_RIGHT}(?: \w++)?\.?\Z"
)
_SENTENCE = re.compile(r"\s*+(?:[^.\n]|\.(?=\S))*+")

# The ways in which text after an option puts another beside it.
_ALONE = rf"(?:{_CLOSING}(?! [a-z])|(?= *+(?:[,;/|?\n]|[.:](?!\w)|\Z|(?:and|or|[A-Z])\b))(?!,? (?:and )?II))"
_JOINED = re.compile(
    rf"(?:[\s.,;/|&]|\band\b|\bor\b){{0,12}}+(?i:option )?[(\[]?{_OPTION}{_ALONE}"
    r"|,? ?(?:and|or|[/&]) ?(?i:option )?\(?([A-Z])\b"
)
_OFFERED = re.compile(
    rf"{ALTERNATIVE}\b(?P<option>[A-Z]|[b-z]|[0-9]{{1,2}})\b(?:{_CLOSING}|{_ALONE}|(?<![AI]) )"
    rf"|\b([A-Z]|[0-9]{{1,2}})\)?{_IS_RIGHT}"
)
_LISTED = re.compile(
    r"(?<!ption )(?<!hoice )(?<!\S)[(\[]?(?P<option>[A-Za-z]|[0-9]{1,2})[)\]]|^([A-Za-z]|[0-9]{1,2})(?:[.:] |$)",
    re.MULTILINE,
)

_OPPOSITES = {"yes": "no", "no": "yes", "true": "false", "false": "true"}
_WORDS_END = re.compile(rf"[.,;:!](?:\s|\Z)|\n| [-\u2013\u2014] |{_REASON}")
_EXPLANATION = re.compile(
    r"\W*+(?:\Z|(?:because|since|as|the|it|this|that|there|they|both|he|she|we|i|you) \w|(?:[\w'-]++ ){3}\w"
    r"|(?:explanation|reason|reasoning|confidence):)",
    re.IGNORECASE,
)
_NEXT_ITEM = re.compile(r"[,;\n] *+(?!\s|(?:because|since|as)\b|\w++:)")
_SECOND_THOUGHT = re.compile(r"\W*+(?:or|maybe|perhaps|actually|wait)\b", re.IGNORECASE)


def label(text: str) -> str:
    """An option without its letter case, brackets, quotes and final stop."""
    return " ".join(text.casefold().split()).strip("()[]{}\"'.!*`$ ")


def commits(reply: str, option: str) -> bool:
    """Whether the reply chooses `option`, which is a `label`, and nothing else."""
    if len(reply) <= 2 * len(option) + 8 and label(reply) == option:
        return True
    is_letter = re.fullmatch(_OPTION, option)
    read = partial(_read_letter, option.isdigit()) if is_letter else partial(_read_words, option)
    return final_answer(reply, read) == option


def _read_letter(numbered: bool, statement: Statement) -> str | Unclear | None:
    """The option that a statement starts with or, failing that, plainly names."""
    text = without_markup(statement.text)
    chosen = _LETTER.match(text)
    if not chosen or chosen["option"].isdigit() != numbered:
        return (
            _closing_letter(numbered, text)
            if statement.form == "unmarked"
            else _named_letter(numbered, text, statement)
        )
    option, rest = chosen["option"].lower(), text[chosen.end() :] + without_markup(statement.after)
    # Once the answer is marked, later sentences may go through the other options.
    listing_end = len(rest) if statement.form == "unmarked" else _first_sentence_end(rest)
    mentions = [_JOINED.match(rest), *_OFFERED.finditer(rest), *_LISTED.finditer(rest, 0, listing_end)]
    rivals = {_option(each) for each in mentions if each and _option(each).isdigit() == numbered}
    return UNCLEAR if rivals - {option} or is_denied("", rest) else option


def _closing_letter(numbered: bool, text: str) -> str | None:
    """The option that is alone on the last line, or is the only one called right and is so in the last sentence."""
    earlier, _, last_line = text.rstrip().rpartition("\n")
    if re.fullmatch(_OPTION, option := label(last_line)):
        is_clear = not _LISTED.search(earlier) and not is_denied(earlier.rstrip())
    elif closing := _CALLED_RIGHT.search(last_line):
        option = _option(closing)
        is_clear = {_option(each) for each in _OFFERED.finditer(text)} == {option}
    else:
        return None
    return option if is_clear and option.isdigit() == numbered else None


def _named_letter(numbered: bool, text: str, statement: Statement) -> str | Unclear | None:
    """The option that the sentence after a mark names, as in "45 mL, option C"."""
    sentence = _SENTENCE.match(text)
    named = _NAMED.search(text, 0, sentence.end() if sentence else 0)
    if not named or _option(named).isdigit() != numbered:
        return None
    before = text[: named.start()]
    if re.search(r"\b(?:not|or|either|between)\b|n't", before) or refuses(before):
        return UNCLEAR
    return _read_letter(numbered, statement._replace(text=f"({_option(named)}){text[named.end() :]}"))


def _read_words(option: str, statement: Statement) -> str | Unclear | None:
    """The option, if the statement starts with it, and what follows is an explanation and no further option."""
    text = without_markup(statement.text).strip().lstrip(": ")
    if not text:
        return None
    if option in (label(statement.text), label(text)):
        rest = ""
    elif (end := _WORDS_END.search(text, len(option))) and label(text[: end.start()]) == option:
        rest = text[end.start() :]
    else:
        return UNCLEAR
    after = without_markup(statement.after)
    opposite = _OPPOSITES.get(option)
    is_reversed = opposite and re.search(rf"\b{opposite}(?:[.,!]|$)", rest + after, re.IGNORECASE | re.MULTILINE)
    is_doubted = _SECOND_THOUGHT.match(rest + after) or is_denied("", rest + after) or refuses(rest)
    # After "yes" a comma leads to the reasons. After any other option it may lead to the next of a list.
    may_be_list = not opposite and _NEXT_ITEM.match(rest)
    return option if _EXPLANATION.match(rest) and not (is_reversed or is_doubted or may_be_list) else UNCLEAR


def _first_sentence_end(text: str) -> int:
    """Where the sentence or the paragraph ends, whichever comes first."""
    end = re.search(r"(?<!\b[A-Z])\.\s|\n *+\n", text)
    return end.start() if end else len(text)


def _option(mention: re.Match[str]) -> str:
    return "".join(mention.groups("")).lower()
