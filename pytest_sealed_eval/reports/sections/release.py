"""A release in a few lines: what was compared, what is grave, what it cost, and one line for the audit."""

from collections.abc import Iterator
from shlex import quote

from msgspec.structs import replace

from ...core.text import count
from ...runs.report import Report
from ..blocks import Block, Note
from . import calibration, notes, scores, slices, usage


def compared(report: Report) -> str:
    """How the candidate did and against what, to stand beside the verdict."""
    if not report.summary:
        return ""
    everything = report.summary.slices["all"]
    passed = f"{slices.passed_of_tried(everything, 'candidate')} passed" if slices.has_pass_rates(report) else ""
    if "baseline" not in report.arms:
        return "; ".join(filter(None, (passed, "no baseline, only floors")))
    if not passed:
        return ""
    flips = everything.flips
    changes = f" ({flips.won:,} won, {flips.lost:,} lost)" if flips and (flips.won or flips.lost) else ""
    return f"{passed}; baseline {slices.passed_of_tried(everything, 'baseline')}{changes}"


def in_brief(report: Report) -> Iterator[Block]:
    """All that a reader of a release must see. Tables and advice are left to the detailed report."""
    yield from notes.grave(report)
    routine = left_out(report)
    yield from (note for note in map(Note, notes.plain_reasons(report)) if note not in routine)
    yield from scores.overall(report)
    yield from usage.spending(report)
    yield from (replace(note, advice="") for note in notes.notices(report))
    yield from notes.since_baseline(report, 0)
    yield from notes.caveats(report)
    yield _audit(report)


def left_out(report: Report) -> list[Note]:
    """The reasons that every release has: that the criteria cleared and, if there was no comparison, their margins."""
    margins = report.decision.margins if report.decision and "baseline" not in report.arms else ""
    return [Note(reason) for reason in (*report.reasons[:1], margins) if reason]


def _audit(report: Report) -> Note:
    """The audit's line and where to read on. A line that warns names its own command."""
    line = next(calibration.audit_line(report), Note("", "quiet"))
    if line.tone == "warning":
        return line
    advice = notes.findings_of(report, "advice")
    more = count(len(advice), "tip") if advice else "More"
    return replace(line, text=f"{line.text} {more}: sealed show --suite={quote(report.name)}".lstrip())
