"""The SHA-256 of every file in a suite's folder."""

import os
import re
from collections.abc import Iterator
from hashlib import file_digest, sha256
from pathlib import Path
from unicodedata import normalize

from ..core.entries import stays_inside
from ..core.errors import Invalid, Problem
from ..core.files import LOCK, STORE, TEMPORARY_SUFFIX, is_ignored
from ..core.git_index import is_index, stable_index
from ..core.text import one_line
from ..core.values import Frozen

# This is part of the lock's format: changing it would change which bytes a digest stands for.
_IGNORED_AT_TOP = {LOCK, STORE, ".git"}

_UNPORTABLE = re.compile(r"[\x00-\x1f\x7f\\\ud800-\udfff]")
_READ = os.O_RDONLY | getattr(os, "O_BINARY", 0)
_SMALL = 1 << 16
_LINK_PREFIX = b"\0symbolic link to "
"""A link is sealed as these bytes and its target."""


class Snapshot(Frozen):
    """`files` maps each path (NFC, forward slashes, sorted) to its SHA-256, and `digest` stands for them all."""

    folder: Path
    files: dict[str, str]
    digest: str
    spellings: dict[str, str] = {}
    """The path on disk, for the few files whose name is not stored in NFC."""
    links: dict[str, str] = {}
    """The target of each of the `files` that is a symbolic link."""

    def locate(self, path: str) -> Path:
        """Where a sealed file is on the disk."""
        return self.folder / self.spellings.get(path, path)

    def read(self, path: str) -> bytes:
        """The bytes that were hashed. Raises `Invalid` if the file has changed since, or is outside the seal."""
        if path not in self.files:
            raise Invalid(Problem("there is no such file among the suite's sealed files", path))
        if path in self.links:
            raise Invalid(link_problem(path))
        try:
            data = self.locate(path).read_bytes()
        except OSError as error:
            raise Invalid(Problem(f"cannot be read: {error.strerror}", path)) from None
        if sha256(data).hexdigest() != self.files[path]:
            raise Invalid(Problem("changed while the suite was being read", path, advice="Run the command again."))
        return data


def take(folder: Path) -> Snapshot:
    """Hash a suite's files. Raises `Invalid` for special files and names that would not survive a checkout.

    A link is sealed as its target, which must lie in the same top-level folder of the suite.
    """
    problems: list[Problem] = []
    links: dict[str, str] = {}
    top = os.path.join(folder, "")
    try:
        on_disk = sorted(_walk(top, "", links, problems))
        spellings = {normalize("NFC", path): path for path in on_disk if not path.isascii()}
        problems += _name_problems(sorted([*on_disk, *links]))
        if problems:
            raise Invalid(*sorted(problems, key=str))
        hashes = dict(zip(on_disk, _hashes([top + path for path in on_disk]), strict=True))
        hashes |= {path: sha256(_LINK_PREFIX + os.fsencode(target)).hexdigest() for path, target in links.items()}
        hashes |= {path: _index_hash(folder, path, hashes[path]) for path in on_disk if is_index(path)}
    except OSError as error:
        raise Invalid(Problem(f"cannot be read: {error.strerror}", one_line(str(error.filename), 300))) from None
    files = dict(sorted((normalize("NFC", path), digest) for path, digest in hashes.items()))
    links = {normalize("NFC", path): target for path, target in links.items()}
    return Snapshot(folder, files, digest_of(files), spellings, links)


def sealed_bytes(path: Path, digest: str) -> bytes:
    """What was hashed of a sealed file or link, whose SHA-256 is `digest`."""
    if path.is_symlink():
        return _LINK_PREFIX + os.fsencode(os.readlink(path))
    data = path.read_bytes()
    return stable_index(data) if is_index(path.as_posix()) and sha256(data).hexdigest() != digest else data


def write_sealed(path: Path, data: bytes) -> None:
    """Make the file or link whose `sealed_bytes` these are."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if data.startswith(_LINK_PREFIX):
        path.symlink_to(os.fsdecode(data.removeprefix(_LINK_PREFIX)))
    else:
        path.write_bytes(data)


def link_problem(path: str) -> Problem:
    """Why a link cannot stay where it is."""
    advice = "Put a copy there. Only a workspace's fixture or hidden tests may hold links, to their own files."
    return Problem("is a link, which cannot be sealed", one_line(path), advice=advice)


def digest_of(files: dict[str, str]) -> str:
    """The SHA-256 of what `sha256sum` would print for these files, in the order given."""
    listing = "".join([f"{digest}  {path}\n" for path, digest in files.items()])
    return sha256(listing.encode()).hexdigest()


def _index_hash(folder: Path, path: str, of_bytes: str) -> str:
    """`git status` rewrites an index, so only what it stages is hashed. A lock that has the hash of its bytes holds."""
    lock = folder / LOCK
    if lock.is_file() and of_bytes.encode() in lock.read_bytes():
        return of_bytes
    return sha256(stable_index((folder / path).read_bytes())).hexdigest()


def _walk(folder: str, prefix: str, links: dict[str, str], problems: list[Problem]) -> Iterator[str]:
    with os.scandir(folder) as entries:
        for entry in entries:
            name = entry.name
            is_ours = not prefix and (name in _IGNORED_AT_TOP or name.endswith(TEMPORARY_SUFFIX))
            if is_ours or is_ignored(name):
                continue
            if entry.is_file(follow_symlinks=False):
                yield prefix + name
            elif entry.is_dir(follow_symlinks=False):
                yield from _walk(entry.path, f"{prefix}{name}/", links, problems)
            elif not entry.is_symlink():
                message = "is not a regular file, which cannot be sealed"
                problems.append(Problem(message, one_line(prefix + name), advice="Move it out of the suite."))
            elif prefix and stays_inside(prefix.partition("/")[2] + name, target := os.readlink(entry.path)):
                links[prefix + name] = target
            else:
                problems.append(link_problem(prefix + name))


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
