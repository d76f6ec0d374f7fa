"""When the trial that is under way runs out of time."""

import math
from contextvars import ContextVar

TRIAL_DEADLINE: ContextVar[float] = ContextVar("deadline", default=math.inf)
"""On the clock of `time.monotonic`."""
