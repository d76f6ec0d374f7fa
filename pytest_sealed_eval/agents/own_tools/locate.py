"""Finding a function's definition from its dotted name, with nothing imported: a package may import the agent."""

import ast
import pkgutil
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import resolve_name
from pathlib import Path

from ...core.errors import Problem, UsageError, did_you_mean

Definition = ast.FunctionDef | ast.AsyncFunctionDef

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_NAME_A_DEF = "Name a function that is written with `def` in a Python file, or call current_tools() in its place."


class NotDefined(UsageError):
    """Nothing has that name."""


class Reexported(UsageError):
    """The name is only imported, from the dotted name `origin`."""

    origin = ""


def find_module(dotted: str) -> tuple[str, Path, list[str]]:
    """The name and the file of the module that `dotted` starts with, and the names after it. Raises `UsageError`."""
    module, *names = dotted.split(".")
    spec = _top_level_spec(module)
    if spec is None:
        hint = did_you_mean(module, _modules_in(sys.path)) or "Write the name as the agent would import it."
        raise NotDefined(Problem(f"`tools` names {dotted}, but there is no module {module!r}", advice=hint))
    while len(names) > 1 and (inner := PathFinder.find_spec(names[0], list(spec.submodule_search_locations or ()))):
        spec, module = inner, f"{module}.{names.pop(0)}"
    if not spec.has_location and spec.submodule_search_locations:
        hint = did_you_mean(names[0], _modules_in(list(spec.submodule_search_locations)))
        raise NotDefined(Problem(f"`tools` names {dotted}, but {module} has no module {names[0]!r}", advice=hint))
    if not spec.origin or not spec.origin.endswith(".py") or not Path(spec.origin).is_file():
        raise UsageError(Problem(f"{dotted} cannot be replaced: {module} has no source file", advice=_NAME_A_DEF))
    return module, Path(spec.origin).resolve(), names


def find_definitions(tree: ast.Module, module: str, file: Path, names: Sequence[str]) -> list[Definition]:
    """Each `def` that `names` lead to, through classes and functions. An `if` or an overload makes for several.

    Raises `UsageError` unless the name is sure to stand for one of them.
    """
    dotted = ".".join([module, *names])
    scopes: list[ast.AST] = [tree]
    for depth, name in enumerate(names):
        nodes = [node for scope in scopes for node in _nodes_in(scope)]
        scopes = [node for node in nodes if isinstance(node, _SCOPES) and node.name == name]
        for node in nodes:
            if origin := _imported_from(node, name, module, file, scopes):
                origin = ".".join([origin, *names[depth + 1 :]])
                advice = f"Name it where it is defined, such as {origin}."
                error = _cannot_replace(dotted, f"{name} may be imported here", file, node, advice)
                if not scopes and sum(bool(_imported_from(each, name, module, file, ())) for each in nodes) == 1:
                    error = Reexported(*error.problems)
                    error.origin = origin
                raise error
            if _is_reassigned(node, name, is_defined=bool(scopes)):
                advice = f"{_NAME_A_DEF} For a method, name its class."
                raise _cannot_replace(dotted, f"{name} is assigned here", file, node, advice)
        if not scopes:
            known = [node.name for node in nodes if isinstance(node, _SCOPES)]
            known += _modules_in([str(file.parent)]) if file.stem == "__init__" and not depth else []
            message = f"`tools` names {dotted}, but {'.'.join([module, *names[:depth]])} defines no {name!r}"
            raise NotDefined(Problem(message, str(file), advice=did_you_mean(name, known)))
    for found in scopes:
        if isinstance(found, ast.ClassDef):
            raise _cannot_replace(dotted, "it is a class", file, found, f"Name the method that acts: {dotted}.METHOD")
        if any(isinstance(node, ast.Yield | ast.YieldFrom) for node in _nodes_in(found)):
            advice = "A world's tool returns one value. Name a function that it calls."
            raise _cannot_replace(dotted, "it is a generator", file, found, advice)
    return [found for found in scopes if isinstance(found, Definition)]


def _top_level_spec(name: str) -> ModuleSpec | None:
    specs = (finder.find_spec(name, None) for finder in sys.meta_path if hasattr(finder, "find_spec"))
    return next(filter(None, specs), None)


def _modules_in(folders: Sequence[str]) -> list[str]:
    return [module.name for module in pkgutil.iter_modules(folders)]


def _nodes_in(scope: ast.AST) -> Iterator[ast.AST]:
    """All nodes of a scope. Inner functions and classes are listed, but not entered."""
    for node in ast.iter_child_nodes(scope):
        yield node
        if not isinstance(node, (*_SCOPES, ast.Lambda)):
            yield from _nodes_in(node)


def _imported_from(node: ast.AST, name: str, module: str, file: Path, definitions: Sequence[ast.AST]) -> str | None:
    """The dotted name of what an import binds to `name`. A `*` counts unless a definition comes after it."""
    if isinstance(node, ast.Import):
        return next((alias.name for alias in node.names if (alias.asname or alias.name) == name), None)
    if not isinstance(node, ast.ImportFrom):
        return None
    package = module if file.stem == "__init__" else module.rpartition(".")[0]
    source = resolve_name("." * node.level + (node.module or ""), package or module)
    is_overridden = any(getattr(each, "lineno", 0) > node.lineno for each in definitions)
    for alias in node.names:
        if (alias.asname or alias.name) == name:
            return f"{source}.{alias.name}"
        if alias.name == "*" and not is_overridden:
            return f"{source}.{name}"
    return None


def _is_reassigned(node: ast.AST, name: str, is_defined: bool) -> bool:
    """Whether a statement gives the name another value. `refund = tool(refund)` only decorates its definition."""
    if not isinstance(node, ast.Assign | ast.AnnAssign) or node.value is None:
        return False

    def mentions(part: ast.AST, use: type[ast.expr_context]) -> bool:
        names = (each for each in ast.walk(part) if isinstance(each, ast.Name))
        return any(each.id == name and isinstance(each.ctx, use) for each in names)

    return mentions(node, ast.Store) and not (is_defined and mentions(node.value, ast.Load))


def _cannot_replace(dotted: str, reason: str, file: Path, node: ast.AST, advice: str) -> UsageError:
    return UsageError(Problem(f"{dotted} cannot be replaced: {reason}", str(file), getattr(node, "lineno", 0), advice))
