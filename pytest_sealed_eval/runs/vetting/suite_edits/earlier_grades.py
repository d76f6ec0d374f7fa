"""What the suite of a `git:` ref makes of this run's trials."""

from collections import Counter
from collections.abc import Callable, Collection
from functools import cached_property

from msgspec.structs import replace

from ....core.errors import Invalid
from ....core.record import PASS, Arm, Exact, Record
from ....workers.graders.grader import Grader
from ...collector import TrialCollector
from ...recordings.types import RecordedCase
from ...store import Run
from .earlier_suite import CaseValues, EarlierSuite
from .suite_at_ref import SuiteAtRef


class EarlierGrades:
    """Only trials that fall short today are graded again, so the ref's code may never be loaded.

    `unknown` are the cases on which that suite has failed to give a verdict.
    """

    def __init__(
        self, earlier: EarlierSuite, collector: TrialCollector, run: Run, open_grader: Callable[[SuiteAtRef], Grader]
    ) -> None:
        self._earlier, self._collector, self._run, self._open_grader = earlier, collector, run, open_grader
        self._values: dict[tuple[Arm, str, int], dict[str, Exact]] = {}
        self._bytes_read: Counter[Arm] = Counter()
        self.unknown: set[str] = set()

    def best_of_both(self, arm: Arm, ids: Collection[str]) -> dict[str, CaseValues]:
        """Each trial's value by the suite that thinks more of it. Later calls for an arm may name no other cases."""
        self._grade_new_trials(arm, ids)
        today = self._collector.measurements(arm)

        def values(id: str, name: str) -> list[Exact]:
            trials = enumerate(today[name][id])
            return [max(now, self._values.get((arm, id, number), {}).get(name, 0)) for number, now in trials]

        return {id: {name: values(id, name) for name in today} for id in ids}

    def rejects_a_new_answer(self, ids: Collection[str]) -> bool:
        """Whether it fails what the candidate passes one of these cases with. A stricter suite would not do that."""
        passes = self._collector.outcomes("candidate")
        first = {(id, passes[id].index(True)) for id in ids if any(passes[id])}
        if first:
            self._grade(
                "candidate", [each for each in self._run.records("candidate") if (each.case, each.trial) in first]
            )
        return any(self._values.get(("candidate", *trial), {}).get(PASS) == 0 for trial in first)

    def had_other_tools(self) -> bool:
        """Whether that suite told a model anything else of its tools, or may have."""
        then = self._grader.tool_schemas().tools if self._grader else None
        return then is None or then != self._collector.tool_schemas().tools

    def _grade_new_trials(self, arm: Arm, ids: Collection[str]) -> None:
        today = self._collector.measurements(arm).values()

        def falls_short(record: Record) -> bool:
            return any(value < 1 for cases in today for value in cases[record.case][record.trial :][:1])

        for chunk in self._run.chunks(arm, self._bytes_read[arm]):
            if records := [each for each in chunk if each.case in ids and falls_short(each)]:
                self._grade(arm, records)
        self._bytes_read[arm] = self._run.trials(arm).stat().st_size

    def _grade(self, arm: Arm, records: list[Record]) -> None:
        if self._grader is None:
            self.unknown.update(each.case for each in records)
            return
        as_then = [replace(each, case=self._earlier.same_tasks[each.case]) for each in records]
        for record, grade in zip(records, self._collector.regrade(as_then, self._grader), strict=True):
            if grade.error:
                self.unknown.add(record.case)
            else:
                (values,) = RecordedCase("", [grade]).measurements(self._collector.scores)
                self._values[arm, record.case, record.trial] = values

    @cached_property
    def _grader(self) -> Grader | None:
        """None if the ref's suite does not match its lock, or cannot be loaded with today's libraries."""
        assert self._earlier.at_ref is not None
        try:
            return self._open_grader(self._earlier.at_ref)
        except Invalid:
            return None
