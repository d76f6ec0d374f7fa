"""The folder that keeps replies between runs. Only pytest's process opens it, never an agent's.

Each entry is a file that appears whole, so writers need no lock, and two copies of the folder can be merged.
"""

import os
import re
import time
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ...core.files import TEMPORARY_SUFFIX, write_atomically
from .entries import ENTRY_NAME, ReplyEntry, entry_files, read_entry, write_entry

_OWN_FOLDER = "sealed-replies-1"
_ROUND_NAME = re.compile(r"[0-9a-f]{32}")
_DRAFT_NAME = re.compile(rf"\.{ENTRY_NAME.pattern}\.\d+{re.escape(TEMPORARY_SUFFIX)}")
_DAY = 86_400
_HOUR = 3_600


class ReplyStore:
    """Entries by the key of their round and the name of their file. It touches nothing else in `folder`.

    What counts as expired is settled on opening, so that nothing expires between the two trials of a pair.
    Opening raises `OSError` if the folder cannot be written.
    """

    def __init__(self, folder: Path, days: float) -> None:
        self._folder = folder / _OWN_FOLDER
        self._opened = time.time()
        self._oldest = self._opened - days * _DAY
        self._folder.mkdir(parents=True, exist_ok=True)
        write_atomically(self._folder / ".gitignore", b"*\n")

    def entries(self, round_key: str) -> dict[str, ReplyEntry]:
        """Those of a round that are whole and have not expired."""
        found = ((path.name, self._read(path)) for path in entry_files(self._folder / round_key))
        return {name: entry for name, entry in found if entry}

    def add(self, round_key: str, name: str, entry: ReplyEntry) -> bool:
        """Keep an entry unless the request has a reply already, and say whether it was kept. Raises `OSError`."""
        path = self._folder / round_key / name
        if (earlier := self._read(path)) and earlier.reply:
            return False
        write_entry(path, entry)
        os.utime(path, (entry.made, entry.made))
        return True

    def remove(self, entries: Iterable[tuple[str, str]]) -> None:
        """Delete entries, each given by its round's key and its name."""
        for round_key, name in entries:
            (self._folder / round_key / name).unlink(missing_ok=True)

    def expire(self, asked: Container[str]) -> None:
        """Delete what earlier runs were told by the models of these names."""
        for folder in self._rounds():
            for path in entry_files(folder):
                if (entry := read_entry(path)) and entry.asked in asked and entry.made < self._opened:
                    path.unlink(missing_ok=True)

    def prune(self) -> None:
        """Delete the entries that have expired, and what killed writers left."""
        for folder in self._rounds():
            with suppress(OSError):  # Another run may be pruning too.
                is_idle = folder.stat().st_mtime < self._opened - _HOUR
                for file in list(os.scandir(folder)):
                    if self._is_outdated(file):
                        os.unlink(file)
                if is_idle:
                    folder.rmdir()  # It fails unless the folder is empty.

    def _is_outdated(self, file: os.DirEntry[str]) -> bool:
        if ENTRY_NAME.fullmatch(file.name):
            return file.stat().st_mtime < self._oldest
        return bool(_DRAFT_NAME.fullmatch(file.name)) and file.stat().st_mtime < self._opened - _HOUR

    def _rounds(self) -> Iterator[Path]:
        named = (path for path in self._folder.glob("*") if _ROUND_NAME.fullmatch(path.name))
        return (path for path in named if not path.is_symlink())

    def _read(self, path: Path) -> ReplyEntry | None:
        entry = read_entry(path)
        # A wrong clock must not make an entry last for ever.
        return entry if entry and self._oldest <= entry.made <= time.time() + _HOUR else None
