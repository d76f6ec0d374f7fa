"""Whether cost or time has doubled where no limit would have said so."""

from collections.abc import Iterable, Iterator
from math import fsum

from ...core.record import ARMS, Arm, Record
from ...core.scores import figure
from ...core.usage import Quantity, with_unit
from ...gate.policy import Limit, Limits

_NOISE_SECONDS = 0.025


class FirstTrials:
    """Keeps, as records stream by, the cost and time of each case's first trial. Later ones differ in number by arm."""

    def __init__(self) -> None:
        self._costs: dict[Arm, dict[str, float]] = {arm: {} for arm in ARMS}
        self._seconds: dict[Arm, dict[str, float]] = {arm: {} for arm in ARMS}

    def watch(self, arm: Arm, records: Iterable[Record]) -> Iterator[Record]:
        """Pass an arm's records on."""
        for record in records:
            if not record.trial and record.error is None:
                if record.seconds:
                    self._seconds[arm][record.case] = record.seconds
                if record.usage and record.usage.cost is not None:
                    self._costs[arm][record.case] = record.usage.cost
            yield record

    def doubled(self, limits: Limits) -> Iterator[str]:
        """A sentence for the mean cost and for the median time, if it is at least twice the baseline's."""
        costs, seconds = _paired(self._costs), _paired(self._seconds)
        if limits.cost == Limit() and costs[0]:
            now, before = (fsum(each) / len(each) for each in costs)
            if now > 0 and now >= 2 * before:
                yield _sentence("cost", "Cost", now, before)
        if limits.seconds == Limit() and seconds[0]:
            from statistics import median

            now, before = map(median, seconds)
            if now >= 2 * before and now - before >= _NOISE_SECONDS:
                yield _sentence("seconds", "Time", now, before)


def _paired(values: dict[Arm, dict[str, float]]) -> list[list[float]]:
    """The candidate's and the baseline's values, of the cases that both have."""
    both = values["candidate"].keys() & values["baseline"].keys()
    return [[values[arm][case] for case in both] for arm in ARMS]


def _sentence(quantity: Quantity, label: str, now: float, before: float) -> str:
    shown, was = (with_unit(quantity, figure(each)) for each in (now, before))
    times = f" ({figure(now / before)} times)" if before else ""
    return (
        f"{label} has doubled or more: from {was} to {shown} a trial{times}. "
        f"To refuse that, set `limits: {{{quantity}: {{ratio: 1.25}}}}` under `gate:`."
    )
