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
from .. import figures, notes, verdict
from ..blocks import Block, Note, Panel, Table, clip
from .browser import browser_data
from .markup import Markup, tag
from .plot import heat_matrix, plot

_MOST = 200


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
    body = tag(
        "body",
        tag("nav", *links, aria_label="Suites") if len(ordered) > 1 else "",
        tag("main", *(_suite(each, runs.get(each.run or ""), number) for number, each in enumerate(ordered, 1))),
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
    sections: dict[str, Iterable[Markup]] = {
        "Slices": chain(
            plot(report, 12),
            _blocks(chain(figures.comparison(report), figures.consistency(report))),
            _folded("Every slice, as a table", figures.slices(report, _MOST * 5)),
            _folded("Gate checks", figures.gate_checks(report, _MOST)),
        ),
        "Findings": _blocks(notes.findings(report, 50)),
        "Cases": _cases(report, run),
        "Where runs go wrong": _blocks(figures.breakdown(report, _MOST)),
        "Degenerate agents": chain(heat_matrix(report, 8), _blocks(notes.degenerates(report, 20))),
        "Calibration": _blocks(notes.calibration_in_full(report, 25)),
        "Trials and cost": _blocks(chain(figures.spending(report), figures.effort(report))),
        "History": _blocks(notes.history(report.history[::-1][:_MOST])),
    }
    filled = {title: body for title, parts in sections.items() if (body := list(parts))}
    anchors = {title: f"{title.lower().replace(' ', '-')}-{number}" for title in filled}
    return tag(
        "article",
        _head(report),
        tag("nav", *(tag("a", title, href=f"#{anchors[title]}") for title in filled), aria_label="Sections")
        if len(filled) > 2
        else "",
        *(tag("section", tag("h2", title), *body, id=anchors[title]) for title, body in filled.items()),
        id=f"suite-{number}",
    )


def _head(report: Report) -> Markup:
    details = filter(None, (report.version, report.digest and report.digest[:8], report.run and f"run {report.run}"))
    return tag(
        "header",
        tag("h1", _badge(report), " ", report.name, " ", tag("small", " · ".join(details))),
        *_blocks(verdict.cause(report, 8)),
        *_folded("The other problems", verdict.problems(report.problems[8:], _MOST * 5)),
        *_blocks(chain(verdict.exhibits(report, 3), notes.caveats(report), notes.since_baseline(report, 5))),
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
                rows = (
                    tag("div", tag("dt", label), tag("dd", value), class_="marked" * (position in block.marked))
                    for position, (label, value) in enumerate(block.rows)
                )
                title = tag("p", tag("b", block.title), " ", tag("span", block.aside))
                yield tag("div", title, tag("dl", *rows), class_="panel")
            case Table():
                yield _table(block)


def _table(table: Table) -> Markup:
    def cells(name: str, row: Sequence[str]) -> Iterator[Markup]:
        return (tag(name, cell, class_=side) for cell, side in zip(row, table.align, strict=True))

    rows = (tag("tr", *cells("td", row), class_="marked" * (n in table.marked)) for n, row in enumerate(table.rows))
    whole = tag("table", tag("thead", tag("tr", *cells("th", table.header))), tag("tbody", *rows))
    return tag("div", whole, class_="scroll", tabindex="0")
