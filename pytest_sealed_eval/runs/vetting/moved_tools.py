"""A function that an agent file lists may have been left behind. Its successor then acts where the world cannot see."""

import re
from collections.abc import Iterator
from pathlib import Path

from ...agents.own_tools.types import OwnTool
from ...agents.types import Agent
from ..store import Run


def moved_tools(candidate: Agent, run: Run, root: Path) -> list[str]:
    """A doubt if the model asked for a listed function that never ran, while the agent has another of its name."""
    if not candidate.own_tools:
        return []
    asked: set[str] = set()
    reached: set[str] = set()
    for record in run.records("candidate"):
        asked.update(name for call in record.calls for name in call.tools)
        reached.update(step.tool for step in record.steps)
    files = [path for path in run.header.agents["candidate"].files if path.endswith(".py")]
    for own in candidate.own_tools:
        if own.tool not in reached and not asked.isdisjoint((own.tool, own.name)):
            for path in _namesakes(own, candidate, files, root):
                return [
                    f"The candidate's model asked for {own.tool}, and no such call reached the world. "
                    f"The {own.name} in {path} may have run in place of {own.function}.",
                    "If that one acts, list it under `tools`. If the agent blocks the call, add a case that allows it.",
                ]
    return []


def _namesakes(own: OwnTool, agent: Agent, files: list[str], root: Path) -> Iterator[str]:
    """Files that define a function of that name, and neither are nor mention a module or class with a listed one."""
    owners = {each.function.split(".")[-2] for each in agent.own_tools if each.name == own.name}
    for path in files:
        file = root / path
        source = file.read_text(errors="replace") if file.is_file() else ""
        module = file.parent.name if file.stem == "__init__" else file.stem
        is_related = module in owners or not owners.isdisjoint(re.findall(r"\w+", source))
        if re.search(rf"\bdef +{re.escape(own.name)}\b", source) and not is_related:
            yield path
