"""One meter for a whole cluster. Each Dask worker counts for itself, and hears now and then what the others spent."""

import uuid
from collections import defaultdict

from ...core.spend import Spend
from ...core.values import Frozen
from ...llm.calls.meter import Charge, Meter


class WorkerSpend(Frozen):
    """All that one Dask worker has spent on a run. Of two for one `worker`, that with the higher `number` is newer."""

    worker: str
    number: int
    spend: Spend


class ClusterSpend(Frozen):
    """The run's `total` as the client knows it, and each worker's part of that."""

    total: Spend
    by_worker: dict[str, Spend]


class ClientMeter:
    """Enters the workers' figures in the run's own meter."""

    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._charges: dict[str, Charge] = defaultdict(lambda: Charge(meter))
        self._numbers: dict[str, int] = {}

    def hear(self, news: WorkerSpend) -> None:
        """Take a worker's figure, unless a newer one has overtaken it."""
        if news.number > self._numbers.get(news.worker, 0):
            self._numbers[news.worker] = news.number
            self._charges[news.worker].set(news.spend)

    def news(self) -> ClusterSpend:
        """What to tell the workers."""
        return ClusterSpend(self._meter.total(), {worker: charge.amount for worker, charge in self._charges.items()})


class WorkerMeter:
    """Enters what others have spent in a Dask worker's meter. One thread may use it at a time."""

    def __init__(self, meter: Meter) -> None:
        self._meter, self._others = meter, Charge(meter)
        self._name, self._number = uuid.uuid4().hex, 0

    def hear(self, news: ClusterSpend) -> None:
        """Take the client's figures, unless higher ones have overtaken them."""
        others = news.total - news.by_worker.get(self._name, Spend())
        if others.cost >= self._others.amount.cost:
            self._others.set(others)

    def news(self) -> WorkerSpend:
        """What to tell the client."""
        self._number += 1
        return WorkerSpend(self._name, self._number, self._meter.total() - self._others.amount)
