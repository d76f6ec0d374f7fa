"""The SHA-256 of every file in a suite's folder."""

import os
import re
from collections.abc import Iterator
from hashlib import file_digest, sha256
from pathlib import Path
from unicodedata import normalize

from ..core.errors import Invalid, Problem
from ..core.files import LOCK, TEMPORARY_SUFFIX, is_ignored
from ..core.text import one_line
from ..core.values import Frozen

# This is part of the lock's format: changing it would change which bytes a digest stands for.
_IGNORED_AT_TOP = {LOCK, ".sealed", ".git"}

_UNPORTABLE = re.compile(r"[\x00-\x1f\x7f\\\ud800-\udfff]")
_READ = os.O_RDONLY | getattr(os, "O_BINARY", 0)
_SMALL = 1 << 16


class Snapshot(Frozen):
    """`files` maps each path (NFC, forward slashes, sorted) to its SHA-256, and `digest` stands for them all."""

    folder: Path
    files: dict[str, str]
    digest: str
    spellings: dict[str, str] = {}
    """The path on disk, for the few files whose name is not stored in NFC."""

    def locate(self, path: str) -> Path:
        """Where a sealed file is on the disk."""
        return self.folder / self.spellings.get(path, path)

    def read(self, path: str) -> bytes:
        """The bytes that were hashed. Raises `Invalid` if the file has changed since, or is outside the seal."""
        if path not in self.files:
            raise Invalid(Problem("there is no such file among the suite's sealed files", path))
        try:
            data = self.locate(path).read_bytes()
        except OSError as error:
            raise Invalid(Problem(f"cannot be read: {error.strerror}", path)) from None
        if sha256(data).hexdigest() != self.files[path]:
            raise Invalid(Problem("changed while the suite was being read", path, advice="Run the command again."))
        return data


def take(folder: Path) -> Snapshot:
    """Hash a suite's files. Raises `Invalid` for links, special files and names that would not survive a checkout."""
    problems: list[Problem] = []
    top = os.path.join(folder, "")
    try:
        on_disk = sorted(_walk(top, "", problems))
        spellings = {normalize("NFC", path): path for path in on_disk if not path.isascii()}
        problems += _name_problems(on_disk)
        if problems:
            raise Invalid(*sorted(problems, key=str))
        hashes = _hashes([top + path for path in on_disk])
    except OSError as error:
        raise Invalid(Problem(f"cannot be read: {error.strerror}", one_line(str(error.filename), 300))) from None
    paths = [normalize("NFC", path) for path in on_disk]
    files = dict(sorted(zip(paths, hashes, strict=True)))
    return Snapshot(folder, files, digest_of(files), spellings)


def digest_of(files: dict[str, str]) -> str:
    """The SHA-256 of what `sha256sum` would print for these files, in the order given."""
    listing = "".join([f"{digest}  {path}\n" for path, digest in files.items()])
    return sha256(listing.encode()).hexdigest()


def _walk(folder: str, prefix: str, problems: list[Problem]) -> Iterator[str]:
    with os.scandir(folder) as entries:
        for entry in entries:
            name = entry.name
            is_ours = not prefix and (name in _IGNORED_AT_TOP or name.endswith(TEMPORARY_SUFFIX))
            if is_ours or is_ignored(name):
                continue
            if entry.is_file(follow_symlinks=False):
                yield prefix + name
            elif entry.is_dir(follow_symlinks=False):
                yield from _walk(entry.path, f"{prefix}{name}/", problems)
            else:
                kind = "a link" if entry.is_symlink() else "not a regular file"
                advice = "Put a copy of the file in the suite, or move this out of it."
                problems.append(Problem(f"is {kind}, which cannot be sealed", one_line(prefix + name), advice=advice))


def _name_problems(paths: list[str]) -> Iterator[Problem]:
    seen: dict[str, str] = {}
    for path in paths:
        if _UNPORTABLE.search(path):
            message = "the name holds a control character, a backslash or bytes that are not UTF-8"
            yield Problem(message, one_line(path), advice="Rename it.")
        elif (twin := seen.setdefault(normalize("NFC", path).casefold(), path)) != path:
            yield Problem(f"is the same file as {twin} on macOS or Windows", path, advice="Rename one of them.")


def _hashes(paths: list[str]) -> list[str]:
    """Small files in turn, since threads would only queue for the interpreter, and large ones on every core."""
    small = list(map(_hash_if_small, paths))
    large = [path for path, digest in zip(paths, small, strict=True) if not digest]
    if len(large) < 2:
        return [digest or _hash(path) for path, digest in zip(paths, small, strict=True)]
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        rest = pool.map(_hash, large)
        return [digest or next(rest) for digest in small]


def _hash_if_small(path: str) -> str | None:
    descriptor = os.open(path, _READ)
    try:
        data = os.read(descriptor, _SMALL)
        return None if os.read(descriptor, 1) else sha256(data).hexdigest()
    finally:
        os.close(descriptor)


def _hash(path: str) -> str:
    with open(path, "rb", buffering=0) as file:
        return file_digest(file, "sha256").hexdigest()
