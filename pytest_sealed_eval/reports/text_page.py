"""Blocks laid out as lines of text, for a terminal."""

import os
import re
import shutil
import sys
from collections.abc import Iterable
from unicodedata import combining, east_asian_width

from ..core.text import one_line, printable
from .blocks import Block, Note, Panel, Table, clip
from .wrapping import whole_spans, wrap

_STYLES = {
    "strong": "1",
    "quiet": "2",
    "warning": "33",
    "bad": "31",
    "released": "1;32",
    "sound": "1;32",
    "refused": "1;31",
    "invalid": "1;35",
    "undecided": "1;33",
}
_LEAST_WIDTH = 40
_LONGEST_PATH = 4096
_LONGEST_COMMAND = 100_000
_CLOSING_LINES = 3
"""How many of its last lines a text keeps when it is cut."""
# GitHub Actions obeys log lines that start with `::` or hold `##[`.
_WORKFLOW_COMMAND = re.compile(r"^\s*:(?=:)|##(?=\[)", re.MULTILINE)


def screen() -> tuple[int, bool]:
    """The width of standard output, and whether it takes colour."""
    is_terminal = sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
    wants_color = is_terminal or bool(os.environ.get("FORCE_COLOR"))
    width = shutil.get_terminal_size((100, 24)).columns
    return width, wants_color and not os.environ.get("NO_COLOR")


class TextPage:
    """Lines of terminal text. Whatever comes in as a block is escaped, so it cannot steer the terminal.

    One text takes at most `most_lines`. No line breaks inside a command or a path, nor inside one of `paths`.
    """

    def __init__(self, width: int = 100, color: bool = False, most_lines: int = 12, paths: Iterable[str] = ()) -> None:
        self._width = max(width, _LEAST_WIDTH)
        self._color = color
        self._most_lines = most_lines
        self._paths = {printable(path) for path in paths if " " in path}
        self._lines: list[str] = []

    def __str__(self) -> str:
        text = "\n".join(line.rstrip() for line in self._lines).strip("\n")
        return _WORKFLOW_COMMAND.sub(r"\g<0>\\", text)

    def __len__(self) -> int:
        return len(self._lines)

    def paint(self, text: str, style: str) -> str:
        """The text in the colour of a tone or a verdict, or as it is on a page without colour."""
        if self._color and style in _STYLES and text:
            return f"\x1b[{_STYLES[style]}m{text}\x1b[0m"
        return text

    def line(self, text: str) -> None:
        """Add a line as it is, neither escaped nor wrapped."""
        self._lines.append(text)

    def command(self, label: str, command: str) -> None:
        """Add a command to copy, on one line whatever the width."""
        self.line(f"{self.paint(label, 'strong')} {one_line(command, _LONGEST_COMMAND)}")

    def gap(self) -> None:
        """Add an empty line, unless the page is empty or ends with one."""
        if self._lines and self._lines[-1]:
            self._lines.append("")

    def add(self, blocks: Iterable[Block], indent: str = "") -> None:
        """Add blocks that belong together: notes that follow a panel or a table are indented like it."""
        for block in blocks:
            match block:
                case Note():
                    self._note(block, indent)
                case Panel():
                    self._panel(block)
                    indent = "  "
                case Table():
                    self.gap()
                    self._table(block)
                    indent = "  "

    def _note(self, note: Note, indent: str) -> None:
        deeper = indent + "  "
        self._lines += (self.paint(line, note.tone) for line in self._wrap(note.text, indent, deeper))
        if note.advice:
            self._lines += self._wrap(note.advice, deeper, deeper)
        if note.code:
            self._lines += printable(note.code).rstrip().split("\n")  # Not indented, so that it can be pasted.

    def _wrap(self, text: str, first: str, rest: str) -> list[str]:
        lines: list[str] = []
        for paragraph in printable(self._clipped(text)).split("\n"):
            # Later lines are indented, so that no text can pass for a verdict or for the next command.
            indent = rest if lines else first
            fits = len(indent + paragraph) <= self._width
            is_preformatted = paragraph.startswith("  ")  # Such as a traceback.
            if fits or is_preformatted:
                lines.append(indent + paragraph)
            else:
                lines += wrap(paragraph, self._width, indent, rest, self._paths) or [indent]
        if len(lines) > self._most_lines:
            opening = self._most_lines - _CLOSING_LINES - 1
            left_out = len(lines) - opening - _CLOSING_LINES
            lines[opening:-_CLOSING_LINES] = [f"{rest}[{left_out:,} lines left out]"]
        return lines

    def _clipped(self, text: str) -> str:
        """About as much of the text as its lines can hold. Paths and commands come on top, as each takes one line."""
        room = self._most_lines * self._width * 2 // 3
        if len(text) <= room:
            return text
        spans = whole_spans(clip(text, room + _LONGEST_PATH), self._paths)
        unbroken = {position for start, end in spans for position in range(start, end)}
        return clip(text, room + min(len(unbroken), _LONGEST_PATH))

    def _panel(self, panel: Panel) -> None:
        self.line(f"  {self.paint(one_line(panel.title), 'strong')}   {one_line(panel.aside)}")
        rows = [(one_line(label, 30), value) for label, value in panel.rows]
        label_width = max((len(label) for label, _ in rows), default=0) + 3
        indent = " " * (4 + label_width)
        for position, (label, value) in enumerate(rows):
            first, *rest = self._wrap(value, indent, indent)
            painted = self.paint(label.ljust(label_width), "bad" if position in panel.marked else "quiet")
            self._lines += [f"    {painted}{first.removeprefix(indent)}", *rest]
        self.gap()

    def _table(self, table: Table) -> None:
        header, *rows = table_lines(table)
        self.line("  " + self.paint(header, "quiet"))
        for position, row in enumerate(rows):
            self.line("  " + self.paint(row, "bad" if position in table.marked else "plain"))


def table_lines(table: Table) -> list[str]:
    """The header and each row, in aligned columns. Importing a library for this would take longer than a small run."""
    rows = [[one_line(cell, 1000).strip() for cell in row] for row in (table.header, *table.rows)]
    widths = [max(map(_columns_taken, column)) for column in zip(*rows, strict=True)]

    def padded(cell: str, width: int, side: str) -> str:
        padding = " " * (width - _columns_taken(cell))
        return cell + padding if side == "l" else padding + cell

    return ["  ".join(map(padded, row, widths, table.align)).rstrip() for row in rows]


def _columns_taken(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(2 if east_asian_width(letter) in "WF" else 1 for letter in text if not combining(letter))
