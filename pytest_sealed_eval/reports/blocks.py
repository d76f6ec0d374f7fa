"""The few shapes in which reports say things, whatever the format. They hold raw text, and each format escapes it."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence, Sized
from typing import Literal

from ..core.text import count
from ..core.values import Frozen

Tone = Literal["plain", "strong", "quiet", "warning", "bad"]
_ROOM_FOR_NOTICE = 40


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


def positions(flags: Iterable[bool]) -> tuple[int, ...]:
    """The positions of the true flags, for the `marked` of a panel or a table."""
    return tuple(position for position, flag in enumerate(flags) if flag)


def table_of(rows: Sequence[Mapping[str, str]], on_the_left: Container[str], marked: Iterable[bool]) -> Table:
    """One or more rows with the same keys, without the columns that would be empty. `marked` has a flag for each."""
    header = tuple(column for column in rows[0] if any(row[column] for row in rows))
    body = tuple(tuple(row[column] for column in header) for row in rows)
    return Table(header, body, "".join("l" if column in on_the_left else "r" for column in header), positions(marked))


def more(everything: Sized, shown: int, noun: str) -> Iterator[Note]:
    """A note that says how many of `everything` were left out, if any were."""
    left_out = len(everything) - shown
    if left_out > 0:
        yield Note(f"... and {count(left_out, 'more ' + noun)}.", "quiet")


def clip(text: str, most: int) -> str:
    """The start and the end of a text that has more than `most` characters, with a notice between them."""
    if len(text) <= most + _ROOM_FOR_NOTICE:
        return text
    from_end = most // 4
    return f"{text[: most - from_end]} [{len(text) - most:,} characters left out] {text[-from_end:]}"


def out_of(passed: float, cases: int) -> str:
    """A sum of pass rates over its cases. It is shown as a whole number only if it is one."""
    passed = round(passed, 9)
    whole = int(passed)
    if passed == whole:
        return f"{whole:,}/{cases:,}"
    fraction = min(max(passed - whole, 0.1), 0.9)
    return f"{whole + fraction:,.1f}/{cases:,}"
