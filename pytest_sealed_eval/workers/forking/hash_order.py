"""Whether code depends on Python's hash seed, which differs between processes but not between forks of one."""

import ast
from pathlib import Path

_SET_TYPES = ("set", "frozenset")
_SET_METHODS = ("union", "intersection", "difference", "symmetric_difference")
_KEEP_ORDER = ("list", "tuple", "iter", "enumerate", "zip", "map", "filter", "str", "join", "extend")


def uses_hash_order(file: Path) -> bool:
    """Whether a Python file calls `hash`, or takes the members of a set in order. Only its own sets are recognised."""
    try:
        nodes = list(ast.walk(ast.parse(file.read_bytes())))
    except (OSError, SyntaxError, ValueError):
        return False
    variables: set[str] = set()
    for node in nodes:
        match node:
            case ast.Assign(targets=[target], value=value) | ast.AnnAssign(target=target, value=value):
                if _is_set(value, variables):
                    variables.add(_name(target))
    variables.discard("")
    calls_hash = any(isinstance(node, ast.Call) and _name(node.func) == "hash" for node in nodes)
    return calls_hash or any(_is_set(each, variables) for node in nodes for each in _taken_in_order(node))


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
            return _name(function) in (*_SET_TYPES, *_SET_METHODS)
        case ast.BinOp(left=left, right=right):
            return _is_set(left, variables) or _is_set(right, variables)
    return _name(node) in variables


def _name(node: ast.expr | None) -> str:
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
    return ""
