"""How long a provider asks to be left alone."""

import math
import time
from email.utils import mktime_tz, parsedate_tz


def retry_after(header: str | None) -> float | None:
    """The seconds in a `Retry-After` header, which holds a number or a date. None if it is absent or unreadable."""
    try:
        seconds = float(header or "")
    except ValueError:
        date = parsedate_tz(header or "")
        seconds = mktime_tz(date) - time.time() if date else math.nan
    return max(seconds, 0) if math.isfinite(seconds) else None
