"""A candidate that ran another copy of the project's code, such as one that was installed before the change."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ...core.files import relative, sha256_of
from ...core.text import some
from ...workers.fingerprints import installed
from ..header import AgentIdentity

_BUILD_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_SOURCE_FOLDERS = ("src", "lib", "python", "")
_DEEPEST_PROJECT = 2
_MOST_FOLDERS = 2000


def stale_copies(named: AgentIdentity, used: AgentIdentity, root: Path, suite: Path) -> list[str]:
    """A doubt, with advice, if a package of the project was imported from elsewhere and differs there.

    `named` has the files that the agent's spec names, and `used` all that it imported.
    """
    copies = {Path(place) for name in used.libraries for place in _installed_at(name)}
    if not any(map(_is_outside, named.files)):  # Otherwise the other copy is the one that was asked for.
        copies |= {_top_package(root / path) for path in used.files if _is_outside(path) and path.endswith(".py")}
    projects = list(_projects(root)) if copies else []
    for copy in sorted(copies):
        for project in projects:
            own = next(filter(os.path.exists, (project / folder / copy.name for folder in _SOURCE_FOLDERS)), None)
            differing = [relative(file, root) for file in _differing(own, copy)] if own else []
            if differing and not _is_published(copy, project, suite):
                return [
                    f"The candidate imported {copy.stem} from {copy.parent}, where it lacks today's {some(differing)}.",
                    f"Install the project again, as with `pip install -e {relative(project)}`, and run afresh.",
                ]
    return []


def _is_outside(path: str) -> bool:
    return path.startswith("../") or os.path.isabs(path)


def _installed_at(module: str) -> list[str]:
    spec = installed(module)
    return list(spec.submodule_search_locations or filter(None, [spec.origin])) if spec else []


def _top_package(file: Path) -> Path:
    file = file.resolve()
    return next(each for each in (file, *file.parents) if not (each.parent / "__init__.py").exists())


def _projects(root: Path) -> Iterator[Path]:
    """The root, and the folders near it that can be installed."""
    yield root
    level = [root]
    for _ in range(_DEEPEST_PROJECT):
        level = [below for folder in level for below in _subfolders(folder)][:_MOST_FOLDERS]
        yield from filter(_can_be_installed, level)


def _can_be_installed(folder: Path) -> bool:
    return any(os.path.exists(folder / name) for name in _BUILD_FILES)


def _subfolders(folder: Path) -> list[Path]:
    with suppress(OSError), os.scandir(folder) as entries:
        own = (entry for entry in entries if not entry.name.startswith(".") and entry.name != "node_modules")
        return sorted(Path(entry) for entry in own if entry.is_dir(follow_symlinks=False))
    return []


def _differing(own: Path, copy: Path) -> Iterator[Path]:
    """A file that only one of them has may be one that the build leaves out or makes, as it does `_version.py`.

    Not so one that was deleted from the project.
    """
    if own.is_dir() and (extra := _only_in(copy, own)):
        from ...agents.git.repository import deleted_files  # Slow to import.

        yield from sorted(extra & deleted_files(own))
    for file in sorted(own.rglob("*")) if own.is_dir() else [own]:
        if not _is_generated(file):
            there = sha256_of(copy / file.relative_to(own))
            if there and there != sha256_of(file):
                yield file


def _only_in(copy: Path, own: Path) -> set[Path]:
    """Where `own` would have the files that only the copy has."""
    files = (own / file.relative_to(copy) for file in copy.rglob("*") if file.is_file())
    return {file for file in files if not _is_generated(file) and not file.exists()}


def _is_generated(file: Path) -> bool:
    return "__pycache__" in file.parts or file.name == "_version.py"


def _is_published(copy: Path, project: Path, suite: Path) -> bool:
    """Whether it came from an index, and is not the suite's own project.

    A folder may be named like a library, and one project of a repository may need a published version of another.
    """
    from importlib.metadata import distributions

    for distribution in distributions(path=[str(copy.parent)]):
        if any(file.parts[0] == copy.name for file in distribution.files or ()):
            is_own = suite.is_relative_to(project) and _is_named(project, distribution.name)
            return distribution.read_text("direct_url.json") is None and not is_own
    return False


def _is_named(project: Path, name: str) -> bool:
    spellings = re.sub("[-_.]+", "[-_.]", name)
    setting = rf"""(?i)\bname\s*=\s*["']?{spellings}(?![\w.-])"""
    files = filter(Path.is_file, (project / each for each in _BUILD_FILES))
    return any(re.search(setting, file.read_text(errors="replace")) for file in files)
