"""A report as terminal text."""

import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from textwrap import TextWrapper

from msgspec.structs import replace

from ..core.text import one_line, printable
from ..runs.report import Report
from . import figures, notes, verdict
from .blocks import Block, Note, Panel, Table, clip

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
_OUT_OF_SIGHT = 20
"""After this many lines, the cause of an invalid verdict is given again."""
# GitHub Actions obeys log lines that start with `::` or hold `##[`.
_WORKFLOW_COMMAND = re.compile(r"^\s*:(?=:)|##(?=\[)", re.MULTILINE)


def screen() -> tuple[int, bool]:
    """The width of standard output, and whether it takes colour."""
    wanted = bool(os.environ.get("FORCE_COLOR")) or (sys.stdout.isatty() and os.environ.get("TERM") != "dumb")
    return shutil.get_terminal_size((100, 24)).columns, wanted and not os.environ.get("NO_COLOR")


def render(report: Report, *, width: int = 100, color: bool = False, verbose: bool = False) -> str:
    """The verdict, its cause, the figures and what to do next: about a screen, unless `verbose`."""
    page = Page(width, color)
    word = verdict.word(report)
    page.line(f"{page.paint(word.upper(), word)}  {verdict.identity(report)}")
    page.add(verdict.cause(report, 16 if verbose else 12))
    told = len(page)
    for group in _detailed(report) if verbose else _brief(report):
        page.gap()
        page.add(group)
    if report.problems and len(page) - told > _OUT_OF_SIGHT:
        page.gap()
        page.line(f"{page.paint(word.upper(), word)}, as said above:")
        page.add(verdict.cause(report, 3))
    if report.next:
        page.line(f"{page.paint('next:', 'strong')} {one_line(report.next, 10_000)}")
    return str(page)


def _brief(report: Report) -> Iterator[Iterable[Block]]:
    blamed = len(report.decision.blamed) if report.decision else 0
    yield verdict.exhibits(report, 3 if blamed <= 3 else 2)
    if not figures.is_partial(report):
        yield figures.slices(report, 6)
        yield chain(figures.comparison(report), figures.breakdown(report, 3) if blamed > 3 else ())
    yield notes.since_baseline(report, 3)
    remarks = chain(notes.survivors(report, 0), notes.findings(report, 3), notes.degenerates(report, 2))
    yield chain(
        figures.consistency(report),
        figures.spending(report),
        notes.calibration(report),
        # Advice on side issues would compete with the cause. `sealed show` has it.
        remarks if report.verdict == "released" else (replace(note, advice="") for note in remarks),
        notes.caveats(report),
    )


def _detailed(report: Report) -> Iterator[Iterable[Block]]:
    yield verdict.exhibits(report, 10)
    yield figures.slices(report, 30)
    yield chain(figures.comparison(report), figures.consistency(report), figures.spending(report))
    yield figures.gate_checks(report, 10)
    yield figures.breakdown(report, 20)
    yield figures.effort(report)
    yield chain(notes.calibration(report), notes.false_accepts(report))
    yield () if report.problems else notes.wrong_verdicts(report, 10)
    yield notes.survivors(report, 0 if report.problems and report.run else 2 if report.problems else 8)
    yield notes.matrix(report, 5)
    yield notes.since_baseline(report, 20)
    yield chain(notes.degenerates(report, 4), notes.findings(report, 10), notes.caveats(report))


class Page:
    """Lines of terminal text. Whatever comes in as a block is escaped, so it cannot steer the terminal."""

    def __init__(self, width: int = 100, color: bool = False, most_lines: int = 12) -> None:
        self.width = max(width, 40)
        self.color = color
        self._most_lines = most_lines
        self._lines: list[str] = []

    def __str__(self) -> str:
        return _WORKFLOW_COMMAND.sub(r"\g<0>\\", "\n".join(line.rstrip() for line in self._lines).strip("\n"))

    def __len__(self) -> int:
        return len(self._lines)

    def paint(self, text: str, style: str) -> str:
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if self.color and style in _STYLES and text else text

    def line(self, text: str) -> None:
        """Add a line as it is."""
        self._lines.append(text)

    def gap(self) -> None:
        if self._lines and self._lines[-1]:
            self._lines.append("")

    def add(self, blocks: Iterable[Block]) -> None:
        indent = ""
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
        self._lines += (self.paint(line, note.tone) for line in self._wrap(note.text, indent, indent + "  "))
        if note.advice:
            self._lines += self._wrap(note.advice, indent + "  ", indent + "  ")
        if note.code:
            self._lines += printable(note.code).rstrip().split("\n")  # Not indented, so that it can be pasted.

    def _wrap(self, text: str, first: str, rest: str) -> list[str]:
        # Later lines are indented, so that no text can pass for a verdict or for the next command.
        wrapper = TextWrapper(self.width, subsequent_indent=rest, break_on_hyphens=False, break_long_words=False)
        lines: list[str] = []
        for paragraph in printable(clip(text, self._most_lines * self.width * 2 // 3)).split("\n"):
            wrapper.initial_indent = start = rest if lines else first
            as_it_is = len(start + paragraph) <= self.width or paragraph.startswith("  ")  # Such as a traceback.
            lines += [start + paragraph] if as_it_is else wrapper.wrap(paragraph) or [start]
        if len(lines) > self._most_lines:
            lines[self._most_lines - 4 : -3] = [f"{rest}[{len(lines) - self._most_lines + 1:,} lines left out]"]
        return lines

    def _panel(self, panel: Panel) -> None:
        self.line(f"  {self.paint(one_line(panel.title), 'strong')}   {one_line(panel.aside)}")
        labels = [one_line(label, 30) for label, _ in panel.rows]
        column = max(map(len, labels), default=0) + 3
        for position, (label, (_, value)) in enumerate(zip(labels, panel.rows, strict=True)):
            first, *rest = self._wrap(value, " " * (4 + column), " " * (4 + column))
            painted = self.paint(label.ljust(column), "bad" if position in panel.marked else "quiet")
            self._lines += [f"    {painted}{first[4 + column :]}", *rest]
        self.gap()

    def _table(self, table: Table) -> None:
        header, *rows = tabulated(table, "plain").split("\n")
        self.line("  " + self.paint(header.rstrip(), "quiet"))
        for position, row in enumerate(rows):
            self.line("  " + self.paint(row.rstrip(), "bad" if position in table.marked else "plain"))


def tabulated(table: Table, style: str) -> str:
    """The only call of tabulate, which must not read cells such as `007` as numbers."""
    from tabulate import tabulate

    rows = [[one_line(cell, 1000) for cell in row] for row in (table.header, *table.rows)]
    align = ["left" if letter == "l" else "right" for letter in table.align]
    # As a row like the others, the header adds no padding, which keeps a table within 80 columns.
    headers = () if style == "plain" else "firstrow"
    return tabulate(rows, headers, style, disable_numparse=True, colalign=align)
