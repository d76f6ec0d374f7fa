"""A report as terminal text."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from msgspec.structs import replace

from ..runs.report import Report
from .blocks import Block
from .sections import (
    breakdown,
    calibration,
    degenerates,
    notes,
    registry,
    release,
    scores,
    slices,
    survivors,
    usage,
    verdict,
)
from .text_page import TextPage


def render(report: Report, *, width: int = 100, color: bool = False, verbose: bool = False) -> str:
    """The verdict, its cause, the figures and what to do next: a few lines or a screen, unless `verbose`."""
    page = TextPage(width, color, paths=verdict.named_paths(report))
    word = verdict.word(report)
    is_release = report.verdict == "released"
    heading = page.paint(word.upper(), "undecided" if is_release and notes.grave(report) else word)
    if is_release and not verbose:
        page.line(f"{heading}  {verdict.identity(report)}  {release.compared(report)}")
        page.add(release.in_brief(report), indent="  ")
        return str(page)
    page.line(f"{heading}  {verdict.identity(report)}")
    page.add(verdict.cause(report, 16 if verbose else 12))
    placed = _detailed(report) if verbose else _brief(report)
    others = (section.blocks(report, 20 if verbose else 3) for section in registry.unplaced())
    for group in chain(placed, others):
        page.gap()
        page.add(group)
    if report.next:
        page.command("next:", report.next)
    return str(page)


def render_all(reports: Sequence[Report], *, width: int, color: bool, verbose: bool) -> str:
    """The worst verdict first. Short releases follow each other with no empty line."""
    texts = []
    for report in verdict.worst_first(reports):
        text = render(report, width=width, color=color, verbose=verbose)
        texts.append(text if report.verdict == "released" and not verbose else f"{text}\n")
    return "\n".join(texts).removesuffix("\n")


def _brief(report: Report) -> Iterator[Iterable[Block]]:
    many_blamed = report.decision is not None and len(report.decision.blamed) > 3
    yield verdict.failed_trials(report, 2 if many_blamed else 3)
    if not slices.is_partial(report):
        yield slices.table(report, 6)
        yield scores.table(report, 6)
        yield scores.limits(report)
        yield chain(slices.comparison(report), breakdown.breakdown(report, 3) if many_blamed else ())
    yield notes.since_baseline(report, 3)
    yield chain(
        usage.consistency(report),
        usage.spending(report),
        # Advice on side issues would compete with the cause. `sealed show` has it.
        (replace(note, advice="") for note in _remarks(report)),
        notes.caveats(report),
    )


def _remarks(report: Report) -> Iterator[Block]:
    """A refusal is the agent's doing, so there the audit gets one line, as in a release."""
    if report.verdict == "refused":
        return chain(notes.findings(report, 3), calibration.audit_line(report))
    return chain(
        calibration.totals(report),
        survivors.survivors(report, 0),
        notes.findings(report, 3),
        degenerates.remarks(report, 2),
    )


def _detailed(report: Report) -> Iterator[Iterable[Block]]:
    yield verdict.failed_trials(report, 10)
    yield slices.table(report, 30)
    yield scores.table(report, 30)
    yield scores.limits(report)
    yield chain(slices.comparison(report), usage.consistency(report), usage.spending(report))
    yield slices.criteria_table(report, 10)
    yield breakdown.breakdown(report, 20)
    yield usage.table(report)
    yield chain(
        calibration.totals(report),
        calibration.false_accepts(report),
        calibration.probes(report),
        calibration.behind(report),
    )
    if report.problems:
        yield survivors.survivors(report, 0 if report.run else 2)
    else:
        yield calibration.wrong_verdicts(report, 10)
        yield survivors.survivors(report, 8)
    yield degenerates.ranking(report)
    yield notes.since_baseline(report, 20)
    yield chain(degenerates.remarks(report, 4), notes.findings(report, 10), notes.caveats(report))
