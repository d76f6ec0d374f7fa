"""Confinement by Landlock, which needs no privilege and is available in containers.

Its rules can only allow. So to deny a path, each folder above it goes without the right, and all else that is in those
folders now gets it. A file that appears directly in one of them later has no such rule.
"""

import os
import struct
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache

from .system import call
from .types import Access, Confinement

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = _PATH_BENEATH = 1
_PR_SET_NO_NEW_PRIVS = 38

_WRITE, _READ, _MOVE, _TRUNCATE = 1 << 1, 1 << 2, 1 << 13, 1 << 14
_MAKE_AND_REMOVE = sum(1 << bit for bit in range(4, 13))
_OF_FILES = _WRITE | _READ | _TRUNCATE

_Place = tuple[str, bool]
"""A path, and whether it is a folder."""


def is_available() -> bool:
    """Whether the kernel has a version that can be used. The first forbids moving any file between folders."""
    try:
        return _version() >= 2
    except OSError:
        return False


def enter(confinement: Confinement) -> None:
    """Restrict the calling thread, and all that it starts from now on. Raises `OSError`."""
    rules = confinement.rules()
    change = _WRITE | _MAKE_AND_REMOVE | (_TRUNCATE if _version() >= 3 else 0)
    readable = {path: access != "hidden" for path, access in rules.items()}
    grants: defaultdict[_Place, int] = defaultdict(int)
    listing = cache(_listing)
    for rights, allowed in [(_MOVE, {}), (_READ, readable), (change, _changeable(rules))]:
        for entry in _allowed_paths(allowed, listing):
            grants[entry] |= rights
    ruleset = call("syscall", _CREATE_RULESET, struct.pack("Q", _MOVE | _READ | change), 8, 0)
    try:
        for (path, is_folder), rights in grants.items():
            _allow(ruleset, path, rights if is_folder else rights & _OF_FILES)
        call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        call("syscall", _RESTRICT_SELF, ruleset, 0)
    finally:
        os.close(ruleset)


def _changeable(rules: dict[str, Access]) -> dict[str, bool]:
    """A hidden path is not guarded against change for its own sake, or no log could be written in a folder above it."""
    hidden = tuple(os.path.join(path, "") for path, access in rules.items() if access == "hidden")
    return {
        path: access == "writable"
        for path, access in rules.items()
        if access == "writable" or (access == "read_only" and not path.startswith(hidden))
    }


def _allowed_paths(allowed: dict[str, bool], listing: Callable[[str], list[_Place]]) -> Iterator[_Place]:
    """The fewest paths that cover what is allowed."""
    above_denied = {folder for path, is_allowed in allowed.items() if not is_allowed for folder in _folders_above(path)}
    starts = [path for path, is_allowed in ({"/": True} | allowed).items() if is_allowed]
    pending = [(path, os.path.isdir(path)) for path in starts]
    for path, is_folder in pending:
        if path not in above_denied:
            yield path, is_folder
            continue
        try:
            entries = listing(path)
        except PermissionError:
            entries = [(folder, True) for folder in above_denied if os.path.dirname(folder) == path != folder]
        pending += [entry for entry in entries if entry[0] not in allowed]


def _listing(folder: str) -> list[_Place]:
    return [(entry.path, entry.is_dir()) for entry in os.scandir(folder) if not entry.is_symlink()]


def _folders_above(path: str) -> Iterator[str]:
    while path != (path := os.path.dirname(path)):
        yield path


def _allow(ruleset: int, path: str, rights: int) -> None:
    with suppress(OSError):  # It was deleted just now, or is out of this user's reach. It then stays denied.
        descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        try:
            call("syscall", _ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", rights, descriptor), 0)
        finally:
            os.close(descriptor)


def _version() -> int:
    return call("syscall", _CREATE_RULESET, None, 0, _ASK_VERSION)
