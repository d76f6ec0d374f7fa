"""Which of a suite's Python files import which, read from their text and never by running it."""

import ast
import sys
from collections.abc import Iterable, Iterator

from ...core.errors import Problem
from ...core.python_source import parse_python
from ..snapshot import Snapshot


def absolute_module(file: str, statement: ast.ImportFrom) -> list[str] | None:
    """The parts of the module that a `from` import in `file` names. None if it lies above the suite's folder."""
    package = file.split("/")[:-1]
    levels_up = statement.level - 1
    if levels_up > len(package):
        return None
    base = package[: len(package) - levels_up] if statement.level else []
    return base + (statement.module.split(".") if statement.module else [])


class Imports:
    """`code` holds the bytes of each file that `closure` has reached, and `trees` the syntax of the valid ones."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._edges: dict[str, list[tuple[str, int]]] = {}
        self.code: dict[str, bytes] = {}
        self.trees: dict[str, ast.Module] = {}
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
            self.trees[file] = parse_python(self.code[file])
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            message = f"this is not valid Python: {getattr(error, 'msg', error)}"
            self.problems.append(Problem(message, file, getattr(error, "lineno", 0) or 0, "Correct the file."))
            return
        yield from self._files(file.split("/")[:-1], 1)
        for node in ast.walk(self.trees[file]):
            if isinstance(node, ast.Import):
                for alias in node.names:
                    if alias.name.partition(".")[0] not in sys.stdlib_module_names:
                        yield from self._files(alias.name.split("."), node.lineno)
            elif isinstance(node, ast.ImportFrom):
                yield from self._imported_from(file, node)

    def _imported_from(self, file: str, statement: ast.ImportFrom) -> Iterator[tuple[str, int]]:
        module, line = absolute_module(file, statement), statement.lineno
        if module is None:
            advice = "Only what is inside the suite's folder is sealed. Move the module there."
            self.problems.append(Problem("this import reaches outside the suite", file, line, advice))
            return
        if not statement.level and module[0] in sys.stdlib_module_names:
            return
        for alias in statement.names:
            found = list(self._files([*module, alias.name], line))
            # `from . import name` that names no file takes the name from the top `__init__.py`.
            yield from found if found or module else self._files(["__init__"], line)

    def _files(self, module: list[str], line: int) -> Iterator[tuple[str, int]]:
        """The suite's files that importing `module` runs: its own, and those of the packages around it."""
        for length in range(1, len(module) + 1):
            stem = "/".join(module[:length])
            if f"{stem}/__init__.py" in self._snapshot.files:
                yield f"{stem}/__init__.py", line
            elif f"{stem}.py" in self._snapshot.files:
                yield f"{stem}.py", line
