"""Whether a tool's code needs an argument as the object that its annotation names.

An annotation alone does not say. A tool may name a model only to describe the parameter, and go on to read the JSON.
"""

import ast
import inspect
from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from typing import Any

from ..core.python_source import last_name, parse_python

_JSON_METHODS = frozenset(name for kind in (dict, list, str, int, float) for name in dir(kind))
_TAKE_OBJECTS = ("asdict", "astuple")
_TYPE_TESTS = ("isinstance", "hasattr", "is_dataclass")
_KEEP_ENTRIES = ("enumerate", "sorted", "reversed")


def used_as_objects(function: Callable[..., Any], classes: Mapping[str, Sequence[type]]) -> set[str]:
    """The parameters, of those that have `classes`, with which the function does what JSON would not allow."""
    try:
        source = inspect.getsource(function)
        nodes = list(ast.walk(parse_python(f"if True:\n{source}" if source[0].isspace() else source)))
    except (OSError, TypeError, SyntaxError):
        return set()
    return {name for name, kinds in classes.items() if _is_used_as_object(name, kinds, nodes)}


def _is_used_as_object(parameter: str, classes: Sequence[type], nodes: Sequence[ast.AST]) -> bool:
    names = _names_for(parameter, nodes)
    if any(_branches_on_type(node, names) for node in nodes):
        return False
    called = {node.func for node in nodes if isinstance(node, ast.Call)}
    enums = {kind.__name__: kind for kind in classes if issubclass(kind, Enum)}

    def needs_member(node: ast.AST, *, by_identity: bool) -> bool:
        """A member of an enum of texts or numbers is equal to its JSON."""
        members = [each for each in ast.walk(node) if isinstance(each, ast.Attribute) and each not in outer]
        named = [enums[name] for each in members if (name := last_name(each.value)) in enums]
        return any(by_identity or not issubclass(kind, str | int) for kind in named)

    outer = {node.value for node in nodes if isinstance(node, ast.Attribute)}
    for node in nodes:
        match node:
            case ast.Attribute(value, attribute) if _root(value) in names:
                is_field = node not in called and any(_has_field(kind, attribute) for kind in classes)
                if is_field or attribute not in _JSON_METHODS:
                    return True
            case ast.Compare(left, [operator], [right]) if _root(left) in names:
                if needs_member(right, by_identity=isinstance(operator, ast.Is | ast.IsNot)):
                    return True
            case ast.Match(subject, cases) if _root(subject) in names:
                if any(needs_member(case.pattern, by_identity=False) for case in cases):
                    return True
            case ast.Call(function, [first, *_]) if _root(first) in names and last_name(function) in _TAKE_OBJECTS:
                return True
            case ast.Call(ast.Name("isinstance"), [first, wanted]) if _root(first) in names:
                if any(kind.__name__ == last_name(wanted) for kind in classes):
                    return True
    return False


def _branches_on_type(node: ast.AST, names: set[str]) -> bool:
    """Code that takes both the object and its JSON needs neither. A test that only raises is no such code."""
    if not isinstance(node, ast.If | ast.IfExp) or (isinstance(node, ast.If) and isinstance(node.body[0], ast.Raise)):
        return False
    calls = [each for each in ast.walk(node.test) if isinstance(each, ast.Call) and each.args]
    return any(last_name(call.func) in _TYPE_TESTS and _root(call.args[0]) in names for call in calls)


def _names_for(parameter: str, nodes: Sequence[ast.AST]) -> set[str]:
    """The parameter and the variables that loop over it. One that is assigned to may be converted by the tool."""
    targets = {
        name
        for node in nodes
        if isinstance(node, ast.For | ast.comprehension) and _root(node.iter) == parameter
        for name in ast.walk(node.target)
        if isinstance(name, ast.Name)
    }
    stored = [node for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]
    assigned = {node.id for node in stored if node not in targets}
    return set() if parameter in assigned else {parameter, *(name.id for name in targets)} - assigned


def _root(node: ast.AST) -> str | None:
    """The variable of which an expression is the whole, or some entries."""
    match node:
        case ast.Name(name):
            return name
        case ast.Subscript(whole) | ast.Call(ast.Attribute(whole, "values" | "items")) | ast.BoolOp(_, [whole, *_]):
            return _root(whole)
        case ast.Call(ast.Name(function), [whole, *_]) if function in _KEEP_ENTRIES:
            return _root(whole)
    return None


def _has_field(kind: type, name: str) -> bool:
    return any(name in getattr(base, "__annotations__", {}) for base in kind.__mro__)
