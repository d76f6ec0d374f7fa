"""The statements of Python modules, and which of them define the names that others use.

Attributes, imports and parameters are matched by spelling alone, so more statements may be found than take part.
"""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from ...core.python_source import last_name, parse_python

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_FILLING_METHODS = ("append", "extend", "update", "add", "setdefault")


@dataclass(eq=False)
class PythonStatement:
    """One at the top of a module, or of the class `owner` or its `__init__`. A whole function is one statement.

    With `is_argument`, it is made up, and assigns a parameter of a class what a call gives it.
    """

    module: str
    node: ast.stmt
    owner: ast.ClassDef | None = None
    is_argument: bool = False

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

    def has_local_in(self, node: ast.AST) -> bool:
        """Whether it is a function, and a node of it uses a parameter or variable of it other than `self`."""
        return any(isinstance(each, ast.Name) and each.id in self._locals for each in ast.walk(node))

    @cached_property
    def _locals(self) -> set[str]:
        own = list(ast.walk(self.node)) if self.function else []
        parameters = {each.arg for each in own if isinstance(each, ast.arg)} - {"self"}
        return parameters | {each.id for each in own if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)}

    def defined_names(self) -> Iterator[str]:
        """A member also defines its class, unless it runs only when it is named. A base class may call any."""
        if self.function:
            yield self.function
        if self.owner and (self.owner.bases or not self.function or self.function.startswith("__")):
            yield self.owner.name
        for target in filter(None, map(_target, ast.walk(self.node))):
            match target:
                case ast.Attribute(attr=name):
                    yield name
                case ast.Name(id=name) if not self.function:
                    yield name
                case ast.alias(name=name, asname=other_name) if not self.function:
                    yield other_name or name


class PythonCode:
    """The statements of some modules, given by path and source. A module that cannot be parsed has none."""

    def __init__(self, sources: Mapping[str, str]) -> None:
        trees = {module: _parse(source) for module, source in sources.items()}
        self.statements = [each for module, tree in trees.items() for each in _statements(module, tree)]
        self.statements += _arguments_of_classes(self.statements)
        self._defining: dict[str, list[PythonStatement]] = defaultdict(list)
        for statement in self.statements:
            for name in set(statement.defined_names()):
                self._defining[name].append(statement)

    def needed_by(
        self, nodes: Iterable[tuple[ast.AST, str]], follows: Callable[[PythonStatement], bool]
    ) -> set[PythonStatement]:
        """Those that define what some nodes use, each in its module, and so on as far as `follows` allows."""
        found: set[PythonStatement] = set()
        pending = list(nodes)
        while pending:
            new = set(filter(follows, self._definitions(*pending.pop()))) - found
            found |= new
            pending += [(each.node, each.module) for each in new]
        return found

    def named(self, name: str) -> list[PythonStatement]:
        """Those that define a name, in any module."""
        return self._defining[name]

    def run_on_import(self) -> set[PythonStatement]:
        """Those outside functions and classes, and what these call by name, directly or not."""
        found: set[PythonStatement] = set()
        new = {each for each in self.statements if not (each.function or each.owner)}
        while new:
            found |= new
            new = {called for each in new for call in each.calls for called in self.named(called_name(call))} - found
        return found

    def _definitions(self, node: ast.AST, module: str) -> Iterator[PythonStatement]:
        for part in ast.walk(node):
            match part:
                case ast.Name(id=name, ctx=ast.Load()):
                    own = [each for each in self.named(name) if each.module == module or each.is_argument]
                    yield from own or self.named(name)
                case ast.Attribute(attr=name, ctx=ast.Load()):
                    yield from self.named(name)
                case ast.ImportFrom(names=aliases):
                    yield from (each for alias in aliases for each in self.named(alias.name))


def called_name(call: ast.Call) -> str:
    """The last name before the brackets, or ""."""
    return last_name(call.func)


def _target(node: ast.AST) -> ast.AST | None:
    """What a node gives a value to, or fills."""
    match node:
        case ast.alias() | ast.Name(ctx=ast.Store()) | ast.Attribute(ctx=ast.Store()):
            return node
        case ast.Subscript(value=filled, ctx=ast.Store()):
            return filled
        case ast.Call(func=ast.Attribute(value=filled, attr=method)) if method in _FILLING_METHODS:
            return filled
    return None


def _parse(source: str) -> ast.Module:
    try:
        return parse_python(source)
    except (SyntaxError, ValueError):
        return ast.parse("")


def _statements(module: str, tree: ast.Module) -> Iterator[PythonStatement]:
    for node in tree.body:
        if isinstance(node, ast.ClassDef):
            constructor = _constructor(node)
            members = [member for member in node.body if member is not constructor]
            members += [*constructor.body, *_defaults(constructor.args)] if constructor else []
            yield from (PythonStatement(module, member, node) for member in members)
        elif isinstance(node, ast.ImportFrom):  # Each name apart, so that a further one is no edit to the others.
            yield from (PythonStatement(module, ast.ImportFrom(node.module, [each], node.level)) for each in node.names)
        else:
            yield PythonStatement(module, node)


def _constructor(node: ast.ClassDef) -> ast.FunctionDef | None:
    return next((each for each in node.body if isinstance(each, ast.FunctionDef) and each.name == "__init__"), None)


def _parameters(node: ast.ClassDef) -> list[str]:
    """Those of `__init__`, or else the fields, as of a dataclass."""
    if constructor := _constructor(node):
        return [each.arg for each in constructor.args.args[1:]]
    return [ast.unparse(each.target) for each in node.body if isinstance(each, ast.AnnAssign)]


def _defaults(parameters: ast.arguments) -> list[ast.stmt]:
    positional = zip(reversed(parameters.args), reversed(parameters.defaults), strict=False)
    named = zip(parameters.kwonlyargs, parameters.kw_defaults, strict=True)
    return [_assignment(parameter.arg, default) for parameter, default in (*positional, *named) if default]


def _arguments_of_classes(statements: list[PythonStatement]) -> list[PythonStatement]:
    classes = {each.owner.name: each.owner for each in statements if each.owner}
    arguments = []
    for statement in statements:
        for call in (each for each in statement.calls if called_name(each) in classes):
            given = [*zip(_parameters(classes[called_name(call)]), call.args, strict=False)]
            for name, value in [*given, *((each.arg, each.value) for each in call.keywords if each.arg)]:
                # What a function works out for itself depends on the whole of that function.
                source = ast.Name(str(statement.function), ast.Load()) if statement.has_local_in(value) else value
                arguments.append(PythonStatement(statement.module, _assignment(name, source), is_argument=True))
    return arguments


def _assignment(name: str, value: ast.expr) -> ast.stmt:
    return ast.Assign([ast.Name(name, ast.Store())], value, lineno=0)
