"""A right answer beside a changed one, cut down to where they differ."""

import re

from ...core.text import shared_start
from ...core.values import Frozen, Json, as_text

_WORDS = re.compile(r"\s+|(?<!\S)\S{1,24}(?!\S)|[^\s/?&]+|\S")
"""Words and gaps. A long word, such as an address, is split at its separators."""

_CONTEXT = 12
"""So many words and gaps are kept on each side of a difference, and at each end of a long one."""


class Contrast(Frozen):
    """`difference` names the words that differ. It is empty if the texts share none, or need no such help."""

    right: str = ""
    changed: str = ""
    difference: str = ""


def contrast(right: Json, changed: Json) -> Contrast:
    """The two values as short texts. Cuts fall between words, since half a secret could not be hidden."""
    old, new = (_WORDS.findall(as_text(each)) for each in (right, changed))
    start = shared_start(old, new)
    end = shared_start(old[start:][::-1], new[start:][::-1])
    removed, added = (_abridged(words[start : len(words) - end]) for words in (old, new))
    opening = "..." * (start > _CONTEXT) + "".join(old[:start][-_CONTEXT:])
    closing = "".join(old[len(old) - end :][:_CONTEXT]) + "..." * (end > _CONTEXT)
    difference = _in_words(removed.strip(), added.strip()) if start or end else ""
    return Contrast(opening + removed + closing, opening + added + closing, difference)


def _abridged(words: list[str]) -> str:
    if len(words) <= 3 * _CONTEXT:
        return "".join(words)
    return f"{''.join(words[:_CONTEXT]).rstrip()} ... {''.join(words[-_CONTEXT:]).lstrip()}"


def _in_words(removed: str, added: str) -> str:
    if removed and added:
        return f'"{removed}" became "{added}"'
    if added:
        return f'"{added}" was added'
    return f'"{removed}" was left out' if removed else ""
