"""Makes a Python process import a project from a checkout, whichever way its working tree is installed.

A copy of this file is the `sitecustomize` of every Python that the agent starts, so it uses the standard library alone.
"""

from __future__ import annotations

import filecmp
import glob
import os
import sys
from collections.abc import Collection, Mapping, Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import spec_from_file_location
from pathlib import Path
from types import FrameType
from typing import Any

ESCAPES, USED = "escapes", "used"
"""Files in the scratch folder. The first lists what came from the working tree. The second exists once anything was
imported from the checkout."""

FOLLOWED = "followed"
"""A file in the scratch folder that exists once a Python with this hook has opened a module of the checkout."""

LOADED = "loaded"
"""A file in the scratch folder that lists the compiled libraries that one process needed in two versions."""

OF_WORLD = "of-world"
"""A file in the scratch folder that lists what the world has loaded, and of which the ref has another version."""

TRACED_OPEN = "sealed_eval.traced_open"
"""In a worker, the audit event for a file that one of its processes opens. Its arguments are those of `open`."""

_INSTALLED = {"site-packages", "dist-packages", "node_modules", "__pycache__", ".git", ".sealed"}
_PLUGIN = "pytest_sealed_eval"


def inside(path: str, folder: str) -> bool:
    """Whether `path` is `folder` or lies below it, going by their text alone."""
    return os.path.normcase(path + os.sep).startswith(os.path.normcase(os.path.join(folder, "")))


def _ways_to_name(path: str) -> tuple[str, str]:
    return os.path.basename(path), f"*{os.path.splitext(path)[1] or '.*'}"


class Trees:
    """A working tree, and the checkout that stands in for it."""

    def __init__(self, repository: str, checkout: str) -> None:
        self.repository, self.checkout = repository, checkout
        self.scratch = os.path.dirname(checkout)
        self.site = os.path.join(self.scratch, "site")
        """The folder of the `sitecustomize`."""

    def is_project(self, path: str) -> bool:
        """Whether a real path is in the working tree, and not in an environment that happens to live there."""
        if not inside(path, self.repository) or inside(path, self.scratch):
            return False
        folder = self.repository
        parts = os.path.relpath(path, folder).split(os.sep) if path != folder else []
        for part in parts:
            folder = os.path.join(folder, part)
            is_environment = any(os.path.exists(os.path.join(folder, mark)) for mark in ("pyvenv.cfg", "conda-meta"))
            if is_environment or part in _INSTALLED or folder == sys.base_prefix:
                return False
        return True

    def in_checkout(self, path: str) -> str:
        """Where an absolute path of the project is in the checkout. Any other path stays as it is."""
        real = os.path.realpath(path)
        if not os.path.isabs(path) or not self.is_project(real):
            return path
        return os.path.normpath(os.path.join(self.checkout, os.path.relpath(real, self.repository)))

    def in_working_tree(self, path: str) -> str:
        """Where a path of the checkout is in the working tree. Any other path stays as it is."""
        return self.repository + path[len(self.checkout) :] if inside(path, self.checkout) else path


