"""Whether the agent that ran on a worker's machine is the one on the client's: its files, settings and libraries."""

import os
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from importlib import metadata
from pathlib import Path
from typing import Literal

from ...agents.mentions import SCRIPT, Mentions
from ...core.env_files import is_env_file
from ...core.errors import Problem
from ...core.files import sha256_of
from ...core.secrets.files import credentials_in_file
from ...core.values import Frozen
from .. import fingerprints
from ..wire import Sources

_COMPILED = (".so", ".pyd")
_WHY = "or the verdict would be on another agent."


class AgentPart(Frozen):
    """Something that an agent has used. A file is named by its absolute path, and a library by its top-level module."""

    kind: Literal["file", "variable", "library"]
    name: str

    def mismatch(self) -> Problem:
        """What to say if a worker has it otherwise than the client."""
        if self.kind == "file":
            advice = f"Give every worker the same checkout, {_WHY}"
            return Problem("a Dask worker has other bytes in this file", self.name, advice=advice)
        if self.kind == "library":
            advice = f"Install the same on every worker, {_WHY}"
            return Problem(f"a Dask worker has another version of the library {self.name}", advice=advice)
        advice = f"Start every worker with the same value, {_WHY} If the workers' own is meant, unset it here."
        return Problem(f"the agent reads ${self.name}, which a Dask worker lacks or has otherwise", advice=advice)


class Machine:
    """Fingerprints parts as this machine has them. `settings` are the names of those that are set on the client."""

    def __init__(self, root: Path, search_path: Sequence[str], settings: Sequence[str], salt: str) -> None:
        self._root, self._search_path, self._settings, self._salt = root, search_path, settings, salt
        self.fingerprint = cache(self._fingerprint)
        """Of a part, or "" if it is missing."""

    def parts(self, used: Sources) -> Iterator[AgentPart]:
        """What must be the same on both machines. Each may have its own credentials, and its own agent's output."""
        looked_for = {path for path in used.loaded if Path(path).is_relative_to(self._root)}
        looked_for.update(path for path in used.asked_for if not os.path.lexists(path))
        data = (used.read | used.started | looked_for) - used.written - used.made - {""}
        files = used.imported | {path for path in data if not _holds_own_credentials(Path(path))}
        yield from (AgentPart("file", path) for path in files)
        variables = used.consulted.intersection(self._settings)
        if used.started or "" in used.consulted:
            scripts = Mentions(map(Path, filter(SCRIPT.fullmatch, files)))
            variables = variables.union(fingerprints.named_settings(scripts, self._settings))
        yield from (AgentPart("variable", name) for name in variables)
        yield from (AgentPart("library", name) for name in used.libraries if name.isidentifier())

    def _fingerprint(self, part: AgentPart) -> str:
        if part.kind == "variable":
            return fingerprints.of_variable(part.name, self._salt)
        if part.kind == "library":
            return self._of_library(part.name)
        path = Path(part.name)
        return fingerprints.of_env_file(path, self._salt) if is_env_file(path.name) else sha256_of(path) or ""

    def _of_library(self, module: str) -> str:
        """One that is compiled has other bytes on each kind of machine, so it goes by its version."""
        spec = fingerprints.installed(module, self._search_path)
        if spec is None:
            return ""
        place = Path(next(iter(spec.submodule_search_locations or ()), spec.origin or ""))
        if not any(file.suffix in _COMPILED for file in (place, *place.rglob("*"))):
            return fingerprints.of_library(module, self._search_path)
        names = self._distributions.get(module, ())
        return repr(sorted({each.version for name in names for each in _found(name, place.parent)}))

    @cached_property
    def _distributions(self) -> dict[str, list[str]]:
        return dict(metadata.packages_distributions())


def client_settings() -> tuple[str, ...]:
    """The names of this machine's variables that may change an agent's answers."""
    return tuple(filter(fingerprints.is_setting, os.environ))


def _found(name: str, folder: Path) -> Iterator[metadata.Distribution]:
    yield from metadata.distributions(name=name, path=[str(folder)])


def _holds_own_credentials(path: Path) -> bool:
    return not is_env_file(path.name) and not SCRIPT.fullmatch(path.name) and bool(credentials_in_file(path))
