"""Functions in an agent's files that have the name of one which its agent file lists."""

import ast
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple


class _Function(NamedTuple):
    """`owner` is the dotted name of its module or class. `refers_to` has the owners' last names of those that it uses.

    A module that imports a function of that name counts as one that only refers to it.
    """

    path: str
    owner: str
    refers_to: frozenset[str]
    is_method: bool = False
    is_import: bool = False

    def uses(self, other: "_Function") -> bool:
        """The class of an object cannot be read from the source, so any method may be meant."""
        return other.owner.rpartition(".")[2] in self.refers_to or (other.is_method and bool(self.refers_to))


def unrelated_namesakes(listed: Collection[str], name: str, trees: Mapping[str, ast.Module]) -> list[str]:
    """The files with a function of that `name` which is not `listed`, leads to none that is, and serves none."""
    functions = [each for path, tree in trees.items() for each in _functions(path, tree, name)]
    owners = {each.rpartition(".")[0] for each in listed}
    own = {each for each in functions if any(f".{each.owner}".endswith(f".{owner}") for owner in owners)}
    in_libraries = {_Function("", owner, frozenset(), is_method=_is_class(owner)) for owner in owners}

    served, callers = set(own), own | in_libraries
    for _ in functions:
        served |= {each for each in functions if any(user.uses(each) for user in served)}
        callers |= {each for each in functions if any(map(each.uses, callers))}
    return [each.path for each in functions if not each.is_import and each not in served | callers]


def _is_class(owner: str) -> bool:
    return owner.rpartition(".")[2][:1].isupper()


def _functions(path: str, tree: ast.Module, name: str) -> Iterator[_Function]:
    module = ".".join(Path(path).with_suffix("").parts).removesuffix(".__init__")
    real_names: dict[str, str] = {}
    imported_from: dict[str, str] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                real_names[alias.asname or alias.name] = alias.name.rpartition(".")[2]
                if isinstance(node, ast.ImportFrom) and alias.name in (name, "*"):
                    source = node.module or Path(path).parent.name
                    imported_from[alias.asname or name] = source.rpartition(".")[2]

    def owners_named_in(function: ast.AST) -> Iterator[str]:
        for node in ast.walk(function):
            if isinstance(node, ast.Name) and node.id in imported_from:
                yield imported_from[node.id]
            elif isinstance(node, ast.Name) and node.id == name:
                yield module.rpartition(".")[2]
            elif isinstance(node, ast.Attribute) and node.attr == name:
                owner = ast.unparse(node.value).rpartition(".")[2]
                yield real_names.get(owner, owner)

    if name in imported_from:
        yield _Function(path, module, frozenset({imported_from[name]}), is_import=True)
    for parent in ast.walk(tree):
        for node in ast.iter_child_nodes(parent):
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name == name:
                owner = f"{module}.{parent.name}" if isinstance(parent, ast.ClassDef) else module
                yield _Function(path, owner, frozenset(owners_named_in(node)), is_method=owner != module)
