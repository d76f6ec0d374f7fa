"""Reading fixtures and applying references once for a suite, however many probes and degenerate agents ask."""

import os
import shutil
import weakref
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import msgspec

from ..core.case import Case
from ..core.confinement.private import private_folder
from ..core.values import Json, encode
from ..core.workspace_settings import WorkspaceSettings
from ..suite.types import Suite
from ..worlds.files.changes import is_omitted
from ..worlds.files.site import WorkspaceSite, built_at
from ..worlds.files.trees import File, Tree, is_git_data, read_tree
from ..worlds.workspace import Workspace


class _FileTexts(Mapping[str, str]):
    """The text of each file of a tree, outside git's data, read on use."""

    def __init__(self, tree: Tree) -> None:
        self._files = {name: each for name, each in tree.items() if isinstance(each, File) and not is_git_data(name)}

    def __getitem__(self, name: str) -> str:
        return self._files[name].read().decode(errors="replace")

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)


class CaseWorkspaces:
    """The workspaces of one version of a suite. It has a temporary folder for as long as it lives."""

    def __init__(self, folder: Path, settings: WorkspaceSettings, timeout: float) -> None:
        self._folder, self._settings, self._timeout = folder, settings, timeout
        self._scratch = Path(mkdtemp(dir=private_folder()))
        self._changes: dict[bytes, dict[str, Json]] = {}
        weakref.finalize(self, shutil.rmtree, self._scratch, ignore_errors=True)

    def fixture(self, case: Case) -> Mapping[str, str]:
        """The text of each file that a case starts with."""
        try:
            return _FileTexts(read_tree(self._folder, case.fixture, self._scratch))
        except (ValueError, RuntimeError):
            return {}

    def reference_changes(self, case: Case) -> dict[str, Json]:
        """What a case's reference changes, as far as a state can hold it."""
        key = encode((case.fixture, case.reference))
        if key not in self._changes:
            self._changes[key] = {}
            with suppress(ValueError, OSError, RuntimeError):
                self._changes[key] = {name: each for name, each in self._apply(case).items() if not is_omitted(each)}
        return self._changes[key]

    def _apply(self, case: Case) -> dict[str, Json]:
        if not case.reference:
            return {}
        with TemporaryDirectory(dir=self._scratch, ignore_cleanup_errors=True) as scratch, ExitStack() as cleanup:
            mask = os.umask(0o077)
            os.umask(mask)
            cleanup.callback(os.umask, mask)  # A workspace narrows it, which is meant for workers.
            with built_at(WorkspaceSite(self._settings, self._scratch, cleanup, seconds=self._timeout)):
                workspace = Workspace(case.fixture, self._folder, Path(scratch))
            workspace.apply(case.reference)
            return workspace.state()


def workspaces_of(suite: Suite) -> CaseWorkspaces:
    """The same object, until another suite or another version of it is asked for."""
    return _workspaces_of(suite.folder.resolve(), suite.digest, encode(suite.config.workspace), suite.config.timeout)


@lru_cache(maxsize=1)
def _workspaces_of(folder: Path, digest: str, settings: bytes, timeout: float) -> CaseWorkspaces:
    return CaseWorkspaces(folder, msgspec.json.decode(settings, type=WorkspaceSettings), timeout)
