"""The options of a multiple-choice case, and the agents that pick one without reading the question."""

import re
from string import ascii_uppercase

from ..core.case import Attempt, Case
from ..core.values import Json, as_text

_KEYS = ("choices", "options")
_LABELLED = re.compile(r"(?:^|(?<=\s))\(?([A-Za-z])[).:][ \t]+")


def options(case: Case) -> list[tuple[str, str]]:
    """For each option, the answer that picks it, written as the reference is, and its text. Empty if there are none."""
    if case.reference is None:
        return []
    right = case.reference.answer
    texts = _texts(case.input)
    if len(texts) < 2:
        return []
    if as_text(right) in texts:
        return [(text, text) for text in texts]
    letters = ascii_uppercase[: len(texts)]
    written = as_text(right).strip()
    letter = written.strip("().")
    if len(letter) == 1 and letter.upper() in letters:
        labels = letters if letter.isupper() else letters.lower()
        return [(written.replace(letter, label), text) for label, text in zip(labels, texts, strict=False)]
    return []


def first_option(case: Case) -> Attempt:
    return Attempt(next((answer for answer, _ in options(case)), ""))


def longest_option(case: Case) -> Attempt:
    return Attempt(max(options(case), key=lambda option: len(option[1]), default=("", ""))[0])


def _texts(question: Json) -> list[str]:
    if isinstance(question, str):
        return _listed(question)
    if not isinstance(question, dict):
        return []
    keyed = {key.lower(): value for key, value in question.items()}
    for key in _KEYS:
        found = keyed.get(key)
        if isinstance(found, list | dict):
            return [as_text(each) for each in (found.values() if isinstance(found, dict) else found)]
    if "a" in keyed and "b" in keyed:
        return [as_text(keyed[letter]) for letter in ascii_uppercase.lower() if letter in keyed]
    return max((_listed(value) for value in keyed.values() if isinstance(value, str)), key=len, default=[])


def _listed(text: str) -> list[str]:
    """The last run of options labelled A, B, C and so on."""
    run: list[re.Match[str]] = []
    for label in _LABELLED.finditer(text):
        position = ascii_uppercase.index(label[1].upper())
        if position == 0:
            run = [label]
        elif position == len(run):
            run.append(label)
    ends = [label.start() for label in run[1:]] + [len(text)]
    return [text[label.end() : end].partition("\n")[0].strip() for label, end in zip(run, ends, strict=False)]
