"""The world of agents that edit files."""

import os
from pathlib import Path

from ..core.case import Attempt
from ..core.values import Json
from .files.changes import ChangeFinder
from .files.copies import Copy
from .files.edits import edit_folder, located
from .files.git import apply_patch
from .files.site import current_site
from .files.trees import read_tree
from .folders import inside
from .tools import tool
from .world import FixtureTraits, StateTraits, WorldTraits

_NO_WRITING_BY_OTHERS = 0o022


class Workspace:
    """A fresh copy of the fixture in `workdir`.

    The fixture is a folder or a git bundle in the suite, or a mapping of path to text.
    """

    traits = WorldTraits(
        FixtureTraits(holds_files=True), StateTraits(holds_files=True, needs_hold_cases=False), opens_any_file=False
    )

    def __init__(self, fixture: Json, folder: Path, scratch: Path) -> None:
        site = self._site = current_site(scratch)
        self._suite = folder
        # Modes are recorded, so a new file must not get another one where the usual mask is 002.
        os.umask(os.umask(0o077) | _NO_WRITING_BY_OTHERS)
        self._root = site.mounted or scratch.resolve() / "workspace"
        self.workdir = Path(site.settings.mount or "") if site.mounted else self._root
        if site.mounted:
            from .files.mounting import empty

            empty(site.mounted)
        copy = Copy(self._root, read_tree(folder, fixture, site.shared), site.shared)
        site.cleanup.callback(copy.close)
        self._finder = ChangeFinder(copy, site.settings.mount)

    @tool(read_only=True)
    def list_files(self) -> list[str]:
        """List the path of every file in the workspace."""
        return self._finder.paths()

    @tool(read_only=True)
    def read_file(self, path: str) -> str:
        """Read a text file."""
        return inside(self.workdir, self._unmounted(path)).read_bytes().decode()

    @tool
    def write_file(self, path: str, text: str) -> None:
        """Create a text file, or replace all of its content."""
        edit_folder(self.workdir, {self._unmounted(path): text})

    @tool
    def delete_file(self, path: str) -> None:
        """Delete a file."""
        located(self.workdir, self._unmounted(path)).unlink()

    def apply(self, attempt: Attempt) -> None:
        """Run an attempt's script, write its `files`, then apply its `patch`. Raises `ValueError` if one fails."""
        if attempt.run:
            from .files.scripts import run_script

            run_script(self._suite, attempt.run, self._root, self._site)
        edit_folder(self._root, attempt.files)
        if attempt.patch:
            apply_patch(self._root, attempt.patch)

    def state(self) -> dict[str, Json]:
        """The paths that differ from the fixture: a file's text, None if deleted, or a mapping for anything else."""
        return self._finder.changes()

    def _unmounted(self, path: str) -> str:
        """A task may name files by the path at which the workspace is mounted."""
        mount = self._site.settings.mount
        return path.removeprefix(f"{mount}/") if mount else path
