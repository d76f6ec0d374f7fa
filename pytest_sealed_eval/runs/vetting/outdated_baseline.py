"""A baseline that fails cases only because the suite was edited with the agent, as when a label is renamed in both.

Its failures look like the candidate's wins, which make up for real losses, and they hide a loss on those very cases.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import cycle, islice

from msgspec.structs import replace

from ...core.record import Arm, Exact, Measurements, Record
from ...core.text import count, some
from ...core.values import fingerprint
from ...gate.decision import Decision, withheld
from ..collector import TrialCollector
from ..store import Run
from ..trials import POOR
from .earlier_suite import CaseValues, EarlierSuite

_PERFECT: list[Exact] = [1]


class OutdatedBaseline:
    """The cases on which the baseline does worse than it did on its own suite, with what it did then.

    Where that is not known, it is taken to have been perfect. To rule out bad luck, making one runs the baseline on
    those cases until they have `depth` trials. `gated` are the cases that are not waived.
    """

    def __init__(
        self, earlier: EarlierSuite, gated: Collection[str], collector: TrialCollector, run: Run, depth: int
    ) -> None:
        self._earlier, self._collector = earlier, collector
        self.cases = self._fallen(gated)
        if self.cases:
            self.cases = self._fallen(self.cases.keys() - (_treated_alike(run, self.cases) & earlier.edited))
        while "baseline" in collector.live and not collector.cut_short:
            trials = {id: len(collector.outcomes("baseline")[id]) for id in self.cases}
            if not collector.collect({"baseline": {id: n + 1 for id, n in trials.items() if n < depth}}, round_of=None):
                break
            self.cases = self._fallen(self.cases)

    def measurements(self) -> Measurements:
        """The baseline's trials so far, with its earlier results in place of those that fell."""
        measured = {name: dict(cases) for name, cases in self._collector.measurements("baseline").items()}
        for id, earlier in self.cases.items():
            for name, values in earlier.items():
                measured[name][id] = list(islice(cycle(values), len(measured[name][id])))
        return measured

    def applied_to(self, released: Decision, second: Decision) -> Decision:
        """What becomes of a release, given the `second` verdict, which is on those `measurements`."""
        ids = sorted(self.cases.keys() & self._earlier.edited)
        fell = (
            f"The baseline falls short on {count(len(ids), 'case')} that an edit to the suite has changed: {some(ids)}."
        )
        unknown = sorted(self.cases.keys() - self._earlier.results.keys())
        how = "taken to have passed before" if unknown else "given its results from before that edit"
        if second.verdict == "released":
            return replace(
                released,
                reasons=(*released.reasons, f"{fell} The candidate is also released if the baseline is {how}."),
                improved=released.improved and second.improved,
            )
        reason = f"{fell} That flatters the candidate, which is {second.verdict} if the baseline is {how}."
        undecided = withheld(released, reason, second.reasons[0], self._advice(is_known=not unknown))
        return replace(undecided, blamed=second.blamed)

    def _advice(self, *, is_known: bool) -> str:
        baseline = self._collector.agents["baseline"]
        if baseline.run:
            stricter = "If the edit only makes the suite stricter, record the old agent again on today's suite."
        else:
            stricter = "If the edit only makes the suite stricter, merge it without the change to the agent."
        if is_known:
            return f"Repair any loss, or accept it under `gate.waive`. {stricter}"
        ref = "the old agent" if baseline.run else baseline.identity.spec.removeprefix("git:")
        return f"To show what it did pass, record {ref} on its own suite with --sealed-record. {stricter}"

    def _fallen(self, ids: Collection[str]) -> dict[str, CaseValues]:
        """Those of `ids` whose best trial is under their earlier mean. None at all unless an edit may be the cause."""
        earlier, today = self._earlier, self._collector.measurements("baseline")
        fallen = {}
        for id in ids:
            results = earlier.results.get(id) or dict.fromkeys(today if id in earlier.edited else (), _PERFECT)
            if worse := {name: then for name, then in results.items() if _has_fallen(today[name][id], then)}:
                fallen[id] = worse
        # Most edits to a verifier or a world leave the failures as they were. One that does not shows in wins.
        if not any(self._is_won(id, fallen[id]) for id in fallen.keys() & earlier.edited):
            fallen = {id: worse for id, worse in fallen.items() if id in earlier.results or id in earlier.relabelled}
        return fallen if fallen.keys() & earlier.edited else {}

    def _is_won(self, id: str, names: Collection[str]) -> bool:
        candidate, baseline = self._collector.measurements("candidate"), self._collector.measurements("baseline")
        return any(max(baseline[name][id]) <= POOR < min(candidate[name][id]) for name in names)


def _has_fallen(today: Sequence[Exact], then: Sequence[Exact]) -> bool:
    return max(today) * len(then) < sum(then)


def _treated_alike(run: Run, ids: Collection[str]) -> set[str]:
    """The cases in which both agents did the same, in the trials that both have. Any suite would grade them alike."""

    def behaviours(arm: Arm) -> dict[str, dict[int, str]]:
        found: dict[str, dict[int, str]] = defaultdict(dict)
        for record in run.records(arm):
            if record.case in ids:
                found[record.case][record.trial] = _behaviour(record)
        return found

    def is_alike(ours: dict[int, str], theirs: dict[int, str]) -> bool:
        numbers = ours.keys() & theirs.keys()
        return {ours[number] for number in numbers} == {theirs[number] for number in numbers}

    candidate, baseline = behaviours("candidate"), behaviours("baseline")
    return {id for id in ids if is_alike(candidate[id], baseline[id])}


def _behaviour(record: Record) -> str:
    steps = [(step.tool, step.args) for step in record.steps]
    return fingerprint((record.answer, steps, record.after, record.transcript, bool(record.error)))
