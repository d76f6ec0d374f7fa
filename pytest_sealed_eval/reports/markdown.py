"""Reports as Markdown, for a comment on a pull request or for a job summary."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from textwrap import dedent

from ..core.text import count, one_line, printable
from ..runs.report import Report
from . import figures, notes, verdict
from .blocks import Block, Note, Panel, Table, clip
from .terminal import Page, tabulated

MOST_BYTES = 60_000
"""GitHub takes 65,536 characters in a comment and 1 MiB in a job summary. The rest is left for the user's own words."""

_SIGNS = {"released": "✅", "sound": "✅", "refused": "❌", "invalid": "⛔", "undecided": "⚠️"}
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", re.I)
_LIST_MARKER = re.compile(r"^(\d+(?=[.)](?:\s|$))|(?=[-+]))")
# GitHub finds mentions, references and emoji after it has removed escapes, so a word joiner has to break them.
_SHORTHAND = re.compile(r"@(?=\w)|#(?=\d)|(?<=GH)-(?=\d)|(?<!\w):(?=[\w+-]+:)", re.I)


def render(reports: Sequence[Report]) -> str:
    """The worst verdict first, in as much detail as fits in `MOST_BYTES`."""
    ordered = verdict.worst_first(reports)
    for most in (20, 5, 2):
        if len(parts := _fitting(_suite(report, most) for report in ordered)) == len(ordered):
            return "\n\n".join(parts) + "\n"
    parts = _fitting(
        (_title(report), *_blocks(islice(verdict.cause(report, 1), 1)), *_next(report)) for report in ordered
    )
    rest = f" and {count(len(ordered) - len(parts), 'suite')}" if len(parts) < len(ordered) else ""
    return "\n\n".join((*parts, f"The details{rest} did not fit here. For all of it, run `sealed report`.\n"))


def _fitting(suites: Iterable[Iterable[str]]) -> list[str]:
    """The first suites that fit, each whole, with room for a closing line."""
    parts, size = [], 200
    for part in map("\n\n".join, suites):
        if (size := size + len(part.encode()) + 2) > MOST_BYTES:
            break
        parts.append(part)
    return parts


def _suite(report: Report, most: int) -> Iterator[str]:
    yield _title(report)
    yield from _blocks(
        chain(
            verdict.cause(report, most),
            verdict.exhibits(report, min(most, 3)),
            figures.slices(report, min(most, 10)),
            figures.comparison(report),
            notes.since_baseline(report, most),
            notes.caveats(report),
            notes.degenerates(report, 2),
            notes.findings(report, min(most, 5)),
        )
    )
    folded = {
        "Gate checks": figures.gate_checks(report, most),
        "Where runs go wrong": figures.breakdown(report, most),
        "Trials and cost": chain(figures.spending(report), figures.consistency(report), figures.effort(report)),
        "Degenerate agents": notes.matrix(report, min(most, 8)),
        "Calibration": notes.calibration_in_full(report, min(most, 5)),
    }
    for title, blocks in folded.items():
        if body := "\n\n".join(_blocks(blocks)):
            yield f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"
    yield from _next(report)


def _title(report: Report) -> str:
    word = verdict.word(report)
    return f"## {_SIGNS[word]} {word.capitalize()}: {_text(verdict.identity(report))}"


def _next(report: Report) -> Iterator[str]:
    if report.next:
        yield f"Next:\n\n{_fenced(one_line(report.next, 2000), 'sh')}"


def _blocks(blocks: Iterable[Block]) -> Iterator[str]:
    for block in blocks:
        match block:
            case Note():
                text = f"<strong>{_text(block.text)}</strong>" if block.tone == "strong" else _text(block.text)
                yield text + (f"<br>{_text(block.advice)}" if block.advice else "")
                if block.code:
                    yield _fenced(clip(printable(block.code), 2000), "yaml")
            case Panel():
                page = Page(110)
                page.add([block])
                yield _fenced(dedent(str(page)), "text")
            case Table():
                rows = [[_text(cell) for cell in row] for row in block.rows]
                for position in block.marked:
                    rows[position][0] = f"<strong>{rows[position][0]}</strong>"
                yield tabulated(Table(tuple(map(_text, block.header)), tuple(map(tuple, rows)), block.align), "pipe")


def _text(text: str) -> str:
    """Text that reads as it was written: no markup, link, mention or line of its own."""
    lines = (_SHORTHAND.sub("\\g<0>\u2060", line.strip()) for line in printable(clip(text, 1500)).strip().split("\n"))
    return _LIST_MARKER.sub(r"\1\\", "<br>".join(_MARKUP.sub(r"\\\g<0>", line) for line in lines))


def _fenced(text: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"
