"""Track records, as terminal text."""

import math
from collections.abc import Sequence

from ..core.text import count, one_line, percent
from ..evidence.predictions.track_record import TrackRecord
from .blocks import Table
from .terminal import tabulated

_MOST_OVERDUE = 20


def render(by: str, records: Sequence[TrackRecord]) -> str:
    return "\n".join([_table(by, records), *_notes(records)])


def _table(by: str, records: Sequence[TrackRecord]) -> str:
    rows = tuple(
        (
            each.name or f"(no {by})",
            *(f"{number:,}" for number in (each.predictions, each.held, each.missed, each.void, len(each.overdue))),
            "-" if each.hit_rate is None else percent(each.hit_rate),
            f"{math.floor(each.lower * 1000) / 1000:.1%}",
            "-" if each.brier is None else f"{each.brier:.3f}",
            each.band,
        )
        for each in records
    )
    header = (by, "made", "held", "missed", "void", "overdue", "hit rate", "at least", "Brier", "autonomy")
    return tabulated(Table(header, rows, "lrrrrrrrrl"), "plain")


def _notes(records: Sequence[TrackRecord]) -> list[str]:
    lines = [
        f"{one_line(each.name) or '(none)'}: {number:,} of {count(each.predictions, 'prediction')} {what}"
        for each in records
        for number, what in ((each.backdated, "entered after the outcome"), (each.corrected, "corrected"))
        if number
    ]
    overdue = sorted({each for record in records for each in record.overdue}, key=lambda each: (each.due, each.id))
    if overdue:
        lines.append(f"{len(overdue):,} overdue, counted as missed in `at least` until settled:")
        lines += (f"  {each.due}  {one_line(each.id)}  {one_line(each.claim, 70)}" for each in overdue[:_MOST_OVERDUE])
        if len(overdue) > _MOST_OVERDUE:
            lines.append(f"  and {len(overdue) - _MOST_OVERDUE:,} more (see --json)")
        lines.append("next: sealed ledger settle ID held|missed|void")
    return ["", *lines] if lines else []
