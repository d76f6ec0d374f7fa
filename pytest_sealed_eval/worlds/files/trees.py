"""The files, links and folders that a workspace is to hold, as data. A file's content is read only on use."""

import os
import posixpath
import zlib
from base64 import b64decode
from collections.abc import Iterator
from pathlib import Path
from stat import S_IMODE, S_ISREG
from unicodedata import normalize

from ...core.entries import WrittenEntry, parents, parse_entry, stays_inside
from ...core.files import is_ignored
from ...core.git_index import is_index, stable_index, staged_modes
from ...core.text import one_line
from ...core.values import Frozen, Json, as_text
from ..folders import inside, relative
from .git import BUNDLE_SUFFIX, unpacked

FOLDER_MODE = 0o755
_PROGRAMS = (b"#!", b"\x7fELF")
_MOST_LINKS = 40
_SUBMODULE = 0o160000


class File(Frozen):
    """`source` is the content, or the path of a file that holds it. Without a `mode`, the content decides."""

    source: bytes | str
    mode: int | None = None

    def read(self) -> bytes:
        """The content."""
        if isinstance(self.source, bytes):
            return self.source
        with open(self.source, "rb", buffering=0) as file:
            return file.readall()


class Link(Frozen):
    """A symbolic link that stays inside its tree."""

    target: str


class Folder(Frozen):
    """A folder that is empty or has a mode of its own. Any other is implied by what it holds."""

    mode: int = FOLDER_MODE


TreeEntry = File | Link | Folder
Tree = dict[str, TreeEntry]
"""Entries by their relative path, with forward slashes."""


def usual_mode(data: bytes) -> int:
    """The mode of a file that states none. A seal covers only content, so modes on the disk must have no effect."""
    return 0o755 if data.startswith(_PROGRAMS) else 0o644


def read_tree(suite: Path, source: Json, scratch: Path) -> Tree:
    """What `source` stands for: a folder or a git bundle in the suite, a mapping of path to text, or nothing.

    A bundle is unpacked in `scratch`. Raises `ValueError` for any other value, and for a path that leads out.
    """
    if source is None or source == "":
        return {}
    if isinstance(source, dict):
        try:
            return {relative(name): _written(relative(name), content) for name, content in source.items()}
        except ValueError as error:
            raise ValueError(f"expected a folder's name or a mapping of path to text: {error}") from None
    if not isinstance(source, str):
        raise ValueError(f"expected a folder's name or a mapping of path to text, got {one_line(as_text(source))}")
    root = inside(suite, source)
    if root.suffix == BUNDLE_SUFFIX and root.is_file():
        root = unpacked(root, scratch)
    if not root.is_dir() or any(map(is_ignored, Path(source).parts)):
        raise ValueError(f"the suite has no folder {one_line(source)!r}")
    tree = dict(sorted(_on_disk(str(root), "")))
    for name in [name for name in tree if name.endswith(".git/HEAD") and is_git_data(name)]:
        _complete_repository(tree, name.removesuffix(".git/HEAD"))
    return tree


def as_entry(written: WrittenEntry, earlier: TreeEntry | None = None) -> TreeEntry:
    """What a path holds once `written` replaces `earlier`. A file keeps a mode that was stated for it."""
    mode = int(written.mode, 8) if written.mode else None
    if written.link is not None:
        return Link(written.link)
    if written.folder:
        return Folder(FOLDER_MODE if mode is None else mode)
    file = earlier if isinstance(earlier, File) else File(b"")
    source = file.source
    if written.text is not None:
        source = written.text.encode()
    elif written.base64 is not None:
        source = b64decode(written.base64)
    elif written.zlib is not None:
        source = zlib.compress(written.zlib.encode())
    return File(source, file.mode if mode is None else mode)


def overlay(lower: Tree, upper: Tree) -> Tree:
    """Both trees, without the entries of `lower` that stand in the way of one in `upper` on some file system."""
    taken = {name.casefold() for name in upper}
    not_folders = {name.casefold() for name, entry in upper.items() if not isinstance(entry, Folder)}
    folders = {parent for name in taken for parent in parents(name)}

    def is_in_the_way(name: str, entry: TreeEntry) -> bool:
        blocks_folder = name in folders and not isinstance(entry, Folder)
        return blocks_folder or name in taken or not not_folders.isdisjoint(parents(name))

    return {name: entry for name, entry in lower.items() if not is_in_the_way(name.casefold(), entry)} | upper


def contents(tree: Tree) -> dict[str, bytes]:
    """The bytes of every file outside git's data, and of every link to one."""
    found = {name: file_at(tree, name) for name in tree if not is_git_data(name)}
    return {name: file.read() for name, file in found.items() if file}


def file_at(tree: Tree, name: str) -> File | None:
    """The file that opening this path would reach, through any links."""
    for _ in range(_MOST_LINKS):
        if isinstance(entry := tree.get(name), File):
            return entry
        for path in (*parents(name), name):
            if isinstance(link := tree.get(path), Link):
                name = posixpath.normpath(posixpath.join(posixpath.dirname(path), link.target) + name[len(path) :])
                break
        else:
            return None
    return None


def is_git_data(name: str) -> bool:
    """Whether a path is a `.git` folder, or lies in one."""
    return "/.git/" in f"/{name}/"


def _written(name: str, content: Json) -> TreeEntry:
    return _checked(name, as_entry(parse_entry(name, content)))


def _checked(name: str, entry: TreeEntry) -> TreeEntry:
    if isinstance(entry, Link) and not stays_inside(name, entry.target):
        raise ValueError(f"the link {one_line(name)!r} leads out of its folder, to {one_line(entry.target)!r}")
    return entry


def _on_disk(folder: str, prefix: str) -> Iterator[tuple[str, TreeEntry]]:
    with os.scandir(folder) as listing:
        # What the seal leaves out, such as stale bytecode, must have no effect.
        entries = [entry for entry in listing if not is_ignored(entry.name)]
    for entry in entries:
        name = prefix + normalize("NFC", entry.name)
        if entry.is_symlink():
            yield name, _checked(name, Link(os.readlink(entry.path)))
        elif entry.is_dir():
            yield from _on_disk(entry.path, f"{name}/")
        else:
            yield name, File(stable_index(File(entry.path).read()) if is_index(name) else entry.path)


def _complete_repository(tree: Tree, prefix: str) -> None:
    """Add the folders without which git sees no repository, and the modes without which it sees changes."""
    tree |= {f"{prefix}.git/{name}": Folder() for name in ("objects", "refs")}
    if isinstance(index := tree.get(f"{prefix}.git/index"), File):
        for name, mode in staged_modes(index.read()).items():
            if mode == _SUBMODULE:
                tree.setdefault(prefix + name, Folder())
            elif S_ISREG(mode) and isinstance(file := tree.get(prefix + name), File):
                tree[prefix + name] = File(file.source, S_IMODE(mode))
