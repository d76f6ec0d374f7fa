"""The settings that all model calls of a run share, and what its limit on cost cannot see."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack

from ..core.errors import Finding
from ..core.files import temporary_folder
from ..core.record import Arm
from ..llm.calls.types import CallSettings
from .request import Request
from .store import Run


def call_settings(request: Request, stack: ExitStack) -> CallSettings:
    """What the request says of model calls. If it names no folder for them, they get a new one."""
    folder = request.calls_folder or temporary_folder(stack)
    return CallSettings(folder, request.patience, request.rate, request.max_cost)


def unmetered_agents(request: Request, run: Run, live: Iterable[Arm]) -> Iterator[Finding]:
    """One finding for each arm that `--sealed-max-cost` was meant to limit, and whose trials show no spend at all."""
    if not request.max_cost:
        return
    for arm in live:
        if run.trials(arm).exists() and not any(record.usage or record.calls for record in run.records(arm)):
            yield Finding(
                "cost-not-seen",
                f"--sealed-max-cost does not limit the {arm}, since none of its model calls was seen.",
                "If it makes any, name `models` in a command's agent file, or have the agent report its `usage`.",
            )
