"""The titled sections of a report.

To add one, write a function that yields its blocks and put a `Section` for it in `SECTIONS`. The terminal, Markdown
and HTML then all show it, after the sections that they place themselves.
"""

from collections.abc import Callable, Iterable

from ...core.values import Frozen
from ...runs.report import Report
from ..blocks import Block
from . import breakdown, calibration, degenerates, labels, slices, usage


class Section(Frozen):
    """`blocks(report, most)` lists at most `most` items of a kind. If it yields nothing, the section is left out.

    Any part of the report may be missing. Markdown and HTML show the title; the terminal shows only the blocks.
    """

    title: str
    blocks: Callable[[Report, int], Iterable[Block]]


CRITERIA = Section("Gate criteria", slices.criteria_table)
BREAKDOWN = Section("Where runs go wrong", breakdown.breakdown)
LABELS = Section("Precision and recall", labels.labels)
USAGE = Section("Trials and cost", lambda report, _: usage.in_full(report))
DEGENERATES = Section("Degenerate agents", lambda report, _: degenerates.ranking(report))
CALIBRATION = Section("Calibration", lambda report, most: calibration.in_full(report, min(most, 5)))

SECTIONS = (CRITERIA, BREAKDOWN, LABELS, USAGE, DEGENERATES, CALIBRATION)


def unplaced() -> list[Section]:
    """The sections whose parts have no places of their own in the terminal and in HTML, in order."""
    return [section for section in SECTIONS if section not in (CRITERIA, BREAKDOWN, USAGE, DEGENERATES, CALIBRATION)]
