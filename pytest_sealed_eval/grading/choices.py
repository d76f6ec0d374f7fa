"""Telling whether a text commits to one option, when the other options are not known."""

import re

_MARKUP = re.compile(r"[*`$]|\\(?:boxed|text)\b")
_ANNOUNCEMENT = re.compile(r"\banswer(?: is\b:?|:)", re.IGNORECASE)
_DENIAL = re.compile(r"(?:\b(?:not|never|wrong|incorrect|doubt)|n['\u2019]t)\b[^.,;:!?\n]*\Z", re.IGNORECASE)
_REASON = r",? (?:because|since)\b"
_LETTER = re.compile(
    r"(?:(?:option|choice) )?+[(\[{\"']*+([a-z]|[0-9]++)"
    rf"(?:[)\]}}\"']|[.:!](?!\w)| [-\u2013\u2014] |[ \t\r]*+(?:\n|\Z)|{_REASON}| is (?:correct|right)\b)",
    re.IGNORECASE,
)
# Ways to name an option: in brackets, at the head of a line, on its own, or after a word of doubt.
_MENTION = re.compile(
    r"(?<!\w[(\[])\b([A-Za-z]|[0-9]{1,2})[)\]]"
    r"|(?:^|[.,;:/)] ?)([A-Z])(?=[.,:?]?(?: |$))(?! [a-z])"
    r"|^([a-z]|[0-9]{1,2})(?:[.:] |$)"
    r"|\b(?i:or|maybe|perhaps|possibly|actually|also|be) (?i:option )?([A-Z]|[b-z]|[0-9]{1,2})\b(?!['\u2019])",
    re.MULTILINE,
)
_BECAUSE = re.compile(_REASON)


def label(text: str) -> str:
    """An option without its letter case, brackets, quotes and final stop."""
    return " ".join(text.casefold().split()).strip("()[]{}\"'.!*`$ ")


def commits(text: str, option: str) -> bool:
    """Whether `text` chooses `option`, which is a `label`, and nothing else."""
    if label(text) == option:
        return True
    lead, *announced = _ANNOUNCEMENT.split(_MARKUP.sub("", text))
    before_last_announcement = [lead, *announced][-2] if announced else ""
    if _DENIAL.search(before_last_announcement[-80:]):
        return False
    if not _LETTER.fullmatch(option):
        statements = [_paragraph(part) for part in announced] or [lead]
        without_reasons = [_BECAUSE.split(each, maxsplit=1)[0] for each in statements]
        return all(label(each) == option for each in without_reasons)
    *earlier, final = announced or [lead]
    earlier_choices = [paragraph for paragraph in map(_paragraph, earlier) if _LETTER.match(paragraph)]
    return all(_names_only(each, option) for each in (*earlier_choices, final.strip()))


def _paragraph(text: str) -> str:
    return text.strip().partition("\n\n")[0]


def _names_only(statement: str, option: str) -> bool:
    chosen = _LETTER.match(statement)
    if not chosen or statement[chosen.end() :].lstrip().startswith(("?", "is not", "is wrong", "is incorrect")):
        return False
    mentioned = ("".join(groups) for groups in _MENTION.findall(statement, chosen.end(1)))
    rivals = [each for each in mentioned if each.isdigit() == option.isdigit()]
    return all(each.lower() == option for each in (chosen[1], *rivals))