class Redirect(Trees):
    """An import hook. `projects` gives the folder in the checkout of each distribution that is built there.

    `libraries` is the folder of the ref's own libraries, if it has any. Its code cannot import the `hidden` ones.
    The folders in `exempt`, of which the first is the suite's, are today's for both agents.
    """

    def __init__(
        self,
        repository: str,
        checkout: str,
        projects: Mapping[str, str],
        exempt: Sequence[str],
        libraries: str,
        hidden: Sequence[str],
    ) -> None:
        super().__init__(repository, checkout)
        self.libraries = libraries
        self._hidden = hidden
        self._replaced = (
            {name.partition(".")[0] for name in os.listdir(libraries)} - {"", "bin"} if libraries else set()
        )
        self._compiled: set[str] = set()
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
        """Redirect this process's imports from now on, and report those of the working tree that came before."""
        for module in list(sys.modules.values()):
            file = getattr(module, "__file__", None)
            if isinstance(file, str) and self.is_todays_file(file):
                self._report(f"{file} was imported before the checkout could take its place")
        copies = self._loaded_copies() if self._copies else {}
        if of_world := [*self._copies_of_world(copies), *self._libraries_of_world(copies.values())]:
            self._note(OF_WORLD, "".join(f"{each}\n" for each in of_world))
        sys.path[:] = map(self.in_checkout, sys.path)
        self._forget_todays_libraries()
        sys.meta_path.insert(0, self)
        sys.addaudithook(self._audit)

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: Any = None) -> ModuleSpec | None:
        """What the other finders find, moved into the checkout. Raises `ImportError` if only today's code has it."""
        if name.partition(".")[0] == _PLUGIN:
            return None
        if name in self._hidden and self._is_asked_by_checkout():
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        if name in self._compiled:
            self._note(LOADED, f"{name}\n")
        if name in self._replaced:
            self._put_libraries_first()
        later_finders = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (finder.find_spec(name, path, target) for finder in later_finders if hasattr(finder, "find_spec"))
        spec = next(filter(None, specs), None)
        if spec is None:
            return self._find_missing(name, path)
        if spec.has_location and spec.origin:
            return self._relocate(spec, spec.origin)
        folders = list(spec.submodule_search_locations or ())
        moved = [self.in_checkout(folder) for folder in folders]
        if moved != folders:
            spec.submodule_search_locations = moved
        return spec

    def find_distributions(self, *arguments: Any, **named: Any) -> tuple[()]:
        """Find none, but see to it that `importlib.metadata` goes on to find the ref's versions."""
        self._put_libraries_first()
        return ()

    def _put_libraries_first(self) -> None:
        """After the project's own folders, and before all others. The agent's loader may have replaced the path."""
        if self.libraries:
            others = [folder for folder in sys.path if folder != self.libraries]
            own = [folder for folder in others if inside(os.path.abspath(folder), self.checkout)]
            sys.path[:] = [*own, self.libraries, *(folder for folder in others if folder not in own)]

    def _loaded_copies(self) -> dict[str, Any]:
        """The modules of the installed project that are loaded, by file."""
        modules = (module for name, module in list(sys.modules.items()) if name.partition(".")[0] != _PLUGIN)
        by_file = {os.path.normpath(str(getattr(module, "__file__", ""))): module for module in modules}
        return {file: module for file, module in by_file.items() if file in self._copies}

    def _copies_of_world(self, loaded: Collection[str]) -> list[str]:
        """The `loaded` files of the installed project, and the data that they name, if they differ at the ref."""
        code = b"".join(Path(file).read_bytes() for file in loaded if file.endswith(".py"))
        data = [
            path
            for path in (self._copies if code else ())
            if not path.endswith(".py") and any(os.fsencode(each) in code for each in _ways_to_name(path))
        ]
        differing = []
        for path in filter(os.path.isfile, [*loaded, *data]):
            at_ref = next(filter(os.path.isfile, self._places_of_copy(path)), None)
            if at_ref and not filecmp.cmp(path, at_ref, shallow=False):
                differing.append(self._copies[path][1])
        return differing

    def _libraries_of_world(self, copies: Collection[Any]) -> set[str]:
        """Those of which the ref has another version, and that the suite or one of the `copies` has imported."""
        if not self._replaced:
            return set()
        modules = list(sys.modules.values())
        of_suite = [each for each in modules if inside(str(getattr(each, "__file__", "")), self._exempt[0])]
        values = (value for module in (*of_suite, *copies) for value in vars(module).values())
        names = (each.__name__ if type(each) is type(sys) else getattr(each, "__module__", "") for each in values)
        return {str(name).partition(".")[0] for name in names} & self._replaced

    def _places_of_copy(self, path: str) -> list[str]:
        """Where the checkout may have a file of the installed project."""
        root, file = self._copies[path]
        in_any_folder = sorted(glob.glob(os.path.join(glob.escape(root), "*", glob.escape(file))))
        return [os.path.join(root, file), os.path.join(root, "src", file), *in_any_folder]

    def _forget_todays_libraries(self) -> None:
        """The world and this package keep the versions that they have imported, and the agent imports its own."""
        self._put_libraries_first()
        for name, module in list(sys.modules.items()):
            package = name.partition(".")[0]
            if package in self._replaced or package in self._hidden:
                file = str(getattr(module, "__file__", ""))
                if file.endswith((".so", ".pyd")) and package in self._replaced:
                    self._compiled.add(package)
                del sys.modules[name]

    def _is_asked_by_checkout(self) -> bool:
        """Whether the nearest caller that is not a library is the ref's code, rather than the world's."""
        frame: FrameType | None = sys._getframe()
        while frame := frame and frame.f_back:
            file = frame.f_code.co_filename
            if inside(os.path.abspath(file), self.checkout) and not file.startswith("<"):
                return True
            if inside(file, self._exempt[0]):
                return False
        return False

    def _find_missing(self, name: str, path: Sequence[str] | None) -> ModuleSpec | None:
        if path is None and (spec := PathFinder.find_spec(name, self._sources)):
            return spec
        folders = [os.path.abspath(folder) for folder in (sys.path if path is None else path)]
        today = [self.in_working_tree(each) for each in folders if inside(each, self.checkout)]
        # By its last part, as the finder would otherwise tie a namespace package to the parent's path.
        spec = PathFinder.find_spec(name.rpartition(".")[2], today)
        if spec and spec.has_location:
            raise self._report(f"the module {name} exists in the working tree ({spec.origin}), but not at that ref")
        return None

    def _relocate(self, spec: ModuleSpec, origin: str) -> ModuleSpec | None:
        if os.path.normpath(origin) in self._copies:
            places = self._places_of_copy(os.path.normpath(origin))
        elif self.is_todays_file(origin):
            places = [self.in_checkout(os.path.abspath(origin))]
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

    def is_todays_file(self, path: str) -> bool:
        """Whether a path leads into the working tree, where the checkout has to stand in for it."""
        real = os.path.realpath(path)
        return self.is_project(real) and not any(inside(real, folder) for folder in self._exempt)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Catch today's code or prompts that are reached by an absolute path."""
        if event not in ("open", TRACED_OPEN):
            return
        file, _, flags = arguments[:3]
        if isinstance(file, int) or flags & (os.O_WRONLY | os.O_RDWR):
            return
        path = os.path.abspath(os.fsdecode(file))
        if path in self._opened:
            return
        self._opened.add(path)
        if path.endswith(".pyc") and "__pycache__" in path:
            cache, name = os.path.split(path)
            path = os.path.join(os.path.dirname(cache), name.split(".")[0] + ".py")
        if event == "open" and path.endswith(".py") and inside(path, self.checkout):
            self._note(FOLLOWED)
        if os.path.isfile(path) and self.is_todays_file(path) and self._differs_at_ref(path):
            self._report(f"{path} was read from the working tree, and differs at that ref")

    def _differs_at_ref(self, path: str) -> bool:
        """A file that the ref lacks counts only if it is Python, since it may be untracked data."""
        at_ref = self.in_checkout(path)
        if os.path.isfile(at_ref):
            return not filecmp.cmp(path, at_ref, shallow=False)
        return path.endswith(".py")

    def _report(self, escape: str) -> ImportError:
        """Leave it in a file, since the agent may swallow the error or be another process."""
        self._note(ESCAPES, f"{escape}\n")
        return ImportError(escape)

    def _note(self, file: str, text: str = "") -> None:
        with open(os.path.join(self.scratch, file), "a", encoding="utf-8", errors="backslashreplace") as notes:
            notes.write(text)


def customize(*settings: Any) -> None:
    """As `sitecustomize`: install the hook, then run the module of that name which this one hides, if any."""
    Redirect(*settings).install()
    sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    if PathFinder.find_spec(__name__):
        del sys.modules[__name__]
        import_module(__name__)
