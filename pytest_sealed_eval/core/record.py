"""What happened in one trial, and how it was graded."""

from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from typing import Literal

from .case import Attempt
from .conversation import TranscriptMessage
from .scores import Range, Ranges, to_share
from .states.changes import Change
from .states.splices import PackedState, Splice
from .values import Frozen, Json

Arm = Literal["candidate", "baseline"]
ARMS: tuple[Arm, ...] = ("candidate", "baseline")
Axis = Literal["judgment", "evidence"]

DEBUGGED = "debug"
"""What a trial faced that ran under a debugger, with no time limit. It applies to no case."""

PASS = "pass"
"""The name of the measurement that every grade has: 1 if the trial passed, and 0 if not."""

Exact = int | Fraction
"""A measured value. It is never a float, so that equal sums tie in whatever order they are added."""


class Step(Frozen):
    """One tool call: what was asked, what came back or was raised, and what it changed."""

    tool: str
    args: dict[str, Json] = {}
    result: Json = None
    error: str | None = None
    changes: tuple[Change, ...] = ()
    read_only: bool = False
    received: dict[str, Json] = {}
    """The arguments that the tool got otherwise than `args` says: converted, or left to a default other than None."""
    received_without_defaults: dict[str, Json] = {}
    """Those of them that hold models, without the fields that have their default."""


def steps_as_written(attempt: Attempt) -> tuple[Step, ...]:
    """An attempt's steps in a suite with no world to carry them out."""
    if not attempt.steps:
        return ()
    return tuple(Step(call.tool, call.args, call.result, call.error) for call in attempt.steps)


class Usage(Frozen):
    """What a trial consumed. None means unknown, which is not zero."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    model: str | None = None
    tokens: int | None = None
    """Those that were not told apart as input or output."""

    @property
    def all_tokens(self) -> int | None:
        """The sum of the counts that are known. None if none is."""
        known = [each for each in (self.input_tokens, self.output_tokens, self.tokens) if each is not None]
        return sum(known) if known else None


NO_USAGE = Usage(input_tokens=0, output_tokens=0, cost=0.0, tokens=0)
"""What a script consumes."""

UNREADABLE = "got a reply that could not be read"
"""The error of a call that was served in full, in a form that shows no price, or whose reply is fetched later."""
UNREAD_REPLY = "a model's reply could not be read, or was left to run in the background"
"""The same, as a reason."""


class ModelCall(Frozen):
    """One call to a model, without its request. `text` is the beginning of the reply, and `tools` those it asked for.

    `seconds` is how long its last request took, and `retries` how many before that met an outage. `error` says, to
    follow "it", why there is no whole reply. A call that was `refused` got an error status, and consumed nothing.
    """

    api: str
    model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    cost: float | None = None
    seconds: float = 0.0
    text: str = ""
    tools: tuple[str, ...] = ()
    retries: int = 0
    error: str | None = None
    refused: bool = False
    shared: bool = False
    """Another call paid for the reply. The tokens, cost and seconds are that call's."""
    only_embeds: bool = False
    """It asked for an embedding."""
    hosted: tuple[Step, ...] = ()
    """The calls of tools that the provider runs, without their results. They are not among `tools`."""
    asked: tuple[Step, ...] = ()
    """The calls of `tools`, with their arguments. Older records lack them."""
    unlisted: tuple[str, ...] = ()
    """With a world, those of `tools` that the agent does not get from it, and which so may have run for real."""
    lacks_only_end: bool = False
    """Despite the `error`, the model had finished writing."""
    cache_discount: float = 0
    """What the provider's cache took off the cost."""
    tier: str = ""
    """The service tier or speed, as `priority` or `fast`, if it was not the usual one."""

    @property
    def is_finished(self) -> bool:
        """Whether all that the model wrote was read."""
        return self.error is None or self.lacks_only_end


