"""What an agent file's `tools` asks for."""

from ...core.values import Frozen


class OwnTool(Frozen):
    """The dotted name of a `function` of the user's, and the world's `tool` that takes its place.

    One that `may_be_absent` comes from today's agent file, for an agent at a ref that may not have it yet.
    """

    function: str
    tool: str
    may_be_absent: bool = False

    @property
    def package(self) -> str:
        """The first part of the function's name."""
        return self.function.partition(".")[0]

    @property
    def name(self) -> str:
        """The last part."""
        return self.function.rpartition(".")[2]
