"""Laying a tree out on the disk, for a trial or for grading.

A large fixture is not written anew each time. When a copy is closed, its untouched files become a *spare*, and the next
copy of that fixture, in any process, moves them into its own fresh folders. So a process that an earlier trial left
running, with its working directory in the old folders, cannot write into the next.
"""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path
from stat import S_ISDIR
from typing import Self

import msgspec

from ...core.entries import parents
from ...core.values import Frozen, fingerprint
from .trees import FOLDER_MODE, File, Folder, Link, Tree, usual_mode

FEWEST_SPARE_FILES = 50
FEWEST_SPARE_BYTES = 2**20
"""Below both of these, writing a fixture anew is as quick as moving it."""
_MOST_SPARES = 16
_AGE_NANOSECONDS = 2 * 10**9
"""Files of the fixture are dated back, so that a write changes their time even where clocks are coarse."""

Stamp = tuple[int, int, int, int]


class _Spare(Frozen):
    """The date of a spare's files, and how each of them was left."""

    date: int
    stamps: dict[str, Stamp] = {}


class Copy:
    """Makes `root`, a new or empty folder, hold `tree`, or else the `fixture`. Close it before removing it.

    Copies that share `scratch` reuse each other's files.
    """

    def __init__(self, root: Path, fixture: Tree, scratch: Path, tree: Tree | None = None) -> None:
        self.root, self.fixture = root, fixture
        self._top = os.path.join(root, "")
        self._spares = scratch / "spares"
        self._stamps: dict[str, Stamp] = {}
        self._date = time.time_ns() - _AGE_NANOSECONDS
        sources = (entry.source for entry in fixture.values() if isinstance(entry, File))
        first_source = next((source for source in sources if isinstance(source, str)), None)
        self._key = fingerprint((first_source, len(fixture))) if first_source else None
        self._lay_out(fixture if tree is None else tree)

    def is_untouched(self, name: str, status: os.stat_result) -> bool:
        """Whether a file of the fixture is surely as it was laid out."""
        return self._stamps.get(name) == _stamp(status)

    def close(self) -> None:
        """Give up the folder. If the fixture is large, its untouched files are kept for the next copy."""
        size = sum(stamp[0] for stamp in self._stamps.values())
        is_large = len(self._stamps) >= FEWEST_SPARE_FILES or size >= FEWEST_SPARE_BYTES
        if self._key and is_large and not self.root.is_symlink():
            with suppress(OSError):
                self._keep_as_spare()
        self._stamps = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _lay_out(self, tree: Tree) -> None:
        own_folders = {name: entry.mode for name, entry in tree.items() if isinstance(entry, Folder)}
        self.root.mkdir(exist_ok=True)
        for name in sorted({*own_folders, *(parent for path in tree for parent in parents(path))}):
            os.makedirs(self._top + name, exist_ok=True)
            os.chmod(self._top + name, FOLDER_MODE)
        self._move_from_spare(tree)
        for name, entry in tree.items():
            if isinstance(entry, File) and name not in self._stamps:
                self._write(name, entry)
        # Links come after files, so that nothing is written through one, and closed folders come last.
        for name, entry in tree.items():
            if isinstance(entry, Link):
                os.symlink(entry.target, self._top + name)
        for name, mode in sorted(own_folders.items(), reverse=True):
            os.chmod(self._top + name, mode)

    def _write(self, name: str, file: File) -> None:
        path, data = self._top + name, file.read()
        with open(path, "wb") as stream:
            stream.write(data)
        os.chmod(path, usual_mode(data) if file.mode is None else file.mode)
        if self.fixture.get(name) == file:
            os.utime(path, ns=(self._date, self._date))
            self._stamps[name] = _stamp(os.lstat(path))

    def _move_from_spare(self, tree: Tree) -> None:
        if not (folder := self._claim_spare()):
            return
        old_top = os.path.join(folder, "files", "")
        with suppress(OSError, msgspec.DecodeError):
            spare = msgspec.msgpack.decode((folder / "stamps").read_bytes(), type=_Spare)
            self._date = spare.date
            for name, stamp in spare.stamps.items():
                entry, old, new = tree.get(name), old_top + name, self._top + name
                if entry and entry == self.fixture.get(name) and _stamp(os.lstat(old)) == stamp:
                    os.rename(old, new)
                    self._stamps[name] = _stamp(os.lstat(new))
        shutil.rmtree(folder, ignore_errors=True)

    def _claim_spare(self) -> Path | None:
        for spare in self._spares.glob(f"*-{self._key}") if self._key else ():
            with suppress(OSError):  # Only one process can rename it.
                return spare.rename(self._spares.with_name(os.urandom(8).hex()))
        return None

    def _keep_as_spare(self) -> None:
        # An agent's work and the hidden tests must not be there for a later agent to find.
        folders = {parent for name in self._stamps for parent in parents(name)}
        spare = _Spare(self._date, self._remove_touched("", folders))
        draft = self._spares.with_name(os.urandom(8).hex())
        (draft / "files").mkdir(parents=True)
        (draft / "stamps").write_bytes(msgspec.msgpack.encode(spare))
        for name in os.listdir(self.root):  # The root itself may be mounted somewhere.
            os.rename(self._top + name, draft / "files" / name)
        self._spares.mkdir(exist_ok=True)
        draft.rename(self._spares / f"{time.time_ns()}{draft.name}-{self._key}")
        for oldest in sorted(self._spares.iterdir())[:-_MOST_SPARES]:
            shutil.rmtree(oldest.rename(draft), ignore_errors=True)

    def _remove_touched(self, prefix: str, folders: set[str]) -> dict[str, Stamp]:
        """Remove all but the fixture's untouched files under `prefix`, and return the stamps of those."""
        kept = {}
        for name in [prefix + name for name in os.listdir(self._top + prefix)]:
            path = self._top + name
            status = os.lstat(path)
            if self.is_untouched(name, status):
                kept[name] = self._stamps[name]
            elif not S_ISDIR(status.st_mode):
                os.unlink(path)
            elif name in folders:
                kept |= self._remove_touched(f"{name}/", folders)
            else:
                shutil.rmtree(path)
        return kept


def _stamp(status: os.stat_result) -> Stamp:
    return status.st_size, status.st_mode, status.st_mtime_ns, status.st_ctime_ns
