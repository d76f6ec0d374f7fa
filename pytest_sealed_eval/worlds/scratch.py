"""Temporary folders for worlds."""

import os
from contextlib import suppress
from pathlib import Path


class ScratchFolders:
    """Empty folders under `root`, each with a name that no earlier world has had.

    A folder that comes back empty is renamed and used again, which is much quicker than removing it and making another.
    """

    def __init__(self, root: Path) -> None:
        self._root = root
        self._empty: list[Path] = []

    def acquire(self) -> Path:
        """An empty folder, which is the caller's until `release`."""
        folder = self._root / os.urandom(8).hex()
        try:
            self._empty.pop().rename(folder)
        except (IndexError, OSError):
            folder.mkdir()
        return folder

    def release(self, folder: Path) -> None:
        """Take a folder back, and delete whatever is in it."""
        import shutil  # Not at the top, where it would slow the start of every worker.

        with suppress(OSError):
            if os.listdir(folder):
                shutil.rmtree(folder, ignore_errors=True)
            else:
                self._empty.append(folder)
