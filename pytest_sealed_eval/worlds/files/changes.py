"""A workspace's state: how a copy differs from its fixture, and back from that to a tree."""

import os
import re
import stat
import zlib
from base64 import b64encode
from collections.abc import Iterator, Mapping
from contextlib import suppress

from ...core.entries import parents, parse_entry, stays_inside
from ...core.git_index import is_index, stable_index
from ...core.values import Json
from ..folders import relative
from .copies import Copy
from .trees import FOLDER_MODE, File, Folder, Link, Tree, as_entry, is_git_data, usual_mode

MOST_BYTES_IN_A_FILE = 2_000_000
"""A state leaves out a file that is larger than in the fixture by more than this."""
MOST_BYTES = 10_000_000
"""The most that all the files of a state hold together. A repository's data may grow by as much again."""
MOST_FILES = 5_000
"""The most files whose content a state holds."""

_CACHES = frozenset(
    {".DS_Store", ".coverage", ".git", ".hg", ".hypothesis", ".nox", ".pytest_cache", ".tox"}
    | {"__pycache__", "node_modules"}
)
_CACHE_MARKERS = frozenset({"CACHEDIR.TAG", "pyvenv.cfg"})
_GIT_OBJECT = re.compile(r"\.git/objects/[0-9a-f]{2}/")
_HAS_MODES = os.name == "posix"
_PERMISSIONS = 0o1777
_TOO_LARGE = "over the size limit"
_UNREADABLE = "not a readable file within the workspace"


def with_changes(fixture: Tree, changes: Mapping[str, Json]) -> Tree:
    """The tree of a workspace, from its fixture and its state. An omitted file is missing, never restored."""
    flat = {relative(name): content for name, content in flattened(changes)}
    gone = {name for name, content in flat.items() if content is None or is_omitted(content)}
    lost_folders = tuple(f"{name}/" for name in gone if is_git_data(name) and flat[name] is not None)
    kept = {name: entry for name, entry in fixture.items() if name not in gone and not name.startswith(lost_folders)}
    changed = {name: as_entry(parse_entry(name, flat[name]), fixture.get(name)) for name in flat.keys() - gone}
    return kept | dict(sorted(changed.items()))


def flattened(changes: Mapping[str, Json]) -> Iterator[tuple[str, Json]]:
    """The changes, with those to a repository's data listed one by one."""
    for name, content in changes.items():
        if isinstance(content, dict) and "repository" in content:
            yield from ((f"{name}/{inner}", each) for inner, each in content["repository"].items())
        else:
            yield name, content


def is_omitted(content: Json) -> bool:
    """Whether a state says only that something was there which it could not keep."""
    return isinstance(content, dict) and "omitted" in content


def changed_paths(fixture: Tree, changes: Mapping[str, Json]) -> list[str]:
    """The paths of a state, but not a `.git` that is new: many agents make one only to track their own work."""
    return sorted(name for name in changes if name != ".git" or ".git/HEAD" in fixture)


