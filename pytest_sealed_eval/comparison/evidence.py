"""One arm's trials: stored as they end, then graded from what was stored."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

from ..instrument.instrument import Instrument
from ..model.errors import Invalid, Problem
from ..model.record import Arm, Grade, Record
from ..model.secrets import Secrets
from ..model.text import one_line
from ..model.values import encode
from ..store.runs import Run, decode_record
from .entrants import Key

_CHUNK = 500


class Evidence:
    """`grades` and `outcomes` hold each case's trials from number 0 up to the first that is missing."""

    def __init__(self, run: Run, arm: Arm, secrets: Secrets) -> None:
        self._run, self._arm, self._secrets = run, arm, secrets
        self._graded_bytes = 0
        self._ahead: dict[Key, Grade] = {}
        self.grades: dict[str, list[Grade]] = {}
        self.outcomes: dict[str, list[bool]] = {}
        self.calls = self.reused = self.finished = self.unfinished = 0
        self.first_error: str | None = None

    def missing(self, wanted: Mapping[str, int]) -> Iterator[Key]:
        for case, total in wanted.items():
            for trial in range(len(self.grades.get(case, ())), total):
                if (case, trial) not in self._ahead:
                    yield case, trial

    def keep(self, records: list[bytes]) -> None:
        """Append encoded records. Once this returns, they survive the death of the process."""
        lines = b"\n".join([*records, b""])
        if self._secrets.occur_in(lines):
            lines = b"".join(encode(self._secrets.hide(decode_record(each))) + b"\n" for each in records)
        with self._run.trials(self._arm).open("ab") as file:
            file.write(lines)

    def reuse(self, records: Iterable[Record]) -> None:
        for chunk in _chunks(records):
            self.keep([encode(record) for record in chunk])
            self.reused += len(chunk)

    def grade(self, instrument: Instrument) -> None:
        """Grade what was stored since the last call. Raises `Invalid` if a trial is left without a verdict."""
        for chunk in _chunks(self._run.records(self._arm, self._graded_bytes)):
            # A judge is somebody else's service, and must not be sent a secret.
            judged = any(check.judge for check in instrument.checks)
            grades = instrument.grade([self._revealed(each) if each.hidden and not judged else each for each in chunk])
            if errors := [(each, grade.error) for each, grade in zip(chunk, grades, strict=True) if grade.error]:
                raise Invalid(*(self._problem(record, error) for record, error in errors[:3]))
            for record, grade in zip(chunk, grades, strict=True):
                self._file(record, grade)
        path = self._run.trials(self._arm)
        self._graded_bytes = path.stat().st_size if path.exists() else 0

    def _revealed(self, record: Record) -> Record:
        try:
            return self._secrets.reveal(record)
        except KeyError as error:
            message = f"the stored trial of {one_line(record.case)} holds the secret {error.args[0]}, which is not set"
            raise Invalid(
                Problem(message, advice="Set that variable, so that the trial is graded as it was.")
            ) from None

    def _file(self, record: Record, grade: Grade) -> None:
        self.finished += record.error is None
        self.unfinished += record.error is not None
        self.first_error = self.first_error or record.error
        self._ahead[record.case, record.trial] = grade
        grades, outcomes = self.grades.setdefault(record.case, []), self.outcomes.setdefault(record.case, [])
        while following := self._ahead.pop((record.case, len(grades)), None):
            grades.append(following)
            outcomes.append(following.passed)

    def _problem(self, record: Record, error: str) -> Problem:
        message = f"the {self._arm}'s trial of {one_line(record.case)} has no verdict: {error}"
        return Problem(message, advice="The trials are kept. Repair the suite, seal it, and resume the run.")


def _chunks(records: Iterable[Record]) -> Iterator[list[Record]]:
    rest = iter(records)
    while chunk := list(islice(rest, _CHUNK)):
        yield chunk
