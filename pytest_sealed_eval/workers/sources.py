"""Watching which of the project's files a worker imports, reads and writes."""

import os
import sys
from typing import Any

from ..core.values import plain
from .wire import Sources

_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
_LIBRARIES = (_PACKAGE + os.sep, os.path.dirname(os.__file__) + os.sep)
_NOT_THE_PROJECT = {"site-packages", "dist-packages", "__pycache__", ".sealed", ".git"}
_FORKS = {"os.fork", "os.system", "os.posix_spawn"}


class Watch:
    """Sees imports of anything but installed libraries, files used under `root` and changes to the environment."""

    def __init__(self, root: str) -> None:
        self._root = os.path.join(root, "")
        self._modules = set(sys.modules)
        self._count = len(sys.modules)
        self._seen: set[tuple[str, Any]] = set()
        self._fresh: list[tuple[str, Any]] = []
        sys.addaudithook(self._audit)

    def news(self) -> Sources | None:
        """What was first seen since the last call, if anything."""
        if self._count == len(sys.modules) and not self._fresh:
            return None
        self._count = len(sys.modules)
        modules = [module for name, module in sys.modules.copy().items() if name not in self._modules]
        self._modules.update(sys.modules)
        # Going through `__dict__` keeps lazy modules asleep.
        files = (object.__getattribute__(each, "__dict__").get("__file__") for each in modules if _is_module(each))
        imported = {file for file in files if isinstance(file, str) and in_project(file) and os.path.isabs(file)}
        fresh, self._fresh = self._fresh, []
        found = {kind: frozenset(value for its, value in fresh if its == kind) for kind, _ in fresh}
        found["read"] = frozenset(filter(os.path.isfile, found.get("read", ())))
        sources = Sources(frozenset(imported), **found)
        return sources if sources != Sources() else None

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not isinstance(arguments[0], int):
            self._note_path("written" if arguments[2] & (os.O_WRONLY | os.O_RDWR) else "read", arguments[0])
        elif event == "subprocess.Popen":
            _, words, folder, _ = arguments
            self._note("started", "")
            for word in words if isinstance(words, list) else ():
                path = os.path.join(os.fsdecode(folder or ""), os.fsdecode(word))
                if os.path.isfile(path):
                    self._note_path("started", path)
        elif event in _FORKS:
            self._note("started", "")
        elif event == "os.putenv":
            self._note("variables", tuple(plain(os.fsdecode(each)) for each in arguments))

    def _note_path(self, kind: str, given: Any) -> None:
        path = os.path.abspath(os.fsdecode(given))
        if path.startswith(self._root) and in_project(path):
            self._note(kind, path)

    def _note(self, kind: str, value: object) -> None:
        if (kind, value) not in self._seen:
            self._seen.add((kind, value))
            self._fresh.append((kind, value))


def _is_module(value: object) -> bool:
    return issubclass(type(value), type(sys))


def in_project(path: str) -> bool:
    """Whether a file is the user's own, rather than Python's, a library's or ours."""
    return not path.startswith(_LIBRARIES) and _NOT_THE_PROJECT.isdisjoint(path.split(os.sep))
