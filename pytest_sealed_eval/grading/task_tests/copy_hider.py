"""Keeps Python's finders from finding, outside a workspace, a module that belongs in it.

It runs as the `sitecustomize` of the task's Python, which may be as old as 3.6 and does not have this package. It
imports nothing that Python has not loaded by then, since the workspace may have a module of that name.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator
    from importlib.machinery import ModuleSpec
    from pkgutil import ModuleInfo
    from typing import Any

MISSING = "missing.paths"
"""The file, beside this script, that lists the Python files which the workspace lacks."""
OWN = "own.paths"
"""The file that lists the folders which hold the workspace, or what its tests write."""
HIDDEN = "hidden"
"""The folder that gets an empty file for each module of which a copy was hidden."""


def hide_copies(folder: str) -> None:
    """Hide copies from this process as the files in `folder` say, and take that off the search path."""
    sys.path[:] = [entry for entry in sys.path if entry != folder]
    _CopyHider(folder).install()


class _CopyHider:
    """Tells a copy from any other module.

    A module belongs in the workspace if it is missing from a folder in which Python looks for it, or if its package is
    there. So `examples/yaml.py` hides no `yaml`, unless `examples` is on the search path.
    """

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._own = tuple(os.path.join(path, "") for path in _read_paths(os.path.join(folder, OWN)))
        self._missing = set(_read_paths(os.path.join(folder, MISSING)))
        self._names = {part for path in self._missing for part in path[: -len(".py")].split(os.sep)}
        self._counterparts: dict[str, list[str]] = {}
        """For each namespace package, the folders that it would have in the workspace."""
        self._namespaces: dict[str, str] = {}
        """For each folder of a namespace package, the package's name."""

    def install(self) -> None:
        """Filter the finders in place. One more finder could only raise, where a search must come up empty."""
        file_finder = sys.modules["_frozen_importlib_external"].FileFinder
        for kind in (file_finder, getattr(sys.modules.get("zipimport"), "zipimporter", None)):
            if kind and hasattr(kind, "find_spec"):
                kind.find_spec = self._filtered(kind.find_spec)
        finders: list[Any] = sys.meta_path
        for finder in finders:
            is_for_files = getattr(finder, "__name__", "") not in ("BuiltinImporter", "FrozenImporter")
            if is_for_files and hasattr(finder, "find_spec") and hasattr(finder, "__dict__"):
                finder.find_spec = self._filtered_method(finder)
        if "pkgutil" in sys.modules:
            self._filter_listings(sys.modules["pkgutil"])

    def _filtered_method(self, finder: "Any") -> object:
        """It binds as the original does, since pytest keeps that of `PathFinder` as an attribute of its own class."""
        find = finder.find_spec
        if not isinstance(finder, type):
            return self._filtered(find)
        if hasattr(find, "__func__"):
            return classmethod(self._filtered(find.__func__))
        return staticmethod(self._filtered(find))

    def _filtered(self, find: "Callable[..., ModuleSpec | None]") -> "Callable[..., ModuleSpec | None]":
        def find_spec(*arguments: object, **options: object) -> "ModuleSpec | None":
            spec = find(*arguments, **options)
            if spec and self._is_copy(spec):
                self._note(spec.name)
                return None
            if spec and spec.name == "pkgutil" and spec.loader:
                self._filter_listings_once_loaded(spec.loader)
            return spec

        return find_spec

    def _is_copy(self, spec: "ModuleSpec") -> bool:
        parent, _, name = spec.name.rpartition(".")
        package = _attributes(sys.modules.get(parent))
        is_in_own_package = self._is_own(str(package.get("__file__")))
        if not is_in_own_package and os.path.normcase(name) not in self._names:
            return False
        searched = tuple(map(str, package.get("__path__", ()) if parent else sys.path))
        own_folders = self._own_folders(searched, [parent])
        counterparts = [os.path.join(folder, os.path.normcase(name)) for folder in own_folders]
        file = spec.origin if spec.has_location else None
        places = [file] if file else list(filter(os.path.isdir, spec.submodule_search_locations or ()))
        if not file:
            self._counterparts[spec.name] = counterparts
            self._namespaces.update(dict.fromkeys(places, spec.name))
        if not places or any(self._is_own(_real(place)) for place in places):
            return False
        # The finder of an editable install looks in its checkout, wherever the package itself was loaded from.
        if is_in_own_package and not any(place.startswith(searched) for place in places):
            return True
        return self._lacks(name, own_folders) if file else self._holds_only_copies(places, counterparts)

    def _lacks(self, name: str, folders: "list[str]") -> bool:
        stems = [os.path.join(folder, os.path.normcase(name)) for folder in folders]
        return any(stem + ending in self._missing for stem in stems for ending in (".py", f"{os.sep}__init__.py"))

    def _own_folders(self, searched: "Iterable[str]", packages: "list[str]") -> "list[str]":
        """The workspace's folders that Python searches, or would if they existed."""
        counterparts = [folder for package in packages for folder in self._counterparts.get(package, ())]
        return [folder for folder in map(_real, searched) if self._is_own(folder)] + counterparts

    def _holds_only_copies(self, places: "list[str]", counterparts: "list[str]") -> bool:
        """Other distributions may share a namespace package, and then it stays."""
        has_copy = False
        for file in _files(places):
            if not any(os.path.join(folder, file) in self._missing for folder in counterparts):
                return False
            has_copy = True
        return has_copy

    def _is_own(self, path: str) -> bool:
        """Whether it is in the workspace, and not in a virtual environment there."""
        path = os.path.normcase(path) + os.sep
        return any(path.startswith(own) and "site-packages" not in path[len(own) :] for own in self._own)

    def _note(self, name: str) -> None:
        try:  # noqa: SIM105  # `contextlib` is not loaded.
            os.close(os.open(os.path.join(self._folder, HIDDEN, name), os.O_CREAT | os.O_WRONLY))
        except OSError:
            pass

    def _filter_listings_once_loaded(self, loader: "Any") -> None:
        def exec_module(module: object) -> None:
            type(loader).exec_module(loader, module)
            self._filter_listings(module)

        if type(loader).__name__ in ("SourceFileLoader", "SourcelessFileLoader"):
            loader.exec_module = exec_module

    def _filter_listings(self, pkgutil: "Any") -> None:
        """`pkgutil` reads folders itself, and would list a module that cannot be imported."""

        def iter_modules(path: "Iterable[str] | None" = None, prefix: str = "") -> "Iterator[ModuleInfo]":
            path = path if path is None or isinstance(path, str) else list(path)
            searched = list(map(str, sys.path if path is None else path))
            own_folders = self._own_folders(searched, [self._namespaces.get(folder, "") for folder in searched])
            for module in unfiltered(path, prefix):
                name = module.name[len(prefix) :]
                folder = getattr(module.module_finder, "path", os.sep)
                if not self._lacks(name, own_folders) or self._is_own(_real(folder)):
                    yield module

        if hasattr(pkgutil, "iter_modules"):
            unfiltered, pkgutil.iter_modules = pkgutil.iter_modules, iter_modules


def _read_paths(file: str) -> "list[str]":
    with open(file, "rb") as paths:
        return [os.path.normcase(os.fsdecode(path)) for path in paths.read().split(b"\0") if path]


def _attributes(module: object) -> "dict[str, Any]":
    """A lazy module must not load itself."""
    return object.__getattribute__(module, "__dict__") if issubclass(type(module), type(sys)) else {}


def _real(path: str) -> str:
    try:
        return os.path.normcase(os.path.realpath(path))
    except OSError:  # The current folder is gone.
        return path


def _files(folders: "list[str]") -> "Iterator[str]":
    """The files under any of the folders, each relative to its own."""
    for top in folders:
        for folder, _, names in os.walk(top):
            if os.path.basename(folder) != "__pycache__":
                yield from (os.path.normcase(os.path.relpath(os.path.join(folder, name), top)) for name in names)


if __name__ == "sitecustomize":
    hide_copies(os.path.dirname(__file__))
    # Give way to the one that Python would have run. If there is none, `site` expects the error.
    del sys.modules[__name__]
    __import__(__name__)
