"""A trial's job on its way to a worker, and its record if no worker answers."""

import msgspec
import xxhash

from ..core.case import Attempt, Case
from ..core.conversation import TranscriptMessage, UserPlan
from ..core.record import NO_USAGE, ModelCall, Record, Step, Usage, steps_as_written
from ..core.states.changes import Change, apply
from ..core.states.folder import StateFolder
from ..core.states.splices import PackedState
from ..core.values import Json, encode
from ..llm.calls.log import CALL_EVENT, usage_of
from ..suite.types import Suite
from .process import LostJob
from .trials.conversation import SAID_EVENT
from .trials.reported_usage import USAGE_EVENT
from .wire import Job

_SEED_STRIDE = 0x9E3779B1  # Odd, so that no two trials of a case share a seed.


def make_job(suite: Suite, case: Case, trial: int = 0, actor: str = "") -> Job:
    """The job for one trial. Its seed depends on the case's id, the trial's number and who acts, and no more."""
    first_seed = xxhash.xxh32_intdigest(f"{actor} {case.id}".encode())
    seed = (first_seed + trial * _SEED_STRIDE) % 2**31
    fixture = case.fixture if suite.config.world else None
    given = msgspec.Raw(encode(case.input)), msgspec.Raw(encode(fixture))
    return Job(case.id, trial, suite.faced[case.id], seed, *given, plan=_plan(suite, case))


def written_record(suite: Suite, case: Case, attempt: Attempt) -> Record:
    """The record of an attempt in a suite with no world, which needs no worker."""
    faced, steps = suite.faced[case.id], steps_as_written(attempt)
    return Record(case.id, faced=faced, input=case.input, answer=attempt.answer, steps=steps, usage=NO_USAGE)


def _plan(suite: Suite, case: Case) -> UserPlan | None:
    """In a suite with conversations every case has one, so that an agent is called in the same way for all."""
    return suite.plans.get(case.id, UserPlan()) if suite.plans else None


def partial_record(job: Job, lost: LostJob, states: StateFolder | None, timeout: float) -> Record:
    """The steps, messages and usage so far, and the last known state. The world is at fault if it was running.

    `states` is the worker's folder, or None if there is no world.
    """
    before: Json = None
    answer: Json = ""
    steps: list[Step] = []
    transcript: list[TranscriptMessage] = []
    numbered_calls: dict[int, ModelCall] = {}
    reported: Usage | None = None
    world_call = "set-up" if states else None
    for event, value in map(msgspec.json.decode, lost.events):
        if event == "packed" and states:
            before = states.unpack_start(msgspec.convert(value, PackedState))
        elif event == "built":
            before, world_call = before or value, None
        elif event == "called":
            steps.append(msgspec.convert(value, Step))
            # An agent that calls tools without end is mostly killed during a snapshot, but not a long one.
            stuck = not lost.timed_out or lost.silence > timeout / 2
            world_call = "state()" if stuck and not steps[-1].read_only else None
        elif event == CALL_EVENT:
            number, call = msgspec.convert(value, tuple[int, ModelCall])
            numbered_calls[number] = call
        elif event == USAGE_EVENT:
            reported = msgspec.convert(value, Usage)
        elif event == SAID_EVENT:
            transcript.append(msgspec.convert(value, TranscriptMessage))
        elif event == "observed":
            changes = msgspec.convert(value, tuple[Change, ...])
            steps[-1] = msgspec.structs.replace(steps[-1], changes=changes)
            world_call = None
        else:
            answer, world_call = value, "settle(), state() or close()"
    after = apply(before, (change for step in steps for change in step.changes))
    calls = tuple(call for _, call in sorted(numbered_calls.items()))
    return Record(
        job.case,
        job.trial,
        job.faced,
        job.seed,
        msgspec.json.decode(job.input),
        answer,
        tuple(steps),
        before,
        after,
        error=None if world_call else lost.reason,
        fault=f"the world's {world_call} {lost.reason}" if world_call else None,
        usage=reported or usage_of(calls),
        seconds=timeout if lost.timed_out else 0.0,
        calls=calls,
        round=job.round if calls else 0,
        transcript=tuple(transcript),
    )
