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
        """Let a prediction or a settlement replace any earlier one with its id. Other entries are passed over."""
        if isinstance(entry, Prediction):
            self.predictions[entry.id], self.written[entry.id] = entry, written
        elif isinstance(entry, Settlement):
            self.settlements[entry.id] = entry


def track_records(
    current: CurrentPredictions, by: Literal["step", "tag"], today: date, unattended: float, spot_checked: float
) -> list[TrackRecord]:
    """One for each step or tag, by name. `unattended` and `spot_checked` are the least `lower` of those bands."""
    groups = defaultdict(list)
    for prediction in current.predictions.values():
        names = (prediction.step,) if by == "step" else prediction.tags
        for name in names or ("",):
            groups[name].append(prediction)
    bands: dict[Band, float] = {"unattended": unattended, "spot-checked": spot_checked}
    return [_track_record(name, group, current, today, bands) for name, group in sorted(groups.items())]


def _track_record(
    name: str, group: list[Prediction], current: CurrentPredictions, today: date, bands: dict[Band, float]
) -> TrackRecord:
    pairs = [(prediction, current.settlements.get(prediction.id)) for prediction in group]
    settled = [(prediction, outcome) for prediction, outcome in pairs if outcome and outcome.held is not None]
    void = [prediction for prediction, outcome in pairs if outcome and outcome.held is None]
    overdue = tuple(prediction for prediction, outcome in pairs if not outcome and prediction.due < today)
    backdated = [prediction for prediction, outcome in settled if current.written[prediction.id] > outcome.observed]
    corrected = [each for each, outcome in pairs if each.correction or (outcome and outcome.correction)]
    held = sum(bool(outcome.held) for _, outcome in settled)
    squared_errors = [
        (prediction.confidence - bool(outcome.held)) ** 2
        for prediction, outcome in settled
        if prediction.confidence is not None
    ]
    lower = wilson(held, len(settled) + len(overdue))[0] if held else 0.0
    reached = [band for band, least in bands.items() if lower >= least]
    return TrackRecord(
        name=name,
        predictions=len(group),
        held=held,
        missed=len(settled) - held,
        void=len(void),
        overdue=overdue,
        backdated=len(backdated),
        corrected=len(corrected),
        hit_rate=held / len(settled) if settled else None,
        brier=fmean(squared_errors) if squared_errors else None,
        lower=lower,
        band=reached[0] if reached else "needs approval",
    )
