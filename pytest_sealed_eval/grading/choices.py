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
    r"\b([A-Za-z]|[0-9]{1,2})[)\]]"
    r"|(?:^|[.,;:/)] ?)([A-Z])(?=[.,:?]?(?: |$))(?! [a-z])"
    r"|^([a-z]|[0-9]{1,2})(?:[.:] |$)"
    r"|\b(?i:or|maybe|perhaps|possibly|actually|also|be) (?i:option )?([A-Z]|[b-z]|[0-9]{1,2})\b(?!['\u2019])",
    re.MULTILINE,
)
_WORDS_END = re.compile(rf"{_REASON}|\n\s*\n")


def label(text: str) -> str:
    """An option without its letter case, brackets, quotes and final stop."""
    return " ".join(text.casefold().split()).strip("()[]{}\"'.!*`$ ")


def commits(text: str, option: str) -> bool:
    """Whether `text` chooses `option`, which is a `label`, and nothing else."""
    if label(text) == option:
        return True
    parts = _ANNOUNCEMENT.split(_MARKUP.sub("", text))
    if len(parts) > 1 and _DENIAL.search(parts[-2][-80:]):
        return False
    *earlier, final = [part.strip() for part in parts[1:] or parts]
    if not _LETTER.fullmatch(option):
        return all(label(_WORDS_END.split(part, maxsplit=1)[0]) == option for part in (*earlier, final))
    chosen = _LETTER.match(final)
    if not chosen or final[chosen.end() :].lstrip().startswith(("?", "is not", "is wrong", "is incorrect")):
        return False
    named = [found[1] for part in (*earlier, final) if (found := _LETTER.match(part))]
    mentioned = ("".join(groups) for groups in _MENTION.findall(final, chosen.end(1)))
    named += [each for each in mentioned if each.isdigit() == option.isdigit()]
    return all(each.lower() == option for each in named)
