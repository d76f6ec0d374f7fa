"""Watching which of the project's files a worker imports, reads and writes, and what else it depends on."""

import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import PurePath
from types import FrameType, ModuleType
from typing import Any
from urllib.parse import unquote, urlsplit

from ..core.files import STORE
from ..core.values import plain
from ..llm.calls.log import CURRENT_LOG
from ..llm.calls.other_requests import MODEL_EVENT, REQUEST_EVENT
from .beyond_files import ServiceNames, is_local, program_name, unseen_libraries, works_for_another
from .wire import Sources

_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
_LIBRARIES = (_PACKAGE + os.sep, os.path.dirname(os.__file__) + os.sep)
_INSTALLED = {"site-packages", "dist-packages"}
_NOT_THE_PROJECT = {*_INSTALLED, "__pycache__", STORE, ".git"}
_DEVICES = ("/dev/", "/proc/", "/sys/")
_LISTINGS = {"os.listdir", "os.scandir"}
_STARTS = {"os.fork": None, "os.forkpty": None, "os.system": 0, "os.posix_spawn": 1, "os.spawn": 2}
"""The events that start a process, each with the position of the command among its arguments."""


class SourceWatcher:
    """Sees imports, files used under `root`, connections, and the environment variables that are read or set."""

    def __init__(self, root: str) -> None:
        self._root = os.path.join(root, "")
        self._known_modules = set(sys.modules)
        self._module_count = len(sys.modules)
        self._seen: set[tuple[str, Any]] = set()
        self._unreported: list[tuple[str, Any]] = []
        """Each entry is a field of `Sources`, and a value for it."""
        self._overwritten: set[str] = set()
        self._own_folders: set[str] = set()
        """Those that `tempfile` made. Their names are random, so they hold nothing of another process."""
        self._databases: dict[str, object] = {}
        """The SQLite files that have not been written to, each as it was when it was first opened."""
        self._service_names = ServiceNames()
        self.paused = False
        """While it is set, nothing is noted, since what happens is the worker's own doing."""
        sys.addaudithook(self._on_audit_event)
        _watch_environment(lambda name: self._note("consulted", plain(name)))

    def take_new(self) -> Sources | None:
        """What was first seen since the last call, if anything."""
        for path, was in self._databases.copy().items():
            if _database_state(path) != was:
                del self._databases[path]
                self._note_path("written", path)
                self._note_path("written", f"{path}-wal")
        if self._module_count == len(sys.modules) and not self._unreported:
            return None
        imported = self._new_imports()
        unreported, self._unreported = self._unreported, []
        found = defaultdict(set)
        for field, value in unreported:
            if field != "read" or os.path.isfile(value):
                found[field].add(value)
        sources = Sources(imported, **{field: frozenset(values) for field, values in found.items()})
        return sources if sources != Sources() else None

    def _new_imports(self) -> frozenset[str]:
        modules = sys.modules.copy()
        new = {name: _file_of(module) for name, module in modules.items() if name not in self._known_modules}
        files = {name: file for name, file in new.items() if isinstance(file, str) and os.path.isabs(file)}
        for name, file in files.items():
            if not _INSTALLED.isdisjoint(file.split(os.sep)) and not file.startswith(_PACKAGE + os.sep):
                self._note("libraries", name.partition(".")[0])
        for library in unseen_libraries(new):
            self._note("unseen", library)
        self._known_modules.update(modules)
        self._module_count = len(modules)
        return frozenset(filter(in_project, files.values()))

    def _on_audit_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            path, _, flags = arguments
            if not isinstance(path, int):
                self._note_path("written" if flags & (os.O_WRONLY | os.O_RDWR) else "read", path)
                self._note_data(os.path.abspath(os.fsdecode(path)), flags, sys._getframe().f_back)
        elif event == "os.mkdir" and _is_agents_doing(sys._getframe().f_back):
            self._note("made", os.path.abspath(os.fsdecode(arguments[0])))
        elif event == "tempfile.mkdtemp" and _is_agents_doing(sys._getframe().f_back):
            self._own_folders.add(os.path.abspath(os.fsdecode(arguments[0])))
        elif event == "sqlite3.connect":
            self._note_database(os.fsdecode(arguments[0]), sys._getframe().f_back)
        elif event in _LISTINGS and not isinstance(arguments[0], int):
            if "importlib" not in sys._getframe(1).f_code.co_filename:  # Imports list every folder of the path.
                self._note_path("listed", arguments[0] or os.curdir)
        elif event == "subprocess.Popen":
            _, words, folder, _ = arguments
            self._note_process(words)
            for word in words if isinstance(words, list) else ():
                path = os.path.join(os.fsdecode(folder or ""), os.fsdecode(word))
                if os.path.isfile(path):
                    self._note_path("started", path)
        elif event in _STARTS:
            position = _STARTS[event]
            self._note_process(sys.executable if position is None else arguments[position])
        elif event == "socket.connect":
            self._note_address("services", arguments[1])
        elif event == REQUEST_EVENT:
            self._note_address("services", arguments)
        elif event == MODEL_EVENT and is_local(arguments[0]):
            self._note_address("local_models", arguments)
        elif event == "os.putenv":
            name_and_value = tuple(plain(os.fsdecode(each)) for each in arguments)
            self._note("variables", name_and_value)

    def _note_process(self, command: Any) -> None:
        self._note("started", "")
        if _works_for_agent():
            self._note("unseen", plain(program_name(command)))

    def _note_address(self, field: str, address: Any) -> None:
        if _works_for_agent() and (name := self._service_names.of(address)):
            self._note(field, plain(name))

    def _note_data(self, path: str, flags: int, caller: FrameType | None) -> None:
        if flags & (os.O_TRUNC | os.O_EXCL):
            self._overwritten.add(path)
        if not flags & os.O_WRONLY and in_project(path) and not path.startswith(_DEVICES) and _is_agents_doing(caller):
            is_own = path in self._overwritten or not self._own_folders.isdisjoint(map(str, PurePath(path).parents))
            self._note("made" if is_own else "loaded", path)

    def _note_database(self, name: str, caller: FrameType | None) -> None:
        """SQLite opens its files unseen, and the same way for reading as for writing."""
        path = os.path.abspath(unquote(urlsplit(name).path) if name.startswith("file:") else name)
        if name in ("", ":memory:") or not _is_agents_doing(caller):
            return
        self._note_data(path, os.O_RDWR, caller)
        self._databases.setdefault(path, _database_state(path))
        self._note_path("read", path)
        if _file_state(f"{path}-wal"):
            self._note_path("read", f"{path}-wal")

    def _note_path(self, field: str, given: Any) -> None:
        path = os.path.abspath(os.fsdecode(given))
        if (path + os.sep).startswith(self._root) and in_project(path):
            self._note(field, path)

    def _note(self, field: str, value: object) -> None:
        if (field, value) not in self._seen and not self.paused:
            self._seen.add((field, value))
            self._unreported.append((field, value))


