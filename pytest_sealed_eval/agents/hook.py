"""An agent of the user's own kind, which `pytest_sealed_agent` has described."""

from .spec import LiveSpec
from .types import Agent


class HookSpec(LiveSpec):
    """A spec for which a hook returned `agent`."""

    agent: Agent

    def describe(self) -> Agent:
        """The hook's agent, as it is."""
        return self.agent
