"""The ledger's file, used by one process at a time."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, Literal

from ...core.errors import Invalid, Problem
from ..store import Store

# The system's own lock, which a killed process gives up. Importing `filelock` would cost more than many appends.
if sys.platform == "win32":
    import msvcrt

    def _lock(descriptor: int, on: bool, write: bool) -> None:
        # Windows stops others from reading a locked range, so the range lies past the end of the file.
        position = os.lseek(descriptor, 0, os.SEEK_CUR)
        os.lseek(descriptor, 2**31 - 2, os.SEEK_SET)
        msvcrt.locking(descriptor, msvcrt.LK_LOCK if on else msvcrt.LK_UNLCK, 1)
        os.lseek(descriptor, position, os.SEEK_SET)
else:
    import fcntl

    def _lock(descriptor: int, on: bool, write: bool) -> None:
        kind = fcntl.LOCK_EX if write else fcntl.LOCK_SH
        fcntl.flock(descriptor, kind if on else fcntl.LOCK_UN)


@contextmanager
def locked(path: Path, *, write: bool = False) -> Iterator[BinaryIO]:
    """Open the ledger and keep writers waiting, and readers too if `write`. What was written is on disk afterwards."""
    try:
        if write and not path.parent.is_dir():
            path.parent.mkdir(parents=True, exist_ok=True)
            store = Store(path.parent.parent)
            if path.parent == store.folder:
                store.prepare()
        mode: Literal["a+b", "rb"] = "a+b" if write else "rb"
        with path.open(mode) as file:
            _lock(file.fileno(), True, write)
            try:
                yield file
            finally:
                _lock(file.fileno(), False, write)
            if write:
                os.fsync(file.fileno())
    except OSError as error:
        message = f"the ledger cannot be {'written' if write else 'read'}: {error.strerror}"
        advice = "Repair that, or name another file in sealed_ledger."
        raise Invalid(Problem(message, str(path), advice=advice)) from None


def last_line(file: BinaryIO, end: int) -> bytes:
    """The line that ends at offset `end`, in time that does not depend on what lies before it."""
    size = 4096
    while True:
        start = file.seek(max(0, end - size))
        data = file.read(end - start)
        cut = data.rfind(b"\n", 0, -1) + 1
        if cut or not start:
            return data[cut:]
        size *= 8
