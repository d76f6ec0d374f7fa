"""Whether code depends on Python's hash seed, which differs between processes but not between forks of one."""

import ast
from pathlib import Path

from ...core.python_source import parse_python

_SET_TYPES = ("set", "frozenset")
_SET_METHODS = ("union", "intersection", "difference", "symmetric_difference")
_KEEP_ORDER = ("list", "tuple", "iter", "enumerate", "zip", "map", "filter", "str", "join", "extend")


def uses_hash_order(*files: Path) -> bool:
    """Whether Python files call `hash`, or take in order the members of a set that one of them makes."""
    modules = list(map(_nodes, files))
    of_all = {name for nodes in modules for name in _names_of_sets(nodes, set())}
    receivers = _given_sets([node for nodes in modules for node in nodes], of_all)
    for nodes in modules:
        # A name means another module's set only where it is imported, or is an attribute.
        borrowed = {_name(node) for node in nodes if isinstance(node, ast.alias | ast.Attribute)}
        known = {name for name in of_all if name.removesuffix("()") in borrowed}
        variables = _names_of_sets(nodes, known | {receivers[node] for node in nodes if node in receivers})
        calls_hash = any(isinstance(node, ast.Call) and _name(node.func) == "hash" for node in nodes)
        if calls_hash or any(_is_set(each, variables) for node in nodes for each in _taken_in_order(node)):
            return True
    return False


def _nodes(file: Path) -> list[ast.AST]:
    try:
        return list(ast.walk(parse_python(file.read_bytes())))
    except (OSError, SyntaxError, ValueError):
        return []


def _given_sets(nodes: list[ast.AST], variables: set[str]) -> dict[ast.AST, str]:
    """The parameters for which some call passes a set, with their names."""
    functions = {node.name: node.args for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)}
    given: dict[ast.AST, str] = {}
    for call in nodes:
        if isinstance(call, ast.Call) and (signature := functions.get(_name(call.func))):
            parameters = [each for each in (*signature.args, *signature.kwonlyargs) if each.arg not in ("self", "cls")]
            values = {each.arg: value for each, value in zip(parameters, call.args, strict=False)}
            values |= {each.arg or "": each.value for each in call.keywords}
            given |= {each: each.arg for each in parameters if _is_set(values.get(each.arg), variables)}
    return given


def _names_of_sets(nodes: list[ast.AST], known: set[str]) -> set[str]:
    """`known`, the variables that are given a set, and as `name()` the functions that return one."""
    variables = set(known)
    naming = [node for node in nodes if isinstance(node, ast.Assign | ast.AnnAssign | ast.FunctionDef | ast.alias)]
    for node in naming * 2:  # A name may be used above the line that shows what it is.
        match node:
            case ast.Assign(targets=[target], value=value) | ast.AnnAssign(target=target, value=value):
                if _is_set(value, variables):
                    variables.add(_name(target))
            case ast.FunctionDef(name=name, body=[*_, ast.Return(value)]) if _is_set(value, variables):
                variables.add(f"{name}()")
            case ast.alias(name=name, asname=str(alias)):
                variables |= {alias + ending for ending in ("", "()") if name + ending in variables}
        variables.discard("")
    return variables


def _taken_in_order(node: ast.AST) -> list[ast.expr]:
    match node:
        case ast.For(iter=value) | ast.comprehension(iter=value) | ast.Starred(value) | ast.FormattedValue(value):
            return [value]
        case ast.Call(func=ast.Attribute(value=value, attr="pop"), args=[]):
            return [value]
        case ast.Call(func=function, args=arguments) if _name(function) in _KEEP_ORDER:
            return arguments
        case ast.Call(func=function, args=arguments, keywords=[_, *_]) if _name(function) in ("max", "min", "sorted"):
            return arguments  # With a key, the order breaks ties.
    return []


def _is_set(node: ast.expr | None, variables: set[str]) -> bool:
    match node:
        case ast.Set() | ast.SetComp():
            return True
        case ast.Call(func=function):
            return _name(function) in (*_SET_TYPES, *_SET_METHODS) or f"{_name(function)}()" in variables
        case ast.BinOp(left=left, right=right):
            is_of_keys = any(isinstance(each, ast.Call) and _name(each.func) == "keys" for each in (left, right))
            return is_of_keys or _is_set(left, variables) or _is_set(right, variables)
    return _name(node) in variables


def _name(node: ast.AST | None) -> str:
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name) | ast.alias(name=name):
            return name
    return ""
