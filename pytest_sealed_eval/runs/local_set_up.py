"""What a recording ran on, when a person made it. Switching to a commit leaves all of that as the change had it."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ..agents.types import Suspects
from ..core.values import Frozen, fingerprint
from ..workers import fingerprints
from .header import AgentIdentity


class LocalSetUp(Frozen):
    """Fingerprints, as in an `AgentIdentity`. `servers` has one for each address that a visible process answered at."""

    salt: str
    variables: dict[str, str]
    env_files: dict[str, str]
    libraries: dict[str, str]
    node_modules: str
    servers: dict[str, str]

    def unchanged(self, suspects: Suspects, root: Path) -> Iterator[str]:
        """Name each of the `suspects` that is today as it was then."""
        yield from (f"${name}" for name in suspects.variables if self._has_same(name, root))
        if suspects.libraries and self._has_same_libraries(root):
            yield "installed libraries"
        for address in suspects.servers:
            if self.servers.get(address) == _of_server(address):
                yield f"process at {address}"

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


def local_set_up(agent: AgentIdentity, root: Path) -> LocalSetUp | None:
    """That of an agent which has just run, or None in CI, where each job is set up from its own commit."""
    if os.environ.get("CI"):
        return None
    libraries = agent.libraries | {fingerprints.ALL_LIBRARIES: fingerprints.of_library(fingerprints.ALL_LIBRARIES)}
    servers = {address: found for address in (*agent.services, *agent.local_models) if (found := _of_server(address))}
    return LocalSetUp(agent.salt, agent.variables, agent.env_files, libraries, _of_node_modules(root), servers)


def _of_node_modules(root: Path) -> str:
    """Each package manager rewrites a hidden file there when it installs."""
    files = (file for above in ("", "*/", "*/*/") for file in root.glob(f"{above}node_modules/.*"))
    return fingerprint(sorted(file.stat().st_mtime_ns for file in files if file.is_file()))


def _of_server(address: str) -> str:
    import psutil  # It is slow to import.

    from .vetting.services import listeners

    with suppress(psutil.Error, OSError, ValueError):
        if ids := sorted({process.pid for process in listeners(f"tcp://{address}")}):
            return fingerprint(ids)
    return ""