class Record(Frozen):
    """One trial, live or scripted.

    `faced` fingerprints what the agent faced: the record applies wherever that is unchanged. `error` says how the agent
    failed to finish, which fails the trial. `fault` says how the world or the simulated user broke, which leaves it
    without a verdict.
    """

    case: str
    trial: int = 0
    faced: str = ""
    seed: int = 0
    input: Json = None
    answer: Json = ""
    steps: tuple[Step, ...] = ()
    before: Json = None
    after: Json = None
    error: str | None = None
    fault: str | None = None
    notes: tuple[Json, ...] = ()
    usage: Usage | None = None
    output: str = ""
    seconds: float = 0.0
    hidden: tuple[str, ...] = ()
    """The names of the secrets that were taken out of the answer, the steps or the states."""
    digests: dict[str, str] = {}
    """For those that variables held, a digest that shows whether the variable has changed since."""
    calls: tuple[ModelCall, ...] = ()
    round: int = 0
    """Trials of a case that have the same round share replies. It is 0 for a trial that could not."""
    transcript: tuple[TranscriptMessage, ...] = ()
    """What was said, if the trial was a conversation. It may end with a message that the agent never got."""
    start: PackedState | None = None
    """A large `before`, while the record is sent or stored. See `StateFolder.pack`."""
    end: tuple[Splice, ...] = ()
    """What then leads from `start` to `after`."""
    steps_stated: bool = False
    """A replay has listed the steps, or the agent has said that it used no model. So no steps means none."""
    steps_gap: str = ""
    """With no world, why `steps` may lack a tool call, if `calls` do not show it."""
    unread_tools: tuple[str, ...] = ()
    """With a world, the tools that do not lead to it, and that were offered in a call which is not read."""


def why_steps_are_unknown(record: Record) -> str | None:
    """For a suite with no world, where steps come from a script or from models' replies. None if they are known."""
    if record.steps_gap:
        return record.steps_gap
    writers = [call for call in record.calls if not call.only_embeds]
    if not writers:
        are_given = record.steps or record.steps_stated or record.usage == NO_USAGE
        return None if are_given else "no model call was seen" + (" but for embeddings" if record.calls else "")
    if any(call.error == UNREADABLE for call in writers):
        return UNREAD_REPLY
    if not any(call.is_finished for call in writers):
        return "no model's reply was read to its end"
    cut_off = {name for call in writers if not call.is_finished for name in call.tools}
    if cut_off - {step.tool for step in record.steps}:
        return "a reply that asked for a tool was not read to its end"
    return None


class Check(Frozen):
    """One check of a verifier. `judge` names the model that it asks, and `more_judges` those of later calls.

    With a `range` it is a score: it gives each trial a number, and fails none.
    """

    name: str
    arguments: tuple[str, ...] = ()
    advisory: bool = False
    axis: Axis = "judgment"
    judge: str | None = None
    more_judges: tuple[str, ...] = ()
    range: Range | None = None

    @property
    def judges(self) -> tuple[str, ...]:
        """The model of each call that it makes to grade one record."""
        return (self.judge, *self.more_judges) if self.judge else ()

    @property
    def only_limits_usage(self) -> bool:
        """Whether it looks at nothing but what a trial consumed, which no script can show."""
        looks_at = set(self.arguments) - {"case"}
        return bool(looks_at) and looks_at <= {"usage", "seconds"}


def score_ranges(checks: Iterable[Check]) -> dict[str, Range]:
    """The scores among a verifier's checks."""
    return {check.name: check.range for check in checks if check.range}


class Failure(Frozen):
    """A check that said no, and the `file:line` where it did."""

    check: str
    message: str = ""
    where: str = ""


class Grade(Frozen):
    """The verdict on one record.

    With an `error` there is no verdict: `passed` is False, yet nothing was caught. `failures` includes advisory checks,
    and is empty when the agent did not finish. `remarks` is what checks chose to keep, such as a judge's reply.
    `scores` are in their own units.
    """

    passed: bool
    failures: tuple[Failure, ...] = ()
    error: str | None = None
    remarks: dict[str, Json] = {}
    scores: dict[str, float] = {}

    def measurements(self, ranges: Ranges) -> dict[str, Exact]:
        """What the gate can read of this trial, by name. Each value is from 0 to 1, and higher is better."""
        measured: dict[str, Exact] = {PASS: int(self.passed)}
        for name, range in ranges.items():
            measured[name] = to_share(self.scores[name], range)
        return measured


Outcomes = Mapping[str, Sequence[bool]]
"""For each case id, whether its trials passed, in the order of their numbers."""

MeasuredValues = Mapping[str, Sequence[Exact]]
"""For each case id, one measurement of its trials, in the order of their numbers. `Outcomes` are those of `PASS`."""

Measurements = Mapping[str, MeasuredValues]
"""An arm's trials by the name of a measurement, as `Grade.measurements` gives them."""

Grades = Mapping[str, Sequence[Grade]]
"""For each case id, the grades of its trials, in the order of their numbers."""
