"""Keeping a commit's recording, and finding the one that a run is held to."""

from collections.abc import Collection, Sequence
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from ...core.errors import Finding
from ...core.files import STORE
from ...core.record import Grade, Outcomes
from ...core.scores import Ranges
from ...core.text import some
from ...gate.decision import Decision
from ...seal.types import Lock
from ..header import AgentIdentity
from ..request import Request
from ..store import Run
from ..trials import Trials
from .folders import RecordingFolders
from .local_set_up import is_ci, local_set_up
from .regrading import GradeRecords, as_graded_today, sealed_as, todays_ids
from .types import CommitRecording, RecordedCase, accepted, stamp


class Standard(NamedTuple):
    """A recording that a run is held to. It `is_latest` if it is of the ref, and no later one was passed over."""

    recording: CommitRecording
    is_of_ref: bool
    is_latest: bool
    is_of_other_agent: bool = False
    keeps_edited: bool = False
    """Cases that cannot be graded anew count too. Otherwise an edit would clear a loss that no job has accepted."""


class RecordedPast(NamedTuple):
    """`open_losses` are the cases that a job has lost since the last that was released, by today's ids."""

    standard: Standard | None
    open_losses: set[str]


class CommitRecordings:
    """Those of one suite. A draft, which has no `lock`, finds none and keeps none.

    A run `is_unattended` if it records in CI or beside a baseline, as a job does. Its recording accepts no loss.
    """

    def __init__(self, suite: Path, lock: Lock | None, request: Request) -> None:
        self._suite, self._lock, self._root = suite, lock, request.root
        self._folders = RecordingFolders(suite, lock, request) if lock else None
        self.is_unattended = request.record and (is_ci() or request.baseline is not None)
        self._at_start = self._working_state() if request.record and lock else None

    def has(self, commit: str) -> bool:
        """Whether any agent was recorded at a commit."""
        return bool(self.of_commit(commit))

    def of_commit(self, commit: str) -> list[CommitRecording]:
        """The newest first."""
        return [recording for at, recording in self._all if at == commit]

    def past(self, commit: str, spec: str | None, scores: Ranges, run: str = "") -> RecordedPast:
        """The standard is an agent's newest at a commit or, since jobs skip some commits, the newest one before.

        A job's agent that has no good recording yet is held to those of the agent that it has replaced.
        With `run`, the standard is the one which that run made, if that is here.
        """
        own, earlier = self._up_to(commit, {spec})
        if self.is_unattended and not any(each.is_good for each in (*own, *earlier)):
            own, earlier = self._up_to(commit, {spec, *self._replaced_agent(spec, scores)})
        if run:
            found = next((each for _, each in self._all if each.run == run), None)
        else:
            found = accepted([*own, *earlier]) if self.is_unattended else next(iter([*own, *earlier]), None)
        losses = self._open_losses([*own, *earlier]) if self.is_unattended else set()
        if found is None:
            return RecordedPast(None, losses)
        is_latest = bool(own) and found is own[0]
        keeps_edited = (self.is_unattended or bool(run)) and not is_latest
        return RecordedPast(Standard(found, found in own, is_latest, found.spec != spec, keeps_edited), losses)

    def cases_of(self, standard: Standard, needed: Collection[str], grade: GradeRecords) -> dict[str, RecordedCase]:
        """Those that say how its agent does on today's suite. Only the `needed` are worth grading anew."""
        assert self._folders is not None
        assert self._lock is not None
        recording = standard.recording
        run = self._folders.run_of(recording)
        return as_graded_today(recording, self._lock, run, needed, grade, keeps_edited=standard.keeps_edited)

    def keep(self, run: Run, trials: Trials, decision: Decision, baseline: Outcomes) -> tuple[Finding, ...]:
        """Keep a whole recording of today's agent, if one commit was checked out all the while, or say why not."""
        agent, lock = run.header.agents["candidate"], self._lock
        if not (self._at_start and self._folders and lock) or agent.is_unsound:
            return ()
        at_end = self._working_state([self._root / path for path in agent.files])
        if not at_end or at_end[0] != self._at_start[0]:
            return ()
        edited = sorted({*self._at_start[1], *at_end[1]})
        if edited and not is_ci():  # A job may edit files, and later jobs must still be held to it.
            message = f"A git: baseline will not use this recording, since git has not committed {some(edited, 3)}."
            return (Finding("recording-of-edits", message, "To record a commit, leave its files as they are."),)
        has_crashed = any(not (each.passed or each.failures) for grades in trials.grades.values() for each in grades)
        # A run is also undecided if it only had nothing to compare with.
        is_clean = decision.verdict == "undecided" and not decision.blamed and not has_crashed
        is_released = decision.verdict == "released"
        recording = CommitRecording(
            run.header.id,
            flagged_spec(agent),
            {id: _recorded_case(trials, id, lock) for id in trials.grades},
            is_sound=is_released or is_clean,
            files=frozenset(filter(None, (stamp(self._root / path) for path in (*agent.files, *agent.outside)))),
            set_up=local_set_up(agent, self._root),
            is_released=is_released,
            suite=self._folders.path,
            digest=run.header.digest,
            edited=tuple(edited),
            lost=tuple(id for id in decision.blamed if all(baseline.get(id, [False]))),
            stores=agent.stores,
        )
        self._folders.add(recording, at_end[0], run)
        return ()

    @property
    def _all(self) -> list[tuple[str, CommitRecording]]:
        return self._folders.recordings if self._folders else []

    def _up_to(self, commit: str, specs: set[str | None]) -> tuple[list[CommitRecording], list[CommitRecording]]:
        """Some agents' recordings at a commit, and those from before it."""
        of_agents = [(at, each) for at, each in self._all if each.spec in specs]
        earlier = [each for at, each in of_agents if at != commit and self._leads_to(commit, at, each)]
        return [each for at, each in of_agents if at == commit], earlier

    def _leads_to(self, commit: str, recorded_at: str, recording: CommitRecording) -> bool:
        """CI records one branch, also across a forced push. Elsewhere, a recording may be of any branch."""
        from ...agents.git.repository import is_ancestor

        return recording.set_up is None or (self.is_unattended and is_ancestor(self._suite, recorded_at, commit))

    def _replaced_agent(self, spec: str | None, scores: Ranges) -> list[str | None]:
        """Of the agents that have not run beside this one, at some commit or in this job, the best that ran last."""
        own_commits = {at for at, each in self._all if each.spec == spec and each.is_sound}
        todays = self.of_commit(self._at_start[0]) if self._at_start else []
        beside = {spec, *(each.spec for at, each in self._all if at in own_commits)}
        beside |= {each.spec for each in todays if (self._root / STORE / "runs" / each.run).exists()}
        others = [(at, each) for at, each in self._all if each.spec not in beside and each.is_sound]
        last = [each for at, each in others if at == others[0][0]]
        return [max(last, key=lambda each: each.level(scores)).spec] if last else []

    def _open_losses(self, recordings: list[CommitRecording]) -> set[str]:
        newest_first = sorted(recordings, key=lambda each: each.run, reverse=True)
        losses = set()
        for recording in takewhile(lambda each: not each.is_good, newest_first):
            ids = todays_ids(recording, self._lock) if recording.lost and self._lock else {}
            losses |= {ids[id] for id in recording.lost if id in ids}
        return losses

    def _working_state(self, used: Sequence[Path] = ()) -> tuple[str, list[str]] | None:
        from ...agents.git.repository import working_state  # Slow to import, and most runs record nothing.

        return working_state(self._suite, used)


def _recorded_case(trials: Trials, id: str, lock: Lock) -> RecordedCase:
    grades = [Grade(grade.passed, scores=grade.scores) for grade in trials.grades[id]]
    consumed = {quantity: amounts[id] for quantity, amounts in trials.consumed.items()}
    return RecordedCase(sealed_as(lock, id), grades, consumed, lock.cases[id].faced)


def flagged_spec(agent: AgentIdentity) -> str | None:
    """The spec that a flag gave, or None for the suite's own agent."""
    return None if agent.default else agent.spec
