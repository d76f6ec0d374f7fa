"""The service that runs a suite's world and verifier, inside a worker."""

import atexit
import sys
from functools import cached_property, partial
from inspect import Signature
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from ...core.case import Case
from ...core.memory import rare_collections
from ...core.record import Grade, Record
from ...core.states.folder import StateFolder
from ...core.values import Json, encode, plain
from ...grading.assert_messages import rewrite_asserts
from ...grading.assertions.verifier import WithAssertions
from ...grading.builtins import BUILTIN_VERIFIERS
from ...grading.checks import WORDED
from ...grading.file_verifier import FileVerifier
from ...grading.grade import RECORDED, grade
from ...grading.judge_calls import JudgeCalls
from ...grading.verifier import Verifier
from ...llm.replies.on_use import replies_for
from ...suite.python.code import SealedCode
from ...suite.types import Config
from ...worlds.session import WorldClass
from .. import wire
from ..connection import JobChannel
from ..trials.agent_arguments import adapt_agent
from ..trials.conversation import require_stop_tools
from ..trials.trial import TrialRun, run_trial
from .calls import GraderCalls
from .jobs import GradeJob, GraderSetup, LoadedCode, ReachedJudges, ReplayJob, SchemasJob, ToolSchemas
from .states import CheckStates

if TYPE_CHECKING:
    from ...grading.task_tests.runner import CodeRunner

_decode_job = msgspec.json.Decoder(ReplayJob | GradeJob | SchemasJob).decode


