"""The status of each premise and each claim today."""

from collections.abc import Iterable, Sequence
from datetime import date
from typing import Literal

from ...core.case import Case
from ...core.text import count, percent, some
from ...core.values import Frozen
from ...gate.criteria import exact, rate
from ...gate.decision import Verdict
from ...gate.policy import members
from ...suite.policies import Claim, Premise
from ...suite.python.imports import Imports
from ...suite.roles import fixture_files
from ...suite.snapshot import Snapshot
from ...suite.types import AGENT, Suite, covers
from .history import SupportingRun, SupportingTrial

PremiseStatus = Literal["retained", "re-established", "open", "withdrawn"]
ClaimStatus = Literal["supported", "open", "expired", "withdrawn"]
_HOLDING = ("retained", "re-established")
VERDICTS: dict[ClaimStatus, Verdict] = {
    "supported": "released",
    "open": "undecided",
    "expired": "undecided",
    "withdrawn": "refused",
}
"""The verdict whose exit code and colour each status takes."""


class PremiseReview(Frozen):
    """`missing` are the cases whose trials would close an open premise. It is empty if no run can."""

    status: PremiseStatus
    reason: str
    missing: tuple[str, ...] = ()


class ClaimReview(Frozen):
    """`closing_cases` has, for each set of premises that a run could still complete, the cases to try."""

    claim: Claim
    status: ClaimStatus
    premises: dict[str, PremiseReview]
    closing_cases: tuple[frozenset[str], ...] = ()


def assess(claim: Claim, suite: Suite, history: Sequence[SupportingRun], today: date) -> ClaimReview:
    """The status of a claim and its premises. `suite` has each case's stance, and `history` the newest run first."""
    premises = {name: _premise(premise, claim, suite, history) for name, premise in claim.premises.items()}
    alternatives = [[premises[name] for name in names] for names in claim.alternatives]
    if all(any(premise.status == "withdrawn" for premise in needed) for needed in alternatives):
        return ClaimReview(claim, "withdrawn", premises)
    if claim.until and today > claim.until:
        return ClaimReview(claim, "expired", premises)
    closing_cases = []
    for needed in alternatives:
        unmet = [premise for premise in needed if premise.status not in _HOLDING]
        if not unmet:
            return ClaimReview(claim, "supported", premises)
        if all(premise.missing for premise in unmet):
            closing_cases.append(frozenset(case for premise in unmet for case in premise.missing))
    return ClaimReview(claim, "open", premises, tuple(closing_cases))


def counts_for_a_claim(past: SupportingRun, suite: Suite) -> bool:
    """Whether some premise is untouched by all that changed since the run. `suite` has each case's stance."""
    return any(
        past.changed <= _spared(premise, claim, suite, members(premise.slice, suite.cases))
        for claim in suite.claims.values()
        for premise in claim.premises.values()
        if premise.slice
    )


def _premise(premise: Premise, claim: Claim, suite: Suite, history: Sequence[SupportingRun]) -> PremiseReview:
    cases = members(premise.slice, suite.cases) if premise.slice else ()
    if not cases:
        return PremiseReview("open", "no case tests it: give it a `slice` that has cases")
    spared = _spared(premise, claim, suite, cases)
    changes = {each: sorted(each.changed - spared) for each in history}
    valid = [each for each in history if not changes[each] and _tried(each, cases)]
    if shortfall := _shortfall(premise, cases, suite, valid):
        return PremiseReview("withdrawn", shortfall)
    if any(not each.agent.files for each in valid) and not claim.until:
        return PremiseReview("open", "the agent has no file that would show a change, so the claim needs `until`")
    stale = next((each for each in history if changes[each] and _tried(each, cases)), None)
    if missing := _missing(cases, suite, valid):
        if valid:
            reason = f"{count(len(missing), 'case')} of {len(cases):,} still to run: {some(missing, 3)}"
        elif stale:
            reason = f"{some(changes[stale], 3)} changed since run {stale.run.header.id}"
        else:
            reason = "not run yet"
        return PremiseReview("open", reason, missing)
    carried_over = not _missing(cases, suite, [each for each in valid if each.changed])
    status: PremiseStatus = "re-established" if stale and not carried_over else "retained"
    return PremiseReview(status, f"run {valid[0].run.header.id}")


def _spared(premise: Premise, claim: Claim, suite: Suite, cases: Sequence[Case]) -> set[str]:
    """What may change without reopening a premise.

    That is other cases' files, and what the claim puts down to other premises alone. The verifier and the fixtures of
    its own cases always bear on it, whoever names them.
    """

    def named(premises: Iterable[Premise], paths: Iterable[str]) -> set[str]:
        names = [name for each in premises for name in each.depends]
        return {path for path in paths if any(covers(name, path) for name in names)}

    spared = {case.file for case in suite.cases} - {case.file for case in cases}
    if premise.depends:
        faced = [AGENT, *(path for path, role in suite.roles.items() if role == "faced")]
        grading = Imports(Snapshot(suite.folder, suite.files, suite.digest)).closure([suite.config.verifier])
        spared |= named(claim.premises.values(), faced) - set(grading) - fixture_files(suite.files, cases)
    return spared - named([premise], spared)


def _tried(past: SupportingRun, cases: Sequence[Case]) -> bool:
    return any(case.id in past.trials for case in cases)


def _missing(cases: Sequence[Case], suite: Suite, valid: Sequence[SupportingRun]) -> tuple[str, ...]:
    def has_run(case: Case) -> bool:
        return any(len(past.trials.get(case.id, ())) >= suite.config.gate.fewest_trials for past in valid)

    return tuple(case.id for case in cases if not has_run(case))


def _shortfall(premise: Premise, cases: Sequence[Case], suite: Suite, valid: Sequence[SupportingRun]) -> str | None:
    """Why the slice is below its floor whatever its untried cases do.

    All trials together must reach it, so that running again until it is green does not help. So must the latest of
    each case, so that old passes cannot outweigh a new failure.
    """
    by_run = {case.id: [past.trials[case.id] for past in valid if case.id in past.trials] for case in cases}
    pooled: dict[str, Iterable[SupportingTrial]] = {case: set().union(*runs) for case, runs in by_run.items()}
    latest: dict[str, Iterable[SupportingTrial]] = {case: runs[0] if runs else () for case, runs in by_run.items()}
    for trials in (latest, pooled):
        # An untried case counts as passed, which is the best that it could do.
        outcomes = {case: [trial.passed for trial in own] or [True] for case, own in trials.items()}
        reached = rate(cases, suite.config.gate, outcomes)
        if reached < exact(premise.floor):
            failed = [case for case, passed in outcomes.items() if not all(passed)]
            failing_run = next(past.run for past in valid if _has_failure(past, failed[0]))
            against = f"{percent(float(reached))} at best, against a floor of {percent(premise.floor)}"
            return f"{some(failed, 3)} failed in run {failing_run.header.id}: {against}"
    return None


def _has_failure(past: SupportingRun, case: str) -> bool:
    return any(not trial.passed for trial in past.trials.get(case, ()))
