"""The names of our own files, temporary folders, and writing and hashing whole files."""

import os
import threading
from contextlib import ExitStack
from pathlib import Path

MARKER = "sealed.yaml"
LOCK = "sealed.lock"
STORE = ".sealed"
TEMPORARY_SUFFIX = ".sealed-tmp"
ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
"""A folder that holds one of these is a Python environment."""

# These are part of the lock's format: changing one would change which bytes a digest stands for.
_IGNORED = frozenset({"__pycache__", ".DS_Store", ".pytest_cache"})
_IGNORED_PREFIXES = ("~$", ".~lock.")
"""What Excel and LibreOffice keep beside a file while it is open."""


def write_atomically(path: Path, data: bytes, *, durable: bool = False) -> None:
    """Replace `path` so that a crash leaves the old file or the new one. `durable` extends that to a power cut."""
    # No other thread of any process has this id, so writers of one file never share a draft.
    temporary = path.with_name(f".{path.name}.{threading.get_native_id()}{TEMPORARY_SUFFIX}")
    try:
        with temporary.open("wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def temporary_folder(stack: ExitStack, around: Path | None = None) -> str:
    """A new folder that lasts as long as `stack`, in `around` or else the system's temporary folder."""
    from tempfile import TemporaryDirectory

    return stack.enter_context(TemporaryDirectory(prefix="sealed-", dir=around, ignore_cleanup_errors=True))


def sha256_of(path: Path) -> str | None:
    """The file's hash, or None if it cannot be read."""
    import hashlib

    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def relative(path: Path | str, start: Path | str = os.curdir) -> str:
    """A path from `start`, with forward slashes. On Windows, one on another drive stays absolute."""
    path, start = Path(os.path.abspath(path)), Path(os.path.abspath(start))
    if path.drive != start.drive:
        return path.as_posix()
    return Path(os.path.relpath(path, start)).as_posix()


def is_in_a_suite(path: Path) -> bool:
    """Whether writing to this absolute path would break a seal."""
    return any((folder / MARKER).exists() for folder in path.parents)


def is_ignored(name: str) -> bool:
    """Whether the seal leaves out a file or folder of this name, at any depth."""
    return name in _IGNORED or name.startswith(_IGNORED_PREFIXES)
