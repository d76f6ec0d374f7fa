"""Which of some modules the Python in a folder imports."""

import ast
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from ...core.python_source import parse_python
from .programs import read_text


def imports_in(folder: Path, modules: Collection[str]) -> tuple[set[str], set[str]]:
    """The top-level modules that files with one of these names in them import, and those that they can do without."""
    imported: set[str] = set()
    tried: set[str] = set()
    for text in map(read_text, folder.rglob("*.py") if modules else ()):
        if any(module in text for module in modules):
            with suppress(SyntaxError, ValueError):
                tree = parse_python(text)
                imported |= _imported(tree)
                guards = (node for node in ast.walk(tree) if isinstance(node, ast.Try | ast.With | ast.If))
                tried.update(*map(_imported, guards))
    return imported, tried


def _imported(tree: ast.AST) -> set[str]:
    names = []
    for node in ast.walk(tree):
        match node:
            case ast.Import(aliases):
                names += [each.name for each in aliases]
            case ast.ImportFrom(str(module), level=0):
                names.append(module)
    return {name.partition(".")[0] for name in names}
