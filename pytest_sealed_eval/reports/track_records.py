"""Track records, as terminal text."""

import math
from collections.abc import Iterator, Sequence

from ..core.text import count, one_line, percent
from ..evidence.predictions.track_record import TrackRecord
from .blocks import Table
from .text_page import table_lines

_MOST_OVERDUE = 20


def render(by: str, records: Sequence[TrackRecord]) -> str:
    """A table with a row for each step or tag, as `by` says, and then what is backdated, corrected or overdue."""
    header = (by, "made", "held", "missed", "void", "overdue", "hit rate", "at least", "Brier", "autonomy")
    rows = tuple(_row(by, record) for record in records)
    table = "\n".join(table_lines(Table(header, rows, "lrrrrrrrrl")))
    notes = [*_late_entries(records), *_overdue(records)]
    return "\n".join([table, "", *notes]) if notes else table


def _row(by: str, record: TrackRecord) -> tuple[str, ...]:
    counts = (record.predictions, record.held, record.missed, record.void, len(record.overdue))
    # Rounded down, so that a bound never seems to reach a threshold that it misses.
    lower = math.floor(record.lower * 1000) / 1000
    return (
        record.name or f"(no {by})",
        *(f"{number:,}" for number in counts),
        "-" if record.hit_rate is None else percent(record.hit_rate),
        f"{lower:.1%}",
        "-" if record.brier is None else f"{record.brier:.3f}",
        record.band,
    )


def _late_entries(records: Sequence[TrackRecord]) -> Iterator[str]:
    for record in records:
        name, total = one_line(record.name) or "(none)", count(record.predictions, "prediction")
        if record.backdated:
            yield f"{name}: {record.backdated:,} of {total} entered after the outcome"
        if record.corrected:
            yield f"{name}: {record.corrected:,} of {total} corrected"


def _overdue(records: Sequence[TrackRecord]) -> Iterator[str]:
    distinct = {prediction for record in records for prediction in record.overdue}
    overdue = sorted(distinct, key=lambda prediction: (prediction.due, prediction.id))
    if not overdue:
        return
    yield f"{len(overdue):,} overdue, counted as missed in `at least` until settled:"
    for prediction in overdue[:_MOST_OVERDUE]:
        yield f"  {prediction.due}  {one_line(prediction.id)}  {one_line(prediction.claim, 70)}"
    if len(overdue) > _MOST_OVERDUE:
        yield f"  and {len(overdue) - _MOST_OVERDUE:,} more (see --json)"
    yield "next: sealed ledger settle ID held|missed|void"
