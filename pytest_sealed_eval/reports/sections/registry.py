"""The titled sections of a report.

To add one, write a function that yields its blocks and put a `Section` for it in `SECTIONS`. The terminal, Markdown
and HTML then all show it, after the sections that they place themselves.
"""

from collections.abc import Callable, Collection, Iterable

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
DEGENERATES = Section("Degenerate agents", lambda report, most: degenerates.table(report, min(most, 8)))
CALIBRATION = Section("Calibration", lambda report, most: calibration.in_full(report, min(most, 5)))

SECTIONS = (CRITERIA, BREAKDOWN, LABELS, USAGE, DEGENERATES, CALIBRATION)


def other_than(placed: Collection[Section]) -> list[Section]:
    """The sections for which a format has no place of its own, in order."""
    return [section for section in SECTIONS if section not in placed]
