"""How an agent did when it was recorded at a commit, in that commit's own surroundings.

Each is one small file, beside the stored replies if there are any, so that a CI cache carries it to later jobs.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain, takewhile
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from ..agents.types import Suspects
from ..core.errors import Finding
from ..core.files import MARKER, STORE, relative, write_atomically
from ..core.record import Grade, Outcomes
from ..core.scores import Ranges
from ..core.text import some
from ..core.usage import Quantity
from ..core.values import Frozen, encode, fingerprint
from ..gate.decision import Decision
from ..seal.retirement import retirement_file
from ..seal.types import Lock
from .header import AgentIdentity
from .local_set_up import LocalSetUp, is_ci, local_set_up
from .request import Request
from .store import Run
from .trials import Trials

_OWN_FOLDER = "sealed-recordings-1"
_MOST_KEPT = 30


class RecordedCase(Frozen):
    """A case's trials. `sealed` fingerprints what the agent was given and what graded it."""

    sealed: str
    grades: list[Grade]
    consumed: dict[Quantity, list[int | None]] = {}


class CommitRecording(Frozen):
    """`spec` is the agent's, or None if it was the suite's own. `run` is the id of the run that made it.

    It `is_sound` unless that run showed something to be wrong. `files` has a stamp of each file that the agent used.
    """

    run: str
    spec: str | None
    cases: dict[str, RecordedCase]
    is_sound: bool = True
    files: frozenset[str] = frozenset()
    set_up: LocalSetUp | None = None
    is_released: bool = True
    suite: str = ""
    """The suite's path then. With its `digest`, it lets the recording follow a move."""
    digest: str = ""
    edited: tuple[str, ...] = ()
    """The files that differed from the commit. Only a job's recording is kept with any."""
    lost: tuple[str, ...] = ()
    """The cases for which its run was refused, and which the baseline always passed."""

    @property
    def is_good(self) -> bool:
        """Whether its run was released. One that was left undecided may hold a loss that nothing has measured."""
        return self.is_sound and self.is_released

    def shared(self, suspects: Suspects, root: Path) -> list[str]:
        """Name those of the `suspects` that it may have used too, just as they are now."""
        files = [Path(file).name for file in suspects.files if _stamp(Path(file)) in self.files]
        return [*self.edited, *files, *(self.set_up.unchanged(suspects, root) if self.set_up else ())]

    def level(self, scores: Ranges) -> float:
        """How well the agent did: each case's mean of its passes and scores, summed."""
        graded = (case.grades for case in self.cases.values() if case.grades)
        measured = ([value for each in grades for value in each.measurements(scores).values()] for grades in graded)
        return sum(float(sum(values)) / len(values) for values in measured)


class Standard(NamedTuple):
    """A recording that a run is held to. It `is_latest` if it is of the ref, and no later one was passed over."""

    recording: CommitRecording
    is_of_ref: bool
    is_latest: bool


