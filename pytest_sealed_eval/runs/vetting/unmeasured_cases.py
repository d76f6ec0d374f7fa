"""An agent that reports its usage as it answers reports none if it runs on until it is stopped."""

from collections import defaultdict

from msgspec.structs import replace

from ...core.record import Arm
from ...core.text import some
from ...gate.decision import Decision, withheld
from ..store import Run


def vet_unmeasured_cases(released: Decision, run: Run) -> Decision:
    """Withhold it if a limit counts a case as free, only because the candidate no longer finishes it."""
    limited = {each.measurement for each in released.criteria if each.kind == "limit"} & {"cost", "tokens"}
    if not limited or not (cases := _unmeasured(run, "candidate") - released.waived.keys()):
        return released
    if not (new := tuple(sorted(cases - _unmeasured(run, "baseline")))):
        return released
    reason = f"The candidate never finished {some(new)}, and what it consumed there is unknown."
    advice = "Have it answer when it gives up, or report its usage as it goes. Or waive the case."
    return replace(withheld(released, reason, advice), blamed=new)


def _unmeasured(run: Run, arm: Arm) -> set[str]:
    """The cases in which no trial finished, with no usage and no model call to go by."""
    trials: dict[str, list[bool]] = defaultdict(list)
    for record in run.records(arm):
        trials[record.case].append(record.error is not None and not (record.usage or record.calls))
    return {case for case, unmeasured in trials.items() if all(unmeasured)}
