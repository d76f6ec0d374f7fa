"""The ledger, as production code and `sealed ledger` use it."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from ...core.dates import utc_today
from ...core.errors import Invalid, Problem, UsageError
from ...core.values import Json
from ...runs.ledger import chain
from ...runs.ledger.location import find_ledger
from ...runs.ledger.types import LedgerEntry, Prediction, Settlement
from . import statements
from .track_record import SPOT_CHECKED, UNATTENDED, CurrentPredictions, TrackRecord, track_records

_Rule = Callable[[Mapping[str, str], CurrentPredictions], LedgerEntry | None]
_MOST_PROBLEMS = 20


class Ledger:
    """The ledger at `path`, by default the one that pytest would use from the current folder.

    Any number of threads and processes may use it at once. Bad input raises `UsageError` and adds nothing; a damaged
    ledger raises `Invalid`. Saying again what the ledger already says adds nothing, so a call or import can be retried.
    """

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self.path = find_ledger(Path.cwd()) if path is None else Path(path).absolute()

    def predict(
        self,
        claim: str,
        *,
        due: date | str,
        confidence: float | str | None = None,
        step: str = "",
        tags: Sequence[str] = (),
        id: str | None = None,
        made: date | str | None = None,
        correction: str = "",
    ) -> str:
        """Record a claim, and return its id. `due` is a date, or a number of days as in `"14d"`.

        To replace a prediction that is not settled yet, give its id, and the reason as `correction`.
        """
        name = os.urandom(8).hex() if id is None else id
        row = {"id": name, "claim": claim, "due": due, "confidence": confidence, "step": step, "tags": tags}
        self._enter(_predict, [(0, row | {"made": made, "correction": correction})], fresh=id is None)
        return name

    def settle(
        self,
        id: str,
        outcome: bool | str,
        *,
        observed: date | str | None = None,
        note: str = "",
        correction: str = "",
    ) -> None:
        """Record whether a prediction held: True or `"held"`, False or `"missed"`, or `"void"`.

        To replace an earlier settlement, give the reason as `correction`.
        """
        row = {"id": id, "outcome": outcome, "observed": observed, "note": note, "correction": correction}
        self._enter(_settle, [(0, row)])

    def predict_from(self, file: str | os.PathLike[str]) -> int:
        """Record the predictions in a CSV file, or any other format that cases come in. Returns how many were new."""
        return self._enter(_predict, _rows(file), str(file))

    def settle_from(self, file: str | os.PathLike[str]) -> int:
        """Record the outcomes in such a file, passing over rows that have none yet. Returns how many were new."""
        rows = _rows(file)
        if not any(key.strip().lower() == "outcome" for _, row in rows for key in row):
            raise UsageError(Problem("no row has an `outcome`", str(file), advice="Write held, missed or void."))
        return self._enter(_settle_if_known, rows, str(file))

    def report(
        self,
        by: Literal["step", "tag"] = "step",
        *,
        unattended: float = UNATTENDED,
        spot_checked: float = SPOT_CHECKED,
    ) -> list[TrackRecord]:
        """The track record of each step or tag. A band needs a lower confidence bound of at least its threshold."""
        if by not in ("step", "tag") or not 0 < spot_checked <= unattended <= 1:
            raise UsageError("a report is by step or by tag, with thresholds 0 < spot-checked <= unattended <= 1")
        current = CurrentPredictions()
        for line in chain.read(self.path):
            current.add(line.entry, datetime.fromisoformat(line.at).astimezone(UTC).date())
        return track_records(current, by, utc_today(), unattended, spot_checked)

    def verify(self, kept: str | None = None) -> tuple[int, str]:
        """The number of entries and the last hash. Raises `Invalid` if an entry was edited, removed or moved.

        Only a hash that was `kept` from an earlier call can show that the end was cut off, or the chain made anew.
        """
        if not self.path.exists():
            raise Invalid(Problem("there is no ledger", str(self.path), advice="A run or a prediction starts one."))
        number, last = 0, chain.START
        wanted = last if kept is None else kept.strip().lower()
        seen = wanted == last
        for line in chain.read(self.path):
            number, last = line.n, line.hash
            seen = seen or last == wanted
        if not seen:
            message = f"no entry has the hash {wanted!r}: entries were cut from the end, or the chain was made anew"
            raise Invalid(
                Problem(message, str(self.path), advice="Check that the hash is whole, or restore the ledger.")
            )
        return number, last

    def _enter(
        self, rule: _Rule, rows: Iterable[tuple[int, Mapping[str, Json]]], file: str = "", *, fresh: bool = False
    ) -> int:
        """Add all the rows or none. `fresh` means that their ids cannot be in the ledger yet."""
        texts = []
        for line, row in rows:
            try:
                texts.append((line, statements.cells(row)))
            except ValueError as error:
                raise UsageError(Problem(str(error), file, line)) from None

        def decide(earlier: list[LedgerEntry]) -> list[LedgerEntry]:
            current, entries, problems = CurrentPredictions(earlier), [], []
            for line, text in texts:
                try:
                    if entry := rule(text, current):
                        current.add(entry)
                        entries.append(entry)
                except (ValueError, OverflowError) as error:
                    problems.append(Problem(str(error), file, line))
            if problems:
                summary = [f"{len(problems):,} of {len(texts):,} rows are at fault, so none was added"] if file else []
                raise UsageError(*problems[:_MOST_PROBLEMS], *summary)
            return entries

        ids_to_look_up = () if fresh else {text.get("id", "") for _, text in texts}
        return chain.amend(self.path, ids_to_look_up, decide)


def _rows(file: str | os.PathLike[str]) -> list[tuple[int, dict[str, Json]]]:
    from ...suite.formats.rows import read_file, read_rows

    try:
        rows = read_rows(str(file), read_file(Path(file)), columns=statements.FIELDS)
    except Invalid as error:
        raise UsageError(*error.problems) from None
    if not rows:
        raise UsageError(Problem("the file has no rows", str(file), advice="Give it a header and a row for each id."))
    return rows


def _predict(row: Mapping[str, str], current: CurrentPredictions) -> Prediction | None:
    earlier = current.predictions.get(row.get("id", ""))
    entry = statements.prediction(row, earlier.made if earlier else utc_today())
    if not _adds_something(entry, earlier):
        return None
    if entry.id in current.settlements:
        raise ValueError(f"{entry.id!r} is settled, so its prediction can no longer be corrected")
    return entry


def _settle(row: Mapping[str, str], current: CurrentPredictions) -> Settlement | None:
    earlier = current.settlements.get(row.get("id", ""))
    entry = statements.settlement(row, earlier.observed if earlier else utc_today())
    prediction = current.predictions.get(entry.id)
    if prediction is None:
        raise ValueError(f"the ledger has no prediction {entry.id!r}, and a settlement needs an earlier prediction")
    if entry.observed < prediction.made:
        raise ValueError(f"{entry.id!r} was observed on {entry.observed}, before it was made on {prediction.made}")
    return entry if _adds_something(entry, earlier) else None


def _settle_if_known(row: Mapping[str, str], current: CurrentPredictions) -> Settlement | None:
    return _settle(row, current) if "outcome" in row else None


def _adds_something(entry: Prediction | Settlement, earlier: Prediction | Settlement | None) -> bool:
    """Whether the entry differs from the earlier one. Raises `ValueError` unless `correction` fits that."""
    kind = type(entry).__name__.lower()
    if earlier and replace(earlier, correction="") == replace(entry, correction=""):
        return False
    if earlier and not entry.correction:
        raise ValueError(f"{entry.id!r} already has another {kind}; to replace it, give the reason as `correction`")
    if entry.correction and not earlier:
        raise ValueError(f"{entry.id!r} has no {kind} to correct")
    return True
