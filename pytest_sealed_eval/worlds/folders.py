"""Paths that must stay within a folder."""

from pathlib import Path, PurePosixPath, PureWindowsPath

from ..core.text import one_line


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
