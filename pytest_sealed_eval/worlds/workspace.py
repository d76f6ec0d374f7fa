"""The world of agents that edit files."""

import os
import re
from base64 import b64decode, b64encode
from collections.abc import Iterator
from pathlib import Path

from ..core import launcher
from ..core.case import Attempt
from ..core.values import Json
from .folders import Files, inside, read_files, relative, write_files
from .tools import tool
from .world import FixtureTraits, StateTraits, WorldTraits

MOST_BYTES_IN_A_FILE = 2_000_000
"""A state leaves out a file that is larger than in the fixture by more than this."""
MOST_BYTES = 10_000_000
"""The most that all the files of a state hold together."""
MOST_FILES = 5_000
"""The most files whose content a state holds."""

_CACHES = frozenset(
    {".DS_Store", ".coverage", ".git", ".hg", ".hypothesis", ".nox", ".pytest_cache", ".tox"}
    | {"__pycache__", "node_modules"}
)
_CACHE_MARKERS = ("CACHEDIR.TAG", "pyvenv.cfg")


class Workspace:
    """A fresh copy of the fixture, which is a folder in the suite or a mapping of path to text, in `workdir`."""

    traits = WorldTraits(
        FixtureTraits(holds_files=True), StateTraits(holds_files=True, needs_hold_cases=False), opens_any_file=False
    )

    def __init__(self, fixture: Json, folder: Path, scratch: Path) -> None:
        self._original = read_files(folder, fixture)
        self.workdir = scratch.resolve() / "workspace"
        write_files(self.workdir, self._original)

    @tool(read_only=True)
    def list_files(self) -> list[str]:
        """List the path of every file in the workspace."""
        return sorted(self._paths())

    @tool(read_only=True)
    def read_file(self, path: str) -> str:
        """Read a text file."""
        return inside(self.workdir, path).read_bytes().decode()

    @tool
    def write_file(self, path: str, text: str) -> None:
        """Create a text file, or replace all of its content."""
        write_files(self.workdir, {path: text.encode()})

    @tool
    def delete_file(self, path: str) -> None:
        """Delete a file."""
        inside(self.workdir, path).unlink()

    def apply(self, attempt: Attempt) -> None:
        """Write an attempt's `files`, then apply its `patch`. Raises `ValueError` if either does not fit."""
        files = {name: None if text is None else text.encode() for name, text in attempt.files.items()}
        write_files(self.workdir, files)
        if attempt.patch:
            _patch(self.workdir, attempt.patch)

    def state(self) -> dict[str, Json]:
        """The files that differ from the fixture: text, None if deleted, `{"base64": ...}` or `{"omitted": why}`."""
        present = self._paths()
        changes: dict[str, Json] = dict.fromkeys(self._original.keys() - present)
        sizes = {}
        for name in present:
            try:
                if (size := self._size_if_changed(name)) is not None:
                    sizes[name] = size
            except (ValueError, OSError, RuntimeError):
                changes[name] = {"omitted": "not a readable file within the workspace"}
        room = MOST_BYTES
        # Edits and small files come first, so that build output cannot crowd out the work.
        by_priority = sorted(sizes, key=lambda name: (name not in self._original, sizes[name], name))
        for rank, name in enumerate(by_priority):
            limit = MOST_BYTES_IN_A_FILE + len(self._original.get(name, b""))
            if rank >= MOST_FILES or sizes[name] > min(room, limit):
                changes[name] = {"omitted": "over the size limit"}
            else:
                room -= sizes[name]
                changes[name] = _recorded(self.workdir / name, sizes[name])
        return dict(sorted(changes.items()))

    def _size_if_changed(self, name: str) -> int | None:
        path = inside(self.workdir, name)
        if not path.is_file():
            raise ValueError(f"{name} is not a regular file")
        size, original = path.stat().st_size, self._original.get(name)
        is_unchanged = original is not None and len(original) == size and original == path.read_bytes()
        return None if is_unchanged else size

    def _paths(self) -> set[str]:
        if self.workdir.is_symlink():
            return set()
        # Files of the fixture count even inside a cache.
        kept = {name for name in self._original if os.path.isfile(self.workdir / name)}
        return kept.union(_walk(self.workdir))


def rebuild(original: Files, changes: dict[str, Json]) -> Files:
    """The files of a workspace, from its fixture and its state. An omitted file is missing, never restored."""
    files = {name: data for name, data in original.items() if name not in changes}
    for name, content in changes.items():
        if isinstance(content, str):
            files[relative(name)] = content.encode()
        elif isinstance(content, dict) and "base64" in content:
            files[relative(name)] = b64decode(content["base64"])
    return files


def _walk(root: Path) -> Iterator[str]:
    pending = [""]
    for prefix in pending:
        try:
            with os.scandir(root / prefix) as listing:
                entries = [entry for entry in listing if entry.name not in _CACHES]
        except OSError:
            continue
        if prefix and any(entry.name in _CACHE_MARKERS for entry in entries):
            continue
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                pending.append(f"{prefix}{entry.name}/")
            else:
                yield prefix + entry.name


def _recorded(path: Path, size: int) -> Json:
    try:
        with path.open("rb") as file:
            data = file.read(size)
        return data.decode()
    except UnicodeDecodeError:
        return {"base64": b64encode(data).decode()}
    except OSError as error:
        return {"omitted": error.strerror}


def _patch(root: Path, patch: str) -> None:
    prefixed = re.search(r'^(?:diff --git |--- "?a/|\+\+\+ "?b/)', patch, re.MULTILINE)
    # Neither the user's settings nor a repository around the workspace may change what a patch does.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment |= {"GIT_CEILING_DIRECTORIES": str(root.parent), "LC_ALL": "C"}
    environment |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    command = ["git", "apply", "--unidiff-zero", "--whitespace=nowarn", "-p1" if prefixed else "-p0"]
    data = (patch.removesuffix("\n") + "\n").encode()
    try:
        result = launcher.run(command, root, environment, data)
    except FileNotFoundError:
        raise RuntimeError("applying a `patch` needs git: install it, or give `files`") from None
    if result.code:
        raise ValueError(f"the patch does not apply: {result.log.decode(errors='replace').strip()}")
