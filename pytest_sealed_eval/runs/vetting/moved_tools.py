"""A function that an agent file lists may have been left behind. Its successor then acts where the world cannot see."""

from contextlib import suppress
from pathlib import Path

from ...agents.own_tools.types import OwnTool
from ...agents.types import Agent
from ...core.python_source import parse_python
from ..store import Run
from .namesakes import unrelated_namesakes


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


def _namesakes(own: OwnTool, agent: Agent, files: list[str], root: Path) -> list[str]:
    trees = {}
    for path in files:
        with suppress(OSError, SyntaxError, ValueError):  # Python that the agent only reads may be anything.
            trees[path] = parse_python((root / path).read_bytes())
    return unrelated_namesakes([each.function for each in agent.own_tools if each.name == own.name], own.name, trees)
