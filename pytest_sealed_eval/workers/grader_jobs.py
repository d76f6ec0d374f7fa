"""What the instrument and its workers exchange."""

from ..core.case import Attempt, Case
from ..core.record import Check, Record
from ..core.values import Frozen
from ..suite.types import Config
from .wire import Job


class InstrumentSetup(Frozen):
    config: Config
    code: dict[str, bytes]
    folder: str
    scratch: str


class Abilities(Frozen):
    """What loading the suite's code has shown."""

    checks: tuple[Check, ...]
    tools: tuple[str, ...] = ()
    has_workdir: bool = False


class Play(Frozen, tag=True):
    """`actor` is a script, or the spec of one of the suite's degenerate agents."""

    job: Job
    actor: Attempt | str


class Marking(Frozen, tag=True):
    case: Case
    record: Record
    secrets: dict[str, str] | None = None