class ChangeFinder:
    """Compares a copy with its fixture. `mount` is the path at which an agent sees the copy."""

    def __init__(self, copy: Copy, mount: str | None = None) -> None:
        self._copy, self._fixture, self._mount = copy, copy.fixture, mount
        self._top = os.path.join(copy.root, "")
        self._folders = {parent for name in self._fixture for parent in parents(name)}
        self._folders |= {name for name, entry in self._fixture.items() if isinstance(entry, Folder)}
        self._repositories = {".git"} | {name for name in self._folders if name.endswith("/.git")}

    def paths(self) -> list[str]:
        """Every file and link that counts, outside git's data."""
        found = self._present().items()
        return sorted(name for name, status in found if not stat.S_ISDIR(status.st_mode) and not is_git_data(name))

    def changes(self) -> dict[str, Json]:
        """Each path that differs from the fixture, with its `WrittenEntry`, None if deleted, or why it is omitted."""
        present = self._present()
        touched = {name: status for name, status in present.items() if not self._copy.is_untouched(name, status)}
        changes: dict[str, Json] = dict.fromkeys(self._fixture.keys() - present.keys())
        now_folders = [name for name, status in touched.items() if stat.S_ISDIR(status.st_mode)]
        changes |= {name: None for name in now_folders if name in self._fixture and name not in self._folders}
        for repository in sorted(self._repositories):
            inner = {name: touched.pop(name) for name in list(touched) if f"{name}/".startswith(f"{repository}/")}
            deleted = {name: changes.pop(name) for name in list(changes) if name.startswith(f"{repository}/")}
            if repository in inner and not stat.S_ISDIR(inner[repository].st_mode):
                touched[repository] = inner.pop(repository)
                changes |= deleted
            else:
                changes |= self._repository_changes(repository, inner, deleted)
        return dict(sorted((changes | self._recorded(touched)).items()))

    def _present(self) -> dict[str, os.stat_result]:
        found: dict[str, os.stat_result] = {}
        # Files of the fixture count even inside a cache.
        pending = [] if self._copy.root.is_symlink() else [("", False)]
        for prefix, in_cache in pending:
            try:
                names = os.listdir(self._top + prefix)
            except OSError:
                continue
            in_git = is_git_data(prefix)
            is_cache = in_cache or (bool(prefix) and not in_git and not _CACHE_MARKERS.isdisjoint(names))
            for name in names:
                path = prefix + name
                is_left_out = is_cache or (name in _CACHES and not in_git and not self._is_repository(path))
                if is_left_out and path not in self._fixture and path not in self._folders:
                    continue
                with suppress(OSError):
                    found[path] = status = os.lstat(self._top + path)
                    if stat.S_ISDIR(status.st_mode):
                        pending.append((f"{path}/", is_left_out))
        return found

    def _is_repository(self, path: str) -> bool:
        return path in self._repositories and (path in self._folders or os.path.isdir(f"{self._top}{path}/objects"))

    def _repository_changes(
        self, repository: str, touched: dict[str, os.stat_result], deleted: dict[str, Json]
    ) -> dict[str, Json]:
        """All of them or none, since half a commit would leave a broken repository."""
        touched = {name: status for name, status in touched.items() if not name.endswith(".sample")}
        size = sum(status.st_size for status in touched.values())
        if size > MOST_BYTES and size > MOST_BYTES + sum(map(self._original_size, deleted)):
            return {repository: {"omitted": _TOO_LARGE}}
        needed_folders = (f"{repository}/objects", f"{repository}/refs")
        inner = dict(deleted)
        for name, status in touched.items():
            if stat.S_ISDIR(status.st_mode):
                if name in needed_folders and name not in self._folders:
                    inner[name] = {"folder": True}
            elif (content := self._difference(name, status)) is not None:
                inner[name] = content
        by_inner_path = {name.removeprefix(f"{repository}/"): inner[name] for name in sorted(inner)}
        return {repository: {"repository": by_inner_path}} if inner else {}

    def _recorded(self, touched: dict[str, os.stat_result]) -> dict[str, Json]:
        changes: dict[str, Json] = {}
        room, files = MOST_BYTES, 0
        # Edits and small files come first, so that build output cannot crowd out the work.
        for name in sorted(touched, key=lambda name: (name not in self._fixture, touched[name].st_size, name)):
            status = touched[name]
            size = status.st_size if stat.S_ISREG(status.st_mode) else 0
            original_size = self._original_size(name)
            fits = files < MOST_FILES and size <= min(room, MOST_BYTES_IN_A_FILE + original_size)
            # A file of the fixture's size may have only another date or mode.
            content = self._difference(name, status) if fits or size == original_size else {"omitted": _TOO_LARGE}
            holds_content = isinstance(content, str) or (content and content.keys() & {"text", "base64"})
            if holds_content and not fits:
                content = {"omitted": _TOO_LARGE}
            elif holds_content:
                room, files = room - size, files + 1
            if content is not None:
                changes[name] = content
        return changes

    def _original_size(self, name: str) -> int:
        if not isinstance(file := self._fixture.get(name), File):
            return 0
        return len(file.source) if isinstance(file.source, bytes) else os.path.getsize(file.source)

    def _difference(self, name: str, status: os.stat_result) -> Json:
        """What to record for a path, or None if it is as in the fixture."""
        try:
            if stat.S_ISREG(status.st_mode):
                return self._file_difference(name, status)
            if stat.S_ISDIR(status.st_mode):
                return self._folder_difference(name, status)
            if stat.S_ISLNK(status.st_mode):
                return self._link_difference(name)
        except OSError:
            pass
        return {"omitted": _UNREADABLE}

    def _file_difference(self, name: str, status: os.stat_result) -> Json:
        with open(self._top + name, "rb") as stream:
            data = stream.read(status.st_size)
        if is_index(name):
            data = stable_index(data)
        original = self._fixture.get(name)
        stated_mode = original.mode if isinstance(original, File) else None
        expected_mode = usual_mode(data) if stated_mode is None else stated_mode
        mode = status.st_mode & _PERMISSIONS if _HAS_MODES and not is_git_data(name) else expected_mode
        with_mode = {} if mode == expected_mode else {"mode": f"{mode:03o}"}
        if isinstance(original, File) and original.read() == data:
            return with_mode or None
        if _GIT_OBJECT.search(name) and (text := _decompressed(data)):
            return {"zlib": text}  # A credential that was committed can be hidden only in plain text.
        try:
            return {"text": data.decode(), **with_mode} if with_mode else data.decode()
        except UnicodeDecodeError:
            return {"base64": b64encode(data).decode(), **with_mode}

    def _folder_difference(self, name: str, status: os.stat_result) -> Json:
        original = self._fixture.get(name)
        expected_mode = original.mode if isinstance(original, Folder) else FOLDER_MODE
        mode = status.st_mode & _PERMISSIONS if _HAS_MODES else expected_mode
        is_new = name not in self._folders
        if mode != expected_mode or (is_new and not os.listdir(self._top + name)):
            return {"folder": True, "mode": f"{mode:03o}"}
        return None

    def _link_difference(self, name: str) -> Json:
        target = os.readlink(self._top + name)
        if target.startswith(self._top):  # The next copy will be somewhere else.
            target = "../" * name.count("/") + target.removeprefix(self._top)
        is_mounted = self._mount and stays_inside("", target.removeprefix(f"{self._mount}/"))
        if not (is_mounted or stays_inside(name, target)):
            return {"omitted": "a link that leads out of the workspace"}
        return None if self._fixture.get(name) == Link(target) else {"link": target}


def _decompressed(data: bytes) -> str | None:
    """The text in zlib data, unless it is no text or is too large."""
    stream = zlib.decompressobj()
    with suppress(zlib.error, UnicodeDecodeError):
        text = stream.decompress(data, MOST_BYTES_IN_A_FILE).decode()
        return text if stream.eof else None
    return None
