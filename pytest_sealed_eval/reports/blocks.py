"""The few shapes in which reports say things, whatever the format. They hold raw text, and each format escapes it."""

from typing import Literal

from ..core.values import Frozen

Tone = Literal["plain", "strong", "quiet", "warning", "bad"]


class Note(Frozen):
    """A paragraph, with what to do about it and text to paste."""

    text: str
    tone: Tone = "plain"
    advice: str = ""
    code: str = ""


class Panel(Frozen):
    """A title with labelled values under it. `marked` are the positions of the rows that say what went wrong."""

    title: str
    aside: str
    rows: tuple[tuple[str, str], ...]
    marked: tuple[int, ...] = ()


class Table(Frozen):
    """`align` has `l` or `r` for each column. `marked` are the positions of the rows that fell short."""

    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    align: str
    marked: tuple[int, ...] = ()


Block = Note | Panel | Table


def clip(text: str, most: int) -> str:
    """The start and the end of a text that has more than `most` characters."""
    if len(text) <= most + 40:
        return text
    return f"{text[: most - most // 4]} [{len(text) - most:,} characters left out] {text[-(most // 4) :]}"


def out_of(passed: float, cases: int) -> str:
    """A sum of pass rates over its cases. It is shown as a whole number only if it is one."""
    passed = round(passed, 9)
    whole = int(passed)
    return f"{whole:,}/{cases:,}" if passed == whole else f"{whole + min(max(passed - whole, 0.1), 0.9):,.1f}/{cases:,}"
