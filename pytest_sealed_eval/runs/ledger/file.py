"""The ledger's file, used by one process at a time."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, Literal

from ...core.errors import Invalid, Problem
from ...core.file_locks import lock, unlock
from ..store import Store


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
            lock(file.fileno(), write=write)
            try:
                yield file
            finally:
                unlock(file.fileno())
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
