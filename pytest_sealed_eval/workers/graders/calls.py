"""The model calls of judges and other checks, inside a worker."""

from collections.abc import Callable

from msgspec.structs import replace

from ...core.errors import Unavailable
from ...core.record import Grade
from ...core.values import Json
from ...llm.calls.log import WAIT_EVENT, CallLog, calls_of
from ...llm.calls.types import CallSettings, Replies
from ...llm.calls.watcher import CallWatcher
from .. import wire
from ..connection import JobChannel


class GraderCalls:
    """Make one before the suite's code is loaded.

    Once an outage has outlasted the patience, later calls fail at once, so that a dead server costs one wait.
    """

    def __init__(self, settings: CallSettings) -> None:
        self._settings = replace(settings, silence_is_outage=True)
        self._watcher = CallWatcher()
        self._outage: Unavailable | None = None

    def watch(self, grade: Callable[[], Grade], channel: JobChannel, replies: Replies | None = None) -> Grade:
        """The result of `grade`. It is an error if a call was given up, whatever a check made of that."""

        def report(event: str, value: Json) -> None:
            if event == WAIT_EVENT:
                channel.send(wire.WAITING, value)

        log = CallLog(self._settings, report=report, replies=replies)
        log.outage = self._outage
        self._watcher.running.add(log)
        try:
            with calls_of(log):
                graded = grade()
        finally:
            self._watcher.running.discard(log)
            log.close()
        self._outage = log.outage
        if log.outage and log.calls:
            return Grade(False, error=f"a check's model call was given up: {log.outage}")
        return graded
