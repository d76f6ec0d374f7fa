"""The table of the kinds of agent, and the one place where a spec is parsed."""

from collections.abc import Callable
from pathlib import Path

from .agent_file import AgentFileSpec, names_agent_file
from .chat import ChatSpec
from .external.command import CommandSpec
from .external.http import HttpSpec
from .git.spec import GitSpec
from .hook import HookSpec
from .python import PythonSpec
from .replay import ReplaySpec
from .spec import AgentSpec, LiveSpec
from .stored_run import StoredRunSpec
from .types import Agent

KINDS: tuple[type[AgentSpec], ...] = (
    PythonSpec,
    CommandSpec,
    HttpSpec,
    ChatSpec,
    GitSpec,
    ReplaySpec,
    StoredRunSpec,
)
"""A kind is chosen by its `prefix` in a spec, or by its `file_key` in an agent file."""


def parse_spec(text: str, base: Path, ask_hooks: Callable[[str], Agent | None] = lambda text: None) -> AgentSpec:
    """The spec in `text`, whose paths start at `base`. No file is read, and a mistake shows only when it is opened.

    An agent from `ask_hooks` takes the place of any built-in live agent.
    """
    spec = _built_in(text, base)
    if isinstance(spec, LiveSpec) and (agent := ask_hooks(text)):
        return HookSpec(text, base, agent)
    return spec


def _built_in(text: str, base: Path) -> AgentSpec:
    for kind in KINDS:
        if spec := kind.parse(text, base):
            return spec
    if names_agent_file(text):
        by_key = {kind.file_key: kind for kind in KINDS if issubclass(kind, LiveSpec) and kind.file_key}
        return AgentFileSpec(text, base, by_key)
    return PythonSpec(text, base)
