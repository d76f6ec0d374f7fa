"""Tool calls that come after their trial has ended, and so are not graded."""

import threading
from collections.abc import Callable


class LateCalls:
    """Those of one trial, from any thread. The world stays open for `seconds` after an answer, to take such calls.

    `report` is told each tool's name, but only after `count`: a trial that broke off may well leave work behind.
    """

    def __init__(self, report: Callable[[str], None] = lambda tool: None, seconds: float = 0) -> None:
        self.seconds = seconds
        self._report = report
        self._lock = threading.Lock()
        self._tools: set[str] = set()
        self._counts = False

    def note(self, tool: str) -> None:
        """Take in a call."""
        with self._lock:
            if self._counts and tool not in self._tools:
                self._report(tool)
            self._tools.add(tool)

    def count(self) -> None:
        """Report the calls so far, and those to come."""
        with self._lock:
            self._counts = True
            for tool in self._tools:
                self._report(tool)
