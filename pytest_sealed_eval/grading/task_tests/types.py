"""What the parts of a test run hand to each other."""

from ...core.confinement.types import Confinement
from ...core.values import Frozen

KEPT_OUTPUT_BYTES = 2**20

USUAL_MULTIPLE = 10
"""A wrong example is stopped after so many times the reference's time."""
WRITTEN_MULTIPLE = 100
"""The same for a written near miss while it is sealed or audited, since its author may mean it to be slow."""

STOPPED = "stopped early"
"""The name of the remark on a grade for which a run was stopped at such a multiple."""
SLOW = "times the reference's time"
"""The name of the remark on an agent's solution that was about as slow as a wrong example may be, or slower."""
NOT_REQUIRED = "tests not required"
"""The name of the remark that lists the tests which need not pass, since they do not with the reference."""


class Shortcuts(Frozen, omit_defaults=True):
    """What may be saved on one record. The defaults are for the work of a real agent."""

    multiple: float | None = None
    """If given, tests stop at the first failure, or after so many times the reference's time."""
    reuse: bool = True
    """Whether the result of an equal submission will do."""
    idle_is_wrong: bool = True
    """Whether a submission that changes nothing is stopped early, as a wrong example is."""
    trial: int = 0
    """A solution may pass only now and then, so it shares a run only with equal ones of the same trial number."""


class Finished(Frozen):
    """A command's exit code, and the last mebibyte of its standard output and standard error together."""

    code: int
    output: str


class TimeLimit(Frozen):
    """Seconds on the clock, and of the processor. Only a forked pytest is held to the second."""

    seconds: float
    processor_seconds: float | None = None


class Duration(Frozen):
    """How long a run took. Where the processor's time is not known, the clock's stands in."""

    seconds: float
    processor_seconds: float


class PytestRequest(Frozen):
    """One run of `result_collector.py` with these `arguments`, in `folder` as the confined process sees it."""

    arguments: list[str]
    folder: str
    environment: dict[str, str]
    confinement: Confinement
    processor_seconds: float | None
    hider: str | None
    """The folder of the `sitecustomize` that a new Python would run to hide installed copies."""


class ForkEnd(Frozen):
    """How a fork ended. `unconfined` is the reason why it ran nothing, if it could not be confined."""

    code: int
    processor_seconds: float
    unconfined: str = ""
