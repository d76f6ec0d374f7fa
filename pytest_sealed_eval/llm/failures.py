"""How long a provider asks to be left alone."""

import math
import time
from datetime import MAXYEAR
from email.utils import mktime_tz, parsedate_tz

AWAY_STATUSES = (429, 502, 503, 504, 529)
"""HTTP statuses that are no fault of the agent. 529 is Anthropic's word for overload."""


def retry_after(header: str | None) -> float | None:
    """The seconds in a `Retry-After` header, which holds a number or a date. None if it is absent or unreadable."""
    try:
        seconds = float(header or "")
    except ValueError:
        date = parsedate_tz(header or "")
        seconds = mktime_tz(date) - time.time() if date and date[0] <= MAXYEAR else math.nan
    return max(seconds, 0) if math.isfinite(seconds) else None
