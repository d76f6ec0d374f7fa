"""What calibration saves when it runs a workspace's tests, and what it has to say about that."""

from collections.abc import Hashable, Iterable, Iterator

from ..core.errors import Finding
from ..core.record import Grade, Record
from ..core.text import count, one_line, some
from ..grading.task_tests.types import NOT_REQUIRED, STOPPED, USUAL_MULTIPLE, WRITTEN_MULTIPLE, Shortcuts


class ShortcutPlan:
    """Records go by keys that are equal if they look the same to the verifier. Any is wrong unless `expect` says so."""

    def __init__(self, *, is_sealed: bool) -> None:
        self._is_sealed = is_sealed
        self._passing: set[Hashable] = set()
        self._written: set[Hashable] = set()
        self._graded: set[Hashable] = set()
        self._stopped: dict[str, None] = {}
        self.not_required: dict[str, tuple[str, ...]] = {}
        """For each case that has any, the tests that need not pass."""

    def expect(self, passing: Iterable[Hashable], written_wrong: Iterable[Hashable]) -> None:
        """What should pass gets all the time that an agent would. Near misses get more than the rest until sealed."""
        self._passing.update(passing)
        self._written.update(() if self._is_sealed else written_wrong)

    def next_for(self, key: Hashable) -> Shortcuts:
        """A record that comes up again is being graded twice on purpose, so its tests run again."""
        reuse = key not in self._graded
        self._graded.add(key)
        if key in self._passing:
            return Shortcuts(None, reuse, idle_is_wrong=False)
        return Shortcuts(WRITTEN_MULTIPLE if key in self._written else USUAL_MULTIPLE, reuse)

    def note(self, records: Iterable[Record], grades: Iterable[Grade]) -> None:
        """Keep what `findings` needs."""
        for record, grade in zip(records, grades, strict=True):
            if STOPPED in grade.remarks:
                self._stopped[record.case] = None
            if NOT_REQUIRED in grade.remarks:
                names = {*self.not_required.get(record.case, ()), *grade.remarks[NOT_REQUIRED]}
                self.not_required[record.case] = tuple(sorted(names))

    def findings(self) -> Iterator[Finding]:
        """Where examples were stopped early, and where tests are not required. A run does not repeat it."""
        if self._is_sealed:
            return
        if cases := tuple(self._stopped):
            yield Finding(
                "stopped-early",
                f"On {count(len(cases), 'case')} ({some(cases)}) a wrong example was stopped after many times "
                "the reference's time, and counted as failing. An agent's solution gets the whole `timeout`.",
                "If being slow is the only fault of such an example, give `assert_tests_pass` a `timeout`.",
                cases,
            )
        if cases := tuple(self.not_required):
            tests = list(dict.fromkeys(name for names in self.not_required.values() for name in names))
            more = f" and {len(tests) - 1:,} more" if len(tests) > 1 else ""
            yield Finding(
                "tests-not-required",
                f"On {count(len(cases), 'case')}, tests that do not pass with the reference are not required: "
                f"{one_line(tests[0], 200)}{more}.",
                "If they should pass, mend the reference or install what they need.",
                cases,
            )
