"""How an agent did when it was recorded at a commit, in that commit's own surroundings.

Each is one small file, beside the stored replies if there are any, so that a CI cache carries it to later jobs.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ..agents.types import Suspects
from ..core.errors import Finding
from ..core.files import STORE, relative, write_atomically
from ..core.record import Grade
from ..core.scores import Ranges
from ..core.text import some
from ..core.usage import Quantity
from ..core.values import Frozen, encode, fingerprint
from ..gate.decision import Decision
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

    @property
    def is_good(self) -> bool:
        """Whether its run was released. One that was left undecided may hold a loss that nothing has measured."""
        return self.is_sound and self.is_released

    def shared(self, suspects: Suspects, root: Path) -> list[str]:
        """Name those of the `suspects` that it may have used too, just as they are now."""
        files = [Path(file).name for file in suspects.files if _stamp(Path(file)) in self.files]
        return [*files, *(self.set_up.unchanged(suspects, root) if self.set_up else ())]

    def level(self, scores: Ranges) -> float:
        """How well the agent did: each case's mean of its passes and scores, summed."""
        graded = (case.grades for case in self.cases.values() if case.grades)
        measured = ([value for each in grades for value in each.measurements(scores).values()] for grades in graded)
        return sum(float(sum(values)) / len(values) for values in measured)


class CommitRecordings:
    """Those of one suite. A draft, which has no `lock`, finds none and keeps none.

    A run `is_unattended` if it records in CI. Nobody chose to make its recording, so that accepts no loss.
    """

    def __init__(self, suite: Path, lock: Lock | None, request: Request) -> None:
        self._suite, self._lock, self._root = suite, lock, request.root
        places = filter(None, (request.replies, request.root / STORE))
        self._folders = [place / _OWN_FOLDER / fingerprint(relative(suite, request.root)) for place in places]
        self.is_unattended = request.record and is_ci()
        self._at_start = self._working_state() if request.record and lock else None

    def has(self, commit: str) -> bool:
        """Whether any agent was recorded at a commit."""
        return any(self.of_commit(commit))

    def of_commit(self, commit: str) -> Iterator[CommitRecording]:
        """The newest first, each with only the cases that are given and graded today as they were then."""
        return self._matching(f"*-{commit}.json")

    def last_accepted(self, commit: str, spec: str | None) -> CommitRecording | None:
        """An agent's newest at a commit or, since CI skips some commits, the newest that CI made at any."""
        of_ci = (each for each in self._matching("*.json") if each.set_up is None)
        of_agent = (each for each in chain(self.of_commit(commit), of_ci) if each.spec == spec)
        return next((each for each in of_agent if each.is_good or not self.is_unattended), None)

    def _matching(self, pattern: str) -> Iterator[CommitRecording]:
        files = [file for folder in self._folders if self._lock for file in folder.glob(pattern)]
        for file in sorted(files, key=lambda file: file.name, reverse=True):
            with suppress(OSError, ValueError):
                found = msgspec.json.decode(file.read_bytes(), type=CommitRecording)
                cases = {id: case for id, case in found.cases.items() if case.sealed == self._sealed(id)}
                yield replace(found, cases=cases)

    def keep(self, run: Run, trials: Trials, decision: Decision) -> tuple[Finding, ...]:
        """Keep a whole recording of today's agent, if one commit was checked out all the while, or say why not."""
        agent = run.header.agents["candidate"]
        at_end = self._at_start and self._working_state([self._root / path for path in agent.files])
        if not self._at_start or not at_end or agent.is_unsound or at_end[0] != self._at_start[0]:
            return ()
        commit = at_end[0]
        if edited := sorted({*self._at_start[1], *at_end[1]}):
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
        write_atomically(folder / f"{run.header.id}-{commit}.json", encode(recording))
        last_good = next((each.run for each in self._matching("*.json") if each.is_good), None)
        for file in sorted(folder.glob("*.json"))[:-_MOST_KEPT]:
            if not file.name.startswith(f"{last_good}-"):
                file.unlink(missing_ok=True)
        return ()

    def _working_state(self, used: Sequence[Path] = ()) -> tuple[str, list[str]] | None:
        from ..agents.git.repository import working_state  # Slow to import, and most runs record nothing.

        return working_state(self._suite, used)

    def _sealed(self, id: str) -> str:
        if self._lock is None or (case := self._lock.cases.get(id)) is None:
            return ""
        return fingerprint((case.faced, case.graded, case.assertions, self._lock.verifier, self._lock.grading))


def _stamp(file: Path) -> str | None:
    with suppress(OSError):
        status = file.stat()
        return fingerprint((str(file.resolve()), status.st_ctime_ns, status.st_mtime_ns))
    return None


def flagged_spec(agent: AgentIdentity) -> str | None:
    """The spec that a flag gave, or None for the suite's own agent."""
    return None if agent.default else agent.spec
