"""Reports as one HTML file that needs nothing else."""

from base64 import b64encode
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from hashlib import sha256
from importlib.resources import files
from itertools import chain

from ...core.text import count, one_line
from ...core.values import encode
from ...runs.report import Report
from ...runs.store import Run
from ..blocks import Block, Note
from ..sections import calibration, degenerates, notes, registry, release, scores, slices, usage, verdict
from .browser import browser_data
from .elements import elements, folded
from .links import Links
from .markup import Markup, tag
from .matrix import degenerate_tables
from .plot import plot
from .trends import trends

_MOST = 200
_MOST_PROBLEMS = 8


def render(reports: Sequence[Report], runs: Mapping[str, Run]) -> str:
    """The worst verdict first. `runs` holds the trials, by run id; without its run a suite shows only outcomes."""
    ordered = verdict.worst_first(reports)
    style = _source("report.css")
    script = '"use strict";\n' + "".join(map(_source, ("trial.js", "cases.js", "page.js")))
    policy = (
        f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; img-src data:; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    suites = list(zip(ordered, _links(ordered), strict=True))
    switches = (tag("a", *_name_with_badges(report), href=links.address()) for report, links in suites)
    body = tag(
        "body",
        tag("nav", *switches, class_="suites", aria_label="Suites") if len(suites) > 1 else "",
        tag("main", *(_suite(report, runs.get(report.run or ""), links) for report, links in suites)),
        tag("footer", "Written by pytest-sealed-eval."),
        tag("script", Markup(script)),
    )
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">'
        f"{tag('title', one_line(_title(ordered), 300))}<style>{style}</style></head>{body}</html>\n"
    )


def _source(name: str) -> str:
    return (files(__package__) / name).read_text("utf-8")


def _hash(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"


def _title(reports: Sequence[Report]) -> str:
    if len(reports) == 1:
        return f"{verdict.word(reports[0]).capitalize()}: {reports[0].name}"
    verdicts = ", ".join(f"{number} {word}" for word, number in Counter(map(verdict.word, reports)).items())
    return f"{verdicts}: {', '.join(report.name for report in reports)}" if reports else "No suite"


def _links(reports: Sequence[Report]) -> Iterator[Links]:
    """Several runs of one suite get a number after its name."""
    seen: Counter[str] = Counter()
    for report in reports:
        seen[report.name] += 1
        yield Links(report.name if seen[report.name] == 1 else f"{report.name}/{seen[report.name]}", report)


def _name_with_badges(report: Report) -> Iterator[Markup]:
    yield tag("span", verdict.word(report), class_=f"badge {verdict.word(report)}")
    yield tag("span", " ", report.name, " ")
    if grave := notes.grave(report):
        yield tag("span", count(len(grave), "warning"), class_="status warning")


def _suite(report: Report, run: Run | None, links: Links) -> Markup:
    contents, sections = [], []
    for title, parts in _sections(report, run, links):
        if body := list(parts):
            name = title.lower().replace(" ", "-")
            address = links.address(section=name)
            contents.append(tag("a", title, href=address))
            sections.append(tag("section", tag("h2", title), *body, id=address[1:], data_section=name))
    nav = tag("nav", *contents, class_="sections", aria_label="Sections") if len(contents) > 2 else ""
    return tag("article", _head(report, links), nav, *sections, id=links.address()[1:], data_suite=links.suite)


def _sections(report: Report, run: Run | None, links: Links) -> Iterator[tuple[str, Iterable[Markup]]]:
    def show(*blocks: Iterable[Block]) -> Iterator[Markup]:
        return elements(chain(*blocks), links)

    yield "Slices", _slices(report, links)
    yield "Cases", _cases(report, run)
    yield "Findings", show(notes.findings(report, 50))
    yield "Last runs", trends(run, links) if run else ()
    yield registry.BREAKDOWN.title, show(registry.BREAKDOWN.blocks(report, _MOST))
    yield registry.DEGENERATES.title, chain(show(degenerates.remarks(report, 20)), degenerate_tables(report))
    yield registry.CALIBRATION.title, show(calibration.behind(report), calibration.in_full(report, 25))
    yield registry.USAGE.title, show(usage.table(report))
    for section in registry.unplaced():
        yield section.title, show(section.blocks(report, _MOST))
    newest_first = report.history[::-1]
    yield "Versions", show(notes.history(newest_first[:_MOST]))


def _slices(report: Report, links: Links) -> Iterator[Markup]:
    yield from plot(report, 12, links)
    blocks = chain(scores.in_full(report, _MOST), slices.comparison(report), usage.consistency(report))
    yield from elements(blocks, links)
    yield from folded("Every slice, as a table", elements(slices.table(report, _MOST * 5), links))
    yield from folded(registry.CRITERIA.title, elements(registry.CRITERIA.blocks(report, _MOST), links))


def _head(report: Report, links: Links) -> Markup:
    digest = report.digest and report.digest[:8]
    run = report.run and f"run {report.run}"
    details = filter(None, (report.version, digest, run))
    compared = release.compared(report) if report.verdict == "released" else ""
    grounds = chain(
        [Note(f"{compared[0].upper()}{compared[1:]}.")] if compared else (),
        verdict.failed_trials(report, 3),
        notes.caveats(report),
        notes.since_baseline(report, 5),
        usage.spending(report),
        calibration.audit_line(report),
    )
    return tag(
        "header",
        tag("h1", *_name_with_badges(report), tag("small", " · ".join(details))),
        *elements(verdict.cause(report, _MOST_PROBLEMS), links),
        *folded("The other problems", elements(verdict.problems(report.problems[_MOST_PROBLEMS:], _MOST * 5), links)),
        *elements(grounds, links),
        tag("p", tag("span", "Next"), tag("code", report.next), class_="next") if report.next else "",
        class_="warning" if report.verdict == "released" and notes.grave(report) else verdict.word(report),
    )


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
