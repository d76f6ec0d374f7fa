"""The one path from a record to a verdict."""

from collections.abc import Callable, Mapping

from ..core.case import Case
from ..core.errors import describe
from ..core.other_calls import steps_with_others
from ..core.record import NO_USAGE, Check, Failure, Grade, Record, why_steps_are_unknown
from ..core.secrets.markers import found_by_shape, reveal
from ..core.text import one_line, shorten
from ..core.usage import graded_usage
from ..core.values import Json, plain
from .assertions.types import Undecided
from .checks import REMARKS, WORDED
from .judge_calls import JudgeCalls, UnqualifiedJudge
from .scores import within
from .transcript import earlier_replies, transcript_of
from .verifier import Verifier

PASSED = Grade(True)
"""The grade of a trial on which no check had anything to say."""
UNFINISHED = Grade(False)
"""The grade of a trial that the agent did not finish."""
_WITHHELD = "(no details, since the trial holds a secret)"

Providers = Mapping[str, Callable[[Case, Record], Json]]
"""How to get each argument that a check may ask for."""

RECORDED: Providers = {
    "case": lambda case, record: case,
    "answer": lambda case, record: record.answer,
    "transcript": transcript_of,
    "before": lambda case, record: record.before,
    "after": lambda case, record: record.after,
    "steps": lambda case, record: steps_with_others(record),
    "usage": lambda case, record: graded_usage(record),
    # Only a script takes no time. Of a trial that was recorded elsewhere, the time is unknown.
    "seconds": lambda case, record: record.seconds or (0.0 if record.usage == NO_USAGE else None),
    # For assertions:
    "model_calls": lambda case, record: record.calls,
    "earlier_replies": lambda case, record: earlier_replies(record),
    "unread_tools": lambda case, record: record.unread_tools,
}
"""The arguments that need nothing but the case and the record."""


def grade(
    verifier: Verifier,
    case: Case,
    record: Record,
    providers: Providers = RECORDED,
    copy: Callable[[], tuple[Case, Record]] | None = None,
    secrets: Mapping[str, str] | None = None,
    explain: bool = True,
    judge_calls: JudgeCalls | None = None,
) -> Grade:
    """None or True passes a check, False or a failed assert fails it, and anything else is an error.

    A score must return a number in its range. A failed assert, or a trial that did not finish, gets its lowest.

    `copy` gives the case and the record afresh, for each check after the first. `secrets` were taken out of the record.
    Checks get them back, so that hiding changes no verdict, and in return their words are not kept. A judge is somebody
    else's service, and gets none that a variable holds. Unless `explain`, a check that returns False gets no message.
    `judge_calls` says which judges a check may call from its own code; by default, none.
    """
    if record.fault is not None:
        return Grade(False, error=record.fault)
    if record.error is not None:
        lowest = {check.name: check.range[0] for check in verifier.checks if check.range}
        return Grade(False, scores=lowest) if lowest else UNFINISHED
    remarks: dict[str, Json] = {}
    scores: dict[str, float] = {}
    failures, passed = [], True
    judge_calls = judge_calls or JudgeCalls()
    for position, (check, function, explanation) in enumerate(verifier.checks_for(case)):
        if judge_calls.skips(check):
            continue
        if position and copy:
            case, record = copy()
        given_back = found_by_shape(secrets) if secrets and check.judge else secrets
        shown = reveal(record, given_back) if given_back else record
        withheld = "" if shown is record else _WITHHELD
        REMARKS.set({} if withheld else remarks)
        arguments = {}  # Those of the last check go first, since a large state is reused only if nothing holds it.
        try:
            arguments = {name: providers[name](case, shown) for name in check.arguments}
            with judge_calls.during(check):
                result = function(**arguments)
            if "steps" in check.arguments and result is not False and not verifier.has_world:
                _require_known_steps(record)
            if check.range:
                if (value := within(result, check.range)) is None:
                    return _wrong_result(check, result, withheld)
                scores[check.name] = value
                continue
            if result is None or result is True:
                continue
            if result is not False:
                return _wrong_result(check, result, withheld)
            failures.append(Failure(check.name, explanation(record.answer, case.expected) if explain else ""))
        except AssertionError as error:
            message = (withheld or plain(shorten(str(error), 2000))) if WORDED.get() else ""
            if check.range:
                scores[check.name], remarks[check.name] = check.range[0], message
                continue
            failures.append(Failure(check.name, message, _where(verifier, error) if WORDED.get() else ""))
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            is_ours = isinstance(error, UnqualifiedJudge)
            raised = f"{type(error).__name__} {withheld}" if withheld and not is_ours else describe(error)
            if where := _where(verifier, error):
                raised += f" ({where})"
            return Grade(False, error=f"{check.name} raised {raised}", remarks=remarks)
        passed = passed and check.advisory
    return Grade(passed, tuple(failures), remarks=remarks, scores=scores) if failures or remarks or scores else PASSED


def _require_known_steps(record: Record) -> None:
    if reason := why_steps_are_unknown(record):
        advice = "Give the suite a world"
        if all(call.only_embeds for call in record.calls) and not record.steps_gap:
            advice += ", or if no model is used call `trial.usage(input_tokens=0, output_tokens=0, tokens=0, cost=0)`"
        raise Undecided(f"{reason}, so the agent's tool calls are unknown. {advice}")


def _wrong_result(check: Check, result: object, withheld: str) -> Grade:
    found = f"{type(result).__name__} {withheld or one_line(repr(result), 60)}"
    allowed = "a check returns None, True or False"
    if check.range:
        low, high = check.range
        allowed = f"this score returns a number from {low:g} to {high:g}, unless @score(range=...) says otherwise"
    return Grade(False, error=f"{check.name} returned {found}; {allowed}")


def _where(verifier: Verifier, error: BaseException) -> str:
    place = verifier.locate(error)
    return f"{place[0]}:{place[1]}" if place else ""
