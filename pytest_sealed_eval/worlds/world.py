"""What a world is, and what the rest of the product may know about one."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

from ..core.errors import Finding
from ..core.record import Record
from ..core.values import Frozen, Json


class WorldBroke(BaseException):
    """The world failed outside a tool. Not an `Exception`, so that an agent's `except` does not carry on with it."""


class World(Protocol):
    """What an agent acts on in one trial. Its `@tool` methods are the agent's tools.

    `__init__` may take the case's fixture, and after it `folder` (the suite's) and `scratch` (an empty one) by name.
    A world may also have `workdir`, a folder for the agent to work in; `apply(attempt)`, which writes an attempt's
    `files` and `patch`; `settle()`, called before the last `state()`; and `close()`, called after it.
    """

    def state(self) -> Json:
        """All that checks may see of the world, as JSON."""


class FixtureTraits(Frozen):
    """What is known of a world's `__init__`."""

    holds_files: bool = False
    """The fixture is a folder in the suite, or a mapping of path to text."""


class StateTraits(Frozen):
    """What is known of a world's `state()`."""

    holds_files: bool = False
    """The state maps each changed path to its content, so an attempt repeats a trial by `files`, not by `steps`."""
    is_log: bool = False
    """The state only records what the agent found out, so changing it is no action."""
    needs_hold_cases: bool = True
    """An agent could act when it should not, so a suite should have cases that reward holding back."""
    findings: Callable[[Sequence[str], Iterable[Record]], Iterable[Finding]] | None = None
    """What finished trials show about the cases themselves, given the case ids in the suite's order."""
    had_evidence: Callable[[Record], bool | None] | None = None
    """Whether all that decides the case reached the agent in a trial. None where the case names no such thing."""


class WorldTraits(Frozen):
    """What is known of a world without running it. A built-in world states it as its class attribute `traits`.

    The defaults assume nothing, and so are right for any world.
    """

    fixture: FixtureTraits = FixtureTraits()
    state: StateTraits = StateTraits()
    opens_any_file: bool = True
    """It might open a file of the suite that no fixture names."""
