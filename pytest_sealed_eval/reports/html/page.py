"""Reports as one HTML file that needs nothing else."""

from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping, Sequence
from hashlib import sha256
from importlib.resources import files
from itertools import chain

from ...core.text import one_line
from ...core.values import encode
from ...runs.report import Report
from ...runs.store import Run
from ..blocks import Block, Note, Panel, Table, clip
from ..sections import calibration, degenerates, notes, registry, scores, slices, usage, verdict
from .browser import browser_data
from .markup import Markup, scrolling_table, tag
from .plot import heat_matrix, plot

_MOST = 200
_PLACED = (registry.CRITERIA, registry.BREAKDOWN, registry.USAGE, registry.DEGENERATES, registry.CALIBRATION)
"""The sections that have places of their own in `_sections`. Any other follows them."""


def render(reports: Sequence[Report], runs: Mapping[str, Run]) -> str:
    """The worst verdict first. `runs` holds the trials, by run id; without its run a suite shows only outcomes."""
    ordered = verdict.worst_first(reports)
    style, script = ((files(__package__) / name).read_text("utf-8") for name in ("report.css", "report.js"))
    policy = (
        f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; img-src data:; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    title = f"{verdict.word(ordered[0]).capitalize()}: {ordered[0].name}" if ordered else "No suite"
    links = (tag("a", _badge(report), report.name, href=f"#suite-{number}") for number, report in enumerate(ordered, 1))
    suites = (_suite(report, runs.get(report.run or ""), number) for number, report in enumerate(ordered, 1))
    body = tag(
        "body",
        tag("nav", *links, aria_label="Suites") if len(ordered) > 1 else "",
        tag("main", *suites),
        tag("footer", "Written by pytest-sealed-eval."),
        tag("script", Markup(script)),
    )
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">'
        f"{tag('title', one_line(title))}<style>{style}</style></head>{body}</html>\n"
    )


def _hash(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"


def _badge(report: Report) -> Markup:
    return tag("span", verdict.word(report), class_=f"badge {verdict.word(report)}")


def _suite(report: Report, run: Run | None, number: int) -> Markup:
    links, sections = [], []
    for title, parts in _sections(report, run):
        if body := list(parts):
            anchor = f"{title.lower().replace(' ', '-')}-{number}"
            links.append(tag("a", title, href=f"#{anchor}"))
            sections.append(tag("section", tag("h2", title), *body, id=anchor))
    contents = tag("nav", *links, aria_label="Sections") if len(links) > 2 else ""
    return tag("article", _head(report), contents, *sections, id=f"suite-{number}")


def _sections(report: Report, run: Run | None) -> Iterator[tuple[str, Iterable[Markup]]]:
    yield "Slices", _slices(report)
    yield "Findings", _blocks(notes.findings(report, 50))
    yield "Cases", _cases(report, run)
    yield registry.BREAKDOWN.title, _blocks(registry.BREAKDOWN.blocks(report, _MOST))
    yield registry.DEGENERATES.title, chain(heat_matrix(report, 8), _blocks(degenerates.remarks(report, 20)))
    yield registry.CALIBRATION.title, _blocks(calibration.in_full(report, 25))
    yield registry.USAGE.title, _blocks(chain(usage.spending(report), usage.table(report)))
    newest_first = report.history[::-1]
    yield "History", _blocks(notes.history(newest_first[:_MOST]))
    for section in registry.other_than(_PLACED):
        yield section.title, _blocks(section.blocks(report, _MOST))


def _slices(report: Report) -> Iterator[Markup]:
    yield from plot(report, 12)
    yield from _blocks(scores.in_full(report, _MOST))
    yield from _blocks(chain(slices.comparison(report), usage.consistency(report)))
    yield from _folded("Every slice, as a table", slices.table(report, _MOST * 5))
    yield from _folded(registry.CRITERIA.title, registry.CRITERIA.blocks(report, _MOST))


def _head(report: Report) -> Markup:
    digest = report.digest and report.digest[:8]
    run = report.run and f"run {report.run}"
    details = filter(None, (report.version, digest, run))
    return tag(
        "header",
        tag("h1", _badge(report), " ", report.name, " ", tag("small", " · ".join(details))),
        *_blocks(verdict.cause(report, 8)),
        *_folded("The other problems", verdict.problems(report.problems[8:], _MOST * 5)),
        *_blocks(chain(verdict.failed_trials(report, 3), notes.caveats(report), notes.since_baseline(report, 5))),
        tag("p", tag("span", "Next"), tag("code", report.next), class_="next") if report.next else "",
        class_=verdict.word(report),
    )


def _folded(title: str, blocks: Iterable[Block]) -> Iterator[Markup]:
    if body := list(_blocks(blocks)):
        yield tag("details", tag("summary", title), *body)


def _cases(report: Report, run: Run | None) -> Iterator[Markup]:
    if report.summary and report.summary.cases:
        # JSON has `<` only inside strings, where its escape cannot end the element.
        data = encode(browser_data(report, report.summary, run)).decode().replace("<", "\\u003c")
        yield tag(
            "div",
            tag("script", Markup(data), type="application/json"),
            tag("noscript", "The list of cases needs JavaScript. Without it, use: sealed show CASE"),
            class_="browser",
        )


def _blocks(blocks: Iterable[Block]) -> Iterator[Markup]:
    for block in blocks:
        match block:
            case Note():
                advice = tag("span", clip(block.advice, 4000), class_="advice") if block.advice else ""
                yield tag("p", clip(block.text, 4000), advice, class_=block.tone)
                if block.code:
                    yield tag("pre", block.code, tabindex="0")
            case Panel():
                yield _panel(block)
            case Table():
                yield _table(block)


def _panel(panel: Panel) -> Markup:
    rows = (
        tag("div", tag("dt", label), tag("dd", value), class_="marked" if position in panel.marked else "")
        for position, (label, value) in enumerate(panel.rows)
    )
    title = tag("p", tag("b", panel.title), " ", tag("span", panel.aside))
    return tag("div", title, tag("dl", *rows), class_="panel")


def _table(table: Table) -> Markup:
    def cells(name: str, row: Sequence[str]) -> Iterator[Markup]:
        return (tag(name, cell, class_=side) for cell, side in zip(row, table.align, strict=True))

    rows = (
        tag("tr", *cells("td", row), class_="marked" if position in table.marked else "")
        for position, row in enumerate(table.rows)
    )
    return scrolling_table(tag("tr", *cells("th", table.header)), rows)
