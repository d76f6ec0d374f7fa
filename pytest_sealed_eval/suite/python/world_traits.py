"""What is known of a suite's world, read from the text of its code and never by running it."""

import ast
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from ...worlds.builtins import BUILTIN_WORLDS, builtin_world
from ...worlds.world import FixtureTraits, StateTraits, WorldTraits
from .imports import Imports, absolute_module

_PACKAGE = __name__.partition(".")[0]
_INERT_PACKAGES = (_PACKAGE, "__future__", "typing")
_UNKNOWN = "?"
"""What a name stands for when only running the code would tell."""
_MOST_LINKS = 100
"""Names that lead to each other in a circle must not hang the loader."""


def world_traits(spec: str | None, imports: Imports, world_code: Collection[str]) -> WorldTraits:
    """The traits of the world that `spec` names, whose files are `world_code`.

    A subclass of a built-in world has that world's traits, apart from those of a method that it replaces. If the
    world's files hold anything that runs, it might open any file. Whatever the text leaves in doubt gets the defaults.
    """
    if spec is None:
        return WorldTraits(opens_any_file=False)
    if spec in BUILTIN_WORLDS:
        return _builtin_traits(spec)
    trees = {file: imports.trees[file] for file in world_code if file in imports.trees}
    file, _, class_name = spec.rpartition(":")
    base, members = _Definitions(trees).ancestry(f"{_module_name(file)}.{class_name}")
    if base is None:
        return WorldTraits()
    inherited = _builtin_traits(base)
    inert = {*_INERT_PACKAGES, *(_top(_module_name(file)) for file in trees)}
    only_declares = all(_is_declaration(statement, inert) for tree in trees.values() for statement in tree.body)
    return WorldTraits(
        fixture=FixtureTraits() if "__init__" in members else inherited.fixture,
        state=StateTraits() if "state" in members else inherited.state,
        opens_any_file=inherited.opens_any_file or not only_declares,
    )


def _builtin_traits(name: str) -> WorldTraits:
    traits: WorldTraits = builtin_world(name).traits
    return traits


class _Class(NamedTuple):
    bases: list[str]
    members: set[str]


class _Definitions:
    """What the top-level names of the suite's modules stand for: a class, or another dotted name."""

    def __init__(self, trees: Mapping[str, ast.Module]) -> None:
        self._names: dict[str, _Class | str] = {}
        self._star_imports: dict[str, str] = {}
        for file, tree in trees.items():
            for statement in tree.body:
                self._define(file, statement)

    def ancestry(self, name: str) -> tuple[str | None, set[str]]:
        """The built-in world that the class `name` derives from, and what the classes in between define.

        The world is None unless there is just one, and every other base is a class of the suite.
        """
        short_names = {path.partition(":")[2]: short for short, path in BUILTIN_WORLDS.items()}
        worlds: set[str] = set()
        members: set[str] = set()
        pending: list[_Class | str] = [name]
        for _ in range(_MOST_LINKS):
            if not pending:
                return worlds.pop() if len(worlds) == 1 else None, members
            current = pending.pop()
            if isinstance(current, _Class):
                members |= current.members
                pending += current.bases
            elif _top(current) == _PACKAGE and _last(current) in short_names:
                worlds.add(short_names[_last(current)])
            elif target := self._follow(current):
                pending.append(target)
            else:
                break
        return None, members

    def _define(self, file: str, statement: ast.stmt) -> None:
        module = _module_name(file)
        match statement:
            case ast.ClassDef(name=name, bases=bases, keywords=[], decorator_list=[], body=body):
                written = [text for text in map(ast.unparse, bases) if text != "object"]
                members = {bound for each in body for bound in _bound_names(each)}
                self._bind(module, name, _Class([self._now(module, base) for base in written], members))
            case ast.Assign(targets=[ast.Name(id=name)], value=value):
                self._bind(module, name, self._now(module, ast.unparse(value)))
            case ast.Import(names=aliases):
                for alias in aliases:
                    top = _top(alias.name)
                    self._bind(module, alias.asname or top, alias.name if alias.asname else top)
            case ast.ImportFrom(names=aliases):
                source = absolute_module(file, statement) or []
                for alias in aliases:
                    if alias.name == "*":
                        self._star_imports[module] = ".".join(source)
                    else:
                        self._bind(module, alias.asname or alias.name, ".".join([*source, alias.name]))
            case _:
                for name in _bound_names(statement):
                    self._bind(module, name, _UNKNOWN)

    def _bind(self, module: str, name: str, meaning: _Class | str) -> None:
        self._names[f"{module}.{name}"] = meaning

    def _now(self, module: str, expression: str) -> str:
        """The dotted name that an expression means at this line, since `class A(A)` binds `A` anew."""
        name = f"{module}.{expression}"
        target = self._follow(name)
        return target if isinstance(target, str) else name

    def _follow(self, name: str) -> _Class | str | None:
        """The class of that name, or the name with an import or alias in it replaced by what that stands for."""
        if name in self._names:
            return self._names[name]
        parts = name.split(".")
        for length in range(len(parts) - 1, 1, -1):
            meaning = self._names.get(".".join(parts[:length]))
            if isinstance(meaning, str):
                return ".".join([meaning, *parts[length:]])
        source = self._star_imports.get(name.rpartition(".")[0])
        return f"{source}.{_last(name)}" if source else None


def _bound_names(node: ast.AST) -> Iterator[str]:
    """The names that a statement may bind in its own scope, or whose attributes it may set."""
    match node:
        case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
            yield name
        case ast.Name(id=name, ctx=ast.Store()) | ast.Attribute(value=ast.Name(id=name), ctx=ast.Store()):
            yield name
        case ast.alias(name=name, asname=asname):
            yield asname or _top(name)
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _bound_names(child)


def _is_declaration(statement: ast.stmt, inert: Collection[str], *, in_class: bool = False) -> bool:
    """Whether a statement is only a class, a constant, an alias, or an import from one of the `inert` packages."""
    match statement:
        case ast.Pass() | ast.Expr(value=ast.Constant()):
            return True
        case ast.Import(names=aliases):
            return all(_top(alias.name) in inert for alias in aliases)
        case ast.ImportFrom(level=level, module=module):
            return level > 0 or _top(module or "") in inert
        case ast.Assign(value=value) | ast.AnnAssign(value=ast.expr() as value):
            # In a class, a name could stand for a function, and so be a method.
            runs = (ast.Call, ast.Lambda, ast.Name) if in_class else (ast.Call, ast.Lambda)
            return not any(isinstance(node, runs) for node in ast.walk(value))
        case ast.ClassDef(keywords=[], decorator_list=[], body=body):
            return all(_is_declaration(each, inert, in_class=True) for each in body)
    return False


def _module_name(file: str) -> str:
    return file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def _top(dotted: str) -> str:
    return dotted.partition(".")[0]


def _last(dotted: str) -> str:
    return dotted.rpartition(".")[2]
