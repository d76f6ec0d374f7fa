"""A commit's recording, as it is stored."""

from contextlib import suppress
from pathlib import Path

from ...agents.types import Suspects
from ...core.record import Exact, Grade
from ...core.scores import Ranges
from ...core.usage import Quantity
from ...core.values import Frozen, fingerprint
from .local_set_up import LocalSetUp


class RecordedCase(Frozen):
    """A case's trials. `faced` fingerprints what the agent was given, and `sealed` that and what graded it."""

    sealed: str
    grades: list[Grade]
    consumed: dict[Quantity, list[int | None]] = {}
    faced: str = ""

    def measurements(self, scores: Ranges) -> list[dict[str, Exact]]:
        """Those of each trial. A score is left out if the verifier of that day lacked it, or had another scale."""

        def is_known(name: str, low: float, high: float) -> bool:
            return all(name in grade.scores and low <= grade.scores[name] <= high for grade in self.grades)

        known = {name: range for name, range in scores.items() if is_known(name, *range)}
        return [grade.measurements(known) for grade in self.grades]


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
    """The cases for which its run was not released, and which the baseline always passed."""
    stores: tuple[str, ...] = ()
    """As in an `AgentIdentity`."""

    @property
    def is_good(self) -> bool:
        """Whether its run was released. One that was left undecided may hold a loss that nothing has measured."""
        return self.is_sound and self.is_released

    def shared(self, suspects: Suspects, root: Path) -> list[str]:
        """Name those of the `suspects` that it may have used too, just as they are now."""
        files = [Path(file).name for file in suspects.files if stamp(Path(file)) in self.files]
        return [*self.edited, *files, *(self.set_up.unchanged(suspects, root) if self.set_up else ())]

    def level(self, scores: Ranges) -> float:
        """How well the agent did: each case's mean of its passes and scores, summed."""
        graded = (case.measurements(scores) for case in self.cases.values() if case.grades)
        measured = ([value for trial in trials for value in trial.values()] for trials in graded)
        return sum(float(sum(values)) / len(values) for values in measured)


def accepted(newest_first: list[CommitRecording]) -> CommitRecording | None:
    """The first good one. Where no run was released yet, the oldest sound one stands for what there was."""
    if good := [each for each in newest_first if each.is_good]:
        return good[0]
    return min((each for each in newest_first if each.is_sound), key=lambda each: each.run, default=None)


def stamp(file: Path) -> str | None:
    """What changes whenever a file is written anew. None if it is not there."""
    with suppress(OSError):
        status = file.stat()
        return fingerprint((str(file.resolve()), status.st_ctime_ns, status.st_mtime_ns))
    return None
