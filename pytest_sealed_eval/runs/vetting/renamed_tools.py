"""A `not-calls` assertion cannot fail once the agent has renamed the tool or the parameter that it forbids."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ...core.case import Assertion, Case
from ...core.record import Step
from ...core.text import some
from ...core.values import listed
from ...gate.decision import Decision, withheld
from ..collector import TrialCollector
from ..store import Run

Offered = set[tuple[str, str]]
"""Each tool with "", and with each of its parameters."""


def vet_renamed_tools(released: Decision, cases: Sequence[Case], collector: TrialCollector, run: Run) -> Decision:
    """Withhold it if a case forbids a name that only the baseline offers, and the candidate used a new one there."""
    used = collector.makers()
    before, now = (set(used[arm].offered) if arm in used else set() for arm in ("baseline", "candidate"))
    if not (before - now and now - before):
        return released
    assertions = {
        case.id: list(filter(_forbids_calls, case.assertions)) for case in cases if case.id not in released.waived
    }
    renames: dict[str, str] = {}
    for record in run.records("candidate"):
        asked = [step for call in record.calls for step in call.asked]
        for assertion in (forbidding := assertions.get(record.case, [])):
            elsewhere = _names_in([each for each in forbidding if each is not assertion])
            renames |= dict.fromkeys(_renames(assertion, asked, before, now, elsewhere), record.case)
    if not renames:
        return released
    found = some([f"{rename} in {case}" for rename, case in sorted(renames.items())], 3)
    reason = f"The candidate no longer offers a name that `not-calls` forbids, and may use another: {found}."
    advice = "If it was renamed, add a `not-calls` with the new name. If not, take the old one out of the suite."
    return replace(withheld(released, reason, advice), blamed=tuple(sorted(set(renames.values()))))


def _forbids_calls(assertion: Assertion) -> bool:
    return assertion.kind == "calls" and assertion.negated


def _names_in(assertions: Sequence[Assertion]) -> Offered:
    """What they forbid, in the form of what is offered."""
    tools = ((tool, each.options.get("args", {})) for each in assertions for tool in listed(each.value))
    return {(tool, name) for tool, parameters in tools for name in ("", *parameters)}


def _renames(
    assertion: Assertion, asked: Sequence[Step], before: Offered, now: Offered, forbidden: Offered
) -> Iterator[str]:
    """The new names among the `asked` calls that may have taken an old one's place, and are not `forbidden` too."""
    tools, parameters = listed(assertion.value), assertion.options.get("args", {})
    unchecked = now - before - forbidden
    for step in asked:
        if step.tool in tools:
            earlier_names = [step.tool] if (step.tool, "") in before else tools
            had = [name for name in parameters if any((tool, name) in before for tool in earlier_names)]
            gone = [name for name in had if (step.tool, name) not in now]
            new = [name for name in step.args if (step.tool, name) in unchecked]
        else:
            gone = [tool for tool in tools if (tool, "") in before - now]
            new = [step.tool] if (step.tool, "") in unchecked else []
        yield from (f"{name} for {old}" for old in gone for name in new)
