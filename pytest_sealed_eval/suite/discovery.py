"""Finding suites on disk."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..core.errors import Problem, UsageError
from ..core.files import ENVIRONMENT_MARKS, LOCK, MARKER, STORE, relative

_OF_PACKAGES = ("node_modules", "__pycache__", "site-packages", ".venv", ".tox", ".nox", ".cache")
_SKIPPED = frozenset({*_OF_PACKAGES, ".git", ".hg", ".svn", STORE})
_MARKS_OF_TOOLS = frozenset({".git", *ENVIRONMENT_MARKS, "CACHEDIR.TAG"})


def find_suites(paths: Sequence[Path]) -> list[Path]:
    """The suites that the paths mean, each once, in order. Raises `UsageError` for a path that does not exist.

    A path in a suite means that suite, even if the file has been deleted, and any other folder means the suites below
    it. The search skips installed packages, and the checkouts, environments and caches in hidden folders. A relative
    path gives relative folders.
    """
    found: dict[Path, Path] = {}
    for path in paths:
        whole = Path(os.path.abspath(path))
        around = next(filter(is_suite, (whole, *whole.parents)), None)
        if around:
            suites = [around]
        elif os.path.lexists(whole):
            suites = list(_below(whole))
        else:
            raise UsageError(Problem("there is no such file or folder", str(path)))
        for suite in suites:
            found.setdefault(suite.resolve(), suite if path.is_absolute() else Path(relative(suite)))
    return list(found.values())


def is_suite(folder: Path) -> bool:
    """Whether a folder holds a suite, sound or not."""
    # A lock alone counts, or deleting `sealed.yaml` would make a broken suite vanish instead of fail.
    return os.path.isfile(folder / MARKER) or os.path.isfile(folder / LOCK)


def is_searched(name: str) -> bool:
    """Whether the search for suites enters a folder of this name."""
    return name not in _SKIPPED


def _below(top: Path) -> Iterator[Path]:
    for folder, folders, files in os.walk(top):
        is_marked = not _MARKS_OF_TOOLS.isdisjoint((*folders, *files))
        if is_marked and any(part.startswith(".") for part in Path(folder).relative_to(top).parts):
            folders.clear()
        elif MARKER in files or LOCK in files:
            yield Path(folder)
            folders.clear()
        folders[:] = sorted(filter(is_searched, folders))
