"""Functions in an agent's files that have the name of one which its agent file lists."""

import ast
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple


class _Namesake(NamedTuple):
    """`owner` is the dotted name of its module or class. `refers_to` has the owners' last names of those that it uses.

    A module that imports a function of that name counts as one that only refers to it.
    """

    path: str
    owner: str
    refers_to: frozenset[str]
    is_method: bool = False
    is_import: bool = False

    @property
    def last_name(self) -> str:
        """Its owner's."""
        return self.owner.rpartition(".")[2]

    def uses(self, other: "_Namesake") -> bool:
        """The class of an object cannot be read from the source, so any method may be meant."""
        return other.last_name in self.refers_to or (other.is_method and bool(self.refers_to))


def unrelated_namesakes(listed: Collection[str], name: str, trees: Mapping[str, ast.Module]) -> list[str]:
    """The files with a function of that `name` which can run although no `listed` one does, and leads to none."""
    modules = [_NameInFile(path, tree, name) for path, tree in trees.items()]
    functions = [each for module in modules for each in module.functions()]
    owners = {each.rpartition(".")[0] for each in listed}
    own = {each for each in functions if any(f".{each.owner}".endswith(f".{owner}") for owner in owners)}
    own |= {_Namesake("", owner, frozenset(), is_method=_is_class(owner)) for owner in owners}  # As in a library.

    def reached_from(start: set[_Namesake], leads_to: Callable[[_Namesake, _Namesake], bool]) -> set[_Namesake]:
        new = {each for each in functions if any(leads_to(known, each) for known in start)} - start
        return reached_from(start | new, leads_to) if new else start

    own = reached_from(own, lambda known, each: known.is_import and known.uses(each))
    callers = reached_from(own, lambda known, each: each.uses(known))
    served = reached_from(own, _Namesake.uses)
    elsewhere = {owner for module in modules for owner in module.owners_named_elsewhere()}
    objects = elsewhere - {each.last_name for each in functions}
    also_used = {each for each in served if each.last_name in elsewhere or (each.is_method and objects)}
    return [each.path for each in functions if not each.is_import and each not in callers | (served - also_used)]


def _is_class(owner: str) -> bool:
    return owner.rpartition(".")[2][:1].isupper()


class _NameInFile:
    """What one file defines, imports and uses under one function's `name`."""

    def __init__(self, path: str, tree: ast.Module, name: str) -> None:
        self._path, self._tree, self._name = path, tree, name
        self._dotted = ".".join(Path(path).with_suffix("").parts).removesuffix(".__init__")
        self._real_names: dict[str, str] = {}
        self._imported_from: dict[str, str] = {}
        for node in ast.walk(tree):
            if isinstance(node, ast.Import | ast.ImportFrom):
                for alias in node.names:
                    self._real_names[alias.asname or alias.name] = alias.name.rpartition(".")[2]
                    if isinstance(node, ast.ImportFrom) and alias.name in (name, "*"):
                        source = node.module or Path(path).parent.name
                        self._imported_from[alias.asname or name] = source.rpartition(".")[2]
        self._definitions = {
            node: f"{self._dotted}.{parent.name}" if isinstance(parent, ast.ClassDef) else self._dotted
            for parent in ast.walk(tree)
            for node in ast.iter_child_nodes(parent)
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name == name
        }

    def functions(self) -> Iterator[_Namesake]:
        """Those that it defines or imports."""
        if source := self._imported_from.get(self._name):
            yield _Namesake(self._path, self._dotted, frozenset({source}), is_import=True)
        for node, owner in self._definitions.items():
            yield _Namesake(self._path, owner, frozenset(self._owners(ast.walk(node))), owner != self._dotted)

    def owners_named_elsewhere(self) -> Iterator[str]:
        """The owners of the functions that it uses outside those definitions."""
        inside = {node for definition in self._definitions for node in ast.walk(definition)}
        return self._owners(node for node in ast.walk(self._tree) if node not in inside)

    def _owners(self, nodes: Iterable[ast.AST]) -> Iterator[str]:
        for node in nodes:
            if isinstance(node, ast.Name) and node.id in self._imported_from:
                yield self._imported_from[node.id]
            elif isinstance(node, ast.Name) and node.id == self._name:
                yield self._dotted.rpartition(".")[2]
            elif isinstance(node, ast.Attribute) and node.attr == self._name:
                owner = ast.unparse(node.value).rpartition(".")[2]
                yield self._real_names.get(owner, owner)
