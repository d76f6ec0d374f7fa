"""Whether a `git:` baseline is as good as the agent of its commit was. In doubt, its recording settles it."""

from collections.abc import Collection, Sequence
from pathlib import Path

from msgspec.structs import replace

from ...agents.types import AgentUse, Checkout, Suspects, how_to_record
from ...core.record import Measurements
from ...core.scores import Ranges
from ...core.text import one_line, some
from ...gate.decision import Decision, withheld
from ..collector import TrialCollector
from ..recordings.commit_recordings import CommitRecordings, Standard, flagged_spec
from ..recordings.types import CommitRecording
from ..resolve import agent_use
from ..store import Run
from .provenance import with_doubts, with_itself
from .recorded_baseline import GateAgainst, RecordedBaseline

_OWN_AGENT = "the suite's own agent"
_CLEAR_LEAD = 0.1


class RefCheck:
    """Vets the `git:` agents of one run. Paths of their files start at `root`.

    After `vet`, `is_itself` says whether a `git:` baseline is the candidate.
    """

    def __init__(
        self, collector: TrialCollector, recordings: CommitRecordings, gate_against: GateAgainst, root: Path
    ) -> None:
        self._collector, self._recordings, self._gate_against, self._root = collector, recordings, gate_against, root
        self.is_itself = False

    def vet(self, decision: Decision, run: Run, *, resumed: bool) -> Decision:
        """Withhold a release while a `git:` agent is in doubt. Call it while the candidate can still run.

        A doubt that nothing can settle is stored in `run`, so that resuming cannot get round it.
        """
        checkouts = {arm: agent.checkout for arm, agent in self._collector.agents.items() if agent.checkout}
        if not checkouts:
            return decision
        use = agent_use(self._collector.agents, run, self._root)
        candidate, baseline = checkouts.get("candidate"), checkouts.get("baseline")
        if candidate and (doubts := candidate.doubts(resumed) + candidate.shared_doubts(use)):
            run.set_agent("candidate", replace(run.header.agents["candidate"], doubted=True))
            return with_doubts(decision, [*doubts, "Check that ref out, and run it there."])
        if baseline is None:
            return decision
        doubts, shared = baseline.doubts(resumed), baseline.shared_doubts(use)
        if candidate:
            self.is_itself = candidate.commit == baseline.commit
        else:
            if stale := baseline.stale_parts(use):
                run.set_agent("candidate", replace(run.header.agents["candidate"], doubted=True))
            decision = with_doubts(decision, [*stale, *baseline.switch_doubts(use.files)])
            self.is_itself = not (doubts or shared or baseline.has_own_libraries) and baseline.is_same_as(use.files)
        if self._beatable(decision):
            doubts += shared
        vetted = self._settled(decision, doubts, baseline, run, use)
        return with_itself(vetted, self._baseline) if self.is_itself and vetted.verdict == decision.verdict else vetted

    def recorded_stores(self) -> list[str]:
        """What a `git:` baseline may fill as it is imported, going by the recordings of its commit."""
        baseline = self._collector.agents.get("baseline")
        recordings = self._recordings.of_commit(baseline.checkout.commit) if baseline and baseline.checkout else []
        return sorted({store for recording in recordings for store in recording.stores})

    def run_against_recording(self) -> None:
        """While the candidate is alone with its store, give it the trials that will settle the doubt about that."""
        collector = self._collector
        checkout = collector.agents["baseline"].checkout
        beatable = collector.short_of_perfect()
        if checkout and beatable and (sound := [each for each in self._own(checkout) if each.is_sound]):
            best = Standard(_best(sound, collector.scores), is_of_ref=True, is_latest=True)
            cases = self._recordings.cases_of(best, beatable, collector.regrade)
            RecordedBaseline(cases, collector, self._gate_against).decision()

    def _own(self, baseline: Checkout) -> list[CommitRecording]:
        return [each for each in self._recordings.of_commit(baseline.commit) if each.spec == self._spec]

    @property
    def _spec(self) -> str | None:
        candidate = self._collector.agents["candidate"]
        return flagged_spec(candidate.recorded or candidate.identity)

    @property
    def _baseline(self) -> str:
        return self._collector.agents["baseline"].identity.spec

    def _beatable(self, decision: Decision) -> set[str]:
        """The cases on which a better baseline could change the verdict. None can beat a perfect result."""
        collector = self._collector
        cases = collector.outcomes("candidate").keys() if decision.has_ratio else collector.short_of_perfect()
        return cases - decision.waived.keys()

    def _settled(self, decision: Decision, doubts: list[str], baseline: Checkout, run: Run, use: AgentUse) -> Decision:
        own = self._own(baseline)
        suspects = baseline.suspects(use) if doubts and own else Suspects()
        fit = [each for each in own if each.is_sound and not each.shared(suspects, self._root)]
        # Also in doubt, since a loss must keep this run's own recording from settling later doubts.
        if not (doubts and fit) or self._recordings.is_unattended:
            decision = self._held_to_standard(decision, baseline.commit, run)
        if doubts and fit:
            best = Standard(_best(fit, self._collector.scores), is_of_ref=True, is_latest=True)
            return self._against_recording(decision, doubts, best)
        if not doubts:
            return decision
        run.set_agent("baseline", replace(run.header.agents["baseline"], doubted=True))
        advice = how_to_record(self._baseline.removeprefix("git:"))
        if own:
            advice = _why_unfit(own[0], suspects, self._root, advice)
        elif others := sorted({each.spec or _OWN_AGENT for each in self._recordings.of_commit(baseline.commit)}):
            advice = (
                f"The recording of that commit is of {some(others)}. If that is being replaced, make it the baseline."
            )
        return with_doubts(decision, [*doubts, advice])

    def _held_to_standard(self, decision: Decision, commit: str, run: Run) -> Decision:
        identity = run.header.agents["baseline"]
        standard, open_losses = self._recordings.past(commit, self._spec, self._collector.scores, identity.held_to)
        if standard:
            run.set_agent("baseline", replace(identity, held_to=standard.recording.run))
            decision = self._against_recording(decision, [], standard)
        elif identity.held_to:
            missing = f"The run that is resumed was held to the recording {identity.held_to}, which is not here now."
            return with_doubts(decision, [missing, "Pass the same --sealed-replies as before, or run afresh."])
        failed = {id for id, passes in self._collector.outcomes("candidate").items() if not any(passes)}
        lost = sorted(failed.intersection(open_losses) - decision.waived.keys())
        if not lost or decision.verdict != "released":
            return decision
        reason = f"An earlier job was not released for losing {some(lost)}, which the candidate still fails."
        return replace(withheld(decision, reason, self._how_to_accept(is_in_doubt=False)), blamed=tuple(lost))

    def _against_recording(self, released: Decision, doubts: list[str], standard: Standard) -> Decision:
        """A release must hold against the recording too, if there are `doubts` or the baseline has fallen behind it."""
        if released.verdict != "released":
            return released
        recording, collector = standard.recording, self._collector
        cases = self._recordings.cases_of(standard, self._beatable(released), collector.regrade)
        recorded = RecordedBaseline(cases, collector, self._gate_against)
        with_time = self._recordings.is_unattended and not standard.is_latest
        was_cheaper = recorded.consumed_less(collector.consumed()["baseline"], with_time=with_time)
        if not (doubts or was_cheaper or recorded.is_ahead_of(collector.measurements("baseline"))):
            return released
        second = recorded.decision()
        name = (
            f"{self._baseline} as it was recorded" if standard.is_of_ref else "an earlier commit as a job recorded it"
        )
        name += f" ({recording.run})"
        if second.verdict != "released":
            blamed = second.blamed or recorded.fallen()
            is_shared = not _leads(collector.measurements("baseline"), collector.measurements("candidate"), blamed)
            reason, cause = f"The candidate is worse than {name}.", _cause_of_loss(standard, is_shared=is_shared)
            if second.verdict != "refused":
                reason = f"Comparing with {name} was not conclusive."
                cause = "The agent may have got worse, or that recording may have too few trials for today's gate."
            advice = f"{cause} {self._how_to_accept(is_in_doubt=bool(doubts))}"
            suspects = map(_without_remedy, doubts) if second.verdict == "refused" else doubts
            undecided = withheld(released, f"{reason} {second.reasons[0]}", advice, *suspects)
            return replace(undecided, blamed=blamed)
        if not doubts:
            return released
        if unrecorded := sorted(self._beatable(released) - cases.keys()):
            reason = (
                f"{name} cannot settle it, since a baseline could do better on cases that are new or have changed: "
                f"{some(unrecorded)}. Merge the edits to the suite as a change of their own."
            )
            return withheld(released, *doubts, reason)
        reasons = (*released.reasons, f"It is also released against {name}.")
        return replace(released, reasons=reasons, improved=released.improved and second.improved)

    def _how_to_accept(self, *, is_in_doubt: bool) -> str:
        if self._recordings.is_unattended:
            return (
                "Repair any loss, or accept it: use `gate.waive`, or delete the recordings with the cache of replies."
            )
        commit = "a newer commit" if is_in_doubt else f"{self._baseline.removeprefix('git:')} anew"
        return f"If this change is not the cause, record {commit} with --sealed-record."


