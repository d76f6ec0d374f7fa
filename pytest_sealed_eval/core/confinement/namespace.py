"""Confinement in a mount namespace, where hidden folders are empty and hidden files cannot be opened.

The calls are made directly: few machines have bubblewrap, and it cannot confine a process that is already running.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import cache
from pathlib import Path

from .system import call
from .types import Access, Confinement, Mount

_NEW_MOUNTS, _NEW_USERS = 0x20000, 0x10000000
_READ_ONLY, _NO_SETUID, _NO_DEVICES, _NO_PROGRAMS = 1, 2, 4, 8
_REMOUNT, _BIND, _RECURSIVE, _FOLLOW_HOST = 32, 1 << 12, 1 << 14, 1 << 19
_DETACH = 2
_OLD_ROOT = "/.old-root"


def enter(confinement: Confinement) -> None:
    """Move this process into a namespace of its own. Nothing changes outside it. Raises `OSError`."""
    rules = confinement.rules()
    _unshare()
    tree = _MountTree()
    for mount in confinement.mounts:
        # This may replace the root, after which nothing that was opened before can be mounted.
        tree.make_mount_point(mount.target, os.path.isdir(mount.source))
    with ExitStack() as stack:
        hold = cache(lambda path: stack.enter_context(_held(path)))
        sources = {each.source: hold(each.source) for each in confinement.mounts}
        for path in (path for path, access in rules.items() if access != "hidden"):
            # A suite may have an exception for each task, and those are more than a process can hold open.
            top = _hidden_around(path, rules) or path
            sources[path] = hold(top) + path.removeprefix(top)
        emptied = []
        for path, access in rules.items():
            if access != "hidden":
                tree.bind(Mount(sources[path], path, access == "read_only"))
            elif os.path.isdir(path):
                tree.cover(path)
                emptied.append(path)
            else:
                # Where devices are forbidden, not even root can open one. An empty file would pass for the real one.
                _bind(os.devnull, path)
                _restrict(path, _READ_ONLY | _NO_DEVICES)
        for mount in confinement.mounts:
            # What is mounted on the source stays behind, since that may be what hides it.
            tree.bind(Mount(sources[mount.source], mount.target, mount.read_only), _BIND)
    for path in emptied:
        with suppress(FileNotFoundError):  # It lies under a mount's target.
            if tree.is_in_memory(path):
                _restrict(path, _READ_ONLY)


def _hidden_around(path: str, rules: dict[str, Access]) -> str:
    """The nearest hidden folder that holds the path, or nothing."""
    while path and rules.get(path) != "hidden":
        path = path.rpartition("/")[0]
    return path


class _MountTree:
    """The namespace's files. Mount points are made only in its own folders in memory, never on the machine."""

    def __init__(self) -> None:
        self._devices: set[int] = set()

    def is_in_memory(self, path: str) -> bool:
        return os.stat(path).st_dev in self._devices

    def cover(self, folder: str) -> None:
        call("mount", "tmpfs", folder, "tmpfs", _NO_SETUID | _NO_DEVICES, b"mode=755")
        self._devices.add(os.stat(folder).st_dev)

    def bind(self, mount: Mount, flags: int = _BIND | _RECURSIVE) -> None:
        self.make_mount_point(mount.target, os.path.isdir(mount.source))
        _bind(mount.source, mount.target, flags)
        if mount.read_only:
            _restrict(mount.target, _READ_ONLY)

    def make_mount_point(self, path: str, is_folder: bool) -> None:
        if os.access(path, os.F_OK):
            return
        around = os.path.dirname(path)
        self.make_mount_point(around, is_folder=True)
        if not self.is_in_memory(around):
            self._move_into_memory(os.path.realpath(around))
        _create(path, is_folder)

    def _move_into_memory(self, folder: str) -> None:
        if folder != "/":
            with _held(folder) as original:
                self.cover(folder)
                _bind_entries(original, folder)
            return
        self.cover("/proc")  # Any folder would do, since the new root moves away from it.
        os.mkdir(f"/proc{_OLD_ROOT}")
        call("pivot_root", "/proc", f"/proc{_OLD_ROOT}")
        _bind_entries(_OLD_ROOT, "/")
        call("umount2", _OLD_ROOT, _DETACH)
        os.rmdir(_OLD_ROOT)


def _unshare() -> None:
    try:
        call("unshare", _NEW_MOUNTS)  # Root needs no user namespace, unless it is confined or in a container.
    except PermissionError:
        user, group = os.geteuid(), os.getegid()
        with _mapping_every_id() if user == 0 else nullcontext():
            call("unshare", _NEW_MOUNTS | _NEW_USERS)
        for name, own in {"uid_map": user, "gid_map": group}.items():
            if not Path("/proc/self", name).read_bytes():
                Path("/proc/self/setgroups").write_bytes(b"deny")
                Path("/proc/self", name).write_bytes(b"%d %d 1" % (own, own))
    call("mount", None, "/", None, _RECURSIVE | _FOLLOW_HOST, None)


@contextmanager
def _mapping_every_id() -> Iterator[None]:
    """Keep root's rights to other users' files in the user namespace that the block enters, where that is allowed.

    Only a process that has stayed outside may map more than one id.
    """
    target = Path("/proc/self").resolve()
    waiting, entered = os.pipe()
    if (outsider := os.fork()) == 0:
        try:
            os.close(entered)
            os.read(waiting, 1)
            for name in ("gid_map", "uid_map"):
                ranges = [line.split() for line in Path("/proc/self", name).read_bytes().splitlines()]
                (target / name).write_bytes(b"\n".join(b" ".join([first, first, size]) for first, _, size in ranges))
        finally:
            os._exit(0)
    os.close(waiting)
    try:
        yield
    finally:
        os.close(entered)
        os.waitpid(outsider, 0)


@contextmanager
def _held(path: str) -> Iterator[str]:
    """A name that goes on leading to a file or folder when something is mounted over it."""
    descriptor = os.open(path, os.O_PATH)
    try:
        yield f"/proc/self/fd/{descriptor}"
    finally:
        os.close(descriptor)


def _bind_entries(source: str, target: str) -> None:
    for entry in list(os.scandir(source)):
        path = os.path.join(target, entry.name)
        if entry.is_symlink():
            os.symlink(os.readlink(entry.path), path)
        else:
            _create(path, entry.is_dir())
            with suppress(FileNotFoundError):  # It was deleted just now.
                _bind(entry.path, path)


def _create(path: str, is_folder: bool) -> None:
    if is_folder:
        os.mkdir(path)
    else:
        os.mknod(path)


def _bind(source: str, target: str, flags: int = _BIND | _RECURSIVE) -> None:
    call("mount", source, target, None, flags, None)


def _restrict(path: str, flags: int) -> None:
    # The kernel refuses to lift a restriction that the machine's own mount has.
    inherited = os.statvfs(path).f_flag & (_NO_SETUID | _NO_DEVICES | _NO_PROGRAMS)
    call("mount", None, path, None, _REMOUNT | _BIND | flags | inherited, None)