class CommitRecordings:
    """Those of one suite. A draft, which has no `lock`, finds none and keeps none.

    A run `is_unattended` if it records in CI or beside a baseline, as a job does. Its recording accepts no loss.
    """

    def __init__(self, suite: Path, lock: Lock | None, request: Request) -> None:
        self._suite, self._lock, self._root = suite, lock, request.root
        self._places = [place / _OWN_FOLDER for place in (request.replies, request.root / STORE) if place]
        self._path = relative(suite, request.root)
        self.is_unattended = request.record and (is_ci() or request.baseline is not None)
        self._at_start = self._working_state() if request.record and lock else None

    def has(self, commit: str) -> bool:
        """Whether any agent was recorded at a commit."""
        return any(self.of_commit(commit))

    def of_commit(self, commit: str) -> Iterator[CommitRecording]:
        """The newest first, each with only the cases that are given and graded today as they were then."""
        return (self._still_valid(recording) for _, recording in self._matching(f"*-{commit}.json"))

    def standard(self, commit: str, spec: str | None, run: str = "") -> Standard | None:
        """An agent's newest at a commit or, since jobs skip some commits, the newest that one made before.

        With `run`, it is the one which that run made, if that is here.
        """
        own, earlier = self._up_to(commit, spec)
        usable = [each for each in (*own, *earlier) if each.run == run or not run]
        found = _accepted(usable) if self.is_unattended and not run else next(iter(usable), None)
        if found is None:
            return None
        is_latest = bool(own) and found is own[0]
        # Otherwise an edit to the verifier would clear a loss that no job has accepted.
        keeps_all_cases = (self.is_unattended or bool(run)) and not is_latest
        return Standard(self._still_valid(found, by_id=keeps_all_cases), found in own, is_latest)

    def open_losses(self, commit: str, spec: str | None) -> set[str]:
        """The cases for which a job was refused since the last that was released. A recording may lack them."""
        own, earlier = self._up_to(commit, spec) if self.is_unattended else ([], [])
        newest_first = sorted((*own, *earlier), key=lambda each: each.run, reverse=True)
        return {id for each in takewhile(lambda each: not each.is_good, newest_first) for id in each.lost}

    def _up_to(self, commit: str, spec: str | None) -> tuple[list[CommitRecording], list[CommitRecording]]:
        """An agent's recordings at a commit, and those from before it."""
        of_agent = [(at, each) for at, each in self._matching("*.json") if each.spec == spec]
        earlier = [each for at, each in of_agent if at != commit and self._leads_to(commit, at, each)]
        return [each for at, each in of_agent if at == commit], earlier

    def _leads_to(self, commit: str, recorded_at: str, recording: CommitRecording) -> bool:
        """CI records one branch, also across a forced push. Elsewhere, a recording may be of any branch."""
        from ..agents.git.repository import is_ancestor

        return recording.set_up is None or (self.is_unattended and is_ancestor(self._suite, recorded_at, commit))

    def _still_valid(self, recording: CommitRecording, *, by_id: bool = False) -> CommitRecording:
        def is_valid(id: str, case: RecordedCase) -> bool:
            return bool(self._sealed(id)) if by_id else case.sealed == self._sealed(id)

        return replace(recording, cases={id: case for id, case in recording.cases.items() if is_valid(id, case)})

    def _matching(self, pattern: str) -> Iterator[tuple[str, CommitRecording]]:
        """Each with its commit, the newest first."""
        return _read([file for folder in self._folders for file in folder.glob(pattern)])

    @cached_property
    def _folders(self) -> list[Path]:
        """The suite's own, and those that it had before it was moved."""
        if self._lock is None:
            return []
        own = [place / fingerprint(self._path) for place in self._places]
        others = (folder for place in self._places for folder in place.glob("*/") if folder not in own)
        return [*own, *(folder for folder in others if self._has_moved_from(folder, self._lock))]

    def _has_moved_from(self, folder: Path, lock: Lock) -> bool:
        for _, newest in _read(folder.glob("*.json")):
            then = self._root / newest.suite
            is_gone = not (then / MARKER).exists() and not retirement_file(then).exists()
            return is_gone and any(newest.digest.startswith(version.digest) for version in lock.history)
        return False

    def keep(self, run: Run, trials: Trials, decision: Decision, baseline: Outcomes) -> tuple[Finding, ...]:
        """Keep a whole recording of today's agent, if one commit was checked out all the while, or say why not."""
        agent = run.header.agents["candidate"]
        at_end = self._at_start and self._working_state([self._root / path for path in agent.files])
        if not self._at_start or not at_end or agent.is_unsound or at_end[0] != self._at_start[0]:
            return ()
        commit = at_end[0]
        edited = sorted({*self._at_start[1], *at_end[1]})
        if edited and not is_ci():  # A job may edit files, and later jobs must still be held to it.
            message = f"A git: baseline will not use this recording, since git has not committed {some(edited, 3)}."
            return (Finding("recording-of-edits", message, "To record a commit, leave its files as they are."),)
        cases = {
            id: RecordedCase(
                self._sealed(id),
                [Grade(grade.passed, scores=grade.scores) for grade in grades],
                {quantity: amounts[id] for quantity, amounts in trials.consumed.items()},
            )
            for id, grades in trials.grades.items()
        }
        folder = self._folders[0]
        folder.mkdir(parents=True, exist_ok=True)
        write_atomically(folder.parent / ".gitignore", b"*\n")
        has_crashed = any(not (each.passed or each.failures) for grades in trials.grades.values() for each in grades)
        # A run is also undecided if it only had nothing to compare with.
        is_clean = decision.verdict == "undecided" and not decision.blamed and not has_crashed
        is_released = decision.verdict == "released"
        is_sound = is_released or is_clean
        stamps = frozenset(filter(None, (_stamp(self._root / path) for path in (*agent.files, *agent.outside))))
        set_up = local_set_up(agent, self._root)
        recording = CommitRecording(run.header.id, flagged_spec(agent), cases, is_sound, stamps, set_up, is_released)
        lost = tuple(id for id in decision.blamed if decision.verdict == "refused" and all(baseline.get(id, [False])))
        recording = replace(recording, suite=self._path, digest=run.header.digest, edited=tuple(edited), lost=lost)
        write_atomically(folder / f"{run.header.id}-{commit}.json", encode(recording))
        _prune(folder)
        return ()

    def _working_state(self, used: Sequence[Path] = ()) -> tuple[str, list[str]] | None:
        from ..agents.git.repository import working_state  # Slow to import, and most runs record nothing.

        return working_state(self._suite, used)

    def _sealed(self, id: str) -> str:
        if self._lock is None or (case := self._lock.cases.get(id)) is None:
            return ""
        return fingerprint((case.faced, case.graded, case.assertions, self._lock.verifier, self._lock.grading))


def _read(files: Iterable[Path]) -> Iterator[tuple[str, CommitRecording]]:
    """Each readable recording with its commit, the newest first."""
    for file in sorted(files, key=lambda file: file.name, reverse=True):
        with suppress(OSError, ValueError):
            yield file.stem.rpartition("-")[2], msgspec.json.decode(file.read_bytes(), type=CommitRecording)


def _prune(folder: Path) -> None:
    """Delete the old ones, except the one that each agent's jobs are held to."""
    files = sorted(folder.glob("*.json"))
    if len(files) <= _MOST_KEPT:
        return
    newest_first = [each for _, each in _read(files)]
    specs = {each.spec for each in newest_first}
    held_to = (_accepted([each for each in newest_first if each.spec == spec]) for spec in specs)
    kept = tuple(f"{each.run}-" for each in held_to if each)
    for file in files[:-_MOST_KEPT]:
        if not file.name.startswith(kept):
            file.unlink(missing_ok=True)


def _accepted(recordings: list[CommitRecording]) -> CommitRecording | None:
    """The first good one. Where no run was released yet, the oldest sound one stands for what there was."""
    sound = sorted((each for each in recordings if each.is_sound), key=lambda each: each.run)
    return next(chain((each for each in recordings if each.is_good), sound), None)


def _stamp(file: Path) -> str | None:
    with suppress(OSError):
        status = file.stat()
        return fingerprint((str(file.resolve()), status.st_ctime_ns, status.st_mtime_ns))
    return None


def flagged_spec(agent: AgentIdentity) -> str | None:
    """The spec that a flag gave, or None for the suite's own agent."""
    return None if agent.default else agent.spec
