"""Makes a Python process import a project from a checkout, whichever way its working tree is installed.

A copy of this file is the `sitecustomize` of every Python that the agent starts, so it uses the standard library alone.
"""

from __future__ import annotations

import filecmp
import glob
import os
import sys
from collections.abc import Mapping, Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import spec_from_file_location
from typing import Any

STRAYS, USED = "strays", "used"
"""Files in the evidence folder: a line for each thing that came from elsewhere; there once anything was imported."""

_INSTALLED = {"site-packages", "dist-packages", "node_modules", "__pycache__", ".git", ".sealed"}
_PLUGIN = "pytest_sealed_eval"


def inside(path: str, folder: str) -> bool:
    return os.path.normcase(path + os.sep).startswith(os.path.normcase(os.path.join(folder, "")))


class Trees:
    """A working tree, and the checkout that stands in for it."""

    def __init__(self, repository: str, checkout: str) -> None:
        self.repository, self.checkout = repository, checkout
        self.evidence = os.path.dirname(checkout)
        self.site = os.path.join(self.evidence, "site")
        """The folder of the `sitecustomize`."""

    def is_project(self, path: str) -> bool:
        """Whether a real path is in the working tree, and not in an environment that happens to live there."""
        if not inside(path, self.repository) or inside(path, self.evidence):
            return False
        folder = self.repository
        for part in os.path.relpath(path, folder).split(os.sep) if path != folder else ():
            folder = os.path.join(folder, part)
            marked = any(os.path.exists(os.path.join(folder, mark)) for mark in ("pyvenv.cfg", "conda-meta"))
            if marked or part in _INSTALLED or folder == sys.base_prefix:
                return False
        return True

    def twin(self, path: str) -> str:
        """Where an absolute path of the project is in the checkout. Any other path stays as it is."""
        real = os.path.realpath(path)
        if not os.path.isabs(path) or not self.is_project(real):
            return path
        return os.path.normpath(os.path.join(self.checkout, os.path.relpath(real, self.repository)))


class Redirect(Trees):
    """An import hook. `projects` gives the folder in the checkout of each distribution that is built there."""

    def __init__(self, repository: str, checkout: str, projects: Mapping[str, str], exempt: Sequence[str]) -> None:
        super().__init__(repository, checkout)
        self._exempt = exempt
        self._opened: set[str] = set()
        self._sources = []
        self._copies = {}
        for name, root in projects.items():
            for distribution in import_module("importlib.metadata").distributions(name=name):
                self._sources.append(os.path.join(root, "src"))
                for file in distribution.files or ():
                    self._copies[os.path.normpath(str(file.locate()))] = root, str(file)

    def install(self) -> None:
        for module in list(sys.modules.values()):
            file = getattr(module, "__file__", None)
            if isinstance(file, str) and self._strays(file):
                self._report(f"{file} was imported before the checkout could take its place")
        sys.path[:] = map(self.twin, sys.path)
        sys.meta_path.insert(0, self)
        sys.addaudithook(self._audit)

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: Any = None) -> ModuleSpec | None:
        if name.partition(".")[0] == _PLUGIN:
            return None
        others = [finder for finder in sys.meta_path[sys.meta_path.index(self) + 1 :] if hasattr(finder, "find_spec")]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is None:
            return self._find_missing(name, path)
        if spec.has_location and spec.origin:
            return self._relocate(spec, spec.origin)
        folders = list(spec.submodule_search_locations or ())
        if (twins := [self.twin(folder) for folder in folders]) != folders:
            spec.submodule_search_locations = twins
        return spec

    def _find_missing(self, name: str, path: Sequence[str] | None) -> ModuleSpec | None:
        if path is None and (spec := PathFinder.find_spec(name, self._sources)):
            return spec
        folders = [os.path.abspath(folder) for folder in (sys.path if path is None else path)]
        today = [self.repository + each[len(self.checkout) :] for each in folders if inside(each, self.checkout)]
        # By its last part, as the finder would otherwise tie a namespace package to the parent's path.
        spec = PathFinder.find_spec(name.rpartition(".")[2], today)
        if spec and spec.has_location:
            raise self._report(f"the module {name} exists in the working tree ({spec.origin}), but not at that ref")
        return None

    def _relocate(self, spec: ModuleSpec, origin: str) -> ModuleSpec | None:
        if copy := self._copies.get(os.path.normpath(origin)):
            root, file = copy
            places = [os.path.join(root, file), os.path.join(root, "src", file)]
            places += sorted(glob.glob(os.path.join(glob.escape(root), "*", glob.escape(file))))
        elif self._strays(origin):
            places = [self.twin(os.path.abspath(origin))]
        else:
            if inside(os.path.abspath(origin), self.checkout):
                self._note(USED)
            return spec
        for place in places:
            # What is a package today may have been a single file then, or the other way round.
            stem = os.path.splitext(place)[0].removesuffix(os.sep + "__init__")
            for file in (place, os.path.join(stem, "__init__.py"), f"{stem}.py"):
                if os.path.isfile(file):
                    self._note(USED)
                    return spec_from_file_location(spec.name, file)
        raise self._report(f"the module {spec.name} is installed ({origin}), but does not exist at that ref")

    def _strays(self, path: str) -> bool:
        real = os.path.realpath(path)
        return self.is_project(real) and not any(inside(real, folder) for folder in self._exempt)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Catch today's code or prompts that are reached by an absolute path."""
        if event != "open" or isinstance(arguments[0], int) or arguments[2] & (os.O_WRONLY | os.O_RDWR):
            return
        path = os.path.abspath(os.fsdecode(arguments[0]))
        if path in self._opened:
            return
        self._opened.add(path)
        if path.endswith(".pyc") and "__pycache__" in path:
            path = os.path.join(os.path.dirname(os.path.dirname(path)), os.path.basename(path).split(".")[0] + ".py")
        if os.path.isfile(path) and self._strays(path):
            twin = self.twin(path)
            if not filecmp.cmp(path, twin, shallow=False) if os.path.isfile(twin) else path.endswith(".py"):
                self._report(f"{path} was read from the working tree, and differs at that ref")

    def _report(self, stray: str) -> ImportError:
        """Leave it in a file, since the agent may swallow the error or be another process."""
        self._note(STRAYS, f"{stray}\n")
        return ImportError(stray)

    def _note(self, file: str, text: str = "") -> None:
        with open(os.path.join(self.evidence, file), "a", encoding="utf-8", errors="backslashreplace") as evidence:
            evidence.write(text)


def customize(*settings: Any) -> None:
    """As `sitecustomize`: install the hook, then run the module of that name which this one hides, if any."""
    Redirect(*settings).install()
    sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    if PathFinder.find_spec(__name__):
        del sys.modules[__name__]
        import_module(__name__)
