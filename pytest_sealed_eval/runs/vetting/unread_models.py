"""Usage and steps, when a change may have moved model calls to where they are not read."""

from collections.abc import Iterable, Sequence

from ...core.hosts import is_local
from ...core.record import Check
from ...core.text import some
from ...gate.decision import Decision, withheld
from ...llm.calls.log import usage_of
from ..collector import TrialCollector
from ..header import AgentIdentity
from ..store import Run

_OF_DATABASES = ("1433", "3306", "5432", "6379", "7687", "27017")
_PROCESS_POOLS = frozenset({"multiprocessing", "joblib"})
_FIRST_CHOSEN_PORT = 32768
"""From here on, the system chooses the port of a server, so it differs from run to run."""


def vet_unread_models(released: Decision, checks: Sequence[Check], collector: TrialCollector, run: Run) -> Decision:
    """Withhold it if usage or steps count, and the candidate has a new way to call a model unread."""
    used = collector.makers()
    if "baseline" not in used or not (doubt := _new_connections(**used) or _new_processes(**used)):
        return released
    counted = {each.measurement for each in released.criteria if each.kind == "limit"}
    counted.update(argument for check in checks for argument in check.arguments)
    of_calls = {"cost", "tokens", "usage"} | (set() if collector.world_tools() else {"steps"})
    records = run.records("candidate")
    if not counted & of_calls or not any(each.calls and each.usage == usage_of(each.calls) for each in records):
        return released
    cause, advice = doubt
    reason = (
        f"{cause}, and the baseline does not. No model call there counts in the {some(sorted(counted & of_calls))}."
    )
    return withheld(released, reason, f"{advice}, or have the agent report its own usage.")


def _new_connections(candidate: AgentIdentity, baseline: AgentIdentity) -> tuple[str, str] | None:
    known = _kinds(baseline.services)
    if not (new := [each for each in candidate.unread_services if _kinds([each]) - known]):
        return None
    advice = "Name the variable with its address under `models` in an agent file"
    return f"A command of the candidate connects to {some(new, 3)}", advice


def _new_processes(candidate: AgentIdentity, baseline: AgentIdentity) -> tuple[str, str] | None:
    if not (new := sorted(_PROCESS_POOLS.intersection(candidate.unseen).difference(baseline.unseen))):
        return None
    return f"The candidate starts processes with {some(new)}", "Use threads"


def _kinds(addresses: Iterable[str]) -> set[tuple[str, str]]:
    """What stays the same of those that may be a model's. A hosted service has many addresses."""
    kinds = set()
    for host, _, port in (address.rpartition(":") for address in addresses):
        if host and port.isdecimal() and port not in _OF_DATABASES:
            place = "local" if is_local(host.strip("[]")) else "hosted"
            kinds.add((place, port if int(port) < _FIRST_CHOSEN_PORT else "chosen"))
    return kinds
