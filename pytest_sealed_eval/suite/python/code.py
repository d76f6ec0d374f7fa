"""Running a suite's Python from the bytes that were hashed, never from the disk."""

import ast
import builtins
import linecache
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType
from typing import Any

from ...core.errors import Invalid, Problem, SealedError, describe, did_you_mean
from ...worlds.builtins import BUILTIN_WORLDS, builtin_world

_PACKAGE = "_sealed_suite"


class SealedCode:
    """Serves `files` as a package. A process holds one suite, so the package's name is fixed.

    `rewrite` may change each module's syntax tree before it is compiled.
    """

    def __init__(
        self, folder: Path, files: Mapping[str, bytes], rewrite: Callable[[ast.Module, bytes, str], None] | None = None
    ) -> None:
        self._folder, self._files, self._rewrite = folder, files, rewrite
        self._paths = {_module_name(path): path for path in files}
        self._by_filename = {str(folder / path): path for path in files}
        self._siblings = {path.split("/")[0].removesuffix(".py") for path in files}
        sys.meta_path.insert(0, self)

    def module(self, path: str) -> ModuleType:
        """Import a sealed file, or raise `Invalid` with the line that failed."""
        try:
            return import_module(_module_name(Path(path).as_posix()))
        except SealedError:
            raise
        except BaseException as error:
            file, line = self.locate(error) or (path, 0)
            missing = isinstance(error, ModuleNotFoundError)
            advice = "Sealed code can import installed libraries, and files inside the suite." if missing else ""
            raise Invalid(Problem(f"importing it raised {describe(error)}", file, line, advice)) from None

    def member(self, spec: str) -> Any:
        """What `file.py:name`, or the name of a built-in world, stands for. Raises `Invalid`."""
        if spec in BUILTIN_WORLDS:
            return builtin_world(spec)
        path, _, name = spec.rpartition(":")
        module = self.module(path)
        if not hasattr(module, name):
            raise Invalid(Problem(f"it defines no {name!r}", path, advice=did_you_mean(name, vars(module))))
        return getattr(module, name)

    def locate(self, error: BaseException) -> tuple[str, int] | None:
        """The sealed file and line closest to where `error` was raised."""
        places = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
        if isinstance(error, SyntaxError):
            places.append((error.filename or "", error.lineno or 0))
        for file, line in reversed(places):
            if file in self._by_filename:
                return self._by_filename[file], line
        return None

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        """For the import system: the spec of a sealed file or folder, and None for any other name."""
        has_members = any(other.startswith(f"{name}.") for other in self._paths)
        if name not in self._paths and not has_members:
            return None
        is_package = has_members or self._paths[name].endswith("__init__.py")
        return ModuleSpec(name, self, is_package=is_package)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """For the import system: None asks for an ordinary module."""

    def exec_module(self, module: ModuleType) -> None:
        """For the import system: run the module's sealed bytes. A folder without `__init__.py` has none."""
        path = self._paths.get(module.__name__)
        if path is None:
            return
        source, filename = self._files[path], str(self._folder / path)
        tree = ast.parse(source, filename)
        if self._rewrite:
            self._rewrite(tree, source, filename)
        # With no time stamp, tracebacks keep showing the sealed text whatever happens to the file.
        linecache.cache[filename] = (len(source), None, decode_source(source).splitlines(keepends=True), filename)
        vars(module).update(__file__=filename, __builtins__=vars(builtins) | {"__import__": self._import})
        # Without `optimize=0`, `python -O` would strip the asserts and the verifier would pass everything.
        exec(compile(tree, filename, "exec", dont_inherit=True, optimize=0), vars(module))

    def _import(self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        """Let `import helpers` find a sealed sibling, without taking that name from the agent's own modules."""
        top = name.partition(".")[0]
        if level or top not in self._siblings or top in sys.stdlib_module_names:
            return builtins.__import__(name, globals, locals, fromlist, level)
        module = builtins.__import__(f"{_PACKAGE}.{name}", globals, locals, fromlist)
        return module if fromlist else sys.modules[f"{_PACKAGE}.{top}"]


def _module_name(path: str) -> str:
    parts = [part.replace(".", "_") for part in path.removesuffix(".py").split("/") if part != "__init__"]
    return ".".join([_PACKAGE, *parts])
