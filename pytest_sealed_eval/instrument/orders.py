"""What the instrument and its workers exchange."""

from ..model.case import Attempt, Case
from ..model.record import Check, Record
from ..model.suite import Config
from ..model.values import Frozen
from ..running.wire import Job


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
