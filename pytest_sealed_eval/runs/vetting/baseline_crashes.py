"""A baseline that crashed may not be the old agent at work, and its failures flatter the candidate."""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ...core.errors import Finding
from ...core.record import PASS, Exact
from ...core.text import count, one_line, some
from ...gate.criteria import Criterion, mean_rate
from ...gate.decision import Decision, withheld
from ..trials import POOR, Trials

_ADVICE = "They count as failures, which flatters the candidate. Repair the baseline, or name another."
_STEADY_CRASHES = 3
_FOLDERS_AND_NUMBERS = re.compile(r"""[^\s'"]*[/\\]|\b[0-9a-f]*\d[0-9a-f]*\b""")


def vet_baseline_crashes(
    decision: Decision, criteria: Sequence[Criterion], candidate: Trials, baseline: Trials
) -> Decision:
    """Withhold a release if the baseline's crashes could hide a loss. Otherwise they may be a finding."""
    baseline = baseline.with_caught_errors(candidate)
    decision = _vet_unfinished(decision, criteria, candidate, baseline)
    return _vet_total_failure(decision, candidate, baseline) if decision.verdict == "released" else decision


def _vet_total_failure(released: Decision, candidate: Trials, baseline: Trials) -> Decision:
    """A service whose key is missing may apologise in each trial, with no error to see. Any candidate beats that."""
    for name, cases in baseline.measurements.items():
        if not any(map(any, cases.values())) and any(min(each) < 1 for each in candidate.measurements[name].values()):
            did = "passed no trial" if name == PASS else f"got the lowest {one_line(name)} in every trial"
            reason = f"The baseline {did}, so it may be broken, and it cannot show what the candidate has lost."
            return withheld(released, reason, "Repair the baseline. If it is a stub, run this change without one.")
    return released


def _vet_unfinished(decision: Decision, criteria: Sequence[Criterion], candidate: Trials, baseline: Trials) -> Decision:
    if not baseline.first_error:
        return decision
    total = count(sum(map(len, baseline.outcomes.values())), "trial")
    message = (
        f"The baseline did not finish {baseline.unfinished.total():,} of {total}: it {one_line(baseline.first_error)}."
    )
    share = baseline.unfinished_share()
    worse_than_candidate = share > candidate.unfinished_share()
    if decision.verdict == "released":
        candidate_failed = any(
            min(values) < 1 for cases in candidate.measurements.values() for values in cases.values()
        )
        if share == 1 or (share > 1 / 2 and worse_than_candidate and candidate_failed):
            return withheld(decision, message, _ADVICE)
        if ids := next(_hiding_a_loss(decision, criteria, candidate, baseline), None):
            error = one_line(next(iter(baseline.errors[ids[0]])))
            reason = f"The baseline did not finish trials of {some(ids)}, which could hide a loss: it {error}."
            return withheld(decision, reason, _ADVICE)
    if share == 1 or worse_than_candidate:
        return replace(decision, findings=(Finding("baseline-errors", message, _ADVICE), *decision.findings))
    return decision


def _hiding_a_loss(
    decision: Decision, criteria: Sequence[Criterion], candidate: Trials, baseline: Trials
) -> Iterator[list[str]]:
    """Groups of cases on which the baseline's crashes leave the comparison open."""
    compared = [each for each in criteria if each.floor is None]
    gated = {id for each in compared for id in each.ids}
    crashed = gated.intersection(_crashed_cases(candidate, baseline))
    # No baseline could have beaten a candidate that always passed, so a change that repairs a crash is released.
    if failed_too := sorted(id for id in crashed if any(min(values) <= POOR for values in _measured(candidate, id))):
        yield failed_too
    if crashed and decision.lost:
        yield sorted(crashed)
    adaptive = any(each.margin is not None for each in decision.criteria)
    for criterion in compared:
        if len(criterion.ids) == 1:
            continue
        if all(baseline.unfinished[id] >= len(baseline.outcomes[id]) for id in criterion.ids):
            yield list(criterion.ids)
        if inside := sorted(crashed.intersection(criterion.ids)):
            rest = tuple((weight, [id for id in ids if id not in crashed]) for weight, ids in criterion.groups)
            now, before = (mean_rate(rest, arm.measurements[criterion.measurement]) for arm in (candidate, baseline))
            allowed = criterion.margin / 2 if adaptive else 0
            if now is not None and before is not None and before - now > allowed:
                yield inside


def _crashed_cases(candidate: Trials, baseline: Trials) -> Iterator[str]:
    """The cases whose result in the baseline comes from errors that the candidate does not have.

    An error that both have is the agent's own, and no sign of a baseline that was badly set up.
    """
    anywhere = {_lasting_part(error) for errors in candidate.errors.values() for error in errors}
    for id, errors in baseline.errors.items():
        crashes, passes = baseline.unfinished[id], baseline.outcomes[id]
        # An error that strikes at random may have met the candidate in another case.
        is_steady = crashes >= max(len(passes), _STEADY_CRASHES)
        shared = set(map(_lasting_part, candidate.errors.get(id, ()))) if is_steady else anywhere
        always_poor = any(max(values) <= POOR for values in _measured(candidate, id))
        lost_but_for_crashes = crashes >= passes.count(False) and always_poor
        if (2 * crashes > len(passes) or lost_but_for_crashes) and not shared.issuperset(map(_lasting_part, errors)):
            yield id


def _measured(arm: Trials, id: str) -> Iterator[Sequence[Exact]]:
    """A case's passes, and its values of each score."""
    return (cases.get(id) or (0,) for cases in arm.measurements.values())


def _lasting_part(error: str) -> str:
    """An error without what differs between two checkouts, or two calls, of the same code."""
    return _FOLDERS_AND_NUMBERS.sub("", error)
