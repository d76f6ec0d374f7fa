"""`run:NAME`: the candidate's trials in a stored run."""

from .spec import AgentSpec, SpecContext
from .types import StoredRunName


class StoredRunSpec(AgentSpec):
    """`run:last`, `run:ID` or `run:FOLDER`."""

    prefix = "run:"
    is_current = False

    @property
    def stored_run(self) -> str:
        """The run's name, as written."""
        return self.argument

    def open(self, context: SpecContext) -> StoredRunName:
        """The name to look up in the store."""
        return StoredRunName(self.argument)


def stored_run_spec(name: str) -> str:
    """The spec that names a stored run."""
    return f"{StoredRunSpec.prefix}{name}"