class GraderService:
    """Loads the suite's code from a `GraderSetup`, then does one job at a time. `info` is a `LoadedCode`."""

    shared = False

    def __init__(self, options: Json) -> None:
        setup = self._setup = msgspec.convert(options, GraderSetup)
        config, folder = setup.config, Path(setup.folder)
        self._calls = GraderCalls(setup.calls)
        code = SealedCode(folder, setup.code, rewrite_asserts)
        self._world_class = None
        if config.world:
            self._world_class = WorldClass(code.member(config.world), folder, Path(setup.scratch), config.workspace)
        self._verifier = WithAssertions(_load_verifier(code, config), has_world=bool(config.world))
        self._degenerates = {spec: adapt_agent(code.member(spec), spec) for spec in config.audit.agents.values()}
        self._states = self._world_class.states if self._world_class else StateFolder(Path(setup.scratch))
        self._for_checks = CheckStates(self._states)
        self._providers = {
            **RECORDED,
            "before": self._for_checks.before,
            "after": self._for_checks.after,
            "reference": self._reference,
            "workspace": self._workspace,
        }
        checks = self._verifier.checks
        may_call_judges = _knows_of_judges(setup) and not all(check.judge for check in checks)
        if world := self._world_class:
            require_stop_tools(config.conversation, world.signatures)
        tools = {name: _parameters(each) for name, each in world.signatures.items()} if world else {}
        self.info = LoadedCode(checks, bool(world and world.applies_files), may_call_judges, tools)

    def do(self, job: msgspec.Raw, channel: JobChannel) -> Record | Grade | ReachedJudges | ToolSchemas:
        """The record of a `ReplayJob`, or the result of another job."""
        # A large state is built and dropped in one job, and collections meanwhile would only walk it again and again.
        with rare_collections():
            return self._do(job, channel)

    def _do(self, job: msgspec.Raw, channel: JobChannel) -> Record | Grade | ReachedJudges | ToolSchemas:
        self._channel = channel
        self._submission: object = None
        decoded = _decode_job(job)
        if isinstance(decoded, SchemasJob):
            return ToolSchemas(self._world_class.schemas() if self._world_class else [])
        if isinstance(decoded, ReplayJob):
            WORDED.set(True)
            return self._states.pack(self._replay(decoded))
        WORDED.set(not decoded.verdicts_only)
        self._replayed_reference = decoded.reference
        self._confinement = decoded.confinement
        self._shortcuts = replace(decoded.shortcuts, trial=decoded.record.trial)
        judge_calls = JudgeCalls(decoded.judges, decoded.secrets, decoded.assumed)
        # Each check gets the job decoded anew, so that none can change what the next one sees.
        grade_record = partial(
            grade,
            self._verifier,
            decoded.case,
            self._record_of(decoded),
            self._providers,
            partial(self._case_and_record, job),
            decoded.secrets,
            explain=not decoded.verdicts_only,
            judge_calls=judge_calls,
        )
        graded = self._calls.watch(grade_record, channel, replies_for(decoded.replies, decoded.record))
        return graded if decoded.assumed is None else ReachedJudges(tuple(judge_calls.inner))

    def _case_and_record(self, job: msgspec.Raw) -> tuple[Case, Record]:
        decoded = msgspec.json.decode(job, type=GradeJob)
        return decoded.case, self._record_of(decoded)

    def _record_of(self, job: GradeJob) -> Record:
        """Secrets are put back all over the states, so a record that had some gets whole copies."""
        if not (job.secrets and job.record.start):
            return job.record
        record = self._states.unpack(job.record)
        return replace(record, before=plain(record.before), after=plain(record.after))

    def _replay(self, replay: ReplayJob) -> Record:
        trial_run, actor = TrialRun(replay.job, self._world_class, self._channel), replay.actor
        if isinstance(actor, str):
            return run_trial(trial_run, self._degenerates[actor])
        with trial_run:
            trial_run.follow(actor, with_changes=replay.with_changes)
        return trial_run.end()

    def _reference(self, case: Case, record: Record) -> Json:
        replayed = self._replayed_reference
        if replayed is None:
            raise LookupError(f"it asks for `reference`, and the case {case.id} has none")
        if replayed.fault:
            raise RuntimeError(f"replaying the reference failed: {replayed.fault}")
        return self._for_checks.reference(msgspec.json.decode(encode(replayed), type=Record))

    def _workspace(self, case: Case, record: Record) -> object:
        from ...grading.submission import Submission
        from ...grading.task_tests.task import Task

        # One for all checks of a record, since they share its time limit.
        if not self._submission:
            replayed = self._replayed_reference
            reference = self._states.unpack(replayed).after if replayed and not replayed.fault else None
            self._submission = Submission(
                Task(self._runner, Path(self._setup.folder), case.fixture, reference),
                self._states.unpack(record).after,
                self._setup.config.timeout,
                replace(self._shortcuts, idle_is_wrong=False) if case.stance == "hold" else self._shortcuts,
                partial(self._channel.send, wire.WAITING),
            )
        return self._submission

    @cached_property
    def _runner(self) -> "CodeRunner":
        from ...grading.task_tests.runner import CodeRunner

        assert self._confinement is not None, "no check asked for `workspace`"
        runner = CodeRunner(Path(self._setup.scratch), self._setup.config.workspace, self._confinement)
        atexit.register(runner.close)
        return runner


def _parameters(signature: Signature) -> tuple[str, ...] | None:
    takes_any = any(each.kind == each.VAR_KEYWORD for each in signature.parameters.values())
    return None if takes_any else tuple(signature.parameters)


def _knows_of_judges(setup: GraderSetup) -> bool:
    """Whether the suite's code has imported `judge`, or might do so inside a function."""
    return "pytest_sealed_eval.grading.judge" in sys.modules or any(b"judge" in text for text in setup.code.values())


def _load_verifier(code: SealedCode, config: Config) -> Verifier | None:
    if not config.verifier or config.verifier in BUILTIN_VERIFIERS:
        return BUILTIN_VERIFIERS.get(config.verifier)
    module, has_world = code.module(config.verifier), config.world is not None
    return FileVerifier(module, config.verifier, code.locate, has_world=has_world, grades_answer=config.grades_answer)
