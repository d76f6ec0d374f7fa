"""What all processes of a run have spent on model calls, and whether they may spend more.

Each change is a line that is appended to one file in the run's folder, so a killed process loses nothing and blocks
nobody. A call is entered before its request goes out.
"""

import os
from contextlib import suppress
from pathlib import Path

import msgspec

from ...core.files import write_atomically
from ...core.record import UNREADABLE, ModelCall
from ...core.spend import Spend, total_of
from ...core.text import count
from ...core.values import encode
from .types import CallSettings

_MOST_LINES_READ_AGAIN = 64
_UNDER_WAY = Spend(paid=1, unpriced=1, unfinished=1)
_decode_changes = msgspec.json.Decoder(Spend).decode_lines


class CostLimit(Exception):
    """Work was left undone because of `--sealed-max-cost`. The message is the reason for the report."""


class Meter:
    """The spend of everything that has the same `folder` in its settings. It keeps nothing in memory."""

    def __init__(self, settings: CallSettings) -> None:
        self._max_cost = settings.max_cost
        self._changes = os.path.join(settings.folder, "spend")
        self._subtotal = os.path.join(settings.folder, "subtotal")

    def add(self, change: Spend) -> None:
        """Enter a change, which may be negative."""
        # The folder is gone if a thread has outlived its run.
        with suppress(FileNotFoundError), open(self._changes, "ab", buffering=0) as file:
            file.write(encode(change) + b"\n")

    def total(self) -> Spend:
        """All that was entered so far."""
        offset, subtotal = 0, Spend()
        with suppress(OSError, ValueError), open(self._subtotal, "rb") as file:
            offset, subtotal = msgspec.json.decode(file.read(), type=tuple[int, Spend])
        try:
            with open(self._changes, "rb") as file:
                file.seek(offset)
                lines, newline, _ = file.read().rpartition(b"\n")
        except FileNotFoundError:
            return subtotal
        changes = _decode_changes(lines)
        total = total_of([subtotal, *changes])
        if len(changes) > _MOST_LINES_READ_AGAIN:
            with suppress(OSError):
                write_atomically(Path(self._subtotal), encode((offset + len(lines + newline), total)))
        return total

    def stop_reason(self) -> str | None:
        """Why nothing more may be paid for, if the limit is reached or cannot be kept."""
        if self._max_cost is None:
            return None
        total, limit = self.total(), f"--sealed-max-cost={self._max_cost:.12g}"
        if total.cost >= self._max_cost:
            return f"The limit of {limit} is spent."
        if unpriced := total.unpriced - total.unfinished:
            return (
                f"{limit} cannot be kept, since {count(unpriced, 'model call')} had no known price. "
                "Give `prices` in the agent's file, have a service report its `cost`, or use --sealed-budget."
            )
        return None


class Charge:
    """One part of a meter's total, which can be corrected as more is known."""

    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self.amount = Spend()

    def set(self, amount: Spend) -> None:
        """Put `amount` in place of what this part was before."""
        earlier, self.amount = self.amount, amount
        if amount != earlier:
            self._meter.add(amount - earlier)


class CallCharge(Charge):
    """One model call, which costs nothing until it is sent."""

    def note_sent(self) -> None:
        """Its request is going out. If nothing more is heard, it stays a paid call of unknown cost."""
        self.set(_UNDER_WAY)

    def note_outage(self) -> None:
        """Its request was not served."""
        self.set(Spend())

    def note_shared(self) -> None:
        """A kept reply has answered it."""
        self.set(Spend(shared=1))

    def note_end(self, call: ModelCall) -> None:
        """It has ended, perhaps while it waited to be sent."""
        if self.amount != _UNDER_WAY:
            return
        if call.refused:
            self.set(Spend())
        elif call.cost is not None:
            self.set(Spend(paid=1, cost=call.cost))
        elif call.error in (None, UNREADABLE):
            self.set(Spend(paid=1, unpriced=1))
