"""Python and Node fall back on an installed copy of a module that is missing, and that may have the fix already.

So such copies are hidden, from any runner and any process that it starts. What that takes is put in `home`, the folder
around the workspace.
"""

import json
import os
import posixpath
import re
import sys
from collections.abc import Collection, Iterable
from pathlib import Path, PurePosixPath

from ...core.confinement.types import Mount
from ...core.text import some
from ...worlds.files.trees import Link, Tree
from . import copy_hider

_HIDER_FOLDER = "copy_hider"
_NODE_PACKAGE = re.compile(r"(?:.*/)?node_modules/((?:@[^/]+/)?[^/.@][^/]*)")


def hide_python_copies(
    expected: Tree, present: Collection[str], home: Path, root: Path, mounts: Collection[Mount]
) -> Path | None:
    """The folder that must lead `PYTHONPATH`, or None if there is nothing to hide."""
    missing = [root / name for name in expected if name.endswith(".py") and name not in present]
    if not missing and not _is_installed_by_finder(present):
        return None
    mounted = [
        Path(mount.target, file.relative_to(mount.source))
        for mount in mounts
        for file in missing
        if file.is_relative_to(mount.source)
    ]
    folder = home / _HIDER_FOLDER
    (folder / copy_hider.HIDDEN).mkdir(parents=True)
    (folder / "sitecustomize.py").write_bytes(Path(copy_hider.__file__).read_bytes())
    _write_paths(folder / copy_hider.MISSING, missing + mounted)
    _write_paths(folder / copy_hider.OWN, [home, *(Path(mount.target) for mount in mounts)])
    return folder


def hide_node_copies(expected: Tree, present: Collection[str], home: Path) -> None:
    """Node's search goes up from the workspace, and ends at a package whose exports lead nowhere."""
    exports = dict.fromkeys((".", "./*"), "./missing-from-the-workspace.js")
    for package in _node_packages(expected, [name for name in expected if name not in present]):
        (folder := home / "node_modules" / package).mkdir(parents=True)
        (folder / "package.json").write_text(json.dumps({"exports": exports}))
        # Some runners search by themselves, and ignore `exports`.
        (folder / "index.js").write_text(f"throw new Error({json.dumps(f'{package} is missing from the workspace')})")


def hidden_copies_note(home: Path) -> str:
    """A line that names the Python modules of which a run was denied a copy, or nothing."""
    names = sorted(path.name for path in (home / _HIDER_FOLDER / copy_hider.HIDDEN).glob("*"))
    return f"hidden copies: the tests would have imported {some(names)} from outside the workspace" if names else ""


def _is_installed_by_finder(present: Collection[str]) -> bool:
    """Whether setuptools' finder would give a package of the workspace any module that its checkout has."""
    finders = [module for name, module in sys.modules.copy().items() if name.startswith("__editable__")]
    packages = [package.replace(".", "/") for finder in finders for package in getattr(finder, "MAPPING", ())]
    return any(f"/{name}".endswith(f"/{package}/__init__.py") for package in packages for name in present)


def _write_paths(file: Path, paths: Iterable[Path]) -> None:
    file.write_bytes(b"\0".join(map(os.fsencode, paths)))


def _node_packages(expected: Tree, missing: list[str]) -> set[str]:
    """The packages of the workspace's own `node_modules` that lack a file, there or where their link leads."""
    damaged = {str(path) for name in map(PurePosixPath, missing) for path in (name, *name.parents)}
    links = {name: entry.target for name, entry in expected.items() if isinstance(entry, Link)}
    damaged |= {name for name, target in links.items() if posixpath.normpath(f"{name}/../{target}") in damaged}
    return {found[1] for found in map(_NODE_PACKAGE.fullmatch, damaged) if found}
