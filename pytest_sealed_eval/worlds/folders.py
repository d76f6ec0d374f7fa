"""Folders as mappings from path to bytes, and paths that must stay within one."""

import os
from collections.abc import Mapping
from itertools import filterfalse
from pathlib import Path, PurePosixPath, PureWindowsPath
from unicodedata import normalize

from ..core.files import is_ignored
from ..core.text import one_line
from ..core.values import Json, as_text

Files = dict[str, bytes]
"""The content of each file, by its relative path with forward slashes."""


def relative(name: str) -> str:
    """`name` in its plain form. Raises `ValueError` unless it is a path under some folder on every system."""
    windows = PureWindowsPath(name)
    if not windows.parts or windows.anchor or ".." in windows.parts or "\0" in name:
        raise ValueError(f"{one_line(name)!r} is not a path within the folder: use a relative path without '..'")
    return PurePosixPath(name).as_posix()


def inside(folder: Path, name: str) -> Path:
    """The path `name` under `folder`. Raises `ValueError` if it leads out, by `..`, a root or a symbolic link."""
    root = folder.resolve()
    path = (root / relative(name)).resolve()
    if root not in path.parents:
        raise ValueError(f"{one_line(name)!r} leads out of the folder through a symbolic link")
    return path


def read_files(suite: Path, source: Json) -> Files:
    """The files that `source` stands for: a folder in the suite, a mapping of path to text, or nothing.

    Raises `ValueError` for any other value, and for a path that leads out of its folder.
    """
    if isinstance(source, dict) and all(isinstance(text, str) for text in source.values()):
        return {relative(name): text.encode() for name, text in source.items()}
    if source is None or source == "":
        return {}
    if not isinstance(source, str):
        raise ValueError(f"expected a folder's name or a mapping of path to text, got {one_line(as_text(source))}")
    root = inside(suite, source)
    if not root.is_dir() or any(map(is_ignored, Path(source).parts)):
        raise ValueError(f"the suite has no folder {one_line(source)!r}")
    files = {}
    for folder, folders, names in os.walk(root):
        # What the seal leaves out, such as stale bytecode, must have no effect.
        folders[:] = filterfalse(is_ignored, folders[:])
        for name in filterfalse(is_ignored, names):
            path = Path(folder, name).relative_to(root).as_posix()
            files[normalize("NFC", path)] = inside(root, path).read_bytes()
    return dict(sorted(files.items()))


def write_files(root: Path, files: Mapping[str, bytes | None]) -> None:
    """Write files under `root`, and delete those given as None. A script that starts with `#!` is executable."""
    root.mkdir(exist_ok=True)
    # Deletions come first, since a file may make way for a folder of the same name, or the reverse.
    for name, data in sorted(files.items(), key=lambda entry: entry[1] is not None):
        path = inside(root, name)
        if data is None:
            path.unlink(missing_ok=True)
            continue
        if path.is_dir():
            for folder, _, _ in os.walk(path, topdown=False):
                os.rmdir(folder)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        if data.startswith(b"#!"):
            path.chmod(0o755)


def overlay(lower: Files, upper: Files) -> Files:
    """Both sets of files, without those in `lower` that stand in the way of one in `upper` on some file system."""
    taken = {name.casefold() for name in upper}
    folders = {parent for name in taken for parent in _parents(name)}

    def is_in_the_way(name: str) -> bool:
        return name in folders or name in taken or not taken.isdisjoint(_parents(name))

    kept = {name: data for name, data in lower.items() if not is_in_the_way(name.casefold())}
    return kept | upper


def _parents(name: str) -> list[str]:
    return [name[:end] for end, letter in enumerate(name) if letter == "/"]
