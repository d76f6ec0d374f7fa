"""Changing the files of a workspace that is on the disk."""

import os
from collections.abc import Mapping
from pathlib import Path

from ...core.entries import WrittenEntry, parse_entry
from ...core.values import Json
from ..folders import inside, relative
from .changes import flattened
from .trees import File, Link, as_entry


def edit_folder(root: Path, changes: Mapping[str, Json]) -> None:
    """Give each path a text or a `WrittenEntry`, or delete it for None. Raises `ValueError` for one that leads out.

    A file that comes to start with `#!` becomes executable, unless a mode is given.
    """
    root.mkdir(exist_ok=True)
    # Deletions come first, since a file may make way for a folder of the same name, or the reverse.
    for name, content in sorted(flattened(changes), key=lambda change: change[1] is not None):
        if content is None:
            _remove(located(root, name))
        else:
            _put(root, name, parse_entry(name, content))


def located(root: Path, name: str) -> Path:
    """As `inside`, but a link is not followed if it is the path's last part."""
    folder, _, last = relative(name).rpartition("/")
    return (inside(root, folder) if folder else root) / last


def _put(root: Path, name: str, written: WrittenEntry) -> None:
    entry = as_entry(written)
    path = located(root, name) if isinstance(entry, Link) else inside(root, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(entry, Link):
        _remove(path)
        path.symlink_to(entry.target)
        return
    if written.folder:
        path.mkdir(exist_ok=True)
    elif isinstance(entry, File) and written != WrittenEntry(mode=written.mode):
        _write(path, entry.read())
    if entry.mode is not None:
        path.chmod(entry.mode)


def _write(path: Path, data: bytes) -> None:
    if path.is_dir():
        _remove(path)
    becomes_script = data.startswith(b"#!") and not (path.is_file() and path.read_bytes().startswith(b"#!"))
    path.write_bytes(data)
    if becomes_script:
        path.chmod(0o755)


def _remove(path: Path) -> None:
    """Remove a file, a link, or folders that hold nothing else."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    for folder, _, _ in os.walk(path, topdown=False):
        os.rmdir(folder)
