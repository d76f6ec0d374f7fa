"""Which of a suite's Python files import which, read from their text and never by running it."""

import ast
import sys
import warnings
from collections.abc import Iterable, Iterator

from ..core.errors import Problem
from .snapshot import Snapshot


class Imports:
    """`code` holds the bytes of each file that `closure` has reached."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._edges: dict[str, list[tuple[str, int]]] = {}
        self.code: dict[str, bytes] = {}
        self.problems: list[Problem] = []

    def closure(self, roots: Iterable[str]) -> dict[str, tuple[str, int]]:
        """The roots that exist and all that they import, each with the file and line that first asked for it."""
        reached = {root: ("", 0) for root in roots if root in self._snapshot.files}
        queue = list(reached)
        for file in queue:
            if file not in self._edges:
                self._edges[file] = list(self._imported_by(file))
            for target, line in self._edges[file]:
                if target not in reached:
                    reached[target] = file, line
                    queue.append(target)
        return reached

    def _imported_by(self, file: str) -> Iterator[tuple[str, int]]:
        self.code[file] = self._snapshot.read(file)
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(self.code[file], file)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            message = f"this is not valid Python: {getattr(error, 'msg', error)}"
            self.problems.append(Problem(message, file, getattr(error, "lineno", 0) or 0, "Correct the file."))
            return
        package = file.split("/")[:-1]
        yield from self._files(package, 1)
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                for alias in node.names:
                    if alias.name.partition(".")[0] not in sys.stdlib_module_names:
                        yield from self._files(alias.name.split("."), node.lineno)
            elif isinstance(node, ast.ImportFrom):
                if node.level > len(package) + 1:
                    advice = "Only what is inside the suite's folder is sealed. Move the module there."
                    self.problems.append(Problem("this import reaches outside the suite", file, node.lineno, advice))
                    continue
                base = package[: len(package) + 1 - node.level] if node.level else []
                module = base + (node.module.split(".") if node.module else [])
                for alias in node.names if node.level or module[0] not in sys.stdlib_module_names else ():
                    found = list(self._files([*module, alias.name], node.lineno))
                    yield from found if found or module else self._files(["__init__"], node.lineno)

    def _files(self, module: list[str], line: int) -> Iterator[tuple[str, int]]:
        """The suite's files that importing `module` runs: its own, and those of the packages around it."""
        for length in range(1, len(module) + 1):
            stem = "/".join(module[:length])
            found = [name for name in (f"{stem}/__init__.py", f"{stem}.py") if name in self._snapshot.files]
            yield from ((name, line) for name in found[:1])
