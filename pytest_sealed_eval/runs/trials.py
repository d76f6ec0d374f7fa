"""One arm's trials: stored as they end, then graded from what was stored."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from fractions import Fraction

from ..core.errors import Invalid, Problem
from ..core.record import UNREADABLE, Arm, Exact, Grade, Record, Usage
from ..core.scores import Ranges
from ..core.secrets.hiding import Secrets
from ..core.secrets.packed_records import RecordHider
from ..core.states.folder import StateFolder
from ..core.text import one_line
from ..core.usage import Quantity, amounts
from ..core.values import encode
from ..gate.limits import stated_limits
from ..gate.outages import ArmOutages
from ..llm.replies.types import ReplySettings
from ..suite.types import Config
from ..workers.graders.grader import Grader
from .store import CHUNK_BYTES, InterruptedTrial, Run
from .stored_trials import TrialKey

GradedChunks = Iterator[tuple[list[Record], list[Grade]]]
"""Records, a few at a time, with their grades."""

POOR = Fraction(1, 2)
"""A case can be lost only at this share of a measurement's range, or less. For the pass, that is a failure."""
_SHORTEST_SECONDS = 0.01


class Trials:
    """The trials of one arm, which may end in any order.

    `grades`, `outcomes` and `measurements` hold each case's trials from number 0 up to the first that is missing.
    So does `consumed`, for the quantities that have a limit.
    `calls` counts the trials run live, `reused` those taken from a store, and `outages` those that started over.
    """

    def __init__(self, run: Run, arm: Arm, secrets: Secrets, config: Config, scores: Ranges) -> None:
        self._run, self._arm, self._secrets = run, arm, secrets
        self._scores, self._has_world = scores, config.world is not None
        self._amounts: dict[TrialKey, dict[Quantity, int | None]] = {}
        self._graded_bytes = 0
        self._hiders: dict[StateFolder, RecordHider] = {}
        self._after_gap: dict[TrialKey, Grade] = {}
        self.grades: dict[str, list[Grade]] = {}
        self.outcomes: dict[str, list[bool]] = {}
        self.measurements: dict[str, dict[str, list[Exact]]] = defaultdict(dict)
        self.consumed: dict[Quantity, dict[str, list[int | None]]] = {
            each: {} for each, _ in stated_limits(config.gate)
        }
        self.calls = self.reused = self.outages = 0
        self.unfinished: Counter[str] = Counter()
        """For each case, the trials that the agent did not finish."""
        self.first_error: str | None = None
        self.errors: dict[str, dict[str, None]] = {}
        """For each case, the different ways in which they ended."""
        self._call_errors: set[str] = set()
        self._caught: list[tuple[str, list[str]]] = []
        """For each trial that finished and did poorly after errors of its model calls, its case and those errors."""
        self.interrupted: dict[TrialKey, InterruptedTrial] = {}
        """The trials that met an outage, in this run or in the one that they came from."""

    def missing(self, wanted: Mapping[str, int]) -> Iterator[TrialKey]:
        """The trials that are still needed for each case to have the `wanted` total."""
        for case, total in wanted.items():
            for trial in range(len(self.grades.get(case, ())), total):
                if (case, trial) not in self._after_gap:
                    yield case, trial

    def unfinished_share(self) -> float:
        """The share of trials that the agent did not finish. It is a mean over cases, whose trials differ in number."""
        if not self.unfinished:
            return 0
        shares = [min(1, self.unfinished[case] / len(trials)) for case, trials in self.outcomes.items() if trials]
        return sum(shares) / len(shares) if shares else 0

    def with_caught_errors(self, other: "Trials") -> "Trials":
        """A copy to read, in which a trial is unfinished too if it failed after a model's error that `other` never met.

        An agent that catches such an error and apologises has done no more than one that crashes.
        """
        trials = copy(self)
        trials.unfinished, trials.errors = self.unfinished.copy(), {id: dict(each) for id, each in self.errors.items()}
        for case, errors in self._caught:
            if own := [error for error in errors if error not in other._call_errors]:
                trials._note_unfinished(case, f"failed after a model call that {own[0]}")
        return trials

    def note_interrupted(self, trials: Iterable[InterruptedTrial]) -> None:
        """Store that these trials met an outage, so that a later use of the run knows it too."""
        new = {(each.case, each.trial): each for each in trials}
        if new.keys() - self.interrupted.keys():
            self.interrupted |= new
            self._run.set_interrupted(self._arm, list(self.interrupted.values()))

    def outages_among(self, counted: Mapping[str, int]) -> ArmOutages:
        """What the outage check needs to know of each case's first `counted` trials."""
        from statistics import median

        lengths: dict[str, list[tuple[float, ...]]] = defaultdict(list)
        for record in self._run.records(self._arm):
            if record.trial < counted.get(record.case, 0):
                lengths[record.case].append(_lengths(record))
        by_unit = [
            {case: median(trial[unit] for trial in trials) for case, trials in lengths.items()} for unit in range(4)
        ]
        return ArmOutages(counted, by_unit, self.interrupted)

    def keep(self, records: list[bytes], states: StateFolder) -> None:
        """Append encoded records that are packed for `states`. They then survive the death of the process."""
        if states not in self._hiders:
            self._hiders[states] = RecordHider(self._secrets, states, self._run.states)
        self._run.append(self._arm, self._hiders[states].hide(records))

    def reuse(self, records: Iterable[Record], states: StateFolder) -> None:
        """Store copies of trials that were made earlier. `states` is a temporary folder, which may hold secrets."""
        for chunk in _chunks(encode(states.pack(record)) for record in records):
            self.keep(chunk, states)
            self.reused += len(chunk)

    def new_grades(self, grader: Grader, replies: ReplySettings | None = None) -> GradedChunks:
        """Grade what was stored since the last `accept`. It is read and graded as the result is gone through."""
        for chunk in self._ungraded():
            yield chunk, self._secrets.hide(grader.grade(chunk, self._secrets, replies=replies))

    def draft_grades(self, grader: Grader, replies: ReplySettings | None) -> GradedChunks:
        """As `new_grades`, but graded at once. The records are read again, since all of them may not fit in memory."""
        grades = [each for _, each in self.new_grades(grader, replies)]
        return zip(self._ungraded(), grades, strict=True)

    def accept(self, graded: GradedChunks) -> None:
        """Let new grades count. Raises `Invalid` if a trial is left without a verdict."""
        for chunk, grades in graded:
            if errors := [(each, grade.error) for each, grade in zip(chunk, grades, strict=True) if grade.error]:
                raise Invalid(*(self._problem(record, error) for record, error in errors[:3]))
            for record, grade in zip(chunk, grades, strict=True):
                self._add(record, grade)
            retried = (each for each in chunk if each.calls and any(call.retries for call in each.calls))
            self.note_interrupted(InterruptedTrial(each.case, each.trial, each.faced) for each in retried)
        path = self._run.trials(self._arm)
        self._graded_bytes = path.stat().st_size if path.exists() else 0

    def _ungraded(self) -> Iterator[list[Record]]:
        return self._run.chunks(self._arm, self._graded_bytes)

    def _note_unfinished(self, case: str, error: str) -> None:
        self.unfinished[case] += 1
        self.first_error = self.first_error or error
        self.errors.setdefault(case, {})[error] = None

    def _add(self, record: Record, grade: Grade) -> None:
        call_errors = [call.error for call in record.calls if call.error and call.error != UNREADABLE]
        self._call_errors.update(call_errors)
        if record.error is not None:
            self._note_unfinished(record.case, record.error)
        elif call_errors and min(grade.measurements(self._scores).values()) <= POOR:
            self._caught.append((record.case, call_errors))
        self._after_gap[record.case, record.trial] = grade
        if self.consumed:
            self._amounts[record.case, record.trial] = amounts(record, has_world=self._has_world)
        grades = self.grades.setdefault(record.case, [])
        outcomes = self.outcomes.setdefault(record.case, [])
        while following := self._after_gap.pop((record.case, len(grades)), None):
            if self.consumed:
                used = self._amounts.pop((record.case, len(grades)))
                for quantity, cases in self.consumed.items():
                    cases.setdefault(record.case, []).append(used[quantity])
            grades.append(following)
            outcomes.append(following.passed)
            for name, value in following.measurements(self._scores).items():
                self.measurements[name].setdefault(record.case, []).append(value)

    def _problem(self, record: Record, error: str) -> Problem:
        message = f"the {self._arm}'s trial of {one_line(record.case)} has no verdict: {error}"
        return Problem(message, advice="The trials are kept. Repair what broke, sealing any edit, and resume the run.")


def _lengths(record: Record) -> tuple[float, float, float, float]:
    """A trial's model calls and, for those that are not seen, what grows with them: seconds, turns and tokens."""
    tokens = (record.usage or Usage()).all_tokens or 0
    return len(record.calls), max(record.seconds, _SHORTEST_SECONDS), len(record.steps) + 1, tokens


def _chunks(records: Iterable[bytes]) -> Iterator[list[bytes]]:
    chunk, size = [], 0
    for record in records:
        chunk.append(record)
        size += len(record)
        if size >= CHUNK_BYTES:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk
