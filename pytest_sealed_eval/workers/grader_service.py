"""The service that runs a suite's world and verifier, inside a worker."""

from pathlib import Path

import msgspec

from ..core.case import Attempt, Case
from ..core.record import Grade, Record
from ..core.values import Json, encode
from ..grading.builtins import BUILTIN_VERIFIERS
from ..grading.file_verifier import FileVerifier, rewrite_asserts
from ..grading.grade import RECORDED, grade
from ..grading.verifier import Verifier
from ..suite.code import SealedCode
from ..suite.types import Config
from ..worlds.session import WorldClass
from .grader_jobs import GradeJob, GraderSetup, LoadedCode, ReplayJob
from .link import JobChannel
from .trial import TrialRun, act, caller
from .wire import Job

_decode_order = msgspec.json.Decoder(ReplayJob | GradeJob).decode


class GraderService:
    shared = False

    def __init__(self, options: Json) -> None:
        setup = self._setup = msgspec.convert(options, GraderSetup)
        config, folder = setup.config, Path(setup.folder)
        code = SealedCode(folder, setup.code, rewrite_asserts)
        self._world_class = WorldClass(code.member(config.world), folder, Path(setup.scratch)) if config.world else None
        self._verifier = _load_verifier(code, config)
        self._degenerates = {spec: caller(code.member(spec), spec) for spec in config.audit.agents.values()}
        self._reference_states: dict[str, bytes] = {}
        self._providers = {**RECORDED, "reference": self._reference, "workspace": self._workspace}
        world = self._world_class
        tools, has_workdir = (tuple(world.signatures), hasattr(world.kind, "apply")) if world else ((), False)
        self.info = LoadedCode(self._verifier.checks, tools, has_workdir)

    def do(self, job: msgspec.Raw, line: JobChannel) -> Record | Grade:
        self._line = line
        self._submission: object = None
        order = _decode_order(job)
        if isinstance(order, ReplayJob):
            return self._play(order.job, order.actor)
        # Each check gets the order decoded anew, so that none can change what the next one sees.
        return grade(
            self._verifier, order.case, order.record, self._providers, lambda: _case_and_record(job), order.secrets
        )

    def _play(self, job: Job, actor: Attempt | str) -> Record:
        trial_run = TrialRun(job, self._world_class, self._line)
        if isinstance(actor, str):
            return act(trial_run, self._degenerates[actor])
        with trial_run:
            trial_run.follow(actor)
        return trial_run.end()

    def _reference(self, case: Case, record: Record) -> Json:
        if case.reference is None:
            raise LookupError(f"it asks for `reference`, and the case {case.id} has none")
        if case.id not in self._reference_states:
            given = msgspec.Raw(encode(case.input)), msgspec.Raw(encode(case.fixture))
            played = self._play(Job(case.id, 0, "", 0, *given), case.reference)
            if played.fault:
                raise RuntimeError(f"replaying the reference failed: {played.fault}")
            # Only the latest is kept: examples arrive grouped by case, and states can be large.
            self._reference_states = {case.id: encode(played.after)}
        return msgspec.json.decode(self._reference_states[case.id])

    def _workspace(self, case: Case, record: Record) -> object:
        from ..grading.submission import Submission

        setup = self._setup
        # One for all checks of a record, since they share its time limit.
        self._submission = self._submission or Submission(
            Path(setup.folder), case, record.after, Path(setup.scratch), setup.config.timeout
        )
        return self._submission


def _load_verifier(code: SealedCode, config: Config) -> Verifier:
    if builtin := BUILTIN_VERIFIERS.get(config.verifier):
        return builtin
    module, has_world = code.module(config.verifier), config.world is not None
    return FileVerifier(module, config.verifier, code.locate, has_world=has_world, grades_answer=config.grades_answer)


def _case_and_record(job: msgspec.Raw) -> tuple[Case, Record]:
    order = msgspec.json.decode(job, type=GradeJob)
    return order.case, order.record
