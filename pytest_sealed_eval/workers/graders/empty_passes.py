"""Passes of a workspace's tests that show nothing, since a wrong example would pass in the same way."""

from collections.abc import Callable, Collection, Mapping, Sequence

from ...core.case import Attempt, Case
from ...core.record import Grade, Record
from ...core.text import some
from ...grading.task_tests.types import NOT_REQUIRED, SLOW, USUAL_MULTIPLE, Shortcuts
from ...suite.types import Suite


class EmptyPasses:
    """`replay` and `grade` are a grader's."""

    def __init__(
        self,
        suite: Suite,
        replay: Callable[[Sequence[tuple[Case, Attempt]]], list[Record]],
        grade: Callable[..., list[Grade]],
    ) -> None:
        self._suite, self._replay, self._grade = suite, replay, grade
        self.not_required: Mapping[str, Collection[str]] | None = None
        """As in the suite's lock, if that says."""
        self._passes: dict[tuple[str, int], bool] = {}

    def checked(self, case: Case, given: Grade) -> Grade:
        """The grade of an agent's trial, or an error if it is such a pass."""
        if given.passed and (lacking := self._newly_not_required(case, given)):
            problem = f"on this machine even the reference does not pass {some(lacking)}"
            return Grade(False, error=f"{problem}, which passed when the suite was sealed. Install what the tests need")
        if not (given.passed and case.reference) or case.stance == "hold":
            return given
        # What the reference skips depends on the machine, and may be every test that tells right from wrong.
        if NOT_REQUIRED in given.remarks and self._any_passes(case, [Attempt()], USUAL_MULTIPLE):
            skipped = some(given.remarks[NOT_REQUIRED])
            problem = f"doing nothing passes too, since on this machine even the reference does not pass {skipped}"
            return Grade(False, error=f"{problem}. Install what the tests need")
        # Calibration stopped the wrong examples early, so their only fault may be one that this solution shares.
        if SLOW in given.remarks:
            own = (each for each in self._suite.near_misses if each.case == case.id and each.verdict == "fail")
            ample = 2 ** (2 * given.remarks[SLOW]).bit_length()  # Few different limits, so that few runs are needed.
            if self._any_passes(case, [Attempt(), *(each.attempt for each in own)], ample):
                problem = "the solution is slow, and doing nothing or a near miss passes too if it gets as much time"
                return Grade(False, error=f"{problem}. Give the check's test run a `timeout`")
        return given

    def _newly_not_required(self, case: Case, given: Grade) -> list[str]:
        if self.not_required is None:
            return []
        return [name for name in given.remarks.get(NOT_REQUIRED, ()) if name not in self.not_required.get(case.id, ())]

    def _any_passes(self, case: Case, wrong: Sequence[Attempt], multiple: int) -> bool:
        if (key := (case.id, multiple)) not in self._passes:
            solved, *records = self._replay([(case, each) for each in (case.reference or Attempt(), *wrong)])
            records = [record for record in records if record.after != solved.after]
            shortcuts = [Shortcuts(multiple, idle_is_wrong=False)] * len(records)
            self._passes[key] = any(each.passed for each in self._grade(records, shortcuts=shortcuts))
        return self._passes[key]
