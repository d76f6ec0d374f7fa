"""Paths that must stay within a folder."""

from pathlib import Path


def inside(folder: Path, name: str) -> Path:
    """The path `name` under `folder`. Raises `ValueError` if it leads out, by `..`, a root or a symbolic link."""
    root = folder.resolve()
    path = (root / name).resolve()
    if root not in path.parents:
        raise ValueError(f"{name!r} leads out of its folder: use a relative path without '..'")
    return path