def _works_for_agent() -> bool:
    """The world runs, and each model call is sent, with no log of calls."""
    return CURRENT_LOG.get(True) is not None and not works_for_another(sys._getframe())


def _is_agents_doing(frame: FrameType | None) -> bool:
    """Whether the nearest caller outside the standard library is neither an import nor this package."""
    while frame:
        file = frame.f_code.co_filename
        if file.startswith((_PACKAGE + os.sep, "<frozen importlib")):
            return False
        if not file.startswith((*_LIBRARIES, "<frozen")) or not _INSTALLED.isdisjoint(file.split(os.sep)):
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


def _watch_environment(note: Callable[[str], None]) -> None:
    """Call `note` with each name that is looked up in `os.environ`, and with "" when all of it is gone through."""
    listed: dict[str, str] = {}

    class WatchedEnvironment(os._Environ):  # type: ignore[type-arg]
        def __iter__(self) -> Iterator[str]:
            note("")
            return (listed.setdefault(name, name) for name in super().__iter__())

        def __getitem__(self, name: str) -> Any:
            # A copy looks up every name, but with the very objects that it was handed by `__iter__`.
            if isinstance(name, str) and listed.get(name) is not name:
                note(name)
            return super().__getitem__(name)

    os.environ.__class__ = WatchedEnvironment


def _file_of(module: object) -> object:
    """A module's `__file__`. Both `isinstance` and plain attribute access would make a lazy module load itself."""
    if not issubclass(type(module), ModuleType):
        return None
    return object.__getattribute__(module, "__dict__").get("__file__")


def in_project(path: str) -> bool:
    """Whether a file is the user's own, rather than Python's, a library's or ours."""
    return not path.startswith(_LIBRARIES) and _NOT_THE_PROJECT.isdisjoint(path.split(os.sep))
