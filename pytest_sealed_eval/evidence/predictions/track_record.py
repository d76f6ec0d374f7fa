"""How well predictions have held, and how much autonomy that has earned."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date
from statistics import fmean
from typing import Literal

from ...core.values import Frozen
from ...gate.statistics import wilson
from ...runs.ledger.types import LedgerEntry, Prediction, Settlement

Band = Literal["unattended", "spot-checked", "needs approval"]
UNATTENDED = 0.95
SPOT_CHECKED = 0.8


class TrackRecord(Frozen):
    """The predictions of one step or tag; `name` is empty for those that have none.

    `hit_rate` and `brier` cover the settled ones. `lower` is the low end of the 95% Wilson interval with overdue ones
    counted as missed, so that leaving bad news unsettled earns nothing. `backdated` counts those that were written to
    the ledger on a later day than their outcome, and `corrected` those with a correction.
    """

    name: str
    predictions: int
    held: int
    missed: int
    void: int
    overdue: tuple[Prediction, ...]
    backdated: int
    corrected: int
    hit_rate: float | None
    brier: float | None
    lower: float
    band: Band


class CurrentPredictions:
    """The current prediction and settlement for each id, and the day on which that prediction was written."""

    def __init__(self, entries: Iterable[LedgerEntry] = ()) -> None:
        self.predictions: dict[str, Prediction] = {}
        self.settlements: dict[str, Settlement] = {}
        self.written: dict[str, date] = {}
        for entry in entries:
            self.add(entry)

    def add(self, entry: LedgerEntry, written: date = date.min) -> None:
        if isinstance(entry, Prediction):
            self.predictions[entry.id], self.written[entry.id] = entry, written
        elif isinstance(entry, Settlement):
            self.settlements[entry.id] = entry


def track_records(
    standing: CurrentPredictions, by: Literal["step", "tag"], today: date, unattended: float, spot_checked: float
) -> list[TrackRecord]:
    """One for each step or tag, by name."""
    groups = defaultdict(list)
    for each in standing.predictions.values():
        for name in (each.step,) if by == "step" else each.tags or ("",):
            groups[name].append(each)
    records = []
    for name, group in sorted(groups.items()):
        pairs = [(each, standing.settlements.get(each.id)) for each in group]
        settled = [(each, outcome) for each, outcome in pairs if outcome and outcome.held is not None]
        overdue = tuple(each for each, outcome in pairs if not outcome and each.due < today)
        held = sum(bool(outcome.held) for _, outcome in settled)
        errors = [(each.confidence - bool(end.held)) ** 2 for each, end in settled if each.confidence is not None]
        lower = wilson(held, len(settled) + len(overdue))[0] if held else 0.0
        record = TrackRecord(
            name=name,
            predictions=len(group),
            held=held,
            missed=len(settled) - held,
            void=sum(outcome is not None for _, outcome in pairs) - len(settled),
            overdue=overdue,
            backdated=sum(standing.written[each.id] > outcome.observed for each, outcome in settled),
            corrected=sum(bool(each.correction or (outcome and outcome.correction)) for each, outcome in pairs),
            hit_rate=held / len(settled) if settled else None,
            brier=fmean(errors) if errors else None,
            lower=lower,
            band="unattended" if lower >= unattended else "spot-checked" if lower >= spot_checked else "needs approval",
        )
        records.append(record)
    return records
