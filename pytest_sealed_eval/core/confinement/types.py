"""What a confined process may do with which files."""

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Literal

from ..values import Frozen

Mechanism = Literal["namespace", "landlock", "none"]
"""The strongest comes first."""
Access = Literal["hidden", "read_only", "writable"]


class Mount(Frozen):
    """The file or folder `source` also appears at the absolute path `target`, which need not exist on the machine."""

    source: str
    target: str
    read_only: bool = False


class Confinement(Frozen):
    """Absolute paths, each standing for all that is under it. Whatever they do not cover stays as it is.

    The deepest path decides, so `read_only` and `writable` also make exceptions. Of equal paths the strictest decides.
    A path that does not exist is skipped. `mounts` need the mechanism `namespace`, and their sources may be hidden.
    The default value confines nothing.
    """

    mechanism: Mechanism = "none"
    hidden: tuple[str, ...] = ()
    read_only: tuple[str, ...] = ()
    writable: tuple[str, ...] = ()
    mounts: tuple[Mount, ...] = ()

    def rules(self) -> dict[str, Access]:
        """The real paths at which access differs from that of the folder above, outermost first."""
        listed: dict[Access, tuple[str, ...]]
        listed = {"writable": self.writable, "read_only": self.read_only, "hidden": self.hidden}
        real = _resolver()
        given = {real(path): access for access, paths in listed.items() for path in paths}
        rules: dict[str, Access] = {}
        for path in sorted(given, key=len):
            if given[path] != access_to(path, rules) and os.path.exists(path):
                rules[path] = given[path]
        return rules

    def closed_folders(self) -> set[Path]:
        """The folders in which nothing that is new can be read. Under Landlock, those above a hidden path."""
        rules = self.rules() if self.mechanism == "landlock" else {}
        return {folder for path, access in rules.items() if access == "hidden" for folder in Path(path).parents}


class ConfinementError(RuntimeError):
    """A process could not be confined, so what it was to run has not run."""


def access_to(path: str, rules: dict[str, Access]) -> Access:
    """What `Confinement.rules` allow at a real path."""
    while path and path not in rules:
        path = path.rpartition("/")[0]
    return rules.get(path or "/", "writable")


def _resolver() -> Callable[[str], str]:
    """`os.path.realpath` for many paths in the same folders, each of which is looked at once."""

    @cache
    def real(path: str) -> str:
        folder, _, name = path.rpartition("/")
        if not folder or name in ("", ".", "..") or os.path.islink(path):
            return os.path.realpath(path)
        return f"{real(folder).rstrip('/')}/{name}"

    return real
