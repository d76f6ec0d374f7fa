"""The `workspace` key of `sealed.yaml`."""

import os
import re
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from .values import Frozen, NonEmptyStr

_SEARCH_PATHS = ("PATH", "PYTHONPATH", "NODE_PATH")
_VARIABLE = re.compile(r"\$\{(\w+)\}")


class WorkspaceSettings(Frozen):
    """How a workspace appears to agents, scripts and tests."""

    mount: Annotated[
        NonEmptyStr | None, Meta(description="The path at which the workspace appears, such as /app. Needs Linux.")
    ] = None
    env: Annotated[
        dict[str, Annotated[str, Meta(description="Its value. ${NAME} stands for a variable from outside.")]],
        Meta(description="Environment variables for agents, scripts and tests, such as {PYTHONPATH: src}."),
    ] = {}

    def filled_in(self) -> dict[str, str]:
        """`env`, with each `${NAME}` replaced by this process's variable."""
        return {name: _VARIABLE.sub(_from_outside, value) for name, value in self.env.items()}

    def environment(self, workdir: Path | None) -> dict[str, str]:
        """The variables to lay over this process's own, for a program that works in `workdir`.

        Relative entries of a search path start at the workspace. They stay relative if its place is not known.
        """
        variables = self.filled_in()
        if start := self.mount or workdir:
            for name in variables.keys() & _SEARCH_PATHS:
                entries = filter(None, variables[name].split(os.pathsep))
                variables[name] = os.pathsep.join(str(Path(start, entry)) for entry in entries)
        return variables


def _from_outside(variable: re.Match[str]) -> str:
    return os.environ.get(variable[1], "")
