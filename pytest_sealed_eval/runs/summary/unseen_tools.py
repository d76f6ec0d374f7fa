"""The finding that a model asked for tools which never reached the world, so that the real ones probably ran."""

from collections.abc import Iterable, Iterator

from ...core.errors import Finding
from ...core.other_calls import FRAMEWORKS_OWN
from ...core.record import ARMS, Record
from ...core.text import some
from ...suite.types import Suite
from ..store import Run

_ADVICE = "List each under `tools` in an agent file, as in `tools: {myapp.billing.refund: refund}`."


def unseen_tools(suite: Suite, run: Run, world_tools: Iterable[str]) -> Iterator[Finding]:
    """A finding for each arm whose model asked for such tools. A suite with no world has none."""
    if suite.config.world is None:
        return
    for arm in ARMS:
        if names := _unseen_names(run.records(arm), set(world_tools)):
            message = (
                f"The {arm}'s model asked for {some(names)}, and the world saw no such call: "
                "the agent is probably calling its real tools."
            )
            yield Finding("unseen-tools", message, _ADVICE)


def _unseen_names(records: Iterable[Record], world_tools: set[str]) -> list[str]:
    """Tools that were only ever asked for while the world saw nothing, and those of its own that it never saw.

    One trial proves little: a framework turns down a call with bad arguments before any tool runs.
    """
    asked: set[str] = set()
    asked_while_active: set[str] = set()
    seen: set[str] = set()
    for record in records:
        names = {name for call in record.calls for name in call.tools if not name.startswith(FRAMEWORKS_OWN)}
        seen.update(step.tool for step in record.steps)
        if record.steps or record.before != record.after:
            asked_while_active |= names
        if not record.steps and record.before != record.after:  # They work in a workspace's folder.
            seen |= names
        if not record.error:
            asked |= names
    return sorted(name for name in asked - seen if name in world_tools or name not in asked_while_active)
