"""Watching which of the project's files a worker imports, reads and writes, and what else it depends on."""

import functools
import genericpath
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any
from urllib.parse import unquote, urlsplit

from ..core.hosts import is_local
from ..llm.calls.other_requests import MODEL_EVENT, OFFER_EVENT, REQUEST_EVENT
from .beyond_files import program_name, unseen_libraries, works_for_agent
from .tracing.tracer import Tracer
from .uses import OwnFiles, Uses, in_project, is_agents_doing, is_installed, may_read_data
from .wire import Sources

_LISTINGS = {"os.listdir", "os.scandir"}
_IMPORT_SYSTEM = ("importlib", "pkg_resources")
"""They list every folder of the path."""
_STARTS = {"os.fork": None, "os.forkpty": None, "os.system": 0, "os.posix_spawn": 1, "os.spawn": 2}
"""The events that start a process, each with the position of the command among its arguments."""


class SourceWatcher:
    """Sees imports, files, connections, and the environment variables that are read or set. `root` is the project."""

    def __init__(self, root: str) -> None:
        self.uses = Uses(root)
        self._own = OwnFiles()
        self._tracer: Tracer | None = None
        self._known_modules = set(sys.modules)
        self._module_count = len(sys.modules)
        sys.addaudithook(self._on_audit_event)
        _watch_environment(lambda name: self.uses.note("consulted", name))
        _watch_existence(self._note_asked_for)
        sys.meta_path.append(_LastFinder(self.uses))

    def trace_processes(self, *, is_confined: bool) -> None:
        """From now on, also see what the agent's processes use, where the system allows."""
        if sys.platform == "linux":
            self._tracer = Tracer(self.uses, self._own, may_drop_privileges=is_confined)

    def take_new(self) -> Sources | None:
        """What was first seen since the last call, if anything."""
        if self._tracer:
            self._tracer.settle()
        if self._module_count != len(sys.modules):
            self._note_imports()
        return self.uses.take_new()

    def files(self) -> set[str]:
        """The files that have been used so far, wherever they are."""
        self._note_imports()
        return self.uses.all_paths("read", "loaded", "imported", "started")

    def _note_imports(self) -> None:
        modules = sys.modules.copy()
        new = {name: _file_of(module) for name, module in modules.items() if name not in self._known_modules}
        files = {name: file for name, file in new.items() if isinstance(file, str) and os.path.isabs(file)}
        for name, file in files.items():
            if is_installed(file):
                self.uses.note("libraries", name.partition(".")[0])
            elif in_project(file):
                self.uses.note("imported", file)
        for library in unseen_libraries(new):
            self.uses.note("unseen", library)
        self._known_modules.update(modules)
        self._module_count = len(modules)

    def _on_audit_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        uses = self.uses
        if event == "open":
            if not isinstance(arguments[0], int):
                self._note_open(_absolute(arguments[0]), arguments[2], sys._getframe().f_back)
        elif event == "os.mkdir" and is_agents_doing(sys._getframe().f_back):
            uses.note("made", _absolute(arguments[0]))
        elif event == "tempfile.mkdtemp" and is_agents_doing(sys._getframe().f_back):
            self._own.folders.add(_absolute(arguments[0]))
        elif event == "sqlite3.connect":
            self._note_database(os.fsdecode(arguments[0]), sys._getframe().f_back)
        elif event in _LISTINGS and not isinstance(arguments[0], int):
            self._note_listed(arguments[0] or os.curdir, sys._getframe().f_back)
        elif event == "os.rename":
            uses.note_path("renamed", _absolute(arguments[1]))
        elif event == "subprocess.Popen":
            _, words, folder, _ = arguments
            self._note_process(words)
            for word in words if isinstance(words, list) else ():
                path = os.path.join(os.fsdecode(folder or ""), os.fsdecode(word))
                if os.path.isfile(path):
                    uses.note_path("started", _absolute(path))
        elif event in _STARTS:
            position = _STARTS[event]
            self._note_process(sys.executable if position is None else arguments[position])
        elif event == "socket.bind":
            uses.note_bound(arguments[0])
        elif event == "socket.connect" and works_for_agent():
            uses.note_service(arguments[1])
        elif event == REQUEST_EVENT and works_for_agent():
            uses.note_service(arguments)
        elif event == MODEL_EVENT and is_local(arguments[0]) and works_for_agent():
            uses.note_local_model(arguments)
        elif event == OFFER_EVENT and works_for_agent():
            uses.note_offered(arguments[0])
        elif event == "os.putenv":
            name_and_value = tuple(map(os.fsdecode, arguments))
            uses.note("variables", name_and_value)

    def _note_open(self, path: str, flags: int, caller: FrameType | None) -> None:
        self.uses.note_open(path, flags, self._own)
        if may_read_data(path, flags) and is_agents_doing(caller):
            self.uses.note_data(path, flags, self._own)

    def _note_listed(self, folder: object, caller: FrameType | None) -> None:
        is_import = caller and any(name in caller.f_code.co_filename for name in _IMPORT_SYSTEM)
        if not is_import and is_agents_doing(caller):
            self.uses.note_path("listed", _absolute(folder))

    def _note_asked_for(self, path: object, caller: FrameType | None) -> None:
        if isinstance(path, str | os.PathLike) and is_agents_doing(caller):
            with suppress(OSError):  # The current folder is gone.
                self.uses.note_path("asked_for", _absolute(path))

    def _note_database(self, name: str, caller: FrameType | None) -> None:
        """SQLite opens its files without an audit event."""
        path = os.path.abspath(unquote(urlsplit(name).path) if name.startswith("file:") else name)
        if name not in ("", ":memory:") and is_agents_doing(caller):
            self.uses.note_database(path, self._own)

    def _note_process(self, command: Any) -> None:
        self.uses.note("started", "")
        if works_for_agent() and not (self._tracer and self._tracer.is_starting()):
            self.uses.note("unseen", program_name(command))


class _LastFinder:
    """It is asked only for modules that no other finder has, and notes where they would have been."""

    def __init__(self, uses: Uses) -> None:
        self._uses = uses

    def find_spec(self, name: str, path: Iterable[object] | None = None, target: object = None) -> None:
        for folder in sys.path if path is None else path:
            if isinstance(folder, str):
                with suppress(OSError):  # The current folder is gone.
                    package = _absolute(os.path.join(folder, name.rpartition(".")[2]))
                    self._uses.note_path("asked_for", package)
                    self._uses.note_path("asked_for", f"{package}.py")


def _absolute(path: Any) -> str:
    return os.path.abspath(os.fsdecode(path))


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


def _watch_existence(note: Callable[[object, FrameType | None], None]) -> None:
    """Call `note` with each path of which it is asked whether it exists, and who asks. That raises no audit event."""

    def watched(test: Callable[..., bool]) -> Callable[..., bool]:
        @functools.wraps(test)
        def watched_test(path: Any, **options: Any) -> bool:
            note(path, sys._getframe().f_back)
            return test(path, **options)

        return watched_test

    for name in ("exists", "is_file", "is_dir"):
        setattr(Path, name, watched(getattr(Path, name)))
    for name in ("exists", "lexists", "isfile", "isdir"):
        setattr(os.path, name, watched(getattr(os.path, name)))
        setattr(genericpath, name, getattr(os.path, name))  # Where `pickle` looks for it.


def _file_of(module: object) -> object:
    """A module's `__file__`. Both `isinstance` and plain attribute access would make a lazy module load itself."""
    if not issubclass(type(module), ModuleType):
        return None
    return object.__getattribute__(module, "__dict__").get("__file__")
