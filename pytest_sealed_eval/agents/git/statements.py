"""The statements at the top of Python modules and of their classes, and which of them define the names that others use.

Attributes and imports are matched by spelling alone, so more statements may be found than take part.
"""

import ast
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


@dataclass(eq=False)
class Statement:
    """One at the top of a module, or of the class `owner`."""

    module: str
    node: ast.stmt
    owner: ast.ClassDef | None = None

    @cached_property
    def text(self) -> str:
        """Without comments or layout."""
        return ast.unparse(self.node)

    @cached_property
    def calls(self) -> list[ast.Call]:
        """At any depth."""
        return [node for node in ast.walk(self.node) if isinstance(node, ast.Call)]

    @property
    def function(self) -> str | None:
        """Its name, if it defines a function."""
        return self.node.name if isinstance(self.node, _FUNCTIONS) else None

    def defined_names(self) -> Iterator[str]:
        """A member also defines its class, unless it runs only when it is named. A base class may call any."""
        if self.function:
            yield self.function
        if self.owner and (self.owner.bases or not self.function or self.function.startswith("__")):
            yield self.owner.name
        for node in ast.walk(self.node):
            match node:
                case ast.Attribute(attr=name, ctx=ast.Store()):
                    yield name
                case ast.Name(id=name, ctx=ast.Store()) if not self.function:
                    yield name
                case ast.alias(name=name, asname=other_name) if not self.function:
                    yield other_name or name


Place = tuple[ast.AST, str]
"""A node, and the module that it is in."""


class Statements:
    """Those of some modules, given by path and source. A module that cannot be parsed has none."""

    def __init__(self, sources: Mapping[str, str]) -> None:
        self.all = [each for module, source in sources.items() for each in _statements(module, source)]
        self._defining: dict[str, list[Statement]] = defaultdict(list)
        for statement in self.all:
            for name in set(statement.defined_names()):
                self._defining[name].append(statement)

    def needed_by(self, places: Iterable[Place], follows: Callable[[Statement], bool]) -> set[Statement]:
        """Those that define what some nodes use, and so on as far as `follows` allows."""
        found: set[Statement] = set()
        pending = list(places)
        while pending:
            new = set(filter(follows, self._definitions(*pending.pop()))) - found
            found |= new
            pending += [(each.node, each.module) for each in new]
        return found

    def named(self, name: str) -> list[Statement]:
        """Those that define a name, in any module."""
        return self._defining[name]

    def _definitions(self, node: ast.AST, module: str) -> Iterator[Statement]:
        for part in ast.walk(node):
            match part:
                case ast.Name(id=name, ctx=ast.Load()):
                    yield from [each for each in self.named(name) if each.module == module] or self.named(name)
                case ast.Attribute(attr=name, ctx=ast.Load()):
                    yield from self.named(name)
                case ast.ImportFrom(names=aliases):
                    yield from (each for alias in aliases for each in self.named(alias.name))


def called_name(call: ast.Call) -> str:
    """The last name before the brackets, or ""."""
    match call.func:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
    return ""


def _statements(module: str, source: str) -> Iterator[Statement]:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return
    for node in tree.body:
        if isinstance(node, ast.ClassDef):
            yield from (Statement(module, member, node) for member in node.body)
        elif isinstance(node, ast.ImportFrom):  # Each name apart, so that a further one is no edit to the others.
            yield from (Statement(module, ast.ImportFrom(node.module, [each], node.level)) for each in node.names)
        else:
            yield Statement(module, node)
