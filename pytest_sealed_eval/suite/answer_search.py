"""Finding where else a project keeps answers: other suites, stored runs and replies, reports, and git's data."""

import os
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ..core.files import ENVIRONMENT_MARKS, LOCK, MARKER, STORE
from .discovery import is_searched

REPLY_STORES = "sealed-replies-"
"""How the name begins of the folder that holds stored replies."""

_MOST_ENTRIES = 200_000
_MOST_FILES_OPENED = 2_000
_MARKS_OF_TOOLS = (*ENVIRONMENT_MARKS, "CACHEDIR.TAG")
_REPORT_SUFFIXES = (".json", ".html", ".htm", ".md", ".xml")
_REPORT_START = re.compile(
    rb'{"format":\d+,"suites":\['
    rb'|<!doctype html>\s<html lang="en"><head>.{0,99}"Content-Security-Policy"'
    rb"|<\?xml [^>]*><testsuites[^>]*><testsuite "
    rb"|## \S+ (Released|Refused|Undecided|Invalid|Sound): "
)
_OUR_MARKUP = re.compile(rb'pytest-sealed-eval|classname="[^"]*sealed\.yaml"')
_START_BYTES = 400


def is_shared(folder: Path) -> bool:
    """Whether a folder is one that all programs use, and so more than a project, whatever it holds."""
    return str(folder) in map(os.path.realpath, (folder.anchor, os.path.expanduser("~"), tempfile.gettempdir()))


def project_folders(suite: Path, root: Path) -> list[Path]:
    """`root`, and the working tree that holds the suite, unless that is a repository of the whole home folder."""
    working_tree = next((folder for folder in (suite, *suite.parents) if os.path.lexists(folder / ".git")), None)
    return [root] if working_tree is None or is_shared(working_tree) else [root, working_tree]


def find_answers(root: Path, suite: Path | None = None) -> list[Path]:
    """The real paths that hold answers in the project at `root`, around `suite`, and in their other working trees."""
    starts = project_folders(suite or root, root)
    if suite and any(map(suite.parent.is_relative_to, starts)):
        starts.insert(0, suite.parent)  # In a project too large to search whole, other suites are likeliest there.
    found = {path for path in search(starts) if not root.is_relative_to(path)} | ({suite} if suite else set())
    around = {folder for path in (root, *found) for folder in (path, *path.parents)}
    found |= {root / STORE, *(folder / STORE for folder in around if os.path.isdir(folder / STORE))}
    found_under: dict[Path, list[Path]] = defaultdict(list)
    for path in found:
        for folder in path.parents:
            found_under[folder].append(path)
    for folder in around:
        if git_folders := _git_folders(folder):
            inside = [path.relative_to(folder) for path in found_under[folder]]
            found.update(git_folders, (tree / path for tree in _working_trees(git_folders[-1]) for path in inside))
    return sorted(found)


def search(starts: Iterable[Path]) -> Iterator[Path]:
    """The suites, stores, stored runs and reports under some folders, nearest first. It follows no link."""
    folders = list(dict.fromkeys(map(str, starts)))
    known = {*folders, os.path.realpath(tempfile.gettempdir())}
    entries_left, opens_left = _MOST_ENTRIES, _MOST_FILES_OPENED
    for folder in folders:  # The list grows as it is read, level by level.
        try:
            entries = {entry.name: entry for entry in os.scandir(folder)}
        except OSError:
            continue
        if MARKER in entries or LOCK in entries or {"run.json", "candidate.jsonl"} <= entries.keys():
            yield Path(folder)
        elif entries.keys().isdisjoint(_MARKS_OF_TOOLS) or folder in known:
            for name, entry in entries.items():
                if entry.is_dir(follow_symlinks=False):
                    if name == STORE or name.startswith(REPLY_STORES):
                        yield Path(entry)
                    elif is_searched(name) and entry.path not in known:
                        folders.append(entry.path)
                elif opens_left and name.endswith(_REPORT_SUFFIXES) and entry.is_file(follow_symlinks=False):
                    opens_left -= 1
                    yield from [Path(entry)] if _is_report(entry.path) else []
        if (entries_left := entries_left - len(entries)) < 0:
            return


def _is_report(path: str) -> bool:
    with suppress(OSError), open(path, "rb", opener=_open_unnoticed) as file:
        start = file.read(_START_BYTES)
        if _REPORT_START.match(start):
            return not start.startswith(b"<") or _OUR_MARKUP.search(start + file.read()) is not None
    return False


def _open_unnoticed(path: str, flags: int) -> int:
    """Access times tell what the agent of a checkout has read. Only a file's owner may leave them as they are."""
    with suppress(PermissionError):
        return os.open(path, flags | getattr(os, "O_NOATIME", 0))
    return os.open(path, flags)


def _git_folders(folder: Path) -> list[Path]:
    """Where git keeps the history of a working tree's top folder. The last is the one that all its trees share."""
    own = folder / ".git"
    if os.path.isfile(own):
        own = _pointed_at(own, prefix="gitdir:") or own
    if not os.path.isdir(own):
        return []
    common = _pointed_at(own / "commondir") or own.resolve()
    borrowed = _pointed_at(common / "objects/info/alternates", start=common / "objects")
    return [*filter(None, [borrowed]), own.resolve(), common]


def _working_trees(common: Path) -> list[Path]:
    linked = [_pointed_at(file) for file in common.glob("worktrees/*/gitdir")]
    return [each.parent for each in (common, *linked) if each and each.name == ".git"]


def _pointed_at(file: Path, prefix: str = "", start: Path | None = None) -> Path | None:
    """The path in the first line of one of git's files."""
    with suppress(OSError):
        if line := os.fsdecode(file.read_bytes()).partition("\n")[0].removeprefix(prefix).strip():
            return Path(os.path.realpath((start or file.parent) / line))
    return None
