"""What a worker and the processes that it starts have used, whether an audit event or a system call showed it."""

import os
import re
import socket
from collections import defaultdict, deque
from contextlib import suppress
from pathlib import Path, PurePath
from types import FrameType
from typing import Any
from weakref import ref

import msgspec

from ..core.files import STORE
from ..core.network import LOOPBACK
from ..core.values import plain
from .beyond_files import ServiceNames
from .wire import Sources

_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__))) + os.sep
_LIBRARIES = (_PACKAGE, os.path.dirname(os.__file__) + os.sep)
_INSTALLED = {"site-packages", "dist-packages"}
_NOT_THE_PROJECT = {*_INSTALLED, "__pycache__", STORE, ".git"}
_DEVICES = ("/dev/", "/proc/", "/sys/")
_ESCAPED_BYTE = re.compile(r"\\u(dc[89a-f][0-9a-f])")


class OwnFiles:
    """What a process has made anew, and which so holds nothing of another process."""

    def __init__(self) -> None:
        self.files: set[str] = set()
        self.folders: set[str] = set()

    def __contains__(self, path: str) -> bool:
        return path in self.files or not self.folders.isdisjoint(map(str, PurePath(path).parents))


class Uses:
    """Gathers the fields of `Sources`, from any thread. The project is under `root`, and all paths are absolute."""

    def __init__(self, root: str) -> None:
        self.root = os.path.join(root, "")
        self.paused = False
        """While it is set, nothing is noted, since what happens is the worker's own doing."""
        self._bound: list[ref[socket.socket]] = []
        """The sockets on which this process itself may listen, as for a trial's tools."""
        self._own_ports: set[int] = set()
        self._service_names = ServiceNames()
        self._seen: set[tuple[str, Any]] = set()
        self._unreported: deque[tuple[str, Any]] = deque()
        self._databases: dict[str, object] = {}
        """The databases that have not been written to, each as it was when it was first opened."""

    def take_new(self) -> Sources | None:
        """What was first noted since the last call, if anything. Bytes of a name that are not UTF-8 are escaped."""
        for path, was in self._databases.copy().items():
            if _database_state(path) != was:
                del self._databases[path]
                self.note_path("written", path)
                self.note_path("written", f"{path}-wal")
        found = defaultdict(list)
        while self._unreported:
            field, value = self._unreported.popleft()
            if field != "read" or os.path.isfile(value):
                found[field].append(value)
        return msgspec.convert(plain(found), Sources) if found else None

    def all_paths(self, *fields: str) -> set[str]:
        """Everything that these fields have been given so far."""
        return {value for field, value in self._seen.copy() if field in fields}

    def note(self, field: str, value: object) -> None:
        """Add a value to a field."""
        if (field, value) not in self._seen and not self.paused:
            self._seen.add((field, value))
            self._unreported.append((field, value))

    def note_path(self, field: str, path: str) -> None:
        """Add a path to a field, if it is the project's."""
        if (path + os.sep).startswith(self.root) and in_project(path) and "\0" not in path:
            self.note(field, path)

    def note_open(self, path: str, flags: int, own: OwnFiles) -> None:
        """Note that a file is opened, for whatever purpose."""
        self.note_path("written" if flags & (os.O_WRONLY | os.O_RDWR) else "read", path)
        if flags & (os.O_TRUNC | os.O_EXCL):
            own.files.add(path)

    def note_data(self, path: str, flags: int, own: OwnFiles) -> None:
        """Note, after `note_open`, that it is the agent who opens the file."""
        if may_read_data(path, flags):
            self.note("made" if path in own else "loaded", path)

    def note_database(self, path: str, own: OwnFiles) -> None:
        """Note a file that is opened the same way for reading as for writing, as SQLite does."""
        self.note_data(path, os.O_RDWR, own)
        if path.startswith(self.root):
            self._databases.setdefault(path, _database_state(path))
        self.note_path("read", path)
        if _file_state(f"{path}-wal"):
            self.note_path("read", f"{path}-wal")

    def note_bound(self, bound: object) -> None:
        """Note a socket that is given an address."""
        if isinstance(bound, socket.socket) and bound.family in (socket.AF_INET, socket.AF_INET6):
            self._bound.append(ref(bound, self._bound.remove))

    def note_service(self, address: Any, *, by_command: bool = False) -> None:
        """Note an address, in a form that sockets take, that the agent connects to."""
        if (name := self._service_names.of(address)) and not self._is_served_here(address):
            self.note("services", name)
            if by_command:
                self.note("unread_services", name)

    def note_local_model(self, address: Any) -> None:
        """Note a host and port at which the agent calls a model."""
        if name := self._service_names.of(address):
            self.note("local_models", name)

    def note_offered(self, tools: dict[str, list[str]]) -> None:
        """Note the tools, with their parameters, that the agent offers to a model."""
        for tool, parameters in tools.items():
            for parameter in ("", *parameters):
                self.note("offered", (tool, parameter))

    def _is_served_here(self, address: Any) -> bool:
        if not isinstance(address, tuple) or address[0] not in LOOPBACK:
            return False
        for bound in filter(None, [each() for each in self._bound.copy()]):
            with suppress(OSError):  # It is closed.
                self._own_ports.add(bound.getsockname()[1])
        return address[1] in self._own_ports


def on_disk(path: Path) -> Path:
    """The file that a path of `Sources` stands for. It is another only if its name is not UTF-8."""
    name = _ESCAPED_BYTE.sub(lambda escape: chr(int(escape[1], 16)), str(path))
    return path if name == str(path) or os.path.lexists(path) else Path(name)


def may_read_data(path: str, flags: int) -> bool:
    """Whether opening a file in this way may read data of the user's."""
    return not flags & os.O_WRONLY and in_project(path) and not path.startswith(_DEVICES)


def in_project(path: str) -> bool:
    """Whether a file is the user's own, rather than Python's, a library's or ours."""
    return not path.startswith(_LIBRARIES) and _NOT_THE_PROJECT.isdisjoint(path.split(os.sep))


def is_installed(path: str) -> bool:
    """Whether a file belongs to an installed library other than this one."""
    return not _INSTALLED.isdisjoint(path.split(os.sep)) and not path.startswith(_PACKAGE)


def is_agents_doing(frame: FrameType | None) -> bool:
    """Whether the nearest caller outside the standard library is neither an import nor this package."""
    while frame:
        file = frame.f_code.co_filename
        if file.startswith((_PACKAGE, "<frozen importlib")):
            return False
        if not file.startswith((*_LIBRARIES, "<frozen")) or is_installed(file):
            return True
        frame = frame.f_back
    return True


def _database_state(path: str) -> object:
    return _file_state(path), _file_state(f"{path}-wal")


def _file_state(path: str) -> tuple[int, int] | None:
    """A file's size and time of change, or None if it is empty or missing."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return (status.st_size, status.st_mtime_ns) if status.st_size else None
