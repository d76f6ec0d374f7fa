"""A `not-calls` assertion cannot fail once the agent has renamed the tool or the parameter that it forbids."""

from collections.abc import Collection, Iterator, Sequence

from msgspec.structs import replace

from ...core.case import Assertion, Case
from ...core.record import Step
from ...core.text import some
from ...core.values import listed
from ...gate.decision import Decision, withheld
from ..collector import TrialCollector
from ..store import Run

Offered = Collection[tuple[str, str]]
"""Each tool with "", and with each of its parameters."""


def vet_renamed_tools(released: Decision, cases: Sequence[Case], collector: TrialCollector, run: Run) -> Decision:
    """Withhold it if a case forbids a name that only the baseline offers, and the candidate used a new one there."""
    used = {arm: agent.made_by or run.header.agents[arm] for arm, agent in collector.agents.items()}
    before, now = (set(used[arm].offered) if arm in used else set() for arm in ("baseline", "candidate"))
    if not (before - now and now - before):
        return released
    assertions = {case.id: case.assertions for case in cases if case.id not in released.waived}
    renames: dict[str, str] = {}
    for record in run.records("candidate"):
        asked = [step for call in record.calls for step in call.asked]
        for assertion in assertions.get(record.case, ()):
            if assertion.kind == "calls" and assertion.negated:
                renames |= dict.fromkeys(_renames(assertion, asked, before - now, now - before), record.case)
    if not renames:
        return released
    found = some([f"{rename} in {case}" for rename, case in sorted(renames.items())], 3)
    reason = f"The candidate no longer offers a name that `not-calls` forbids, and may use another: {found}."
    advice = "If it was renamed, forbid the new name there too. If not, take the old one out of the suite."
    return replace(withheld(released, reason, advice), blamed=tuple(sorted(set(renames.values()))))


def _renames(assertion: Assertion, asked: Sequence[Step], gone: Offered, new: Offered) -> Iterator[str]:
    tools, parameters = listed(assertion.value), assertion.options.get("args", {})
    for tool in tools:
        for step in asked:
            if (tool, "") in gone and (step.tool, "") in new and step.tool not in tools:
                yield f"{step.tool} for {tool}"
            elif step.tool == tool:
                lost = [name for name in parameters if (tool, name) in gone]
                yield from (f"{name} for {old}" for old in lost for name in step.args if (tool, name) in new)