def _leads(baseline: Measurements, candidate: Measurements, ids: Collection[str]) -> bool:
    """Whether the baseline did better on these cases, clearly on average, in the trials that both have."""
    for name, cases in baseline.items():
        gaps = [then - now for id in ids for then, now in zip(cases[id], candidate[name][id], strict=False)]
        if gaps and sum(gaps) >= _CLEAR_LEAD * len(gaps):
            return True
    return False


def _cause_of_loss(standard: Standard, *, is_shared: bool) -> str:
    shared = "an index, a variable, a library, a service or the model"
    if standard.is_of_other_agent:
        other = one_line(standard.recording.spec or _OWN_AGENT)
        return f"That was {other}. If this agent does not replace it, give each its own --sealed-replies."
    if not is_shared:
        return "The baseline does better there in this run too, so the change is the likely cause."
    if standard.is_of_ref:
        return (
            f"Something that both agents share has got worse, such as {shared}. So run today, the baseline fails too."
        )
    return f"The cause may be a commit since then that was not released, a case that was made harder, or {shared}."


def _without_remedy(doubt: str) -> str:
    """A doubt ends with what to do if it is groundless, which is bad advice once a loss has been shown."""
    return doubt.partition(". If ")[0].removesuffix(".") + "."


def _best(recordings: Sequence[CommitRecording], scores: Ranges) -> CommitRecording:
    """The one that settles a doubt, since one that was made on a bad day would let any loss through."""
    return max(recordings, key=lambda each: each.level(scores))


def _why_unfit(recording: CommitRecording, suspects: Suspects, root: Path, advice: str) -> str:
    if same := recording.shared(suspects, root):
        remedy = f"Set each of the two runs up anew from its own files, or let CI record the commit. {advice}"
        if recording.set_up and suspects.servers:
            remedy = (
                f"It was recorded by hand, and nothing shows what {some(sorted(suspects.servers), 3)} held then. "
                "Let CI record the commit, in a job that has the variable CI."
            )
        return f"That commit's recording used the very same {some(same)} as this run, so it shares the doubt. {remedy}"
    cause = f"The run that recorded that commit ({recording.run}) lost cases or crashed, so it may have gone wrong."
    return f"{cause} {advice}"
