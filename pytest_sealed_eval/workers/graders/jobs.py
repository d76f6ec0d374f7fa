"""What the `Grader` and its workers exchange."""

from msgspec import field

from ...core.case import Attempt, Case
from ...core.confinement.types import Confinement
from ...core.record import Check, Record
from ...core.values import Frozen, Json
from ...grading.judge_calls import InnerJudge
from ...grading.task_tests.types import Shortcuts
from ...llm.calls.types import CallSettings
from ...llm.replies.types import ReplySettings
from ...suite.types import Config
from ..wire import Job


class GraderSetup(Frozen):
    """All that a worker needs to load a suite's code. `folder` is the suite's, and `scratch` a temporary one."""

    config: Config
    code: dict[str, bytes]
    folder: str
    scratch: str
    calls: CallSettings


class LoadedCode(Frozen):
    """What loading the suite's code has shown. `applies_files` says that the world takes an attempt's files.

    `may_call_judges` says that a check which is no judge itself might call one.
    """

    checks: tuple[Check, ...]
    applies_files: bool = False
    may_call_judges: bool = False
    tools: dict[str, tuple[str, ...] | None] = {}
    """The world's, each with the names of its parameters, or None if it takes any."""


class ReplayJob(Frozen, tag=True):
    """`actor` is a script, or the spec of one of the suite's degenerate agents."""

    job: Job
    actor: Attempt | str
    with_changes: bool = True
    """Each step of a script says what it changed."""


class GradeJob(Frozen, tag=True):
    """A record to grade, with the `secrets` that were taken out of it and the `judges` that checks may call.

    With an `assumed` verdict for every judge, the result is the `ReachedJudges` and no model is asked.
    """

    case: Case
    record: Record
    secrets: dict[str, str] | None = None
    judges: tuple[InnerJudge, ...] = ()
    assumed: bool | None = None
    confinement: Confinement | None = None
    """What holds for code under test, if a check asks for `workspace`. The worker itself is not confined."""
    verdicts_only: bool = False
    """Failed asserts are not worded."""
    replies: ReplySettings | None = None
    """Given only for a live trial, whose judges may share the replies of its round."""
    reference: Record | None = None
    """A replay of the case's reference, if it has one and a check asks for it or for the workspace."""
    shortcuts: Shortcuts = field(default_factory=Shortcuts)


class SchemasJob(Frozen, tag=True):
    """Asks for the `ToolSchemas`."""


class ToolSchemas(Frozen):
    """What a model is told of the world's tools, or None if that could not be found out."""

    tools: list[dict[str, Json]] | None = None


class ReachedJudges(Frozen):
    """One entry for each call of a judge from inside a check."""

    calls: tuple[InnerJudge, ...] = ()
