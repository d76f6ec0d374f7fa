"""The options of a multiple-choice case."""

import re
from string import ascii_uppercase

from ..core.case import Case
from ..core.values import Frozen, Json, as_text

_KEYS = ("choices", "options")
_LABELLED = re.compile(r"(?:^|(?<=\s))\(?([A-Za-z])[).:][ \t]+")


class ChoiceOption(Frozen):
    """An option's `text`, and the `answer` that picks it, written in the way that the reference is."""

    answer: str
    text: str


def options(case: Case) -> list[ChoiceOption]:
    """The options in the case's input, in order. Empty unless there are several and the reference picks one."""
    if case.reference is None:
        return []
    right = case.reference.answer
    texts = _texts(case.input)
    if len(texts) < 2:
        return []
    if as_text(right) in texts:
        return [ChoiceOption(text, text) for text in texts]
    letters = ascii_uppercase[: len(texts)]
    written = as_text(right).strip()
    letter = written.strip("().")
    if len(letter) == 1 and letter.upper() in letters:
        labels = letters if letter.isupper() else letters.lower()
        return [ChoiceOption(written.replace(letter, label), text) for label, text in zip(labels, texts, strict=False)]
    return []


def _texts(question: Json) -> list[str]:
    """The options' texts: under `choices` or `options`, under the keys A, B and so on, or labelled within a text."""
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
    listed = [_listed(value) for value in keyed.values() if isinstance(value, str)]
    return max(listed, key=len, default=[])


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
