"""Breaking text into lines, but never inside a path or a command: those are there to be copied."""

import re
from collections.abc import Iterable, Iterator
from textwrap import TextWrapper

from ..core.commands import COMMANDS
from ..core.text import printable

Span = tuple[int, int]

_CODE = r"`[^`\n]+`"
_QUOTED = r"""(?:"[^"\n]*"|'[^'\n]*')"""
_PROGRAM = (
    rf"\b(?:sealed (?:{'|'.join(COMMANDS)})\b"
    r"|git (?:fetch|restore|checkout|add|commit)\b|(?:uv )?pip install\b|(?:pytest|python3?) (?=-)|cmd:)"
)
# A full stop after a space or a dot is a folder, as in `sealed seal . -m "why"`.
_END_OF_CLAUSE = r"(?:[,;]|(?<![ .])\.|\)[.,;]?)(?: |$)"
_COMMAND = rf"{_PROGRAM}(?:{_QUOTED}|(?!{_END_OF_CLAUSE})[^\n])*"
_CODE_OR_COMMAND = re.compile(f"{_CODE}|{_COMMAND}", re.MULTILINE)
_QUOTATION = re.compile(rf"(?<!\w){_QUOTED}+(?!\w)")
_WORD = re.compile(r"\S+")
_PART_OF_PATH = re.compile(r"[/\\]|\w\.[a-z]\w{1,5}\b")
_FRACTION = re.compile(r"\W*[\d,.]+/[\d,.]+\W*")
_MOST_SPACES_IN_A_NAME = 4
_GLUE = "\x00"
"""Stands for a space at which no line may break. Printable text never holds it."""


def wrap(paragraph: str, width: int, first: str = "", rest: str = "", paths: Iterable[str] = ()) -> list[str]:
    """The lines of a paragraph, made printable, with `first` before the first line and `rest` before the others.

    A line is wider than `width` only if it holds one piece that cannot be broken: a word, or one of `whole_spans`.
    """
    text = printable(paragraph)
    characters = list(text)
    for start, end in whole_spans(text, paths):
        characters[start:end] = text[start:end].replace(" ", _GLUE)
    wrapper = TextWrapper(width, first, rest, break_on_hyphens=False, break_long_words=False)
    return [line.replace(_GLUE, " ") for line in wrapper.wrap("".join(characters))]


def whole_spans(text: str, paths: Iterable[str] = ()) -> Iterator[Span]:
    """Where the backticked code, the commands and the paths are. Spans may overlap.

    Text does not show where an unquoted path such as `my cases.csv` starts or ends, so callers name those in `paths`.
    """
    yield from (found.span() for found in _CODE_OR_COMMAND.finditer(text))
    yield from (found.span() for found in _QUOTATION.finditer(text) if _PART_OF_PATH.search(found[0]))
    yield from _unquoted_paths(text)
    for path in paths:
        yield from (found.span() for found in re.finditer(re.escape(path), text))


def _unquoted_paths(text: str) -> Iterator[Span]:
    """A word with a slash reaches on to the next part of a path, if that follows soon and in the same clause."""
    start, spaces_left = 0, 0
    for word in _WORD.finditer(text):
        if _PART_OF_PATH.search(word[0]) and not _FRACTION.fullmatch(word[0]):
            if spaces_left <= 0:
                start = word.start()
            yield start, word.end()
            has_slash = "/" in word[0] or "\\" in word[0]
            spaces_left = _MOST_SPACES_IN_A_NAME if has_slash else 0
        else:
            spaces_left -= 1
        if word[0].endswith((",", ";", ":", ".")):
            spaces_left = 0
