"""Watching which of the project's files a worker imports, reads and writes."""

import os
import sys
from typing import Any

from .wire import Sources

_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
_LIBRARIES = (_PACKAGE + os.sep, os.path.dirname(os.__file__) + os.sep)
_NOT_THE_PROJECT = {"site-packages", "dist-packages", "__pycache__", ".sealed", ".git"}


class Watch:
    """Sees imports of anything but installed libraries, and files opened under `root`, from now on."""

    def __init__(self, root: str) -> None:
        self._root = os.path.join(root, "")
        self._modules = set(sys.modules)
        self._count = len(sys.modules)
        self._opened: set[tuple[str, bool]] = set()
        self._fresh: list[tuple[str, bool]] = []
        sys.addaudithook(self._audit)

    def news(self) -> Sources | None:
        """The files first seen since the last call, if any."""
        if self._count == len(sys.modules) and not self._fresh:
            return None
        self._count = len(sys.modules)
        modules = [module for name, module in sys.modules.copy().items() if name not in self._modules]
        self._modules.update(sys.modules)
        # Going through `__dict__` keeps lazy modules asleep.
        files = (object.__getattribute__(each, "__dict__").get("__file__") for each in modules if _is_module(each))
        imported = {file for file in files if isinstance(file, str) and in_project(file) and os.path.isabs(file)}
        opened, self._fresh = self._fresh, []
        read = frozenset(path for path, written in opened if not written and os.path.isfile(path))
        sources = Sources(frozenset(imported), read, frozenset(path for path, written in opened if written))
        return sources if sources != Sources() else None

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or isinstance(arguments[0], int):
            return
        opened = (os.path.abspath(os.fsdecode(arguments[0])), bool(arguments[2] & (os.O_WRONLY | os.O_RDWR)))
        if opened not in self._opened and opened[0].startswith(self._root) and in_project(opened[0]):
            self._opened.add(opened)
            self._fresh.append(opened)


def _is_module(value: object) -> bool:
    return issubclass(type(value), type(sys))


def in_project(path: str) -> bool:
    """Whether a file is the user's own, rather than Python's, a library's or ours."""
    return not path.startswith(_LIBRARIES) and _NOT_THE_PROJECT.isdisjoint(path.split(os.sep))
