"""The one calendar of waivers, claims, the ledger and a suite's history."""

from datetime import UTC, date, datetime


def utc_today() -> date:
    """Today in UTC, so that a laptop and CI reach the same verdict at the same moment."""
    return datetime.now(UTC).date()
