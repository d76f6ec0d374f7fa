"""Replaying attempts and grading records, with the suite's own code kept in worker processes."""

import math
import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Self, TypeVar

import msgspec

from ...core.case import Attempt, Case
from ...core.confinement.private import private_scratch
from ...core.confinement.types import Confinement
from ...core.errors import Invalid, Problem, Unavailable
from ...core.machine import trouble_in
from ...core.progress import Progress
from ...core.record import NO_USAGE, Check, Grade, Record
from ...core.secrets.hiding import Secrets
from ...core.states.folder import StateFolder
from ...grading.assertions.verifier import WithAssertions, assertion_checks, need_workers
from ...grading.builtins import BUILTIN_VERIFIERS
from ...grading.grade import grade
from ...grading.judge_calls import InnerJudge, JudgeCalls
from ...grading.task_tests.types import Shortcuts
from ...llm.calls.meter import CostLimit, Meter
from ...llm.calls.types import DEFAULT_PATIENCE, CallSettings
from ...llm.replies.types import ReplySettings
from ...suite.types import Suite
from ..confining import for_code_under_test
from ..group import WorkerGroup
from ..jobs import make_job, partial_record, written_record
from ..pool import DEFAULT_CONCURRENCY, Pool
from ..process import LostJob
from ..used_secrets import learn_secrets
from ..wire import Setup, Sources
from .empty_passes import EmptyPasses
from .jobs import GradeJob, GraderSetup, LoadedCode, ReachedJudges, ReplayJob, SchemasJob, ToolSchemas
from .references import RECENT_SECONDS, References
from .unsealed import UnsealedFiles, project_root

T = TypeVar("T", Record, Grade, ReachedJudges, ToolSchemas)


