"""A baseline that fails cases only because the suite was edited with the agent, as when a label is renamed in both.

Its failures look like the candidate's wins, which make up for real losses, and they hide a loss on those very cases.
"""

from collections.abc import Collection

from msgspec.structs import replace

from ....core.record import PASS, Arm, Measurements
from ....core.text import count, some
from ....core.usage import Consumed
from ....gate.decision import Decision, withheld
from ...collector import TrialCollector
from ...store import Run
from ..further_trials import run_on
from .added_cases import repeated
from .behaviours import treated_alike
from .earlier_grades import EarlierGrades
from .earlier_suite import CaseValues, EarlierSuite
from .leads import LEAST_GAP, Leads


class OutdatedBaseline:
    """`fallen` are the edited cases on which the baseline does worse than on its own suite, or may.

    `gated` are the cases that are not waived. Where nothing shows how the baseline did,
    making one runs it on, so as to rule out bad luck.
    A baseline that `has_other_tools` than on its own suite is not the old agent, so a tie with it shows nothing.
    """

    def __init__(
        self,
        earlier: EarlierSuite,
        grades: EarlierGrades,
        gated: Collection[str],
        collector: TrialCollector,
        run: Run,
        leads: Leads,
        *,
        has_other_tools: bool,
    ) -> None:
        self._earlier, self._grades, self._collector = earlier, grades, collector
        self._has_other_tools, self._gated, self._leads = has_other_tools, set(gated), leads
        edited = earlier.edited.intersection(gated)
        self._regradable = edited & earlier.same_tasks.keys()
        regraded = grades.best_of_both("baseline", self._regradable)
        known = {id: earlier.recorded[id] for id in edited & earlier.recorded.keys()}
        known |= {id: values for id, values in regraded.items() if id not in grades.unknown}
        self._presumed = self._presumed_passed(edited - known.keys())
        fallen = {id for id, values in known.items() if self._has_fallen(id, values)} | self._presumed

        # A candidate that has begun to give the new answers must give them everywhere.
        has_followed = any(leads.is_won(id, by=max) for id in fallen & earlier.relabelled)
        self._old_answers_count = edited - earlier.relabelled if has_followed else edited
        if grades.rejects_a_new_answer((fallen & self._regradable) - earlier.relabelled):
            self._old_answers_count = self._old_answers_count - fallen
        # An edit to every task, as to the world or the time limit, must not set a whole recording aside.
        other_tasks = earlier.other_tasks
        is_set_aside = earlier.recorded and earlier.recorded.keys() <= other_tasks
        may_tie = set() if has_other_tools or is_set_aside else fallen & self._old_answers_count
        if any(map(leads.is_won, fallen & other_tasks)):  # It has begun to follow a new input or world.
            may_tie -= other_tasks
        self._alike = treated_alike(run, may_tie) if may_tie else set()
        self.fallen = fallen - self._alike

    def measurements(self, arm: Arm) -> Measurements:
        """An arm's trials so far, by the earlier suite. For the candidate, only where old answers still count."""
        if arm == "candidate":
            better = self._grades.best_of_both(arm, (self._regradable & self._old_answers_count) - self._alike)
        else:
            better = self._earlier_results()
        measured = {name: dict(cases) for name, cases in self._collector.measurements(arm).items()}
        for id in better.keys() - self._alike:
            for name, values in better[id].items():
                measured[name][id] = repeated(values, len(measured[name].get(id, ())))
        return measured

    def consumed(self) -> Consumed:
        """What the baseline's trials consumed or, if it has other tools, its recorded ones. Time is today's."""
        consumed = {name: dict(cases) for name, cases in self._collector.consumed()["baseline"].items()}
        for id, recorded in self._earlier.consumed.items() if self._has_other_tools else ():
            for name in (recorded.keys() & consumed.keys()) - {"seconds"}:
                consumed[name][id] = repeated(recorded[name], len(consumed[name][id]))
        return consumed

    def unknown_past(self, *, has_ratio: bool) -> list[str]:
        """The cases in which the baseline may have done better than the candidate, and that no recording shows.

        A baseline that is outdated need not fail every trial. It is taken to be if it has other tools, or trails.
        """
        unknown = (self._earlier.other_tasks & self._gated) - self._earlier.recorded.keys()
        if self._has_other_tools and has_ratio:
            limited = self._collector.consumed()["baseline"].keys() - {"seconds"}
            unknown |= {id for id, recorded in self._earlier.consumed.items() if not limited <= recorded.keys()}
            return sorted(unknown)
        is_outdated = self._has_other_tools or self._leads.baseline_trails(unknown)
        return sorted(unknown & self._collector.short_of_perfect()) if is_outdated else []

    def in_doubt(self, released: Decision, ids: Collection[str]) -> Decision:
        """What becomes of a release, given those cases."""
        cause = "is offered the edited tools" if self._has_other_tools else "trails where the input or world was edited"
        reason = f"The baseline {cause}, so it may have done better before on {some(list(ids))}."
        return withheld(released, reason, self._advice(is_known=False))

    def applied_to(self, released: Decision, second: Decision) -> Decision:
        """What becomes of a release, given the `second` verdict, which is on those `measurements`."""
        ids = sorted(self.fallen)
        edit = "it is offered the edited tools" if self._has_other_tools else "the suite was edited"
        fell = f"The baseline falls short on {count(len(ids), 'case')} since {edit}: {some(ids)}."
        is_known = self.fallen.isdisjoint(self._presumed)
        if not ids:
            fell = "The baseline is offered the edited tools, which changes what it consumes."
        how = "given its results from before that edit" if is_known else "taken to have passed before"
        if second.verdict != "released":
            reason = f"{fell} That flatters the candidate, which is {second.verdict} if the baseline is {how}."
            undecided = withheld(released, reason, second.reasons[0], self._advice(is_known=is_known))
            return replace(undecided, blamed=second.blamed)
        remarks = [f"{fell} The candidate is also released if the baseline is {how}."]
        reasons = (*released.reasons, *(remarks if any(map(self._leads.is_won, ids)) else ()))
        return replace(released, reasons=reasons, improved=released.improved and second.improved)

    def _advice(self, *, is_known: bool) -> str:
        baseline = self._collector.agents["baseline"]
        if baseline.run:
            stricter = "If the edit only makes the suite stricter, record the old agent again on today's suite."
        elif self._has_other_tools:
            stricter = "A tool's name, description and parameters are part of what a model is told."
        else:
            stricter = "If the edit only corrects or tightens the suite, merge it without the change to the agent."
        if is_known:
            return f"Repair any loss, or accept it under `gate.waive`. {stricter}"
        ref = baseline.identity.spec.removeprefix("git:")
        return f"To show what it did pass, record {ref} on its own suite with --sealed-record. {stricter}"

    def _earlier_results(self) -> dict[str, CaseValues]:
        """A recording comes first, since it also lacks what the baseline may have lost from outside the suite."""
        results = self._grades.best_of_both("baseline", self._regradable)
        for id, recorded in self._earlier.recorded.items():
            # Where it got nothing then, the edit can only have helped.
            results[id] = results.get(id, {}) | {name: values for name, values in recorded.items() if any(values)}
        candidate = self._collector.measurements("candidate")
        for id in self._presumed:
            poor = self._leads.poor_for_baseline(id)
            results[id] = {name: [1] if name == PASS else list(candidate[name][id]) for name in poor}
        return results

    def _has_fallen(self, id: str, earlier: CaseValues) -> bool:
        today = self._collector.measurements("baseline")
        pairs = ((values, today[name][id]) for name, values in earlier.items())
        return any(sum(repeated(then, len(now))) - sum(now) >= LEAST_GAP for then, now in pairs)

    def _presumed_passed(self, ids: set[str]) -> set[str]:
        """Of cases with no known past, those that the baseline always fails, if an edit is likely to be the cause."""

        def remaining(ids: Collection[str], trials: int) -> set[str]:
            failed = set(filter(self._leads.poor_for_baseline, ids))
            # Most edits to a world leave the failures as they were. One that does not shows in wins.
            shows_harm = self._has_other_tools or any(map(self._leads.is_won, failed))
            return failed if shows_harm else failed & self._earlier.relabelled

        return set(run_on(self._collector, ids, remaining, self._leads.depth, ["baseline"]))
