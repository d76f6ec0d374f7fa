"""What a recording ran on, when a person made it. Switching to a commit leaves all of that as the change had it."""

import os
from collections.abc import Iterator
from pathlib import Path

from ...agents.types import Suspects
from ...core.values import Frozen, fingerprint
from ...workers import fingerprints
from ..header import AgentIdentity


class LocalSetUp(Frozen):
    """Fingerprints, as in an `AgentIdentity`."""

    salt: str
    variables: dict[str, str]
    env_files: dict[str, str]
    libraries: dict[str, str]
    node_modules: str

    def unchanged(self, suspects: Suspects, root: Path) -> Iterator[str]:
        """Name each of the `suspects` that is today as it was then. A server's data may be, even after a restart."""
        yield from (f"${name}" for name in suspects.variables if self._has_same(name, root))
        if suspects.libraries and self._has_same_libraries(root):
            yield "installed libraries"
        yield from suspects.servers

    def _has_same(self, variable: str, root: Path) -> bool:
        if variable in os.environ or self.variables.get(variable):
            return self.variables.get(variable) == fingerprints.of_variable(variable, self.salt)
        # A settings class reads a `.env` file without asking for the variable.
        may_be_used = variable in self.variables or bool(self.env_files)
        files = self.env_files.items()
        return may_be_used and all(fingerprints.of_env_file(root / path, self.salt) == was for path, was in files)

    def _has_same_libraries(self, root: Path) -> bool:
        in_python = all(fingerprints.of_library(name) == was for name, was in self.libraries.items())
        return in_python and self.node_modules == _of_node_modules(root)


def is_ci() -> bool:
    """Whether this run is a job, which is set up from its own commit."""
    return bool(os.environ.get("CI"))


def local_set_up(agent: AgentIdentity, root: Path) -> LocalSetUp | None:
    """That of an agent which has just run, or None in CI."""
    if is_ci():
        return None
    libraries = agent.libraries | {fingerprints.ALL_LIBRARIES: fingerprints.of_library(fingerprints.ALL_LIBRARIES)}
    return LocalSetUp(agent.salt, agent.variables, agent.env_files, libraries, _of_node_modules(root))


def _of_node_modules(root: Path) -> str:
    """Each package manager rewrites a hidden file there when it installs."""
    files = (file for above in ("", "*/", "*/*/") for file in root.glob(f"{above}node_modules/.*"))
    return fingerprint(sorted(file.stat().st_mtime_ns for file in files if file.is_file()))