class Grader:
    """Entering it loads the suite's code, or raises `Invalid`, and sets `checks`, `applies_files` and `tools`.

    A verifier that hangs or exits takes only a worker with it. Built-in verifiers do neither, and run in place,
    as do most assertions.
    Without `calls`, the model calls of checks are counted nowhere. It shares the folder `states` with its workers.
    """

    def __init__(
        self,
        suite: Suite,
        concurrency: int | None = None,
        progress: Progress | None = None,
        calls: CallSettings | None = None,
    ) -> None:
        self._calls = calls
        self._suite = suite
        self._concurrency = concurrency or DEFAULT_CONCURRENCY
        self._progress = progress or Progress()
        self._cases = {case.id: case for case in suite.cases}
        self._assertion_checks = assertion_checks(suite.cases)
        builtin = BUILTIN_VERIFIERS.get(suite.config.verifier)
        if builtin:
            builtin.require_installed()
        may_hang = builtin.may_hang if builtin else bool(suite.config.verifier)
        runs_in_place = not may_hang and not need_workers(suite.cases)
        self._builtin = WithAssertions(builtin, has_world=bool(suite.config.world)) if runs_in_place else None
        self._group: WorkerGroup | None = None
        self._inner_judges: tuple[InnerJudge, ...] = ()
        self.references: References | None = None
        """None unless a check asks for `reference` or `workspace`."""
        self._states_are_compared = False
        self._confinement: Confinement | None = None
        self.empty_passes = EmptyPasses(suite, self.replay, self.grade)

    def __enter__(self) -> Self:
        config = self._suite.config
        with ExitStack() as stack:
            if self._builtin and not config.world and not config.audit.agents:
                self._make_scratch(stack)
                loaded = LoadedCode(self._builtin.checks)
            else:
                loaded = self._start(stack)
            if shared := {check.name for check in loaded.checks} & {check.name for check in self._assertion_checks}:
                message = f"an assertion and a function of the verifier are both named {min(shared)}"
                raise Invalid(Problem(message, config.verifier, advice="Rename one of them."))
            if loaded.may_call_judges:
                self._inner_judges = self._find_inner_judges()
            if self._inner_judges:
                # Fresh workers, since the suite's code may have cached the verdicts that were assumed.
                stack.close()
                self._start(stack)
            self._stack = stack.pop_all()
        self.checks = tuple(_with_judges(check, self._inner_judges) for check in loaded.checks)
        self.checks += self._assertion_checks
        self.applies_files, self.tools = loaded.applies_files, loaded.tools
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def replay(
        self,
        replays: Sequence[tuple[Case, Attempt | str]],
        *,
        persist: bool = False,
        recorded: bool = False,
        with_changes: bool = True,
    ) -> list[Record]:
        """Follow each script, or run each of the suite's degenerate agents, in a fresh world.

        A script that cannot be followed is a fault of the suite, unless it was `recorded` from an agent. Unless
        `persist`, the first hang or exit spares the wait for the rest. Unless `with_changes`, steps may lack `changes`.
        """
        suite = self._suite
        if not suite.config.world and not any(isinstance(actor, str) for _, actor in replays):
            return [written_record(suite, case, actor) for case, actor in replays if isinstance(actor, Attempt)]
        jobs = [ReplayJob(make_job(suite, case), actor, with_changes) for case, actor in replays]

        def not_replayed(position: int, cause: LostJob | str) -> Record:
            if isinstance(cause, str):
                return Record(jobs[position].job.case, fault=cause)
            states = self.states if suite.config.world else None
            return partial_record(jobs[position].job, cause, states, suite.config.timeout)

        packed = self._run("replaying", jobs, Record, not_replayed, persist or recorded)
        records = list(map(self.states.unpack, packed))
        _raise_machine_trouble(record.fault for record in records)
        for position, record in enumerate(records):
            if record.error and isinstance(jobs[position].actor, Attempt) and not recorded:
                records[position] = msgspec.structs.replace(record, error=None, fault=f"its script {record.error}")
        return [msgspec.structs.replace(record, usage=NO_USAGE, seconds=0.0) for record in records]

    def grade(
        self,
        records: Sequence[Record],
        secrets: Secrets | None = None,
        *,
        persist: bool = False,
        explain: bool = True,
        verdicts_only: bool = False,
        replies: ReplySettings | None = None,
        cases: Sequence[Case] = (),
        shortcuts: Sequence[Shortcuts] = (),
    ) -> list[Grade]:
        """Grade each record, with the `secrets` that were taken out of it. `persist` is as for `replay`.

        Unless `explain`, a built-in verifier leaves its messages empty. `explained` fills them in. With
        `verdicts_only`, failed asserts are not worded either, for good. Raises `CostLimit` if there was no money left
        for a judge. Judges share replies only if given `replies`. `cases`, one for each record, replace the suite's.
        `shortcuts`, one for each record, are for examples that no real agent made.
        """
        cases = cases or [self._cases[each.case] for each in records]
        # A probe is made from an old replay, so it needs no recent one to be compared with.
        references = self._references_for(records, math.inf if verdicts_only else RECENT_SECONDS)
        behind = [secrets.behind(each) if secrets and each.hidden else None for each in records]
        if builtin := self._builtin:
            no_judges = JudgeCalls()
            return [
                grade(builtin, case, each, secrets=hidden, explain=explain, judge_calls=no_judges)
                for case, each, hidden in zip(cases, records, behind, strict=True)
            ]
        each_shortcuts = shortcuts or [Shortcuts()] * len(cases)
        jobs = [
            GradeJob(
                case,
                self.states.pack(each),
                hidden,
                self._inner_judges,
                confinement=self._confinement,
                verdicts_only=verdicts_only,
                replies=replies,
                reference=references.get(each.case),
                shortcuts=own,
            )
            for case, each, hidden, own in zip(cases, records, behind, each_shortcuts, strict=True)
        ]

        def ungraded(position: int, cause: LostJob | str) -> Grade:
            return Grade(False, error=cause if isinstance(cause, str) else f"the verifier {cause.reason}")

        grades = self._run("grading", jobs, Grade, ungraded, persist)
        _raise_machine_trouble(each.error for each in grades)
        if self._calls and any(each.error for each in grades) and (reason := Meter(self._calls).stop_reason()):
            raise CostLimit(reason)
        return grades if shortcuts else list(map(self.empty_passes.checked, cases, grades))

    def explained(self, record: Record, given: Grade) -> Grade:
        """The grade that `record` was `given` without `explain`, with its messages. No worker is asked again."""
        return self.grade([record])[0] if self._builtin else given

    def tool_schemas(self) -> ToolSchemas:
        """What a model is told of the world's tools."""
        if not self.tools:
            return ToolSchemas([])
        return self._run("reading tools", [SchemasJob()], ToolSchemas, lambda *_: ToolSchemas(), False)[0]

    def unsealed(self) -> UnsealedFiles:
        """The project's files outside the seal that the suite's code has used so far."""
        return UnsealedFiles(self._group.sources if self._group else Sources(), self._suite.folder, self._scratch)

    def pass_on_secrets(self, secrets: Secrets) -> None:
        """Add to `secrets` those that the suite's code has come by, which its messages may quote."""
        if self._group:
            learn_secrets(secrets, self._group.sources)

    def _references_for(self, records: Sequence[Record], oldest_seconds: float) -> dict[str, Record]:
        oldest_seconds = oldest_seconds if self._states_are_compared else math.inf
        checked = (self._cases[each.case] for each in records if each.fault is None and each.error is None)
        return self.references.of(checked, oldest_seconds) if self.references else {}

    def _find_inner_judges(self) -> tuple[InnerJudge, ...]:
        """The judges that checks call on the near misses that must fail, each as often as on any one of them.

        Every run grades all near misses, so these are the judges that calibration tests. No model is asked.
        """
        wrong = [(self._cases[each.case], each.attempt) for each in self._suite.near_misses if each.verdict == "fail"]
        records = self.replay(wrong)
        references = self._references_for(records, RECENT_SECONDS)
        most: Counter[InnerJudge] = Counter()
        for assumed in (True, False):
            jobs = [
                GradeJob(
                    self._cases[each.case],
                    each,
                    assumed=assumed,
                    confinement=self._confinement,
                    reference=references.get(each.case),
                )
                for each in map(self.states.pack, records)
            ]
            for reached in self._run("looking for judges", jobs, ReachedJudges, lambda *_: ReachedJudges(), False):
                most |= Counter(reached.calls)
            if not most:
                break
        return tuple(most.elements())

    def _make_scratch(self, stack: ExitStack) -> None:
        self._scratch = private_scratch(stack)
        self.states = StateFolder(self._scratch)

    def _start(self, stack: ExitStack) -> LoadedCode:
        suite, folder = self._suite, self._suite.folder.resolve()
        self._make_scratch(stack)
        calls = self._calls or CallSettings(str(self._scratch), DEFAULT_PATIENCE)
        options = GraderSetup(suite.config, suite.code, str(folder), str(self._scratch), calls)
        setup = Setup(f"{__package__}.service:GraderService", options, str(project_root(folder)))
        self._group = WorkerGroup("the suite's code", setup, suite.config.timeout, Invalid)
        self._pool = stack.enter_context(Pool(self._concurrency))
        self._pool.start([self._group])
        loaded = msgspec.convert(self._group.info, LoadedCode)
        arguments = {name for check in loaded.checks for name in check.arguments}
        self._states_are_compared = "reference" in arguments
        if "workspace" in arguments:
            self._confinement = for_code_under_test(suite, project_root(folder))
        if arguments & {"reference", "workspace"}:
            self.references = References(self.states, partial(self.replay, with_changes=False))
        if not self._inner_judges and not any(check.judge for check in loaded.checks + self._assertion_checks):
            # Only a judge waits. Other checks compute, and would run into their time limit on crowded cores.
            self._pool.concurrency = min(self._concurrency, os.cpu_count() or 1)
        return loaded

    def _run(
        self,
        activity: str,
        jobs: Sequence[object],
        kind: type[T],
        substitute: Callable[[int, LostJob | str], T],
        persist: bool,
    ) -> list[T]:
        """One result for each job. `substitute` stands in for those that gave none, from the position and the cause."""
        assert self._group is not None
        decode = msgspec.json.Decoder(kind).decode
        done: dict[int, T] = {}
        for results in self._pool.run([(self._group, job) for job in jobs]):
            for position, result in results:
                if isinstance(result, bytes):
                    done[position] = decode(result)
                    continue
                done[position] = substitute(position, str(result) if isinstance(result, Unavailable) else result)
                if not persist:
                    self._pool.halt()
            self._progress.count(activity, len(done), len(jobs))
        skipped = "not reached, because the suite's code hung or exited on another example"
        return [done.get(position) or substitute(position, skipped) for position in range(len(jobs))]


def _raise_machine_trouble(errors: Iterable[str | None]) -> None:
    """Raise `OSError`, which leaves a run undecided, if it was the machine that broke and not the suite's code."""
    for error in filter(None, errors):
        if trouble := trouble_in(error):
            raise OSError(f"The suite's code ran into this machine's limits: {trouble}")


def _with_judges(check: Check, inner: Sequence[InnerJudge]) -> Check:
    models = (*check.judges, *(judge.model for judge in inner if judge.check == check.name))
    return msgspec.structs.replace(check, judge=models[0], more_judges=models[1:]) if models else check
