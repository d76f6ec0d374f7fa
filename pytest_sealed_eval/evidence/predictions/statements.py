"""Predictions and settlements, from what people type or keep in a spreadsheet. Each reader raises `ValueError`."""

import re
from collections.abc import Mapping
from datetime import UTC, date, datetime, timedelta

from ...core.dates import utc_today
from ...core.errors import did_you_mean
from ...core.text import one_line
from ...core.values import Json, as_text, plain
from ...runs.ledger.types import Prediction, Settlement

FIELDS = ("id", "claim", "due", "confidence", "step", "tags", "made", "outcome", "observed", "note", "correction")

_OUTCOMES = {
    **dict.fromkeys(("held", "hit", "true", "yes", "1"), True),
    **dict.fromkeys(("missed", "miss", "false", "no", "0"), False),
    "void": None,
}


def cells(row: Mapping[str, Json]) -> dict[str, str]:
    """A row's values as text, by field, without the empty ones."""
    found = {}
    for key, value in row.items():
        name = key.strip().lower()
        if name not in FIELDS:
            raise ValueError(
                f"{one_line(key)!r} is not one of {', '.join(FIELDS)}. {did_you_mean(name, FIELDS)}".strip()
            )
        if value is None:
            continue
        parts = value if isinstance(value, list | tuple) else [value]
        if text := ",".join(as_text(plain(part)) for part in parts).strip():
            found[name] = text
    return found


def prediction(row: Mapping[str, str], made: date) -> Prediction:
    """The prediction that a row of `cells` states. `made` is the date to use if the row has none."""
    made = _past_date(row, "made", made)
    if days := re.fullmatch(r"\+?([0-9]{1,5})d", _required(row, "due")):
        due = made + timedelta(int(days[1]))
    elif (due := _date(row, "due")) < made:
        raise ValueError(f"it is due on {due}, before it was made on {made}; give `made` for a prediction of the past")
    typed_tags = [tag.strip() for tag in row.get("tags", "").split(",")]
    tags = tuple(dict.fromkeys(tag for tag in typed_tags if tag))
    confidence = _probability(row["confidence"]) if "confidence" in row else None
    step, correction = row.get("step", ""), row.get("correction", "")
    return Prediction(_required(row, "id"), _required(row, "claim"), made, due, confidence, step, tags, correction)


def settlement(row: Mapping[str, str], observed: date) -> Settlement:
    """The settlement that a row of `cells` states. `observed` is the date to use if the row has none."""
    outcome = _required(row, "outcome")
    if outcome.lower() not in _OUTCOMES:
        raise ValueError(f"`outcome` is {one_line(outcome)!r}; expected held, missed or void")
    held, observed = _OUTCOMES[outcome.lower()], _past_date(row, "observed", observed)
    return Settlement(_required(row, "id"), held, observed, row.get("note", ""), row.get("correction", ""))


def _required(row: Mapping[str, str], field: str) -> str:
    if field not in row:
        raise ValueError(f"`{field}` is missing")
    return row[field]


def _date(row: Mapping[str, str], field: str) -> date:
    try:
        moment = datetime.fromisoformat(row[field].replace("/", "-"))
        return (moment.astimezone(UTC) if moment.tzinfo else moment).date()
    except (ValueError, OverflowError):
        raise ValueError(f"`{field}` is {one_line(row[field])!r}; expected a date as YYYY-MM-DD") from None


def _past_date(row: Mapping[str, str], field: str, default: date) -> date:
    day = _date(row, field) if field in row else default
    # In another time zone it may be tomorrow already.
    if day > utc_today() + timedelta(1):
        raise ValueError(f"`{field}` is {day}, which is in the future")
    return day


def _probability(text: str) -> float:
    try:
        number = float(text.removesuffix("%").replace(",", "."))
        value = number / 100 if text.endswith("%") else number
        if 0 <= value <= 1:
            return round(value, 12)
    except ValueError:
        pass
    raise ValueError(f"`confidence` is {one_line(text)!r}; expected a number from 0 to 1, or a percentage such as 90%")
