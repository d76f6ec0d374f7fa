"""A release must also hold against what the baseline did before the suite was edited."""

from collections.abc import Callable, Collection
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING

from ....core.confinement.private import private_scratch
from ....core.progress import Progress
from ....core.record import ARMS, PASS, Arm, Measurements, Outcomes
from ....core.usage import Consumed
from ....gate.decision import Decision
from ....gate.gate import Gate
from ....gate.lost import settling_depth
from ....seal.types import Lock
from ....suite.types import Suite
from ....workers.graders.grader import Grader
from ...collector import TrialCollector
from ...metering import call_settings
from ...recordings.commit_recordings import CommitRecordings
from ...request import Request
from ...store import Run
from ..provenance import are_one
from .added_cases import as_free, as_possibly_lost, dearer_for_baseline, flattering_cases, with_ties, without_their_wins

if TYPE_CHECKING:
    from .earlier_suite import EarlierSuite
    from .outdated_baseline import OutdatedBaseline
    from .suite_at_ref import SuiteAtRef

SecondDecision = Callable[[Callable[[Gate], None]], Decision]
"""Gives the verdict of a new gate, to which the function shows the trials so far."""


class SuiteEditCheck:
    """For one run. A draft, which has no `lock`, is not checked."""

    def __init__(
        self,
        suite: Suite,
        lock: Lock | None,
        collector: TrialCollector,
        recordings: CommitRecordings,
        request: Request,
        progress: Progress,
    ) -> None:
        self._suite, self._lock, self._collector = suite, lock, collector
        self._recordings, self._request, self._progress = recordings, request, progress
        self._earlier_results: Measurements | None = None

    def baseline_measurements(self) -> Measurements:
        """What the baseline's trials got. After `vet`, an edit to the suite no longer counts against them."""
        return self._earlier_results or self._collector.measurements("baseline")

    def baseline_outcomes(self) -> Outcomes:
        """The same, as passes."""
        return {id: list(map(bool, values)) for id, values in self.baseline_measurements().get(PASS, {}).items()}

    def vet(
        self, released: Decision, run: Run, gated: Collection[str], second_decision: SecondDecision, *, is_itself: bool
    ) -> Decision:
        """Call it while the agents can still run. `gated` are the cases that are not waived.

        `is_itself` says that a `git:` baseline has the candidate's sources.
        """
        collector, lock, baseline = self._collector, self._lock, self._collector.agents.get("baseline")
        if baseline is None or lock is None:
            return released
        is_run_on_other_suite = baseline.run is not None and baseline.run.header.digest != lock.digest
        if not (baseline.checkout or is_run_on_other_suite):
            return released
        from .earlier_grades import EarlierGrades  # Slow to import, with git's modules.
        from .earlier_suite import earlier_suite
        from .leads import Leads
        from .outdated_baseline import OutdatedBaseline

        candidate = collector.agents["candidate"]
        earlier = earlier_suite(baseline, self._suite, lock, collector.scores, self._recordings, candidate)
        if not earlier:
            return released
        is_itself = is_itself or are_one(candidate, baseline, run.header.agents["candidate"], self._request.root)
        depth = settling_depth(len(lock.cases), len(collector.scores)) if lock.gate.trials == "auto" else 0
        leads, has_ratio = Leads(collector, depth), released.has_ratio
        with ExitStack() as stack:
            grades = EarlierGrades(earlier, collector, run, partial(self._open_grader, stack))
            has_other_tools = self._may_suffer_from_tools(earlier, gated, has_ratio) and grades.had_other_tools()
            if is_itself and not has_other_tools:
                return released
            outdated = OutdatedBaseline(earlier, grades, gated, collector, run, leads, has_other_tools=has_other_tools)
            added = set(earlier.added.intersection(gated))
            if not earlier.at_ref:  # Every case is new then, and luck alone gives a lead in many.
                added = leads.settled_wins(added) if has_ratio or collector.short_of_perfect() else set()
            decision = self._decided_again(released, outdated, added, second_decision)
        if decision.verdict != "released":
            return decision
        if unknown := outdated.unknown_past(has_ratio=has_ratio):
            return outdated.in_doubt(decision, unknown)
        missed = leads.missed_by_rename(added) if earlier.has_removed_cases else []  # An id may come from the input.
        return as_possibly_lost(decision, missed) if missed else decision

    def _decided_again(
        self,
        released: Decision,
        outdated: "OutdatedBaseline",
        added: set[str],
        second_decision: SecondDecision,
    ) -> Decision:
        """With the baseline's earlier results and no credit for the `added` cases, if either makes a difference."""
        collector, has_ratio = self._collector, released.has_ratio
        tied = flattering_cases(added, *map(outdated.measurements, ARMS))

        def consumed() -> dict[Arm, Consumed]:
            return {"candidate": collector.consumed()["candidate"], "baseline": outdated.consumed()}

        has_other_costs = has_ratio and consumed() != collector.consumed()
        unfit = added if has_other_costs else added | outdated.fallen
        left_out = unfit if has_ratio and dearer_for_baseline(unfit, consumed()) else set()
        if not (outdated.fallen or has_other_costs or tied or left_out):
            return released

        def advance(gate: Gate) -> None:
            ours, theirs = map(outdated.measurements, ARMS)
            counted = {arm: as_free(left_out, each) for arm, each in consumed().items()}
            gate.advance(ours, with_ties(tied, ours, theirs), counted)

        second = second_decision(advance)
        if not (outdated.fallen or has_other_costs):
            return without_their_wins(released, second, left_out or tied)
        self._earlier_results = outdated.measurements("baseline")
        return outdated.applied_to(released, second)

    def _may_suffer_from_tools(self, earlier: "EarlierSuite", gated: Collection[str], has_ratio: bool) -> bool:
        """Whether a `git:` baseline is offered the world's tools, and an edit to them could have swayed the verdict."""
        collector = self._collector
        if not (earlier.at_ref and collector.world_tools()) or collector.live["baseline"].own_tools:
            return False
        other_tasks = earlier.other_tasks.intersection(gated)
        return bool(other_tasks if has_ratio else other_tasks & set().union(*map(collector.short_of_perfect, ARMS)))

    def _open_grader(self, stack: ExitStack, at_ref: "SuiteAtRef") -> Grader:
        request, suite = self._request, at_ref.load(private_scratch(stack))
        return stack.enter_context(Grader(suite, request.concurrency, self._progress, call_settings(request, stack)))
