"""The files that git ignores, such as data and indexes, which a checkout gets as copies."""

import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

from ...core.values import Frozen
from . import repository
from .redirect import Trees

SHARED = "sealed-shared"
"""The git attribute by which a user says that a file is the same for every commit."""

_MOST_BYTES = 2**30
_MOST_FILES = 20_000
_CACHES = (".mypy_cache", ".ruff_cache", ".pytest_cache")
_OF_TOOLS = (*_CACHES, ".hypothesis", ".tox", ".nox", ".idea", ".DS_Store", "*.egg-info", "*.pyc", ".env*")
_PYTHON_MODULES = (".py", ".so", ".pyd")
_VERSION_MODULE = "_version.py"
"""What setuptools-scm and hatch-vcs write. It holds a number, and no code of the change."""


class IgnoredFiles(Frozen):
    """Paths from the repository's root. `left_out` has files and folders that are too large to copy, and programs."""

    copied: list[str]
    left_out: list[str]


def copy_ignored(trees: Trees) -> IgnoredFiles:
    """Copy the ignored files into the checkout, so that the ref's agent finds them and cannot write to the user's.

    Python modules and compiled programs are never copied, since they are today's code.
    """
    root, checkout = Path(trees.repository), Path(trees.checkout)
    entries = repository.list_files(root, "--others", "--ignored", "--exclude-standard", "--directory")
    sizes = {entry: {file: file.lstat().st_size for file in _files(trees, root / entry)} for entry in entries}
    found = IgnoredFiles([], [])
    bytes_left, files_left = _MOST_BYTES, _MOST_FILES
    for entry, files in sorted(sizes.items(), key=lambda item: sum(item[1].values())):
        fits = sum(files.values()) <= bytes_left and len(files) <= files_left
        if fits:
            bytes_left -= sum(files.values())
            files_left -= len(files)
        missing = [
            path for file in files if not os.path.lexists(checkout / (path := file.relative_to(root).as_posix()))
        ]
        linked = set() if fits else repository.having_attribute(root, SHARED, missing)
        for path in missing:
            if (fits or path in linked) and _bring(trees, path, as_link=not fits):
                if Path(path).name != _VERSION_MODULE:
                    found.copied.append(path)
            else:
                found.left_out.append(path if fits else entry.rstrip("/"))
    return found


def make_empty_folders(trees: Trees, left_out: Collection[str]) -> None:
    """Give the checkout those that git does not know, such as one that a job has made for logs."""
    root = Path(trees.repository)
    entries = (entry.rstrip("/") for entry in repository.list_files(root, "--others", "--directory"))
    for folder in (each for entry in entries if entry not in left_out for each in _empty_folders(trees, root / entry)):
        with suppress(OSError):  # The ref has a file there.
            os.makedirs(trees.in_checkout(str(folder)), exist_ok=True)


def _empty_folders(trees: Trees, path: Path) -> Iterator[Path]:
    if not path.is_dir() or path.is_symlink() or path.name == ".git" or not _is_users(trees, path):
        return
    with suppress(OSError):
        if not (children := list(path.iterdir())):
            yield path
        for child in children:
            yield from _empty_folders(trees, child)


def _is_users(trees: Trees, path: Path) -> bool:
    return not any(fnmatch(path.name, pattern) for pattern in _OF_TOOLS) and trees.is_project(str(path))


def _files(trees: Trees, path: Path) -> Iterator[Path]:
    if not _is_users(trees, path):
        return
    if path.is_symlink() or (path.is_file() and (path.suffix not in _PYTHON_MODULES or path.name == _VERSION_MODULE)):
        yield path
    elif path.is_dir() and os.access(path, os.R_OK | os.X_OK):
        for child in path.iterdir():
            yield from _files(trees, child)


def _bring(trees: Trees, path: str, *, as_link: bool) -> bool:
    source, target = Path(trees.repository, path), Path(trees.checkout, path)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        if as_link:
            target.symlink_to(source)
        elif source.is_symlink():
            target.symlink_to(trees.in_checkout(os.path.realpath(source)), source.is_dir())
        elif not source.suffix and os.access(source, os.X_OK):
            return False
        else:
            shutil.copy2(source, target)
    except OSError:
        return False
    return True
