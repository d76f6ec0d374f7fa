"""Usage and steps, when a change has a command call a further provider whose calls are not relayed."""

from collections.abc import Iterable, Sequence

from ...core.hosts import is_local
from ...core.record import Check
from ...core.text import some
from ...gate.decision import Decision, withheld
from ...llm.calls.log import usage_of
from ..collector import TrialCollector
from ..store import Run

_OF_DATABASES = ("1433", "3306", "5432", "6379", "7687", "27017")
_FIRST_CHOSEN_PORT = 32768
"""From here on, the system chooses the port of a server, so it differs from run to run."""


def vet_unread_models(released: Decision, checks: Sequence[Check], collector: TrialCollector, run: Run) -> Decision:
    """Withhold it if usage or steps count, and a new connection of the candidate may have gone to a model."""
    used = {arm: agent.made_by or run.header.agents[arm] for arm, agent in collector.agents.items()}
    if "baseline" not in used:
        return released
    known = _kinds(used["baseline"].services)
    if not (new := [each for each in used["candidate"].unread_services if _kinds([each]) - known]):
        return released
    counted = {each.measurement for each in released.criteria if each.kind == "limit"}
    counted.update(argument for check in checks for argument in check.arguments)
    of_calls = {"cost", "tokens", "usage"} | (set() if collector.world_tools() else {"steps"})
    records = run.records("candidate")
    if not counted & of_calls or not any(each.calls and each.usage == usage_of(each.calls) for each in records):
        return released
    return withheld(
        released,
        f"A command of the candidate connects to {some(new, 3)}, and the baseline does not. "
        f"If that is a model, its calls were not counted in the {some(sorted(counted & of_calls))}.",
        "Name the variable with its address under `models` in an agent file, or have the agent report its own usage.",
    )


def _kinds(addresses: Iterable[str]) -> set[tuple[str, str]]:
    """What stays the same of those that may be a model's. A hosted service has many addresses."""
    kinds = set()
    for host, _, port in (address.rpartition(":") for address in addresses):
        if host and port.isdecimal() and port not in _OF_DATABASES:
            place = "local" if is_local(host.strip("[]")) else "hosted"
            kinds.add((place, port if int(port) < _FIRST_CHOSEN_PORT else "chosen"))
    return kinds
