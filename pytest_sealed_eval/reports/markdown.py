"""Reports as Markdown, for a comment on a pull request or for a job summary."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from textwrap import dedent

from ..core.text import count, one_line, printable
from ..runs.report import Report
from .blocks import Block, Note, Panel, Table, clip
from .sections import degenerates, notes, registry, release, scores, slices, usage, verdict
from .text_page import TextPage

MOST_BYTES = 60_000
"""GitHub takes 65,536 characters in a comment and 1 MiB in a job summary. The rest is left for the user's own words."""

_CLOSING_BYTES = 200
_SIGNS = {"released": "✅", "sound": "✅", "refused": "❌", "invalid": "⛔", "undecided": "⚠️"}
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", re.I)
_ESCAPED_CODE = re.compile(r"(?<![^\s(])\\`((?:[\w.:/=, -]|\\_)+)\\`(?![^\s).,:;?])")
"""Escaped backticks around a plain name or command. Anything that could be markup stays escaped."""
_LIST_MARKER = re.compile(r"^(\d+(?=[.)](?:\s|$))|(?=[-+]))")
# GitHub finds mentions, references and emoji after it has removed escapes, so a word joiner has to break them.
_SHORTHAND = re.compile(r"@(?=\w)|#(?=\d)|(?<=GH)-(?=\d)|(?<!\w):(?=[\w+-]+:)", re.I)


def render(reports: Sequence[Report]) -> str:
    """The worst verdict first, in as much detail as fits in `MOST_BYTES`."""
    ordered = verdict.worst_first(reports)
    for most in (20, 5, 2):
        parts = _fitting(_suite(report, most) for report in ordered)
        if len(parts) == len(ordered):
            return "\n\n".join(parts) + "\n"
    parts = _fitting(map(_outline, ordered))
    left_out = len(ordered) - len(parts)
    rest = f" and {count(left_out, 'suite')}" if left_out else ""
    return "\n\n".join((*parts, f"The details{rest} did not fit here. For all of it, run `sealed report`.\n"))


def _outline(report: Report) -> Iterator[str]:
    yield _title(report)
    yield from _blocks(dict.fromkeys(chain(islice(verdict.cause(report, 1), 1), notes.grave(report))))
    yield from _next(report)


def _fitting(suites: Iterable[Iterable[str]]) -> list[str]:
    """The first suites that fit, each whole, with room for a closing line."""
    parts, size = [], _CLOSING_BYTES
    for part in map("\n\n".join, suites):
        size += len(part.encode()) + len("\n\n")
        if size > MOST_BYTES:
            break
        parts.append(part)
    return parts


def _suite(report: Report, most: int) -> Iterator[str]:
    yield _title(report)
    figures = chain(
        slices.table(report, min(most, 10)),
        slices.comparison(report),
        scores.in_full(report, min(most, 10)),
        notes.since_baseline(report, most),
    )
    if report.verdict == "released":
        yield from _blocks(release.in_brief(report))
        yield from _folded("Slices", chain(release.left_out(report), figures))
    else:
        in_sight = chain(
            verdict.cause(report, most),
            verdict.failed_trials(report, min(most, 3)),
            figures,
            usage.spending(report),
            notes.notices(report),
            notes.caveats(report),
        )
        yield from _blocks(in_sight, paths=list(verdict.named_paths(report)))
    yield from _folded("Advice", chain(degenerates.remarks(report, 2), notes.advice(report, most)))
    for section in registry.SECTIONS:
        yield from _folded(section.title, section.blocks(report, most))
    yield from _next(report)


def _folded(title: str, blocks: Iterable[Block]) -> Iterator[str]:
    if body := "\n\n".join(_blocks(blocks)):
        yield f"<details><summary>{_text(title)}</summary>\n\n{body}\n\n</details>"


def _title(report: Report) -> str:
    word = verdict.word(report)
    title = f"{word.capitalize()}: {_text(verdict.identity(report))}"
    if report.verdict != "released":
        return f"## {_SIGNS[word]} {title}"
    sign = _SIGNS["undecided" if notes.grave(report) else word]
    return " · ".join(filter(None, (f"## {sign} {title}", _text(release.compared(report)))))


def _next(report: Report) -> Iterator[str]:
    if report.next:
        yield f"Next:\n\n{_fenced(one_line(report.next, 2000), 'sh')}"


def _blocks(blocks: Iterable[Block], paths: Sequence[str] = ()) -> Iterator[str]:
    for block in blocks:
        match block:
            case Note():
                text = f"<strong>{_prose(block.text)}</strong>" if block.tone == "strong" else _prose(block.text)
                yield text + (f"<br>{_prose(block.advice)}" if block.advice else "")
                if block.code:
                    yield _fenced(clip(printable(block.code), 2000), "yaml")
            case Panel():
                page = TextPage(110, paths=paths)
                page.add([block])
                yield _fenced(dedent(str(page)), "text")
            case Table():
                yield _table(block)


def _table(table: Table) -> str:
    from tabulate import tabulate

    rows = [[_text(cell) for cell in row] for row in table.rows]
    for position in table.marked:
        rows[position][0] = f"<strong>{rows[position][0]}</strong>"
    header = tuple(map(_text, table.header))
    cells = [[one_line(cell, 1000) for cell in row] for row in (header, *rows)]
    align = ["left" if letter == "l" else "right" for letter in table.align]
    return tabulate(cells, "firstrow", "pipe", disable_numparse=True, colalign=align)


def _prose(text: str) -> str:
    """Like `_text`, but a key or a command in backticks shows as code."""
    return _ESCAPED_CODE.sub(lambda found: "`" + found[1].replace("\\", "") + "`", _text(text))


def _text(text: str) -> str:
    """Text that reads as it was written: no markup, link, mention or line of its own."""
    lines = []
    for line in printable(clip(text, 1500)).strip().split("\n"):
        without_shorthand = _SHORTHAND.sub("\\g<0>\u2060", line.strip())
        lines.append(_MARKUP.sub(r"\\\g<0>", without_shorthand))
    return _LIST_MARKER.sub(r"\1\\", "<br>".join(lines))


def _fenced(text: str, language: str) -> str:
    longest_inside = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest_inside + 1)
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"
