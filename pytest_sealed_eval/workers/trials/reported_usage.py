"""Counting the usage that an agent or a service reports by itself."""

from ...core.errors import Unavailable
from ...core.record import Usage
from ...core.spend import Spend
from ...llm.calls.log import CallLog
from ...llm.calls.meter import Charge, Meter

USAGE_EVENT = "usage"
"""The total that the agent has reported so far, which must outlast a trial that is killed."""


class ReportedUsage:
    """A trial's own reports, which count as one paid call unless `log` has seen a call."""

    def __init__(self, log: CallLog) -> None:
        self._log = log
        self._meter = Meter(log.settings)
        self._charge = Charge(self._meter)
        self._usage: Usage | None = None

    def update(self, usage: Usage) -> None:
        """Take the trial's new total. Raises `Unavailable` if the trial has gone on spending past the run's limit."""
        reason = self._meter.stop_reason() if self._usage and not self._log.calls else None
        self._usage = usage
        self._enter(is_final=False)
        if reason:
            outage = Unavailable(reason, waited=self._log.settings.patience)
            self._log.give_up(outage)
            raise outage

    def close(self) -> None:
        """The trial has ended, so a cost that is still missing will not come."""
        self._enter(is_final=True)

    def _enter(self, *, is_final: bool) -> None:
        if self._usage is None or self._log.calls:
            self._charge.set(Spend())
        elif self._usage.cost is None:
            self._charge.set(Spend(paid=1, unpriced=1, unfinished=int(not is_final)))
        else:
            self._charge.set(Spend(paid=1, cost=self._usage.cost))
