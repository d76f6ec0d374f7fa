"""The statements of some Python modules that build a file, such as an index that an agent makes when it is missing.

Attributes and imports are matched by spelling alone, so more statements may be found than take part.
"""

import ast
import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

WRITES = re.compile(r"""(?i)["']wb?["']|\b(?:dump\(|write|save|persist|upsert|insert|to_[a-z]+\()""")
"""Finds what looks like the writing of a file, in any language."""

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


@dataclass(eq=False)
class _Statement:
    """One at the top of a module, or of the class `owner`."""

    module: str
    node: ast.stmt
    owner: str | None = None

    @cached_property
    def text(self) -> str:
        """Without comments or layout."""
        return ast.unparse(self.node)

    @property
    def is_function(self) -> bool:
        return isinstance(self.node, _FUNCTIONS)

    @property
    def is_import(self) -> bool:
        return isinstance(self.node, ast.ImportFrom)

    @cached_property
    def may_hold_path(self) -> bool:
        """Whether it gives a name a value, other than what it has read from a file."""
        is_value = not self.is_function or self.text.startswith("def __init__")
        return is_value and not re.search(r"(?<![a-z])(?:open|read|load)", self.text)

    @property
    def is_setting(self) -> bool:
        """Whether it is like `Settings.chunk_size = 256`, which a library may read."""
        return isinstance(self.node, ast.Assign) and isinstance(self.node.targets[0], ast.Attribute)

    def defined_names(self) -> Iterator[str]:
        if isinstance(self.node, _FUNCTIONS):
            yield self.node.name
        if self.owner and getattr(self.node, "name", "__").startswith("__"):
            yield self.owner
        for node in ast.walk(self.node):
            match node:
                case ast.Attribute(attr=name, ctx=ast.Store()):
                    yield name
                case ast.Name(id=name, ctx=ast.Store()) | ast.alias(asname=str(name)) if not self.is_function:
                    yield name
                case ast.alias(name=name) if not self.is_function:
                    yield name


def building_code(sources: Mapping[str, str], naming: re.Pattern[str], builders: Collection[str]) -> dict[str, str]:
    """The text of each statement that helps to write a file which `naming` finds, with its module in `sources`.

    The modules in `builders` are known to do so as a whole.
    """
    code = _Code(sources)
    writers = [each for each in code.statements if each.module in builders or code.writes(each, naming)]
    if not writers:
        return {}
    writers += [each for each in code.statements if each.is_setting]
    needed = code.needed_by([(each.node, each.module) for each in writers], lambda _: True)
    return {each.text: each.module for each in (*writers, *needed)}


class _Code:
    def __init__(self, sources: Mapping[str, str]) -> None:
        self.statements = [each for module, source in sources.items() for each in _statements(module, source)]
        self._defining: dict[str, list[_Statement]] = defaultdict(list)
        for statement in self.statements:
            for name in set(statement.defined_names()):
                self._defining[name].append(statement)

    def writes(self, statement: _Statement, naming: re.Pattern[str]) -> bool:
        """Whether it names the file and writes, or hands the file to a function that writes."""
        module = statement.module
        if WRITES.search(statement.text):
            return self._names_file(statement.node, module, naming)
        for call in (node for node in ast.walk(statement.node) if isinstance(node, ast.Call)):
            given = (self._names_file(each, module, naming) for each in (*call.args, *call.keywords))
            called = self.needed_by([(call.func, module)], lambda each: each.is_function or each.is_import)
            if any(WRITES.search(each.text) for each in called) and any(given):
                return True
        return False

    def needed_by(self, nodes: Iterable[tuple[ast.AST, str]], follows: Callable[[_Statement], bool]) -> set[_Statement]:
        """The statements that define what some nodes use, each in its module, and so on as far as `follows` allows."""
        found: set[_Statement] = set()
        pending = list(nodes)
        while pending:
            new = set(filter(follows, self._definitions(*pending.pop()))) - found
            found |= new
            pending += [(each.node, each.module) for each in new]
        return found

    def _names_file(self, node: ast.AST, module: str, naming: re.Pattern[str]) -> bool:
        constants = self.needed_by([(node, module)], lambda each: each.may_hold_path)
        return any(map(naming.search, [ast.unparse(node), *(each.text for each in constants)]))

    def _definitions(self, node: ast.AST, module: str) -> Iterator[_Statement]:
        for part in ast.walk(node):
            match part:
                case ast.Name(id=name, ctx=ast.Load()):
                    own = [each for each in self._defining[name] if each.module == module]
                    yield from own or self._defining[name]
                case ast.Attribute(attr=name, ctx=ast.Load()):
                    yield from self._defining[name]
                case ast.ImportFrom(names=aliases):
                    yield from (each for alias in aliases for each in self._defining[alias.name])


def _statements(module: str, source: str) -> Iterator[_Statement]:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return
    for node in tree.body:
        if isinstance(node, ast.ClassDef):
            yield from (_Statement(module, member, node.name) for member in node.body)
        elif isinstance(node, ast.ImportFrom):  # Each name apart, so that a further one is no edit to the others.
            yield from (_Statement(module, ast.ImportFrom(node.module, [each], node.level)) for each in node.names)
        else:
            yield _Statement(module, node)
