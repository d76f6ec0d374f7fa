"""Whether each case asks for an action or for holding back."""

from collections.abc import Collection, Iterator, Sequence

from msgspec.structs import replace

from ..core.case import Case
from ..core.errors import Problem
from ..core.files import LOCK
from ..core.text import some
from ..seal.types import Lock
from .replay_cache import ReplayCache


def derived(replays: ReplayCache, cases: Sequence[Case]) -> list[Case]:
    """The cases, with `hold` filled in where the reference does nothing and `act` elsewhere."""
    references = replays.references([case for case in cases if not case.stance])
    holds = {each.case.id for each in references if replays.holds(each)}
    return [case if case.stance else replace(case, stance="hold" if case.id in holds else "act") for case in cases]


def sealed(lock: Lock, cases: Sequence[Case]) -> list[Case]:
    """The cases, with the stance that they had when they were sealed."""
    return [replace(case, stance=case.stance or lock.cases[case.id].stance) for case in cases]


def differences(lock: Lock, cases: Sequence[Case], holds: Collection[str], *, state_is_log: bool) -> Iterator[Problem]:
    """Where a stance that was not written would now come out otherwise. `holds` have a reference that does nothing."""
    unwritten = [case.id for case in cases if not case.stance]
    if state_is_log:
        # Locks exist that have `hold` for a reference that writes to the log. They stand until the next seal.
        unwritten = [id for id in unwritten if lock.cases[id].stance == "act"]
    if changed := [id for id in unwritten if (lock.cases[id].stance == "hold") != (id in holds)]:
        message = f"the reference has another effect than when the suite was sealed, on {some(changed)}"
        yield Problem(message, LOCK, advice="Look for what the world depends on besides the sealed files.")
